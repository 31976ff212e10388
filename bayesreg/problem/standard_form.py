"""The standard form that every solver and sampler works on, and the way back to the user's units.

In it the coefficients u have independent priors of one strength, centred on zero. The intercept and any
coefficients with a flat prior are integrated out; standardising, `mean` and `factors` are absorbed:

    θ = prior mean + units·u                 on the penalised columns
    θ = prior mean                           on those that are held, and so left out
    RSS(u) = ‖b − Au‖² + residual            at the best intercept and flat coefficients
    p(y | u, β) ∝ β^(dof/2)·exp(−β·RSS(u)/2)

A is `design` and b is `target`. They have at most p rows, however many the data have.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr, solve_triangular

from bayesreg._util.arrays import EPS, Array, column_squares
from bayesreg._util.text import listing
from bayesreg._util.threads import serial_blas
from bayesreg.data.columns import Columns
from bayesreg.data.summary import Design, Factor, Summary
from bayesreg.linalg.factors import qr_factor
from bayesreg.problem.spectrum import Spectrum, decompose

# What is left of a column of unit length that others span, after a Cholesky factorisation.
_SPANNED = 1e-6


class _LeastSquares(NamedTuple):
    """The rank of the design, and the RSS that no coefficients can remove."""

    rank: int
    rss: float


@dataclass(frozen=True, eq=False)
class Problem(Factor):
    """`dof` is n less the intercept and the `flat` coefficients, and counts the `copies` of rows.

    `y_variance` and `y_rounding` give the scale of y, for a row of weight 1.
    """

    dof: float = 0.0
    flat: int = 0
    y_variance: float = 0.0
    y_rounding: float = 0.0
    copies: float = 0.0
    standardized: bool = False

    @property
    def p(self) -> int:
        return self.design.shape[1]

    @property
    def has_signal(self) -> bool:
        """Whether any coefficient can change the fit."""
        return self.total != self.residual and bool(np.count_nonzero(self.squares))

    @cached_property
    def spectrum(self) -> Spectrum:
        return decompose(self)

    @cached_property
    def _least_squares(self) -> _LeastSquares:
        if self.gram is not None:
            return _LeastSquares(int(np.count_nonzero(self.squares)), self.residual)
        return _LeastSquares(len(self.spectrum.values), self.spectrum.residual)

    @property
    def _distinct_rows_to_spare(self) -> float:
        return self.dof - self.copies - self._least_squares.rank

    @property
    def _rows_to_spare(self) -> bool:
        return self._distinct_rows_to_spare > 1 - 1e-6

    @property
    def discounted_copies(self) -> float:
        """The copies of rows that add weight, but are not taken for further observations of the noise.

        A fit that can pass through nearly every distinct row passes through its copies too, so their tiny
        residuals would argue for no noise at all.
        """
        if self.copies and self._distinct_rows_to_spare < max(self._least_squares.rank / 2, 1):
            return self.copies
        return 0.0

    @property
    def _rounding_rss(self) -> float:
        return self.dof * self.y_rounding**2 if self._rows_to_spare else 0.0

    @property
    def determined(self) -> bool:
        """Whether the data alone fix every coefficient."""
        return self._least_squares.rank == self.p

    @property
    def perfect_fit(self) -> bool:
        """Whether there are rows to spare, and yet least squares leaves only rounding error."""
        return self._least_squares.rss < self._rounding_rss

    @cached_property
    @serial_blas
    def for_inference(self) -> Problem:
        """The same problem, safe at any noise level.

        After a perfect fit the posterior of the noise would be improper, so the residual is raised to the
        rounding error of y. With no rows to spare a tiny residual is only our own rounding, which would pass
        for a measurement of the noise, so it goes. Nearly dependent rows are rotated apart, and dependent
        ones removed. Copies of rows are discounted.
        """
        if self.discounted_copies:
            distinct = replace(self, dof=self.dof - self.copies, copies=0.0)
            # The design is the same, and so is the decomposition, if finding the rank took one.
            if "spectrum" in vars(self):
                vars(distinct)["spectrum"] = self.spectrum
            return distinct.for_inference
        rank, found = self._least_squares
        spurious = not self._rows_to_spare and found < EPS * self.total
        residual = 0.0 if spurious else max(found, self._rounding_rss)
        deficient = self.gram is None and rank < min(self.design.shape)
        if (deficient and residual != found) or (self.wide and (deficient or self.spectrum.ill_conditioned)):
            design = self.spectrum.left.T @ self.design
            return replace(self, design=design, target=self.spectrum.projections, residual=residual)
        return self if residual == found else replace(self, residual=residual)


@dataclass(frozen=True, eq=False)
class FlatBlock:
    """Given u, the coefficients with a flat prior solve upper·θ = target − coupling·u + noise."""

    columns: Array
    upper: Array
    coupling: Array
    target: Array


@dataclass(frozen=True, eq=False)
class Coordinates:
    """θ = prior_mean + units·u on the penalised columns, and prior_mean on those that are `held`.

    `n` is the total weight, or infinite with no intercept.
    """

    prior_mean: float | Array
    units: float | Array
    penalised: Array | slice
    flat: FlatBlock | None
    held: Array
    x_mean: Array
    y_mean: float
    n: float

    def coefficients(self, u: Array, flat_noise: float | Array = 0.0) -> Array:
        """θ for u of shape (..., penalised), in u's own memory where it can be."""
        if isinstance(self.penalised, slice):
            if isinstance(self.units, np.ndarray):
                u *= self.units
            u += self.prior_mean
            return u
        coef = np.zeros((*u.shape[:-1], len(self.x_mean)))
        coef[..., self.penalised] = u * self.units
        if self.flat is not None:
            right = self.flat.target - u @ self.flat.coupling.T + flat_noise
            solved = solve_triangular(self.flat.upper, right.reshape(-1, right.shape[-1]).T)
            coef[..., self.flat.columns] = solved.T.reshape(right.shape)
        return coef + self.prior_mean

    def intercept(self, coef: Array) -> Array:
        return self.y_mean - coef @ self.x_mean

    def draws(self, u: Array, noise_sd: float | Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draws of θ and the intercept: those of u, completed by exact draws of what was integrated out."""
        count = 0 if self.flat is None else len(self.flat.columns)
        noise = rng.standard_normal((*u.shape[:-1], count + 1)) * np.expand_dims(noise_sd, -1)
        coef = self.coefficients(u, noise[..., 1:])
        return coef, self.intercept(coef) + noise[..., 0] / np.sqrt(self.n)

    def loadings(self, rows: Array) -> tuple[Array, Array]:
        """How rows·θ depends on u, and on the noise of the flat block."""
        direct = rows[:, self.penalised] * self.units
        if self.flat is None:
            return direct, rows[:, :0]
        on_noise = solve_triangular(self.flat.upper, rows[:, self.flat.columns].T, trans="T").T
        return direct - on_noise @ self.flat.coupling, on_noise

    def directions(self, basis: Array) -> tuple[Array, Array]:
        """How θ moves as u moves along each column of `basis`, and with the noise of the flat block."""
        count = 0 if self.flat is None else len(self.flat.columns)
        along = np.zeros((len(self.x_mean), basis.shape[1]))
        along[self.penalised] = basis * np.reshape(self.units, (-1, 1))
        with_noise = np.zeros((len(self.x_mean), count))
        if self.flat is not None:
            inverse = solve_triangular(self.flat.upper, np.eye(count))
            with_noise[self.flat.columns] = inverse
            along[self.flat.columns] = -inverse @ (self.flat.coupling @ basis)
        return along, with_noise


def column_scales(summary: Summary, columns: Columns) -> Array:
    """The population sd of each column, or 1 for a constant one.

    The indicators of a term share √(Σ their variances). So a category weighs as much as one column, and all
    its levels have one prior, however rare they are.
    """
    variances = np.where(summary.constant, 0.0, summary.centred.squares / summary.weight)
    for term in columns.terms:
        if term.indicators:
            variances[term.columns] = variances[term.columns].sum()
    return np.sqrt(np.where(variances > 0, variances, 1.0))


class Placement(NamedTuple):
    """The centre of each coefficient's prior, and its width relative to the rest.

    An infinite width is flat, and zero holds the coefficient at the centre.
    """

    mean: float | Array
    widths: float | Array


@serial_blas
def standard_form(
    summary: Summary, columns: Columns, prior: Placement, intercept: bool, standardize: bool
) -> tuple[Problem, Coordinates]:
    factor = summary.varying if intercept else summary.uncentred
    p = columns.count
    mean = prior.mean
    units: float | Array = 1 / column_scales(summary, columns) if standardize else 1.0
    flat_columns = held = np.empty(0, int)
    if isinstance(prior.widths, np.ndarray) or prior.widths != 1:
        widths = np.full(p, prior.widths)
        references = _spanned_references(factor.design, np.isinf(widths), summary, columns)
        if len(references):
            widths[references] = 0
            mean = np.full(p, mean)
            mean[references] = 0
        flat_columns = np.flatnonzero(np.isinf(widths))
        held = np.flatnonzero(widths == 0)
        units = np.where(np.isinf(widths), 1.0, units * widths)
    if isinstance(mean, np.ndarray) or mean:
        factor = replace(factor, target=factor.target - factor.design @ np.broadcast_to(mean, p))
    if isinstance(units, np.ndarray):
        factor = factor.scaled(units)

    flat = None
    penalised: Array | slice = slice(None)
    if len(flat_columns):
        _require_determined(factor.design, flat_columns, summary, columns)
    if len(flat_columns) or len(held):
        penalised = np.setdiff1d(np.arange(p), np.append(flat_columns, held))
        block, factor = _project_out(factor, flat_columns, penalised)
        flat = block if len(flat_columns) else None
        units = np.asarray(units)[penalised]

    y_square = (summary.centred.total + summary.weight * summary.y_mean**2) / summary.n
    problem = Problem(
        factor.design,
        factor.target,
        factor.residual,
        factor.gram,
        dof=summary.n - (1 if intercept else 0) - len(flat_columns),
        flat=len(flat_columns),
        y_variance=summary.centred.total / summary.n if intercept else y_square,
        y_rounding=8 * EPS * y_square**0.5,
        copies=summary.copies,
        standardized=standardize,
    )
    centre = (summary.x_mean, summary.y_mean, summary.weight) if intercept else (np.zeros(p), 0.0, np.inf)
    return problem, Coordinates(mean, units, penalised, flat, held, *centre)


def _unit_columns(design: Design, chosen: Array, summary: Summary) -> Array:
    """Rounding error is relative to the values as stored, so these are divided by their uncentred norms."""
    norms = np.sqrt(summary.centred.squares + summary.weight * summary.x_mean**2)[chosen]
    return np.asarray(design[:, chosen]) / np.where(norms > 0, norms, 1)


def _spanned_references(design: Design, is_flat: Array, summary: Summary, columns: Columns) -> Array:
    """The flat reference levels that the intercept and the other flat columns span.

    Holding these at zero changes no fit. Any other is needed, as when a level beside it is penalised.
    """
    references = np.array([j for term in columns.terms for j in term.reference if is_flat[j]], dtype=int)
    if not len(references):
        return references
    others = np.setdiff1d(np.flatnonzero(is_flat), references)
    upper = qr_factor(_unit_columns(design, np.append(others, references), summary))
    unexplained = upper[len(others) :, len(others) :]
    if not unexplained.size:
        return references
    triangle, order = qr(unexplained, mode="r", pivoting=True)
    return references[order[np.count_nonzero(abs(triangle.diagonal()) > _SPANNED) :]]


def _require_determined(design: Design, flat: Array, summary: Summary, columns: Columns) -> None:
    rows = design.shape[0]
    if len(flat) > rows:
        involved = flat
        cause = f"the rows can determine only {rows} of these {len(flat):,}"
    else:
        scaled = _unit_columns(design, flat, summary)
        tolerance = 16 * EPS * len(flat) ** 0.5
        if np.linalg.svd(scaled, compute_uv=False)[-1] > tolerance:
            return
        _, values, right = np.linalg.svd(scaled, full_matrices=False)
        null = right[values <= max(tolerance, values[-1])]
        involved = flat[np.abs(null).max(axis=0) > 1e-6]
        cause = "each is constant or a combination of the others"
    raise ValueError(
        f"a flat prior leaves the coefficients of {listing([columns.names[j] for j in involved])} "
        f"undetermined: {cause}. Drop a column, or make alpha and its factor positive."
    )


def _project_out(factor: Factor, flat: Array, penalised: Array) -> tuple[FlatBlock, Factor]:
    count = len(flat)
    free = np.asarray(factor.design[:, flat])
    rest = factor.design[:, penalised]
    if isinstance(rest, np.ndarray) or rest.shape[1] <= rest.shape[0]:
        upper = qr_factor(np.column_stack([free, np.asarray(rest), factor.target]))
        block = FlatBlock(flat, upper[:count, :count], upper[:count, count:-1], upper[:count, -1])
        reduced = Factor.from_triangle(upper[count:, count:])
        design, target, residual = reduced.design, reduced.target, reduced.residual
    else:
        basis, upper = np.linalg.qr(free)
        block = FlatBlock(flat, upper, basis.T @ rest, basis.T @ factor.target)
        design = rest.minus(basis, block.coupling)
        target = factor.target - basis @ block.target
        residual = 0.0
    # A column that the flat ones explain is left as rounding error, which must not pass for data.
    explained = column_squares(design) <= (64 * EPS) ** 2 * column_squares(rest)
    gram = None if factor.gram is None else np.transpose(design) @ design
    reduced = Factor(design, target, residual + factor.residual, gram)
    return block, reduced.silenced(explained) if explained.any() else reduced
