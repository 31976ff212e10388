"""Moves of the prior's scale s and the noise sd σ.

Given the coefficients, both move slowly whenever the prior outweighs the data. So they are also moved with
the coefficients integrated out, by Metropolis steps in λ = σ²/s².
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesreg._util.compiled import inlined, jit
from bayesreg.approximate.gaussian import log_marginal
from bayesreg.priors.kernel import Kernel
from bayesreg.problem.beliefs import Belief, log_density
from bayesreg.samplers.gibbs.state import MOVE_BOTH, MOVE_NOISE, NOISE, PRIOR, Evidence, Plan, Slot, State

_TARGET_ACCEPTANCE = 0.33
# A vague Gamma with no data can wander until exp overflows. This far out it has no mass that matters.
RANGE = 100.0
_NO_BELIEF = Belief(0.0)


class ScaleConditional(NamedTuple):
    """For a log scale x: −terms·x − energy·exp(−degree·(x − start)) + belief(x) + other(x − offset)."""

    terms: float
    energy: float
    degree: float
    start: float
    belief: Belief
    other: Belief
    offset: float


@inlined
def _log_conditional(law: ScaleConditional, x: float) -> float:
    if abs(x - law.belief.location) > RANGE:
        return -np.inf
    likelihood = -law.terms * x - law.energy * math.exp(-law.degree * (x - law.start))
    return likelihood + log_density(law.belief, x) + log_density(law.other, x - law.offset)


@jit
def _slice(rng: Generator, law: ScaleConditional) -> float:
    """Neal's (2003) slice sampler. The density is log-concave, so stepping out finds the whole slice."""
    curvature = law.degree * max(law.terms, 0.0)
    curvature += law.belief.power**2 * law.belief.shape + law.other.power**2 * law.other.shape
    width = 3.0 / math.sqrt(curvature)
    level = _log_conditional(law, law.start) - rng.standard_exponential()
    low = law.start - width * rng.random()
    high = low + width
    while _log_conditional(law, low) > level:
        low -= width
    while _log_conditional(law, high) > level:
        high += width
    for _ in range(200):
        proposal = low + (high - low) * rng.random()
        if _log_conditional(law, proposal) > level:
            return proposal
        if proposal < law.start:
            low = proposal
        else:
            high = proposal
    return law.start


@inlined
def draw_log_scale(
    rng: Generator, belief: Belief, start: float, terms: float, energy: float, degree: float
) -> float:
    """From scale^(−terms)·exp(−energy·(scale/current)^(−degree)) times the hyperprior."""
    return _slice(rng, ScaleConditional(terms, energy, degree, start, belief, _NO_BELIEF, 0.0))


@inlined
def draw_prior_scale(rng: Generator, kernel: Kernel, plan: Plan, state: State) -> None:
    """s given u: ∝ s^(−p)·exp(−Σ penalty(u/s)), or for an inhomogeneous one s^(−p)·exp(−Σ u²/(2s²τ))."""
    coef, start = state.coef, state.log_scales[PRIOR]
    per_scale = math.exp(-start)
    energy = 0.0
    if plan.degree:
        for j in range(len(coef)):
            energy += kernel.penalty(coef[j] * per_scale)
    else:
        for j in range(len(coef)):
            energy += 0.5 * (coef[j] * per_scale) ** 2 / state.variances[j]
    degree = plan.degree if plan.degree else 2.0
    state.log_scales[PRIOR] = draw_log_scale(rng, plan.beliefs.prior, start, float(len(coef)), energy, degree)


@inlined
def draw_noise(rng: Generator, plan: Plan, state: State, rss: float) -> None:
    """σ given u: ∝ σ^(−dof)·exp(−RSS/(2σ²))."""
    start = state.log_scales[NOISE]
    energy = 0.5 * rss * math.exp(-2.0 * start)
    state.log_scales[NOISE] = draw_log_scale(rng, plan.beliefs.noise, start, plan.dof, energy, 2.0)


@jit
def tuning_gain(plan: Plan, sweep: int) -> float:
    """How fast the step lengths adapt. After the warm-up they must not."""
    return 2.0 / math.sqrt(sweep + 4.0) if sweep < plan.warmup else 0.0


@jit
def collapsed_steps(rng: Generator, block: Evidence, plan: Plan, state: State, gain: float) -> Slot:
    """Move s and σ given τ alone. Returns the slot of the factor that belongs to where they end."""
    beliefs = plan.beliefs
    slot = np.int64(0)
    noise = state.log_scales[NOISE]
    ratio = noise - state.log_scales[PRIOR]
    here = block.factorise(slot, ratio)
    for i, move in enumerate(plan.moves):
        # A two-humped proposal wastes no factorisation on a step too small to matter.
        length = state.step_lengths[move]
        hump = plan.leaps[i] if plan.leaps[i] else length
        new_ratio = ratio + 0.3 * length * rng.standard_normal() + (hump if rng.random() < 0.5 else -hump)
        there = block.factorise(1 - slot, new_ratio)
        new_noise = noise
        if move == MOVE_NOISE:
            new_noise += new_ratio - ratio
        elif move == MOVE_BOTH and here.penalised_rss > 0.0:
            new_noise += 0.5 * math.log(there.penalised_rss / here.penalised_rss)
        rise = log_marginal(beliefs, plan.dof, there.log_det, there.penalised_rss, new_ratio, new_noise)
        rise -= log_marginal(beliefs, plan.dof, here.log_det, here.penalised_rss, ratio, noise)
        distance = max(
            abs(new_noise - beliefs.noise.location), abs(new_noise - new_ratio - beliefs.prior.location)
        )
        accepted = rise > -rng.standard_exponential() and distance < RANGE
        if accepted:
            slot = 1 - slot
            here = there
            noise, ratio = new_noise, new_ratio
        if not plan.leaps[i]:
            state.step_lengths[move] *= math.exp(gain * ((1.0 if accepted else 0.0) - _TARGET_ACCEPTANCE))
    if beliefs.prior.free and beliefs.noise.free:
        # Both together, at fixed λ, which needs no new factor.
        energy = 0.5 * here.penalised_rss * math.exp(-2.0 * noise)
        noise = _slice(
            rng, ScaleConditional(plan.dof, energy, 2.0, noise, beliefs.noise, beliefs.prior, ratio)
        )
    state.log_scales[PRIOR] = noise - ratio if beliefs.prior.free else beliefs.prior.location
    state.log_scales[NOISE] = noise
    return slot
