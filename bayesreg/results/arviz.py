"""All that we ask of ArviZ, in a form that suits both 0.23 and 1."""

from __future__ import annotations

import math
import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from scipy.special import logsumexp, ndtr

from bayesreg._util.arrays import Array
from bayesreg._util.errors import warn, warn_unconverged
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


def _precisions(rows: Rows) -> Array:
    """A row with no weight is no observation, and any finite value will do."""
    return np.where(rows.precisions > 0, rows.precisions, 1)[:, None]


def _standard_residuals(posterior: Posterior, rows: Rows) -> Array:
    """z = √(βw)·(y − b − θᵀx), of shape (row, draw)."""
    z = rows.X @ posterior.pooled_coef.T
    z += posterior.intercept.ravel()
    z -= rows.y[:, None]
    z *= -np.sqrt(posterior.beta.ravel())
    if rows.weights is not None:
        z *= np.sqrt(_precisions(rows))
    return z


def _log_likelihood(posterior: Posterior, rows: Rows, z: Array) -> Array:
    """½·log(βw/2π) − ½·z², for one copy of each row, in the memory of z."""
    z *= z
    z /= -2
    if rows.weights is not None:
        z += np.log(_precisions(rows)) / 2
    z += np.log(posterior.beta.ravel() / (2 * np.pi)) / 2
    return z


def _container(tree: xr.DataTree) -> Any:
    import arviz as az

    return az.from_datatree(tree) if az.__version__.startswith("0.") else tree


def _observations(posterior: Posterior, what: str, way_out: str) -> Rows:
    """Each row as often as its count, if a number for each draw of each would fit."""
    rows = posterior.rows_for(what)
    copies = rows.observations
    require_fits(what, (posterior.beta.size, int(copies.sum())), way_out)
    return rows[np.repeat(np.arange(len(rows)), copies.astype(int))] if rows.weighted else rows


def _y_group(values: Array, chains: int) -> xr.Dataset:
    """From values of shape (pooled draw, row)."""
    values = values.reshape(chains, -1, values.shape[1])
    axes = (*DRAW_AXES, "row")
    coords = {axis: np.arange(size) for axis, size in zip(axes, values.shape, strict=True)}
    return xr.Dataset({"y": (axes, values)}, coords)


def _predictive_groups(posterior: Posterior, rows: Rows) -> dict[str, xr.Dataset]:
    """The same every time. The prior has one chain, as in PyMC."""
    rng = np.random.default_rng(0)
    chains, draws = posterior.beta.shape
    simulator = posterior.simulator
    factors = simulator.own_noise_factors(rows)
    y = simulator.at(posterior.parameters.part, rows.features, factors, chains * draws, rng)
    result = {"posterior_predictive": _y_group(y, chains)}
    assert posterior.joint_prior is not None
    if fault := posterior.joint_prior.fault:
        warn(f"the groups prior and prior_predictive are left out, because {fault}")
        return result
    drawn = posterior.joint_prior.draw(draws, rng)
    y = simulator.at(drawn.part, rows.features, factors, draws, rng)
    scalars = {name: (DRAW_AXES, getattr(drawn, name)[None]) for name in posterior.per_draw}
    prior = xr.Dataset(
        {"coef": ((*DRAW_AXES, "feature"), drawn.coef[None]), **scalars},
        {"chain": [0], "draw": np.arange(draws), "feature": list(posterior.names)},
    )
    return result | {"prior": prior, "prior_predictive": _y_group(y, 1)}


def to_arviz(posterior: Posterior, log_likelihood: bool, predictive: bool) -> Any:
    result = {}
    if predictive:
        rows = _observations(posterior, "The posterior predictive", "Use simulate() with fewer draws")
        result = _predictive_groups(posterior, rows)
    elif log_likelihood:
        rows = _observations(posterior, "The log likelihood", "Use loo(), which works in chunks of rows")
    if predictive or log_likelihood:
        terms = _log_likelihood(posterior, rows, _standard_residuals(posterior, rows))
        result["log_likelihood"] = _y_group(terms.T, chains=len(posterior.beta))
        result["observed_data"] = xr.Dataset({"y": ("row", rows.y.copy())}, {"row": np.arange(len(rows))})
    draws = {name: group.copy(deep=True) for name, group in groups(posterior, list(posterior.names)).items()}
    return _container(xr.DataTree.from_dict(draws | result))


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
        own = rows[part]
        z = _standard_residuals(posterior, own)
        below = ndtr(z)
        terms = _log_likelihood(posterior, own, z)
        log_weights = np.full(terms.shape, -math.log(draws))
        k = np.zeros(len(terms))
        # A row of count k stands for k copies, of which one is left out. One that is equally likely
        # under every draw needs no weights, and ArviZ would refuse it.
        if (used := (counts[part] > 0) & (np.ptp(terms, axis=1) > 0)).any():
            log_weights[used], k[used] = _smoothed_weights(terms[used], efficiency)
        left_out = logsumexp(terms + log_weights, axis=1)
        left_in = logsumexp(terms, axis=1) - math.log(draws)
        pit = np.einsum("ij,ij->i", below, np.exp(log_weights)).clip(0, 1)
        return np.array([left_out, left_in, k, pit])

    with warnings.catch_warnings():
        # ArviZ's generalised Pareto fit overflows harmlessly.
        warnings.simplefilter("ignore", RuntimeWarning)
        pointwise, fitted, k, pit = np.hstack(parallel_map(chunk, slices(len(rows), 2**19 // draws)))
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
