"""Rank-normalised R-hat and effective sample sizes (Vehtari et al. 2021), as ArviZ defines them.

They are computed here because ArviZ takes longer over them than the Gibbs sampler does over the draws.
They depart from it only for a coefficient that is nearly always at one value.
"""

import math

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import compile_for, jit
from bayesreg._util.threads import parallel_map, slices
from bayesreg.linalg.vectors import dot

MAX_R_HAT, MIN_ESS = 1.01, 400
MIN_DRAWS = 8
# A coefficient that leaves its spike in a smaller share of the draws is judged as if it left this often.
_RARE = 0.1
_LONGEST_LAG = 500
# Compiled code cannot be interrupted, so it gets about a tenth of a second's work at a time.
_DRAWS_PER_CALL = 500_000


@jit
def _centre(halves: Array) -> tuple[float, float]:
    """Centre each half-chain in place. Returns the variance within them, and the pooled variance."""
    count, length = halves.shape
    within = total = squares = 0.0
    for k in range(count):
        half = halves[k]
        mean = 0.0
        for i in range(length):
            mean += half[i]
        mean /= length
        for i in range(length):
            half[i] -= mean
        within += dot(half, half) / (count * (length - 1))
        total, squares = total + mean, squares + mean**2
    return within, within * (length - 1) / length + (squares - total**2 / count) / (count - 1)


@jit
def _correlation(halves: Array, lag: int | np.int64, within: float, pooled: float) -> float:
    total = 0.0
    for k in range(len(halves)):
        half = halves[k]
        total += dot(half[: len(half) - lag], half[lag:])
    return 1.0 - (within - total / halves.size) / pooled


@jit
def _correlation_time(halves: Array, within: float, pooled: float) -> float:
    """By Geyer's initial monotone sequence, or infinite if that is still going at the longest lag."""
    # With plain integers for lags, Numba would compile `_correlation` again for each literal.
    even, pair = 1.0, 1.0 + _correlation(halves, np.int64(1), within, pooled)
    time = -1.0
    least = np.inf
    lag = np.int64(2)
    while lag < halves.shape[1] - 2 and pair > 0.0:
        if lag > _LONGEST_LAG:
            return np.inf
        least = min(least, pair)
        time += 2.0 * least
        even = _correlation(halves, lag, within, pooled)
        pair = even + _correlation(halves, lag + 1, within, pooled)
        lag += 2
    return time + even if even > 0.0 or pair >= 0.0 else time


@jit
def _r_hat(within: float, pooled: float) -> float:
    """Infinite for chains that each stay at a value of their own."""
    if not pooled > 0.0:
        return 1.0
    return math.sqrt(pooled / within) if within > 0.0 else np.inf


@jit
def _ess_and_r_hat(halves: Array) -> tuple[float, float]:
    """Overwrites its argument."""
    size, count = halves.size, len(halves)
    within, pooled = _centre(halves)
    if not pooled > 0.0:
        return float(size), 1.0
    time = _correlation_time(halves, within, pooled)
    stride = 1
    # Long lags would cost the square of the run's length. A chain that slow loses nothing by thinning.
    while time == np.inf:
        stride *= 4
        thinned = np.empty((count, halves.shape[1] // stride))
        for i in range(count):
            for j in range(thinned.shape[1]):
                thinned[i, j] = halves[i, j * stride]
        own = _centre(thinned)[0]
        time = stride * _correlation_time(thinned, own, own + pooled - within)
    return size / max(time, 1.0 / math.log10(size)), _r_hat(within, pooled)


@jit
def _normal_scores(ascending: Array, order: Array, scores: Array, out: Array) -> None:
    """`scores` is tabulated at half ranks, because equal draws share their mean rank."""
    first = 0
    for last in range(len(order)):
        if last + 1 == len(order) or ascending[last + 1] != ascending[last]:
            for i in range(first, last + 1):
                out[order[i]] = scores[first + last]
            first = last + 1


@jit
def _diagnose(draws: Array, orders: Array, scores: Array, values: Array, halves: Array, out: Array) -> None:
    """`values` is room for one row of draws, and `halves` views it as half-chains."""
    size = draws.shape[1]
    ascending, folded, folded_order = np.empty(size), np.empty(size), np.empty(size, np.int64)
    for k in range(len(draws)):
        order = orders[k]
        if draws[k, order[0]] == draws[k, order[-1]]:
            # A constant, such as a given α, is known exactly.
            out[k, 0], out[k, 1], out[k, 2] = np.inf, np.inf, 1.0
            continue
        for i in range(size):
            ascending[i] = draws[k, order[i]]
        _normal_scores(ascending, order, scores, values)
        bulk, r_hat = _ess_and_r_hat(halves)
        # Distances from the median come sorted from merging the two sides.
        low, high = 0, size - 1
        median = 0.5 * (ascending[size // 2 - 1] + ascending[size // 2])
        for i in range(size - 1, -1, -1):
            below, above = median - ascending[low], ascending[high] - median
            from_below = below > above
            folded[i] = max(below, above)
            folded_order[i] = order[low if from_below else high]
            low += 1 if from_below else 0
            high -= 0 if from_below else 1
        _normal_scores(folded, folded_order, scores, values)
        within, pooled = _centre(halves)
        tail = np.inf
        for share in (0.05, 0.95):
            cut = ascending[int(share * (size - 1))]
            for i in range(size):
                values[i] = 1.0 if draws[k, i] <= cut else 0.0
            tail = min(tail, _ess_and_r_hat(halves)[0])
        out[k, 0], out[k, 1], out[k, 2] = bulk, tail, max(r_hat, _r_hat(within, pooled))


def _allow_for_spikes(rows: Array, orders: Array, out: Array) -> None:
    """Correct, in `out`, the diagnostics of coefficients that nearly always sit at one value.

    The variance of such a coefficient comes from a few excursions, and beside it the chains would seem to
    disagree, although all say "almost surely zero". So the variance is made up with independent noise to that
    of a share `_RARE` of excursions. If the draws supply a part w of it, R̂² − 1 is multiplied by w, and
    1/ESS becomes w/ESS + (1 − w)/draws. A chain that stays in a subset of its own still fails.
    """
    size = rows.shape[1]
    medians = np.take_along_axis(rows, orders[:, [size // 2]], axis=1)
    own_part = np.count_nonzero(rows != medians, axis=1) / (size * _RARE)
    rare = own_part < 1
    w = own_part[rare]
    out[rare, :2] = 1 / (w[:, None] / out[rare, :2] + (1 - w[:, None]) / size)
    out[rare, 2] = np.sqrt(1 + w * (out[rare, 2] ** 2 - 1))


def settled(convergence: Array) -> Array:
    """The test of convergence: which rows of bulk ESS, tail ESS and R-hat pass it."""
    return (convergence[:, 0] >= MIN_ESS) & (convergence[:, 2] <= MAX_R_HAT)


def _split(draws: Array) -> Array:
    """(chain, draw, k) as k rows of half-chains laid end to end."""
    if draws.shape[1] % 2:
        draws = np.delete(draws, draws.shape[1] // 2, axis=1)
    return draws.reshape(-1, draws.shape[2]).T.copy()


def convergence_diagnostics(*groups: Array) -> Array:
    """For draws of shape (chain, draw, k): a row of bulk ESS, tail ESS and R-hat for each k of each group.

    The first group is the coefficients, which may have spikes.
    """
    from scipy.special import ndtri

    chains, length, _ = groups[0].shape
    size = 2 * chains * (length // 2)
    lower = ndtri((np.arange(size) / 2 + 5 / 8) / (size + 1 / 4))
    scores = np.concatenate([lower, -lower[-2::-1]])

    def diagnostics(task: tuple[int, slice]) -> Array:
        group, part = task
        rows = _split(groups[group][..., part])
        orders = np.argsort(rows, axis=1)
        out = np.empty((len(rows), 3))
        values = np.empty(size)
        _diagnose(rows, orders, scores, values, values.reshape(2 * chains, -1), out)
        if group == 0:
            _allow_for_spikes(rows, orders, out)
        return out

    matrix = np.empty((1, 1))
    compile_for(_diagnose, matrix, matrix.argsort(), scores, scores, matrix, matrix)
    width = min(16, _DRAWS_PER_CALL // size)
    parts = [(group, part) for group, draws in enumerate(groups) for part in slices(draws.shape[2], width)]
    return np.vstack(parallel_map(diagnostics, parts, light=size * groups[0].shape[2] < 10**5))


def ess_of_mean(series: Array) -> float:
    """For one quantity of shape (chain, draw), without ranks."""
    return _ess_and_r_hat(_split(series[..., None]).reshape(2 * len(series), -1))[0]
