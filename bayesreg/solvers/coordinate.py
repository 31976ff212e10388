"""Coordinate descent with the exact proximal step, for ½‖b − Aθ‖² + weight·Σ|θ|^q.

`columns` is Aᵀ, so that each column is contiguous. With errors = b − Aθ, the best value of one coefficient,
whose column is a, is prox(θ + aᵀ·errors/‖a‖², weight/‖a‖²).
"""

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import jit
from bayesreg.linalg.vectors import add_scaled, dot
from bayesreg.solvers.prox import power, prox


@jit
def sweep(
    columns: Array, squares: Array, chosen: Array, q: float, weight: float, coef: Array, errors: Array
) -> float:
    """Minimise over each chosen coefficient in turn. Returns the largest squared change in the fit."""
    largest = 0.0
    for j in chosen:
        if squares[j] > 0.0:
            value = prox(coef[j] + dot(columns[j], errors) / squares[j], weight / squares[j], q)
            if value != coef[j]:
                add_scaled(errors, coef[j] - value, columns[j])
                largest = max(largest, squares[j] * (value - coef[j]) ** 2)
                coef[j] = value
    return largest


@jit
def objective(q: float, weight: float, coef: Array, errors: Array) -> float:
    total = 0.5 * dot(errors, errors)
    for value in coef:
        if value != 0.0:
            total += weight * power(abs(value), q)
    return total
