"""What a fit predicts, and how the posterior narrows as rows arrive."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from bayesreg._util.arrays import Array
from bayesreg._util.errors import whole
from bayesreg.data.columns import Columns
from bayesreg.data.features import TableLike
from bayesreg.model import Model
from bayesreg.plots import style
from bayesreg.plots.inputs import feature_index, quick_posterior, some_draws
from bayesreg.plots.style import COLORS
from bayesreg.results.comparison import Comparison
from bayesreg.results.exact import Exact
from bayesreg.results.point import MAP
from bayesreg.results.posterior import Posterior

__all__ = ["narrowing", "predictive"]


def predictive(
    result: MAP | Exact | Posterior | Comparison,
    x: ArrayLike,
    X: ArrayLike | pd.DataFrame | None = None,
    ax: Axes | None = None,
    *,
    data: tuple[ArrayLike, ArrayLike] | None = None,
    truth: ArrayLike | None = None,
    curves: int = 6,
    level: float = 0.95,
    seed: int | None = 0,
) -> Axes:
    """Draw predictions along `x`, telling noise apart from uncertainty in the weights.

    `X` holds the rows at each `x`, as ``predict`` takes them; leave it out when `x` is the only input. A
    posterior gives its mean, `curves` sampled curves (none for an unseen level) and two bands: the inner one
    for the curve itself, the outer one for a new observation. A MAP gives one curve, and a comparison both.
    `data` is a pair (x, y) to scatter, and `truth` is the true curve at each `x`.
    """
    if not isinstance(result, MAP | Exact | Posterior | Comparison):
        raise TypeError(
            f"result must come from map, exact, sample or compare, not be a {type(result).__name__}"
        )
    mode, posterior = (result.map, result.posterior) if isinstance(result, Comparison) else (result, result)
    try:
        positions = np.asarray(x, dtype=float)
    except ValueError:
        raise ValueError("x must be numbers to draw along: categories go in the frame X") from None
    if positions.ndim != 1 or (X is not None and np.shape(X)[0] != len(positions)):
        raise ValueError("x must be one number for each row of X")
    features: TableLike = posterior.read_features(
        _only_input(positions, posterior.columns) if X is None else X
    )
    if truth is not None and np.shape(truth) != positions.shape:
        raise ValueError("truth must be one number for each x")
    order = np.argsort(positions)
    along = positions[order]
    ax = style.axes_or_new(ax, (6.4, 4.6))

    if not isinstance(posterior, MAP):
        inner, outer = (
            posterior.predict(features, level=level, noise=noise).iloc[order] for noise in (False, True)
        )
        share = style.percent(level)
        blue = COLORS["posterior"]
        ax.fill_between(
            along,
            inner["lower"],
            inner["upper"],
            color=blue,
            alpha=0.25,
            lw=0,
            label=f"{share}, weights only",
        )
        noise_band: dict[str, Any] = {"color": COLORS["noise"], "alpha": 0.25, "lw": 0}
        ax.fill_between(along, outer["lower"], inner["lower"], **noise_band, label=f"{share}, with noise")
        ax.fill_between(along, inner["upper"], outer["upper"], **noise_band)
        if whole("curves", curves, 0) and not features.unseen:
            coef, intercept = some_draws(posterior, curves, seed)
            sampled = (features.values @ coef.T + intercept)[order]
            ax.plot(along, sampled, color=blue, lw=0.6, alpha=0.7)[0].set_label("Sampled curves")
        ax.plot(along, inner["mean"], color=blue, lw=2.2, label="Posterior mean")
    if isinstance(mode, MAP):
        # Dashed over the posterior mean, which it equals under a Gaussian prior.
        dashes = "-" if mode is posterior else "--"
        ax.plot(along, mode.predict(features)[order], color=COLORS["map"], lw=2, ls=dashes, label="MAP")
    if truth is not None:
        ax.plot(along, np.asarray(truth)[order], color=COLORS["truth"], ls=":", lw=1.2, label="Truth")
    if data is not None:
        size = np.clip(60 / np.sqrt(np.size(data[0]) + 1), 1.5, 5)
        ax.plot(*data, "o", color=COLORS["data"], mfc="white", ms=size, zorder=4, label="Data")
    ax.margins(x=0.02)
    ax.set(xlabel=_label(x, "x"), ylabel="y" if data is None else _label(data[1], "y"))
    style.add_legend(ax)
    return ax


def narrowing(
    models: Iterable[Model],
    feature: str | int = 0,
    ax: Axes | None = None,
    *,
    truth: float | None = None,
    level: float = 0.95,
    seed: int | None = 0,
) -> Axes:
    """Draw one coefficient's posterior against the number of rows seen.

    `models` is a sequence such as repeated calls of ``model.update`` give. `feature` is a name or a
    position, and `truth` the coefficient's known value. All are in the user's units.
    """
    ordered = sorted(models, key=lambda model: model.n)
    if not ordered:
        raise ValueError("there is no model to draw")
    names = ordered[0].names
    if any(model.names != names for model in ordered):
        raise ValueError("the models must all have the same features")
    column = feature_index(names, feature)
    counts = [model.n for model in ordered]
    table = pd.DataFrame([quick_posterior(model, seed).summary(level).iloc[column] for model in ordered])

    ax = style.axes_or_new(ax)
    blue = COLORS["posterior"]
    interval = f"{style.percent(level)} credible interval"
    ax.fill_between(counts, table["lower"], table["upper"], color=blue, alpha=0.25, label=interval)
    ax.plot(counts, table["mean"], **style.mark("posterior", ls="-", ms=7), label="Posterior mean")
    if all(model.prior.has_mode for model in ordered):
        modes = [model.map().coef[column] for model in ordered]
        ax.plot(counts, modes, **style.mark("map", ms=4), label="MAP")
    if truth is not None:
        ax.axhline(truth, color=COLORS["truth"], ls=":", lw=1.2, label="Truth")
    if counts[-1] > 20 * counts[0] > 0:
        ax.set_xscale("log")
    ax.set(xlabel="Rows seen", ylabel=style.coefficient_of(names[column]))
    style.add_legend(ax)
    return ax


def _only_input(x: Array, columns: Columns) -> Array | pd.DataFrame:
    """Return x as the rows of a model that has no other input. A formula needs it by name."""
    if columns.formula is not None and len(columns.inputs) == 1:
        return pd.DataFrame({columns.inputs[0]: x})
    return x.reshape(-1, 1)


def _label(values: object, default: str) -> str:
    name = getattr(values, "name", None)
    return style.plain_text(name) if isinstance(name, str) and name else default
