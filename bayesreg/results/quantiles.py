"""Means, sds and intervals of draws, a block at a time."""

from typing import NamedTuple

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.threads import parallel_map, slices
from bayesreg.data.features import Matrix

_BLOCK_NUMBERS = 2**17


def _between(start: Array, end: Array, share: float) -> Array:
    """Exact where the two are equal, as in a spike."""
    return start + share * (end - start)


def _interval(rows: Array, tail: float) -> Array:
    """As `np.quantile` gives it, but by two single selections, which are much faster. Reorders the rows."""
    last = rows.shape[1] - 1
    below, share = divmod(tail * last, 1)
    low, high = int(below) + 1, last - int(below) - 1
    rows.partition(low, axis=1)
    lower = _between(rows[:, :low].max(axis=1), rows[:, low], share)
    rows.partition(high, axis=1)
    return np.array([lower, _between(rows[:, high + 1 :].min(axis=1), rows[:, high], share)])


def _variance(centred: Array) -> Array:
    return np.einsum("ij,ij->i", centred, centred) / (centred.shape[1] - 1)


def describe_columns(draws: Array, tail: float) -> Array:
    """Rows of mean, sd, lower and upper, for each column of draws."""
    if not draws.size:
        return np.empty((4, 0))
    mean = draws.mean(axis=0)

    def describe(part: slice) -> Array:
        rows = np.array(draws[:, part].T, order="C")
        # Before centring, whose rounding would move an end off a spike, and so leave zero outside.
        interval = _interval(rows, tail)
        rows -= mean[part, None]
        return np.vstack([mean[part], _variance(rows) ** 0.5, interval])

    return np.hstack(parallel_map(describe, slices(len(mean), _BLOCK_NUMBERS // len(draws))))


class Centred(NamedTuple):
    """Further `columns` of X, (rows, k), and `draws` of their coefficients, (k, draws), whose mean is 0."""

    columns: Array
    draws: Array


def describe_predictions(
    X: Matrix,
    coef: Array,
    intercept: Array,
    further: Centred,
    noise_sd: Array | None,
    factors: Array,
    tail: float,
) -> Array:
    """Rows of mean, sd, lower and upper, for each row of X. `factors` multiply its noise variance."""
    count = len(intercept)
    centre = coef.mean(axis=0)
    deviations = np.subtract(coef.T, centre[:, None], order="C")
    offsets = intercept - intercept.mean()
    if noise_sd is not None:
        noise = _stratified_noise(noise_sd)
        noise_variance = np.mean(noise_sd**2)
        along_noise = noise / (count - 1)
        drawn_variance = noise @ along_noise
    result = np.empty((4, X.shape[0]))

    def fill(part: slice) -> None:
        rows = X[part].astype(float, copy=False)
        mean = rows @ centre + intercept.mean()
        spread = rows @ deviations
        spread += offsets
        if further.draws.size:
            spread += further.columns[part] @ further.draws
        variance = own = _variance(spread)
        stretch: Array | float = 1.0
        if noise_sd is not None:
            # Undo the chance correlation of the noise with the fit, which would widen or narrow the interval.
            roots = np.sqrt(factors[part])
            variance = own + factors[part] * noise_variance
            expected = own + factors[part] * drawn_variance
            stretch = np.sqrt(expected / (expected + 2 * roots * (spread @ along_noise)))
            spread += roots[:, None] * noise
        result[:, part] = mean, np.sqrt(variance), *(mean + stretch * _interval(spread, tail))

    parallel_map(fill, slices(X.shape[0], max(_BLOCK_NUMBERS // count, min(X.shape[1] // 2, 256), 1)))
    return result


def _stratified_noise(sds: Array) -> Array:
    """One noise value for each draw: evenly spaced normal quantiles, spread evenly over the sds.

    The same draws thus always give the same intervals, with far less error than random noise would add.
    """
    from scipy.special import ndtri

    count = len(sds)
    lattice = np.argsort(np.argsort(np.arange(count) * (5**0.5 - 1) / 2 % 1))
    shuffled = np.random.default_rng(0).permutation(count)
    noise = np.empty(count)
    noise[shuffled[np.argsort(sds[shuffled], kind="stable")]] = ndtri((lattice + 0.5) / count)
    return noise * sds
