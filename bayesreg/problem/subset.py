"""The ridge fit on a subset S of the columns, kept up to date as columns enter and leave.

With G = AᵀA and UᵀU = G[S, S] + λI, we keep W = U⁻ᵀ·G[S, :] and w = U⁻ᵀ·A[:, S]ᵀb. The fit is u = U⁻¹w, and
for each column a outside S

    pivot = λ + aᵀa − ‖its column of W‖²        what S leaves of it
    correlation = aᵀ(b − Au)                    what it has in common with the residual

If the coefficients in S are Normal(0, σ²/λ), and are integrated out, adding a multiplies the evidence by

    √(λ/pivot)·exp(correlation²/(2σ²·pivot))
"""

import math
from typing import NamedTuple

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import jit
from bayesreg._util.limits import SizeError
from bayesreg.linalg.vectors import add_rows, add_scaled, dot, solve_upper, solve_upper_transposed
from bayesreg.problem.standard_form import Problem

# A pivot below this share of aᵀa is rounding error: S spans the column already, and it cannot enter.
LEAST_PIVOT = 1e-13
# Below this share of bᵀb, the residual has to be formed to get the correlations right.
_NEAR_PERFECT = 1e-10
_LARGEST_GRAM = 2**24
_LARGEST_WORKSPACE = 2**25


class Candidates(NamedTuple):
    """`columns` is Aᵀ and `correlations` is Aᵀb. `gram` is empty if it would be too large."""

    columns: Array
    target: Array
    residual: float
    gram: Array
    squares: Array
    correlations: Array

    @classmethod
    def of(cls, problem: Problem) -> Candidates:
        columns = np.array(problem.dense().matrix.T, order="C")
        if problem.gram is not None:
            gram = np.require(problem.gram, requirements=["C", "W"])
        else:
            gram = columns @ columns.T if problem.p**2 <= _LARGEST_GRAM else np.empty((0, 0))
        target = np.array(problem.target)
        return cls(
            columns, target, float(problem.residual), gram, np.array(problem.squares), columns @ target
        )


class Subset(NamedTuple):
    """The first `size[0]` of `members` are S, and `slots` gives each column's place among them, or −1.

    `products` is G[S, :], `whitened` is W and `solved` is w. `lam` holds λ.
    """

    data: Candidates
    size: Array
    lam: Array
    members: Array
    slots: Array
    products: Array
    upper: Array
    whitened: Array
    solved: Array
    pivots: Array
    correlations: Array

    @classmethod
    def empty(cls, data: Candidates) -> Subset:
        p = len(data.squares)
        # Rows that are never used are never touched, so they take no memory.
        room = min(p, max(_LARGEST_WORKSPACE // max(p, 1), len(data.target) + 64))
        return cls(
            data=data,
            size=np.zeros(1, dtype=np.int64),
            lam=np.ones(1),
            members=np.empty(room, dtype=np.int64),
            slots=np.full(p, -1, dtype=np.int64),
            products=np.empty((room, p)),
            upper=np.empty((room, room)),
            whitened=np.empty((room, p)),
            solved=np.empty(room),
            pivots=data.squares + 1,
            correlations=data.correlations.copy(),
        )

    @property
    def chosen(self) -> Array:
        return self.members[: self.size[0]].copy()


@jit
def log_gain(pivot: float, correlation: float, lam: float, variance: float) -> float:
    """What a column adds to the log evidence, at noise variance σ²."""
    return 0.5 * (correlation * correlation / (variance * pivot) - math.log(pivot / lam))


@jit
def can_enter(subset: Subset, j: int) -> bool:
    return subset.slots[j] < 0 and subset.pivots[j] > LEAST_PIVOT * subset.data.squares[j]


@jit
def _append(subset: Subset, j: int, products: Array) -> None:
    """One more step of the Cholesky factorisation, for the column whose row of G is `products`."""
    k, pivots, correlations = subset.size[0], subset.pivots, subset.correlations
    root = math.sqrt(pivots[j])
    weights = np.empty(k)
    for i in range(k):
        subset.upper[i, k] = subset.whitened[i, j]
        weights[i] = -subset.whitened[i, j]
    subset.upper[k, k] = root
    row, kept = subset.whitened[k], subset.products[k]
    for m in range(len(row)):
        row[m] = products[m]
    for m in range(len(row)):
        kept[m] = row[m]
    add_rows(row, weights, subset.whitened, np.int64(0))
    solved, per_root = correlations[j] / root, 1.0 / root
    for m in range(len(row)):
        row[m] *= per_root
        pivots[m] -= row[m] * row[m]
        correlations[m] -= row[m] * solved
    subset.solved[k] = solved
    subset.members[k] = j
    subset.slots[j] = k
    subset.size[0] = k + 1


@jit
def add(subset: Subset, j: int) -> None:
    data = subset.data
    if subset.size[0] == len(subset.members):
        raise SizeError("the subset of features has grown too large to hold: give a smaller inclusion")
    if len(data.gram):
        _append(subset, j, data.gram[j])
        return
    products, column = np.empty(len(data.columns)), data.columns[j]
    for m in range(len(products)):
        products[m] = dot(data.columns[m], column)
    _append(subset, j, products)


@jit
def turn(x: Array, y: Array, cos: float, sin: float) -> None:
    """Rotate the pair of rows."""
    for i in range(len(x)):
        x[i], y[i] = cos * x[i] + sin * y[i], cos * y[i] - sin * x[i]


@jit
def remove(subset: Subset, j: int) -> None:
    """Rotate the column to the last place, where its step of the factorisation can be undone."""
    upper, solved, last = subset.upper, subset.solved, subset.size[0] - 1
    slot = subset.slots[j]
    for i in range(last + 1):
        for m in range(max(slot, i - 1), last):
            upper[i, m] = upper[i, m + 1]
    for i in range(slot, last):
        length = math.hypot(upper[i, i], upper[i + 1, i])
        cos, sin = upper[i, i] / length, upper[i + 1, i] / length
        turn(upper[i, i:last], upper[i + 1, i:last], cos, sin)
        turn(subset.whitened[i], subset.whitened[i + 1], cos, sin)
        turn(solved[i : i + 1], solved[i + 1 : i + 2], cos, sin)
        to, source = subset.products[i], subset.products[i + 1]
        for m in range(len(to)):
            to[m] = source[m]
        subset.members[i] = subset.members[i + 1]
        subset.slots[subset.members[i]] = i
    row, pivots = subset.whitened[last], subset.pivots
    for m in range(len(row)):
        pivots[m] += row[m] * row[m]
    add_scaled(subset.correlations, solved[last], row)
    subset.slots[j] = -1
    subset.size[0] = last


@jit
def own_direction(subset: Subset, slot: int) -> tuple[Array, float, float]:
    """The unit vector over W[slot:] that a member alone adds, and its pivot and correlation were it out."""
    k = subset.size[0]
    direction = np.zeros(k - slot)
    direction[0] = 1.0
    for i in range(slot, k):
        direction[i - slot] /= subset.upper[i, i]
        add_scaled(direction[i - slot + 1 :], -direction[i - slot], subset.upper[i, i + 1 : k])
    root = 1.0 / math.sqrt(dot(direction, direction))
    for i in range(len(direction)):
        direction[i] *= root
    return direction, root * root, root * dot(direction, subset.solved[slot:k])


@jit
def without(subset: Subset, slot: int, pivots: Array, correlations: Array) -> None:
    """The pivots and correlations of all the columns, were this member to leave."""
    direction, pivot, correlation = own_direction(subset, slot)
    row = np.zeros(len(pivots))
    add_rows(row, direction, subset.whitened[slot:], np.int64(0))
    solved = correlation / math.sqrt(pivot)
    old_pivots, old_correlations = subset.pivots, subset.correlations
    for m in range(len(row)):
        pivots[m] = old_pivots[m] + row[m] * row[m]
        correlations[m] = old_correlations[m] + row[m] * solved
    pivots[subset.members[slot]] = pivot
    correlations[subset.members[slot]] = correlation


@jit
def ridge_fit(subset: Subset) -> Array:
    """The coefficients of the members."""
    coef = subset.solved[: subset.size[0]].copy()
    solve_upper(subset.upper, coef)
    return coef


@jit
def residuals(subset: Subset, coef: Array) -> Array:
    result = subset.data.target.copy()
    for i in range(len(coef)):
        add_scaled(result, -coef[i], subset.data.columns[subset.members[i]])
    return result


@jit
def refine(subset: Subset) -> None:
    """Near a perfect fit, win back the digits that cancelled, by a step of iterative refinement."""
    data, solved = subset.data, subset.solved[: subset.size[0]]
    if dot(solved, solved) < (1.0 - _NEAR_PERFECT) * dot(data.target, data.target):
        return
    coef = ridge_fit(subset)
    left = residuals(subset, coef)
    for j in range(len(data.columns)):
        subset.correlations[j] = dot(data.columns[j], left)
    error = np.empty(len(coef))
    for i in range(len(coef)):
        error[i] = subset.correlations[subset.members[i]] - subset.lam[0] * coef[i]
    solve_upper_transposed(subset.upper, error)
    for i in range(len(coef)):
        solved[i] += error[i]
        add_scaled(subset.correlations, -error[i], subset.whitened[i])


@jit
def refactorise(subset: Subset, lam: float) -> None:
    """Start afresh with the same members at a new λ. Any that the others now span are left out."""
    data, count = subset.data, subset.size[0]
    subset.size[0] = 0
    subset.lam[0] = lam
    slots, pivots, correlations = subset.slots, subset.pivots, subset.correlations
    for j in range(len(slots)):
        slots[j] = -1
        pivots[j] = data.squares[j] + lam
        correlations[j] = data.correlations[j]
    for i in range(count):
        if can_enter(subset, subset.members[i]):
            _append(subset, subset.members[i], subset.products[i])
    refine(subset)


@jit
def reset(subset: Subset, members: Array, lam: float) -> None:
    subset.size[0] = 0
    refactorise(subset, lam)
    for j in members:
        if can_enter(subset, j):
            add(subset, j)
    refine(subset)


@jit
def log_evidence(subset: Subset, variance: float) -> float:
    """log p(b | S, λ, σ²), but for −(dof/2)·log(2πσ²)."""
    lam, coef = subset.lam[0], ridge_fit(subset)
    left = residuals(subset, coef)
    result = -0.5 * (dot(left, left) + subset.data.residual + lam * dot(coef, coef)) / variance
    for i in range(len(coef)):
        result -= math.log(subset.upper[i, i] / math.sqrt(lam))
    return result
