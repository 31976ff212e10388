"""The exact lasso path, for ½‖b − Aθ‖² + t‖θ‖₁ as t falls.

With the active columns factored as QT, each row of `rows` belongs to one column q of Q and holds

    [ qᵀA, with the active columns first | qᵀb | that entry of T⁻ᵀ·signs | q itself ]

so one Givens rotation keeps all four up to date when a column leaves. Given a well-conditioned Gram matrix
we never need q, and leave it out. Between events the correlations are `base + t·slope`.
"""

from typing import Any

import numpy as np

from bayesreg.arrays import EPS, Array
from bayesreg.compiled import jit
from bayesreg.linalg.vectors import add_scaled, dot, rotate, solve_upper

_BASE, _SLOPE, _NORM, _BLOCKED = range(4)
_ROUNDING = 8 * EPS
_TIE = 1 - 1e-12


@jit
def _swap(i: int, j: int, order: Array, state: Array, rows: Array) -> None:
    order[i], order[j] = order[j], order[i]
    for r in range(len(state)):
        state[r, i], state[r, j] = state[r, j], state[r, i]
    for r in range(len(rows)):
        rows[r, i], rows[r, j] = rows[r, j], rows[r, i]


@jit
def _remove_known_parts(x: Array, rows: Array, k: int, start: int) -> None:
    """x −= rows[:k, k] @ rows[:k, start:], four rows at a time to spare loads and stores of x."""
    for r in range(0, k - 3, 4):
        first, second, third, fourth = (
            rows[r, start:],
            rows[r + 1, start:],
            rows[r + 2, start:],
            rows[r + 3, start:],
        )
        a, b, c, d = rows[r, k], rows[r + 1, k], rows[r + 2, k], rows[r + 3, k]
        for j in range(len(x)):
            x[j] -= a * first[j] + b * second[j] + c * third[j] + d * fourth[j]
    for r in range(k - k % 4, k):
        add_scaled(x, -rows[r, k], rows[r, start:])


@jit
def _new_row(
    design: Array, target: Array, gram: Array, order: Array, state: Array, rows: Array, k: int
) -> bool:
    """Fill rows[k] for the column in place k. False if the active columns already span it."""
    p, row, column = len(order), rows[k], order[k]
    rest, unit = row[k:p], row[p + 2 :]
    if len(gram):
        for j in range(k, p):
            row[j] = gram[column, order[j]]
        _remove_known_parts(rest, rows, k, k)
        length = max(row[k], 0.0) ** 0.5
        row[p] = state[_BASE, k]
    else:
        for i in range(len(unit)):
            unit[i] = design[i, column]
        _remove_known_parts(unit, rows, k, p + 2)
        # Gram-Schmidt needs a second pass to stay orthogonal.
        for r in range(k):
            overlap = dot(unit, rows[r, p + 2 :])
            add_scaled(unit, -overlap, rows[r, p + 2 :])
            rows[r, k] += overlap
        length = dot(unit, unit) ** 0.5
        products = np.dot(unit, design)
        for j in range(k, p):
            row[j] = products[order[j]]
        row[p] = dot(unit, target)
    if not length > 8 * _ROUNDING * state[_NORM, k]:
        return False
    row[p + 1] = 0.0
    scaled, inverse = row[k:], 1 / length
    for j in range(len(scaled)):
        scaled[j] *= inverse
    for j in range(k):
        row[j] = 0.0
    row[k] = length
    return True


@jit
def _apply_row(row: Array, state: Array, k: int, direction: float) -> None:
    """Bring a row into the correlations (direction 1) or take it out (−1)."""
    p: int = state.shape[1]
    add_scaled(state[_BASE, k:], -direction * row[p], row[k:p])
    add_scaled(state[_SLOPE, k:], direction * row[p + 1], row[k:p])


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
    chosen, best = -1, end
    for j in range(k if full else len(order)):
        if j < k:
            sign = np.sign(state[_SLOPE, j])
            distance, speed = -sign * fit[j], -sign * drift[j]
            real = distance * state[_NORM, j] > noise
        else:
            distance = abs(state[_BASE, j])
            speed = 1.0 - np.copysign(1.0, state[_BASE, j]) * state[_SLOPE, j]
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
            excess = -coef[j] * state[_SLOPE, j] * state[_NORM, j]
        else:
            excess = (abs(state[_BASE, j] + t * state[_SLOPE, j]) - t / _TIE) / state[_NORM, j]
        if excess > noise and not state[_BLOCKED, j] and (chosen < 0 or order[j] < order[chosen]):
            chosen = j
    return chosen


@jit
def homotopy(
    design: Array, target: Array, gram: Array, squares: Array, thresholds: Array, out: Array
) -> None:
    """Write the solution for each of the descending `thresholds` into the zeroed rows of `out`.

    `gram` may be empty, and `squares` holds the squared norms of the columns.
    """
    m, p = design.shape
    most = min(m, p)
    rows = np.empty((most, p + 2 + (0 if len(gram) else m)))
    order, state = np.empty(p, np.int64), np.empty((4, p))
    correlations = np.dot(target, design)
    for j in range(p):
        order[j] = j
        state[_BASE, j], state[_NORM, j] = correlations[j], squares[j] ** 0.5
        state[_SLOPE, j] = state[_BLOCKED, j] = 0.0
    noise = _ROUNDING * dot(target, target) ** 0.5
    # The active coefficients are fit − t·drift.
    fit, drift = np.empty(most), np.empty(most)
    k: Any = np.int64(0)  # A plain 0 would have each helper compiled twice, once for the literal.
    done, repairs, now = 0, 0, np.inf
    for _ in range(100 * (most + 10)):
        for i in range(k - 1, -1, -1):
            above, later_fit, later_drift = rows[i, i + 1 : k], fit[i + 1 :], drift[i + 1 :]
            own_fit, own_drift, inverse = rows[i, p], rows[i, p + 1], 1 / rows[i, i]
            for r in range(len(above)):
                own_fit -= above[r] * later_fit[r]
                own_drift -= above[r] * later_drift[r]
            fit[i], drift[i] = own_fit * inverse, own_drift * inverse
        j, now = _next_event(order, state, fit, drift, k, k == most, now, thresholds[-1], noise)
        while done < len(thresholds) and thresholds[done] >= now:
            # Solving afresh avoids the cancellation in fit − t·drift.
            coef = fit[:k]
            for i in range(k):
                coef[i] = rows[i, p] - thresholds[done] * rows[i, p + 1]
            solve_upper(rows, coef)
            violation = _first_violation(order, state, coef, thresholds[done], noise)
            if violation >= 0 and (violation < k or k < most) and repairs < 10 * most:
                j, now, repairs = violation, thresholds[done], repairs + 1
                break
            for i in range(k):
                # At its own threshold a coefficient is zero, and anything else is rounding error.
                if coef[i] * state[_SLOPE, i] > noise / state[_NORM, i]:
                    out[done, order[i]] = coef[i]
            done += 1
        if j < 0:
            break
        if j >= k:
            _swap(k, j, order, state, rows[:k])
            sign = np.sign(state[_BASE, k] + now * state[_SLOPE, k])
            if _new_row(design, target, gram, order, state, rows, k):
                rows[k, p + 1] = (sign - state[_SLOPE, k]) / rows[k, k]
                _apply_row(rows[k], state, k, 1.0)
                state[_BASE, k], state[_SLOPE, k] = 0.0, sign
                k += 1
            else:
                state[_BLOCKED, k] = 1.0
        else:
            k -= 1
            for i in range(j, k):
                _swap(i, i + 1, order, state, rows[: i + 2])
                rotate(rows[i, i:], rows[i + 1, i:])
            _apply_row(rows[k], state, k, -1.0)
            for i in range(p):
                state[_BLOCKED, i] = 0.0
