"""The summary of a data set: all that any prior needs from it, in a form that merges."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from bayesreg._util.arrays import Array, column_squares
from bayesreg._util.limits import require_fits
from bayesreg.data.copies import most_tracked
from bayesreg.linalg.dependent import Image, dependent_factor
from bayesreg.linalg.factors import qr_factor, stable_cholesky

if TYPE_CHECKING:
    from bayesreg.data.sparse import SparseFactor

type Design = Array | SparseFactor

# With fewer, a QR of the stacked factors takes no time worth saving.
_MANY_COLUMNS = 64


@dataclass(frozen=True, eq=False)
class Factor:
    """A least-squares problem: RSS(θ) = ‖target − design·θ‖² + residual, with no cancellation.

    `design` is p × p and upper triangular or, for wide data, has fewer rows and no structure.
    `gram` is designᵀ·design, present only if it is well enough conditioned to solve with.
    """

    design: Design
    target: Array
    residual: float = 0.0
    gram: Array | None = None

    @classmethod
    def from_triangle(cls, upper: Array, gram: Array | None = None) -> Factor:
        """From R of [X y]."""
        p = upper.shape[1] - 1
        residual = float(upper[p, p] ** 2) if len(upper) > p else 0.0
        return cls(np.ascontiguousarray(upper[:p, :p]), upper[:p, p].copy(), residual, gram)

    @property
    def matrix(self) -> Array:
        """`design` as an array, which is a copy only if it is sparse."""
        return np.asarray(self.design)

    @property
    def wide(self) -> bool:
        return self.design.shape[0] < self.design.shape[1]

    @cached_property
    def squares(self) -> Array:
        """The sum of squares of each column."""
        return column_squares(self.design) if self.gram is None else self.gram.diagonal().copy()

    @cached_property
    def total(self) -> float:
        """The RSS at θ = 0."""
        return float(self.target @ self.target) + self.residual

    @cached_property
    def normal_matrix(self) -> Array:
        """designᵀ·design, however ill conditioned."""
        if self.gram is not None:
            return self.gram
        design = np.asarray(self.design)
        return design.T @ design

    @cached_property
    def row_products(self) -> Array:
        """design·designᵀ, which stands in for the Gram matrix on wide data."""
        design = self.design
        way_out = "Use the lasso's map(), or fewer rows"
        require_fits("The n × n matrix that this needs", design.shape[:1] * 2, way_out)
        return design @ design.T if isinstance(design, np.ndarray) else design.row_products()

    def scaled(self, units: Array) -> Self:
        """With each column multiplied by its unit."""
        gram = None if self.gram is None else self.gram * units * units[:, None]
        return replace(self, design=self.design * units, gram=gram)

    def silenced(self, columns: Array) -> Factor:
        """With zeros in the columns of this mask. What they explained of the target joins the residual."""
        if self.gram is None:
            return Factor(self.design * ~columns, self.target, self.residual)
        # A column that is already zero stays out too, or its row would keep part of the residual.
        kept = np.append(~columns & (self.squares > 0), True)
        upper = np.zeros((len(kept), len(kept)))
        upper[np.ix_(kept, kept)] = qr_factor(self.table()[:, kept])
        return Factor.from_triangle(upper, self.gram * ~columns * ~columns[:, None])

    def dense(self) -> Self:
        return self if isinstance(self.design, np.ndarray) else replace(self, design=self.matrix)

    def rss(self, coef: Array) -> Array:
        """For coef of shape (..., p)."""
        points = coef.reshape(math.prod(coef.shape[:-1]), coef.shape[-1])
        errors = (self.design @ points.T).T - self.target
        return (np.einsum("ki,ki->k", errors, errors) + self.residual).reshape(coef.shape[:-1])

    def table(self) -> Array:
        """[design target] with a last row for the residual: RSS(θ) = ‖table·(θ, −1)‖²."""
        rows, p = self.design.shape
        table = np.zeros((rows + 1, p + 1))
        table[:rows, :p] = self.design
        table[:rows, p] = self.target
        table[rows, p] = self.residual**0.5
        return table

    @cached_property
    def table_gram(self) -> Array:
        p = self.design.shape[1]
        design = self.matrix
        gram = np.empty((p + 1, p + 1))
        gram[:p, :p] = self.normal_matrix
        gram[p, :p] = gram[:p, p] = self.target @ design
        gram[p, p] = self.total
        return gram


def require_square_fits(p: int) -> None:
    way_out = "Use fewer columns, or fewer rows than columns, for which no such matrix is made"
    require_fits("The p × p summary of this data", (p, p), way_out)


def stack(parts: Sequence[Factor]) -> Factor:
    """The factor whose RSS is the sum of those of the parts."""
    p = parts[0].design.shape[1]
    designs = [part.design for part in parts]
    if sum(design.shape[0] for design in designs) < p:
        if all(isinstance(design, np.ndarray) for design in designs):
            design: Design = np.vstack([part.matrix for part in parts])
        else:
            from bayesreg.data.sparse import SparseFactor

            design = SparseFactor.stack(designs)
        return Factor(design, np.concatenate([part.target for part in parts]), sum(f.residual for f in parts))
    require_square_fits(p)
    gram = parts[0].table_gram.copy()
    for part in parts[1:]:
        gram += part.table_gram
    if (upper := stable_cholesky(gram)) is not None:
        return Factor.from_triangle(upper, gram[:p, :p].copy())
    if p >= _MANY_COLUMNS and (upper := dependent_factor(gram, partial(_image, parts))) is not None:
        return Factor.from_triangle(upper)
    return Factor.from_triangle(qr_factor(np.vstack([part.table() for part in parts])))


def _image(parts: Sequence[Factor], vector: Array) -> Image:
    return reduce(Image.plus, (Image.of(part.table(), vector) for part in parts))


def contrast_origin(first: float | Array, mean: Array, weights: Array) -> Array:
    """The point c for which the rows √wᵢ(xᵢ − c), i ≥ 2, have the centred Gram matrix of all the rows.

    It is a Householder reflection that takes out the mean, and with it exactly one degree of freedom.
    """
    share = (weights[0] / weights.sum()) ** 0.5
    return mean + share / (1 + share) * (first - mean)


def contrasts(values: Array, weights: Array) -> tuple[Array, Array]:
    """The weighted mean of n rows, and their n − 1 contrasts. A constant column gives exact zeros."""
    first = values[0].astype(float)
    rest = np.subtract(values[1:], first, dtype=float, order="C")
    offset = weights[1:] @ rest / weights.sum()
    rest -= contrast_origin(0.0, offset, weights)
    if (weights != 1).any():
        rest.T[...] *= np.sqrt(weights[1:])
    return first + offset, rest


class Tally(NamedTuple):
    """Sums over the observations of 1, w, 1/w and log w, for their weights w.

    `distinct` has a fingerprint of each different row, while there are few.
    """

    n: float
    weight: float
    inverse_weights: float
    log_weights: float
    distinct: Array | None

    def plus(self, other: Tally, columns: int) -> Tally:
        distinct = None
        if self.distinct is not None and other.distinct is not None:
            distinct = np.union1d(self.distinct, other.distinct)
        return Tally(
            self.n + other.n,
            self.weight + other.weight,
            self.inverse_weights + other.inverse_weights,
            self.log_weights + other.log_weights,
            None if distinct is None or len(distinct) > most_tracked(columns) else distinct,
        )


@dataclass(frozen=True, eq=False)
class Summary:
    """The weighted means, and the least-squares factor of the centred data.

    `rounding` is the machine epsilon of the type in which each column came.
    """

    tally: Tally
    x_mean: Array
    y_mean: float
    centred: Factor
    rounding: float | Array

    @property
    def n(self) -> float:
        """The number of observations."""
        return self.tally.n

    @property
    def weight(self) -> float:
        """Their total weight."""
        return self.tally.weight

    @property
    def log_weights(self) -> float:
        return self.tally.log_weights

    @property
    def copies(self) -> float:
        """How many observations repeat an earlier one exactly, if the distinct ones are few. Else 0."""
        return 0.0 if self.tally.distinct is None else self.n - len(self.tally.distinct)

    @cached_property
    def constant(self) -> Array:
        """Which columns vary by no more than the rounding of a few operations on their values."""
        return self.centred.squares <= self.weight * (4 * self.rounding * self.x_mean) ** 2

    @cached_property
    def varying(self) -> Factor:
        """`centred`, in which a column that is constant but for rounding is exactly so."""
        if not np.count_nonzero(self.constant):
            return self.centred
        noisy = self.constant & (self.centred.squares > 0)
        return self.centred.silenced(noisy) if np.count_nonzero(noisy) else self.centred

    @cached_property
    def uncentred(self) -> Factor:
        root = self.weight**0.5
        return stack([self.varying, Factor(root * self.x_mean[None, :], np.array([root * self.y_mean]))])

    def agrees_with(self, other: Summary) -> bool:
        """Whether both describe the same data, to rounding."""
        sd = np.sqrt(self.centred.squares / self.weight)
        probes = np.random.default_rng(0).normal(size=(4, len(sd))) / np.where(sd > 0, sd, 1)
        probes *= (self.centred.total / self.weight / max(len(sd), 1)) ** 0.5 or 1.0
        offset = np.max(np.abs(self.x_mean) / np.where(sd > 0, sd, np.inf), initial=0)
        rounding = 1e-12 * (1 + offset / 1e3)
        return bool(
            (np.abs(other.x_mean - self.x_mean) <= 1e-12 * sd + 1e-15 * np.abs(self.x_mean)).all()
            and np.allclose(other.centred.rss(probes), self.centred.rss(probes), rtol=100 * rounding, atol=0)
        )


def merge(*summaries: Summary | None) -> Summary | None:
    """The summary of all the rows behind these summaries. None stands for no rows."""
    parts = [summary for summary in summaries if summary is not None]
    if len(parts) < 2:
        return parts[0] if parts else None
    sizes = np.array([part.weight for part in parts])
    x_mean, x_between = contrasts(np.array([part.x_mean for part in parts]), sizes)
    y_mean, y_between = contrasts(np.array([part.y_mean for part in parts]), sizes)
    factor = stack([*(part.centred for part in parts), Factor(x_between, y_between)])
    tally = reduce(lambda total, own: total.plus(own, len(x_mean)), [part.tally for part in parts])
    rounding = reduce(np.maximum, [part.rounding for part in parts])
    return Summary(tally, x_mean, float(y_mean), factor, rounding)
