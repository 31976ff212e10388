"""Intervals of many linear functions of the same draws.

An end of an interval depends on just two draws. Single precision, which is twice as fast, narrows the draws
to a few that must include those two, and only these are worked out in full. So no accuracy is lost.
"""

from statistics import NormalDist

import numpy as np
from scipy.linalg import qr

from bayesreg._util.arrays import Array, column_squares
from bayesreg._util.compiled import inlined, jit

# Fewer rows would not repay loading the compiled code, or the QR decomposition.
_MIN_ROWS = 5000
_MIN_ROWS_PER_TERM = 16
_MIN_DRAWS_PER_TERM = 4
# An end is seldom nearer than this share of the noise's own.
_MARGIN = 0.95
_MOST_KEPT = 0.8
_FEW = 6
_MAX_PROBES = 30
_RUN = 64
# The draws of a row have length 1, so none is this large.
_BEYOND = 2.0


class Screen:
    """For functions x·deviations, where `deviations` is (term, draw), ends with the noise, and is (Q·R)ᵀ.

    Each is Q·u, with the loadings u = R·x. As Q is orthonormal, little cancels, however collinear the terms:
    for ‖u‖ = 1, single precision errs in draw s by at most (terms + 2)·ε·‖Q[s]‖.
    """

    def __init__(self, deviations: Array) -> None:
        noisiest_first = np.argsort(-np.abs(deviations[-1]), kind="stable")
        self._noise_sizes = np.abs(deviations[-1, noisiest_first])
        basis, self._triangle = qr(deviations.T[noisiest_first], mode="economic", check_finite=False)
        self._basis = np.ascontiguousarray(basis)
        self._rough_basis = np.ascontiguousarray(basis.T, np.float32)
        self._longest = np.sqrt(column_squares(basis.T).max())
        self._error = (len(deviations) + 2) * float(np.finfo(np.float32).eps) * self._longest

    @staticmethod
    def pays(rows: int, deviations: Array) -> bool:
        terms, draws = deviations.shape
        return rows >= max(_MIN_ROWS, _MIN_ROWS_PER_TERM * terms) and draws >= _MIN_DRAWS_PER_TERM * terms

    def loadings(self, x: Array) -> Array:
        """For rows that lack the noise. Each has the sum of squares of its draws."""
        return x @ self._triangle[:, :-1].T

    def interval(self, loadings: Array, roots: Array, tail: float) -> Array:
        """Rows of lower and upper ends, as `np.quantile` gives them, once roots·noise is added.

        Where the noise dominates, a draw with little of it cannot reach either end, and is skipped:
        |draw s| ≤ root·|noise[s]| + ‖loadings‖·‖Q[s]‖. A row for which that proves too little is done again.
        """
        sizes = self._noise_sizes
        draws = len(sizes)
        reach = self._longest * np.sqrt(column_squares(loadings.T))
        loadings = loadings + np.outer(roots, self._triangle[:, -1])
        in_tails = min(2 * int(tail * draws) + 4, draws)
        enough = _MARGIN * sizes[in_tails - 1] - np.quantile(reach / roots, 0.9)
        kept = max(int(np.count_nonzero(sizes >= enough)), in_tails)
        if kept > _MOST_KEPT * draws:
            return self._among(draws, loadings, tail)[0]
        ends, inner = self._among(kept, loadings, tail)
        doubtful = np.minimum(-inner[0], inner[1]) < roots * sizes[kept] + reach
        ends[:, doubtful] = self._among(draws, loadings[doubtful], tail)[0]
        return ends

    def _among(self, kept: int, loadings: Array, tail: float) -> Array:
        """The two ends, and the draw next inside each, if only the first `kept` draws are in the tails."""
        draws = len(self._basis)
        lengths = np.sqrt(column_squares(loadings.T))
        units = loadings / np.where(lengths > 0, lengths, 1)[:, None]
        rough = units.astype(np.float32) @ self._rough_basis[:, :kept]
        sd = draws**-0.5
        guess = NormalDist(0, sd).inv_cdf(tail)
        ends = np.zeros((2, 2, len(units)))
        position = tail * (draws - 1)
        _ends(rough, units, self._basis, lengths, position, guess, sd, self._error, np.empty(draws), ends)
        return ends * lengths


@inlined
def _count_within(values: Array, sign: float, low: float | np.float32, high: float | np.float32) -> int:
    """How many have low ≤ sign·value < high. All in single precision, for the widest vectors."""
    rough_sign, rough_low, rough_high = np.float32(sign), np.float32(low), np.float32(high)
    count = np.int32(0)
    for i in range(len(values)):
        value = rough_sign * values[i]
        count = np.int32(count + np.int32((rough_low <= value) & (value < rough_high)))
    return int(count)


@jit
def _bracket(values: Array, sign: float, rank: int, guess: float, sd: float) -> tuple[float, float]:
    """Limits on sign·values that hold those of this rank and the next, and few others. By bisection."""
    low, high = -_BEYOND, _BEYOND
    under_low, under_high = 0, len(values)
    probe, stride = guess, sd / 16
    for _ in range(_MAX_PROBES):
        under = _count_within(values, sign, -_BEYOND, probe)
        if under <= rank:
            low, under_low = probe, under
        elif under > rank + 1:
            high, under_high = probe, under
        if under_high - under_low <= _FEW:
            break
        # A probe between the two ranks moves neither limit, so go towards the looser.
        downwards = under > rank + 1 or (under == rank + 1 and under - under_low > under_high - under)
        probe = (
            max(probe - stride, (probe + low) / 2) if downwards else min(probe + stride, (probe + high) / 2)
        )
        stride *= 2
    return low, high


@jit
def _ends(
    rough: Array,
    units: Array,
    basis: Array,
    lengths: Array,
    position: float,
    guess: float,
    sd: float,
    error: float,
    exact: Array,
    ends: Array,
) -> None:
    """The values at `position` from either end of each row of units·basisᵀ, and those next inside."""
    rank = int(position)
    for row in range(len(rough)):
        if not 0 < lengths[row] < np.inf:
            continue
        values = rough[row]
        for side in range(2):
            sign = -1.0 if side else 1.0
            least, most = _bracket(values, sign, rank, guess, sd)
            # A draw and a rank can each be out by the error. The third covers rounding the limits.
            low, high = np.float32(least - 3 * error), np.float32(most + 3 * error)
            found = 0
            for start in range(0, len(values), _RUN):
                run = values[start : start + _RUN]
                if _count_within(run, sign, low, high) == 0:
                    continue
                for i in range(len(run)):
                    if low <= sign * run[i] < high:
                        value = 0.0
                        for term in range(basis.shape[1]):
                            value += units[row, term] * basis[start + i, term]
                        _insert(exact, found, sign * value)
                        found += 1
            at = rank - _count_within(values, sign, -_BEYOND, low)
            ends[1, side, row] = sign * exact[at + 1]
            ends[0, side, row] = sign * (exact[at] + (position - rank) * (exact[at + 1] - exact[at]))


@inlined
def _insert(ascending: Array, length: int, value: float) -> None:
    place = length
    while place > 0 and ascending[place - 1] > value:
        ascending[place] = ascending[place - 1]
        place -= 1
    ascending[place] = value
