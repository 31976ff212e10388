"""The most probable subset of the columns, with its coefficients integrated out, and the ridge fit on it.

`log_priors[k]` is the log prior probability of any one subset of k columns.
"""

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import jit
from bayesreg.linalg.factors import qr_factor
from bayesreg.linalg.vectors import solve_upper
from bayesreg.problem.standard_form import Problem
from bayesreg.problem.subset import (
    LEAST_PIVOT,
    Candidates,
    Subset,
    add,
    can_enter,
    log_evidence,
    log_gain,
    refine,
    remove,
    reset,
    without,
)
from bayesreg.solvers.ridge import ridge
from bayesreg.solvers.solutions import Solutions

#: Up to this many columns, every subset is tried.
MOST_ENUMERATED = 16
# A smaller rise in the log probability is a tie.
_TIE = 1e-9
# Under more noise a search keeps fewer columns, and under less it takes in those that only help together.
_DETOURS = (4.0, 1 / 4, 1 / 16)


@jit
def _enumerate(subset: Subset, log_priors: Array, variance: float) -> Array:
    """Depth first, from the empty subset, so that each step adds or removes the last member."""
    best, highest = subset.members[:0].copy(), log_evidence(subset, variance) + log_priors[0]
    j = int(subset.size[0])
    while j < len(subset.slots) or subset.size[0]:
        if j == len(subset.slots):
            j = subset.members[subset.size[0] - 1]
            remove(subset, j)
        elif can_enter(subset, j):
            add(subset, j)
            height = log_evidence(subset, variance) + log_priors[subset.size[0]]
            if height > highest + _TIE:
                best, highest = subset.members[: subset.size[0]].copy(), height
        j += 1
    return best


@jit
def _best_entrant(subset: Subset, pivots: Array, correlations: Array, variance: float) -> tuple[int, float]:
    lam, slots, squares = subset.lam[0], subset.slots, subset.data.squares
    best, most = -1, -np.inf
    for j in range(len(pivots)):
        if slots[j] < 0 and pivots[j] > LEAST_PIVOT * squares[j]:
            gain = log_gain(pivots[j], correlations[j], lam, variance)
            if gain > most:
                best, most = j, gain
    return best, most


@jit
def _improve(subset: Subset, log_priors: Array, variance: float, most: int) -> bool:
    """Add the best column if that helps, or else drop or swap each member that gains by it."""
    refine(subset)
    k = subset.size[0]
    entrant, gain = _best_entrant(subset, subset.pivots, subset.correlations, variance)
    if entrant >= 0 and k < most and gain + log_priors[k + 1] - log_priors[k] > _TIE:
        add(subset, entrant)
        return True
    pivots, correlations = np.empty(len(subset.slots)), np.empty(len(subset.slots))
    changed = False
    for j in subset.members[:k].copy():
        without(subset, subset.slots[j], pivots, correlations)
        own = log_gain(pivots[j], correlations[j], subset.lam[0], variance)
        entrant, gain = _best_entrant(subset, pivots, correlations, variance)
        dropped = log_priors[subset.size[0] - 1] - log_priors[subset.size[0]]
        if max(gain, dropped) > own + _TIE * (1.0 + abs(own)):
            changed = True
            remove(subset, j)
            if gain > dropped and can_enter(subset, entrant):
                add(subset, entrant)
    return changed


def _climb(subset: Subset, log_priors: Array, variance: float, most: int) -> float:
    # Every step rises, so the limit only ends a cycle of rounding errors.
    for _ in range(4 * most + 20):
        if not _improve(subset, log_priors, variance, most):
            break
    return log_evidence(subset, variance) + log_priors[subset.size[0]]


def ridge_choice(problem: Problem, lam: float) -> Array:
    """The columns that matter most to the ridge fit on all: every one, if the rows are enough."""
    if not problem.has_signal:
        return np.arange(0)
    sizes = np.abs(ridge(problem, np.array([lam]))[0]) * np.sqrt(problem.squares)
    count = int(problem.dof // 2) if problem.p > problem.dof else problem.p
    return np.argsort(-sizes, kind="stable")[:count].copy()


def _search(subset: Subset, starts: list[Array], log_priors: Array, lam: float, variance: float) -> Array:
    """The best of the local optima from each start, and from detours through other noise levels."""
    room = len(subset.members)
    found = []
    for start in starts:
        reset(subset, start, lam)
        found.append((_climb(subset, log_priors, variance, room), subset.chosen))
    for factor in _DETOURS:
        _, best = max(found, key=lambda pair: pair[0])
        reset(subset, best, lam)
        _climb(subset, log_priors, factor * variance, min(2 * len(best) + 8, room))
        found.append((_climb(subset, log_priors, variance, room), subset.chosen))
    return max(found, key=lambda pair: pair[0])[1]


def _fit(data: Candidates, members: Array, lam: float) -> tuple[Array, float]:
    """The ridge fit by QR, and its largest gradient relative to that at zero."""
    if not len(members):
        return np.empty(0), 0.0
    columns, k = data.columns[members], len(members)
    penalty = np.sqrt(lam) * np.eye(k, k + 1)
    upper = np.ascontiguousarray(qr_factor(np.vstack([np.column_stack([columns.T, data.target]), penalty])))
    coef = upper[:k, k].copy()
    solve_upper(upper, coef)
    gradient = columns @ (data.target - coef @ columns) - lam * coef
    return coef, np.abs(gradient).max() / (np.abs(data.correlations).max() or 1.0)


def solve(problem: Problem, log_priors: Array, lams: Array, beta: float) -> Solutions:
    data = Candidates.of(problem)
    subset = Subset.empty(data)
    exhaustive = problem.p <= MOST_ENUMERATED
    coef, optimality = np.zeros((len(lams), problem.p)), np.empty(len(lams))
    nothing = members = subset.chosen
    for i, lam in enumerate(lams):
        if exhaustive:
            reset(subset, nothing, lam)
            members = _enumerate(subset, log_priors, 1 / beta)
        else:
            # Along a path, the last answer takes the place of the costly start from the ridge fit.
            other = members if i else ridge_choice(problem, lam)
            members = _search(subset, [nothing, other], log_priors, lam, 1 / beta)
        coef[i, members], optimality[i] = _fit(data, members, lam)
    return Solutions(coef, optimality, exhaustive)
