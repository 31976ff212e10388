"""The joint posterior of two coefficients, and the prior and likelihood that it comes from."""

from collections.abc import Callable, Sequence
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke
from numpy.typing import ArrayLike
from scipy.special import gammaincinv

from bayesreg._util.arrays import Array
from bayesreg._util.errors import whole
from bayesreg.model import Model
from bayesreg.plots import style
from bayesreg.plots.inputs import bulk, posterior_mean, quick_posterior, some_draws
from bayesreg.plots.landscape import Landscape
from bayesreg.plots.plane import SIDES, Plane
from bayesreg.plots.style import COLORS
from bayesreg.priors.profile import width

__all__ = ["modes", "posterior_plane", "prior_times_likelihood"]

MASSES = np.array([0.5, 0.8, 0.95])
MASS_LABEL = "50, 80, 95% regions"
UNSEEN_TAIL = 0.001
# Enough to get each mass right to about 0.1%.
PRIOR_DRAWS = 200_000


def posterior_plane(
    model: Model,
    ax: Axes | None = None,
    *,
    draws: int = 300,
    truth: ArrayLike | None = None,
    limits: ArrayLike | None = None,
    seed: int | None = 0,
) -> Axes:
    """Draw the joint posterior of two coefficients, with its MAP, its mean and some draws.

    The shaded regions are the smallest that hold 50, 80 and 95% of 4,000 or more draws, of which
    `draws` are shown. `truth` marks known coefficients. Unknown α or β are fitted by evidence and
    then held fixed. `limits` is ((left, right), (bottom, top)).
    """
    plane = Plane(model)
    cloud, mean = _sample(plane, draws, seed)
    marked = [plane.mode]
    if truth is not None:
        if np.shape(truth) != (2,):
            raise ValueError(f"truth must be two coefficients, not {truth!r}")
        marked.append(np.asarray(truth) * plane.scales)
    view = plane.view(limits, bulk(cloud, UNSEEN_TAIL), *marked, margin=0.05)
    ax = plane.frame(ax, view)
    _draw_posterior(ax, plane, view, cloud, mean, draws)
    if truth is not None:
        ax.plot(*marked[1], "*", color=COLORS["truth"], mec="white", ms=13, zorder=7, label="Truth")
    style.add_title(ax, style.precisions(plane.fit))
    style.add_legend(ax)
    return ax


def prior_times_likelihood(
    model: Model,
    axes: Sequence[Axes] | None = None,
    *,
    draws: int = 300,
    limits: ArrayLike | None = None,
    seed: int | None = 0,
) -> tuple[Axes, Axes, Axes]:
    """Draw prior × likelihood ∝ posterior on three Axes that share one view.

    Each panel shades the regions that hold 50, 80 and 95% of its normalised density. The last is
    :func:`posterior_plane`, which explains the other arguments.
    """
    plane = Plane(model)
    cloud, mean = _sample(plane, draws, seed)
    if axes is None:
        _, axes = plt.subplots(1, 3, figsize=(10.5, 4.4), layout="compressed")
    if np.shape(np.asarray(axes, dtype=object)) != (3,):
        raise ValueError("axes must be three Axes: for the prior, the likelihood and the posterior")

    alpha, beta = plane.fit.alpha, plane.fit.beta
    fitted = np.vstack([bulk(cloud, UNSEEN_TAIL), plane.around_least_squares(2.5)])
    # A vague prior would otherwise reduce the other two panels to dots.
    widths = np.array([width(one) if alpha and one.factors else 0 for one in plane.coefficient_priors()])
    prior_reach = np.minimum(3.5 * widths, np.ptp(fitted, axis=0))
    view = plane.view(limits, fitted, plane.centre + SIDES * prior_reach, margin=0.05)
    left, middle, right = (plane.frame(ax, view) for ax in axes)

    proper = int(np.count_nonzero(alpha * plane.factors))
    if proper:
        _shade(left, plane, view, plane.penalty, _prior_levels(plane, proper), "prior")
        style.add_legend(left)
    style.add_title(left, f"Prior: {plane.prior.label}, α = {alpha:.3g}" if proper else "Prior: flat")

    if plane.rank:
        # Under the normalised likelihood, β·(RSS − its least)/2 is Gamma(rank/2).
        levels = plane.rss(plane.least_squares) + 2 / beta * gammaincinv(plane.rank / 2, MASSES)
        _shade(middle, plane, view, plane.rss, levels, "data")
        plane.mark_least_squares(middle)
        style.add_legend(middle)
    style.add_title(middle, f"× likelihood (β = {beta:.3g})")

    _draw_posterior(right, plane, view, cloud, mean, draws)
    style.add_title(right, "∝ posterior")
    style.add_legend(right)
    return left, middle, right


def modes(model: Model, ax: Axes | None = None, *, limits: ArrayLike | None = None) -> Axes:
    """Draw every peak of the posterior of two coefficients, each with its mass, under an L_q prior.

    For q < 1 correlated features give competing peaks, and the MAP is the highest, which need not be the
    heaviest. A peak's mass is the probability of lying nearer to it than to any other: dotted lines
    divide the plane so. The masses, the mean and the regions come from quadrature, with no sampling.
    Unknown α or β are fitted by evidence and then held fixed. `limits` is ((left, right), (bottom, top)).
    """
    plane = Plane(model)
    landscape = Landscape(plane)
    view = plane.view(limits, landscape.extent(UNSEEN_TAIL), landscape.peaks, margin=0.08)
    ax = plane.frame(ax, view)
    _shade(ax, plane, view, plane.loss, landscape.levels(MASSES), "posterior")
    if len(landscape.peaks) > 1:
        _draw_borders(ax, landscape.peaks, view)
        ax.plot(*landscape.peaks[1:].T, **style.mark("map", mfc="white"), label="Lower peaks")
    for peak, mass in zip(landscape.peaks, landscape.peak_masses(), strict=True):
        ax.annotate(
            f"{mass:.0%}" if mass >= 0.005 else "<1%",
            peak,
            xytext=(7, -7),
            textcoords="offset points",
            va="top",
            fontweight="bold",
            path_effects=[withStroke(linewidth=3, foreground="white")],
            zorder=8,
        )
    _mark_mean_and_mode(ax, plane, landscape.mean())
    style.add_title(ax, style.strength(plane.fit))
    style.add_legend(ax)
    return ax


def _draw_borders(ax: Axes, peaks: Array, view: Array) -> None:
    """Draw the points that are equally near to their two nearest peaks."""
    steps = np.linspace(-1, 1, 1001)[:, None] * np.ptp(np.vstack([view.T, peaks]), axis=0).sum()
    pieces = []
    for one, other in combinations(peaks, 2):
        across = (other - one) / np.linalg.norm(other - one)
        bisector = (one + other) / 2 + steps * [-across[1], across[0]]
        distances = np.linalg.norm(bisector[:, None] - peaks, axis=-1)
        nearest = np.linalg.norm(bisector - one, axis=-1) <= distances.min(axis=1) * (1 + 1e-9)
        if nearest.any():
            pieces += [*bisector[nearest][[0, -1]], [np.nan, np.nan]]
    ax.plot(*np.transpose(pieces), ":", color=COLORS["data"], lw=1, label="Borders")


def _sample(plane: Plane, shown: int, seed: int | None) -> tuple[Array, Array]:
    """Return draws and the posterior mean, as points of the plane."""
    whole("draws", shown, 0)
    posterior = quick_posterior(plane.model, seed)
    cloud = some_draws(posterior, max(shown, 4000), seed)[0] * plane.scales
    return cloud, posterior_mean(posterior) * plane.scales


def _prior_levels(plane: Plane, proper: int) -> Array:
    """Return the penalties below which the prior of `proper` coefficients has each of the MASSES."""
    # A factor only rescales its coefficient, so the penalty of a draw does not depend on it.
    one = plane.prior.replace(mean=0, factors=1)
    return np.quantile(one.penalty(one.sample((PRIOR_DRAWS, proper), seed=0)).sum(axis=1), MASSES)


def _draw_posterior(ax: Axes, plane: Plane, view: Array, cloud: Array, mean: Array, shown: int) -> None:
    _shade(ax, plane, view, plane.loss, np.quantile(plane.loss(cloud), MASSES), "posterior")
    if shown:
        ax.plot(*cloud[:shown].T, ".", color=COLORS["posterior"], ms=4, mew=0, alpha=0.6, label="Draws")
    _mark_mean_and_mode(ax, plane, mean)


def _mark_mean_and_mode(ax: Axes, plane: Plane, mean: Array) -> None:
    # Larger than the MAP's mark, so that it shows when the two coincide.
    ax.plot(*mean, **style.mark("posterior", ms=12), mec="white", label="Posterior mean")
    plane.mark_mode(ax)


def _shade(
    ax: Axes, plane: Plane, view: Array, height: Callable[[Array], Array], levels: Array, idea: str
) -> None:
    color = COLORS[idea]
    grid = plane.evaluate(height, view)
    shades = [(color, opacity) for opacity in (0.36, 0.22, 0.1)]
    ax.contourf(*grid, levels=[-levels[0], *levels], colors=shades)
    ax.contour(*grid, levels=levels, colors=color, linewidths=0.7).set_gid(idea)
    ax.fill([], [], facecolor=shades[1], edgecolor=color, lw=0.7, label=MASS_LABEL)
