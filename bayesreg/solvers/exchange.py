"""From one local minimum to a better one for q < 1, by adding, dropping and swapping single columns.

Each move is judged with all the other coefficients refitted, which a Gauss-Jordan tableau makes cheap.
With H the Gram matrix of the k columns in use, its rows are

    H⁻¹·[ their products with every column | with the target | I ]

Rounding error builds up in it, so its answer is only a proposal, for the caller to check and polish.
"""

from typing import Any, NamedTuple

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import jit
from bayesreg.linalg.blas import cholesky, cholesky_solve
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
    design, columns, squares, gram, _, _ = setting
    rows, support, free, base = tableau
    p, upper = len(squares), support_products(setting, support[:k])
    if k and not cholesky(upper, _INDEPENDENT):
        return False
    inverse = np.zeros((k, k))
    for i in range(k):
        inverse[i, i] = 1.0
        cholesky_solve(upper, inverse[i])
    products = gram[support[:k]] if len(gram) else np.dot(columns[support[:k]], design)
    solved, pulls = np.dot(inverse, products), np.dot(target, design)
    base[p], aims = dot(target, target), pulls[support[:k]]
    for j in range(p):
        free[j], base[j] = squares[j], pulls[j]
    for i in range(k):
        row, own, shares = rows[i], products[i], solved[i]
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
    design, columns, _, gram, _, _ = setting
    rows, support, free, base = tableau
    p, pivot = len(free), free[column]
    products = gram[column] if len(gram) else np.dot(columns[column], design)
    new = rows[k, : p + k + 2]
    new[p:] = 0.0
    weights = np.empty(k)
    for j in range(p):
        new[j] = products[j] / pivot
    for i in range(k):
        rows[i, p + k + 1], weights[i] = 0.0, -products[support[i]] / pivot
    add_rows(new, weights, rows, np.int64(0))
    new[p], new[-1], support[k] = base[column] / pivot, 1 / pivot, column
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
    old, last = rows[place, : p + k + 1], rows[k - 1]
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
    tableau: _Tableau, k: int, q: float, weight: float, coef: Array, pulls: Array
) -> tuple[int, float]:
    """Replace each penalty by its tangent and solve, until that settles. Returns the new k and objective."""
    rows, support, _, base = tableau
    p, rates, goal, value = len(coef), np.empty(k), np.empty(k), np.inf
    for _ in range(k + 100):
        for i in range(k):
            rates[i] = weight * q * power(abs(coef[support[i]]), q) / coef[support[i]]
        length, crossing, before, value = 1.0, -1, value, 0.5 * base[p]
        for i in range(k):
            shrinkage, now = dot(rates[:k], rows[i, p + 1 :]), coef[support[i]]
            goal[i] = rows[i, p] - shrinkage
            value += 0.5 * rates[i] * shrinkage + weight * power(abs(goal[i]), q)
            if goal[i] * now <= 0.0 and now / (now - goal[i]) <= length:
                length, crossing = now / (now - goal[i]), i
        for i in range(k):
            coef[support[i]] += length * (goal[i] - coef[support[i]])
        if crossing >= 0:
            coef[support[crossing]], value = 0.0, np.inf
            _drop(tableau, k, crossing)
            k -= 1
        elif not before - value > _ACCURACY * value:
            break
    for j in range(p):
        pulls[j] = base[j]
    add_rows(pulls, rates[:k], rows, np.int64(0))
    return k, value


@jit
def _best_move(
    setting: Setting, tableau: _Tableau, k: int, coef: Array, pulls: Array, floors: Array, resting: Array
) -> tuple[int, int, float]:
    """The place to empty and the column to add, each −1 for none, and the new coefficient.

    A column that enters pays a penalty of at least its `floors`, which rules out most without solving.
    """
    _, _, squares, _, q, weight = setting
    rows, support, free, _ = tableau
    p, lowest, move = len(coef), np.inf, (-1, -1, 0.0)
    for place in range(-1, k):
        row, share, shift, cost = pulls, 0.0, 0.0, 0.0
        if place >= 0:
            if resting[support[place]]:
                continue
            own, row = coef[support[place]], rows[place]
            share = 1 / row[p + 1 + place]
            shift, cost = share * own, 0.5 * share * own**2 - (1 - q) * weight * power(abs(own), q)
            if cost < lowest:
                lowest, move = cost, (place, -1, 0.0)
        elif k == len(rows):
            continue
        needed, hopeful = max(cost - lowest, 0.0), 0
        for j in range(p):
            pull, square = pulls[j] + shift * row[j], free[j] + share * row[j] ** 2
            hopeful += pull**2 > 2 * abs(square) * (needed + floors[j])
        for j in range(p if hopeful else 0):
            pull, square = pulls[j] + shift * row[j], free[j] + share * row[j] ** 2
            if pull**2 > 2 * square * (needed + floors[j]) and square > _INDEPENDENT * squares[j]:
                value = prox(pull / square, weight / square, q)
                gain = value * (pull - 0.5 * square * value) - weight * power(abs(value), q)
                if gain > needed:
                    needed, lowest, move = gain, cost - gain, (place, j, value)
    return move


@jit
def exchange(setting: Setting, target: Array, least_penalties: Array, best: Array) -> None:
    """Overwrite `best` with the lowest point seen on a walk from it."""
    p, most, start = len(best), min(len(best), len(target)), np.flatnonzero(best)
    k: Any = len(start)
    if k > most:
        return
    tableau = _Tableau(np.empty((most, p + 1 + most)), np.empty(most, np.int64), np.empty(p), np.empty(p + 1))
    for i in range(k):
        tableau.support[i] = start[i]
    if not _fill(setting, target, tableau, k):
        return
    coef, pulls, floors, resting = best.copy(), np.empty(p), np.empty(p), np.zeros(p, np.int64)
    lowest, stalled = np.inf, 0
    for _ in range(10 * most + 10):
        k, value = _refit(tableau, k, setting[4], setting[5], coef, pulls)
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
        place, column, size = _best_move(setting, tableau, k, coef, pulls, floors, resting)
        if place >= 0:
            coef[tableau.support[place]], resting[tableau.support[place]] = 0.0, _PATIENCE
            _drop(tableau, k, place)
            k -= 1
        if column >= 0:
            coef[column], resting[column] = size, _PATIENCE
            _add(setting, tableau, k, column)
            k += 1
