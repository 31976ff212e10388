"""Data simulated from draws of the parameters, whether of the prior or of the posterior.

y = intercept + X·θ + noise,        noise ~ Normal(0, variance 1/(β·weight))
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bayesreg._util.arrays import Array
from bayesreg._util.limits import require_fits
from bayesreg._util.threads import serial_blas, slices
from bayesreg.data.features import Features, TableLike, is_sparse
from bayesreg.data.rows import Rows
from bayesreg.results.base import Result, noise_factors
from bayesreg.results.unseen import prior_offsets

_BLOCK_NUMBERS = 2**20


class Parameters(NamedTuple):
    """`coef` is (draw, p), and the rest are (draw,). `inclusion` is None unless it is unknown."""

    coef: Array
    intercept: Array
    alpha: Array
    beta: Array
    inclusion: Array | None

    def part(self, chosen: Array | slice) -> Parameters:
        inclusion = None if self.inclusion is None else self.inclusion[chosen]
        return Parameters(
            self.coef[chosen], self.intercept[chosen], self.alpha[chosen], self.beta[chosen], inclusion
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Simulator(Result):
    """What it takes to simulate y for the `rows_for` of a model, or for new ones."""

    scales: Array
    unit_variance: float
    rows_for: Callable[[str], Rows]

    def simulate(
        self,
        parameters: Callable[[slice], Parameters],
        X: TableLike,
        draws: int,
        weights: ArrayLike | None,
        rng: np.random.Generator,
    ) -> Array:
        """y of shape (draws, rows). `parameters` gives a part of the draws, so all are never held at once."""
        if X is None:
            rows = self.rows_for("simulate() with no X")
            features = rows.features
        else:
            features = self.read_features(X)
        require_fits("The simulation", (draws, features.values.shape[0] or 1), "Ask for fewer draws or rows")
        if X is None and weights is None:
            factors = self.own_noise_factors(rows)
        else:
            factors = noise_factors(weights, features, self.unit_variance)
        return self.at(parameters, features, factors, draws, rng)

    def own_noise_factors(self, rows: Rows) -> Array:
        """β times each row's noise variance. One of zero weight has that of a new row."""
        factors = np.full(len(rows), self.unit_variance)
        if rows.weights is not None:
            np.divide(1, rows.weights, out=factors, where=rows.weights > 0)
        return factors

    @serial_blas
    def at(
        self,
        parameters: Callable[[slice], Parameters],
        features: Features,
        factors: Array,
        draws: int,
        rng: np.random.Generator,
    ) -> Array:
        X = features.values
        rows, p = X.shape
        stored_per_row = X.nnz // max(rows, 1) if is_sparse(X) else p
        y = np.empty((draws, rows))
        for part in slices(draws, _BLOCK_NUMBERS // max(p, 1)):
            drawn = parameters(part)
            coef = np.ascontiguousarray(drawn.coef.T)
            rng.standard_normal(out=y[part])
            y[part] *= np.sqrt(factors)
            y[part] /= np.sqrt(drawn.beta)[:, None]
            y[part] += drawn.intercept[:, None]
            for block in slices(rows, _BLOCK_NUMBERS // max(len(drawn.beta), stored_per_row)):
                y[part, block] += (X[block] @ coef).T
            if features.unseen:
                self._add_unseen_effects(y[part], drawn, features, rng)
        if features.gaps is not None:
            y[:, features.gaps] = np.nan
        return y

    def _add_unseen_effects(
        self, y: Array, drawn: Parameters, features: Features, rng: np.random.Generator
    ) -> None:
        """Within a draw, the rows of one new level share its effect."""
        unseen = self.unseen_effects(features, self.scales)
        y += unseen.mean
        for loadings, levels in zip(unseen.loadings.T, unseen.levels.T, strict=True):
            for level in np.unique(levels[loadings != 0]):
                own = np.flatnonzero(levels == level)
                effect = prior_offsets(self.prior, drawn.alpha, drawn.inclusion, rng)
                y[:, own] += np.outer(effect, loadings[own])
