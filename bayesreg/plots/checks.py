"""Whether a model could have made the data: simulations, residuals and the coverage of intervals."""

from __future__ import annotations

import warnings
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.ticker import PercentFormatter
from scipy.ndimage import gaussian_filter1d
from scipy.stats import binom, norm

from bayesreg._util.arrays import Array
from bayesreg._util.errors import ConvergenceWarning, tail_mass, whole
from bayesreg.data.rows import Rows
from bayesreg.data.source import Source
from bayesreg.data.summarise import summarise
from bayesreg.model import Model
from bayesreg.plots import style
from bayesreg.plots.inputs import posterior_mean
from bayesreg.plots.style import COLORS
from bayesreg.results.comparison import Comparison
from bayesreg.results.posterior import Posterior

if TYPE_CHECKING:
    from bayesreg.results.loo import Loo

__all__ = ["coverage", "residuals", "simulated"]

_DENSITY_BINS = 400
# With many rows, a few simulated sets already show how little they vary.
_SIMULATED_VALUES = 5_000_000
_MOST_DOTS = 5000
_MOST_OUTLIERS = 500
_LEVERAGE_ROWS = 1000
# Enough to know a coverage within 1.4%, at a cost of seconds.
_COVERAGE_ROWS = 10_000
_PARETO_LIMIT = 0.7
_LEVELS = np.linspace(0, 1, 101)


def simulated(
    source: Model | Posterior | Comparison,
    ax: Axes | None = None,
    *,
    draws: int | None = None,
    seed: int | None = 0,
) -> Axes:
    """Draw the density of the observed y over those of data sets simulated at the same rows.

    A model simulates from its prior, and a posterior or a comparison from the posterior. `draws` is the
    number of sets: 50, or fewer above 100,000 rows. The view stays within twice the range of y on either
    side of it, and the title says what share of the simulated values lies outside. A row with a count is
    simulated once, and weighs that much.
    """
    simulator = source if isinstance(source, Model) else _posterior_of(source)
    idea = "prior" if isinstance(source, Model) else "posterior"
    rows = simulator.rows_for("plots.simulated()")
    if draws is None:
        draws = int(np.clip(_SIMULATED_VALUES // len(rows), 5, 50))
    used = rows.observations > 0
    y, counts = rows.y[used], rows.observations[used]
    sets = simulator.simulate(draws=whole("draws", draws, 1), seed=seed)[:, used]

    edges = np.linspace(*_view(y, sets), _DENSITY_BINS + 1)
    centres = (edges[:-1] + edges[1:]) / 2
    observed = _density(y, counts, edges)
    curves = np.array([_density(values, counts, edges) for values in sets])
    outside = np.average(((sets < edges[0]) | (sets > edges[-1])).mean(axis=0), weights=counts)

    ax = style.axes_or_new(ax)
    lines = ax.plot(centres, curves.T, color=COLORS[idea], lw=0.8, alpha=0.4, gid="simulated")
    lines[0].set_label(f"{draws} simulated from the {idea}")
    ax.plot(centres, observed, color=COLORS["data"], lw=2.5, label="Observed")
    # A draw with hardly any spread is a spike, which must not flatten the rest.
    top = np.clip(np.quantile(curves.max(axis=1), 0.9), observed.max(), 3 * observed.max())
    ax.set(xlim=edges[[0, -1]], ylim=(0, 1.1 * top), xlabel="y", ylabel="Density")
    beyond = f": {outside:.0%} of values out of view" if outside >= 0.01 else ""
    style.add_title(ax, f"{idea.capitalize()} check{beyond}")
    style.add_legend(ax)
    return ax


def residuals(posterior: Posterior | Comparison, ax: Axes | None = None, *, level: float = 0.95) -> Axes:
    """Draw residuals against fitted values, both at the posterior mean.

    The model expects `level` of them in the band. If it is right, the running mean stays near zero and the
    running spread follows the band's edges. An outlier is beyond where the largest of all the residuals
    should be, with probability `level`. Weighted rows are rescaled to the mean noise variance, so one band
    serves them all. Above 5,000 rows, shading stands for the dots.
    """
    posterior = _posterior_of(posterior)
    tail = tail_mass(level)
    rows = posterior.rows_for("plots.residuals()")
    used = rows.observations > 0
    fitted = rows.X @ posterior_mean(posterior) + posterior.intercept.mean()
    errors = (rows.y - fitted) * np.sqrt(rows.precisions * posterior.unit_variance)
    fitted, errors, counts = fitted[used], errors[used], rows.observations[used]
    sd = _residual_sd(posterior, rows)
    z = norm.isf(tail)

    ax = style.axes_or_new(ax, (6.4, 4.6))
    expected = f"{style.percent(level)} expected"
    ax.axhspan(-z * sd, z * sd, color=COLORS["noise"], alpha=0.25, lw=0, zorder=0, label=expected)
    ax.axhline(0, color=COLORS["data"], lw=0.6)
    _scatter(ax, fitted, errors, counts)
    # Bonferroni's bound: each of the n rows gets 1/n of the chance of a false alarm.
    outliers = np.flatnonzero(abs(errors) > sd * norm.isf(tail / counts.sum()))
    if len(outliers):
        shown = outliers[np.argsort(-abs(errors[outliers]))[:_MOST_OUTLIERS]]
        label = f"Outliers ({len(outliers):,})"
        ax.plot(fitted[shown], errors[shown], "o", color=COLORS["truth"], mfc="none", ms=7, label=label)

    running = _running(fitted, errors, counts)
    blue = COLORS["posterior"]
    ax.plot(running.fitted, running.mean, "o-", color=blue, lw=2.2, ms=3.5, label="Running mean")
    for sign, label in ((1, f"Running mean ± {z:.2g} sd"), (-1, "_lower spread")):
        edge = running.mean + sign * z * running.sd
        ax.plot(running.fitted, edge, color=blue, lw=1.4, ls="--", marker=".", ms=3, label=label)
    if not np.ptp(fitted):
        ax.set_xlim(fitted[0] - sd, fitted[0] + sd)
    ax.set(xlabel="Fitted value", ylabel="Residual" if rows.weights is None else "Weighted residual")
    style.add_legend(ax)
    return ax


def coverage(posterior: Posterior | Comparison, ax: Axes | None = None, *, level: float = 0.95) -> Axes:
    """Draw the share of rows inside their central leave-one-out interval, against that interval's level.

    If the model is right, the whole curve stays in the band with probability `level`. Below the band the
    intervals are too narrow, and above it too wide. Above 10,000 rows it uses that many, chosen at random.
    The title counts any rows that sway the fit too much for ``loo()`` to be reliable.
    """
    posterior = _posterior_of(posterior)
    tail = tail_mass(level)
    rows = posterior.rows_for("plots.coverage()")
    some = _some_rows(rows, _COVERAGE_ROWS)
    counts = some.observations
    loo = _loo_of(posterior, some)
    # The central interval of level L holds y exactly when |2·PIT − 1| ≤ L.
    least_level = abs(2 * loo.pit - 1)
    entering, _ = np.histogram(least_level, _LEVELS, weights=counts)
    covered = np.append(0, entering.cumsum()) / counts.sum()
    lower, upper = _chance_band(int(counts.sum()), 2 * tail)

    ax = style.axes_or_new(ax, (5.2, 5.2))
    chance = f"{style.percent(level)} by chance"
    ax.fill_between(_LEVELS, lower, upper, color=style.FAINT, alpha=0.7, lw=0, label=chance)
    ax.plot([0, 1], [0, 1], color=COLORS["truth"], ls=":", lw=1.2, label="Ideal")
    ax.plot(_LEVELS, covered, color=COLORS["posterior"], lw=2, label="Observed")
    ax.text(0.04, 0.96, "Too wide", color=COLORS["data"], size=style.TEXT_POINTS, va="top")
    ax.text(0.96, 0.04, "Too narrow", color=COLORS["data"], size=style.TEXT_POINTS, ha="right")
    ax.set(xlim=(0, 1), ylim=(0, 1), xlabel="Level of the leave-one-out interval", ylabel="Rows inside it")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    remarks = []
    if len(some) < np.count_nonzero(rows.observations):
        remarks.append(f"{len(some):,} rows at random")
    if doubtful := np.count_nonzero(loo.pareto_k > _PARETO_LIMIT):
        remarks.append(f"Unreliable for {doubtful:,} of {len(some):,} rows")
    style.add_title(ax, "\n".join(remarks))
    style.add_legend(ax)
    return ax


def _posterior_of(result: Posterior | Comparison) -> Posterior:
    if not isinstance(result, Posterior | Comparison):
        raise TypeError(f"this check needs the draws of sample() or compare(), not {type(result).__name__}")
    return result.posterior if isinstance(result, Comparison) else result


def _some_rows(rows: Rows, most: int) -> Rows:
    """Return up to `most` of the rows that count, chosen at random but the same each time."""
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(rows.observations))[:most]
    return rows[np.sort(chosen)]


def _loo_of(posterior: Posterior, rows: Rows) -> Loo:
    """Return ``loo()`` for some of the fitted rows. Its warning would number them wrongly, so it is muted."""
    summary = summarise(rows)
    assert summary is not None
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return replace(posterior, source=Source(summary, posterior.columns, rows)).loo()


def _view(y: Array, sets: Array) -> tuple[float, float]:
    """Return limits that hold all of y and, unless it is far wider, the typical simulated set."""
    lower, upper = np.median(np.quantile(sets, [0.001, 0.999], axis=1, method="nearest"), axis=1)
    span = np.ptp(y) or abs(y[0]) or 1.0
    return (
        np.clip(lower - 0.15 * span, y.min() - 2 * span, y.min() - 0.15 * span),
        np.clip(upper + 0.15 * span, y.max() + 0.15 * span, y.max() + 2 * span),
    )


def _density(values: Array, counts: Array, edges: Array) -> Array:
    """Return a binned Gaussian kernel estimate. Its area is the share of the values that are in view."""
    step = (edges[-1] - edges[0]) / _DENSITY_BINS
    # A margin of one view on each side, so that the curve does not droop at the ends.
    padded = (edges[0] - _DENSITY_BINS * step, edges[-1] + _DENSITY_BINS * step)
    mass, _ = np.histogram(values, 3 * _DENSITY_BINS, padded, weights=counts / counts.sum())
    # Silverman's rule, from the quartiles, which long tails leave alone.
    spread = np.ptp(np.quantile(values, [0.25, 0.75], method="nearest")) / 1.349
    bandwidth = np.fmin(0.9 * spread * len(values) ** -0.2 / step, _DENSITY_BINS / 4)
    return gaussian_filter1d(mass / step, max(bandwidth, 1))[_DENSITY_BINS:-_DENSITY_BINS]


def _residual_sd(posterior: Posterior, rows: Rows) -> float:
    """Return σ·√(1 − h): a fit follows its own rows, by their mean leverage h = β·w·Var(fitted value)."""
    some = _some_rows(rows, _LEVERAGE_ROWS)
    beta = posterior.beta.ravel()
    fitted = some.X @ posterior.pooled_coef.T + posterior.intercept.ravel()
    deviations = fitted - fitted.mean(axis=1, keepdims=True)
    leverage = np.average(some.precisions * (deviations**2 @ beta) / len(beta), weights=some.observations)
    # Where the fit all but interpolates, Monte Carlo error can take the estimate past 1.
    return float(np.sqrt(max(1 - leverage, 0.01) * posterior.unit_variance / np.median(beta)))


def _scatter(ax: Axes, fitted: Array, errors: Array, counts: Array) -> None:
    if len(fitted) <= _MOST_DOTS:
        size = np.clip(60 / np.sqrt(len(fitted)), 2, 5)
        ax.plot(fitted, errors, "o", color=COLORS["data"], ms=size, mew=0, alpha=0.6, gid="residuals")
        return
    cells, across, up = np.histogram2d(fitted, errors, (140, 90), weights=counts)
    greys = LinearSegmentedColormap.from_list("rows", [style.FAINT, COLORS["data"]])
    ax.use_sticky_edges = False
    # Under the band, which it would otherwise hide.
    ax.pcolormesh(
        across, up, cells.T, cmap=greys, norm=LogNorm(), zorder=-1, rasterized=True, gid="residuals"
    )


class _Running(NamedTuple):
    fitted: Array
    mean: Array
    sd: Array


def _running(fitted: Array, errors: Array, counts: Array) -> _Running:
    """Return the residuals' mean and sd in groups of neighbouring fitted values. Ties stay together."""
    groups = int(np.clip(np.sqrt(len(fitted)) / 2, 2, 30))
    # Groups are smaller towards the ends, where a curve shows most and the rows are far apart.
    shares = (1 - np.cos(np.linspace(0, np.pi, groups + 1)[1:-1])) / 2
    shares = shares[np.minimum(shares, 1 - shares) * len(fitted) >= 10]
    cuts = np.quantile(fitted, shares)
    _, group = np.unique(np.searchsorted(cuts, fitted), return_inverse=True)

    def average(values: Array) -> Array:
        return np.bincount(group, counts * values) / np.bincount(group, counts)

    mean = average(errors)
    # For Gaussian noise sd = √(π/2)·E|deviation|, which one outlier moves less than it does the squares.
    return _Running(average(fitted), mean, np.sqrt(np.pi / 2) * average(abs(errors - mean[group])))


def _chance_band(n: int, risk: float) -> tuple[Array, Array]:
    """Return the band that a calibrated curve of n rows leaves, anywhere, with probability `risk`.

    At level L the number covered is Binomial(n, L). Simulated curves tell how far into its tails to go.
    """
    steps = np.random.default_rng(0).multinomial(n, np.diff(_LEVELS), size=1000)
    covered, levels = steps.cumsum(axis=1)[:, :-1], _LEVELS[1:-1]
    tails = np.minimum(binom.cdf(covered, n, levels), binom.sf(covered - 1, n, levels))
    tail = np.quantile(tails.min(axis=1), risk)
    return binom.ppf(tail, n, _LEVELS) / n, binom.isf(tail, n, _LEVELS) / n
