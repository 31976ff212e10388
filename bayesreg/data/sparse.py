"""Centred sparse data that stays sparse."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from bayesreg._util.arrays import Array
from bayesreg._util.limits import require_fits


@dataclass(frozen=True, eq=False)
class SparseFactor:
    """The matrix `entries − left @ right`, with those operations of an array that the solvers use."""

    entries: sparse.csc_array
    left: Array
    right: Array

    __array_ufunc__ = None

    @classmethod
    def stack(cls, parts: list[Array | SparseFactor]) -> SparseFactor:
        wrapped = [
            part
            if isinstance(part, SparseFactor)
            else cls(sparse.csc_array(part), np.zeros((len(part), 0)), np.zeros((0, part.shape[1])))
            for part in parts
        ]
        return cls(
            sparse.vstack([part.entries for part in wrapped], format="csc"),
            block_diag(*(part.left for part in wrapped)),
            np.vstack([part.right for part in wrapped]),
        )

    @property
    def shape(self) -> tuple[int, int]:
        return self.entries.shape

    def __matmul__(self, other: Array) -> Array:
        return self.entries @ other - self.left @ (self.right @ other)

    def __rmatmul__(self, other: Array) -> Array:
        return other @ self.entries - (other @ self.left) @ self.right

    def __mul__(self, column_scales: Array) -> SparseFactor:
        scaled = (self.entries @ sparse.diags_array(1.0 * column_scales)).tocsc()
        return SparseFactor(scaled, self.left, self.right * column_scales)

    def __getitem__(self, key: tuple[slice, Array]) -> SparseFactor:
        return SparseFactor(self.entries[:, key[1]], self.left, self.right[:, key[1]])

    def __array__(self, dtype: object = None, copy: object = None) -> Array:
        require_fits("A dense copy of the sparse X, which this needs,", self.shape, "Use fewer columns")
        return self.entries.toarray() - self.left @ self.right

    def minus(self, left: Array, right: Array) -> SparseFactor:
        return SparseFactor(self.entries, np.hstack([self.left, left]), np.vstack([self.right, right]))

    def column_squares(self) -> Array:
        cross = 2 * (self.left.T @ self.entries) - (self.left.T @ self.left) @ self.right
        squares = self.entries.multiply(self.entries).sum(axis=0) - (cross * self.right).sum(axis=0)
        return np.maximum(squares, 0)

    def row_products(self) -> Array:
        """This matrix times its transpose."""
        cross = (self.entries @ self.right.T - self.left @ (self.right @ self.right.T) / 2) @ self.left.T
        return (self.entries @ self.entries.T).toarray() - cross - cross.T


def shift_full_columns(X: sparse.sparray) -> tuple[sparse.sparray, Array]:
    """A float64 CSC copy of X, and what was taken from each column.

    Only a column without gaps can lie far from zero against its spread, and shifting it costs no memory.
    """
    shifted = sparse.csc_array(X, dtype=float, copy=True)
    shifted.sum_duplicates()
    counts = np.diff(shifted.indptr)
    full = counts == X.shape[0]
    shift = np.zeros(X.shape[1])
    shift[full] = np.median(shifted.data[np.repeat(full, counts)].reshape(-1, X.shape[0]), axis=1)
    shifted.data -= np.repeat(shift, counts)
    return shifted, shift
