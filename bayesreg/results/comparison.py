"""The MAP beside the posterior."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.text import Report, Reportable
from bayesreg.results.point import MAP
from bayesreg.results.posterior import Posterior

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Reportable):
    """The ``map`` and the ``posterior`` of one model."""

    map: MAP
    posterior: Posterior
    level: float
    scales: Array

    @property
    def at_prior_mean(self) -> Array:
        """Which coefficients the MAP holds exactly at the prior's mean: as a rule, its exact zeros."""
        return self.map.coef == self.map.prior.mean

    @cached_property
    def table(self) -> pd.DataFrame:
        """The posterior's summary, with ``map`` and ``p_positive``, the probability of lying above zero."""
        table = self.posterior.summary(self.level)
        table.insert(0, "map", self.map.coef)
        table.insert(5, "p_positive", (self.posterior.coef > 0).mean(axis=(0, 1)))
        return table

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the MAP, the posterior mean and the interval of each coefficient, with exact zeros marked."""
        from bayesreg import plots

        return plots.comparison(self, ax=ax)

    def to_string(self) -> str:
        """The report, with a row for every feature however many there are."""
        return self._report().text(max_rows=None)

    def _report(self) -> Report:
        mode = self.map
        draws = self.posterior.coef
        where = "at the prior's mean" if np.any(mode.prior.mean) else "zero"
        lines = [
            f"MAP: alpha = {mode.alpha:.4g}, beta = {mode.beta:.4g}, lam = alpha/beta = {mode.lam:.4g}; "
            f"intercept {mode.intercept:.4g}" + ("" if mode.is_global else "; not proven global"),
            *mode.notes,
            *self.posterior.report_lines(),
            f"Exactly {where}: {self.at_prior_mean.sum()} of {len(mode.coef)} coefficients in the MAP, "
            f"{np.count_nonzero(draws == mode.prior.mean):,} of {draws.size:,} in the draws. "
            f"Intervals hold {100 * self.level:g}%.",
        ]
        title = f"MAP and posterior under {self.posterior.prior}"
        return Report(title, list(dict.fromkeys(lines)), self.table)
