"""A posterior as the groups of a tree, laid out as ArviZ reads them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from bayesreg._util.arrays import Array
from bayesreg._util.errors import warn
from bayesreg._util.limits import require_fits
from bayesreg.data.rows import Rows
from bayesreg.results.residuals import Residuals, precisions

if TYPE_CHECKING:
    from bayesreg.results.posterior import Posterior

DRAW_AXES = ("chain", "draw")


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
    """½·log(βw/2π) − ½·z², of shape (row, draw), for one copy of each row."""
    residuals = Residuals(posterior)
    z = residuals.standardised(rows)
    z *= z
    z /= -2
    z += residuals.log_heights
    if rows.weights is not None:
        z += np.log(precisions(rows))[:, None] / 2
    return z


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


def to_arviz(posterior: Posterior, log_likelihood: bool, predictive: bool) -> xr.DataTree:
    result = {}
    if predictive:
        rows = _observations(posterior, "The posterior predictive", "Use simulate() with fewer draws")
        result = _predictive_groups(posterior, rows)
    elif log_likelihood:
        rows = _observations(posterior, "The log likelihood", "Use loo(), which works in chunks of rows")
    if predictive or log_likelihood:
        terms = _log_likelihood(posterior, rows)
        result["log_likelihood"] = _y_group(terms.T, chains=len(posterior.beta))
        result["observed_data"] = xr.Dataset({"y": ("row", rows.y.copy())}, {"row": np.arange(len(rows))})
    draws = {name: group.copy(deep=True) for name, group in groups(posterior, list(posterior.names)).items()}
    return xr.DataTree.from_dict(draws | result)
