"""Expectation propagation: a Gaussian approximation of the posterior under any prior.

Each prior term is replaced by a site exp(−½·precision·z² + shift·z), with z in units of the prior's scale,
chosen so that every marginal keeps its mean and variance when its true term is put back.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from bayesreg._util.arrays import Array, column_squares
from bayesreg.approximate.tilted import tilted_moments
from bayesreg.linalg.factors import qr_factor, stable_cholesky
from bayesreg.priors.base import Prior
from bayesreg.problem.standard_form import Problem

# A site with no precision would leave a wide problem singular.
_MIN_SITE = 1e-4
# Outside this range a cavity is as good as flat or as good as a point, and only rounding error changes.
_CAVITY_RANGE = 1e-12, 1e7
# The data may fix a direction this many times more tightly than the prior before it counts as a point.
_SHARPEST = 1e5
_MAX_SWEEPS = 60
_DIVERGED = 1e6


class Sites(NamedTuple):
    precision: Array
    shift: Array

    @classmethod
    def gaussian(cls, p: int) -> Sites:
        return cls(np.ones(p), np.zeros(p))


class Approximation(NamedTuple):
    """`gradient` is that of `log_evidence` in the log scales of prior and noise.

    `determined` is the share of each coefficient's precision that comes from the data. `error` is how far,
    in sds, the marginals are from settled. `mean` is in units of the prior's scale.
    """

    sites: Sites
    log_evidence: float
    gradient: Array
    determined: Array
    error: float
    mean: Array


class _Marginals(NamedTuple):
    """`rss` is RSS/σ² at the mean, and `log_det` is that of the precision over the sites' precision."""

    mean: Array
    determined: Array
    rss: float
    log_det: float


class _Sweep(NamedTuple):
    """What one sweep found. `log_mass` and `stretching` are from `tilted_moments`."""

    sites: Sites
    marginals: _Marginals
    cavity: Array
    log_mass: Array
    stretching: Array
    error: float


def _blunted(problem: Problem, ratio: float) -> tuple[Problem, float]:
    """Near a perfect fit, a likelihood that is wider but as good as a point, and what the evidence must gain.

    Otherwise the residuals, in noise sds, would be mostly rounding error.
    """
    limit = _SHARPEST * math.exp(ratio)
    if problem.squares.sum() <= limit**2:
        return problem, 0.0
    spectrum = problem.spectrum
    kept = np.minimum(limit / spectrum.values, 1)
    design = spectrum.right.T * (spectrum.values * kept)[:, None]
    blunted = Problem(design, spectrum.projections * kept, spectrum.residual, dof=problem.dof)
    return blunted, np.log(kept).sum()


def _marginals(problem: Problem, sites: Sites, ratio: float, noise_sd: float) -> _Marginals:
    spread, centre = sites.precision**-0.5, sites.shift / sites.precision
    units = spread * math.exp(-ratio)
    design = problem.matrix * units
    target = problem.target / noise_sd - design @ (centre / spread)
    if problem.wide:
        products = design @ design.T
    else:
        products = design.T @ design if problem.gram is None else problem.gram * units * units[:, None]
    size = len(products)
    upper = stable_cholesky(products, 1.0)
    projected = None
    if upper is None and problem.wide:
        upper = qr_factor(np.vstack([design.T, np.eye(size)]))
    elif upper is None:
        table = qr_factor(np.vstack([np.column_stack([design, target]), np.eye(size, size + 1)]))
        upper, projected = table[:size, :size], table[:size, size]
    inverse = lapack.dtrtri(upper.T, lower=1)[0]
    if problem.wide:
        whitened = blas.dtrmm(1.0, inverse, design.T, side=1, lower=1, trans_a=1, overwrite_b=1).T
        projected = inverse @ target
        offset, determined, errors = projected @ whitened, column_squares(whitened), projected @ inverse
    else:
        projected = inverse @ (target @ design) if projected is None else projected
        offset, determined = projected @ inverse, 1 - column_squares(inverse)
        errors = target - design @ offset
    rss = errors @ errors + problem.residual / noise_sd**2
    return _Marginals(
        centre + spread * offset,
        determined.clip(0, 1 - 1e-15),
        rss,
        2 * np.log(abs(upper.diagonal())).sum(),
    )


def cavity_precisions(sites: Sites, determined: Array) -> Array:
    """The precision of each marginal without its own site."""
    return (sites.precision * determined / (1 - determined)).clip(*_CAVITY_RANGE)


def _with_evidence(problem: Problem, prior: Prior, sweep: _Sweep, offset: float) -> Approximation:
    mean, determined, rss, log_det = sweep.marginals
    corrections = sweep.log_mass + prior.log_normaliser + 0.5 * np.log1p(sweep.cavity / sweep.sites.precision)
    log_evidence = corrections.sum() - (log_det + rss) / 2 + offset
    gradient = np.array([sweep.stretching.sum() - problem.p, rss + determined.sum() - problem.dof])
    return Approximation(sweep.sites, float(log_evidence), gradient, determined, sweep.error, mean)


def approximate(
    problem: Problem,
    prior: Prior,
    log_scales: Array,
    sites: Sites,
    tolerance: float,
    min_site: float | Array = _MIN_SITE,
) -> Approximation:
    """Update all sites at once until no marginal mean or sd is off by `tolerance` sds.

    Unless the prior is convex there can be several modes. If this does not settle, it gives its best sweep.
    """
    log_scale, noise = log_scales
    problem, offset = _blunted(problem, noise - log_scale)
    offset -= problem.dof * (noise + math.log(2 * math.pi) / 2)
    sites = sites._replace(precision=np.maximum(sites.precision, min_site))
    damping = 0.9 if prior.is_convex else 0.6
    kernel = prior.kernel
    heaviness = prior.heaviness
    previous = np.inf
    best = None
    for _ in range(_MAX_SWEEPS):
        marginals = _marginals(problem, sites, noise - log_scale, math.exp(noise))
        mean = marginals.mean
        cavity = cavity_precisions(sites, marginals.determined)
        cavity_gradient = sites.precision * mean - sites.shift
        log_mass, tilted_mean, variance, stretching = tilted_moments(
            kernel, heaviness, mean, cavity, cavity_gradient
        )
        total = cavity + sites.precision
        move = tilted_mean - mean
        precision = np.maximum(1 / np.maximum(variance, 1e-6 / total) - cavity, min_site)
        shift = precision * mean + (cavity + precision) * move - cavity_gradient
        change = precision - sites.precision
        error = max((np.abs(move) * np.sqrt(total)).max(), (np.abs(change) / total).max() / 2)
        if best is None or error < best.error:
            best = _Sweep(sites, marginals, cavity, log_mass, stretching, error)
        if not tolerance <= error < _DIVERGED:
            break
        if error > previous:
            damping = max(0.7 * damping, 0.15)
        previous = error
        sites = Sites(sites.precision + damping * change, sites.shift + damping * (shift - sites.shift))
    assert best is not None
    return _with_evidence(problem, prior, best, offset)
