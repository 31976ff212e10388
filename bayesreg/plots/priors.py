"""What a prior is, and what it does to one coefficient."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bayesreg._util.arrays import Array
from bayesreg._util.errors import positive
from bayesreg.plots import style
from bayesreg.plots.quadrature import cell_widths, nodes_around
from bayesreg.plots.style import COLORS
from bayesreg.priors.lq import Lq

__all__ = ["penalty_contours", "prior_density", "prior_penalty", "shrinkage"]


def prior_density(prior: Lq | Sequence[Lq], ax: Axes | None = None) -> Axes:
    """Draw the density of a prior, or of several.

    α must be a number. A prior whose mean or factors vary gets one curve for each distinct
    coefficient, leaving out the flat ones.
    """
    ax = _draw_priors(ax, prior, lambda one, theta: np.exp(one.logpdf(theta)), "Prior density")
    ax.set_ylim(bottom=0)
    return ax


def prior_penalty(prior: Lq | Sequence[Lq], ax: Axes | None = None) -> Axes:
    """Draw the negative log of :func:`prior_density`, less its minimum: the penalty."""
    return _draw_priors(
        ax, prior, lambda one, theta: one.logpdf(one.mean) - one.logpdf(theta), "−log density + constant"
    )


def penalty_contours(q: float, ax: Axes | None = None) -> Axes:
    """Draw contours of the penalty on two coefficients, shading where it is at most 1."""
    prior = Lq(q, 1.0)
    ax = style.axes_or_new(ax, (3.6, 4.2))
    nodes = np.union1d(np.linspace(-1.6, 1.6, 160), nodes_around(0, 0.2, 30))
    # The q-th root has the same contours, and is nearly linear between nodes.
    radius = np.add.outer(prior.penalty(nodes), prior.penalty(nodes)) ** (1 / q)
    green = COLORS["prior"]
    ax.contourf(nodes, nodes, radius, levels=[0, 1], colors=green, alpha=0.2)
    ax.contour(nodes, nodes, radius, levels=[0.5, 1, 1.5], colors=green, linewidths=[0.8, 2, 0.8])
    ax.plot([], [], color=green, lw=2, label="Penalty = 1")
    ax.set(aspect="equal", xlabel="θ₁", ylabel="θ₂", xticks=[-1, 0, 1], yticks=[-1, 0, 1])
    style.add_title(ax, f"q = {q:g}")
    style.add_legend(ax)
    return ax


def shrinkage(prior: Lq, beta: float = 1.0, ax: Axes | None = None) -> Axes:
    """Draw the MAP and the posterior mean of one coefficient against its least-squares estimate.

    The estimate has precision `beta`. The MAP is the prior's proximal step, which for a Laplace
    prior is the soft threshold at λ/2. The mean is found by quadrature.
    """
    beta = positive("beta", beta)
    distinct = _distinct_coefficients(prior)
    if len(distinct) > 1:
        raise ValueError("shrinkage is drawn for one coefficient, but the prior's mean or factors vary")
    (one,) = distinct
    ax = style.axes_or_new(ax, (4.6, 4.8))
    centre, noise, step = float(one.mean), beta**-0.5, _alpha(one) / (2 * beta)
    # For q < 2 this is the order of the threshold, which has to be in view.
    reach = max(5 * noise, 2.5 * step ** (1 / (2 - one.q)) if one.q <= 1 else 0)
    estimates = centre + np.linspace(-reach, reach, 401)
    modes = one.prox(estimates, step)

    spike = nodes_around(centre, reach, 400, finest=1e-6 * min(float(one.sd) / reach, 1))
    means = []
    for estimate, mode in zip(estimates, modes, strict=True):
        bulk = noise * np.linspace(-8, 8, 321)
        theta = np.unique(np.concatenate([spike, mode + bulk, estimate + bulk]))
        log_density = one.logpdf(theta) - beta / 2 * (theta - estimate) ** 2
        means.append(np.average(theta, weights=np.exp(log_density - log_density.max()) * cell_widths(theta)))

    ax.plot(estimates, estimates, color=COLORS["data"], ls=":", lw=1, label="No shrinkage")
    if one.q < 1:
        # The MAP jumps away from the prior's mean; a joined line would show values it never takes.
        modes = np.where(np.diff(modes == centre, prepend=False), np.nan, modes)
    ax.plot(estimates, modes, color=COLORS["map"], lw=2.5, label="MAP")
    ax.plot(estimates, means, color=COLORS["posterior"], ls="--", lw=2, label="Posterior mean")
    ax.set(aspect="equal", xlabel="Least-squares estimate", ylabel="Estimate under the prior")
    style.add_title(ax, _describe(one))
    style.add_legend(ax)
    return ax


def _draw_priors(
    ax: Axes | None, priors: Lq | Sequence[Lq], height: Callable[[Lq, Array], Array], ylabel: str
) -> Axes:
    listed = [priors] if isinstance(priors, Lq) else priors
    curves = [one for prior in listed for one in _distinct_coefficients(prior)]
    if not curves:
        raise ValueError("there is no prior to draw")
    ax = style.axes_or_new(ax, (5.6, 4))
    low, high = min(one.mean - 3.5 * one.sd for one in curves), max(one.mean + 3.5 * one.sd for one in curves)
    look: dict[str, Any]
    for index, one in enumerate(curves):
        peak = nodes_around(float(one.mean), 3.5 * float(one.sd), 60, finest=1e-3)
        theta = np.union1d(np.linspace(low, high, 400), peak)
        if len(curves) <= len(style.DASHES):
            look = {"ls": style.DASHES[index], "lw": 2, "label": _describe(one)}
        else:
            look = {"lw": 0.6, "alpha": 0.5, "label": None if index else f"{len(curves):,} priors"}
        ax.plot(theta, height(one, theta), color=COLORS["prior"], **look)
    ax.set(xlabel="Coefficient θ", ylabel=ylabel)
    style.add_legend(ax)
    return ax


def _distinct_coefficients(prior: Lq) -> list[Lq]:
    """Return a scalar prior for each distinct mean and non-zero factor."""
    pairs = np.column_stack(np.broadcast_arrays(np.atleast_1d(prior.mean), _alpha(prior) * prior.factors))
    proper = np.unique(pairs[pairs[:, 1] > 0], axis=0)
    if not len(proper):
        raise ValueError(f"{prior} is flat, so it has no density to draw")
    return [Lq(prior.q, float(alpha), mean=float(mean)) for mean, alpha in proper]


def _alpha(prior: Lq) -> float:
    if not isinstance(prior.alpha, int | float):
        raise ValueError(
            f"alpha is unknown in {prior}: give it a number, or draw model.fit_prior().prior instead"
        )
    return prior.alpha


def _describe(prior: Lq) -> str:
    family = {1.0: "Laplace", 2.0: "Gaussian"}.get(prior.q, f"q = {prior.q:g}")
    return f"{family}, α = {prior.alpha:.3g}" + (f", mean {prior.mean:.3g}" if prior.mean else "")
