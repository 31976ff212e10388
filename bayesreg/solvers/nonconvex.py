"""The MAP for q < 1, which minimises ½‖b − Aθ‖² + weight·Σ|θ|^q with weight = λ/2.

Zero is a local minimum in every coordinate, so we search among many.
"""

from itertools import product

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import jit
from bayesreg.data.summary import Factor
from bayesreg.linalg.vectors import dot
from bayesreg.solvers.descent import Setting, descend, settle
from bayesreg.solvers.exchange import exchange
from bayesreg.solvers.lasso import lasso
from bayesreg.solvers.prox import power, prox

_ALL_SUPPORTS_UP_TO = 6
_DENSE_START = 0.01
_DENSE_START_UP_TO = 50
_ALL_WALKS_UP_TO = 100
# Candidates are compared at this relative accuracy; only the winner is polished.
_ROUGH = 1e-6


def entry_correlation(q: float, weight: float, squares: Array) -> Array:
    """The correlation above which a coefficient at zero does better to jump."""
    return (2 - q) / (2 - 2 * q) * (2 * weight * (1 - q)) ** (1 / (2 - q)) * squares ** ((1 - q) / (2 - q))


@jit
def _search(setting: Setting, target: Array, entry: Array, starts: Array, best: Array) -> float:
    """Leave the best point found in `best`, and return how far one more sweep would move the fit."""
    columns, squares, q, weight = setting.columns, setting.squares, setting.q, setting.weight
    lowest = np.inf
    errors = np.empty(len(target))
    least_penalties = np.empty(len(best))
    for j in range(len(best)):
        # The penalty on the smallest value to which a coefficient can jump from zero.
        least_penalties[j] = weight * power((2 - 2 * q) / (2 - q) * entry[j] / squares[j], q)
    for start in starts:
        # A start is worth a walk if it leads, or if walks are cheap. It counts before the walk and after.
        for walks in range(2):
            value = settle(setting, target, start, errors, _ROUGH)
            if value < lowest:
                lowest = value
                for j in range(len(best)):
                    best[j] = start[j]
            if walks > 0 or not (value == lowest or _ALL_SUPPORTS_UP_TO < len(best) <= _ALL_WALKS_UP_TO):
                break
            exchange(setting, target, least_penalties, start)
    descend(setting, target, entry, best, errors, 1e-20)
    largest = 0.0
    for j in range(len(best)):
        if squares[j] > 0.0:
            value = prox(best[j] + dot(columns[j], errors) / squares[j], weight / squares[j], q)
            largest = max(largest, squares[j] * (value - best[j]) ** 2)
    return largest


def least_squares_on_each_support(factor: Factor) -> Array:
    """A row for each of the 2^p subsets of the columns."""
    masks = np.array(list(product([0.0, 1.0], repeat=factor.design.shape[1])))
    gram = factor.matrix.T @ factor.matrix
    systems = gram * masks[:, None, :] * masks[:, :, None] + np.diag(1e-12 * gram.diagonal() + 1e-300)
    return np.linalg.solve(systems, (masks * (factor.target @ factor.design))[..., None])[..., 0]


def nonconvex(factor: Factor, q: float, lams: Array) -> tuple[Array, Array]:
    """For each λ the best local minimum found, and its squared distance from a fixed point.

    It starts from the previous λ or zero, and from a lasso or, with few columns, from every support. In
    that lasso a column enters at half the correlation that it needs under L_q.
    """
    factor = factor.dense()
    design = np.ascontiguousarray(factor.design)
    squares = factor.squares
    p = len(squares)
    columns = np.ascontiguousarray(factor.matrix.T)
    gram = np.empty((0, 0)) if factor.gram is None else factor.gram
    entry = entry_correlation(q, lams[0] / 2, np.where(squares > 0, squares, 1.0))
    relative = (lams / lams[0]) ** (1 / (2 - q))
    if p <= _ALL_SUPPORTS_UP_TO:
        starts = np.broadcast_to(least_squares_on_each_support(factor), (len(lams), 2**p, p))
    else:
        levels = (1.0, _DENSE_START) if p <= _DENSE_START_UP_TO else (1.0,)
        starts = np.stack([lasso(factor, level * relative, entry) for level in levels], axis=1)
    path = np.zeros((len(lams), p))
    moved = np.zeros(len(lams))
    for i, lam in enumerate(lams):
        setting = Setting(design, columns, squares, gram, q, weight=lam / 2)
        # The likelier winner goes first, which spares the other its walk.
        here = np.vstack([path[i - 1], starts[i]] if i else [starts[i], path[0]])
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
