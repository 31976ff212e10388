"""The MAP for q > 1, where ½‖b − Aθ‖² + weight·Σ|θ|^q is strictly convex. The weight is λ/2."""

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import jit
from bayesreg.data.summary import Factor
from bayesreg.linalg.vectors import dot
from bayesreg.problem.standard_form import Problem
from bayesreg.solvers.certificate import duality_gaps
from bayesreg.solvers.coordinate import sweep
from bayesreg.solvers.dual import dual_path
from bayesreg.solvers.lasso import lasso
from bayesreg.solvers.prox import power
from bayesreg.solvers.ridge import ridge

_MAX_STEPS = 500
_DUAL_STEPS = 60
_GAP = 1e-15
# Summed over many columns, rounding error alone can hold the gap this far open.
_ROUNDED_GAP = 1e-14
_NEARLY_LASSO = 1.05


@jit
def _step_length(
    errors: Array, moved: Array, coef: Array, direction: Array, q: float, weight: float
) -> float:
    """The exact minimum along `direction`, by bisection on the slope. `moved` is design·direction."""
    start = -dot(errors, moved)
    curvature = dot(moved, moved)
    low = 0.0
    high = np.inf
    length = 1.0
    for _ in range(80):
        slope = start + length * curvature
        for j in range(len(coef)):
            value = coef[j] + length * direction[j]
            slope += weight * q * np.sign(value) * power(abs(value), q - 1.0) * direction[j]
        if slope < 0.0:
            low = length
        else:
            high = length
        if high - low < 1e-9 * low:
            break
        length = min(0.5 * (low + high), 2.0 * length)
    return low


def _newton_direction(factor: Factor, q: float, weight: float, coef: Array, errors: Array) -> Array:
    """(AᵀA + diag(curvature))⁻¹(Aᵀ·errors − gradient), for the gradient and curvature of the penalty."""
    size = np.abs(coef)
    correlations = errors @ factor.design
    gradient = weight * q * np.sign(coef) * size ** (q - 1)
    with np.errstate(all="ignore"):
        # The secant to where the data would put each coefficient holds far from the optimum, where the
        # second derivative is much too small: on the way to zero for q < 2, and out of it for q > 2.
        balanced = np.sign(correlations) * (np.abs(correlations) / (weight * q)) ** (1 / (q - 1))
        secant = np.where(
            np.abs(coef - balanced) > 1e-6 * size, (gradient - correlations) / (coef - balanced), 0
        )
        curvature = np.fmax(weight * q * (q - 1) * size ** (q - 2), secant)
        spread = np.clip(curvature, 1e-24 * factor.squares + 1e-300, 1e300) ** -0.5
    # Minimising the quadratic model is a ridge regression towards `centre`.
    spread *= factor.squares > 0
    centre = -gradient * spread**2
    scaled = factor.scaled(spread)
    towards = Problem(scaled.design, errors - factor.design @ centre, gram=scaled.gram)
    return centre + spread * ridge(towards, np.ones(1))[0]


def _minimise(factor: Factor, q: float, lam: float, coef: Array) -> None:
    """Newton steps with an exact line search, each after a sweep that settles the stiff coordinates."""
    columns = np.ascontiguousarray(factor.matrix.T)
    everything = np.arange(len(coef))
    close = False
    gap = np.inf
    for _ in range(_MAX_STEPS):
        errors = factor.target - factor.design @ coef
        sweep(columns, factor.squares, everything, q, lam / 2, coef, errors)
        # The gap is quadratic in the error, so one more step after it closes gains half the digits.
        was_close = close
        previous_gap = gap
        gap = duality_gaps(factor, q, np.array([lam]), coef[None])[0]
        close = gap < _GAP or (gap < _ROUNDED_GAP and previous_gap < _ROUNDED_GAP)
        if close and was_close:
            break
        direction = _newton_direction(factor, q, lam / 2, coef, errors)
        coef += direction * _step_length(errors, factor.design @ direction, coef, direction, q, lam / 2)


def smooth(factor: Factor, q: float, lams: Array) -> Array:
    """The solution for each of the descending `lams`, in rows: from the dual, if that closes the gap."""
    factor = factor.dense()
    unsolved = np.arange(len(lams))
    if q < _NEARLY_LASSO:
        path = lasso(factor, lams)
    elif q < 2:
        path = dual_path(factor, q, lams, min(_MAX_STEPS, _DUAL_STEPS))
        unsolved = np.flatnonzero(
            np.isnan(path[:, 0]) | (duality_gaps(factor, q, lams, path) >= _ROUNDED_GAP)
        )
    else:
        path = np.zeros((len(lams), len(factor.squares)))
    for i in unsolved:
        if q >= _NEARLY_LASSO:
            path[i] = path[i - 1] if i else 0.0
        _minimise(factor, q, lams[i], path[i])
    return path
