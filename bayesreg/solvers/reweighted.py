"""The MAP under any prior that is a scale mixture of normals, as the best of several local minima.

With θ = scale·z, it minimises ½‖b − Aθ‖² + Σ penalty(z)/β. Such a penalty lies under the parabola
w·z²/2 + const that touches it at the current z, where w = slope(z)/z. Minimising that bound is a ridge
regression with a decay for each coefficient: a step of EM. Between those steps, coordinate descent with the
exact proximal step lets a coefficient jump to a better minimum. Correlated coefficients can only jump
together, so we also try holding or freeing each one with the rest refitted.
"""

from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg import solve_triangular

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import jit
from bayesreg._util.limits import require_fits
from bayesreg._util.threads import serial_blas
from bayesreg.linalg.factors import qr_factor
from bayesreg.linalg.vectors import add_scaled, dot
from bayesreg.problem.spectrum import decompose
from bayesreg.problem.standard_form import Problem
from bayesreg.solvers.nonconvex import least_squares_on_each_support
from bayesreg.solvers.ridge import ridge
from bayesreg.solvers.solutions import Solutions, warn_if_short

_MAX_ROUNDS = 300
_SWEEPS_PER_ROUND = 8
_ALL_SUPPORTS_UP_TO = 8
_NEIGHBOURS_UP_TO = 100
_SHORTLIST = 2
# Starts are compared at the first relative accuracy; only the winner is polished to the second.
_ROUGH, _FINE = 1e-8, 1e-24


class Penalty(Protocol):
    def penalty(self, z: float) -> float: ...

    def slope(self, z: float) -> float: ...

    def prox(self, value: float, step: float) -> float: ...


@jit
def _sweeps(kernel: Penalty, columns: Array, squares: Array, z: Array, errors: Array) -> float:
    """Minimise ½‖errors‖² + Σ penalty(z) over each z in turn. Returns the last largest squared move."""
    largest = 0.0
    for _ in range(_SWEEPS_PER_ROUND):
        largest = 0.0
        for j in range(len(z)):
            if squares[j] > 0.0:
                value = kernel.prox(z[j] + dot(columns[j], errors) / squares[j], 1.0 / squares[j])
                add_scaled(errors, z[j] - value, columns[j])
                largest = max(largest, squares[j] * (value - z[j]) ** 2)
                z[j] = value
    return largest


@jit
def _objective(kernel: Penalty, z: Array, errors: Array) -> float:
    total = 0.5 * dot(errors, errors)
    for value in z:
        total += kernel.penalty(value)
    return total


@jit
def _spreads(kernel: Penalty, z: Array) -> Array:
    """1/√w: the sd of the normal prior whose penalty has the same slope at z."""
    spreads = np.empty(len(z))
    for j in range(len(z)):
        size = max(abs(z[j]), 1e-8)
        spreads[j] = (size / kernel.slope(size)) ** 0.5
    return spreads


@jit
def _swept_objectives(kernel: Penalty, columns: Array, squares: Array, points: Array, errors: Array) -> Array:
    """Improve each row of `points`, and of `errors`, by a round of sweeps."""
    values = np.empty(len(points))
    for i in range(len(points)):
        _sweeps(kernel, columns, squares, points[i], errors[i])
        values[i] = _objective(kernel, points[i], errors[i])
    return values


class _Minimum(NamedTuple):
    z: Array
    objective: float
    #: The last squared move of the fit, as a share of the RSS at zero.
    optimality: float


def _descend(problem: Problem, kernel: Penalty, z: Array, accuracy: float) -> _Minimum:
    """From z to a local minimum. With S = diag(spreads), a step of EM is z ← S(SAᵀAS + I)⁻¹SAᵀb."""
    columns = np.ascontiguousarray(problem.matrix.T)
    for _ in range(_MAX_ROUNDS):
        before = z
        spreads = _spreads(kernel, z)
        z = spreads * ridge(problem.scaled(spreads), np.ones(1))[0]
        shift = problem.design @ (z - before)
        errors = problem.target - problem.design @ z
        moved = max(_sweeps(kernel, columns, problem.squares, z, errors), shift @ shift)
        value = _objective(kernel, z, errors)
        if moved <= accuracy * value + 1e-28 * problem.total:
            break
    return _Minimum(z, value, moved / problem.total)


def _lowest(problem: Problem, kernel: Penalty, starts: list[Array]) -> _Minimum:
    minima = [_descend(problem, kernel, start, _ROUGH) for start in starts]
    return min(minima, key=lambda minimum: minimum.objective)


def _shortlist(
    problem: Problem, kernel: Penalty, points: Array, incumbent: Array | None = None
) -> list[Array]:
    """The rows of `points` that do best after a few sweeps, but for those that fall back to `incumbent`."""
    points = points.copy()
    columns = np.ascontiguousarray(problem.matrix.T)
    values = _swept_objectives(kernel, columns, problem.squares, points, problem.target - points @ columns)
    points = points[np.argsort(values)]
    if incumbent is not None:
        ratios = _spreads(kernel, points.ravel()).reshape(points.shape) / _spreads(kernel, incumbent)
        points = points[((ratios > 2) | (ratios < 0.5)).any(axis=1)]
    return list(points[:_SHORTLIST])


def _neighbours(problem: Problem, kernel: Penalty, z: Array) -> Array:
    """The ridge regression that gives z, with each coefficient in turn held at zero, and then freed.

    With C = (AᵀA + diag(w))⁻¹, moving z[j] by d and refitting the rest moves z by d·C[j]/C[j, j]. Without
    its decay, z[j] would be z[j]/(1 − w[j]·C[j, j]).
    """
    spreads = _spreads(kernel, z)
    identity = np.eye(problem.p)
    root = solve_triangular(qr_factor(np.vstack([problem.matrix * spreads, identity])), identity)
    relative = root @ root.T
    covariance = relative * spreads * spreads[:, None]
    directions = covariance / covariance.diagonal()[:, None]
    freed = z / np.maximum(1 - relative.diagonal(), 1e-6)
    return z + np.vstack([-z[:, None] * directions, (freed - z)[:, None] * directions])


def _walk(problem: Problem, kernel: Penalty, best: _Minimum) -> _Minimum:
    """From one local minimum to a lower one nearby, for as long as there is one."""
    while starts := _shortlist(problem, kernel, _neighbours(problem, kernel, best.z), best.z):
        found = _lowest(problem, kernel, starts)
        if not found.objective < best.objective * (1 - 100 * _ROUGH):
            break
        best = found
    return best


def _in_units(problem: Problem, scale: float, beta: float) -> Problem:
    """The problem for z, with noise of sd 1."""
    scaled = problem.scaled(np.full(problem.p, scale * beta**0.5))
    return Problem(scaled.design, problem.target * beta**0.5, problem.residual * beta, scaled.gram)


@serial_blas
def solve(problem: Problem, kernel: Penalty, scales: Array, beta: float) -> Solutions:
    """The best minimum found for each of the ascending `scales`.

    It starts from the previous scale's, from zero, from a fit with little shrinkage and, with few columns,
    from least squares on every subset of them.
    """
    require_fits("This path", (len(scales), problem.p), "Ask for fewer values of λ")
    path = np.zeros((len(scales), problem.p))
    optimality = np.zeros(len(scales))
    if not problem.has_signal:
        return Solutions(path, optimality, is_global=True)
    problem = problem.dense()
    loose = ridge(problem, np.array([1e-3 * problem.squares[problem.squares > 0].min()]))[0]
    few = problem.p <= _ALL_SUPPORTS_UP_TO
    sparse_fits = least_squares_on_each_support(problem) if few else np.zeros((1, problem.p))
    previous = np.zeros(problem.p)
    for i, scale in enumerate(scales):
        unit = _in_units(problem, scale, beta)
        starts = [previous / scale, loose / scale, *_shortlist(unit, kernel, sparse_fits / scale)]
        best = _lowest(unit, kernel, starts)
        if problem.p <= _NEIGHBOURS_UP_TO:
            best = _walk(unit, kernel, best)
        best = _descend(unit, kernel, best.z, _FINE)
        path[i] = previous = best.z * scale
        optimality[i] = best.optimality
    warn_if_short(optimality, "prior scale", scales, problem.standardized)
    return Solutions(path, optimality, is_global=False)


def effective_parameters(problem: Problem, kernel: Penalty, scale: float, beta: float, coef: Array) -> float:
    """The trace of the hat matrix of the ridge regression that gives the same `coef`."""
    return decompose(problem.scaled(scale * _spreads(kernel, coef / scale))).effective_parameters(1 / beta)
