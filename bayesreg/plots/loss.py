"""The squared error, the penalty and their sum, over two coefficients."""

from collections.abc import Callable

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, PowerNorm
from mpl_toolkits.mplot3d import Axes3D
from numpy.typing import ArrayLike

from bayesreg._util.arrays import Array
from bayesreg.model import Model
from bayesreg.plots import style
from bayesreg.plots.plane import SIDES, Plane
from bayesreg.plots.style import COLORS
from bayesreg.priors.profile import distance_at

__all__ = ["geometry", "loss_contours", "loss_surface"]

# Darker is lower.
DEPTHS = LinearSegmentedColormap.from_list("depths", [COLORS["data"], "#DDDDDD", "white"])


def geometry(model: Model, ax: Axes | None = None, *, limits: ArrayLike | None = None) -> Axes:
    """Draw contours of the squared error touching the constraint region at the MAP.

    The region holds every point whose penalty is no larger than the MAP's. `model` has two
    coefficients; unknown α or β are fitted by evidence. `limits` is ((left, right), (bottom, top)).
    """
    plane = Plane(model)
    budget = float(plane.penalty(plane.mode))
    reach = plane.reach_of_region(plane.mode)
    view = plane.view(limits, plane.centre + SIDES * reach, plane.mode, plane.around_least_squares(1))
    ax = plane.frame(ax, view)

    if budget > 0:
        _draw_region(ax, plane, view, budget, reach)
    elif plane.factors.any():
        ax.plot(*plane.mode, "o", color=COLORS["prior"], ms=15, alpha=0.4, label="Region of penalty 0")

    grey = COLORS["data"]
    least = plane.rss(plane.least_squares)
    across, up, rss = plane.evaluate(plane.rss, view)
    touching = max(float(plane.rss(plane.mode) - least), 0)
    # Evenly spaced rings that include the touching one, however close that is to the centre.
    widest = float(rss.max() - least)
    rings = max(np.sqrt(touching) / 3, np.sqrt(widest) / 12) * np.arange(-2, 3) + np.sqrt(touching)
    if widest > 0:
        ax.contour(across, up, rss, levels=least + rings[rings > 0] ** 2, colors=grey, linewidths=0.5)
    if touching > 1e-12 * widest:
        ax.contour(across, up, rss, levels=[least + touching], colors=grey, linewidths=1.8).set_gid("error")
    ax.plot([], [], color=grey, label="Equal squared error")

    plane.mark_least_squares(ax)
    plane.mark_mode(ax)
    style.add_title(ax, style.strength(plane.fit))
    style.add_legend(ax)
    return ax


def loss_contours(
    model: Model, ax: Axes | None = None, *, penalty: bool = True, limits: ArrayLike | None = None
) -> Axes:
    """Draw contours of the loss that the MAP minimises, or with ``penalty=False`` of RSS/2 alone.

    Where the loss is quadratic, the title gives its Hessian's condition number. Both settings of
    `penalty` get the same view. `model` and `limits` are as in :func:`geometry`.
    """
    plane = Plane(model)
    view = _loss_view(plane, limits)
    ax = plane.frame(ax, view)
    draw_loss_rings(ax, plane, view, penalty)
    plane.mark_least_squares(ax)
    if penalty:
        plane.mark_mode(ax)
    style.add_title(ax, _loss_title(plane, penalty))
    style.add_legend(ax)
    return ax


def loss_surface(
    model: Model, ax: Axes3D | None = None, *, penalty: bool = True, limits: ArrayLike | None = None
) -> Axes3D:
    """Draw the loss of :func:`loss_contours` as a surface. `ax` needs ``projection="3d"``."""
    plane = Plane(model)
    if ax is None:
        ax = plt.figure(figsize=(5.6, 5.6), layout="constrained").add_subplot(projection="3d")
    if not isinstance(ax, Axes3D):
        raise TypeError('loss_surface needs 3-D Axes: create them with projection="3d"')
    view = _loss_view(plane, limits)
    loss, lowest = _loss_and_minimiser(plane, penalty)
    points = np.stack(np.meshgrid(*(np.linspace(low, high, 41) for low, high in view)), axis=-1)
    ax.computed_zorder = False
    ax.plot_surface(
        points[..., 0],
        points[..., 1],
        loss(points),
        cmap=DEPTHS,
        norm=PowerNorm(0.5),
        edgecolor=COLORS["data"],
        lw=0.2,
        alpha=0.6,
    )
    mark = style.mark("map") if penalty else style.mark("data", color="black")
    ax.plot(*lowest, loss(lowest), **mark, label="MAP" if penalty else "Least squares")

    # Looking almost along the flattest direction of the error shows whether its floor rises.
    flattest = np.linalg.eigh(plane.gram)[1][:, 0] / np.diff(view).ravel()
    ax.view_init(elev=24, azim=np.degrees(np.arctan2(flattest[1], flattest[0])) % 180 - 180 + 12)
    for axis, label in zip((ax.xaxis, ax.yaxis, ax.zaxis), (*plane.labels(), "Loss"), strict=True):
        axis.set_label_text(label)
        axis.labelpad = 4 + 10 * label.count("\n")
    ax.tick_params(labelsize=style.TEXT_POINTS, pad=2)
    ax.locator_params(nbins=4)
    ax.set_box_aspect(None, zoom=0.76)
    style.add_title(ax, _loss_title(plane, penalty))
    style.add_legend(ax)
    return ax


def draw_loss_rings(ax: Axes, plane: Plane, view: Array, penalty: bool = True) -> None:
    """Draw contours that are evenly spaced where the loss is quadratic."""
    loss, lowest = _loss_and_minimiser(plane, penalty)
    across, up, heights = plane.evaluate(loss, view)
    least = loss(lowest)
    if heights.max() > least:
        levels = least + (heights.max() - least) * np.linspace(0.03, 0.9, 11) ** 2
        depths = DEPTHS(np.linspace(0, 1, len(levels)))
        ax.contourf(across, up, heights, levels=[-levels[0], *levels], colors=depths, alpha=0.35)
        ax.contour(across, up, heights, levels=levels, colors=COLORS["data"], linewidths=0.6, alpha=0.7)
    ax.plot([], [], color=COLORS["data"], lw=0.6, label="Loss (dark is low)")


def _draw_region(ax: Axes, plane: Plane, view: Array, budget: float, reach: Array) -> None:
    widest = plane.coefficient_priors()[reach.argmax()]

    def radius(points: Array) -> Array:
        """This has the penalty's contours, is 1 on the region's edge, and is nearly linear between nodes."""
        return distance_at(widest, plane.penalty(points), reach.max()) / reach.max()

    # The region gets a grid of its own, to stay sharp when it is small.
    box = np.where(plane.factors[:, None] > 0, (plane.centre + 1.05 * SIDES * reach).T, view)
    grid = plane.evaluate(radius, box)
    green = COLORS["prior"]
    ax.contourf(*grid, levels=[-1, 1], colors=green, alpha=0.2)
    ax.contour(*grid, levels=[1], colors=green, linewidths=2).set_gid("constraint")
    ax.fill([], [], facecolor=(green, 0.2), edgecolor=green, label="Constraint region")


def _loss_and_minimiser(plane: Plane, penalty: bool) -> tuple[Callable[[Array], Array], Array]:
    if penalty:
        return plane.loss, plane.mode
    return lambda points: plane.rss(points) / 2, plane.least_squares


def _loss_view(plane: Plane, limits: ArrayLike | None) -> Array:
    reach = abs(plane.mode - plane.centre).max() * SIDES
    return plane.view(limits, plane.centre, plane.least_squares, plane.mode + reach, margin=0.3)


def _loss_title(plane: Plane, penalty: bool) -> str:
    lam = plane.fit.lam if penalty else 0
    if lam and not plane.prior.is_gaussian:
        return style.strength(plane.fit)
    heading = f"λ = {lam:.3g}" if lam else "No penalty"
    if lam == 0 and plane.rank < 2:
        return f"{heading}: condition number ∞"
    condition = np.linalg.cond(plane.gram + lam * np.diag(plane.factors))
    shown = f"{condition:,.0f}" if 100 <= condition < 1e6 else f"{condition:.3g}"
    return f"{heading}: condition number {shown}"
