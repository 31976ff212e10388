"""The posterior of the standard form's coefficients u under a Gaussian prior: a normal for each α and β.

Along a right singular vector with value s and projection c, it is Normal(s·c/(s² + λ), σ²/(s² + λ)), where
σ² = 1/β. Across all of them the data say nothing, and it is the prior, Normal(0, σ²/λ).
"""

import math
from collections.abc import Callable, Iterable
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from bayesreg._util.arrays import Array, column_squares
from bayesreg.approximate.quadrature import Grid, Hyperposterior, finite_variances
from bayesreg.problem.spectrum import Spectrum
from bayesreg.results.normal_mixture import lower_quantiles

# The error allowed in the end of an interval, as a share of its width.
_TOLERANCE = 5e-5
_NODE_COUNTS = (1, 2, 3, 4, 6, 9, 13, 19, 28)
_PROBED_DIRECTIONS = 4


class Loadings(NamedTuple):
    """Linear functions of the posterior, one to a row.

    `seen` multiplies u along the right singular vectors. `unseen` is the squared length of the part across
    them, and `noise` is the multiple of σ² that the function's variance has besides.
    """

    seen: Array
    unseen: Array
    noise: Array


class Components(NamedTuple):
    """For each ratio of a grid, the mean along each singular vector, and the variance over σ²."""

    grid: Grid
    centres: Array
    variances: Array


def times(variance: float, factors: Array) -> Array:
    """variance·factors, where even an infinite variance adds nothing to what does not depend on it."""
    if math.isfinite(variance):
        return variance * factors
    return np.where(factors == 0, 0.0, np.copysign(np.inf, factors))


class Mixture:
    """Its moments, intervals and draws.

    The covariance along the singular vectors is diag(`within`) + `between`ᵀ·`between`: the mean of the
    components' covariances, and the covariance of their means.
    """

    def __init__(self, spectrum: Spectrum, hyperposterior: Hyperposterior, has_categories: bool) -> None:
        # The prior alone speaks for directions that the data lack, and for a new level of a category.
        self._has_unseen = has_categories or len(spectrum.values) < spectrum.design.shape[1]
        self.spectrum = spectrum
        self.grid = grid = hyperposterior.grid
        self._hyperposterior = hyperposterior
        self._rules: dict[float, Components] = {}
        components = self._components(grid)
        masses = grid.masses.sum(axis=1)
        self.centre = masses @ components.centres
        self.within = np.sum(grid.masses * np.exp(2 * grid.noises), axis=1) @ components.variances

        # The means move along only a few directions as λ changes.
        sds = np.sqrt(self.within)
        deviations = np.sqrt(masses)[:, None] * (components.centres - self.centre) / sds
        _, sizes, directions = np.linalg.svd(deviations, full_matrices=False)
        self.between = (sizes[:, None] * directions * sds)[sizes > 1e-5]

        finite = finite_variances(hyperposterior.diagonal, hyperposterior.beliefs)
        self.prior_variance = grid.mean(np.exp(2 * grid.priors)) if finite.prior else math.inf
        self.noise_variance = grid.mean(np.exp(2 * grid.noises)) if finite.noise else math.inf
        self.seen_factor = 1.0 if finite.smaller else math.inf

    @property
    def is_normal(self) -> bool:
        return self.grid.masses.size == 1

    def _components(self, grid: Grid) -> Components:
        values = self.spectrum.values
        variances = 1 / (values**2 + np.exp(2 * grid.ratios)[:, None])
        return Components(grid, values * self.spectrum.projections * variances, variances)

    def variances(self, loadings: Loadings) -> Array:
        seen = loadings.seen**2 @ self.within + column_squares(self.between @ loadings.seen.T)
        unseen = times(self.prior_variance, loadings.unseen)
        return times(self.seen_factor, seen) + unseen + times(self.noise_variance, loadings.noise)

    def describer(self, tail: float) -> Callable[[Array, Loadings], Array]:
        """A function from means and loadings to rows of mean, sd, lower and upper."""
        rule = None if self.is_normal else self._rule(tail)

        def describe(mean: Array, loadings: Loadings) -> Array:
            sd = np.sqrt(self.variances(loadings))
            if rule is None:
                reach = -NormalDist().inv_cdf(tail) * sd
                return np.array([mean, sd, mean - reach, mean + reach])
            return np.vstack([mean, sd, mean + self._interval(rule, loadings, tail)])

        return describe

    def _interval(self, components: Components, loadings: Loadings, tail: float) -> Array:
        """Rows of lower and upper ends, measured from the mean."""
        grid = components.grid
        means = loadings.seen @ (components.centres - self.centre).T
        variances = loadings.seen**2 @ components.variances.T + loadings.noise[:, None]
        variances += np.outer(loadings.unseen, np.exp(-2 * grid.ratios))
        shared = np.sqrt(variances), np.exp(grid.noises), grid.masses, tail, NormalDist().inv_cdf(tail)
        return np.array([lower_quantiles(means, *shared), -lower_quantiles(-means, *shared)])

    @cached_property
    def _probes(self) -> Loadings:
        """The hardest functions: each kind of variance alone, and those whose mean moves most."""
        rank = len(self.centre)
        spaced = np.unique(np.linspace(0, rank - 1, min(rank, _PROBED_DIRECTIONS)).astype(int))
        singular = np.argsort(self.spectrum.values)[spaced, None] == np.arange(rank)
        seen = np.vstack([singular, self.between[:2] / self.within, np.zeros((2, rank))])
        unseen, noise = np.zeros((2, len(seen)))
        noise[-1] = 1
        if self._has_unseen:
            unseen[-2] = 1
        return Loadings(seen, unseen, noise)

    def _rule(self, tail: float) -> Components:
        """The fewest components that give the probes the intervals that the whole grid does."""
        if tail in self._rules:
            return self._rules[tail]
        whole = self.grid.at(self.grid.masses.sum(axis=1) > 1e-8 * tail)
        truth = self._interval(self._components(whole), self._probes, tail)
        # Near the median an interval has no width to compare with.
        lower, upper = truth if tail < 0.2 else self._interval(self._components(whole), self._probes, 0.2)

        def first_accurate(grids: Iterable[Grid], tolerance: float, otherwise: Grid) -> Grid:
            for grid in grids:
                error = np.abs(self._interval(self._components(grid), self._probes, tail) - truth)
                if (error <= tolerance * (upper - lower)).all():
                    return grid
            return otherwise

        grid = first_accurate(map(whole.with_noise_nodes, _NODE_COUNTS), _TOLERANCE / 2, whole)
        noise_nodes = grid.noises.shape[1]
        counts = [count for count in _NODE_COUNTS if count < len(whole.ratios)]
        fewer = (
            self._hyperposterior.with_ratio_nodes(count).with_noise_nodes(noise_nodes) for count in counts
        )
        self._rules[tail] = self._components(first_accurate(fewer, _TOLERANCE, grid))
        return self._rules[tail]

    def draws(self, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
        """Independent draws of u, (size, p), and of the noise sd, (size,)."""
        grid, components = self.grid, self._components(self.grid)
        nodes = (
            np.zeros(size, int)
            if self.is_normal
            else rng.choice(grid.masses.size, size, p=grid.masses.ravel())
        )
        row, column = np.unravel_index(nodes, grid.masses.shape)
        noise_sd = np.exp(grid.noises[row, column])
        rotated = rng.standard_normal((size, len(self.centre)))
        rotated *= noise_sd[:, None] * np.sqrt(components.variances)[row]
        rotated += components.centres[row]
        return self.spectrum.unrotated(rotated, np.exp(grid.priors[row, column])[:, None], rng), noise_sd
