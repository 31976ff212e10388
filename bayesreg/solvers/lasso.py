"""The lasso, which minimises ‖b − Aθ‖² + λ·Σ cost·|θ|.

At the optimum each correlation Aᵀ(b − Aθ) is at most cost·λ/2 in size, with equality where θ ≠ 0. With very
many columns we follow the path in stages, each on a working set of the columns nearest to that bound. If
another column breaks the bound, it joins the set and the stage is run again.
"""

from typing import NamedTuple

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg.data.summary import Factor
from bayesreg.solvers.homotopy import ORIGIN, Position, homotopy

_NO_GRAM = np.empty((0, 0))
_LEAST_WORKING_SET = 150
_PER_ACTIVE = 2
_TIGHT = 0.99
# Where the stages end, as shares of the threshold at which the first column enters.
_STAGE_ENDS = np.array([0.3, 0.15, 0.08, 0.04, 0.02, 0.007])


class Screened(NamedTuple):
    #: A row for each λ.
    coef: Array
    #: Every other column was seen to stay at zero and inside its bound, so it adds nothing to the gap.
    tight: Array


class _Stage(NamedTuple):
    working: Array
    #: For the working set, at each threshold.
    coef: Array
    end: Position
    #: Each column's correlation at the end, as a share of its bound.
    nearness: Array
    #: The most that this share was at any threshold.
    nearest: Array


def _follow(factor: Factor, costs: Array, thresholds: Array, since: Position) -> tuple[Array, Position]:
    coef = np.zeros((len(thresholds), factor.design.shape[1]))
    gram = _NO_GRAM if factor.gram is None else factor.gram
    design = np.ascontiguousarray(factor.design)
    return coef, homotopy(design, factor.target, gram, factor.squares, costs, thresholds, since, coef)


def _extended(working: Array, nearness: Array, count: int) -> Array:
    """`working`, and after it the `count` nearest of the other columns."""
    distances = -nearness
    distances[working] = np.inf
    count = min(count, len(nearness) - len(working))
    return np.concatenate([working, np.sort(np.argpartition(distances, count - 1)[:count])])


def _stage(factor: Factor, costs: Array, thresholds: Array, since: Position, nearness: Array) -> _Stage:
    working = _extended(since.active, nearness, max(_LEAST_WORKING_SET, _PER_ACTIVE * len(since.active)))
    while True:
        part = Factor(np.ascontiguousarray(factor.design[:, working]), factor.target)
        coef, end = _follow(part, costs[working], thresholds, since)
        errors = (factor.target - coef @ part.matrix.T) / thresholds[:, None]
        correlations = errors @ factor.design
        nearest = np.abs(correlations, out=correlations).max(axis=0) / costs
        worst = nearest.copy()
        worst[working] = 0
        if not worst.max() > 1 + 1e-12:
            position = end._replace(active=working[end.active])
            return _Stage(working, coef, position, correlations[-1] / costs, nearest)
        # Near misses come along too: they are the likeliest to be wanted in the next round.
        working = _extended(working, worst, len(working) // 2)


def screened_lasso(factor: Factor, lams: Array, costs: Array) -> Screened:
    """The solution for each of the descending `lams`. `costs` weigh each column's penalty."""
    rows, p = factor.design.shape
    thresholds = lams / 2
    if isinstance(factor.design, np.ndarray) and p <= 8 * rows + _LEAST_WORKING_SET:
        return Screened(_follow(factor, costs, thresholds, ORIGIN)[0], np.arange(p))
    coef = np.zeros((len(lams), p))
    tight = np.zeros(p, bool)
    nearness = np.abs(factor.target @ factor.design) / costs
    tight[np.argmax(nearness)] = True
    ends = nearness.max() * _STAGE_ENDS
    position = ORIGIN
    for end in [*ends[ends > 1.5 * thresholds[-1]], thresholds[-1]]:
        within = np.flatnonzero((thresholds >= end) & (thresholds < position.threshold))
        stage = _stage(factor, costs, np.append(thresholds[within], end), position, nearness)
        used = stage.coef.any(axis=0)
        coef[within[:, None], stage.working[used]] = stage.coef[:-1, used]
        tight[stage.working[used]] = True
        tight |= stage.nearest > _TIGHT
        position, nearness = stage.end, stage.nearness
    return Screened(coef, np.flatnonzero(tight))


def lasso(factor: Factor, lams: Array, costs: Array | None = None) -> Array:
    """The solution for each of the descending `lams`, in rows."""
    return screened_lasso(factor, lams, np.ones(factor.design.shape[1]) if costs is None else costs).coef
