"""The model as one would write it in PyMC by hand, for users to extend."""

import math
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayesreg.arrays import Array
from bayesreg.data.inputs import is_sparse
from bayesreg.data.rows import Rows
from bayesreg.data.summary import Summary
from bayesreg.hyperpriors import Belief, Beliefs
from bayesreg.priors import Gamma, Lq, Precision, log_normaliser, log_sd_per_scale


def _precision(name: str, given: Precision, sd_name: str, belief: Belief, q: float) -> Any:
    if isinstance(given, Gamma):
        return pm.Gamma(name, alpha=given.shape, beta=given.rate)
    if given is None and belief.free:
        sd = pm.HalfCauchy(sd_name, beta=math.exp(belief.location))
        return pm.Deterministic(name, 2 * (math.exp(log_sd_per_scale(q)) / sd) ** q)
    return given or 0.0


def _coefficients(prior: Lq, alpha: Any, scales: Array) -> Any:
    q, factors = prior.q, prior.factors * scales**prior.q * (prior.alpha != 0)
    mean, flat = np.broadcast_to(prior.mean, scales.shape), factors == 0
    if flat.all():
        return pm.Flat("coef", dims="feature")
    scale = (alpha * np.where(flat, 1, factors) / 2) ** (-1 / q)
    if q == 2 and not flat.any():
        return pm.Normal("coef", mu=mean, sigma=scale / math.sqrt(2), dims="feature")
    if q == 1 and not flat.any():
        return pm.Laplace("coef", mu=mean, b=scale, dims="feature")

    def logp(value: Any, mean: Any, scale: Any) -> Any:
        return pt.where(flat, 0, log_normaliser(q) - pt.log(scale) - pt.abs((value - mean) / scale) ** q)

    def random(mean: Array, scale: Array, rng: np.random.Generator, size: Any) -> Array:
        if flat.any():
            raise ValueError("a flat prior has no draws")
        return mean + scale * Lq(q, 2).sample(size or len(flat), rng)

    # The gradient is undefined at the mean for q < 1, so sampling must not start there.
    def start(_: Any, size: Any, mean: Any, scale: Any) -> Any:
        return mean + scale / 2

    return pm.CustomDist("coef", mean, scale, logp=logp, random=random, support_point=start, dims="feature")


def plain_model(
    data: Rows | Summary,
    names: tuple[str, ...],
    prior: Lq,
    beta: Precision,
    beliefs: Beliefs,
    scales: Array,
    intercept: bool,
) -> pm.Model:
    """With the rows, the likelihood is an observed `y`. With only their summary, it is a potential."""
    with pm.Model(coords={"feature": list(names)}, model=None) as model:
        coef = _coefficients(
            prior, _precision("alpha", prior.alpha, "prior_sd", beliefs.prior, prior.q), scales
        )
        precision = _precision("beta", beta, "noise_sd", beliefs.noise, 2)
        offset: Any = 0.0
        if intercept:
            # Sampling the fit at the mean row, which is independent of coef, spares NUTS a narrow ridge.
            if isinstance(data, Rows):
                weights = data.total_weights / data.total_weights.sum()
                x_mean, y_mean = weights @ data.X, weights @ data.y
            else:
                x_mean, y_mean = data.x_mean, data.y_mean
            offset = pm.Deterministic("intercept", pm.Flat("level", initval=y_mean) - pt.dot(x_mean, coef))
        if isinstance(data, Summary):
            factor = data.centred
            rss = ((factor.target - pt.dot(np.asarray(factor.design), coef)) ** 2).sum() + factor.residual
            rss += data.n * (data.y_mean - offset - pt.dot(data.x_mean, coef)) ** 2
            pm.Potential("likelihood", (data.n * pt.log(precision / (2 * np.pi)) - precision * rss) / 2)
            return model
        model.add_coord("row", range(len(data)))
        if is_sparse(data.X):
            from pytensor.sparse import as_sparse_variable, structured_dot
            from scipy.sparse import csr_matrix

            fit = structured_dot(as_sparse_variable(csr_matrix(data.X, dtype=float)), coef[:, None])[:, 0]
        else:
            fit = pm.Data("X", data.X.astype(float), dims=("row", "feature")) @ coef
        if data.weights is None:
            pm.Normal("y", mu=offset + fit, sigma=precision**-0.5, observed=data.y, dims="row")
        else:
            each = pm.logp(pm.Normal.dist(offset + fit, precision**-0.5), data.y)
            pm.Potential("likelihood", (data.weights * each).sum())
    return model
