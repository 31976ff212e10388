"""The horseshoe (Carvalho, Polson and Scott 2010): z ~ Normal(0, τ), where √τ is half-Cauchy(0, 1).

Its density is (2π³)^(−1/2)·e^μ·E₁(μ) at μ = z²/2. That has a pole at zero, which shrinks noise almost to
nothing, and tails like a Cauchy's, which leave real effects almost alone.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import jit
from bayesreg._util.methods import compiled_methods
from bayesreg.priors.base import Prior
from bayesreg.problem.beliefs import Precision

if TYPE_CHECKING:
    from pytensor.tensor import TensorVariable


@jit
def _scaled_exp1(x: float) -> float:
    """eˣ·E₁(x): by its series up to 2, and beyond that by its continued fraction."""
    if x <= 2.0:
        term = total = x
        for k in range(2, 26):
            term *= -x / k
            total += term / k
        return math.exp(x) * (total - np.euler_gamma - math.log(x))
    fraction = 0.0
    for k in range(5 + int(100 / x), 0, -1):
        fraction = k * k / (x + 2 * k + 1 - fraction)
    return 1 / (x + 1 - fraction)


@compiled_methods
class HorseshoeKernel(NamedTuple):
    """`least` keeps z²/2 above zero, where the density is infinite."""

    least: float = 1e-200

    def penalty(self, z: float) -> float:
        return -math.log(_scaled_exp1(z * z / 2)) if z else -math.inf

    def slope(self, z: float) -> float:
        return 2 / (z * _scaled_exp1(z * z / 2)) - z if z else 0.0

    def update(self, rng: Generator, z: float) -> float:
        # η = 1/τ has density ∝ exp(−μη)/(1 + η). That lies under 1/(1 + η) up to η = 1/μ, and under
        # exp(−μη)/(1 + 1/μ) beyond.
        mu = max(z * z / 2, self.least)
        head, tail = math.log1p(1 / mu), math.exp(-1.0) / (1 + mu)
        while True:
            place = (1 - rng.random()) * (head + tail)
            if place < head:
                precision = math.expm1(place)
                if mu * precision < rng.standard_exponential():
                    return 1 / precision
            else:
                precision = (1 + rng.standard_exponential()) / mu
                if rng.random() * (1 + precision) < 1 + 1 / mu:
                    return 1 / precision

    def prior_variance(self, rng: Generator) -> float:
        return (rng.standard_normal() / rng.standard_normal()) ** 2


class Horseshoe(Prior):
    """``Normal(mean, s²/(alpha·factors))``, with its own half-Cauchy(0, 1) s for each coefficient.

    It suits a few large effects among many that are nearly zero. Its density is infinite at the mean, so it
    has no MAP: use :meth:`Model.sample`.
    """

    family = "horseshoe"

    def __init__(
        self,
        alpha: Precision = None,
        *,
        mean: ArrayLike = 0,
        factors: ArrayLike = 1,
        standardized: bool = False,
    ) -> None:
        super().__init__(alpha, mean, factors, standardized)

    @property
    def kernel(self) -> HorseshoeKernel:  # type: ignore[override]
        return HorseshoeKernel()

    @property
    def log_normaliser(self) -> float:
        return -math.log(2 * math.pi**3) / 2

    @property
    def standard_sd(self) -> float:
        return math.inf

    @property
    def has_mode(self) -> bool:
        return False

    @property
    def heaviness(self) -> float:
        return 3.0

    def standard_draws(self, rng: Generator, shape: tuple[int, ...]) -> Array:
        return rng.standard_cauchy(shape) * rng.standard_normal(shape)

    def pymc_penalty(self, z: TensorVariable) -> TensorVariable:
        raise ValueError("PyTensor has no exponential integral: give the horseshoe its local scales")
