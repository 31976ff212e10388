"""The posterior under a Gaussian prior: in closed form, and by quadrature over unknown α and β."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from bayesreg._util.arrays import EPS, Array, Seed, column_squares, frozen
from bayesreg._util.errors import tail_mass, whole
from bayesreg._util.limits import require_fits
from bayesreg._util.text import Report
from bayesreg._util.threads import parallel_map, serial_blas, slices
from bayesreg.approximate.quadrature import hyperposterior
from bayesreg.data.columns import Columns
from bayesreg.data.features import dense_rows
from bayesreg.priors.base import Prior
from bayesreg.problem.beliefs import Beliefs, Precision
from bayesreg.problem.standard_form import Coordinates, Problem
from bayesreg.results.base import Result, noise_factors, predictions
from bayesreg.results.leading import leading, ranking
from bayesreg.results.mixture import Loadings, Mixture, times
from bayesreg.results.sparsity import sparsity_notes

if TYPE_CHECKING:
    import pandas as pd

_BLOCK_NUMBERS = 2**18
# Each row of a block also takes a few numbers for each component of the mixture.
_MAX_BLOCK_ROWS = 2**12
_MAX_BLOCK_COEFFICIENTS = 2**9
_ROUNDING = 1e3 * EPS


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Exact(Result):
    """The posterior under a Gaussian prior, integrated over whichever of α and β is unknown.

    ``mean`` and ``intercept`` are posterior means. An unknown ``alpha`` or ``beta`` is given as its posterior
    geometric mean. With one or two rows an sd can be infinite, though the intervals never are.
    """

    mean: Array
    intercept: float
    alpha: float
    beta: float
    notes: tuple[str, ...]
    unit_variance: float
    _scales: Array
    _mixture: Mixture
    _coordinates: Coordinates

    def _parts(self, rows: Array) -> tuple[Array, Array, Array]:
        """How rows·θ depends on u along and across the singular vectors, and on the flat block's noise."""
        basis = self._mixture.spectrum.right
        on_coef, on_flat = self._coordinates.loadings(rows)
        seen = on_coef @ basis
        if basis.shape[1] == basis.shape[0]:
            return seen, on_coef[:, :0], on_flat
        unseen = on_coef - seen @ basis.T
        if math.isinf(self._mixture.prior_variance):
            # Rounding error must not make a variance infinite.
            unseen[np.abs(unseen) < _ROUNDING * np.linalg.norm(on_coef, axis=1, keepdims=True)] = 0
        return seen, unseen, on_flat

    def _loadings(self, rows: Array, noise: Array | float = 0.0) -> Loadings:
        seen, unseen, on_flat = self._parts(rows)
        return Loadings(seen, column_squares(unseen.T), column_squares(on_flat.T) + noise)

    def _coefficient_loadings(self, part: slice) -> Loadings:
        """As `_loadings` of rows of the identity, at a cost that does not grow with p."""
        basis = self._mixture.spectrum.right
        p = len(self.mean)
        penalised, units = self._penalised
        chosen = np.arange(part.start, part.stop)
        is_penalised = np.isin(chosen, penalised[slice(*np.searchsorted(penalised, [part.start, part.stop]))])
        places = np.searchsorted(penalised, chosen[is_penalised])
        seen = np.zeros((len(chosen), basis.shape[1]))
        unseen, noise = np.zeros((2, len(chosen)))
        seen[is_penalised] = basis[places] * units[places, None]
        doubtful = ~is_penalised
        if basis.shape[1] < basis.shape[0]:
            share = 1 - column_squares(basis[places].T)
            unseen[is_penalised] = share * units[places] ** 2
            doubtful[is_penalised] = share < 1e-6
        # Flat coefficients, and those for which that subtraction lost its digits, go the long way.
        if doubtful.any():
            rows = np.equal.outer(chosen[doubtful], np.arange(p)).astype(float)
            seen[doubtful], unseen[doubtful], noise[doubtful] = self._loadings(rows)
        return Loadings(seen, unseen, noise)

    @cached_property
    def _penalised(self) -> tuple[Array, Array]:
        """The positions of the penalised coefficients, and their units."""
        positions = np.arange(len(self.mean))[self._coordinates.penalised]
        return positions, np.broadcast_to(self._coordinates.units, positions.shape)

    @cached_property
    def cov(self) -> Array:
        """The p × p covariance of the coefficients."""
        p = len(self.mean)
        mixture = self._mixture
        require_fits("The p × p covariance", (p, p), "Use summary() for the sds, or predict()")
        seen, unseen, on_flat = self._parts(np.eye(p))
        roots = np.hstack([seen * np.sqrt(mixture.within), seen @ mixture.between.T])
        cov = times(mixture.seen_factor, roots @ roots.T)
        for variance, root in ((mixture.prior_variance, unseen), (mixture.noise_variance, on_flat)):
            if root.size:
                # Infinite parts of opposite sign leave a covariance undefined.
                with np.errstate(invalid="ignore"):
                    cov += times(variance, root @ root.T)
        return frozen(cov)

    @serial_blas
    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """``mean``, ``sd`` and the equal-tailed interval of each coefficient."""
        describe = self._mixture.describer(tail_mass(level))
        rank = self._mixture.spectrum.right.shape[1]
        parts = slices(len(self.mean), min(_BLOCK_NUMBERS // max(rank, 1), _MAX_BLOCK_COEFFICIENTS))
        blocks = parallel_map(lambda part: describe(self.mean[part], self._coefficient_loadings(part)), parts)
        mean, sd, lower, upper = np.hstack([np.empty((4, 0)), *blocks])
        return self._table(mean=mean, sd=sd, lower=lower, upper=upper)

    @serial_blas
    def predict(
        self, X: ArrayLike, level: float = 0.95, noise: bool = True, *, weights: ArrayLike | None = None
    ) -> pd.DataFrame:
        """``mean, sd, lower, upper`` of a new y or, with ``noise=False``, of the regression function.

        A new row's noise variance is 1/(β·weight). Without ``weights`` it is the mean over the fitted rows.
        """
        features = self.read_features(X)
        coordinates = self._coordinates
        describe = self._mixture.describer(tail_mass(level))
        factors = noise_factors(weights, features, self.unit_variance)
        new = self.unseen_effects(features, self._scales)
        new_variance = new.variance
        result = np.empty((4, features.values.shape[0]))

        def fill(part: slice) -> None:
            rows = dense_rows(features.values, part) - coordinates.x_mean
            # The fit at the mean row has variance σ²/n, and is independent of the coefficients.
            loadings = self._loadings(rows, 1 / coordinates.n + (factors[part] if noise else 0.0))
            loadings = loadings._replace(unseen=loadings.unseen + new_variance[part])
            result[:, part] = describe(rows @ self.mean + coordinates.y_mean + new.mean[part], loadings)

        size = max(_BLOCK_NUMBERS // max(len(self.mean), 1), 64)
        parallel_map(
            fill, slices(result.shape[1], size if self._mixture.is_normal else min(size, _MAX_BLOCK_ROWS))
        )
        return predictions(features, *result)

    def sample(self, size: int = 1000, seed: Seed = None) -> tuple[Array, Array]:
        """Independent draws of the coefficients, (size, p), and of the intercept, (size,)."""
        require_fits("The array of draws", (whole("size", size, 1), len(self.mean)), "Ask for fewer draws")
        rng = np.random.default_rng(seed)
        u, noise_sd = self._mixture.draws(size, rng)
        return self._coordinates.draws(u, noise_sd, rng)

    def _report(self) -> Report:
        lines = [f"beta = {self.beta:.4g}; intercept {self.intercept:.4g}; 95% intervals", *self.notes]
        table = self.summary()
        report = Report(f"Exact posterior under {self.prior}", lines, table)
        return leading(report, ranking(table, self.prior.placement.mean), "summary()")


@serial_blas
def exact_posterior(
    *,
    columns: Columns,
    prior: Prior,
    problem: Problem,
    coordinates: Coordinates,
    beliefs: Beliefs,
    beta: Precision,
    notes: tuple[str, ...],
    unit_variance: float,
    scales: Array,
) -> Exact:
    """`prior` and `beta` are as the user gave them. `unit_variance` is the mean of 1/weight over the rows."""
    problem = problem.for_inference
    has_categories = any(variable.levels for variable in columns.variables)
    mixture = Mixture(problem.spectrum, hyperposterior(problem, beliefs), has_categories)
    grid = mixture.grid
    spectrum = problem.spectrum
    # Least squares on the posterior's own fit returns its mean, and needs no basis of p rows on wide data.
    u = replace(spectrum, projections=spectrum.values * mixture.centre).ridge(np.zeros(1))[0]
    mean = coordinates.coefficients(u)

    unknown = []
    alpha = prior.alpha if isinstance(prior.alpha, float) else 0.0
    if beliefs.prior.free:
        alpha = math.exp(-2 * grid.mean(grid.priors))
        unknown.append(f"alpha (about {alpha:.3g})")
    if not isinstance(beta, float):
        beta = math.exp(-2 * grid.mean(grid.noises))
        unknown.append(f"beta (about {beta:.3g})")
    if unknown:
        notes = (f"Integrated over {' and '.join(unknown)}.", *notes)
    intercept = float(coordinates.intercept(mean))
    return Exact(
        columns=columns,
        prior=prior,
        mean=mean,
        intercept=intercept,
        alpha=alpha,
        beta=beta,
        notes=notes + sparsity_notes(problem, prior),
        unit_variance=unit_variance,
        _scales=scales,
        _mixture=mixture,
        _coordinates=coordinates,
    )
