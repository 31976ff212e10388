"""Pareto-smoothed importance sampling (Vehtari, Simpson, Gelman, Yao and Gabry, 2024).

The largest importance ratios are replaced by the quantiles of a generalised Pareto distribution fitted to
them. Its shape k says how heavy their tail is, and so how far the weights can be trusted.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import jit

FEWEST_IN_TAIL = 5
# Below this share of the largest ratio, a reciprocal could overflow.
_LOWEST_CUTOFF = 1e-300
_FACTORS_PER_LOG = 64
# k is pulled towards ½, as if by this many further draws.
_PRIOR_DRAWS = 10


class Smoothing(NamedTuple):
    """For each row, the Pareto k, and the sum over the draws of smoothed weight / raw ratio."""

    k: Array
    total_gain: Array


def tail_length(draws: int, efficiency: float) -> int:
    """`efficiency` is the effective sample size over the number of draws."""
    return math.ceil(min(draws / 5, 3 * math.sqrt(draws / efficiency)))


def smooth(ratios: Array, length: int) -> Smoothing:
    """Smooth in place the `length` largest ratios of each row, whose very largest must be 1."""
    rows, draws = ratios.shape
    # One more than the tail, to be its cutoff.
    places = np.argpartition(ratios, draws - length - 1, axis=1)[:, -length - 1 :]
    places = places + draws * np.arange(rows)[:, None]
    places = np.take_along_axis(places, ratios.take(places).argsort(axis=1), axis=1)
    raw = ratios.take(places)
    smoothed = raw.copy()
    k = np.empty(rows)
    _smooth_tails(smoothed, k, np.empty((2, length)))
    ratios.put(places, smoothed)
    gains = np.divide(smoothed, raw, out=np.ones_like(raw), where=smoothed != raw)
    return Smoothing(k, gains.sum(axis=1) + (draws - length - 1))


@jit
def _mean_log(b: float, excess: Array) -> float:
    """The mean of log(1 − b·excess). Logs are slow, so one serves a product of many factors."""
    total = 0.0
    for start in range(0, len(excess), _FACTORS_PER_LOG):
        block = excess[start : start + _FACTORS_PER_LOG]
        product = 1.0
        for i in range(len(block)):
            product *= 1 - b * block[i]
        if 1e-300 < product < 1e300 and abs(product - 1) > 1e-3:
            total += math.log(product)
        else:
            for i in range(len(block)):
                total += math.log1p(-b * block[i])
    return total / len(excess)


@jit
def _fit_rate(excess: Array) -> float:
    """The posterior mean of b = −k/σ over a grid (Zhang and Stephens, 2009). `excess` is ascending.

    The profile log likelihood is n·(log(−b/k) − k − 1), where k = mean log(1 − b·excess).
    """
    n = len(excess)
    nodes = 30 + int(math.sqrt(n))
    quartile = excess[int(n / 4 + 0.5) - 1]
    highest = -math.inf
    mass, moment = 0.0, 0.0
    for node in range(nodes):
        b = 1 / excess[n - 1] + (1 - math.sqrt(nodes / (node + 0.5))) / (3 * quartile)
        k = _mean_log(b, excess)
        height = n * (math.log(-b / k) - k - 1)
        if height > highest:
            fall = math.exp(highest - height)
            mass, moment = mass * fall + 1, moment * fall + b
            highest = height
        elif height > -math.inf:
            weight = math.exp(height - highest)
            mass, moment = mass + weight, moment + weight * b
    return moment / mass


@jit
def _smooth_tails(tails: Array, shapes: Array, work: Array) -> None:
    """Each row of `tails` is a cutoff and then the ratios above it, ascending. `shapes` gets their k."""
    excess, log_survival = work[0], work[1]
    tabulated = 0
    for row in range(len(tails)):
        tail = tails[row]
        cutoff = max(tail[0], _LOWEST_CUTOFF)
        first = 1
        while first < len(tail) and tail[first] <= cutoff:
            first += 1
        n = len(tail) - first
        if n < FEWEST_IN_TAIL:
            # Equal ratios need no smoothing. Otherwise a few draws hold all the weight.
            shapes[row] = 0.0 if n == 0 else math.inf
            continue
        if n != tabulated:
            for i in range(n):
                log_survival[i] = math.log1p(-(i + 0.5) / n)
            tabulated = n
        for i in range(n):
            excess[i] = tail[first + i] - cutoff
        b = _fit_rate(excess[:n])
        k = _mean_log(b, excess[:n])
        sigma = -k / b
        k = (n * k + _PRIOR_DRAWS / 2) / (n + _PRIOR_DRAWS)
        if not math.isfinite(k):
            shapes[row] = math.inf
            continue
        shapes[row] = k
        for i in range(n):
            # The quantile is σ·(survival^−k − 1)/k, and no weight may pass the largest ratio.
            quantile = math.expm1(-k * log_survival[i]) / k if k else -log_survival[i]
            tail[first + i] = min(cutoff + sigma * quantile, 1.0)
