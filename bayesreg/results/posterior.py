"""Posterior draws, and what can be read from them."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from bayesreg._util.arrays import Array, Seed, frozen
from bayesreg._util.errors import tail_mass, whole
from bayesreg._util.text import Report
from bayesreg.data.rows import Rows
from bayesreg.data.source import Absence, Source, rows_of
from bayesreg.problem.beliefs import Precision
from bayesreg.results.base import Result, noise_factors, predictions
from bayesreg.results.contrast import contrast_label, contrast_weights
from bayesreg.results.convergence import Diagnostics
from bayesreg.results.explained import r_squared
from bayesreg.results.leading import leading, ranking
from bayesreg.results.prior_draws import JointPrior
from bayesreg.results.quantiles import Centred, describe_columns, describe_predictions
from bayesreg.results.simulation import Parameters, Simulator
from bayesreg.samplers.draws import MISSED_PEAK

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from bayesreg.results.loo import Loo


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
    # Functions of each draw that need the data, (chain, draw). They come from a file: until it is saved,
    # a posterior works them out on first use.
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
    joint_prior: JointPrior | None = None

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
        return {**fixed, **self.scalars}

    @cached_property
    def r2(self) -> Array:
        """The share of the variance explained, (chain, draw): v/(v + noise variance).

        v is the variance (n − 1) of the fitted values. With weights, it is as in weighted least squares.
        """
        if "r2" in self.derived:
            return self.derived["r2"]
        if self.source is None:
            raise ValueError("this posterior was saved without r2, which needs the data: sample it again")
        shares = r_squared(self.source.summary, self.pooled_coef, self.beta.ravel(), self.unit_variance)
        return frozen(shares.reshape(self.beta.shape))

    @property
    def parameters(self) -> Parameters:
        inclusion = self.scalars["inclusion"].ravel() if "inclusion" in self.scalars else None
        return Parameters(
            self.pooled_coef, self.intercept.ravel(), self.alpha.ravel(), self.beta.ravel(), inclusion
        )

    @property
    def simulator(self) -> Simulator:
        return Simulator(
            columns=self.columns,
            prior=self.prior,
            scales=self.scales,
            unit_variance=self.unit_variance,
            rows_for=self.rows_for,
        )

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
        inclusion = self.parameters.inclusion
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

    def simulate(
        self,
        X: ArrayLike | None = None,
        draws: int = 200,
        *,
        weights: ArrayLike | None = None,
        seed: Seed = None,
    ) -> Array:
        """Posterior predictive y, of shape (draws, rows). Each line comes from one posterior draw.

        With no ``X`` it is one y for each fitted row, whatever its count, at that row's own weight.
        ``weights`` are as in :meth:`predict`.
        """
        draws = whole("draws", draws, 1)
        rng = np.random.default_rng(seed)
        # No draw is used twice until all have been used.
        order = rng.permutation(self.beta.size)
        pooled = self.parameters

        def parameters(part: slice) -> Parameters:
            return pooled.part(order[np.arange(part.start, part.stop) % len(order)])

        return self.simulator.simulate(parameters, X, draws, weights, rng)

    def contrast(self, weights: Mapping[str, float], level: float = 0.95) -> pd.DataFrame:
        """One row of ``mean, sd, lower, upper, p_positive`` for Σ weight·coefficient.

        A level goes by its indicator's name, as in ``{"region[north]": 1, "region[south]": -1}``. Where one
        indicator stands for two levels, the first can be named too, and its effect is 0.
        """
        import pandas as pd

        by_column = contrast_weights(weights, self.columns)
        values = self.pooled_coef[:, list(by_column)] @ np.array(list(by_column.values()))
        mean, sd, lower, upper = describe_columns(values[:, None], tail_mass(level))
        table = {"mean": mean, "sd": sd, "lower": lower, "upper": upper, "p_positive": np.mean(values > 0)}
        return pd.DataFrame(table, pd.Index([contrast_label(weights)], name="contrast"))

    def to_arviz(self, log_likelihood: bool = False, predictive: bool = False) -> xr.DataTree:
        """The draws for ArviZ. Groups of size draws × n are added only on request.

        ``predictive`` adds all that ArviZ's checks need: ``prior``, ``prior_predictive``,
        ``posterior_predictive``, ``observed_data`` and, for LOO-PIT, the log likelihood.
        """
        from bayesreg.results.arviz import to_arviz

        return to_arviz(self, log_likelihood, predictive)

    def loo(self) -> Loo:
        """Leave-one-out predictive accuracy, by Pareto-smoothed importance sampling."""
        from bayesreg.results.loo import loo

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
