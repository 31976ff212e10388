"""The sweep for subsets with more members than there are rows, which works on the n × n covariance instead.

With τ_j = 1 in S and else 0, b ~ Normal(0, s²·K), where K = λI + A·T·Aᵀ = UᵀU. For a column a outside S, let
v = U⁻ᵀa, c = vᵀv and d = vᵀU⁻ᵀb/s. Adding it multiplies the evidence by exp(d²/(2(1 + c)))/√(1 + c).
"""

import math

import numpy as np
from numpy.random import Generator

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import jit
from bayesreg.linalg.vectors import dot, rotate_in, solve_upper_transposed
from bayesreg.problem.subset import turn
from bayesreg.samplers.gibbs.scales import collapsed_steps, tuning_gain
from bayesreg.samplers.gibbs.state import NOISE, PRIOR, Plan, State
from bayesreg.samplers.gibbs.sweep import record
from bayesreg.samplers.gibbs.wide import WideBlock
from bayesreg.samplers.subsets.sweep import chance

# If 1 − c is less for a member, it has lost too many digits, and K is factorised again without that member.
_LEAST_REST = 1e-7


@jit
def _rotate_out(upper: Array, whitened: Array, rest: float) -> None:
    """UᵀU ← UᵀU − a·aᵀ, given v = U⁻ᵀa and 1 − vᵀv."""
    length, spare = math.sqrt(rest), np.zeros(len(upper))
    for i in range(len(upper) - 1, -1, -1):
        longer = math.hypot(length, whitened[i])
        turn(spare[i:], upper[i, i:], length / longer, whitened[i] / longer)
        length = longer


@jit
def _whitened(upper: Array, vector: Array) -> Array:
    result = vector.copy()
    solve_upper_transposed(upper, result)
    return result


@jit
def _factorise(block: WideBlock, state: State) -> Array:
    """Put U in the first slot, and return U⁻ᵀb."""
    block.set_variances(state.variances)
    block.factorise(np.int64(0), state.log_scales[NOISE] - state.log_scales[PRIOR])
    return _whitened(block.uppers[0], block.target)


@jit
def _flip_each(
    rng: Generator, block: WideBlock, columns: Array, odds: float, state: State, chances: Array
) -> None:
    inside, upper = state.variances, block.uppers[0]
    per_scale = math.exp(-state.log_scales[PRIOR])
    solved = _factorise(block, state)
    for j in range(len(inside)):
        whitened = _whitened(upper, columns[j])
        if inside[j] and 1.0 - dot(whitened, whitened) < _LEAST_REST:
            inside[j] = 0.0
            solved = _factorise(block, state)
            whitened = _whitened(upper, columns[j])
        c, d = dot(whitened, whitened), dot(whitened, solved) * per_scale
        # For a member, taking it out of K first gives the same with 1 − c in place of 1 + c, and its inverse.
        rest = 1.0 - c if inside[j] else 1.0 + c
        probability = chance(odds, rest if inside[j] else 1.0 / rest, 0.5 * d * d / rest)
        chances[j] += probability
        wanted = 1.0 if rng.random() < probability else 0.0
        if wanted != inside[j]:
            if wanted:
                rotate_in(upper, columns[j].copy(), np.int64(0))
            else:
                _rotate_out(upper, whitened, rest)
            inside[j] = wanted
            solved = _whitened(upper, block.target)


@jit
def advance_crowded(
    rng: Generator,
    block: WideBlock,
    columns: Array,
    odds: float,
    plan: Plan,
    state: State,
    done: int,
    chances: Array,
    coef_out: Array,
    scales_out: Array,
) -> None:
    """Flip each column, move s and σ given S alone, and draw the coefficients."""
    for row in range(len(coef_out)):
        _flip_each(rng, block, columns, odds, state, chances)
        block.set_variances(state.variances)
        slot = collapsed_steps(rng, block, plan, state, tuning_gain(plan, done + row))
        scale, noise_sd = math.exp(state.log_scales[PRIOR]), math.exp(state.log_scales[NOISE])
        block.draw(rng, slot, scale, noise_sd, 0.0, state.coef)
        record(state, coef_out[row], scales_out[row])
