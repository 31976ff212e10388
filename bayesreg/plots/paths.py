"""Coefficients and scores as functions of λ."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike

from bayesreg._util.arrays import Array
from bayesreg.data.columns import Columns
from bayesreg.model import Model
from bayesreg.plots import style
from bayesreg.plots.inputs import posterior_mean, quick_posterior, short_run
from bayesreg.plots.style import COLORS
from bayesreg.results.point import Path
from bayesreg.results.search import Search
from bayesreg.samplers.run import fastest_method

__all__ = ["mean_path", "path", "search"]


def path(result: Path, ax: Axes | None = None) -> Axes:
    """Draw the MAP of every coefficient along λ.

    The eight largest coefficients are coloured and named, and the others are grey.
    """
    return _draw_paths(ax, result.lams, result.coef, result.columns, result.scales, "MAP")


def mean_path(
    model: Model, lams: ArrayLike | None = None, ax: Axes | None = None, *, seed: int | None = 0
) -> Axes:
    """Draw the posterior mean of every coefficient along λ, in the colours of :func:`path`.

    The mean depends on β as well as on λ. β is held at the model's value, fitted by
    evidence if it is unknown, and α = λβ. The default is 25 values over the range of ``model.path()``.
    Unless the prior is Gaussian, each takes a run of a sampler.
    """
    modes = model.path(lams)
    values = np.geomspace(modes.lams[0], modes.lams[-1], 25) if lams is None else modes.lams
    beta = model.beta if isinstance(model.beta, float) else model.map().beta
    tolerance = 0.005 * np.ptp(np.append(modes.coef * model.scales, 0))
    means = []
    for lam in values:
        prior = model.prior.replace(alpha=lam * beta)
        at_lam = model.replace(prior=prior, beta=beta, standardize=model.standardize)
        means.append(_mean_within(tolerance, at_lam, seed))
    title = f"Posterior mean at β = {beta:.3g}"
    return _draw_paths(ax, values, np.array(means), modes.columns, model.scales, title, ranked_by=modes.coef)


def search(result: Search, ax: Axes | None = None) -> Axes:
    """Draw the log evidence or the cross-validation error along λ, and mark the chosen λ."""
    if result is None or result.lam == 0:
        raise ValueError("there is no search along λ to draw: call fit_prior() on a model with λ unknown")
    ax = style.axes_or_new(ax)
    by_evidence = result.by == "evidence"
    score = "Log evidence" if by_evidence else "Validation error"
    ax.plot(result.lams, result.scores, color=COLORS["data"], label=score)
    if result.errors is not None:
        lower, upper = result.scores - result.errors, result.scores + result.errors
        ax.fill_between(
            result.lams, lower, upper, color=COLORS["data"], alpha=0.15, lw=0, label="± 1 standard error"
        )
    ax.axvline(result.lam, color=COLORS["prior"], ls="--", label=f"Chosen λ = {result.lam:.3g}")
    _lambda_axis(ax)
    ax.set_ylabel(
        "Log evidence (higher is better)" if by_evidence else "Mean squared error (lower is better)"
    )
    style.add_legend(ax)
    return ax


def _mean_within(tolerance: float, model: Model, seed: int | None) -> Array:
    """Return the posterior mean, from a short run if its error is too small to see."""
    if not model.prior.is_gaussian and fastest_method(model.prior) == "gibbs":
        table = short_run(model, draws=250, chains=2, seed=seed).summary()
        if (model.scales * table["sd"] / np.sqrt(table["ess"]) <= tolerance).all():
            return table["mean"].to_numpy()
    return posterior_mean(quick_posterior(model, seed))


def _draw_paths(
    ax: Axes | None,
    lams: Array,
    coef: Array,
    columns: Columns,
    scales: Array,
    title: str,
    ranked_by: Array | None = None,
) -> Axes:
    ax = style.axes_or_new(ax, (6.4, 4.6))
    heights = coef * scales
    sizes = abs((coef if ranked_by is None else ranked_by) * scales).max(axis=0)
    order = np.argsort(-sizes, kind="stable")
    named = np.sort(order[: len(style.SERIES)])
    others = order[len(style.SERIES) :]

    ax.axhline(0, color=COLORS["data"], lw=0.6, zorder=0)
    for rank, column in enumerate(named):
        label = style.plain_text(columns.names[column])
        ax.plot(
            lams,
            heights[:, column],
            color=style.SERIES[rank],
            ls=style.DASHES[rank // 4],
            marker="o" if len(lams) == 1 else "",
            # Legends skip a label that is empty or starts with an underscore.
            label=f" {label}" if label[:1] in ("", "_") else label,
        )
    if len(others):
        lines = [np.column_stack([lams, heights[:, column]]) for column in others]
        label = f"{len(others):,} smaller"
        ax.add_collection(LineCollection(lines, colors=style.FAINT, linewidths=1, zorder=1, label=label))
    _lambda_axis(ax)
    ax.autoscale_view()
    ax.set_ylabel(style.coefficient_label(scales, columns))
    style.add_title(ax, title)
    style.add_legend(ax)
    return ax


def _lambda_axis(ax: Axes) -> None:
    ax.set_xscale("log")
    ax.margins(x=0.02)
    ax.set_xlabel("λ = α/β (stronger prior →)")
