"""Small data sets that need no network."""

from importlib.resources import files

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesreg._util.arrays import Array
from bayesreg._util.errors import positive, whole
from bayesreg.data.inputs import index_of

__all__ = ["diabetes", "penguins", "polynomial", "sine"]


def diabetes() -> tuple[pd.DataFrame, pd.Series]:
    """Ten baseline measurements of 442 patients in raw units, and their disease progression a year later.

    The columns are age, sex, body mass index, blood pressure and six blood serum measurements. From Efron,
    Hastie, Johnstone and Tibshirani (2004), "Least Angle Regression", Annals of Statistics 32(2), with the
    numbers as scikit-learn distributes them.
    """
    with (files("bayesreg.datasets") / "diabetes.csv").open() as file:
        frame = pd.read_csv(file, dtype=float)
    return frame.drop(columns="progression"), frame["progression"]


def penguins() -> pd.DataFrame:
    """Size measurements of 344 penguins near Palmer Station, Antarctica, in one frame.

    ``species``, ``island`` and ``sex`` are text. Eleven birds lack a sex, and two of those every measurement.
    Collected by Kristen Gorman and the Palmer Station LTER: Gorman, Williams and Fraser (2014), PLoS ONE
    9(3), e90081. As the R package palmerpenguins of Horst, Hill and Gorman distributes them, under CC0.
    """
    with (files("bayesreg.datasets") / "penguins.csv").open() as file:
        return pd.read_csv(file)


def sine(n: int = 10, noise: float = 0.3, seed: int | None = 0) -> tuple[Array, Array]:
    """``n`` evenly spaced x from 0 to 1, and sin(2πx) plus Gaussian noise of sd ``noise``."""
    x = np.linspace(0, 1, whole("n", n, 1))
    errors = positive("noise", noise, or_zero=True) * np.random.default_rng(seed).standard_normal(n)
    return x, np.sin(2 * np.pi * x) + errors


def polynomial(x: ArrayLike, degree: int) -> pd.DataFrame:
    """The columns x, x^2, … up to ``degree``. The model's intercept is the constant term."""
    values = np.atleast_1d(np.asarray(x, dtype=float))
    if values.ndim != 1:
        raise ValueError(f"x must have one dimension, not shape {values.shape}")
    powers = np.arange(1, whole("degree", degree, 1) + 1)
    names = ["x", *(f"x^{k}" for k in powers[1:])]
    return pd.DataFrame(values[:, None] ** powers, index_of(x), names)
