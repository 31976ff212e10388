"""A Metropolis leap of the Gibbs sampler from one peak of the evidence to another.

A coefficient that is ordinary at one peak may lie far in the prior's tail at the next, so its variance τ
must leap too. It is proposed from p(τ | z*) = p(τ)·Normal(z* | 0, τ)/p(z*), where the anchor z* is its
typical size at the new peak. Then p(τ), which has no closed form, cancels from the acceptance ratio.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import jit
from bayesreg.approximate.gaussian import log_marginal
from bayesreg.approximate.modes import Mode
from bayesreg.priors.base import Prior
from bayesreg.priors.kernel import Kernel
from bayesreg.samplers.gibbs.state import NOISE, PRIOR, Block, Plan, State
from bayesreg.samplers.gibbs.sweep import draw_variances


class Targets(NamedTuple):
    """A row of log scales and of anchors for each peak, and the `log_normaliser` of the prior."""

    log_scales: Array
    anchors: Array
    log_normaliser: float

    @classmethod
    def of(cls, modes: list[Mode], prior: Prior) -> Targets:
        log_scales = np.array([mode.peak[:2] for mode in modes])
        return cls(log_scales, np.array([mode.anchors for mode in modes]), prior.log_normaliser)


@jit
def _nearest(targets: Targets, ratio: float) -> int:
    best, least = 0, np.inf
    for k in range(len(targets.log_scales)):
        distance = abs(targets.log_scales[k, NOISE] - targets.log_scales[k, PRIOR] - ratio)
        if distance < least:
            best, least = k, distance
    return best


@jit
def _log_tilt(kernel: Kernel, targets: Targets, anchor: float, variance: float) -> float:
    """log p(τ | z*)/p(τ). With no anchor, τ comes from its prior."""
    if anchor == 0.0:
        return 0.0
    normal = -0.5 * (math.log(2 * math.pi * variance) + anchor**2 / variance)
    return normal - targets.log_normaliser + kernel.penalty(anchor)


@jit
def _log_height(block: Block, plan: Plan, variances: Array, prior: float, noise: float) -> float:
    block.set_variances(variances)
    found = block.factorise(np.int64(0), noise - prior)
    return log_marginal(plan.beliefs, plan.dof, found.log_det, found.penalised_rss, noise - prior, noise)


@jit
def leap(rng: Generator, kernel: Kernel, block: Block, plan: Plan, state: State, targets: Targets) -> None:
    """Propose the same place beside another peak, with the coefficients integrated out."""
    count = len(targets.log_scales)
    prior, noise = state.log_scales[PRIOR], state.log_scales[NOISE]
    here = _nearest(targets, noise - prior)
    there = (here + 1 + int(rng.random() * (count - 1))) % count
    new_prior = prior + (targets.log_scales[there, PRIOR] - targets.log_scales[here, PRIOR])
    new_noise = noise + (targets.log_scales[there, NOISE] - targets.log_scales[here, NOISE])
    if _nearest(targets, new_noise - new_prior) != there:
        return  # There would be no leap back.
    draw_variances(rng, kernel, state)
    proposed = state.variances.copy()
    rise = -_log_height(block, plan, state.variances, prior, noise)
    for j in range(len(proposed)):
        old = targets.anchors[here, j] * math.exp(-prior)
        new = targets.anchors[there, j] * math.exp(-new_prior)
        if old > 0.0 or new > 0.0:
            proposed[j] = kernel.update(rng, new) if new > 0.0 else kernel.prior_variance(rng)
            rise += _log_tilt(kernel, targets, old, state.variances[j])
            rise -= _log_tilt(kernel, targets, new, proposed[j])
    rise += _log_height(block, plan, proposed, new_prior, new_noise)
    if rise > -rng.standard_exponential():
        state.log_scales[PRIOR], state.log_scales[NOISE] = new_prior, new_noise
        for j in range(len(proposed)):
            state.variances[j] = proposed[j]
        block.draw(rng, np.int64(0), math.exp(new_prior), math.exp(new_noise), 0.0, state.coef)
