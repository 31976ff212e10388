"""Small facts about arrays that every layer needs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

Array = NDArray[Any]

EPS = float(np.finfo(float).eps)

# Normal equations lose a factor of 1/rcond², so at worst 8 digits are left, and as a rule 11 or more.
MIN_RCOND = 1e-4


def frozen(array: Array) -> Array:
    array.flags.writeable = False
    return array


def column_squares(matrix: Any) -> Array:
    """The sum of squares of each column, of an array or a `SparseFactor`."""
    if isinstance(matrix, np.ndarray):
        return np.einsum("ij,ij->j", matrix, matrix)
    return matrix.column_squares()


def scaled_rcond(upper: Array, norms: Array) -> float:
    """The reciprocal condition number of a triangular factor whose columns are scaled to unit length."""
    return lapack.dtrcon((upper / norms).T, norm="I", uplo="L")[0]


def stable_cholesky(gram: Array) -> Array | None:
    """Upper R with RᵀR = gram, or None if R would be inaccurate. Zero columns stay zero."""
    squares = gram.diagonal()
    empty = None if squares.all() else squares == 0
    if empty is not None:
        gram = gram + np.diag(empty)
    lower, failed = lapack.dpotrf(gram.T, lower=1)
    upper = lower.T
    if failed or not scaled_rcond(upper, np.sqrt(gram.diagonal())) > MIN_RCOND:
        return None
    if empty is not None:
        upper[empty] = 0
    return upper


def qr_factor(matrix: Array) -> Array:
    """R of the Householder QR, with min(rows, columns) rows."""
    size = min(matrix.shape)
    if size == 0:
        return np.zeros((0, matrix.shape[1]))
    return np.triu(lapack.dgeqrt(min(size, 32), matrix)[0][:size])
