"""The plane of a model's two coefficients, shared by the figures that are drawn on it."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from bayesreg._util.arrays import Array
from bayesreg.model import Model
from bayesreg.plots import style
from bayesreg.plots.fonts import add_fallbacks
from bayesreg.plots.quadrature import nodes_around
from bayesreg.priors.base import Prior
from bayesreg.priors.profile import distance_at

__all__: list[str] = []

SQUARE = (5.0, 5.6)
# centre + SIDES * reach gives two opposite corners of a box.
SIDES = np.array([[-1], [1]])


class Plane:
    """A two-coefficient model with α and β fixed, in coordinates where its prior is stated.

    A point is the coefficients times ``model.scales``, so that a standardised ridge penalty is round.
    """

    def __init__(self, model: Model) -> None:
        if len(model.names) != 2:
            raise ValueError(
                f"this figure shows the plane of two coefficients, but the model has {len(model.names)}: "
                "build a model from two columns"
            )
        if not (model.prior.has_mode and model.prior.has_density):
            raise ValueError(
                f"this figure draws contours around a mode, and {model.prior} has no finite density at its "
                "mean: draw plots.marginals(model.compare()) instead"
            )
        if model.held.any():
            raise ValueError(
                f"this figure needs two free coefficients, but {model.names[model.held.argmax()]!r} is held "
                "at its prior mean: draw plots.marginals(model.compare()) instead"
            )
        self.model = model.fit_prior()
        self.fit = self.model.map()
        self.scales = model.scales
        self.prior = self.model.positional_prior
        self.mode = self.fit.coef * self.scales
        self.centre = np.asarray(self.prior.mean) * self.scales
        self.factors = np.broadcast_to(np.asarray(self.prior.factors), 2)

        gram, moment = model.normal_equations()
        self.gram = gram / np.outer(self.scales, self.scales)
        # Judging rank on unit columns keeps mere differences of units from looking like collinearity.
        lengths = np.sqrt(np.where(self.gram.diagonal() > 0, self.gram.diagonal(), 1))
        units = np.outer(lengths, lengths)
        self.rank = int(np.linalg.matrix_rank(self.gram / units, rtol=1e-12))
        self.inverse_gram = np.linalg.pinv(self.gram / units, rtol=1e-12) / units
        # Where a whole line fits equally well, this is its point nearest the MAP.
        self.least_squares = self.mode + self.inverse_gram @ (moment / self.scales - self.gram @ self.mode)
        self.standard_errors = np.sqrt(self.inverse_gram.diagonal() / self.fit.beta)

    def coefficient_priors(self) -> list[Prior]:
        """Return the prior of each of the two coefficients, moved to a mean of 0."""
        return [self.prior.replace(mean=0, factors=factor) for factor in self.factors]

    def around_least_squares(self, errors: float) -> Array:
        return self.least_squares + errors * SIDES * self.standard_errors

    def reach_of_region(self, point: Array) -> Array:
        """Return how far each coefficient gets from the prior's mean on the whole penalty of `point`."""
        budget = float(self.penalty(point))
        if budget == 0:
            return np.zeros(2)
        size = abs(point - self.centre).max()
        # A coefficient with a flat prior is unconstrained, so it says nothing about the view.
        return np.array(
            [distance_at(one, budget, size) if one.factors else 0 for one in self.coefficient_priors()]
        )

    def rss(self, points: Array) -> Array:
        return self.model.rss(points / self.scales)

    def penalty(self, points: Array) -> Array:
        return self.model.penalty(points / self.scales)

    def loss(self, points: Array) -> Array:
        """Return (RSS + λ·penalty)/2, which the MAP minimises: −log posterior / β, up to a constant."""
        if self.fit.lam == 0:
            return self.rss(points) / 2
        return (self.rss(points) + self.fit.lam * self.penalty(points)) / 2

    def evaluate(self, function: Callable[[Array], Array], limits: Array) -> tuple[Array, Array, Array]:
        """Return the nodes of a grid and the function on it, as ``contour`` takes them.

        Nodes lie on the prior's mean and on the MAP, so that corners stay sharp.
        """
        axes = []
        for (low, high), centre, mode in zip(limits, self.centre, self.mode, strict=True):
            near_corner = nodes_around(centre, (high - low) / 20, 14, finest=1e-2)
            nodes = np.unique(np.concatenate([np.linspace(low, high, 140), near_corner, [mode]]))
            axes.append(nodes[(low <= nodes) & (nodes <= high)])
        return axes[0], axes[1], function(np.stack(np.meshgrid(*axes), axis=-1))

    def view(self, limits: ArrayLike | None, *points: Array, margin: float = 0.15) -> Array:
        """Return the user's limits, or limits that hold the points, as rows (low, high)."""
        if limits is not None:
            chosen = np.asarray(limits, dtype=float)
            if chosen.shape != (2, 2) or not np.isfinite(chosen).all() or (np.diff(chosen) <= 0).any():
                raise ValueError(f"limits must be ((left, right), (bottom, top)), not {limits!r}")
            return chosen
        cloud = np.vstack(points)
        low, high = cloud.min(axis=0), cloud.max(axis=0)
        spans = high - low
        # Equal spans keep circles round, but would flatten coefficients that have different units.
        if self.model.standardize or spans.max() < 20 * spans.min() or spans.min() == 0:
            spans = np.full(2, spans.max() or 1.0)
        return ((low + high) / 2)[:, None] + np.outer(spans, [-0.5 - margin, 0.5 + margin])

    def labels(self) -> list[str]:
        return [style.coefficient_label(self.scales, self.fit.columns, name) for name in self.model.names]

    def frame(self, ax: Axes | None, limits: Array) -> Axes:
        """Return square, labelled Axes with faint lines through the prior's mean."""
        ax = style.axes_or_new(ax, SQUARE)
        ax.axvline(self.centre[0], color=style.FAINT, lw=0.8, zorder=0)
        ax.axhline(self.centre[1], color=style.FAINT, lw=0.8, zorder=0)
        xlabel, ylabel = self.labels()
        ax.set(xlim=limits[0], ylim=limits[1], xlabel=xlabel, ylabel=ylabel, box_aspect=1)
        add_fallbacks([ax.xaxis.label, ax.yaxis.label])
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], min_n_ticks=3))
        return ax

    def mark_mode(self, ax: Axes) -> None:
        ax.plot(*self.mode, **style.mark("map", ms=7), mec="white", label="MAP")

    def mark_least_squares(self, ax: Axes) -> None:
        if self.rank == 2:
            ax.plot(*self.least_squares, **style.mark("data"), label="Least squares")
