"""Vector operations for compiled loops, where a call into BLAS would cost more than the work."""

from bayesreg.arrays import Array
from bayesreg.compiled import jit


@jit
def dot(x: Array, y: Array) -> float:
    total = 0.0
    for i in range(len(x)):
        total += x[i] * y[i]
    return total


@jit
def add_scaled(x: Array, weight: float, y: Array) -> None:
    """x += weight·y"""
    for i in range(len(x)):
        x[i] += weight * y[i]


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


@jit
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
