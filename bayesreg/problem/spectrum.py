"""The singular value decomposition of a factor, in which everything about a Gaussian prior is diagonal."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from bayesreg._util.arrays import EPS, Array
from bayesreg._util.limits import require_fits
from bayesreg._util.threads import serial_blas
from bayesreg.data.summary import Design, Factor
from bayesreg.linalg.eigen import Basis, eigen
from bayesreg.linalg.factors import MIN_EIGENVALUE

# With fewer, the SVD takes no time worth saving.
_MANY_COLUMNS = 64


@dataclass(frozen=True, eq=False)
class Spectrum:
    """design = left·diag(values)·rightᵀ, without the values that are zero to rounding.

    `projections` is leftᵀ·target, and `residual` is the RSS of least squares.
    """

    design: Design
    values: Array
    projections: Array
    residual: float
    known_left: Basis | None
    known_right: Basis | None

    @cached_property
    def left(self) -> Array:
        return self.design @ self.right / self.values if self.known_left is None else self.known_left.matrix

    @cached_property
    def right(self) -> Array:
        if self.known_right is not None:
            return self.known_right.matrix
        require_fits("The basis of this posterior", self.design.shape, "Use map() alone, or fewer columns")
        return ((self.left / self.values).T @ self.design).T

    @property
    def ill_conditioned(self) -> bool:
        return len(self.values) > 0 and self.values.min() ** 2 < MIN_EIGENVALUE * self.values.max() ** 2

    def ridge(self, lams: Array) -> Array:
        """V·diag(s/(s² + λ))·Uᵀy for each λ, in rows. Where V is not at hand, it is XᵀU/s."""
        shrunk = self.projections * self.values / (self.values**2 + lams[:, None])
        if self.known_right is None:
            return (shrunk / self.values) @ self.left.T @ self.design
        return shrunk @ self.right.T

    def unrotated(self, rotated: Array, prior_sd: float | Array, rng: np.random.Generator) -> Array:
        """Draws under a Gaussian prior, from their parts along `right`. Across it, they follow the prior."""
        if self.right.shape[1] == self.right.shape[0]:
            return rotated @ self.right.T
        prior = rng.standard_normal((len(rotated), len(self.right))) * prior_sd
        return prior + (rotated - prior @ self.right) @ self.right.T

    def effective_parameters(self, lam: float) -> float:
        """The trace of the hat matrix, Σ s²/(s² + λ)."""
        squares = self.values**2
        return float(squares @ (1 / (squares + lam)))


@serial_blas
def decompose(factor: Factor) -> Spectrum:
    """By a symmetric eigenproblem, which is several times faster, wherever that is accurate."""
    design = factor.design
    used = factor.squares.nonzero()[0]
    rows, p = design.shape
    if not len(used):
        bases = Basis(np.zeros((rows, 0))), Basis(np.zeros((p, 0)))
        return Spectrum(design, np.zeros(0), np.zeros(0), factor.total, *bases)
    if factor.gram is not None:
        squares, basis = eigen(factor.gram if len(used) == p else factor.gram[np.ix_(used, used)])
        if squares[0] > MIN_EIGENVALUE * factor.squares.max():
            values = np.sqrt(squares)
            right = _with_zero_rows(basis, used, p)
            projections = right.project(factor.target @ design) / values
            return Spectrum(design, values, projections, factor.residual, None, right)
    elif factor.wide:
        squares, basis = eigen(factor.row_products)
        kept = squares > MIN_EIGENVALUE * squares[-1]
        if kept.all():
            return _from_left(factor, np.sqrt(squares), basis, None)
        left, null = basis.matrix[:, kept], basis.matrix[:, ~kept]
        # Squaring tilts the null space towards the small values, by Uᵀ·design·designᵀ·null/s². Undo that.
        tilt = left.T @ (design @ (null.T @ design).T) / squares[kept, None]
        if _annihilates(null - left @ tilt, factor):
            return _from_left(factor, np.sqrt(squares[kept]), Basis(left + null @ tilt.T), None)
    elif len(used) >= _MANY_COLUMNS and (spectrum := _without_null_space(factor, used)) is not None:
        return spectrum
    basis, values, right = _svd(np.asarray(design[:, used]), np.sqrt(factor.squares[used]))
    return _from_left(factor, values, basis, _with_zero_rows(right, used, p))


def _without_null_space(factor: Factor, used: Array) -> Spectrum | None:
    """From designᵀ·design, if its only small eigenvalues are of exact dependences, as among indicators."""
    largest = factor.squares.max()
    if factor.squares[used].min() <= MIN_EIGENVALUE * largest:
        return None
    p = len(factor.squares)
    design = factor.matrix if len(used) == p else factor.matrix[:, used]
    squares, basis = eigen(factor.normal_matrix if len(used) == p else design.T @ design)
    nullity = np.count_nonzero(squares <= MIN_EIGENVALUE * largest)
    values = np.sqrt(squares[nullity:])
    right = basis[nullity:]

    def split(vector: Array) -> tuple[Array, float]:
        """leftᵀ·vector, and the length of the rest. The second round restores what squaring lost."""
        projections = np.zeros(len(values))
        for _ in range(2):
            step = right.project(vector @ design) / values
            projections += step
            vector = vector - design @ right.combine(step / values)
        return projections, float(np.linalg.norm(vector))

    mixture = np.random.default_rng(0).normal(size=nullity)
    _, stray = split(design @ basis[:nullity].combine(mixture))
    if stray > 32 * EPS * values[-1] * np.linalg.norm(mixture):
        return None
    projections, missed = split(factor.target)
    residual = factor.residual + missed**2
    return Spectrum(factor.design, values, projections, residual, None, _with_zero_rows(right, used, p))


def _annihilates(vectors: Array, factor: Factor) -> bool:
    mixture = vectors @ np.random.default_rng(0).normal(size=vectors.shape[1])
    return bool(((mixture @ factor.design) ** 2 <= 1e-26 * (mixture @ mixture) * factor.squares).all())


def _with_zero_rows(basis: Basis, used: Array, p: int) -> Basis:
    if len(used) == p:
        return basis
    full = np.zeros((p, basis.matrix.shape[1]))
    full[used] = basis.matrix
    return Basis(full)


def _from_left(factor: Factor, values: Array, left: Basis, right: Basis | None) -> Spectrum:
    projections = left.project(factor.target)
    missed = factor.target - left.matrix @ projections if len(values) < len(factor.target) else np.zeros(0)
    return Spectrum(factor.design, values, projections, factor.residual + float(missed @ missed), left, right)


def _svd(matrix: Array, norms: Array) -> tuple[Basis, Array, Basis]:
    if norms.min() > 1e-4 * norms.max():
        left, values, right = np.linalg.svd(matrix, full_matrices=False)
        right = right.T
        noise = values[0]
    else:
        # Jacobi's method keeps the small values accurate when the columns have very different units.
        wide = matrix.shape[0] < matrix.shape[1]
        values, left, right, work, _, _ = lapack.dgejsv(matrix.T if wide else matrix, joba=2, jobr=0, jobp=0)
        values = values * work[0] / work[1]
        left, right = (right, left) if wide else (left, right)
        noise = np.linalg.norm(right * norms[:, None], axis=0)
    kept = values > 32 * EPS * noise
    return Basis(left[:, kept]), values[kept], Basis(right[:, kept])
