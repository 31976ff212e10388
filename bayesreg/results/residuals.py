"""How far each row lies from the fit of each draw."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import jit
from bayesreg.data.rows import Rows

if TYPE_CHECKING:
    from bayesreg.results.posterior import Posterior


def precisions(rows: Rows) -> Array:
    """A row with no weight is no observation, and any finite value will do."""
    return np.where(rows.precisions > 0, rows.precisions, 1)


class Residuals:
    def __init__(self, posterior: Posterior) -> None:
        beta = posterior.beta.ravel()
        self._coef = np.ascontiguousarray(posterior.pooled_coef.T)
        self._intercept = posterior.intercept.ravel()
        self._roots = np.sqrt(beta)
        #: ½·log(β/2π) for each draw: the log likelihood of a row of weight 1 that is fitted exactly.
        self.log_heights = np.log(beta / (2 * np.pi)) / 2

    def standardised(self, rows: Rows) -> Array:
        """z = √(βw)·(y − b − θᵀx), of shape (row, draw)."""
        z = np.ascontiguousarray(rows.X @ self._coef)
        _standardise(z, rows.y.copy(), np.sqrt(precisions(rows)), self._intercept.copy(), self._roots)
        return z


@jit
def _standardise(fits: Array, y: Array, row_roots: Array, intercept: Array, draw_roots: Array) -> None:
    for row in range(len(y)):
        for draw in range(len(intercept)):
            fits[row, draw] = (y[row] - intercept[draw] - fits[row, draw]) * row_roots[row] * draw_roots[draw]
