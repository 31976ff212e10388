"""The duality gap, which bounds how far an answer is from the optimum for q ≥ 1.

For ½‖b − Aθ‖² + w·Σ|θ|^q, with the correlations c = Aᵀ(b − Aθ), it is

    Σ w·|θ|^q + (q − 1)·w·(|c|/(q·w))^(q/(q−1)) − c·θ       for q > 1,
    ½(1 − s)²‖b − Aθ‖² + Σ w·|θ| − s·c·θ                    for q = 1, where s = min(1, w/max|c|).
"""

import numpy as np

from bayesreg._util.arrays import EPS, Array
from bayesreg._util.compiled import jit
from bayesreg.data.summary import Factor
from bayesreg.solvers.prox import power


@jit
def _gaps(
    coef: Array, errors: Array, correlations: Array, squares: Array, total: float, q: float, weights: Array
) -> Array:
    gaps, norms = np.empty(len(coef)), np.empty(len(squares))
    for j in range(len(squares)):
        norms[j] = squares[j] ** 0.5
    for i in range(len(coef)):
        weight = weights[i]
        size = total**0.5
        penalty = 0.0
        aligned = 0.0
        rss = 0.0
        for j in range(len(norms)):
            size += norms[j] * abs(coef[i, j])
        for error in errors[i]:
            rss += error * error
        # Each correlation is known only to its own rounding error, so we may move it by as much.
        largest = 0.0
        conjugate = 0.0
        for j in range(len(norms)):
            value = coef[i, j]
            slack = 32 * EPS * size * norms[j]
            if q == 1.0 and value == 0.0:
                # Only a correlation above the weight counts, and so few do that a branch beats a maximum.
                if abs(correlations[i, j]) > weight:
                    largest = max(largest, abs(correlations[i, j]) - slack)
                continue
            rate = 1.0 if q == 1.0 else power(abs(value), q - 1.0)
            correlation = min(
                max(np.sign(value) * weight * q * rate, correlations[i, j] - slack),
                correlations[i, j] + slack,
            )
            penalty += weight * rate * abs(value)
            aligned += correlation * value
            largest = max(largest, abs(correlation))
            if q > 1.0:
                conjugate += (q - 1.0) * weight * (abs(correlation) / (q * weight)) ** (q / (q - 1.0))
        if q == 1.0:
            shrink = weight / max(largest, weight)
            gap = 0.5 * (1.0 - shrink) ** 2 * rss + penalty - shrink * aligned
        else:
            gap = penalty + conjugate - aligned
        gaps[i] = max(gap, 0.0) / (0.5 * total) if total > 0.0 else 0.0
    return gaps


def _correlations(factor: Factor, coef: Array) -> tuple[Array, Array]:
    """For each row of `coef`, the residual and its product with each column."""
    design = factor.design
    if factor.wide and len(coef) > 1:
        # A sparse path uses few of the columns.
        used = np.flatnonzero(coef.any(axis=0))
        design, coef = (design[:, used], coef[:, used]) if len(used) < coef.shape[1] / 2 else (design, coef)
    errors = np.subtract(factor.target, (design @ coef.T).T, order="C")
    return errors, np.ascontiguousarray(errors @ factor.design)


def duality_gaps(factor: Factor, q: float, lams: Array, coef: Array) -> Array:
    """For each λ and row of `coef`, the gap as a share of the objective at zero."""
    return _gaps(coef, *_correlations(factor, coef), factor.squares, factor.total, q, lams / 2)
