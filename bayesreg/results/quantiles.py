"""Means, sds and intervals of draws, a block at a time."""

from typing import NamedTuple

import numpy as np

from bayesreg._util.arrays import Array, column_squares
from bayesreg._util.threads import parallel_map, serial_blas, slices
from bayesreg.data.features import Matrix, is_sparse
from bayesreg.results.screen import Screen

_BLOCK_NUMBERS = 2**17
_SCREENED_NUMBERS = 2**20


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


@serial_blas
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
    # A row's draws, less their mean, are [x, 1, further columns, √factor]·deviations.
    noise = np.zeros(count) if noise_sd is None else _stratified_noise(noise_sd)
    noise_variance = 0.0 if noise_sd is None else np.mean(noise_sd**2)
    p = len(centre)
    deviations = np.empty((p + len(further.draws) + 2, count))
    np.subtract(coef.T, centre[:, None], out=deviations[:p])
    deviations[p:] = np.vstack([intercept - intercept.mean(), further.draws, noise])
    along_noise = deviations[:-1] @ noise / (count - 1)
    drawn_variance = noise @ noise / (count - 1)
    screen = Screen(deviations) if not is_sparse(X) and Screen.pays(X.shape[0], deviations) else None
    result = np.empty((4, X.shape[0]))

    def fill(part: slice) -> None:
        rows = X[part].astype(float, copy=False)
        mean = rows @ centre + intercept.mean()
        roots = np.sqrt(factors[part])
        others = np.column_stack([np.ones(len(mean)), further.columns[part]])
        if screen is None:
            spread = rows @ deviations[:p]
            spread += others @ deviations[p:-1] if further.draws.size else deviations[p]
            own = _variance(spread)
            if noise_sd is not None:
                spread += roots[:, None] * noise
            interval = _interval(spread, tail)
        else:
            loadings = screen.loadings(np.hstack([rows, others]))
            own = column_squares(loadings.T) / (count - 1)
            interval = screen.interval(loadings, roots, tail)
        if noise_sd is not None:
            # Undo the chance correlation of the noise with the fit, which would widen or narrow the interval.
            expected = own + factors[part] * drawn_variance
            covariance = rows @ along_noise[:p] + others @ along_noise[p:]
            interval *= np.sqrt(expected / (expected + 2 * roots * covariance))
        result[:, part] = mean, np.sqrt(own + factors[part] * noise_variance), *(mean + interval)

    if screen is None:
        size = max(_BLOCK_NUMBERS // count, min(p // 2, 256), 1)
    else:
        size = _SCREENED_NUMBERS // count
        # The first row compiles here, where Ctrl-C can stop it.
        fill(slice(0, 1))
    parallel_map(fill, slices(X.shape[0], size))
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
