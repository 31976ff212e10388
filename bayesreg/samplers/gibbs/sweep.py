"""One sweep of the block Gibbs sampler. `state.py` states the model."""

import math

import numpy as np
from numpy.random import Generator

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import inlined, jit
from bayesreg.priors.kernel import Kernel
from bayesreg.samplers.gibbs.collapsed import Collapsed, move_variances
from bayesreg.samplers.gibbs.scales import collapsed_steps, draw_noise, draw_prior_scale, tuning_gain
from bayesreg.samplers.gibbs.state import NOISE, PRIOR, Block, Plan, State

_OVERRELAXATION = -0.5


@inlined
def draw_variances(rng: Generator, kernel: Kernel, state: State) -> None:
    per_scale = math.exp(-state.log_scales[PRIOR])
    for j in range(len(state.coef)):
        state.variances[j] = kernel.update(rng, state.coef[j] * per_scale)


@inlined
def record(state: State, coef_out: Array, scales_out: Array) -> None:
    for j in range(len(coef_out)):
        coef_out[j] = state.coef[j]
    scales_out[PRIOR] = state.log_scales[PRIOR]
    scales_out[NOISE] = state.log_scales[NOISE]


@jit
def advance(
    rng: Generator,
    kernel: Kernel,
    block: Block,
    collapsed: Collapsed | None,
    plan: Plan,
    state: State,
    done: int,
    coef_out: Array,
    scales_out: Array,
) -> None:
    """Fill a row of each output for each sweep. `done` sweeps came before. Each draws, in turn:

    1. s | u        ∝ p(s)·∏ p(u_j | s)
    2. σ | u        ∝ p(σ)·σ^(−dof)·exp(−‖b − Au‖²/(2σ²))
    3. τ_j | u_j, s ∝ p(τ_j)·Normal(u_j | 0, s²τ_j), and then, if `collapsed`, τ | s, σ by jumps and swaps
    4. s, σ | τ     ∝ p(s)·p(σ)·Normal(b | 0, σ²I + s²·A·T·Aᵀ), if the plan has such moves
    5. u | τ, s, σ  ~ Normal(P⁻¹Aᵀb, σ²P⁻¹), where P = AᵀA + (σ²/s²)·T⁻¹
    """
    log_scales = state.log_scales
    for row in range(len(coef_out)):
        sweep = done + row
        if sweep > 0:
            if plan.beliefs.prior.free:
                draw_prior_scale(rng, kernel, plan, state)
            if plan.beliefs.noise.free and plan.rows_pin_noise:
                draw_noise(rng, plan, state, block.rss(state.coef))
            draw_variances(rng, kernel, state)
        block.set_variances(state.variances)
        if collapsed is not None:
            block.factorise(np.int64(0), log_scales[NOISE] - log_scales[PRIOR])
            scale, noise_sd = math.exp(log_scales[PRIOR]), math.exp(log_scales[NOISE])
            move_variances(rng, kernel, collapsed, state.variances, block.uppers[0], scale, noise_sd)
            block.set_variances(state.variances)
        # Step 4 doubles the cost of a tall sweep and rules out over-relaxing, so they take turns.
        if len(plan.moves) and (sweep % 2 == 0 or not plan.rows_pin_noise or collapsed is not None):
            slot = collapsed_steps(rng, block, plan, state, tuning_gain(plan, sweep))
            keep = 0.0
        else:
            slot = np.int64(0)
            block.factorise(slot, log_scales[NOISE] - log_scales[PRIOR])
            keep = _OVERRELAXATION if sweep > 0 and collapsed is None else 0.0
        block.draw(rng, slot, math.exp(log_scales[PRIOR]), math.exp(log_scales[NOISE]), keep, state.coef)
        record(state, coef_out[row], scales_out[row])
