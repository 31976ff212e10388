"""For a density with a pole: NUTS moves the log scales alone, with the coefficients integrated out.

Given the local scales √τ, the prior's scale s and the noise sd σ, the coefficients are normal, and

    b ~ Normal(0, s²·(BBᵀ + λI)),    B = A·diag(√τ),    λ = σ²/s²

That leaves no funnel between a coefficient and its scale. The coefficients are drawn afterwards, exactly.
"""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol, cast

import numpy as np
from numpy.random import Generator

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import jit
from bayesreg._util.threads import slices
from bayesreg.approximate.modes import highest_peak
from bayesreg.linalg.vectors import add_rows, solve_upper_transposed
from bayesreg.priors.base import Prior
from bayesreg.priors.kernel import Kernel
from bayesreg.problem.beliefs import Beliefs
from bayesreg.problem.standard_form import Problem
from bayesreg.samplers.gibbs.state import Block
from bayesreg.samplers.gibbs.tall import TallBlock
from bayesreg.samplers.gibbs.wide import WideBlock
from bayesreg.samplers.nuts.target import (
    DOF,
    FLOPS_PER_CALL,
    NOISE,
    PEAK,
    PRIOR,
    RESIDUAL,
    free_scales,
    log_hyperprior,
    scale_offsets,
    scale_table,
)


class MixingKernel(Kernel, Protocol):
    def local_penalty(self, x: float) -> float:
        """−log density of x = log √τ, up to a constant."""

    def local_slope(self, x: float) -> float:
        """The derivative of `local_penalty`."""


class LocalScales(NamedTuple):
    """The sampler's variables are log √τ for each coefficient, then a standardised log for each free scale.

    `design` and `target` are in units that make the prior's scale and the noise sd 1 at their peak.
    """

    kernel: MixingKernel
    design: Array
    target: Array
    scales: Array
    totals: Array

    @classmethod
    def of(cls, problem: Problem, prior: Prior, beliefs: Beliefs) -> LocalScales:
        peak = np.array(highest_peak(problem, prior, beliefs)[:2])
        prior_scale, noise_sd = np.exp(peak)
        return cls(
            cast(MixingKernel, prior.kernel),
            np.ascontiguousarray(problem.design) * (prior_scale / noise_sd),
            problem.target / noise_sd,
            # The local scales can make up for s, so the data tell little about it, however many columns.
            scale_table(beliefs, peak, (1, max(problem.dof - problem.p, 1))),
            np.array([problem.dof, problem.residual / noise_sd**2]),
        )

    @property
    def size(self) -> int:
        return self.design.shape[1] + free_scales(self.scales)

    @property
    def density(self) -> Callable[..., tuple[float, Array]]:
        return density_and_gradient

    @property
    def step_flops(self) -> int:
        return 3 * len(self.design) * self.design.size + 100 * self.size

    def restore(self, z: Array, rng: Generator) -> tuple[Array, Array]:
        coef, offsets = np.zeros((len(z), self.design.shape[1])), np.empty((len(z), 2))
        problem = Problem(self.design, self.target, 0.0, None)
        # Near a perfect fit, only the tall block keeps its digits.
        block = WideBlock.of(problem) if problem.wide else TallBlock.of(problem)
        for rows in slices(len(z), FLOPS_PER_CALL // self.step_flops + 1):
            _restore(rng, block, z[rows], self.scales, coef[rows], offsets[rows])
        return coef * math.exp(self.scales[PRIOR, PEAK]), offsets + self.scales[:, PEAK]


# A block that is made in compiled code is a plain tuple, so its methods are called as functions.
_set_variances = jit(WideBlock.set_variances)
_factorise = jit(WideBlock.factorise)


@jit
def _variances(z: Array, p: int) -> Array:
    variances = np.empty(p)
    for j in range(p):
        variances[j] = math.exp(2.0 * z[j])
    return variances


@jit
def _block(z: Array, design: Array, target: Array) -> WideBlock:
    """The normal law of the coefficients, given these local scales. The residual is left out."""
    rows, p = design.shape
    block = WideBlock(
        design=design,
        target=target,
        residual=0.0,
        roots=np.empty(p),
        scaled=np.empty((rows, p)),
        row_products=np.zeros((rows, rows)),
        uppers=np.zeros((1, rows, rows)),
        vector=np.empty(rows),
    )
    _set_variances(block, _variances(z, p))
    return block


@jit
def _restore(rng: Generator, block: Block, z: Array, scales: Array, coef: Array, offsets: Array) -> None:
    """Fills the last two."""
    for k in range(len(z)):
        prior, noise = scale_offsets(z[k], scales)
        offsets[k, PRIOR], offsets[k, NOISE] = prior, noise
        block.set_variances(_variances(z[k], coef.shape[1]))
        block.factorise(np.int64(0), noise - prior)
        block.draw(rng, np.int64(0), math.exp(prior), math.exp(noise), 0.0, coef[k])


@jit
def density_and_gradient(
    z: Array, kernel: MixingKernel, design: Array, target: Array, scales: Array, totals: Array
) -> tuple[float, Array]:
    """The exact log posterior of the sampler's variables, up to a constant.

    It is −½·log det(I + BBᵀ/λ) − penalised RSS/(2σ²) − dof·log σ + the log priors of all the scales.
    With UᵀU = BBᵀ + λI and c = U⁻ᵀ·(column j of B), the data's slope in log √τ_j is (c·U⁻ᵀb/s)² − c·c.
    """
    rows, p = design.shape
    prior, noise = scale_offsets(z, scales)
    block = _block(z, design, target)
    log_det, penalised_rss = _factorise(block, np.int64(0), noise - prior)
    upper, columns = block.uppers[0], block.scaled
    seen = target.copy()
    solve_upper_transposed(upper, seen)

    # Forward substitution turns B into U⁻ᵀB, a row at a time.
    means, leverages, weights = np.zeros(p), np.zeros(p), np.empty(rows)
    for i in range(rows):
        for k in range(i):
            weights[k] = -upper[k, i]
        row, per_pivot = columns[i], 1.0 / upper[i, i]
        add_rows(row, weights[:i], columns, np.int64(0))
        for j in range(p):
            row[j] *= per_pivot
            means[j] += row[j] * seen[i]
            leverages[j] += row[j] ** 2

    misfit = penalised_rss * math.exp(-2.0 * noise)
    residual = totals[RESIDUAL]
    density = -0.5 * (log_det + misfit + residual * math.expm1(-2.0 * noise)) - totals[DOF] * noise
    gradient = np.empty(len(z))
    # Raising s is the same as raising every local scale.
    by_prior = 0.0
    for j in range(p):
        slope = means[j] ** 2 * math.exp(-2.0 * prior) - leverages[j]
        by_prior += slope
        density -= kernel.local_penalty(z[j])
        gradient[j] = slope - kernel.local_slope(z[j])
    by_noise = misfit + residual * math.exp(-2.0 * noise) - totals[DOF] - by_prior
    return density + log_hyperprior(z, scales, by_prior, by_noise, gradient[p:]), gradient
