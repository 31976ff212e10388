"""The MAP beside the posterior."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.text import Report, Reportable
from bayesreg.results.leading import leading, ranking
from bayesreg.results.point import MAP
from bayesreg.results.posterior import Posterior

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Reportable):
    """The ``map`` and the ``posterior`` of one model. ``map`` is None under a prior that has none.

    Beyond 40 features, what is printed and drawn leads with those that matter. ``table`` keeps the order of
    the columns.
    """

    map: MAP | None
    posterior: Posterior
    level: float
    scales: Array

    @property
    def at_prior_mean(self) -> Array:
        """Which coefficients the MAP holds exactly at the prior's mean: as a rule, its exact zeros."""
        if self.map is None:
            return np.zeros(len(self.posterior.names), dtype=bool)
        return self.map.coef == self.map.prior.mean

    @cached_property
    def table(self) -> pd.DataFrame:
        """The posterior's summary, with ``map`` and ``p_positive``, the probability of lying above zero."""
        table = self.posterior.summary(self.level)
        table.insert(4, "p_positive", (self.posterior.coef > 0).mean(axis=(0, 1)))
        if "p_nonzero" in table:
            table.insert(5, "p_nonzero", table.pop("p_nonzero"))
        if self.map is not None:
            table.insert(0, "map", self.map.coef)
        return table

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the MAP, the posterior mean and the interval of each coefficient, with exact zeros marked."""
        from bayesreg import plots

        return plots.comparison(self, ax=ax)

    def to_string(self) -> str:
        """The report, with a row for every feature however many there are."""
        return self._ranked_report(whole_table=None).text(max_rows=None)

    def _report(self) -> Report:
        return self._ranked_report(whole_table=".table")

    def _ranked_report(self, whole_table: str | None) -> Report:
        prior = self.posterior.prior
        intervals = f"Intervals hold {100 * self.level:g}%."
        if self.map is None:
            title = f"Posterior under {prior}"
            reason = "No MAP: this prior's density is infinite at its mean, so the mode ignores the data."
            lines = [reason, *self.posterior.report_lines(), intervals]
        else:
            title = f"MAP and posterior under {prior}"
            lines = [*_map_lines(self.map), *self.posterior.report_lines(), f"{self._zeros()} {intervals}"]
        report = Report(title, list(dict.fromkeys(lines)), self.table)
        return leading(report, ranking(self.table, np.asarray(prior.mean)), whole_table)

    def _zeros(self) -> str:
        draws = self.posterior.coef
        prior_mean = self.posterior.prior.mean
        where = "at the prior's mean" if np.any(prior_mean) else "zero"
        return (
            f"Exactly {where}: {self.at_prior_mean.sum()} of {draws.shape[-1]} coefficients in the MAP, "
            f"{np.count_nonzero(draws == prior_mean):,} of {draws.size:,} in the draws."
        )


def _map_lines(mode: MAP) -> list[str]:
    return [
        f"MAP: alpha = {mode.alpha:.4g}, beta = {mode.beta:.4g}, lam = alpha/beta = {mode.lam:.4g}; "
        f"intercept {mode.intercept:.4g}" + ("" if mode.is_global else "; not proven global"),
        *mode.notes,
    ]
