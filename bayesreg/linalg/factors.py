"""Triangular factors, and when a Gram matrix can be trusted to give one."""

import math

import numpy as np
from scipy.linalg import lapack

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import jit
from bayesreg.linalg.blas import cholesky, cholesky_solve

# Solving with a Gram matrix, scaled to a unit diagonal, loses the reciprocal of its least eigenvalue.
# Above this about nine digits are left at worst.
MIN_EIGENVALUE = 1e-7


@jit
def least_eigenvalue(upper: Array, squares: Array) -> float:
    """Of UᵀU scaled to a unit diagonal, estimated by inverse iteration. `squares` is its diagonal."""
    x = np.empty(len(squares))
    length = 0.0
    growth = 1.0
    for i in range(len(x)):
        start = math.sin(i * i + 1.0)
        x[i] = start * math.sqrt(squares[i])
        length += start * start
    for _ in range(2):
        cholesky_solve(upper, x)
        before = length
        length = 0.0
        for i in range(len(x)):
            length += squares[i] * x[i] * x[i]
            x[i] *= squares[i]
        growth = math.sqrt(length / before)
    return 1.0 / growth


@jit
def _factorise(gram: Array, ridge: float, upper: Array) -> float:
    size = len(gram)
    squares = np.empty(size)
    for i in range(size):
        row, source = upper[i], gram[i]
        for j in range(size):
            row[j] = source[j] if j > i else 0.0
        row[i] = squares[i] = 1.0 if source[i] + ridge == 0.0 else source[i] + ridge
    least = least_eigenvalue(upper, squares) if cholesky(upper, MIN_EIGENVALUE) else 0.0
    for i in range(size):
        if gram[i, i] + ridge == 0.0:
            upper[i, i] = 0.0
    return least


def graded_cholesky(gram: Array, ridge: float = 0.0) -> tuple[Array | None, float]:
    """`stable_cholesky`, and the least eigenvalue by which it was judged."""
    upper = np.empty(gram.shape)
    least = _factorise(np.ascontiguousarray(gram), ridge, upper) if len(gram) else 1.0
    return upper if least > MIN_EIGENVALUE else None, least


def stable_cholesky(gram: Array, ridge: float = 0.0) -> Array | None:
    """Upper R with RᵀR = gram + ridge·I, or None if R would be inaccurate. Zero columns stay zero."""
    return graded_cholesky(gram, ridge)[0]


def qr_factor(matrix: Array) -> Array:
    """R of the Householder QR, with min(rows, columns) rows."""
    size = min(matrix.shape)
    if size == 0:
        return np.zeros((0, matrix.shape[1]))
    return np.triu(lapack.dgeqrt(min(size, 8 + size // 16, 64), matrix)[0][:size])
