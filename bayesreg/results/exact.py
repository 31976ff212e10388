"""The closed-form posterior under a Gaussian prior."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesreg.arrays import Array, column_squares, frozen
from bayesreg.data.inputs import dense_rows
from bayesreg.errors import tail_mass, whole
from bayesreg.limits import require_fits
from bayesreg.problem import Coordinates
from bayesreg.results.base import Result, predictions
from bayesreg.spectrum import Spectrum
from bayesreg.text import Report
from bayesreg.threads import parallel_map, slices

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Exact(Result):
    """A Gaussian posterior at fixed ``alpha`` and ``beta``. ``intercept`` is its posterior mean."""

    mean: Array
    intercept: float
    alpha: float
    beta: float
    notes: tuple[str, ...]
    _spectrum: Spectrum
    _coordinates: Coordinates

    @cached_property
    def _sds(self) -> Array:
        """Along the right singular vectors."""
        return (self.alpha + self.beta * self._spectrum.values**2) ** -0.5

    def _roots(self, rows: Array) -> Array:
        """A matrix whose rows have the same inner products as the covariances of rows·θ."""
        basis = self._spectrum.right
        on_coef, on_flat = self._coordinates.loadings(rows)
        seen = on_coef @ basis
        parts = [seen * self._sds, on_flat / self.beta**0.5]
        if basis.shape[1] < basis.shape[0]:
            parts.append((on_coef - seen @ basis.T) / self.alpha**0.5)
        return np.hstack(parts)

    @cached_property
    def cov(self) -> Array:
        """The p × p covariance of the coefficients."""
        p = len(self.mean)
        require_fits("The p × p covariance", (p, p), "Use summary() for the sds, or predict()")
        roots = self._roots(np.eye(p))
        return frozen(roots @ roots.T)

    def _variances(self) -> Array:
        """The diagonal of `cov`, at a cost linear in p."""
        basis, coordinates, p = self._spectrum.right, self._coordinates, len(self.mean)
        seen, unseen = column_squares((basis * self._sds).T), np.zeros(len(basis))
        if basis.shape[1] < basis.shape[0]:
            unseen = 1 - column_squares(basis.T)
        variances, doubtful = np.empty(p), np.ones(p, bool)
        variances[coordinates.penalised] = (seen + unseen / (self.alpha or 1)) * coordinates.units**2
        # Flat coefficients, and those for which that subtraction lost its digits, go the long way.
        doubtful[coordinates.penalised] = (unseen < 1e-6) & (basis.shape[1] < basis.shape[0])
        chosen = np.flatnonzero(doubtful)
        variances[chosen] = column_squares(self._roots(1.0 * (chosen[:, None] == np.arange(p))).T)
        return variances

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """``mean``, ``sd`` and the equal-tailed interval of each coefficient."""
        sd = np.sqrt(self._variances())
        reach = _normal_quantile(level) * sd
        return self._table(mean=self.mean, sd=sd, lower=self.mean - reach, upper=self.mean + reach)

    def predict(self, X: Any, level: float = 0.95, noise: bool = True) -> pd.DataFrame:
        """``mean, sd, lower, upper`` of a new y or, with ``noise=False``, of the regression function."""
        features, coordinates = self._read(X), self._coordinates
        quantile, (mean, variance) = _normal_quantile(level), np.empty((2, features.values.shape[0]))

        def fill(part: slice) -> None:
            rows = dense_rows(features.values, part) - coordinates.x_mean
            mean[part] = rows @ self.mean + coordinates.y_mean
            variance[part] = column_squares(self._roots(rows).T)

        parallel_map(fill, slices(len(mean), max(2**18 // len(self.mean), 64)))
        sd = np.sqrt(variance + (1 / coordinates.n + bool(noise)) / self.beta)
        return predictions(features, mean, sd, mean - quantile * sd, mean + quantile * sd)

    def sample(self, size: int = 1000, seed: Any = None) -> tuple[Array, Array]:
        """Independent draws of the coefficients, (size, p), and of the intercept, (size,)."""
        require_fits("The array of draws", (whole("size", size, 1), len(self.mean)), "Ask for fewer draws")
        rng, spectrum = np.random.default_rng(seed), self._spectrum
        centre = self.beta * spectrum.values * spectrum.projections * self._sds**2
        rotated = centre + self._sds * rng.standard_normal((size, len(centre)))
        u = spectrum.unrotated(rotated, (self.alpha or 1) ** -0.5, rng)
        return self._coordinates.draws(u, self.beta**-0.5, rng)

    def _report(self) -> Report:
        lines = [f"beta = {self.beta:.4g}; intercept {self.intercept:.4g}; 95% intervals", *self.notes]
        return Report(f"Exact posterior under {self.prior}", lines, self.summary())


def _normal_quantile(level: float) -> float:
    from statistics import NormalDist

    return -NormalDist().inv_cdf(tail_mass(level))
