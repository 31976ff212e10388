"""The MAP for q < 1. Zero is a local minimum in every coordinate, so we search among many."""

from itertools import product

import numpy as np

from bayesreg.arrays import Array
from bayesreg.compiled import jit
from bayesreg.data.summary import Factor
from bayesreg.solvers.blas import cholesky
from bayesreg.solvers.coordinate import objective, sweep
from bayesreg.solvers.lasso import lasso
from bayesreg.solvers.prox import power, prox
from bayesreg.solvers.vectors import add_scaled, dot, solve_upper, solve_upper_transposed

_ALL_SUPPORTS_UP_TO = 6
_MOVES_TRIED = 3

# design, its transpose, the squared norms of its columns, its Gram matrix or an empty one, q, weight
Setting = tuple[Array, Array, Array, Array, float, float]


def entry_pull(q: float, weight: float, squares: Array) -> Array:
    """The correlation above which a coefficient at zero does better to jump."""
    return (2 - q) / (2 - 2 * q) * (2 * weight * (1 - q)) ** (1 / (2 - q)) * squares ** ((1 - q) / (2 - q))


@jit
def _products(setting: Setting, support: Array, everything: bool) -> Array:
    """The products of the columns in `support` with each other, or with all the columns."""
    design, columns, _, gram, _, _ = setting
    if len(gram):
        return gram[support] if everything else gram[support][:, support].copy()
    chosen = columns[support]
    return np.dot(chosen, design) if everything else np.dot(chosen, chosen.T)


@jit
def _newton_step(setting: Setting, coef: Array, errors: Array) -> None:
    """Improve the non-zero coefficients together, which coordinate descent does slowly if they correlate."""
    _, columns, _, _, q, weight = setting
    support = np.flatnonzero(coef)
    if len(support) < 2:
        return
    products, step = _products(setting, support, False), np.empty(len(support))
    # Where the Hessian is indefinite, fall back on bounds from above: first the tangent, then a parabola.
    for bend in (q - 1.0, 0.0, 1e-3):
        hessian = products.copy()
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
def _descend(setting: Setting, target: Array, entry: Array, coef: Array, errors: Array) -> float:
    """Go down to a point that no change of one coefficient improves, and return its objective."""
    design, columns, squares, _, q, weight = setting
    errors[:] = target
    for j in np.flatnonzero(coef):
        add_scaled(errors, -coef[j], columns[j])
    tolerance = 1e-22 * dot(target, target)
    for _ in range(1000):
        for _ in range(1000):
            _newton_step(setting, coef, errors)
            if sweep(columns, squares, np.flatnonzero(coef), q, weight, coef, errors) <= tolerance:
                break
        excess = np.abs(np.dot(errors, design)) / entry
        entering = np.flatnonzero((excess > 1.0) & (coef == 0.0))
        # The strongest first, and only those near it: the rest may be just its echo.
        strongest = 0
        for i in range(len(entering)):
            if excess[entering[i]] > excess[entering[strongest]]:
                strongest = i
        if len(entering):
            entering[0], entering[strongest] = entering[strongest], entering[0]
            entering = entering[excess[entering] > 0.7 * excess[entering[0]]]
        if sweep(columns, squares, entering, q, weight, coef, errors) == 0.0:
            break
    return objective(q, weight, coef, errors)


@jit
def _moves(setting: Setting, coef: Array, errors: Array) -> Array:
    """The most promising points with one coefficient fewer or more, and the others refitted."""
    design, _, squares, _, q, _ = setting
    support, p = np.flatnonzero(coef), len(coef)
    k = len(support)
    upper = _products(setting, support, False) if k else np.empty((0, 0))
    if k == 0 or not cholesky(upper, 1e-14):
        return np.empty((0, p))
    # For a column in the support this becomes U⁻ᵀ·(its unit vector); for the rest, U⁻ᵀ·(its products).
    shadows, pulls = _products(setting, support, True), np.dot(errors, design)
    for i in range(k):
        shadows[:, support[i]] = 0.0
        shadows[i, support[i]] = 1.0
    lengths = np.zeros(p)
    for i in range(k):
        for r in range(i):
            add_scaled(shadows[i], -upper[r, i], shadows[r])
        for j in range(p):
            shadows[i, j] /= upper[i, i]
            lengths[j] += shadows[i, j] ** 2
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
    lowest, errors, best_errors = np.inf, np.empty(len(target)), np.empty(len(target))
    for attempt in range(10 * len(best) + 10):
        improved = False
        for start in starts:
            value = _descend(setting, target, entry, start, errors)
            if value < lowest * (1.0 - 1e-12):
                lowest, improved = value, True
                best[:], best_errors[:] = start, errors
                if attempt:
                    break
        if not improved:
            break
        starts = _moves(setting, best, best_errors)
    largest = 0.0
    for j in range(len(best)):
        if squares[j] > 0.0:
            value = prox(best[j] + dot(columns[j], best_errors) / squares[j], weight / squares[j], q)
            largest = max(largest, squares[j] * (value - best[j]) ** 2)
    return largest


def _least_squares_on_each_support(factor: Factor) -> Array:
    masks = np.array(list(product([0.0, 1.0], repeat=factor.design.shape[1])))
    gram = factor.design.T @ factor.design
    systems = gram * masks[:, None, :] * masks[:, :, None] + np.diag(1e-12 * gram.diagonal() + 1e-300)
    return np.linalg.solve(systems, (masks * (factor.target @ factor.design))[..., None])[..., 0]


def nonconvex(factor: Factor, q: float, lams: Array) -> tuple[Array, Array]:
    """For each λ the best local minimum found, and its squared distance from a fixed point.

    It starts from zero, from lassos that keep fewer and more columns, and from the previous λ; then it
    adds and drops single columns for as long as that helps.
    """
    factor = factor.dense()
    design, squares = np.ascontiguousarray(factor.design), factor.squares
    p, columns = len(squares), np.ascontiguousarray(factor.design.T)
    gram = np.empty((0, 0)) if factor.gram is None else factor.gram
    entries = np.array([entry_pull(q, lam / 2, np.where(squares > 0, squares, np.inf)) for lam in lams])
    if p <= _ALL_SUPPORTS_UP_TO:
        starts = np.broadcast_to(_least_squares_on_each_support(factor), (len(lams), 2**p, p))
    else:
        # Scaled so, every column enters the lasso where it would enter the L_q fit.
        units = 1 / entries[0]
        levels = 2 * np.outer((lams / lams[0]) ** (1 / (2 - q)), [1e9, 1.0, 0.5, 0.2])
        descending, place = np.unique(-levels, return_inverse=True)
        starts = (lasso(factor.scaled(units), -descending) * units)[place.reshape(levels.shape)]
    path, moved = np.zeros((len(lams), p)), np.zeros(len(lams))
    for i, lam in enumerate(lams):
        setting = (design, columns, squares, gram, q, lam / 2)
        here = np.vstack([starts[i], path[max(i - 1, 0) : i]])
        moved[i] = _search(setting, factor.target, entries[i], here, path[i])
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
