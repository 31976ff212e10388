"""Coordinates in which NUTS sees a nearly standard normal.

Expectation propagation gives a Gaussian stand-in for the prior. In the basis that makes both it and the
likelihood diagonal, the approximate posterior is known for any α and β, and the sampler's variables are
standardised by it. That also removes the funnel between the scales and the coefficients.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import jit
from bayesreg._util.threads import slices
from bayesreg.approximate.modes import highest_peak
from bayesreg.approximate.peak import climb
from bayesreg.approximate.propagation import Sites, approximate
from bayesreg.linalg.vectors import add_scaled, dot
from bayesreg.priors.base import Prior
from bayesreg.priors.kernel import Kernel
from bayesreg.problem.beliefs import Beliefs
from bayesreg.problem.spectrum import decompose
from bayesreg.problem.standard_form import Problem
from bayesreg.samplers.nuts.target import (
    DOF,
    FLOPS_PER_CALL,
    PEAK,
    PRIOR,
    RESIDUAL,
    free_scales,
    log_hyperprior,
    scale_offsets,
    scale_table,
)

# A site far wider than the prior would let its coefficient escape when the prior's scale shrinks.
_MIN_SITE_IF_SCALE_MOVES = 0.2

# The rows of `vectors`: the singular values, the projections of y, and the shifts of the sites.
_SINGULAR, _PROJECTION, _SHIFT = range(3)


class Whitening(NamedTuple):
    """The sampler's variables are p standardised coordinates, then a standardised log for each free scale.

    The prior's scale and the noise sd are 1 at their peak. `basis` leads to coefficients in those units.
    """

    kernel: Kernel
    vectors: Array
    basis: Array
    scales: Array
    totals: Array

    @classmethod
    def of(cls, problem: Problem, prior: Prior, beliefs: Beliefs) -> Whitening:
        fit = climb(problem, prior, beliefs, highest_peak(problem, prior, beliefs), tolerance=2e-2)
        peak = np.array([fit.peak.prior, fit.peak.noise])
        sites = fit.sites
        if beliefs.prior.free and not prior.is_gaussian and problem.squares.any():
            sites = _sites_for_a_moving_scale(problem.dense(), prior, peak, sites)
        prior_scale, noise_sd = np.exp(peak)
        spread = sites.precision**-0.5
        spectrum = decompose(problem.scaled(spread))
        right = spectrum.right
        rank = len(spectrum.values)
        if rank < problem.p:
            right = np.hstack([right, np.linalg.qr(right, mode="complete")[0][:, rank:]])
        basis = right * spread[:, None]
        vectors = np.zeros((3, problem.p))
        vectors[_SINGULAR, :rank] = spectrum.values * prior_scale / noise_sd
        vectors[_PROJECTION, :rank] = spectrum.projections / noise_sd
        vectors[_SHIFT] = sites.shift @ basis
        counts = fit.effective_parameters, max(problem.dof - fit.effective_parameters, 0)
        totals = np.array([problem.dof, spectrum.residual / noise_sd**2])
        return cls(
            prior.kernel, vectors, np.ascontiguousarray(basis), scale_table(beliefs, peak, counts), totals
        )

    @property
    def size(self) -> int:
        return len(self.basis) + free_scales(self.scales)

    @property
    def density(self) -> Callable[..., tuple[float, Array]]:
        return density_and_gradient

    def restore(self, z: Array, rng: Generator) -> tuple[Array, Array]:
        scale = math.exp(self.scales[PRIOR, PEAK])
        to_coef = self.basis.T * scale
        p = len(self.basis)
        coef, offsets = np.empty((len(z), p)), np.empty((len(z), 2))
        for rows in slices(len(z), max(FLOPS_PER_CALL // (p * p + 50), 64)):
            rotated = np.empty_like(coef[rows])
            _restore(z[rows], self.vectors, self.scales, rotated, offsets[rows])
            coef[rows] = rotated @ to_coef
        return coef, offsets + self.scales[:, PEAK]


def _sites_for_a_moving_scale(problem: Problem, prior: Prior, peak: Array, sites: Sites) -> Sites:
    least: float | Array = _MIN_SITE_IF_SCALE_MOVES
    if not prior.is_convex:
        # A coefficient far out in a heavy tail does escape: it stays put when the scale moves.
        mean = approximate(problem, prior, peak, sites, 2e-2).mean
        least = 1 / (1 / _MIN_SITE_IF_SCALE_MOVES + mean**2)
    return approximate(problem, prior, peak, sites, 2e-2, least).sites


class _Direction(NamedTuple):
    """Along one basis vector, the approximate posterior is normal with mean fitted + shifted.

    The data say `seen` ~ Normal(gain·coefficient, 1), and the coefficient is that mean + `drawn`.
    """

    fitted: float
    shifted: float
    drawn: float
    gain: float
    seen: float
    variance: float


@jit
def _direction(vectors: Array, i: int, z: float, per_prior_scale: float, per_noise_sd: float) -> _Direction:
    gain = vectors[_SINGULAR, i] * per_noise_sd
    seen = vectors[_PROJECTION, i] * per_noise_sd
    variance = 1.0 / (gain**2 + per_prior_scale**2)
    fitted = gain * seen * variance
    shifted = vectors[_SHIFT, i] * per_prior_scale * variance
    return _Direction(fitted, shifted, z * math.sqrt(variance), gain, seen, variance)


@jit
def _coefficient(direction: _Direction) -> float:
    return direction.fitted + direction.shifted + direction.drawn


@jit
def _restore(z: Array, vectors: Array, scales: Array, rotated: Array, offsets: Array) -> None:
    """Fills the last two. If it returned arrays, Numba would turn a Ctrl-C into a SystemError."""
    for k in range(len(z)):
        offsets[k, 0], offsets[k, 1] = scale_offsets(z[k], scales)
        per_prior_scale, per_noise_sd = math.exp(-offsets[k, 0]), math.exp(-offsets[k, 1])
        for i in range(vectors.shape[1]):
            rotated[k, i] = _coefficient(_direction(vectors, i, z[k, i], per_prior_scale, per_noise_sd))


@jit
def density_and_gradient(
    z: Array, kernel: Kernel, vectors: Array, basis: Array, scales: Array, totals: Array
) -> tuple[float, Array]:
    """The exact log posterior of the sampler's variables, up to a constant.

    It is −RSS/(2σ²) − dof·log σ − Σ penalty(θ/scale) − p·log scale + log hyperpriors + ½·Σ log variance.
    The last term is the Jacobian of the whitening.
    """
    p = len(basis)
    dof = totals[DOF]
    residual = totals[RESIDUAL]
    prior, noise = scale_offsets(z, scales)
    per_prior_scale, per_noise_sd = math.exp(-prior), math.exp(-noise)
    rotated = np.empty(p)
    for i in range(p):
        rotated[i] = _coefficient(_direction(vectors, i, z[i], per_prior_scale, per_noise_sd))
    # First the gradient in the rotated coefficients, in one pass over the basis.
    gradient = np.zeros(len(z))
    penalty = stretching = 0.0
    for j in range(p):
        value = dot(basis[j], rotated) * per_prior_scale
        slope = kernel.slope(value)
        penalty += kernel.penalty(value)
        stretching += slope * value
        add_scaled(gradient[:p], -slope * per_prior_scale, basis[j])
    # Then the chain rule, to z and to the two log scales.
    rss = residual * math.expm1(-2.0 * noise)
    log_jacobian, volume = 0.0, 1.0
    by_prior, by_noise = stretching - p, residual - dof
    for i in range(p):
        fitted, shifted, drawn, gain, seen, variance = _direction(
            vectors, i, z[i], per_prior_scale, per_noise_sd
        )
        from_prior, from_data = per_prior_scale**2 * variance, gain**2 * variance
        # Written so, the misfit has no cancellation, however small the noise.
        misfit = seen * from_prior - gain * (shifted + drawn)
        by_coefficient = gradient[i] + gain * misfit
        gradient[i] = by_coefficient * math.sqrt(variance)
        rss += misfit**2
        volume *= variance
        by_prior += from_prior + by_coefficient * (from_prior * (2.0 * (fitted + shifted) + drawn) - shifted)
        by_noise += from_data + by_coefficient * (
            from_data * (2.0 * shifted + drawn) - 2.0 * from_prior * fitted
        )
        if not 1e-100 < volume < 1e100:
            log_jacobian, volume = log_jacobian + 0.5 * math.log(volume), 1.0
    density = log_jacobian + 0.5 * math.log(volume) - 0.5 * rss - penalty - p * prior - dof * noise
    return density + log_hyperprior(z, scales, by_prior, by_noise + rss, gradient[p:]), gradient
