"""The Gibbs sampler that draws one coefficient at a time, at O(p²) a sweep. It suits n > p.

With G = AᵀA, and the others held, the data say that u_j is c_j/G_jj ± σ/√G_jj, where c_j is the product of
column j with the residual that the others leave. So

    u_j ~ Normal(c_j/P_j, σ²/P_j),    P_j = G_jj + λ/τ_j
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import inlined, jit
from bayesreg.linalg.vectors import dot
from bayesreg.priors.kernel import Kernel
from bayesreg.problem.beliefs import log_density
from bayesreg.problem.standard_form import Problem
from bayesreg.samplers.gibbs.jumps import data_matter, jump, pick, pick_large, weigh_partners
from bayesreg.samplers.gibbs.scales import RANGE, draw_noise, draw_prior_scale
from bayesreg.samplers.gibbs.state import NOISE, PRIOR, Plan, State
from bayesreg.samplers.gibbs.sweep import draw_variances, record

# Rows are padded with zeros to a multiple of this, so that vector instructions cover every loop whole.
_LANES = 32
_RESCALINGS = 6
_SWAPS = 2


@jit
def _aligned_zeros(count: int | np.int64) -> Array:
    """Starting on a cache line, so that no load of a vector straddles two."""
    room = np.zeros(count + 8)
    first = -np.int64(room.ctypes.data) % 64 // 8
    return room[first : first + count]


class Quadratic(NamedTuple):
    """RSS(centre + δ) = rss − 2·δᵀcorrelations + δᵀGδ, which keeps its digits if `centre` fits well.

    `upper` has the rows of G above its diagonal, end to end, each from its place in `starts`.
    A sweep reads only that half, and keeps no sum that could drift.
    """

    gram: Array
    upper: Array
    starts: Array
    squares: Array
    centre: Array
    correlations: Array
    rss: float

    @classmethod
    def about(cls, problem: Problem, centre: Array) -> Quadratic:
        gram = np.ascontiguousarray(problem.normal_matrix)
        padded = np.zeros((problem.p, -(-problem.p // _LANES) * _LANES))
        padded[:, : problem.p] = np.triu(gram, 1)
        kept = np.arange(padded.shape[1]) >= np.arange(problem.p)[:, None] // _LANES * _LANES
        starts = np.append(0, np.cumsum(kept.sum(axis=1))).astype(np.uint64)
        upper = _aligned_zeros(int(starts[-1]))
        upper[:] = padded[kept]
        errors = problem.target - problem.design @ centre
        rss = float(errors @ errors + problem.residual)
        return cls(gram, upper, starts, problem.squares, centre, errors @ problem.design, rss)


class Pace(NamedTuple):
    """A draw is kept every `sweeps` sweeps. Each over-relaxes by `keep`, which lies between −1 and 0."""

    sweeps: int
    keep: float


@inlined
def _after(upper: Array, starts: Array, j: int, vector: Array) -> float:
    """Σ G_jk·vector_k over k > j. Unsigned indices spare each load a test for wrapping round."""
    start, length = starts[j], starts[j + 1] - starts[j]
    first = np.uint64(len(vector)) - length
    total = 0.0
    for k in range(length):
        total += upper[start + k] * vector[first + k]
    return total


@inlined
def _pass_on(upper: Array, starts: Array, j: int, value: float, before: Array) -> None:
    """Add coefficient j's part to Σ G_jk·δ_j over j < k, for each later k."""
    start, length = starts[j], starts[j + 1] - starts[j]
    first = np.uint64(len(before)) - length
    for k in range(length):
        before[first + k] += value * upper[start + k]


@jit
def _sweep(
    rng: Generator,
    kernel: Kernel,
    data: Quadratic,
    state: State,
    keep: float,
    log_normaliser: float | None,
    offsets: Array,
    before: Array,
) -> float:
    """Draw each coefficient, and return the RSS. Given the prior's `log_normaliser`, each τ jumps first."""
    coef, variances, upper = state.coef, state.variances, data.upper
    scale, noise_sd = math.exp(state.log_scales[PRIOR]), math.exp(state.log_scales[NOISE])
    lam, fresh = (noise_sd / scale) ** 2, noise_sd * math.sqrt(1.0 - keep * keep)
    for j in range(len(coef)):
        offsets[j] = coef[j] - data.centre[j]
    before[:] = 0.0
    rss = data.rss
    for j in range(len(coef)):
        square = data.squares[j]
        correlation = (
            data.correlations[j]
            + square * data.centre[j]
            - before[j]
            - _after(upper, data.starts, j, offsets)
        )
        stiffness = square + lam / variances[j]
        spread = 1.0 / math.sqrt(stiffness)
        # The distance from the conditional mean, in units of σ·spread, has the same law whatever τ is.
        distance = (coef[j] * stiffness - correlation) * spread
        if log_normaliser is not None:
            precision, shift = square / lam, correlation / (lam * scale)
            variances[j] = jump(rng, kernel, log_normaliser, variances[j], precision, shift)
            spread = 1.0 / math.sqrt(square + lam / variances[j])
        coef[j] = spread * (correlation * spread + keep * distance + fresh * rng.standard_normal())
        if log_normaliser is not None and data_matter(square / lam, correlation / (lam * scale)):
            variances[j] = kernel.update(rng, coef[j] / scale)
        offset = coef[j] - data.centre[j]
        rss += offset * (square * offset + 2.0 * (before[j] - data.correlations[j]))
        _pass_on(upper, data.starts, j, offset, before)
    return rss


@jit
def _rescale(rng: Generator, data: Quadratic, plan: Plan, state: State, small: Array, before: Array) -> None:
    """Multiply s, and the coefficients that the data hardly see, by one factor e^x.

    Given those coefficients s could barely move. Each is called small with probability exp(−κu²/2), where
    κ = G_jj/σ², so that the labels are part of the state and the move is exact. For the L others,

        log p(x) = log p(s·e^x) − ΔRSS/(2σ²) − e^(2x)·Σ_small κu²/2 − L·x − e^(−2x)·Σ_large u²/(2s²τ)
    """
    coef, start, belief = state.coef, state.log_scales[PRIOR], plan.beliefs.prior
    beta, per_scale = math.exp(-2.0 * state.log_scales[NOISE]), math.exp(-start)
    labels = energy = large = 0.0
    for j in range(len(coef)):
        visible = 0.5 * beta * data.squares[j] * coef[j] ** 2
        if visible < rng.standard_exponential():
            small[j] = coef[j]
            labels += visible
        else:
            small[j] = 0.0
            large += 1.0
            energy += 0.5 * (coef[j] * per_scale) ** 2 / state.variances[j]
    # ΔRSS = −2·(e^x − 1)·aligned + (e^x − 1)²·length
    before[:] = 0.0
    aligned = length = 0.0
    for j in range(len(coef)):
        product = before[j] + data.squares[j] * small[j] + _after(data.upper, data.starts, j, small)
        _pass_on(data.upper, data.starts, j, small[j], before)
        aligned += small[j] * data.correlations[j] - product * (coef[j] - data.centre[j])
        length += small[j] * product
    x, height = 0.0, log_density(belief, start) - labels - energy
    for _ in range(_RESCALINGS):
        new = x + 1.5 * rng.standard_normal() / math.sqrt(3.0 * large + 1.0)
        factor = math.exp(new)
        fit = beta * (factor - 1.0) * (aligned - 0.5 * (factor - 1.0) * length)
        new_height = (
            log_density(belief, start + new) + fit - labels * factor**2 - large * new - energy / factor**2
        )
        if new_height - height > -rng.standard_exponential() and abs(start + new - belief.location) < RANGE:
            x, height = new, new_height
    state.log_scales[PRIOR] += x
    growth = math.expm1(x)
    for j in range(len(coef)):
        coef[j] += growth * small[j]


@jit
def _swap(rng: Generator, data: Quadratic, state: State, weights: Array) -> None:
    """Exchange a large coefficient and its τ with those of a correlated column. Only the RSS changes."""
    coef, gram = state.coef, data.gram
    j = pick_large(rng, state.variances, weights)
    total = weigh_partners(gram[j], data.squares, j, weights)
    if not total > 0.0:
        return
    k = pick(rng, weights, total)
    sign = math.copysign(1.0, gram[j, k])
    step_j, step_k = sign * coef[k] - coef[j], sign * coef[j] - coef[k]
    for i in range(len(coef)):
        weights[i] = coef[i] - data.centre[i]
    change = step_j**2 * gram[j, j] + 2.0 * step_j * step_k * gram[j, k] + step_k**2 * gram[k, k]
    change -= 2.0 * step_j * (data.correlations[j] - dot(gram[j], weights))
    change -= 2.0 * step_k * (data.correlations[k] - dot(gram[k], weights))
    rise = math.log(total / weigh_partners(gram[k], data.squares, k, weights))
    if rise - 0.5 * change * math.exp(-2.0 * state.log_scales[NOISE]) > -rng.standard_exponential():
        coef[j], coef[k] = sign * coef[k], sign * coef[j]
        state.variances[j], state.variances[k] = state.variances[k], state.variances[j]


@jit
def advance_coordinates(
    rng: Generator,
    kernel: Kernel,
    data: Quadratic,
    plan: Plan,
    pace: Pace,
    log_normaliser: float | None,
    state: State,
    coef_out: Array,
    scales_out: Array,
) -> None:
    """Fill each row of the outputs. With the prior's `log_normaliser`, coefficients also jump and swap."""
    offsets, before = _aligned_zeros(np.int64(data.starts[1])), _aligned_zeros(np.int64(data.starts[1]))
    for row in range(len(coef_out)):
        for _ in range(pace.sweeps):
            rss = _sweep(rng, kernel, data, state, pace.keep, log_normaliser, offsets, before)
            if plan.beliefs.noise.free:
                draw_noise(rng, plan, state, rss)
            if plan.beliefs.prior.free:
                draw_prior_scale(rng, kernel, plan, state)
            # A draw of s that integrates τ out must be followed by one of τ.
            if plan.degree or log_normaliser is None:
                draw_variances(rng, kernel, state)
            if log_normaliser is not None:
                if plan.beliefs.prior.free:
                    _rescale(rng, data, plan, state, offsets, before)
                for _ in range(_SWAPS):
                    _swap(rng, data, state, before[: len(state.coef)])
        if log_normaliser is None and plan.beliefs.prior.free:
            _rescale(rng, data, plan, state, offsets, before)
        record(state, coef_out[row], scales_out[row])


@jit
def sweeps_to_forget(data: Quadratic, lam: float, keep: float, error: Array, share: float, most: int) -> int:
    """How many noiseless sweeps under a Gaussian prior shrink `error` to `share` of its length."""
    offsets, before = _aligned_zeros(np.int64(data.starts[1])), _aligned_zeros(np.int64(data.starts[1]))
    for j in range(len(error)):
        offsets[j] = error[j]
    for count in range(1, most):
        before[:] = 0.0
        for j in range(len(error)):
            mean = -(before[j] + _after(data.upper, data.starts, j, offsets)) / (data.squares[j] + lam)
            offsets[j] = mean + keep * (offsets[j] - mean)
            _pass_on(data.upper, data.starts, j, offsets[j], before)
        if dot(offsets, offsets) < share**2 * dot(error, error):
            return count
    return most
