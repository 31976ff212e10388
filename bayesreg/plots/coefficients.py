"""One row for each coefficient: its MAP beside its posterior."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from bayesreg._util.arrays import Array
from bayesreg.plots import style
from bayesreg.plots.inputs import bulk, feature_index
from bayesreg.plots.style import COLORS
from bayesreg.results.comparison import Comparison
from bayesreg.results.leading import LEADING, MOST_IN_COLUMN_ORDER, ranking

__all__ = ["comparison", "marginals"]

MOST_MARGINALS = 12
ROW_HEIGHT = 0.8


def comparison(result: Comparison, ax: Axes | None = None) -> Axes:
    """Draw each coefficient's MAP beside its posterior mean and credible interval.

    A hollow diamond is a MAP that sits exactly at the prior's mean: one of the lasso's zeros.
    Coefficients of a standardised model are shown per standard deviation of their feature.
    Beyond 40 features, the 20 that matter most are drawn, in the order of the printed table.
    Under a prior with a spike, ``p_nonzero`` stands on the right.
    """
    _require_features(result)
    columns = np.arange(len(result.table))
    ranked = ranking(result.table, np.asarray(result.posterior.prior.mean))
    shown = columns if len(columns) <= MOST_IN_COLUMN_ORDER else ranked.order[:LEADING]
    mean, lower, upper = (result.table[["mean", "lower", "upper"]].to_numpy().T * result.scales)[:, shown]
    rows = np.arange(len(shown))
    ax = style.axes_or_new(ax, (6.4, min(1.9 + 0.27 * len(rows), 9)))
    row_points = style.size_in_points(ax)[1] / len(rows)
    size = float(np.clip(0.6 * row_points, 2.5, 6))

    ax.axvline(0, color=style.FAINT, lw=1, zorder=0)
    interval = f"{style.percent(result.level)} credible interval"
    width = min(2, 0.7 * row_points)
    ax.hlines(rows, lower, upper, color=COLORS["posterior"], alpha=0.5, lw=width, label=interval)
    ax.plot(mean, rows, **style.mark("posterior", ms=size), label="Posterior mean")
    # Just above the interval, so that a MAP equal to the mean does not hide it.
    _mark_modes(ax, result, shown, rows - min(0.25, 6 / row_points), size)

    named = _spread_out(abs(mean), gap=(style.TEXT_POINTS + 1) / row_points)
    if len(shown) < len(columns):
        ax.set_ylabel(f"The {len(shown)} of {len(columns):,} with the largest {ranked.measure}")
    elif len(named) < len(rows):
        ax.set_ylabel(f"{len(rows):,} features in order; the largest are named")
    ax.set_ylim(rows[-1] + 0.6, -0.6)
    _label(ax, result, shown[named], named)
    return ax


def marginals(
    result: Comparison, features: Sequence[str | int] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw a histogram of each coefficient's posterior draws, with its MAP and its mean.

    `features` lists names or positions. The default is all of them, or the 12 with the largest
    posterior means. Every histogram is scaled to the same height, and leaves out far outliers.
    Draws exactly at the prior's mean are a spike, whose height is their share of a full row; the histogram
    has the rest of the height.
    """
    _require_features(result)
    names = result.posterior.names
    mean = result.table["mean"].to_numpy() * result.scales
    if features is None:
        largest = np.argsort(-abs(mean))[:MOST_MARGINALS]
        shown = largest if len(names) > MOST_IN_COLUMN_ORDER else np.sort(largest)
    else:
        listed = [features] if isinstance(features, str) else features
        shown = np.array([feature_index(names, feature) for feature in listed])
    if not len(shown):
        raise ValueError("features is empty: name at least one")
    rows = np.arange(len(shown))
    ax = style.axes_or_new(ax, (6.4, min(2 + 0.42 * len(rows), 12)))

    ax.axvline(0, color=style.FAINT, lw=1, zorder=0)
    prior_mean = np.broadcast_to(result.posterior.prior.mean, len(names))
    draws = result.posterior.pooled_coef[:, shown]
    in_spike = draws == prior_mean[shown]
    spike_shares = in_spike.mean(axis=0)
    for rank, row in enumerate(rows[spike_shares < 1]):
        slab = draws[~in_spike[:, row], row] * result.scales[shown[row]]
        # A histogram keeps the peak at zero that a kernel estimate would round off.
        counts, edges = np.histogram(slab, bins=45, range=tuple(bulk(slab)))
        ax.stairs(
            row - ROW_HEIGHT * (1 - spike_shares[row]) * counts / counts.max(),
            edges,
            baseline=row,
            fill=True,
            color=COLORS["posterior"],
            alpha=0.35,
            label="Posterior draws" if rank == 0 else None,
        )
    if (spiked := spike_shares > 0).any():
        places = (prior_mean * result.scales)[shown][spiked]
        tops = rows - ROW_HEIGHT * spike_shares
        label = "Share at the prior mean" if places.any() else "Share exactly 0"
        ax.vlines(places, rows[spiked], tops[spiked], color=COLORS["posterior"], lw=2, zorder=7, label=label)
    ax.plot(mean[shown], rows, **style.mark("posterior"), label="Posterior mean")
    _mark_modes(ax, result, shown, rows - 0.25, size=6)

    if features is None and len(shown) < len(names):
        ax.set_ylabel(f"The {len(shown)} largest of {len(names):,} coefficients")
    ax.set_ylim(rows[-1] + 0.3, -1)
    _label(ax, result, shown, rows)
    return ax


def _require_features(result: Comparison) -> None:
    if not result.posterior.names:
        raise ValueError("the model has only an intercept, so there is no coefficient to draw")


def _mark_modes(ax: Axes, result: Comparison, columns: Array, heights: Array, size: float) -> None:
    if result.map is None:
        return
    mode = (result.map.coef * result.scales)[columns]
    pinned = result.at_prior_mean[columns]
    mark = style.mark("map", ms=size, mew=size / 5)
    if not pinned.all():
        ax.plot(mode[~pinned], heights[~pinned], **mark, label="MAP")
    if pinned.any():
        label = "MAP at the prior mean" if mode[pinned].any() else "MAP exactly 0"
        ax.plot(mode[pinned], heights[pinned], **mark, mfc="white", label=label)


def _label(ax: Axes, result: Comparison, columns: Array, rows: Array) -> None:
    names = [style.plain_text(result.posterior.names[column]) for column in columns]
    ax.set_yticks(rows, names, fontsize=style.TEXT_POINTS)
    ax.set_xlabel(style.coefficient_label(result.scales, result.posterior.columns))
    if "p_nonzero" in result.table:
        right = ax.secondary_yaxis("right")
        chances = result.table["p_nonzero"].to_numpy()[columns]
        right.set_yticks(rows, [f"{chance:.2f}" for chance in chances], fontsize=style.TEXT_POINTS)
        right.set_ylabel("p_nonzero")
        right.tick_params(length=0)
        right.spines["right"].set_visible(False)
    style.add_legend(ax, names)


def _spread_out(importance: Array, gap: float) -> Array:
    """Return rows at least `gap` apart, preferring the important ones."""
    free = np.ones(len(importance), dtype=bool)
    reach = int(np.ceil(gap)) - 1
    chosen = []
    for row in np.argsort(-importance, kind="stable"):
        if free[row]:
            chosen.append(row)
            free[max(row - reach, 0) : row + reach + 1] = False
    return np.sort(chosen)
