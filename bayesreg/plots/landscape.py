"""The posterior of two coefficients under an L_q prior, without sampling: its peaks, and a quadrature."""

import math

import numpy as np
from scipy.optimize import brentq
from scipy.spatial.distance import cdist

from bayesreg._util.arrays import Array
from bayesreg.plots.plane import SIDES, Plane
from bayesreg.plots.quadrature import nodes_around, trapezoid_weights
from bayesreg.priors.lq import Lq
from bayesreg.solvers.prox import outer_minimum, prox

__all__: list[str] = []

# The quadrature leaves out points whose log density is this far below the MAP's.
NEGLIGIBLE = 20.0


class Landscape:
    """The peaks and the mass of the posterior on a plane.

    With u the offset from the prior's mean, the loss is ½·uᵀGu − momentᵀu + Σ weight·|u|^q + constant.
    """

    def __init__(self, plane: Plane) -> None:
        if not isinstance(plane.prior, Lq):
            raise ValueError(
                f"this figure finds the peaks under an L_q prior, not {plane.prior}: "
                "draw plots.posterior_plane(model) instead"
            )
        self._plane = plane
        self._q = plane.prior.q
        self._weights = plane.fit.lam * plane.factors / 2
        if not (self._weights.all() and plane.gram.diagonal().all()):
            raise ValueError(
                "peaks compete only where both columns vary and neither prior is flat: "
                "draw plots.posterior_plane(model) instead"
            )
        self._moment = plane.gram @ (plane.least_squares - plane.centre)
        # The sd of each coefficient under the likelihood, with the other held.
        self._noise = (plane.fit.beta * plane.gram.diagonal()) ** -0.5
        self._box = self._bounds()

        #: Every local maximum of the density, one in each row, the highest first.
        self.peaks = plane.mode[None] if plane.prior.is_convex else self._find_peaks()
        self._points, areas = self._grid()
        self._losses = plane.loss(self._points)
        masses = areas * np.exp(-plane.fit.beta * (self._losses - self._losses.min()))
        self._masses = masses / masses.sum()

    def mean(self) -> Array:
        return self._masses @ self._points

    def peak_masses(self) -> Array:
        """Return the probability of lying nearer to each peak than to any other."""
        nearest = cdist(self._points, self.peaks, "sqeuclidean").argmin(axis=1)
        return np.bincount(nearest, self._masses, minlength=len(self.peaks))

    def levels(self, masses: Array) -> Array:
        """Return the losses below which the posterior has each of `masses`."""
        return self._quantiles(self._losses, masses)

    def extent(self, tail: float) -> Array:
        """Return two opposite corners of the box that leaves out `tail` on each side."""
        return np.transpose([self._quantiles(each, np.array([tail, 1 - tail])) for each in self._points.T])

    def _quantiles(self, values: Array, shares: Array) -> Array:
        order = np.argsort(values)
        return np.interp(shares, np.cumsum(self._masses[order]), values[order])

    def _bounds(self) -> Array:
        """Return the offsets, as rows (low, high), past which the error or the penalty alone is too large."""
        plane = self._plane
        # Under the prior the log density falls by 1/q on average, so a small q needs more room.
        depth = (NEGLIGIBLE + 4 / self._q) / plane.fit.beta
        spare = float(plane.loss(plane.mode) - plane.rss(plane.least_squares) / 2) + depth
        corners = SIDES * (spare / self._weights) ** (1 / self._q)
        if plane.rank == 2:
            ellipse = plane.around_least_squares(math.sqrt(2 * spare * plane.fit.beta)) - plane.centre
            corners = np.clip(ellipse, *corners)
        return corners.T

    def _alone(self, j: int, other: float) -> float:
        """Return offset j's least-squares value, given the other offset."""
        gram = self._plane.gram
        return float((self._moment[j] - gram[0, 1] * other) / gram[j, j])

    def _released(self, j: int, other: float) -> float:
        """Return offset j's one local optimum away from 0, given the other offset; or 0 if it has none."""
        value = self._alone(j, other)
        step = self._weights[j] / self._plane.gram[j, j]
        if self._q >= 1:
            return prox(value, step, self._q)
        return math.copysign(outer_minimum(abs(value), step, self._q), value)

    def _find_peaks(self) -> Array:
        # The penalty's slope is infinite at 0, so a coefficient at the prior's mean is always trapped there.
        trapped = [(0.0, 0.0), (self._released(0, 0), 0.0), (0.0, self._released(1, 0))]
        peaks = self._plane.centre + np.unique([*trapped, *self._peaks_off_the_axes()], axis=0)
        return peaks[np.argsort(self._plane.loss(peaks), kind="stable")]

    def _peaks_off_the_axes(self) -> list[tuple[float, float]]:
        """Follow the second offset's optimum along the first, and find where the loss stops falling."""

        def slope(first: float) -> float:
            second = self._released(1, first)
            of_error = self._plane.gram[0, 0] * (first - self._alone(0, second))
            return of_error + self._weights[0] * self._q * abs(first) ** self._q / first

        reach = abs(self._plane.least_squares - self._plane.centre)[0] + abs(self._box[0]).max()
        sizes = np.geomspace(1e-3 * min(self._noise[0], reach), reach, 1500)
        roots = []
        for nodes in (-sizes[::-1], sizes):
            rising = np.array([slope(node) for node in nodes]) > 0
            for k in np.flatnonzero(rising[1:] & ~rising[:-1]):
                roots.append(brentq(slope, nodes[k], nodes[k + 1], xtol=1e-12 * sizes[0]))
        # Where the second optimum appears or vanishes the slope jumps, and may cross 0 without a root.
        flat = [root for root in roots if abs(slope(root)) < 1e-6 * self._plane.gram[0, 0] * abs(root)]
        return [(root, second) for root in flat if (second := self._released(1, root))]

    def _grid(self) -> tuple[Array, Array]:
        """Return points and their areas. Each line of points follows the ridge, however narrow it is."""
        plane = self._plane
        low, high = self._box[0]
        beside_peaks = [
            nodes_around(peak, high - low, 40, finest=0.1 * min(self._noise[0] / (high - low), 1))
            for peak in self.peaks[:, 0] - plane.centre[0]
        ]
        first = np.concatenate([np.linspace(low, high, 200), self._cusp(0), *beside_peaks])
        first = np.unique(first.clip(low, high))

        ridge = np.array([self._released(1, each) for each in first])
        across = ridge[:, None] + self._noise[1] * np.linspace(-6, 6, 60)
        second = np.sort(np.hstack([across, np.tile(self._cusp(1), (len(first), 1))]))

        areas = trapezoid_weights(first)[:, None] * trapezoid_weights(second)
        offsets = np.stack(np.broadcast_arrays(first[:, None], second), axis=-1)
        return plane.centre + offsets.reshape(-1, 2), areas.ravel()

    def _cusp(self, j: int) -> Array:
        reach = abs(self._box[j]).max()
        prior_scale = (self._plane.fit.beta * self._weights[j]) ** (-1 / self._q)
        return nodes_around(0, reach, 50, finest=0.02 * min(prior_scale, self._noise[j], reach) / reach)
