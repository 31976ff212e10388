"""Posterior draws, and what can be read from them."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from bayesreg._util.arrays import Array
from bayesreg._util.errors import tail_mass
from bayesreg._util.text import Report
from bayesreg.data.rows import Rows
from bayesreg.data.source import Absence, Source, rows_of
from bayesreg.problem.beliefs import Precision
from bayesreg.results.base import Result, noise_factors, predictions
from bayesreg.results.convergence import Diagnostics
from bayesreg.results.leading import leading, ranking
from bayesreg.results.quantiles import Centred, describe_columns, describe_predictions
from bayesreg.samplers.draws import MISSED_PEAK

if TYPE_CHECKING:
    import pandas as pd

    from bayesreg.results.arviz import Loo


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Posterior(Result):
    """``coef`` has shape (chain, draw, p); ``intercept``, ``alpha`` and ``beta`` have (chain, draw).

    ``scalars`` holds the draws of any further unknowns of the prior, by name.
    """

    coef: Array
    intercept: Array
    alpha: Array
    beta: Array
    scalars: Mapping[str, Array] = field(default_factory=dict)
    method: str
    notes: tuple[str, ...]

    # The rest serves the methods below, and saving.
    # Functions of each draw that need the data, (chain, draw). They are left out of the diagnostics.
    derived: Mapping[str, Array] = field(default_factory=dict)
    # Further columns of the summary, (p,).
    estimates: Mapping[str, Array] = field(default_factory=dict)
    # The sampler's own statistics, (chain, draw).
    stats: Mapping[str, Array]
    # Bulk ESS, tail ESS and R-hat of each coefficient, the intercept, α, β and each of the scalars.
    convergence: Array
    given_beta: Precision
    unit_variance: float
    # As `Model.scales`.
    scales: Array
    # None once loaded from a file.
    source: Source | None

    @cached_property
    def diagnostics(self) -> Diagnostics:
        """The worst R-hat and ESS over the coefficients and every other unknown, and the divergences."""
        return Diagnostics.of(
            self.convergence,
            features=self.names,
            scalars=list(self.scalars),
            divergences=int(np.sum(self.stats.get("diverging", 0))),
            missed_peak=MISSED_PEAK in self.stats,
        )

    @property
    def pooled_coef(self) -> Array:
        return self.coef.reshape(self.intercept.size, len(self.names))

    @property
    def per_draw(self) -> dict[str, Array]:
        fixed = {"intercept": self.intercept, "alpha": self.alpha, "beta": self.beta}
        return {**fixed, **self.scalars, **self.derived}

    def rows_for(self, purpose: str) -> Rows:
        if self.source is None:
            raise Absence.SAVED.error(purpose)
        return rows_of(self.source, purpose)

    def summary(self, level: float = 0.95) -> pd.DataFrame:
        """``mean``, ``sd``, the equal-tailed interval, bulk ``ess`` and ``r_hat`` of each coefficient.

        Under a prior with a spike, ``p_nonzero`` is the probability that the feature is in the model.
        """
        mean, sd, lower, upper = describe_columns(self.pooled_coef, tail_mass(level))
        ess, _, r_hat = self.convergence[: len(mean)].T
        return self._table(mean=mean, sd=sd, lower=lower, upper=upper, ess=ess, r_hat=r_hat, **self.estimates)

    def predict(
        self, X: ArrayLike, level: float = 0.95, noise: bool = True, *, weights: ArrayLike | None = None
    ) -> pd.DataFrame:
        """``mean, sd, lower, upper`` of a new y or, with ``noise=False``, of the regression function.

        ``weights`` are the precisions of the new rows. Without them, each has the mean noise variance of
        the fitted rows.
        """
        features = self.read_features(X)
        factors = noise_factors(weights, features, self.unit_variance)
        noise_sd = self.beta.ravel() ** -0.5 if noise else None
        unseen = self.unseen_effects(features, self.scales)
        inclusion = self.scalars["inclusion"].ravel() if "inclusion" in self.scalars else None
        mean, sd, lower, upper = describe_predictions(
            features.values,
            self.pooled_coef,
            self.intercept.ravel(),
            Centred(unseen.loadings, unseen.balanced_draws(self.prior, self.alpha.ravel(), inclusion)),
            noise_sd,
            factors,
            tail_mass(level),
        )
        return predictions(features, mean + unseen.mean, sd, lower + unseen.mean, upper + unseen.mean)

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

    def report_lines(self) -> list[str]:
        chains, draws, _ = self.coef.shape
        lines = [f"{chains} × {draws:,} draws by {self.method}; {self.diagnostics}"]
        for name, values in self.per_draw.items():
            if np.ptp(values):
                low, median, high = np.quantile(values, [0.025, 0.5, 0.975])
                lines.append(f"{name}: median {median:.4g}, 95% from {low:.4g} to {high:.4g}")
        return [*lines, *self.notes]

    def _report(self) -> Report:
        table = self.summary()
        report = Report(f"Posterior under {self.prior}", self.report_lines(), table)
        return leading(report, ranking(table, np.asarray(self.prior.mean)), "summary()")
