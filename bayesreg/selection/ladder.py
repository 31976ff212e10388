"""The evidence under any prior, by bridge sampling from a Gaussian prior, whose evidence is known.

The ratio of two evidences is mean(√ratio of priors) under one posterior over mean(1/√ratio) under the other,
and both means have finite variance. If α and β are given, one bridge from the Gaussian that expectation
propagation finds is often enough. On wide data so is one over the prior variances. Otherwise we climb a
ladder of priors from the Gaussian, on which every rung has the same scale, or the same belief about it, so
that neighbouring posteriors overlap.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from bayesreg._util.arrays import Array
from bayesreg._util.errors import warn_unconverged
from bayesreg._util.limits import max_numbers
from bayesreg._util.progress import Progress
from bayesreg._util.threads import parallel_map, serial_blas
from bayesreg.approximate.gaussian import Peak, gaussian_log_evidence
from bayesreg.approximate.modes import missed_a_mode, posterior_modes
from bayesreg.approximate.peak import as_gaussian, climb
from bayesreg.priors.base import Prior
from bayesreg.priors.lq import Gaussian
from bayesreg.problem.beliefs import Beliefs
from bayesreg.problem.standard_form import Problem
from bayesreg.samplers.diagnostics import ess_of_mean
from bayesreg.samplers.run import fastest_method, make_sampler
from bayesreg.selection.variances import VarianceBridge

_CHAINS = 4
_FLOPS_PER_RUNG = 1e10
_MAX_SPREAD = 2.0
_MAX_RUNGS = 200
_MAX_HALVINGS = 12
# With fewer columns the ladder is short, and its draws are cheap.
_MANY_COLUMNS = 200
_TRIAL_DRAWS = 8
_FLOPS_OVER_VARIANCES = 1e10


class Estimate(NamedTuple):
    """A log evidence and its standard error."""

    value: float
    error: float


class _Rung:
    """Draws in units of the scale, under a prior that is `share` of the way from the Gaussian to the goal."""

    def __init__(
        self, problem: Problem, prior: Prior, beliefs: Beliefs, rng: np.random.Generator, share: float = 1.0
    ) -> None:
        self.share = share
        method = fastest_method(prior)
        sampler = make_sampler(method, problem, prior, beliefs, _CHAINS, rng)
        count = int(np.clip(_FLOPS_PER_RUNG / (_CHAINS * sampler.work), 250, 5000))
        draws = sampler.run(min(count, max_numbers() // (8 * _CHAINS * problem.p) + 8), Progress())
        self.prior = prior
        self.coef = draws.coef * np.exp(-draws.log_scales[..., :1])
        self.typical_log_scales = np.median(draws.log_scales, axis=(0, 1))
        self.log_prior = _log_prior(self.coef, prior)
        self.missed = missed_a_mode(
            posterior_modes(problem, prior, beliefs), draws.log_scales, method == "gibbs"
        )


def _log_prior(coef: Array, prior: Prior) -> Array:
    """Of each draw, at scale 1."""
    return np.array(parallel_map(lambda chain: prior.standard_logpdf(chain).sum(-1), [*coef]))


class _Bridge(NamedTuple):
    """Log ratios of the far prior over the near one, for the draws at each end."""

    forward: Array
    backward: Array

    @property
    def spread(self) -> float:
        # If both ends mix well, the gap between the two means is also the variance of the log ratio.
        gap = max(-self.forward.mean() - self.backward.mean(), 0)
        return max(self.forward.std(), self.backward.std(), gap**0.5)


def _log_mean_root(log_ratio: Array) -> tuple[float, Array]:
    """log mean(√ratio), and each draw's first-order effect on it."""
    log_mean = float(logsumexp(log_ratio / 2)) - math.log(log_ratio.size)
    return log_mean, np.exp(log_ratio / 2 - log_mean)


def _crossed(start: float, bridges: list[_Bridge]) -> Estimate:
    """Add up the bridges. The draws on a rung affect the two that meet there."""
    value = start
    effects = [np.zeros(1)]
    for bridge in bridges:
        (up, up_effect), (down, down_effect) = map(_log_mean_root, bridge)
        value += up - down
        effects[-1:] = effects[-1] + up_effect, -down_effect
    return Estimate(float(value), math.sqrt(sum(effect.var() / ess_of_mean(effect) for effect in effects)))


def _from_sites(
    problem: Problem, beliefs: Beliefs, goal: _Rung, rng: np.random.Generator
) -> tuple[float, _Bridge]:
    """The evidence with the sites of expectation propagation as the prior, and the bridge from there."""
    peak = Peak(beliefs.prior.location, beliefs.noise.location)
    precision, shift = climb(problem, goal.prior, beliefs, peak, tolerance=1e-2).sites
    centre, spread = shift / precision, precision**-0.5
    target = problem.target - problem.design @ centre * math.exp(peak.prior)
    gaussian = replace(problem.scaled(spread), target=target)
    start = _Rung(gaussian, Gaussian(), beliefs, rng)
    log_volume = np.log(spread).sum()
    forward = _log_prior(centre + spread * start.coef, goal.prior) - start.log_prior + log_volume
    backward = _log_prior((goal.coef - centre) / spread, Gaussian()) - log_volume - goal.log_prior
    return gaussian_log_evidence(gaussian, beliefs), _Bridge(forward, backward)


def _over_variances(problem: Problem, beliefs: Beliefs, goal: _Rung, rng: np.random.Generator) -> _Bridge:
    """From a density whose integral is 1. A few draws come first, and are all if the ends lie far apart."""
    ends = VarianceBridge(problem, goal.prior, beliefs, goal.typical_log_scales)
    affordable = _FLOPS_OVER_VARIANCES / (_CHAINS * len(problem.target) ** 2 * problem.p)
    for count in (_TRIAL_DRAWS, int(np.clip(affordable, 60, 250))):
        near, far = ends.log_ratios(goal.coef[:, :: max(goal.coef.shape[1] // count, 1)], rng)
        bridge = _Bridge(near, -far)
        if not bridge.spread <= 1.25 * _MAX_SPREAD:
            break
    return bridge


def _ladder(
    problem: Problem, beliefs: Beliefs, goal: _Rung, rng: np.random.Generator
) -> tuple[list[_Bridge], bool]:
    """The bridges from the Gaussian to the goal, and whether the draws on any rung missed a peak."""
    current = _Rung(problem, Gaussian(), beliefs, rng, share=0.0)
    # The rungs that proved too far to reach in one step.
    ahead = [goal]
    bridges: list[_Bridge] = []
    missed = current.missed
    while ahead:
        forward = _log_prior(current.coef, ahead[-1].prior) - current.log_prior
        bridge = _Bridge(forward, _log_prior(ahead[-1].coef, current.prior) - ahead[-1].log_prior)
        if bridge.spread > _MAX_SPREAD and len(bridges) < _MAX_RUNGS and len(ahead) < _MAX_HALVINGS:
            share = (current.share + ahead[-1].share) / 2
            ahead.append(_Rung(problem, goal.prior.towards_gaussian(share), beliefs, rng, share))
        else:
            bridges.append(bridge)
            current = ahead.pop()
            missed |= current.missed
    return bridges, missed


@serial_blas
def log_evidence(problem: Problem, prior: Prior, beliefs: Beliefs, rng: np.random.Generator) -> Estimate:
    if as_gaussian(problem, prior):
        return Estimate(gaussian_log_evidence(problem, beliefs), 0.0)
    # A family that has no ladder refuses here, before any sampling.
    prior.towards_gaussian(1.0)
    goal = _Rung(problem, prior, beliefs, rng)
    if not (beliefs.prior.free or beliefs.noise.free):
        start, bridge = _from_sites(problem, beliefs, goal, rng)
        if bridge.spread <= _MAX_SPREAD:
            return _crossed(start, [bridge])
    if problem.wide and problem.p >= _MANY_COLUMNS and prior.is_scale_mixture and not goal.missed:
        bridge = _over_variances(problem, beliefs, goal, rng)
        if bridge.spread <= _MAX_SPREAD:
            return _crossed(0.0, [bridge])
    bridges, missed = _ladder(problem, beliefs, goal, rng)
    if missed:
        warn_unconverged(
            "the log evidence and its error are unreliable: alpha and beta have several peaks, and the "
            "chains did not cross them. Compare by fit_prior('cv')"
            + ("." if problem.standardized else ", or use standardize=True.")
        )
    elif (worst := max(bridge.spread for bridge in bridges)) > _MAX_SPREAD:
        remedy = "Compare" if beliefs.prior.free else "Let alpha be fitted, or compare"
        warn_unconverged(
            f"the log evidence and its error are unreliable: a bridge has a spread of {worst:.1f}, above "
            f"{_MAX_SPREAD:g}, as the prior is far from the data. {remedy} by loo()."
        )
    return _crossed(gaussian_log_evidence(problem, beliefs), bridges)
