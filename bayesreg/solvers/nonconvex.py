"""The MAP for q < 1. Zero is a local minimum in every coordinate, so we search among many."""

from itertools import product

import numpy as np

from bayesreg.arrays import Array
from bayesreg.compiled import jit
from bayesreg.data.summary import Factor
from bayesreg.linalg.blas import cholesky, products
from bayesreg.linalg.vectors import add_scaled, dot, solve_upper, solve_upper_transposed
from bayesreg.solvers.coordinate import objective, sweep
from bayesreg.solvers.lasso import lasso
from bayesreg.solvers.prox import power, prox

_ALL_SUPPORTS_UP_TO = 6
_LASSO_COLUMNS = 400
_MOVES_TRIED = 3
# Candidates are compared at this relative accuracy; only the winner is polished.
_ROUGH = 1e-6

# design, its transpose, the squared norms of its columns, its Gram matrix or an empty one, q, weight
Setting = tuple[Array, Array, Array, Array, float, float]


def entry_pull(q: float, weight: float, squares: Array) -> Array:
    """The correlation above which a coefficient at zero does better to jump."""
    return (2 - q) / (2 - 2 * q) * (2 * weight * (1 - q)) ** (1 / (2 - q)) * squares ** ((1 - q) / (2 - q))


@jit
def _products(setting: Setting, support: Array) -> Array:
    """The upper triangle of the products of the columns in `support` with each other."""
    _, columns, _, gram, _, _ = setting
    result = np.zeros((len(support), len(support)))
    if len(gram):
        for i in range(len(support)):
            for j in range(i, len(support)):
                result[i, j] = gram[support[i], support[j]]
    elif len(support):
        products(columns[support], True, 0.0, result)
    return result


@jit
def _newton_step(setting: Setting, coef: Array, errors: Array) -> None:
    """Improve the non-zero coefficients together, which coordinate descent does slowly if they correlate."""
    _, columns, _, _, q, weight = setting
    support = np.flatnonzero(coef)
    if len(support) < 2:
        return
    bare, step = _products(setting, support), np.empty(len(support))
    # Where the Hessian is indefinite, fall back on bounds from above: first the tangent, then a parabola.
    for bend in (q - 1.0, 0.0, 1e-3):
        hessian = bare.copy()
        for i, j in enumerate(support):
            rate = weight * q * power(abs(coef[j]), q) / coef[j]
            step[i] = dot(columns[j], errors) - rate
            hessian[i, i] += bend * rate / coef[j]
        if cholesky(hessian, 1e-14):
            break
    else:
        return
    solve_upper_transposed(hessian, step)
    solve_upper(hessian, step)
    # The tangent bounds the penalty only up to the first change of sign.
    crossing = 1.0
    for i, j in enumerate(support):
        if step[i] * coef[j] < 0.0:
            crossing = min(crossing, -coef[j] / step[i])
    before = objective(q, weight, coef, errors)
    for length in (1.0, crossing, 0.3 * crossing):
        trial, trial_errors = coef.copy(), errors.copy()
        for i, j in enumerate(support):
            value = coef[j] + length * step[i]
            trial[j] = value if value / coef[j] > 1e-12 else 0.0
            add_scaled(trial_errors, coef[j] - trial[j], columns[j])
        if objective(q, weight, trial, trial_errors) <= before * (1.0 + 1e-14):
            coef[:], errors[:] = trial, trial_errors
            return


@jit
def _settle(setting: Setting, target: Array, coef: Array, errors: Array, accuracy: float) -> float:
    """Minimise over the non-zero coefficients, some of which may drop out. Returns the objective."""
    _, columns, squares, _, q, weight = setting
    errors[:] = target
    for j in np.flatnonzero(coef):
        add_scaled(errors, -coef[j], columns[j])
    tolerance = accuracy * objective(q, weight, coef, errors) + 1e-28 * dot(target, target)
    for step in range(2000):
        if sweep(columns, squares, np.flatnonzero(coef), q, weight, coef, errors) <= tolerance:
            break
        if step % 2:
            _newton_step(setting, coef, errors)
    return objective(q, weight, coef, errors)


@jit
def _descend(
    setting: Setting, target: Array, entry: Array, coef: Array, errors: Array, accuracy: float
) -> float:
    """Go down to a point that no change of one coefficient improves, and return its objective."""
    design, columns, squares, _, q, weight = setting
    entering, value = np.empty(len(coef), np.int64), np.inf
    for _ in range(1000):
        value = _settle(setting, target, coef, errors, accuracy)
        # The strongest enters first, and then only those near it: the rest may be just its echo.
        excess, strongest, count = np.dot(errors, design), 0, 1
        for j in range(len(coef)):
            excess[j] = abs(excess[j]) / entry[j] if coef[j] == 0.0 else 0.0
            if excess[j] > excess[strongest]:
                strongest = j
        entering[0] = strongest
        for j in range(len(coef)):
            if excess[j] > max(1.0, 0.7 * excess[strongest]) and j != strongest:
                entering[count], count = j, count + 1
        if (
            excess[strongest] <= 1.0
            or sweep(columns, squares, entering[:count], q, weight, coef, errors) == 0.0
        ):
            break
    return value


@jit
def _moves(setting: Setting, coef: Array, errors: Array) -> Array:
    """The most promising points with one coefficient fewer or more, and the others refitted."""
    design, columns, squares, gram, q, _ = setting
    support, p = np.flatnonzero(coef), len(coef)
    k = len(support)
    upper = _products(setting, support)
    if k == 0 or not cholesky(upper, 1e-14):
        return np.empty((0, p))
    # For a column in the support this becomes U⁻ᵀ·(its unit vector); for the rest, U⁻ᵀ·(its products).
    shadows, pulls = gram[support] if len(gram) else np.dot(columns[support], design), np.dot(errors, design)
    for i in range(k):
        shadows[:, support[i]] = 0.0
        shadows[i, support[i]] = 1.0
    inverse, lengths = np.eye(k), np.zeros(p)
    for i in range(k):
        solve_upper(upper, inverse[i, : i + 1])
    shadows = np.dot(inverse, shadows)
    for shadow in shadows:
        for j in range(p):
            lengths[j] += shadow[j] ** 2
    # Each kind of move is ranked by what it gains in fit against what it pays in penalty.
    promise, values = np.zeros((2, p)), np.zeros(p)
    for j in range(p):
        free = squares[j] - lengths[j]
        if coef[j] != 0.0:
            promise[0, j] = power(abs(coef[j]), q) * lengths[j] / coef[j] ** 2
        elif free > 1e-12 * squares[j] and pulls[j] != 0.0:
            values[j] = pulls[j] / free
            promise[1, j] = pulls[j] * values[j] / power(abs(values[j]), q)
    moves, count = np.empty((2 * _MOVES_TRIED, p)), 0
    for attempt in range(2 * _MOVES_TRIED):
        kind = attempt % 2
        j = int(np.argmax(promise[kind]))
        if promise[kind, j] > 0.0:
            promise[kind, j] = 0.0
            response = shadows[:, j].copy()
            solve_upper(upper, response)
            moves[count] = coef
            for i in range(k):
                moves[count, support[i]] -= response[i] * (values[j] if kind else coef[j] / lengths[j])
            moves[count, j] = values[j]
            count += 1
    return moves[:count]


@jit
def _search(setting: Setting, target: Array, entry: Array, starts: Array, best: Array) -> float:
    """Leave the best point found in `best`, and return how far one more sweep would move the fit."""
    _, columns, squares, _, q, weight = setting
    lowest, errors = np.inf, np.empty(len(target))
    for start in starts:
        value = _descend(setting, target, entry, start, errors, _ROUGH)
        if value < lowest:
            lowest, best[:] = value, start
    for _ in range(10 * len(best)):
        _settle(setting, target, best, errors, _ROUGH)
        before, origin = lowest, best.copy()
        for trial in _moves(setting, best, errors):
            # Carry along what earlier moves of this round have gained.
            for j in range(len(best)):
                if trial[j] != 0.0 or origin[j] == 0.0:
                    trial[j] = 0.0 if origin[j] != 0.0 and best[j] == 0.0 else trial[j] + best[j] - origin[j]
            value = _settle(setting, target, trial, errors, _ROUGH)
            if value < lowest * (1.0 - 10 * _ROUGH):
                lowest, best[:] = value, trial
        if lowest == before:
            break
        lowest = _descend(setting, target, entry, best, errors, _ROUGH)
    _descend(setting, target, entry, best, errors, 1e-20)
    largest = 0.0
    for j in range(len(best)):
        if squares[j] > 0.0:
            value = prox(best[j] + dot(columns[j], errors) / squares[j], weight / squares[j], q)
            largest = max(largest, squares[j] * (value - best[j]) ** 2)
    return largest


def _least_squares_on_each_support(factor: Factor) -> Array:
    masks = np.array(list(product([0.0, 1.0], repeat=factor.design.shape[1])))
    gram = factor.design.T @ factor.design
    systems = gram * masks[:, None, :] * masks[:, :, None] + np.diag(1e-12 * gram.diagonal() + 1e-300)
    return np.linalg.solve(systems, (masks * (factor.target @ factor.design))[..., None])[..., 0]


def _lasso_starts(factor: Factor, entry: Array, thresholds: Array) -> Array:
    """Lassos on the strongest columns, scaled so that at threshold 1 each enters where it would under L_q."""
    chosen = np.arange(len(entry))
    if len(chosen) > _LASSO_COLUMNS:
        strength = np.abs(factor.target @ factor.design) / entry
        chosen = np.sort(np.argpartition(-strength, _LASSO_COLUMNS)[:_LASSO_COLUMNS])
        gram = None if factor.gram is None else factor.gram[chosen].take(chosen, axis=1)
        factor = Factor(factor.design.take(chosen, axis=1), factor.target, 0.0, gram)
    starts = np.zeros((len(thresholds), len(entry)))
    starts[:, chosen] = lasso(factor.scaled(1 / entry[chosen]), 2 * thresholds) / entry[chosen]
    return starts


def nonconvex(factor: Factor, q: float, lams: Array) -> tuple[Array, Array]:
    """For each λ the best local minimum found, and its squared distance from a fixed point.

    It starts from the previous λ or zero, and from a lasso or, with few columns, from every support. Then
    it adds and drops single columns for as long as that helps.
    """
    factor = factor.dense()
    design, squares = np.ascontiguousarray(factor.design), factor.squares
    p, columns = len(squares), np.ascontiguousarray(factor.design.T)
    gram = np.empty((0, 0)) if factor.gram is None else factor.gram
    entry = entry_pull(q, lams[0] / 2, np.where(squares > 0, squares, np.inf))
    relative = (lams / lams[0]) ** (1 / (2 - q))
    if p <= _ALL_SUPPORTS_UP_TO:
        starts = np.broadcast_to(_least_squares_on_each_support(factor), (len(lams), 2**p, p))
    else:
        starts = _lasso_starts(factor, entry, relative / 2)[:, None]
    path, moved = np.zeros((len(lams), p)), np.zeros(len(lams))
    for i, lam in enumerate(lams):
        setting = (design, columns, squares, gram, q, lam / 2)
        here = np.concatenate([starts[i], path[None, max(i - 1, 0)]])
        moved[i] = _search(setting, factor.target, entry * relative[i], here, path[i])
    return path, moved / (factor.total or 1.0)


def separable(factor: Factor) -> bool:
    """Whether the columns are orthogonal, so that the scalar proximal step proves a global optimum."""
    used = np.flatnonzero(factor.squares)
    if len(used) > factor.design.shape[0]:
        return False
    first = used[:1]
    for chosen in (first, used):
        products = np.asarray(factor.design[:, chosen]).T @ factor.design
        products[np.arange(len(chosen)), chosen] = 0
        if (products**2 > 1e-26 * np.outer(factor.squares[chosen], factor.squares)).any():
            return False
    return True
