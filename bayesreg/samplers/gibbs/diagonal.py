"""The sampler under a Gaussian prior, where every τ is 1 and the singular vectors make the block diagonal."""

import math
from typing import NamedTuple

from numpy.random import Generator

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import jit
from bayesreg._util.methods import compiled_methods
from bayesreg.approximate.gaussian import Diagonal, marginal_terms
from bayesreg.problem.standard_form import Problem
from bayesreg.samplers.gibbs.scales import collapsed_steps, tuning_gain
from bayesreg.samplers.gibbs.state import NOISE, PRIOR, Marginal, Plan, Slot, State


@compiled_methods
class DiagonalBlock(NamedTuple):
    values: Array
    projections: Array
    diagonal: Diagonal

    @classmethod
    def of(cls, problem: Problem) -> DiagonalBlock:
        return cls(problem.spectrum.values.copy(), problem.spectrum.projections.copy(), Diagonal.of(problem))

    def factorise(self, slot: Slot, ratio: float) -> Marginal:
        log_det, penalised_rss = marginal_terms(self.diagonal, ratio)
        return Marginal(log_det, penalised_rss)


@jit
def advance_gaussian(
    rng: Generator,
    block: DiagonalBlock,
    plan: Plan,
    state: State,
    done: int,
    coef_out: Array,
    scales_out: Array,
) -> None:
    """Move s and σ with the coefficients integrated out, then draw those afresh along each singular vector.

    Along one of value d, onto which b projects as c: u ~ Normal(d·c/(d² + λ), σ²/(d² + λ)).
    """
    for sweep in range(len(coef_out)):
        if len(plan.moves):
            collapsed_steps(rng, block, plan, state, tuning_gain(plan, done + sweep))
        noise_sd = math.exp(state.log_scales[NOISE])
        lam = math.exp(2.0 * (state.log_scales[NOISE] - state.log_scales[PRIOR]))
        for j, value in enumerate(block.values):
            precision = value**2 + lam
            noise = noise_sd * math.sqrt(precision) * rng.standard_normal()
            coef_out[sweep, j] = (value * block.projections[j] + noise) / precision
        scales_out[sweep, PRIOR] = state.log_scales[PRIOR]
        scales_out[sweep, NOISE] = state.log_scales[NOISE]
