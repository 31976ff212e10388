"""From one local minimum to a better one for q < 1, by adding, dropping and swapping single columns.

Each move is judged with all the other coefficients refitted, which a Gauss-Jordan tableau makes cheap.
With H the Gram matrix of the k columns in use, its rows are

    H⁻¹·[ their products with every column | with the target | I ]

Rounding error builds up in it, so its answer is only a proposal, for the caller to check and polish.
"""

from typing import NamedTuple

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import jit
from bayesreg.linalg.blas import cholesky, cholesky_inverse
from bayesreg.linalg.vectors import add_rows, add_scaled, dot
from bayesreg.solvers.descent import Setting, support_products
from bayesreg.solvers.prox import power, prox

# The share of a column's square that must lie outside the span of the others.
_INDEPENDENT = 1e-12
# The search goes uphill for this many moves before it gives up. A column that moved rests as long.
_PATIENCE = 3
_ACCURACY = 1e-6


class _Tableau(NamedTuple):
    """After least squares on `support`, `free` is what is left of each column's square, and `base` of its
    product with the target. The last entry of `base` is the RSS."""

    rows: Array
    support: Array
    free: Array
    base: Array


@jit
def _fill(setting: Setting, target: Array, tableau: _Tableau, k: int) -> bool:
    design, columns, squares, gram = setting.design, setting.columns, setting.squares, setting.gram
    rows, support, free, base = tableau
    p = len(squares)
    upper = support_products(setting, support[:k])
    if k and not cholesky(upper, _INDEPENDENT):
        return False
    inverse = np.empty((k, k))
    cholesky_inverse(upper, inverse)
    products = gram[support[:k]] if len(gram) else np.dot(columns[support[:k]], design)
    solved, correlations = np.dot(inverse, products), np.dot(target, design)
    base[p] = dot(target, target)
    aims = correlations[support[:k]]
    for j in range(p):
        free[j], base[j] = squares[j], correlations[j]
    for i in range(k):
        row = rows[i]
        own = products[i]
        shares = solved[i]
        for j in range(p):
            row[j] = shares[j]
            free[j] -= own[j] * shares[j]
        row[p] = dot(inverse[i], aims)
        for j in range(k):
            row[p + 1 + j] = inverse[i, j]
        add_scaled(base, -aims[i], row)
    return True


@jit
def _add(setting: Setting, tableau: _Tableau, k: int, column: int) -> None:
    design, columns, gram = setting.design, setting.columns, setting.gram
    rows, support, free, base = tableau
    p = len(free)
    pivot = free[column]
    products = gram[column] if len(gram) else np.dot(columns[column], design)
    new = rows[k, : p + k + 2]
    new[p:] = 0.0
    weights = np.empty(k)
    inverse = 1 / pivot
    for j in range(p):
        new[j] = products[j] * inverse
    for i in range(k):
        rows[i, p + k + 1] = 0.0
        weights[i] = -products[support[i]] * inverse
    add_rows(new, weights, rows, np.int64(0))
    new[p] = base[column] * inverse
    new[-1] = inverse
    support[k] = column
    for i in range(k):
        add_scaled(rows[i, : len(new)], -rows[i, column], new)
    add_scaled(base, -base[column], new)
    for j in range(p):
        free[j] -= pivot * new[j] ** 2


@jit
def _drop(tableau: _Tableau, k: int, place: int) -> None:
    """The last of the k columns in use takes over the place."""
    rows, support, free, base = tableau
    p = len(free)
    old = rows[place, : p + k + 1]
    last = rows[k - 1]
    share = 1 / old[p + 1 + place]
    add_scaled(base, share * old[p], old)
    for j in range(p):
        free[j] += share * old[j] ** 2
    for i in range(k):
        if i != place:
            add_scaled(rows[i, : len(old)], -share * rows[i, p + 1 + place], old)
            rows[i, p + 1 + place] = rows[i, p + k]
    for j in range(len(old)):
        old[j] = last[j]
    support[place] = support[k - 1]


@jit
def _refit(
    tableau: _Tableau, k: int, q: float, weight: float, coef: Array, correlations: Array
) -> tuple[int, float]:
    """Replace each penalty by its tangent and solve, until that settles. Returns the new k and objective."""
    rows, support, base = tableau.rows, tableau.support, tableau.base
    p = len(coef)
    slopes = np.empty(k)
    goal = np.empty(k)
    value = np.inf
    for _ in range(k + 100):
        for i in range(k):
            slopes[i] = weight * q * power(abs(coef[support[i]]), q) / coef[support[i]]
        length = 1.0
        crossing = -1
        before = value
        value = 0.5 * base[p]
        for i in range(k):
            shrinkage = 0.0
            for j in range(np.uintp(k)):
                shrinkage += slopes[j] * rows[i, np.uintp(p + 1) + j]
            now = coef[support[i]]
            goal[i] = rows[i, p] - shrinkage
            value += 0.5 * slopes[i] * shrinkage + weight * power(abs(goal[i]), q)
            if goal[i] * now <= 0.0 and now / (now - goal[i]) <= length:
                length = now / (now - goal[i])
                crossing = i
        for i in range(k):
            coef[support[i]] += length * (goal[i] - coef[support[i]])
        if crossing >= 0:
            coef[support[crossing]], value = 0.0, np.inf
            _drop(tableau, k, crossing)
            k -= 1
        elif not before - value > _ACCURACY * value:
            break
    for j in range(p):
        correlations[j] = base[j]
    add_rows(correlations, slopes[:k], rows, np.int64(0))
    return k, value


@jit
def _best_move(
    setting: Setting,
    tableau: _Tableau,
    k: int,
    coef: Array,
    correlations: Array,
    floors: Array,
    resting: Array,
) -> tuple[int, int, float]:
    """The place to empty and the column to add, each −1 for none, and the new coefficient.

    A column that enters pays a penalty of at least its `floors`, which rules out most without solving.
    """
    squares, q, weight = setting.squares, setting.q, setting.weight
    rows, support, free = tableau.rows, tableau.support, tableau.free
    p = len(coef)
    lowest = np.inf
    move = (-1, -1, 0.0)
    for place in range(-1, k):
        row = correlations
        share = 0.0
        shift = 0.0
        cost = 0.0
        if place >= 0:
            if resting[support[place]]:
                continue
            own = coef[support[place]]
            row = rows[place]
            share = 1 / row[p + 1 + place]
            shift = share * own
            cost = 0.5 * share * own**2 - (1 - q) * weight * power(abs(own), q)
            if cost < lowest:
                lowest = cost
                move = (place, -1, 0.0)
        elif k == len(rows):
            continue
        needed = max(cost - lowest, 0.0)
        hopeful = False
        for j in range(p):
            correlation = correlations[j] + shift * row[j]
            square = free[j] + share * row[j] ** 2
            hopeful |= correlation**2 > 2 * abs(square) * (needed + floors[j])
        if not hopeful:
            continue
        for j in range(p):
            correlation = correlations[j] + shift * row[j]
            square = free[j] + share * row[j] ** 2
            if correlation**2 > 2 * square * (needed + floors[j]) and square > _INDEPENDENT * squares[j]:
                value = prox(correlation / square, weight / square, q)
                gain = value * (correlation - 0.5 * square * value) - weight * power(abs(value), q)
                if gain > needed:
                    needed = gain
                    lowest = cost - gain
                    move = (place, j, value)
    return move


@jit
def exchange(setting: Setting, target: Array, least_penalties: Array, best: Array) -> None:
    """Overwrite `best` with the lowest point seen on a walk from it."""
    p = len(best)
    most = min(len(best), len(target))
    start = np.flatnonzero(best)
    k = len(start)
    if k > most:
        return
    tableau = _Tableau(np.empty((most, p + 1 + most)), np.empty(most, np.int64), np.empty(p), np.empty(p + 1))
    for i in range(k):
        tableau.support[i] = start[i]
    if not _fill(setting, target, tableau, k):
        return
    coef = best.copy()
    correlations = np.empty(p)
    floors = np.empty(p)
    resting = np.zeros(p, np.int64)
    lowest = np.inf
    stalled = 0
    for _ in range(10 * most + 10):
        k, value = _refit(tableau, k, setting.q, setting.weight, coef, correlations)
        stalled += 1
        if value < lowest * (1 - 10 * _ACCURACY):
            lowest, stalled = value, 0
            for j in range(p):
                best[j] = coef[j]
        if stalled == _PATIENCE:
            return
        for j in range(p):
            resting[j] = max(resting[j] - 1, 0)
            floors[j] = np.inf if resting[j] or coef[j] != 0.0 else least_penalties[j]
        place, column, size = _best_move(setting, tableau, k, coef, correlations, floors, resting)
        if place >= 0:
            coef[tableau.support[place]] = 0.0
            resting[tableau.support[place]] = _PATIENCE
            _drop(tableau, k, place)
            k -= 1
        if column >= 0:
            coef[column], resting[column] = size, _PATIENCE
            _add(setting, tableau, k, column)
            k += 1
