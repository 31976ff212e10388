"""Down to the nearest local minimum for q < 1, by coordinate descent and Newton steps."""

from typing import NamedTuple

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import jit
from bayesreg.linalg.blas import cholesky, cholesky_solve, products
from bayesreg.linalg.vectors import add_scaled, dot
from bayesreg.solvers.coordinate import objective, sweep
from bayesreg.solvers.prox import power


class Setting(NamedTuple):
    """The A, q and weight of the objective ½‖b − Aθ‖² + weight·Σ|θ|^q."""

    design: Array
    #: Aᵀ, so that each column is contiguous.
    columns: Array
    #: The squared norm of each column.
    squares: Array
    #: AᵀA, or an empty matrix.
    gram: Array
    q: float
    weight: float


@jit
def support_products(setting: Setting, support: Array) -> Array:
    """The upper triangle of the products of the columns in `support` with each other."""
    gram = setting.gram
    result = np.zeros((len(support), len(support)))
    if len(gram):
        for i in range(len(support)):
            for j in range(i, len(support)):
                result[i, j] = gram[support[i], support[j]]
    elif len(support):
        products(setting.columns[support], True, 0.0, result)
    return result


@jit
def _newton_step(setting: Setting, coef: Array, errors: Array) -> None:
    """Improve the non-zero coefficients together, which coordinate descent does slowly if they correlate.

    On the support the step is (AᵀA + diag(curvature))⁻¹(Aᵀ·errors − slope). The penalty has
    slope = weight·q·|θ|^q/θ and curvature = (q − 1)·slope/θ.
    """
    columns, q, weight = setting.columns, setting.q, setting.weight
    support = np.flatnonzero(coef)
    if len(support) < 2:
        return
    gram = support_products(setting, support)
    step = np.empty(len(support))
    # Where the Hessian is indefinite, fall back on bounds from above: first the tangent, then a parabola.
    for relative_curvature in (q - 1.0, 0.0, 1e-3):
        hessian = gram.copy()
        for i, j in enumerate(support):
            slope = weight * q * power(abs(coef[j]), q) / coef[j]
            step[i] = dot(columns[j], errors) - slope
            hessian[i, i] += relative_curvature * slope / coef[j]
        if cholesky(hessian, 1e-14):
            break
    else:
        return
    cholesky_solve(hessian, step)
    # The tangent bounds the penalty only up to the first change of sign.
    crossing = 1.0
    for i, j in enumerate(support):
        if step[i] * coef[j] < 0.0:
            crossing = min(crossing, -coef[j] / step[i])
    before = objective(q, weight, coef, errors)
    for length in (1.0, crossing, 0.3 * crossing):
        trial, trial_errors = coef.copy(), errors.copy()
        for i, j in enumerate(support):
            value = coef[j] + length * step[i]
            trial[j] = value if value / coef[j] > 1e-12 else 0.0
            add_scaled(trial_errors, coef[j] - trial[j], columns[j])
        if objective(q, weight, trial, trial_errors) <= before * (1.0 + 1e-14):
            coef[:], errors[:] = trial, trial_errors
            return


@jit
def settle(setting: Setting, target: Array, coef: Array, errors: Array, accuracy: float) -> float:
    """Minimise over the non-zero coefficients, some of which may drop out. Returns the objective."""
    columns, squares, q, weight = setting.columns, setting.squares, setting.q, setting.weight
    errors[:] = target
    for j in np.flatnonzero(coef):
        add_scaled(errors, -coef[j], columns[j])
    tolerance = accuracy * objective(q, weight, coef, errors) + 1e-28 * dot(target, target)
    for step in range(2000):
        if sweep(columns, squares, np.flatnonzero(coef), q, weight, coef, errors) <= tolerance:
            break
        if step % 2:
            _newton_step(setting, coef, errors)
    return objective(q, weight, coef, errors)


@jit
def descend(
    setting: Setting, target: Array, entry: Array, coef: Array, errors: Array, accuracy: float
) -> None:
    """Go down to a point that no change of one coefficient improves."""
    columns, squares, q, weight = setting.columns, setting.squares, setting.q, setting.weight
    entering = np.empty(len(coef), np.int64)
    for _ in range(1000):
        settle(setting, target, coef, errors, accuracy)
        # The strongest enters first, and then only those near it: the rest may be just its echo.
        excess = np.dot(errors, setting.design)
        strongest = 0
        count = 1
        for j in range(len(coef)):
            excess[j] = abs(excess[j]) / entry[j] if coef[j] == 0.0 else 0.0
            if excess[j] > excess[strongest]:
                strongest = j
        entering[0] = strongest
        for j in range(len(coef)):
            if excess[j] > max(1.0, 0.7 * excess[strongest]) and j != strongest:
                entering[count] = j
                count = count + 1
        if (
            excess[strongest] <= 1.0
            or sweep(columns, squares, entering[:count], q, weight, coef, errors) == 0.0
        ):
            break
