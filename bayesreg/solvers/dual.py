"""The MAP for 1 < q < 2 by Newton's method on the dual, which has one variable for each row of A.

At the minimum of ½‖b − Aθ‖² + weight·Σ|θ|^q, the residual r fixes every coefficient through c = Aᵀr:

    θ(r) = sign(c)·(|c|/(q·weight))^(1/(q−1))

That r minimises ½‖r‖² − b·r + (1 − 1/q)·c·θ(r). Its gradient is minus the mismatch b − r − Aθ(r), and its
Hessian is I + A·diag(dθ/dc)·Aᵀ, which stays finite where θ = 0, unlike that of the penalty. θ(r) is the exact
answer for a target that differs from b by the mismatch.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from bayesreg._util.arrays import Array
from bayesreg.data.summary import Factor
from bayesreg.solvers.prox import outer_minimum

# The mismatch that counts as none, as a share of ‖b‖.
_ACCURACY = 1e-14
# A factor of the Hessian serves for as long as each step leaves less than this share of the mismatch.
_CONTRACTION = 0.15
_EXTRAPOLATE_FROM = 4
_STEP_LENGTHS = 0.5 ** np.arange(20)


class _Point(NamedTuple):
    residual: Array
    coef: Array
    #: dθ/dc
    rates: Array
    mismatch: Array
    distance: float
    objective: float


def _point(factor: Factor, q: float, weight: float, residual: Array) -> _Point:
    correlations = residual @ factor.design
    ratios = np.abs(correlations / (q * weight)) ** ((2 - q) / (q - 1)) / (q * weight)
    coef = ratios * correlations
    mismatch = factor.target - residual - factor.design @ coef
    objective = residual @ (residual / 2 - factor.target) + (1 - 1 / q) * (correlations @ coef)
    return _Point(residual, coef, ratios / (q - 1), mismatch, (mismatch @ mismatch) ** 0.5, objective)


def _best_along(factor: Factor, q: float, weight: float, direction: Array) -> Array:
    """The best multiple of `direction`. On a ray the dual is a proximal problem, of power q/(q − 1)."""
    sizes = np.abs(direction @ factor.design)
    # With this unit the largest |θ| is 1, so that no power overflows.
    unit = q * weight / sizes.max()
    square = unit**2 * (direction @ direction)
    conjugate = (q - 1) * weight * np.sum((sizes / sizes.max()) ** (q / (q - 1)))
    length = outer_minimum(abs(unit * (direction @ factor.target)) / square, conjugate / square, q / (q - 1))
    return length * unit * direction


def _hessian_factor(factor: Factor, point: _Point) -> Array | None:
    scaled = factor.matrix * np.sqrt(point.rates)
    hessian = scaled @ scaled.T
    hessian[np.diag_indices_from(hessian)] += 1
    lower, failure = lapack.dpotrf(hessian.T, lower=True, overwrite_a=True)
    return None if failure else lower


def _newton(
    factor: Factor, q: float, weight: float, start: Array, lower: Array | None, steps: int
) -> tuple[_Point | None, Array | None]:
    """The optimum, or None if it is out of reach; and the factor of the Hessian, for the next λ to reuse."""
    tolerance = _ACCURACY * np.linalg.norm(factor.target)
    point = _point(factor, q, weight, start)
    for _ in range(steps):
        if point.distance <= tolerance:
            return point, lower
        fresh = lower is None
        if fresh and (lower := _hessian_factor(factor, point)) is None:
            break
        step, _ = lapack.dpotrs(lower, point.mismatch, lower=True)
        before = point
        for length in _STEP_LENGTHS if fresh else (1.0,):
            trial = _point(factor, q, weight, point.residual + length * step)
            # Near the optimum, rounding hides the fall in the objective, but not that in the mismatch.
            needed = 0.1 * length * (step @ point.mismatch) + _ACCURACY * abs(point.objective)
            if trial.distance < 0.7 * point.distance or trial.objective < point.objective - needed:
                point = trial
                break
            if point.distance <= 100 * tolerance:
                return point, lower
        if fresh and point is before:
            break
        if point.distance > max(_CONTRACTION * before.distance, tolerance):
            lower = None
    return None, None


def _extrapolated(places: list[float], values: list[Array], place: float) -> Array:
    """Lagrange's polynomial through the `values`, or the last of them if their `places` are too bunched."""
    shares = np.ones(len(places))
    for i, own in enumerate(places):
        for other in places[:i] + places[i + 1 :]:
            shares[i] *= (place - other) / (own - other)
    return shares @ values if np.abs(shares).sum() < 100 else values[-1]


def dual_path(factor: Factor, q: float, lams: Array, steps: int) -> Array:
    """The solution for each of the descending `lams`, in rows. One not found in so many `steps` is NaN."""
    path = np.full((len(lams), factor.design.shape[1]), np.nan)
    places: list[float] = []
    directions: list[Array] = []
    lower = None
    # A step that overflows is rejected like any other that is too long.
    with np.errstate(all="ignore"):
        for lam, coef in zip(lams, path, strict=True):
            recent = slice(-_EXTRAPOLATE_FROM, None)
            guess = (
                _extrapolated(places[recent], directions[recent], np.log(lam)) if places else factor.target
            )
            point, lower = _newton(factor, q, lam / 2, _best_along(factor, q, lam / 2, guess), lower, steps)
            if point is not None:
                coef[:] = point.coef
                places.append(np.log(lam))
                directions.append(point.residual / np.linalg.norm(point.residual))
    return path
