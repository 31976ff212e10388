"""The MAP under any prior that is a scale mixture of normals, as the best of several local minima.

With θ = scale·z, it minimises ½‖b − Aθ‖² + Σ penalty(z)/β. Such a penalty lies under the parabola
w·z²/2 + const that touches it at the current z, where w = slope(z)/z. Minimising that bound is a ridge
regression with a decay for each coefficient: a step of EM. Between those steps, coordinate descent with the
exact proximal step lets a coefficient jump to a better minimum.
"""

from typing import Protocol

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import jit
from bayesreg._util.limits import require_fits
from bayesreg.linalg.vectors import add_scaled, dot
from bayesreg.problem.spectrum import decompose
from bayesreg.problem.standard_form import Problem
from bayesreg.solvers.ridge import ridge
from bayesreg.solvers.solutions import Solutions

_MAX_ROUNDS = 300
_SWEEPS_PER_ROUND = 8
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


def _descend(problem: Problem, kernel: Penalty, z: Array, accuracy: float) -> tuple[float, float]:
    """Move z to a local minimum. Returns the objective, and the last move as a share of that at zero."""
    columns = np.ascontiguousarray(problem.design.T)
    for _ in range(_MAX_ROUNDS):
        spreads = _spreads(kernel, z)
        bound = spreads * ridge(problem.scaled(spreads), np.ones(1))[0]
        shift = problem.design @ (bound - z)
        z[:] = bound
        errors = problem.target - problem.design @ z
        moved = _sweeps(kernel, columns, problem.squares, z, errors)
        value = _objective(kernel, z, errors)
        if max(moved, shift @ shift) <= accuracy * value + 1e-28 * problem.total:
            break
    return value, moved / problem.total


def _in_units(problem: Problem, scale: float, beta: float) -> Problem:
    """The problem for z, with noise of sd 1."""
    scaled = problem.scaled(np.full(problem.p, scale * beta**0.5))
    return Problem(scaled.design, problem.target * beta**0.5, problem.residual * beta, scaled.gram)


def solve(problem: Problem, kernel: Penalty, scales: Array, beta: float) -> Solutions:
    """For each of the ascending `scales`, from zero, from a fit with little shrinkage, and from the last."""
    require_fits("This path", (len(scales), problem.p), "Ask for fewer values of λ")
    path, optimality = np.zeros((len(scales), problem.p)), np.zeros(len(scales))
    if not problem.has_signal:
        return Solutions(path, optimality, is_global=True)
    problem = problem.dense()
    loose = ridge(problem, np.array([1e-3 * problem.squares[problem.squares > 0].min()]))[0]
    for i, scale in enumerate(scales):
        unit = _in_units(problem, scale, beta)
        greedy = np.zeros(problem.p)
        _sweeps(kernel, np.ascontiguousarray(unit.design.T), unit.squares, greedy, unit.target.copy())
        starts = [path[i - 1] / scale if i else np.zeros(problem.p), greedy, loose / scale]
        values = [_descend(unit, kernel, start, _ROUGH)[0] for start in starts]
        best = starts[np.argmin(values)]
        optimality[i] = _descend(unit, kernel, best, _FINE)[1]
        path[i] = best * scale
    return Solutions(path, optimality, is_global=False)


def effective_parameters(problem: Problem, kernel: Penalty, scale: float, beta: float, coef: Array) -> float:
    """The trace of the hat matrix of the ridge regression that gives the same `coef`."""
    return decompose(problem.scaled(scale * _spreads(kernel, coef / scale))).effective_parameters(1 / beta)
