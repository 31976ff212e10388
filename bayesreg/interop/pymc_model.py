"""The model as one would write it in PyMC by hand, for users to extend."""

import math
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import transforms
from pytensor.tensor import TensorVariable

from bayesreg._util.arrays import Array
from bayesreg.data.columns import Columns
from bayesreg.data.features import is_sparse
from bayesreg.data.rows import Rows
from bayesreg.data.summary import Summary
from bayesreg.interop.pole import WithLocalScales
from bayesreg.interop.spike import spike_and_slab
from bayesreg.priors.base import Prior
from bayesreg.problem.beliefs import Belief, Beliefs, Gamma, Precision, Strength
from bayesreg.problem.standard_form import Coordinates, column_scales


def _precision(
    name: str, given: Precision, scale_name: str, belief: Belief, strength: Strength
) -> TensorVariable | float:
    """α or β. If unknown it is itself the free variable, so that PyMC can take it from our draws."""
    if isinstance(given, Gamma):
        return pm.Gamma(name, alpha=given.shape, beta=given.rate)
    if given is not None or not belief.free:
        return given or 0.0

    power = strength.power

    # The scale is half-Cauchy with median s, and precision = median·(s/scale)^power.
    def dist(median: TensorVariable, size: TensorVariable) -> TensorVariable:
        return median * pm.HalfCauchy.dist(1.0, size=size) ** -power

    def logp(value: TensorVariable, median: TensorVariable) -> TensorVariable:
        log_scale = pt.log(median / value) / power
        density = math.log(2 / (math.pi * power)) - pt.log(value) + log_scale - pt.softplus(2 * log_scale)
        return pt.where(value > 0, density, -np.inf)

    def start(_: TensorVariable, size: TensorVariable, median: TensorVariable) -> TensorVariable:
        return median

    median = np.float64(strength.alpha(belief.location))
    precision = pm.CustomDist(
        name, median, dist=dist, logp=logp, support_point=start, default_transform=transforms.log
    )
    pm.Deterministic(scale_name, math.exp(belief.location) * (median / precision) ** (1 / power))
    return precision


class _ToLevel(transforms.Transform):
    """From the intercept to the fit at the mean row. That is independent of coef, so NUTS meets no ridge."""

    name = "level"
    ndim_supp = 0

    def forward(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        return value + inputs[-1]

    def backward(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        return value - inputs[-1]

    def log_jac_det(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        return pt.zeros_like(value)


def _intercept(coef: TensorVariable, x_mean: Array, y_mean: float) -> TensorVariable:
    """Flat. Its one parameter, x_mean·coef, serves only the transform and the starting point."""

    def logp(value: TensorVariable, shift: TensorVariable) -> TensorVariable:
        return pt.zeros_like(value)

    def random(shift: Array, rng: np.random.Generator, size: tuple[int, ...] | None) -> Array:
        raise ValueError(
            "the intercept's prior is flat, so it has no draws: fix it with pm.do, or leave it and y out of "
            "var_names. To keep its posterior draws after pm.do on coef, pass make_interventions_shared=False"
        )

    def start(_: TensorVariable, size: TensorVariable, shift: TensorVariable) -> TensorVariable:
        return y_mean - shift

    shift = pt.dot(x_mean, coef)
    intercept = pm.CustomDist(
        "intercept", shift, logp=logp, random=random, support_point=start, default_transform=_ToLevel()
    )
    pm.Deterministic("level", intercept + shift)
    return intercept


class _Free(NamedTuple):
    """The variable for the coefficients that are not held, each with a prior and a rough standard error."""

    name: str
    dims: str
    mean: Array
    widths: Array
    errors: Array


def _coefficients(
    model: pm.Model, prior: Prior, alpha: TensorVariable | float, every: _Free, held: Array
) -> TensorVariable:
    """If some are held, `coef` is a Deterministic, and the rest are `free_coef`."""
    free = np.setdiff1d(np.arange(len(every.mean)), held)
    if not len(free):
        return pm.Deterministic("coef", pt.as_tensor(every.mean), dims="feature")
    if not len(held):
        return _variable(prior, alpha, every)
    model.add_coord("free_feature", [model.coords["feature"][j] for j in free])
    some = _Free("free_coef", "free_feature", every.mean[free], every.widths[free], every.errors[free])
    coef = pt.set_subtensor(pt.as_tensor(every.mean)[free], _variable(prior, alpha, some))
    return pm.Deterministic("coef", coef, dims="feature")


def _variable(prior: Prior, alpha: TensorVariable | float, free: _Free) -> TensorVariable:
    name, dims, mean, widths, errors = free
    flat = np.isinf(widths)
    if flat.all():
        return pm.Flat(name, dims=dims)
    scale = np.where(flat, 1, widths) * (alpha / math.exp(prior.strength.log_unit)) ** (
        -1 / prior.strength.power
    )
    if (inclusion := prior.pymc_inclusion(int(np.sum(~flat)))) is not None:
        return spike_and_slab(name, mean, scale, inclusion, flat, errors, dims)
    if not flat.any() and (variable := prior.pymc_variable(name, mean, scale, dims)) is not None:
        return variable

    def logp(value: TensorVariable, mean: TensorVariable, scale: TensorVariable) -> TensorVariable:
        return pt.where(
            flat, 0, prior.log_normaliser - pt.log(scale) - prior.pymc_penalty((value - mean) / scale)
        )

    def random(mean: Array, scale: Array, rng: np.random.Generator, size: tuple[int, ...] | None) -> Array:
        if flat.any():
            raise ValueError("a flat prior has no draws")
        return mean + scale * prior.standard_draws(rng, tuple(size) if size else flat.shape)

    # The gradient may be undefined at the mean, so sampling must not start there.
    def start(
        _: TensorVariable, size: TensorVariable, mean: TensorVariable, scale: TensorVariable
    ) -> TensorVariable:
        return mean + scale / 2

    transform = None if prior.has_mode else WithLocalScales(prior, flat, errors)
    return pm.CustomDist(
        name,
        mean,
        scale,
        logp=logp,
        random=random,
        support_point=start,
        default_transform=transform,
        dims=dims,
    )


def _summary_likelihood(
    data: Summary, coef: TensorVariable, intercept: TensorVariable | float, beta: TensorVariable | float
) -> None:
    factor = data.centred
    rss = ((factor.target - pt.dot(np.asarray(factor.design), coef)) ** 2).sum() + factor.residual
    rss += data.weight * (data.y_mean - intercept - pt.dot(data.x_mean, coef)) ** 2
    pm.Potential("likelihood", (data.n * pt.log(beta / (2 * np.pi)) + data.log_weights - beta * rss) / 2)


def _observe(
    model: pm.Model,
    data: Rows,
    coef: TensorVariable,
    intercept: TensorVariable | float,
    beta: TensorVariable | float,
) -> None:
    """y ~ Normal(intercept + X·coef, 1/(β·weight)), for the rows that are observations."""
    used = np.flatnonzero(data.total_weights)
    data = data if len(used) == len(data) else data[used]
    model.add_coord("row", used)
    if is_sparse(data.X):
        from pytensor.sparse import as_sparse_variable, structured_dot
        from scipy.sparse import csr_matrix

        fit = structured_dot(as_sparse_variable(csr_matrix(data.X, dtype=float)), coef[:, None])[:, 0]
    else:
        fit = pm.Data("X", data.X.astype(float), dims=("row", "feature")) @ coef
    precision = beta if data.weights is None else beta * pm.Data("weights", data.weights, dims="row")
    mu = intercept + fit
    sigma = precision**-0.5
    if data.counts is None:
        pm.Normal("y", mu=mu, sigma=sigma, observed=data.y, dims="row")
        return

    # A row's density is that of all its copies, and a draw is one more copy.
    def dist(
        mu: TensorVariable, sigma: TensorVariable, counts: TensorVariable, size: TensorVariable
    ) -> TensorVariable:
        return pm.Normal.dist(mu, sigma, size=size)

    def logp(
        value: TensorVariable, mu: TensorVariable, sigma: TensorVariable, counts: TensorVariable
    ) -> TensorVariable:
        return counts * pm.logp(pm.Normal.dist(mu, sigma), value)

    counts = pm.Data("counts", data.counts, dims="row")
    pm.CustomDist("y", mu, sigma, counts, dist=dist, logp=logp, observed=data.y, dims="row")


def _mean_row(data: Rows | Summary) -> tuple[Array, float]:
    if isinstance(data, Summary):
        return data.x_mean, data.y_mean
    shares = data.total_weights / data.total_weights.sum()
    return shares @ data.X, float(shares @ data.y)


def plain_model(
    data: Rows | Summary,
    summary: Summary,
    columns: Columns,
    prior: Prior,
    beta: Precision,
    beliefs: Beliefs,
    *,
    coordinates: Coordinates,
    scales: Array,
    intercept: bool,
) -> pm.Model:
    """With the rows, the likelihood is an observed `y`. With only their summary, it is a potential."""
    with pm.Model(coords={"feature": list(columns.names)}, model=None) as model:
        scale_name = "prior_sd" if prior.has_density and prior.standard_sd == 1 else "prior_scale"
        alpha = _precision("alpha", prior.alpha, scale_name, beliefs.prior, prior.strength)
        errors = math.exp(beliefs.noise.location) / (
            column_scales(summary, columns) * math.sqrt(summary.weight)
        )
        mean = np.full(columns.count, coordinates.prior_mean)
        every = _Free("coef", "feature", mean, prior.placement.widths / scales, errors)
        coef = _coefficients(model, prior, alpha, every, coordinates.held)
        precision = _precision("beta", beta, "noise_sd", beliefs.noise, Strength())
        offset = _intercept(coef, *_mean_row(data)) if intercept else 0.0
        if isinstance(data, Summary):
            _summary_likelihood(data, coef, offset, precision)
        else:
            _observe(model, data, coef, offset, precision)
    return model
