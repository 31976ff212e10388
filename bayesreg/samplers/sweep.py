"""One chain of the Gibbs sampler.

Given the coefficients, the two sds move slowly whenever the prior outweighs the data. So they are also
moved with the coefficients integrated out, by Metropolis steps in λ.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesreg.arrays import Array
from bayesreg.compiled import jit
from bayesreg.hyperpriors import Belief, Beliefs, log_density
from bayesreg.samplers.conditional import (
    DIAGONAL,
    TALL,
    Block,
    Workspace,
    draw,
    factorise,
    marginal,
    prepare,
    rss,
)
from bayesreg.samplers.mixing import draw_variance
from bayesreg.selection.gaussian import log_marginal
from bayesreg.solvers.prox import power

# A step in λ changes the prior sd, the noise sd, or both so that the fit stays as plausible as it was.
MOVE_PRIOR, MOVE_NOISE, MOVE_BOTH = range(3)

_OVERRELAXATION = -0.5
_TARGET_ACCEPTANCE = 0.33
# A vague Gamma with no data can wander until exp overflows. This far out it has no mass that matters.
_RANGE = 100.0


class Plan(NamedTuple):
    """`moves` lists the collapsed steps of each sweep. The first `warmup` sweeps tune their lengths.

    Where a move has an entry in `leaps`, it goes that far instead: from one peak of the evidence to another.
    """

    q: float
    log_sd_per_scale: float
    beliefs: Beliefs
    moves: Array
    leaps: Array
    warmup: int


class State(NamedTuple):
    coef: Array
    log_sds: Array
    step_lengths: Array


# The log density −count·x − energy·exp(−rate·x) + belief(x) + other belief(x − offset)
Conditional = tuple[float, float, float, Belief, Belief, float]


@jit
def _log_conditional(terms: Conditional, x: float) -> float:
    count, energy, rate, belief, other, offset = terms
    if abs(x - belief.location) > _RANGE:
        return -np.inf
    return -count * x - energy * math.exp(-rate * x) + log_density(belief, x) + log_density(other, x - offset)


@jit
def _slice(rng: Generator, terms: Conditional, x: float) -> float:
    """Neal's (2003) slice sampler. The density is log-concave, so stepping out finds the whole slice."""
    count, _, rate, belief, other, _ = terms
    width = 3.0 / math.sqrt(
        rate * max(count, 0.0) + belief.slope**2 * belief.shape + other.slope**2 * other.shape
    )
    level = _log_conditional(terms, x) - rng.standard_exponential()
    low = x - width * rng.random()
    high = low + width
    while _log_conditional(terms, low) > level:
        low -= width
    while _log_conditional(terms, high) > level:
        high += width
    for _ in range(200):
        proposal = low + (high - low) * rng.random()
        if _log_conditional(terms, proposal) > level:
            return proposal
        low, high = (proposal, high) if proposal < x else (low, proposal)
    return x


@jit
def _collapsed_steps(
    rng: Generator, block: Block, plan: Plan, state: State, work: Workspace, gain: float
) -> int:
    """Move the log sds given τ alone. Returns which of the two factors belongs to where they end."""
    beliefs, dof, current = plan.beliefs, block.diagonal.dof, 0
    noise, ratio = state.log_sds[1], state.log_sds[1] - state.log_sds[0]
    log_det, fit = marginal(block, work, work.uppers[current], ratio)
    for i, move in enumerate(plan.moves):
        # A two-humped proposal wastes no factorisation on a step too small to matter.
        length, leap = state.step_lengths[move], plan.leaps[i]
        step = 0.3 * length * rng.standard_normal() + (leap or length) * (1.0 if rng.random() < 0.5 else -1.0)
        factorise(block, work, work.uppers[1 - current], ratio + step)
        new_log_det, new_fit = marginal(block, work, work.uppers[1 - current], ratio + step)
        new_noise = noise + (step if move == MOVE_NOISE else 0.0)
        if move == MOVE_BOTH and fit > 0.0:
            new_noise += 0.5 * math.log(new_fit / fit)
        rise = log_marginal(beliefs, dof, new_log_det, new_fit, ratio + step, new_noise)
        rise -= log_marginal(beliefs, dof, log_det, fit, ratio, noise)
        distance = max(
            abs(new_noise - beliefs.noise.location), abs(new_noise - ratio - step - beliefs.prior.location)
        )
        accepted = rise > -rng.standard_exponential() and distance < _RANGE
        if accepted:
            current, noise, ratio, log_det, fit = 1 - current, new_noise, ratio + step, new_log_det, new_fit
        if not leap:
            state.step_lengths[move] *= math.exp(gain * (accepted - _TARGET_ACCEPTANCE))
    if beliefs.prior.free and beliefs.noise.free:
        noise = _slice(rng, (dof, 0.5 * fit, 2.0, beliefs.noise, beliefs.prior, ratio), noise)
    state.log_sds[0] = noise - ratio if beliefs.prior.free else beliefs.prior.location
    state.log_sds[1] = noise
    return current


@jit
def advance(
    rng: Generator,
    block: Block,
    plan: Plan,
    state: State,
    work: Workspace,
    done: int,
    coef_out: Array,
    sds_out: Array,
) -> None:
    """Fill a row of each output for each sweep. `done` sweeps came before."""
    q, beliefs, coef, log_sds = plan.q, plan.beliefs, state.coef, state.log_sds
    nothing = Belief(0.0, False, 0.0, 0.0, 0.0, 0.0)
    scale_per_sd = math.exp(-plan.log_sd_per_scale)
    for sweep in range(len(coef_out)):
        has_coef = done + sweep > 0 and block.form != DIAGONAL
        if has_coef:
            if beliefs.prior.free:
                energy = 0.0
                for value in coef:
                    energy += power(abs(value) / scale_per_sd, q)
                log_sds[0] = _slice(
                    rng, (float(len(coef)), energy, q, beliefs.prior, nothing, 0.0), log_sds[0]
                )
            if beliefs.noise.free and block.form == TALL:
                terms = (block.diagonal.dof, 0.5 * rss(block, coef), 2.0, beliefs.noise, nothing, 0.0)
                log_sds[1] = _slice(rng, terms, log_sds[1])
            scale = scale_per_sd * math.exp(log_sds[0])
            for j in range(len(coef)):
                work.tau[j] = scale_per_sd**2 * draw_variance(rng, abs(coef[j]) / scale, q)
        prepare(block, work)
        factorise(block, work, work.uppers[0], log_sds[1] - log_sds[0])
        current, keep = 0, _OVERRELAXATION if has_coef else 0.0
        # Collapsing doubles the cost of a tall sweep and rules out over-relaxing, so they take turns.
        if len(plan.moves) and (block.form != TALL or (done + sweep) % 2 == 0):
            gain = 2.0 / math.sqrt(done + sweep + 4.0) if done + sweep < plan.warmup else 0.0
            current, keep = _collapsed_steps(rng, block, plan, state, work, gain), 0.0
        draw(rng, block, work, work.uppers[current], (math.exp(log_sds[0]), math.exp(log_sds[1])), keep, coef)
        for j in range(len(coef)):
            coef_out[sweep, j] = coef[j]
        sds_out[sweep, 0], sds_out[sweep, 1] = log_sds[0], log_sds[1]
