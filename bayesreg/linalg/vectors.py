"""Vector operations for compiled loops, where a call into BLAS would cost more than the work."""

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import inlined, jit


@inlined
def dot(x: Array, y: Array) -> float:
    total = 0.0
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


@inlined
def add_scaled(x: Array, weight: float, y: Array) -> None:
    """x += weight·y"""
    for i in range(len(x)):
        x[i] += weight * y[i]


@jit
def add_rows(x: Array, weights: Array, rows: Array, start: int | np.int64) -> None:
    """x += weights @ rows[:, start:], four rows at a time to spare loads and stores of x.

    Pass a constant `start` as np.int64, or Numba compiles this again for each literal.
    """
    count = len(weights)
    for r in range(0, count - 3, 4):
        first, second = rows[r, start:], rows[r + 1, start:]
        third, fourth = rows[r + 2, start:], rows[r + 3, start:]
        a, b, c, d = weights[r], weights[r + 1], weights[r + 2], weights[r + 3]
        for j in range(len(x)):
            x[j] += a * first[j] + b * second[j] + c * third[j] + d * fourth[j]
    for r in range(count - count % 4, count):
        add_scaled(x, weights[r], rows[r, start:])


@jit
def rotate(x: Array, y: Array, at: int) -> None:
    """The Givens rotation of two rows that makes y[at] zero."""
    length = (x[at] * x[at] + y[at] * y[at]) ** 0.5
    if length == 0.0:
        return
    cos, sin = x[at] / length, y[at] / length
    for i in range(len(x)):
        x[i], y[i] = cos * x[i] + sin * y[i], cos * y[i] - sin * x[i]
    y[at] = 0.0


@inlined
def solve_upper(upper: Array, x: Array) -> None:
    """x ← U⁻¹x, where U is the leading block of `upper` that matches x."""
    size = len(x)
    for i in range(size - 1, -1, -1):
        x[i] = (x[i] - dot(upper[i, i + 1 : size], x[i + 1 :])) / upper[i, i]


@jit
def solve_upper_transposed(upper: Array, x: Array) -> None:
    """x ← U⁻ᵀx"""
    size = len(x)
    for i in range(size):
        x[i] /= upper[i, i]
        add_scaled(x[i + 1 :], -x[i], upper[i, i + 1 : size])


@inlined
def copy_upper(source: Array, upper: Array) -> None:
    for i in range(len(upper)):
        row, copy = source[i, i:], upper[i, i:]
        for j in range(len(row)):
            copy[j] = row[j]


@jit
def rotate_in(upper: Array, row: Array, start: int | np.int64) -> None:
    """UᵀU ← UᵀU + row·rowᵀ, for a row that is zero before `start`. Overwrites the row."""
    for i in range(start, len(row)):
        rotate(upper[i, i:], row[i:], 0)
