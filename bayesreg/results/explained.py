"""The share of the variance of y that each draw explains (Gelman, Goodrich, Gabry and Vehtari, 2019).

    R² = v / (v + 1/β),        v = Σ wᵢ·(fitᵢ − mean fit)² / (n − 1)

The sum runs over the observations, and the mean is weighted too. So v and 1/β both speak of a row of
weight 1, and the units of the weights cancel, as in the R² of weighted least squares.
"""

import numpy as np

from bayesreg._util.arrays import Array, column_squares
from bayesreg._util.threads import parallel_map, slices
from bayesreg.data.summary import Summary

_BLOCK_NUMBERS = 2**20


def r_squared(summary: Summary, coef: Array, beta: Array, unit_variance: float) -> Array:
    """For `coef` of shape (draw, p). It needs no rows, as the sum is ‖design·θ‖²."""
    design = summary.varying.design

    def squares(part: slice) -> Array:
        return column_squares(design @ coef[part].T)

    parts = slices(len(coef), _BLOCK_NUMBERS // max(*design.shape, 1))
    explained = np.concatenate(parallel_map(squares, parts)) / max(summary.n - 1, 1)
    # This is 1, unless copies of rows act as weights.
    distinct_share = unit_variance * summary.n / summary.tally.inverse_weights
    return explained / (explained + distinct_share / beta)
