"""Posterior draws, and what can be read from them."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.errors import tail_mass
from bayesreg._util.text import Report
from bayesreg.data.source import Source
from bayesreg.problem.beliefs import Precision
from bayesreg.results.base import Result, noise_factors, predictions
from bayesreg.results.convergence import Diagnostics
from bayesreg.results.quantiles import describe_columns, describe_predictions
from bayesreg.samplers.draws import MISSED_PEAK

if TYPE_CHECKING:
    import pandas as pd

    from bayesreg.results.arviz import Loo


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Result):
    """``coef`` has shape (chain, draw, p); ``intercept``, ``alpha`` and ``beta`` have (chain, draw)."""

    coef: Array
    intercept: Array
    alpha: Array
    beta: Array
    method: str
    notes: tuple[str, ...]
    _beta_given: Precision
    _stats: dict[str, Array]
    _convergence: Array
    _source: Source | str
    _unit_variance: float = 1.0

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """The worst R-hat and ESS over the coefficients, the intercept, α and β, and the divergences."""
        return Diagnostics.of(
            self._convergence,
            self.names,
            int(np.sum(self._stats.get("diverging", 0))),
            MISSED_PEAK in self._stats,
        )

    @property
    def _flat(self) -> Array:
        return self.coef.reshape(-1, self.coef.shape[-1])

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """``mean``, ``sd``, the equal-tailed interval, bulk ``ess`` and ``r_hat`` of each coefficient."""
        mean, sd, lower, upper = describe_columns(self._flat, tail_mass(level))
        ess, _, r_hat = self._convergence[: len(mean)].T
        return self._table(mean=mean, sd=sd, lower=lower, upper=upper, ess=ess, r_hat=r_hat)

    def predict(
        self, X: Any, level: float = 0.95, noise: bool = True, *, weights: Any = None
    ) -> pd.DataFrame:
        """``mean, sd, lower, upper`` of a new y or, with ``noise=False``, of the regression function.

        ``weights`` are the precisions of the new rows. Without them, each has the mean noise variance of
        the fitted rows.
        """
        features = self._read(X)
        factors = noise_factors(weights, features, self._unit_variance)
        noise_sd = self.beta.ravel() ** -0.5 if noise else None
        figures = describe_predictions(
            features.values, self._flat, self.intercept.ravel(), noise_sd, factors, tail_mass(level)
        )
        return predictions(features, *figures)

    def to_arviz(self, log_likelihood: bool = False) -> Any:
        """The draws for ArviZ. The log likelihood, of size draws × n, is added only on request."""
        from bayesreg.results.arviz import to_arviz

        return to_arviz(self, log_likelihood)

    def loo(self) -> Loo:
        """Leave-one-out predictive accuracy, by ArviZ's Pareto-smoothed importance sampling."""
        from bayesreg.results.arviz import loo

        return loo(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file, for :func:`bayesreg.load` or ArviZ. It holds no rows of the data."""
        from bayesreg.results.storage import save

        save(self, path)

    def _lines(self) -> list[str]:
        chains, draws, _ = self.coef.shape
        lines = [f"{chains} × {draws:,} draws by {self.method}; {self.diagnostics}"]
        for name, values in (("intercept", self.intercept), ("alpha", self.alpha), ("beta", self.beta)):
            if np.ptp(values):
                low, median, high = np.quantile(values, [0.025, 0.5, 0.975])
                lines.append(f"{name}: median {median:.4g}, 95% from {low:.4g} to {high:.4g}")
        return [*lines, *self.notes]

    def _report(self) -> Report:
        return Report(f"Posterior under {self.prior}", self._lines(), self.summary())
