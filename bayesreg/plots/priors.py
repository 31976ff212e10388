"""What a prior is, and what it does to one coefficient."""

from collections.abc import Callable, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from scipy.integrate import trapezoid
from scipy.special import expit, logit

from bayesreg._util.arrays import Array
from bayesreg._util.errors import positive
from bayesreg.plots import style
from bayesreg.plots.quadrature import nodes_around
from bayesreg.plots.style import COLORS
from bayesreg.priors.base import Prior
from bayesreg.priors.lq import Lq
from bayesreg.priors.profile import width

__all__ = ["penalty_contours", "prior_density", "prior_penalty", "shrinkage"]

# One for each family on a figure. The teal of SERIES is too like the first.
FAMILY_COLORS = (COLORS["prior"], *style.SERIES[:2], *style.SERIES[3:])
WIDTHS_IN_VIEW = 3.5
# The view ends at the height that a pole has this many widths from its mean.
POLE_CUT = 0.005


def prior_density(prior: Prior | Sequence[Prior], ax: Axes | None = None) -> Axes:
    """Draw the density of a prior, or of several.

    α must be a number. A prior whose mean or factors vary gets one curve for each distinct
    coefficient, leaving out the flat ones. Each family has a colour of its own.
    A point mass is an arrow, with its probability in the legend, and a pole runs off the top.
    """
    curves = _curves(prior)
    highest = max(float(_density(one, _top_of_view(one))) for one in curves)
    ax = _draw_priors(ax, curves, _density, "Prior density")
    # A spike's arrow must stand well above every curve.
    ax.set_ylim(0, highest * (1.6 if any(one.spike for one in curves) else 1.05))
    return ax


def _density(prior: Prior, theta: Array) -> Array:
    """Return the density of all but the spike."""
    return (1 - prior.spike) * np.exp(prior.slab.logpdf(theta))


def _top_of_view(prior: Prior) -> Array:
    """Return the θ of the highest density that is shown."""
    beside_pole = 0 if prior.has_mode else POLE_CUT * width(prior)
    return np.asarray(_centre(prior) + beside_pole)


def prior_penalty(prior: Prior | Sequence[Prior], ax: Axes | None = None) -> Axes:
    """Draw the negative log of :func:`prior_density`, less its minimum: the penalty.

    At a pole of the density the penalty has no minimum, and runs off the bottom.
    A point mass has no density, and so no penalty.
    """
    curves = _curves(prior)
    for one in curves:
        if not one.has_density:
            raise ValueError(f"{one} has no finite density at its mean, so no penalty: draw prior_density()")

    def penalty(one: Prior, theta: Array) -> Array:
        return one.logpdf(_top_of_view(one)) - one.logpdf(theta)

    ax = _draw_priors(ax, curves, penalty, "−log density + constant")
    if not all(one.has_mode for one in curves):
        ax.set_ylim(bottom=0)
    return ax


def penalty_contours(q: float, ax: Axes | None = None) -> Axes:
    """Draw contours of the penalty ``|θ₁|^q + |θ₂|^q``, shading where it is at most 1."""
    if isinstance(q, Prior):
        raise TypeError(f"penalty_contours takes a number q, not {q}: draw a prior's region with geometry()")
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


def shrinkage(prior: Prior, beta: float = 1.0, ax: Axes | None = None) -> Axes:
    """Draw the MAP and the posterior mean of one coefficient against its least-squares estimate.

    The estimate has precision `beta`. The MAP, where there is one, is the prior's proximal step, which
    for a Laplace prior is the soft threshold at λ/2. Under a spike it is that of the more probable of
    spike and slab. The mean is found by quadrature.
    """
    beta = positive("beta", beta)
    distinct = _distinct_coefficients(prior)
    if len(distinct) > 1:
        raise ValueError("shrinkage is drawn for one coefficient, but the prior's mean or factors vary")
    (one,) = distinct
    reach = _shrinkage_reach(one.replace(mean=0), beta)
    estimates = one.mean + np.linspace(-reach, reach, 401)
    means, modes = np.transpose([_shrunk(one, beta, estimate) for estimate in estimates])

    ax = style.axes_or_new(ax, (4.6, 4.8))
    ax.plot(estimates, estimates, color=COLORS["data"], ls=":", lw=1, label="No shrinkage")
    if one.has_mode:
        curve = modes if one.is_convex else _broken_at_jumps(modes)
        ax.plot(estimates, curve, color=COLORS["map"], lw=2.5, label="MAP")
    ax.plot(estimates, means, color=COLORS["posterior"], ls="--", lw=2, label="Posterior mean")
    ax.set(aspect="equal", xlabel="Least-squares estimate", ylabel="Estimate under the prior")
    style.add_title(ax, _describe(one))
    style.add_legend(ax)
    return ax


class _Shrunk(NamedTuple):
    """The `mode` is NaN where there is none."""

    mean: float
    mode: float


def _shrunk(prior: Prior, beta: float, estimate: float) -> _Shrunk:
    """Return the posterior mean and mode of θ, given an `estimate` ~ Normal(θ, 1/β)."""
    slab = prior.slab
    centre = _centre(prior)
    noise = beta**-0.5
    mode = float(slab.prox(estimate, _alpha(slab) / (2 * beta))) if slab.has_mode else np.nan

    reach = abs(estimate - centre) + 8 * noise
    cusp = nodes_around(centre, reach, 400, finest=1e-6 * min(width(slab) / reach, 1))
    bump = noise * np.linspace(-8, 8, 321)
    theta = np.unique(np.concatenate([cusp, mode + bump, estimate + bump]))
    log_density = slab.logpdf(theta) - beta / 2 * (theta - estimate) ** 2
    # This leaves out a pole, and the nodes around a mode that does not exist.
    finite = np.isfinite(log_density)
    theta, log_density = theta[finite], log_density[finite]

    # E[θ | estimate] = ∫ θ·p(θ)·exp(−β(θ − estimate)²/2) dθ, over the same integral without the θ.
    density = np.exp(log_density - log_density.max())
    mass = trapezoid(density, theta)
    slab_mean = trapezoid(theta * density, theta) / mass
    log_bayes_factor = np.log(mass) + log_density.max() + beta / 2 * (estimate - centre) ** 2
    in_slab = expit(log_bayes_factor - logit(prior.spike))
    return _Shrunk(mean=centre + in_slab * (slab_mean - centre), mode=mode if in_slab > 0.5 else centre)


def _shrinkage_reach(centred: Prior, beta: float) -> float:
    """Return a distance from the prior's mean that brings the threshold, if there is one, into view."""
    noise = beta**-0.5
    released = noise
    if centred.spike:
        while _shrunk(centred, beta, released).mode == 0:
            released *= 1.1
    elif not centred.has_mode:
        while _shrunk(centred, beta, released).mean < released / 2:
            released *= 1.1
    elif centred.has_density and (centred.has_exact_zeros or not centred.is_convex):
        while centred.prox(released, _alpha(centred) / (2 * beta)) < released / 2:
            released *= 1.1
    return max(5 * noise, 1.4 * released)


def _broken_at_jumps(modes: Array) -> Array:
    """Return the rising `modes` with NaN after each jump, where a line would show values never taken."""
    rises = np.diff(modes)
    neighbours = np.maximum(rises[:-2], rises[2:])
    broken = modes.copy()
    broken[2:-1][rises[1:-1] > 3 * neighbours] = np.nan
    return broken


def _draw_priors(
    ax: Axes | None, curves: list[Prior], height: Callable[[Prior, Array], Array], ylabel: str
) -> Axes:
    ax = style.axes_or_new(ax, (5.6, 4))
    low = min(_centre(one) - WIDTHS_IN_VIEW * width(one.slab) for one in curves)
    high = max(_centre(one) + WIDTHS_IN_VIEW * width(one.slab) for one in curves)
    families = list(dict.fromkeys(one.label for one in curves))
    dashes = cycle(style.DASHES)
    for family, color in zip(families, cycle(FAMILY_COLORS)):
        members = [one for one in curves if one.label == family]
        for one in members:
            peak = nodes_around(_centre(one), WIDTHS_IN_VIEW * width(one.slab), 60, finest=1e-3)
            theta = np.union1d(np.linspace(low, high, 400), peak)
            (line,) = ax.plot(theta, height(one, theta), color=color)
            if one.spike:
                _draw_spike(ax, _centre(one), color)
            if len(members) <= len(style.DASHES):
                line.set(linestyle=next(dashes), linewidth=2, label=_describe(one) + _at_mean(one))
            else:
                line.set(linewidth=0.6, alpha=0.5)
        if len(members) > len(style.DASHES):
            line.set_label(f"{family}, {len(members):,} priors")
    ax.set(xlabel="Coefficient θ", ylabel=ylabel)
    style.add_legend(ax)
    return ax


def _draw_spike(ax: Axes, place: float, color: str) -> None:
    """A point mass has no height on an axis of density, so its arrow spans the Axes."""
    arrow: dict[str, Any] = {"marker": "^", "markevery": [1], "ms": 8, "gid": "spike"}
    ax.plot([place, place], [0, 0.97], transform=ax.get_xaxis_transform(), color=color, lw=2, **arrow)


def _at_mean(prior: Prior) -> str:
    if prior.spike:
        return f"; spike of {prior.spike:.3g}"
    return "" if prior.has_mode else "; infinite at its mean"


def _curves(priors: Prior | Sequence[Prior]) -> list[Prior]:
    listed = [priors] if isinstance(priors, Prior) else priors
    curves = [one for prior in listed for one in _distinct_coefficients(prior)]
    if not curves:
        raise ValueError("there is no prior to draw")
    return curves


def _distinct_coefficients(prior: Prior) -> list[Prior]:
    """Return a scalar prior for each distinct mean and factor that is neither flat nor held."""
    means, factors = np.broadcast_arrays(np.atleast_1d(np.asarray(prior.mean)), np.asarray(prior.factors))
    pairs = np.column_stack([means, factors])[(factors > 0) & np.isfinite(factors)] * [1, _alpha(prior)]
    proper = np.unique(pairs[pairs[:, 1] > 0], axis=0)
    if not len(proper):
        raise ValueError(f"{prior} is flat or held at its mean, so it has no density to draw")
    return [prior.replace(alpha=float(alpha), mean=float(mean), factors=1) for mean, alpha in proper]


def _centre(prior: Prior) -> float:
    """Return the mean of the prior of one coefficient."""
    return float(np.asarray(prior.mean))


def _alpha(prior: Prior) -> float:
    if not isinstance(prior.alpha, int | float):
        raise ValueError(
            f"alpha is unknown in {prior}: give it a number, or draw model.fit_prior().prior instead"
        )
    return prior.alpha


def _describe(prior: Prior) -> str:
    return f"{prior.label}, α = {prior.alpha:.3g}" + (f", mean {prior.mean:.3g}" if prior.mean else "")
