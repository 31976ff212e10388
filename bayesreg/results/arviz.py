"""All that we ask of ArviZ, in a form that suits both 0.23 and 1."""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from scipy.special import logsumexp

from bayesreg._util.arrays import Array
from bayesreg._util.errors import warn_unconverged
from bayesreg._util.limits import require_fits
from bayesreg._util.text import Report, Reportable
from bayesreg._util.threads import parallel_map, slices
from bayesreg.data.rows import Rows

if TYPE_CHECKING:
    from bayesreg.results.posterior import Posterior

DRAW_AXES = ("chain", "draw")
# ArviZ fits the top fifth of the weights, and needs five of them.
_MIN_LOO_DRAWS = 25


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Loo(Reportable):
    """The expected log predictive density ``elpd`` (higher is better), its ``se``, and ``p_loo``.

    ``pointwise`` and ``pareto_k`` have one value for each row. A k above 0.7 makes that row unreliable.
    """

    elpd: float
    se: float
    p_loo: float
    pointwise: Array
    pareto_k: Array

    def _report(self) -> Report:
        lines = [
            f"elpd = {self.elpd:.2f} ± {self.se:.2f}, p_loo = {self.p_loo:.2f}",
            f"largest Pareto k {self.pareto_k.max():.2f}",
        ]
        return Report("Leave-one-out cross-validation (PSIS)", lines)


def groups(posterior: Posterior, names: list[str]) -> dict[str, xr.Dataset]:
    chains, draws, _ = posterior.coef.shape
    coords = {"chain": np.arange(chains), "draw": np.arange(draws)}
    variables = {name: (DRAW_AXES, values) for name, values in posterior.per_draw.items()}
    dataset = xr.Dataset({"coef": ((*DRAW_AXES, "feature"), posterior.coef)}, {**coords, "feature": names})
    result = {"posterior": dataset.assign(variables)}
    if posterior.stats:
        stats = {name: (DRAW_AXES, values) for name, values in posterior.stats.items()}
        result["sample_stats"] = xr.Dataset(stats, coords)
    return result


def _log_likelihood(posterior: Posterior, rows: Rows) -> Array:
    """½·log(βw/2π) − ½·βw·(y − b − θᵀx)², of shape (row, draw), for one copy of each row."""
    beta = posterior.beta.ravel()
    terms = rows.X @ posterior.pooled_coef.T
    terms += posterior.intercept.ravel()
    terms -= rows.y[:, None]
    terms *= terms
    terms *= -beta / 2
    if rows.weights is not None:
        # A row with no weight is no observation, and any finite value will do.
        weights = np.where(rows.weights > 0, rows.weights, 1)[:, None]
        terms *= weights
        terms += np.log(weights) / 2
    terms += np.log(beta / (2 * np.pi)) / 2
    return terms


def _container(tree: xr.DataTree) -> Any:
    import arviz as az

    return az.from_datatree(tree) if az.__version__.startswith("0.") else tree


def to_arviz(posterior: Posterior, log_likelihood: bool) -> Any:
    result = {name: group.copy(deep=True) for name, group in groups(posterior, list(posterior.names)).items()}
    if log_likelihood:
        rows = posterior.rows_for("The log likelihood")
        shape = posterior.beta.shape
        copies = rows.observations
        way_out = "Use loo(), which works in chunks of rows"
        require_fits("The log likelihood", (math.prod(shape), int(copies.sum())), way_out)
        if rows.weighted:
            rows = rows[np.repeat(np.arange(len(rows)), copies.astype(int))]
        terms = _log_likelihood(posterior, rows).T.reshape(*shape, -1)
        coords = {axis: result["posterior"][axis] for axis in DRAW_AXES} | {"row": np.arange(len(rows))}
        result["log_likelihood"] = xr.Dataset({"y": ((*DRAW_AXES, "row"), terms)}, coords)
        result["observed_data"] = xr.Dataset({"y": ("row", rows.y.copy())}, {"row": coords["row"]})
    return _container(xr.DataTree.from_dict(result))


def _smoothed_weights(log_likelihood: Array, efficiency: float) -> tuple[Array, Array]:
    """Normalised log weights for leaving out each row, and their Pareto k."""
    import arviz as az

    if az.__version__.startswith("0."):
        return az.psislw(-log_likelihood, reff=efficiency)
    from arviz_stats.base import array_stats

    return array_stats.psislw(log_likelihood, r_eff=efficiency, axis=-1)


def loo(posterior: Posterior) -> Loo:
    rows = posterior.rows_for("loo()")
    draws = posterior.beta.size
    if draws < _MIN_LOO_DRAWS:
        raise ValueError(f"loo() needs at least {_MIN_LOO_DRAWS} draws in all, and there are {draws}")
    counts = rows.observations
    # Of the coefficients or, where there are none, of the intercept.
    ess = posterior.convergence[: len(posterior.names) or 1, 0]
    efficiency = min(float(ess.mean()) / draws, 1.0)

    def chunk(part: slice) -> Array:
        terms = _log_likelihood(posterior, rows[part])
        log_weights = np.full(terms.shape, -math.log(draws))
        k = np.zeros(len(terms))
        # A row of count k stands for k copies, of which one is left out. One that is equally likely
        # under every draw needs no weights, and ArviZ would refuse it.
        if (used := (counts[part] > 0) & (np.ptp(terms, axis=1) > 0)).any():
            log_weights[used], k[used] = _smoothed_weights(terms[used], efficiency)
        left_out = logsumexp(terms + log_weights, axis=1)
        left_in = logsumexp(terms, axis=1) - math.log(draws)
        return np.array([left_out, left_in, k])

    with warnings.catch_warnings():
        # ArviZ's generalised Pareto fit overflows harmlessly.
        warnings.simplefilter("ignore", RuntimeWarning)
        pointwise, fitted, k = np.hstack(parallel_map(chunk, slices(len(rows), 2**19 // draws)))
    if doubtful := np.count_nonzero(k > (limit := min(0.7, 1 - 1 / math.log10(draws)))):
        warn_unconverged(
            f"loo() is unreliable for {doubtful} of {len(k)} rows: row {k.argmax()} has Pareto k = "
            f"{k.max():.2f}, above {limit:.2g}. Such rows sway the fit too much: cross-validate by refitting."
        )
    elpd = float(counts @ pointwise)
    se = math.sqrt(counts @ (pointwise - elpd / counts.sum()) ** 2)
    return Loo(elpd=elpd, se=se, p_loo=float(counts @ fitted - elpd), pointwise=pointwise, pareto_k=k)
