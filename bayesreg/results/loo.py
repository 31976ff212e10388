"""Leave-one-out cross-validation from one fit: to leave out a row, weight each draw by 1/its likelihood."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import inlined, jit
from bayesreg._util.errors import warn_unconverged
from bayesreg._util.text import Report, Reportable
from bayesreg._util.threads import parallel_map, serial_blas, slices
from bayesreg.results.pareto import FEWEST_IN_TAIL, smooth, tail_length
from bayesreg.results.residuals import Residuals, precisions

if TYPE_CHECKING:
    from bayesreg.results.posterior import Posterior

# The tail is at most a fifth of the draws.
_MIN_LOO_DRAWS = 5 * FEWEST_IN_TAIL
# The matrix product is fastest on many rows, and the passes over its result on few enough to stay in cache.
_PRODUCT_NUMBERS = 2**20
_PASS_NUMBERS = 2**16
# Hart (1968), number 5666: Φ(−x) = exp(−x²/2)·P(x)/Q(x), to 1e-15. The highest power comes first.
_P = (
    0.0352624965998911, 0.700383064443688, 6.37396220353165, 33.912866078383,
    112.079291497871, 221.213596169931, 220.206867912376,
)  # fmt: skip
_Q = (
    0.0883883476483184, 1.75566716318264, 16.064177579207, 86.7807322029461,
    296.564248779674, 637.333633378831, 793.826512519948, 440.413735824752,
)  # fmt: skip
# Beyond this, Φ(−x) underflows.
_FARTHEST = 40.0


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Loo(Reportable):
    """The expected log predictive density ``elpd`` (higher is better), its ``se``, and ``p_loo``.

    ``pointwise`` and ``pareto_k`` have one value for each row. A k above 0.7 makes that row unreliable.
    ``pit`` is each row's leave-one-out predictive CDF at its y, which is uniform if the model is right.
    """

    elpd: float
    se: float
    p_loo: float
    pointwise: Array
    pareto_k: Array
    pit: Array

    def _report(self) -> Report:
        lines = [
            f"elpd = {self.elpd:.2f} ± {self.se:.2f}, p_loo = {self.p_loo:.2f}",
            f"largest Pareto k {self.pareto_k.max():.2f}",
        ]
        return Report("Leave-one-out cross-validation (PSIS)", lines)


@inlined
def _normal_cdf(z: float, bell: float) -> float:
    """Φ(z), given bell = exp(−z²/2). Unlike a call to erfc, this vectorises."""
    x = min(abs(z), _FARTHEST)
    numerator, denominator = 0.0, 0.0
    for power in range(len(_P)):
        numerator = numerator * x + _P[power]
    for power in range(len(_Q)):
        denominator = denominator * x + _Q[power]
    beyond = bell * numerator / denominator
    return 1 - beyond if z > 0 else beyond


@jit
def _weighted_cdfs(
    z: Array, weights: Array, likelihood: Array, widths: Array, peaks: Array, out: Array
) -> None:
    """Σ weight·Φ(z) for each row, where exp(−z²/2) = likelihood·widths[draw]·peaks[row]."""
    for row in range(len(z)):
        total = 0.0
        for draw in range(len(widths)):
            bell = likelihood[row, draw] * widths[draw] * peaks[row]
            total += weights[row, draw] * _normal_cdf(z[row, draw], bell)
        out[row] = total


def leave_out(z: Array, log_heights: Array, length: int, fitted: Array) -> Array:
    """Rows of log density left out, log density left in, Pareto k and PIT, for each row of z.

    The log likelihood is log_heights − z²/2, and the `length` largest weights are smoothed.
    A row that was not `fitted` is left out already, so its draws have equal weights.
    """
    terms = z * z
    terms *= -0.5
    terms += log_heights
    lowest, highest = terms.min(axis=1), terms.max(axis=1)
    # Both are scaled to a largest value of 1.
    weights = lowest[:, None] - terms
    np.exp(weights, out=weights)
    weights[~fitted] = 1
    terms -= highest[:, None]
    likelihood = np.exp(terms, out=terms)

    k, total_gain = smooth(weights, length)
    total_weight = weights.sum(axis=1)
    left_in = highest + np.log(likelihood.mean(axis=1))
    # Before smoothing, weight·likelihood is exp(lowest) for every draw.
    left_out = np.where(fitted, lowest + np.log(total_gain / total_weight), left_in)
    below = np.empty(len(z))
    _weighted_cdfs(z, weights, likelihood, np.exp(-log_heights), np.exp(highest), below)
    return np.array([left_out, left_in, k, (below / total_weight).clip(0, 1)])


@serial_blas
def loo(posterior: Posterior) -> Loo:
    rows = posterior.rows_for("loo()")
    draws = posterior.beta.size
    if draws < _MIN_LOO_DRAWS:
        raise ValueError(f"loo() needs at least {_MIN_LOO_DRAWS} draws in all, and there are {draws}")
    counts = rows.observations
    # Of the coefficients or, where there are none, of the intercept.
    ess = posterior.convergence[: len(posterior.names) or 1, 0]
    efficiency = min(float(ess.mean()) / draws, 1.0)

    length = tail_length(draws, efficiency if efficiency > 0 else 1.0)
    residuals = Residuals(posterior)

    def chunk(part: slice) -> Array:
        z = residuals.standardised(rows[part])
        # A row of count c stands for c copies, of which one is left out.
        used = counts[part] > 0
        blocks = slices(len(z), _PASS_NUMBERS // draws)
        return np.hstack(
            [leave_out(z[block], residuals.log_heights, length, used[block]) for block in blocks]
        )

    # The first row compiles here, where Ctrl-C can stop it.
    chunk(slice(0, 1))
    pointwise, fitted, k, pit = np.hstack(parallel_map(chunk, slices(len(rows), _PRODUCT_NUMBERS // draws)))
    log_roots = np.log(precisions(rows)) / 2
    pointwise += log_roots
    fitted += log_roots
    if doubtful := np.count_nonzero(k > (limit := min(0.7, 1 - 1 / math.log10(draws)))):
        warn_unconverged(
            f"loo() is unreliable for {doubtful} of {len(k)} rows: row {k.argmax()} has Pareto k = "
            f"{k.max():.2f}, above {limit:.2g}. Such rows sway the fit too much: cross-validate by refitting."
        )
    elpd = float(counts @ pointwise)
    se = math.sqrt(counts @ (pointwise - elpd / counts.sum()) ** 2)
    return Loo(
        elpd=elpd, se=se, p_loo=float(counts @ fitted - elpd), pointwise=pointwise, pareto_k=k, pit=pit
    )
