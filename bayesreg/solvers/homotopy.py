"""The exact lasso path, for ½‖b − Aθ‖² + t·Σ cost·|θ| as t falls.

With the active columns first and factored as QT, each row of `rows` belongs to one column q of Q and holds

    [ qᵀb | that entry of T⁻ᵀ·(signs·costs) | q | that row of T ]

so one Givens rotation keeps all four up to date when a column leaves. Given a well-conditioned Gram matrix
we do without q, and carry T's row on across all the columns. Between events the correlations with the
residual are `base + t·slope`.
"""

from typing import NamedTuple

import numpy as np

from bayesreg._util.arrays import EPS, Array
from bayesreg._util.compiled import inlined, jit
from bayesreg.linalg.vectors import add_rows, add_scaled, dot, rotate

_BASE, _SLOPE, _NORM, _COST, _BLOCKED, _SCRATCH = range(6)
_ROUNDING = 8 * EPS
_TIE = 1 - 1e-12
_KEPT = 0.5**0.5


class Position(NamedTuple):
    """A point on the path, from which it can go on with other inactive columns, if it has no Gram matrix."""

    threshold: float
    #: The active columns, in the order of `rows`.
    active: Array
    #: The sign times the cost of each.
    bounds: Array
    rows: Array


ORIGIN = Position(np.inf, np.empty(0, np.int64), np.empty(0), np.empty((0, 0)))


@inlined
def _swap(i: int, j: int, order: Array, state: Array, rows: Array, start: int) -> None:
    order[i], order[j] = order[j], order[i]
    for r in range(len(state)):
        state[r, i], state[r, j] = state[r, j], state[r, i]
    for r in range(len(rows)):
        rows[r, start + i], rows[r, start + j] = rows[r, start + j], rows[r, start + i]


@inlined
def _move_to_end(values: Array) -> None:
    """The first value goes last, and the rest move up."""
    first = values[0]
    later = values[1:]
    for i in range(len(later)):
        values[i] = later[i]
    values[-1] = first


@jit
def _new_row(
    design: Array, target: Array, gram: Array, order: Array, state: Array, rows: Array, k: int, start: int
) -> bool:
    """Fill rows[k] for the column in place k. False if the active columns already span it."""
    row = rows[k]
    column = order[k]
    weights = state[_SCRATCH, :k]
    if len(gram):
        scaled = row[start + k :]
        for j in range(len(scaled)):
            scaled[j] = gram[column, np.uintp(order[k + j])]
        for r in range(k):
            weights[r] = -rows[r, start + k]
        add_rows(scaled, weights, rows, start + k)
        length = max(scaled[0], 0.0) ** 0.5
        projection = state[_BASE, k]
    else:
        scaled = row[2:start]
        for i in range(len(scaled)):
            scaled[i] = design[i, column]
        # Gram-Schmidt needs a second pass to stay orthogonal, if the first cancels much of the column.
        for passes in range(2):
            for r in range(k):
                weights[r] = -dot(scaled, rows[r, 2:start])
                rows[r, start + k] = (rows[r, start + k] if passes > 0 else 0.0) - weights[r]
            add_rows(scaled, weights, rows, np.int64(2))
            length = dot(scaled, scaled) ** 0.5
            if length > _KEPT * state[_NORM, k]:
                break
        projection = dot(scaled, target)
    if not length > 8 * _ROUNDING * state[_NORM, k]:
        return False
    inverse = 1 / length
    for j in range(len(scaled)):
        scaled[j] *= inverse
    for j in range(k):
        row[start + j] = 0.0
    row[0] = projection * inverse
    row[start + k] = length
    return True


@jit
def _apply_row(
    design: Array, order: Array, row: Array, state: Array, k: int, start: int, direction: float
) -> None:
    """Bring a row into the correlations (direction 1) or take it out (−1)."""
    base = state[_BASE, k:]
    slope = state[_SLOPE, k:]
    places = order[k:]
    products = row[start + k :]
    fall = direction * row[0]
    rise = direction * row[1]
    if start > 2:
        products = state[_SCRATCH]
        for j in range(len(products)):
            products[j] = 0.0
        # A triangular design leaves zeros at the end of q.
        last = start
        while last > 2 and row[last - 1] == 0.0:
            last -= 1
        add_rows(products, row[2:last], design, np.int64(0))
    for j in range(len(places)):
        product = products[np.uintp(places[j] if start > 2 else j)]
        base[j] -= fall * product
        slope[j] += rise * product


@jit
def _next_event(
    order: Array,
    state: Array,
    fit: Array,
    drift: Array,
    k: int,
    full: bool,
    now: float,
    end: float,
    noise: float,
) -> tuple[int, float]:
    """The place of the next column to enter or leave, or −1 if none does before `end`, and when.

    Ties go to the lowest column number: Murty's rule, under which simultaneous events cannot cycle.
    """
    chosen = -1
    best = end
    for j in range(k if full else len(order)):
        if j < k:
            sign = np.sign(state[_SLOPE, j])
            distance, speed = -sign * fit[j], -sign * drift[j]
            real = distance * state[_NORM, j] > noise
        else:
            distance = abs(state[_BASE, j])
            speed = state[_COST, j] - np.copysign(1.0, state[_BASE, j]) * state[_SLOPE, j]
            real = distance > noise * state[_NORM, j]
        if distance >= best * _TIE * speed and real and not state[_BLOCKED, j]:
            when = now if distance >= now * _TIE * speed else distance / speed
            if when > best or (when == best and chosen >= 0 and order[j] < order[chosen]):
                chosen, best = j, when
    return chosen, best


@jit
def _first_violation(order: Array, state: Array, coef: Array, t: float, noise: float) -> int:
    """The place of the lowest column that breaks the optimality conditions at t, or −1.

    Between nearly identical columns the path turns faster than t can resolve, and an event may be missed.
    """
    chosen = -1
    for j in range(len(coef)):
        noise += _ROUNDING * abs(coef[j]) * state[_NORM, j]
    for j in range(len(order)):
        if j < len(coef):
            excess = -coef[j] * np.sign(state[_SLOPE, j]) * state[_NORM, j]
        else:
            correlation = abs(state[_BASE, j] + t * state[_SLOPE, j])
            excess = (correlation - t / _TIE * state[_COST, j]) / state[_NORM, j]
        if excess > noise and not state[_BLOCKED, j] and (chosen < 0 or order[j] < order[chosen]):
            chosen = j
    return chosen


@jit
def homotopy(
    design: Array,
    target: Array,
    gram: Array,
    squares: Array,
    costs: Array,
    thresholds: Array,
    since: Position,
    out: Array,
) -> Position:
    """Write the solution for each of the descending `thresholds` into the zeroed rows of `out`.

    `gram` may be empty, and `squares` holds the squared norms of the columns. The path goes on from `since`,
    whose active columns must come first in `design`. Returns where it ends.
    """
    m, p = design.shape
    most = min(m, p)
    start = 2 if len(gram) else 2 + m
    rows = np.empty((most, start + (p if len(gram) else most)))
    order = np.empty(p, np.int64)
    state = np.zeros((6, p))
    k = len(since.active)
    # The residual is unexplained + t·shrinkage.
    unexplained = target.copy()
    shrinkage = np.zeros(m)
    for i in range(k):
        for j in range(start + k):
            rows[i, j] = since.rows[i, j]
        add_scaled(unexplained, -rows[i, 0], rows[i, 2:start])
        add_scaled(shrinkage, rows[i, 1], rows[i, 2:start])
    add_rows(state[_BASE], unexplained, design, np.int64(0))
    if k:
        add_rows(state[_SLOPE], shrinkage, design, np.int64(0))
    for i in range(k):
        state[_BASE, i] = 0.0
        state[_SLOPE, i] = since.bounds[i]
    for j in range(p):
        order[j] = j
        state[_NORM, j] = squares[j] ** 0.5
        state[_COST, j] = costs[j]
    noise = _ROUNDING * dot(target, target) ** 0.5
    # The active coefficients are fit − t·drift.
    fit, drift = np.empty(most), np.empty(most)
    done = 0
    repairs = 0
    now = since.threshold
    for _ in range(100 * (most + 10)):
        for i in range(k - 1, -1, -1):
            own_fit = rows[i, 0]
            own_drift = rows[i, 1]
            inverse = 1 / rows[i, start + i]
            for r in range(np.uintp(i + 1), np.uintp(k)):
                own_fit -= rows[i, np.uintp(start) + r] * fit[r]
                own_drift -= rows[i, np.uintp(start) + r] * drift[r]
            fit[i], drift[i] = own_fit * inverse, own_drift * inverse
        j, now = _next_event(order, state, fit, drift, k, k == most, now, thresholds[-1], noise)
        while done < len(thresholds) and thresholds[done] >= now:
            # Solving afresh avoids the cancellation in fit − t·drift.
            coef = fit[:k]
            for i in range(k - 1, -1, -1):
                known = dot(rows[i, start + i + 1 : start + k], coef[i + 1 :])
                coef[i] = (rows[i, 0] - thresholds[done] * rows[i, 1] - known) / rows[i, start + i]
            violation = _first_violation(order, state, coef, thresholds[done], noise)
            if violation >= 0 and (violation < k or k < most) and repairs < 10 * most:
                j = violation
                now = thresholds[done]
                repairs += 1
                break
            for i in range(k):
                # At its own threshold a coefficient is zero, and anything else is rounding error.
                if coef[i] * np.sign(state[_SLOPE, i]) > noise / state[_NORM, i]:
                    out[done, order[i]] = coef[i]
            done += 1
        if j < 0:
            break
        if j >= k:
            _swap(k, j, order, state, rows[: k if len(gram) else 0], start)
            bound = np.sign(state[_BASE, k] + now * state[_SLOPE, k]) * state[_COST, k]
            if _new_row(design, target, gram, order, state, rows, k, start):
                rows[k, 1] = (bound - state[_SLOPE, k]) / rows[k, start + k]
                _apply_row(design, order, rows[k], state, k, start, 1.0)
                state[_BASE, k] = 0.0
                state[_SLOPE, k] = bound
                k += 1
            else:
                state[_BLOCKED, k] = 1.0
        else:
            k -= 1
            for i in range(k + 1):
                _move_to_end(rows[i, start + j : start + k + 1])
            end = rows.shape[1] if len(gram) else start + k + 1
            for i in range(j, k):
                _swap(i, i + 1, order, state, rows[:0], start)
                rotate(rows[i, :end], rows[i + 1, :end], start + i)
            _apply_row(design, order, rows[k], state, k, start, -1.0)
            for i in range(p):
                state[_BLOCKED, i] = 0.0
    return Position(thresholds[-1], order[:k], state[_SLOPE, :k], rows)
