"""Gibbs steps over the subset S of coefficients that are not zero, with those coefficients integrated out.

    b | u ~ Normal(A·u, σ²·I),    u_j ~ Normal(0, s²) for j in S, and else 0

A sweep flips each column in or out, swaps members for other columns, and then draws u, s and σ.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import jit
from bayesreg.linalg.vectors import dot, solve_upper
from bayesreg.problem.beliefs import Beliefs, log_density
from bayesreg.problem.subset import (
    LEAST_PIVOT,
    Candidates,
    Subset,
    add,
    can_enter,
    own_direction,
    refactorise,
    remove,
    residuals,
    without,
)
from bayesreg.samplers.gibbs.jumps import pick
from bayesreg.samplers.gibbs.scales import RANGE, draw_log_scale
from bayesreg.samplers.gibbs.state import NOISE, PRIOR

_CERTAIN = 300.0
# A column whose exponent is this far below the best is never drawn, so its weight need not be found.
_NEGLIGIBLE = 40.0
MOST_SWAPS = 32
_STRETCHES = 3


class Rules(NamedTuple):
    """`odds[k]` are the prior odds that a column is in S, if k others are. Each draw takes `sweeps`."""

    beliefs: Beliefs
    dof: float
    odds: Array
    sweeps: int


@jit
def chance(prior_odds: float, shrinkage: float, exponent: float) -> float:
    """The probability of inclusion, if it multiplies the evidence by √shrinkage·exp(exponent)."""
    if exponent > _CERTAIN:
        log_odds = math.log(prior_odds) + 0.5 * math.log(shrinkage) + exponent
        return 1.0 / (1.0 + math.exp(min(-log_odds, _CERTAIN)))
    odds = prior_odds * math.sqrt(shrinkage) * math.exp(exponent)
    return odds / (1.0 + odds)


@jit
def _flip_each(rng: Generator, subset: Subset, odds: Array, variance: float, chances: Array) -> None:
    """Adds each conditional probability to `chances`, whose mean is the Rao-Blackwellised estimate."""
    lam, slots, size, squares = subset.lam[0], subset.slots, subset.size, subset.data.squares
    pivots, correlations = subset.pivots, subset.correlations
    for j in range(len(slots)):
        inside = slots[j] >= 0
        pivot, correlation, others = pivots[j], correlations[j], size[0]
        if inside:
            _, pivot, correlation = own_direction(subset, slots[j])
            others -= 1
        elif not pivot > LEAST_PIVOT * squares[j]:
            continue
        probability = chance(odds[others], lam / pivot, 0.5 * correlation**2 / (variance * pivot))
        chances[j] += probability
        wanted = rng.random() < probability
        if wanted and not inside:
            add(subset, j)
        elif inside and not wanted:
            remove(subset, j)


@jit
def _swap_some(rng: Generator, subset: Subset, variance: float) -> None:
    """Take a member out, and draw who has its place from all the other columns and itself."""
    slots, squares = subset.slots, subset.data.squares
    p = len(slots)
    pivots, correlations, weights = np.empty(p), np.empty(p), np.empty(p)
    for _ in range(min(subset.size[0], MOST_SWAPS) if subset.size[0] < p else 0):
        slot = int(rng.random() * subset.size[0])
        member = subset.members[slot]
        without(subset, slot, pivots, correlations)
        for j in range(p):
            eligible = ((slots[j] < 0) & (pivots[j] > LEAST_PIVOT * squares[j])) | (j == member)
            weights[j] = 0.5 * correlations[j] ** 2 / (variance * pivots[j]) if eligible else -_CERTAIN
        top = 0.0
        for j in range(p):
            top = max(top, weights[j])
        total = 0.0
        for j in range(p):
            drop = top - weights[j]
            weights[j] = math.exp(-drop) / math.sqrt(pivots[j]) if drop < _NEGLIGIBLE else 0.0
            total += weights[j]
        entrant = pick(rng, weights, total)
        if entrant != member and weights[entrant] > 0.0:
            remove(subset, member)
            add(subset, entrant if can_enter(subset, entrant) else member)


@jit
def draw_scales(
    rng: Generator, data: Candidates, rules: Rules, log_scales: Array, coef: Array, left: Array
) -> None:
    """s and σ, given the coefficients of S and their residuals `left`. It may rescale `coef` along with s."""
    prior, noise = rules.beliefs
    if noise.free:
        energy = 0.5 * (dot(left, left) + data.residual) * math.exp(-2.0 * log_scales[NOISE])
        log_scales[NOISE] = draw_log_scale(rng, noise, log_scales[NOISE], rules.dof, energy, 2.0)
    if not prior.free:
        return
    energy = 0.5 * dot(coef, coef) * math.exp(-2.0 * log_scales[PRIOR])
    start = draw_log_scale(rng, prior, log_scales[PRIOR], float(len(coef)), energy, 2.0)
    # Where the prior outweighs the data, s and u hold each other still, so they also move together.
    # Multiplying both by 1 + e turns the residuals r into r − e·f, for fitted values f.
    fitted = data.target - left
    beta = math.exp(-2.0 * log_scales[NOISE])
    shift, precision = beta * dot(fitted, left), beta * dot(fitted, fitted)
    here, height = 0.0, log_density(prior, start)
    for _ in range(_STRETCHES):
        there = here + rng.standard_normal() * math.exp(1.0 - 3.0 * rng.random())
        excess = math.expm1(there)
        new_height = log_density(prior, start + there) + excess * (shift - 0.5 * precision * excess)
        if new_height - height > -rng.standard_exponential() and abs(start + there - prior.location) < RANGE:
            here, height = there, new_height
    log_scales[PRIOR] = start + here
    for i in range(len(coef)):
        coef[i] *= math.exp(here)


@jit
def advance(
    rng: Generator,
    subset: Subset,
    rules: Rules,
    log_scales: Array,
    chances: Array,
    coef_draws: Array,
    scale_draws: Array,
) -> None:
    for draw in range(len(coef_draws)):
        coef = np.empty(0)
        for _ in range(rules.sweeps):
            noise_sd = math.exp(log_scales[NOISE])
            refactorise(subset, math.exp(2.0 * (log_scales[NOISE] - log_scales[PRIOR])))
            _flip_each(rng, subset, rules.odds, noise_sd**2, chances)
            _swap_some(rng, subset, noise_sd**2)
            # u = U⁻¹(w + σ·noise)
            coef = np.empty(subset.size[0])
            for i in range(len(coef)):
                coef[i] = subset.solved[i] + noise_sd * rng.standard_normal()
            solve_upper(subset.upper, coef)
            draw_scales(rng, subset.data, rules, log_scales, coef, residuals(subset, coef))
        coef_draws[draw] = 0.0
        for i in range(len(coef)):
            coef_draws[draw, subset.members[i]] = coef[i]
        scale_draws[draw, PRIOR] = log_scales[PRIOR]
        scale_draws[draw, NOISE] = log_scales[NOISE]
