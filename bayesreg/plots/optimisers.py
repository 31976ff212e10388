"""The trajectories of the optimisers in :mod:`bayesreg.weight_decay`."""

from collections.abc import Sequence
from itertools import cycle
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from bayesreg.model import Model
from bayesreg.plots import style
from bayesreg.plots.loss import draw_loss_rings
from bayesreg.plots.plane import Plane
from bayesreg.weight_decay import Trajectory

__all__ = ["convergence", "trajectories"]

# An optimiser keeps its colour from one figure to the next.
OPTIMISER_COLORS = {
    "Gradient descent": style.SERIES[0],
    "Adam": style.SERIES[3],
    "AdamW": style.SERIES[6],
    "Proximal descent": style.SERIES[4],
    "Subgradient descent": style.SERIES[5],
    "Langevin": style.COLORS["posterior"],
}


class _Curve(NamedTuple):
    run: Trajectory
    color: str
    dashes: str
    label: str


def trajectories(
    model: Model,
    runs: Trajectory | Sequence[Trajectory],
    ax: Axes | None = None,
    *,
    limits: ArrayLike | None = None,
) -> Axes:
    """Draw optimisers' steps over the contours of a two-coefficient model's loss.

    A square marks each start and a ring each end. `limits` is ((left, right), (bottom, top)).
    """
    plane = Plane(model)
    curves = _curves(model, runs)
    view = plane.view(limits, plane.mode, plane.centre, *(curve.run.coef * plane.scales for curve in curves))
    ax = plane.frame(ax, view)
    draw_loss_rings(ax, plane, view)
    for run, color, dashes, label in curves:
        points = run.coef * plane.scales
        # A sampler's line covers an area, and would hide everything under it at full weight.
        ax.plot(
            *points.T,
            color=color,
            ls=dashes,
            label=label,
            lw=0.4 if run.name == "Langevin" else 1.5,
            zorder=3,
        )
        ax.plot(*points[0], "s", color="black", ms=5, zorder=4)
        ax.plot(*points[-1], "o", color=color, mfc="none", ms=13, mew=1.5, zorder=4)
    ax.plot([], [], "s", color="black", ms=5, label="Start")
    ax.plot([], [], "o", color="black", mfc="none", ms=9, label="End")
    plane.mark_mode(ax)
    style.add_legend(ax)
    return ax


def convergence(model: Model, runs: Trajectory | Sequence[Trajectory], ax: Axes | None = None) -> Axes:
    """Draw each optimiser's distance from the MAP at every step, for any number of coefficients.

    Distances below rounding error are drawn at that level, since the axis is logarithmic.
    """
    curves = _curves(model, runs)
    mode = model.map().coef
    ax = style.axes_or_new(ax)
    for run, color, dashes, label in curves:
        distance = np.linalg.norm((run.coef - mode) * model.scales, axis=1)
        rounding = np.finfo(float).eps * (distance.max() or 1)
        ax.plot(np.maximum(distance, rounding), color=color, ls=dashes, label=label, lw=1.5)
    ax.set(yscale="log", xlabel="Step", ylabel="Distance from the MAP")
    style.add_legend(ax)
    return ax


def _curves(model: Model, runs: Trajectory | Sequence[Trajectory]) -> list[_Curve]:
    listed = [runs] if isinstance(runs, Trajectory) else list(runs)
    if not listed:
        raise ValueError("there is no trajectory to draw")
    names = [run.name for run in listed]
    dashes = {name: cycle(style.DASHES) for name in names}
    curves = []
    for run, spare in zip(listed, cycle(style.SERIES)):
        if run.coef.shape[1] != len(model.names):
            raise ValueError(
                f"the {run.name} trajectory has {run.coef.shape[1]} coefficients, "
                f"but the model has {len(model.names)}"
            )
        label = style.plain_text(run.name)
        if names.count(run.name) > 1:
            label += f", decay {run.weight_decay:.3g}"
        color = OPTIMISER_COLORS.get(run.name, spare)
        curves.append(_Curve(run, color, next(dashes[run.name]), label))
    return curves
