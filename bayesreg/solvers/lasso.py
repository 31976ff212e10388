"""The lasso, which minimises ‖b − Aθ‖² + λ·Σ cost·|θ|.

At the optimum each correlation Aᵀ(b − Aθ) is at most cost·λ/2 in size, with equality where θ ≠ 0. With very
many columns we solve on a working set, and add those that break this bound until none does.
"""

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg.data.summary import Factor
from bayesreg.solvers.homotopy import homotopy

_NO_GRAM = np.empty((0, 0))
_FIRST_WORKING_SET = 400


def _path(factor: Factor, costs: Array, thresholds: Array) -> Array:
    coef = np.zeros((len(thresholds), factor.design.shape[1]))
    gram = _NO_GRAM if factor.gram is None else factor.gram
    design = np.ascontiguousarray(factor.design)
    homotopy(design, factor.target, gram, factor.squares, costs, thresholds, coef)
    return coef


def lasso(factor: Factor, lams: Array, costs: Array | None = None) -> Array:
    """The solution for each of the descending `lams`, in rows. `costs` weigh each column's penalty."""
    rows, p = factor.design.shape
    thresholds = lams / 2
    costs = np.ones(p) if costs is None else costs
    if isinstance(factor.design, np.ndarray) and p <= 16 * rows + _FIRST_WORKING_SET:
        return _path(factor, costs, thresholds)
    coef = np.zeros((len(lams), p))
    bounds = costs * (1 + 1e-12)
    working = np.empty(0, int)
    pending = np.arange(len(lams))
    worst = np.abs(factor.target @ factor.design)
    while len(pending):
        # Near misses come along too: they are the likeliest to be wanted in the next round.
        count = min(max(_FIRST_WORKING_SET, len(working) // 2), max(int(np.count_nonzero(worst)), 1))
        working = np.union1d(working, np.argpartition(-worst / costs, count - 1)[:count])
        part = Factor(np.asarray(factor.design[:, working]), factor.target)
        solved = _path(part, costs[working], thresholds[pending])
        coef[np.ix_(pending, working)] = solved
        errors = (factor.target - solved @ part.matrix.T) / thresholds[pending, None]
        correlations = errors @ factor.design
        worst = np.abs(correlations, out=correlations).max(axis=0)
        worst[working] = 0
        broken = np.flatnonzero(worst > bounds)
        pending = pending[(correlations[:, broken] > bounds[broken]).any(axis=1)]
    return coef
