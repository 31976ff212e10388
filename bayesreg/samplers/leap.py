"""A Metropolis leap of the Gibbs sampler from one peak of the evidence to another.

A coefficient that is ordinary at one peak may lie far in the prior's tail at the next, so its variance τ
must leap too. It is proposed from p(τ | θ*) = p(τ)·Normal(θ* | 0, τ)/p(θ*), where the anchor θ* is its
typical size at the new peak. Then p(τ), which has no closed form, cancels from the acceptance ratio.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesreg.arrays import Array
from bayesreg.compiled import jit
from bayesreg.priors import log_normaliser
from bayesreg.samplers.conditional import Block, Workspace, draw, factorise, marginal, prepare
from bayesreg.samplers.mixing import draw_variance
from bayesreg.samplers.sweep import Plan, State
from bayesreg.selection.gaussian import log_marginal
from bayesreg.selection.modes import Mode


class Targets(NamedTuple):
    """A row of log sds and of anchors for each peak, and the log of the prior's density at zero."""

    log_sds: Array
    anchors: Array
    log_normaliser: float

    @classmethod
    def of(cls, modes: list[Mode], q: float) -> "Targets":
        log_sds = np.array([mode.peak[:2] for mode in modes])
        return cls(log_sds, np.array([mode.anchors for mode in modes]), log_normaliser(q))


@jit
def _nearest(targets: Targets, ratio: float) -> int:
    best, least = 0, np.inf
    for k in range(len(targets.log_sds)):
        distance = abs(targets.log_sds[k, 1] - targets.log_sds[k, 0] - ratio)
        if distance < least:
            best, least = k, distance
    return best


@jit
def _log_tilt(targets: Targets, q: float, anchor: float, variance: float) -> float:
    """log p(τ | θ*)/p(τ), in units of the prior's scale. With no anchor, τ comes from its prior."""
    if anchor == 0.0:
        return 0.0
    normal = -0.5 * (math.log(2 * math.pi * variance) + anchor**2 / variance)
    return normal - targets.log_normaliser + anchor**q


@jit
def _log_height(block: Block, plan: Plan, work: Workspace, prior: float, noise: float) -> float:
    prepare(block, work)
    factorise(block, work, work.uppers[0], noise - prior)
    log_det, fit = marginal(block, work, work.uppers[0], noise - prior)
    return log_marginal(plan.beliefs, block.diagonal.dof, log_det, fit, noise - prior, noise)


@jit
def leap(rng: Generator, block: Block, plan: Plan, state: State, work: Workspace, targets: Targets) -> None:
    """Propose the same place beside another peak, with the coefficients integrated out."""
    q, count = plan.q, len(targets.log_sds)
    prior, noise = state.log_sds[0], state.log_sds[1]
    here = _nearest(targets, noise - prior)
    there = (here + 1 + int(rng.random() * (count - 1))) % count
    new_prior = prior + (targets.log_sds[there, 0] - targets.log_sds[here, 0])
    new_noise = noise + (targets.log_sds[there, 1] - targets.log_sds[here, 1])
    if _nearest(targets, new_noise - new_prior) != there:
        return  # There would be no leap back.
    scale = math.exp(prior - plan.log_sd_per_scale)
    new_scale = math.exp(new_prior - plan.log_sd_per_scale)
    tau_per_variance = math.exp(-2.0 * plan.log_sd_per_scale)
    for j in range(len(state.coef)):
        work.tau[j] = tau_per_variance * draw_variance(rng, abs(state.coef[j]) / scale, q)
    rise = -_log_height(block, plan, work, prior, noise)
    for j in range(len(state.coef)):
        old, new = targets.anchors[here, j] / scale, targets.anchors[there, j] / new_scale
        if old > 0.0 or new > 0.0:
            size = new if new > 0.0 else rng.standard_gamma(1.0 / q) ** (1.0 / q)
            variance = draw_variance(rng, size, q)
            rise += _log_tilt(targets, q, old, work.tau[j] / tau_per_variance)
            rise -= _log_tilt(targets, q, new, variance)
            work.tau[j] = tau_per_variance * variance
    rise += _log_height(block, plan, work, new_prior, new_noise)
    if rise > -rng.standard_exponential():
        state.log_sds[0], state.log_sds[1] = new_prior, new_noise
        draw(rng, block, work, work.uppers[0], (math.exp(new_prior), math.exp(new_noise)), 0.0, state.coef)
