"""Coordinates in which NUTS sees a nearly standard normal.

Expectation propagation gives a Gaussian stand-in for the prior. In the basis that makes both it and the
likelihood diagonal, the approximate posterior is known for any α and β, and the sampler's variables are
standardised by it. That also removes the funnel between the sds and the coefficients.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import jit
from bayesreg._util.threads import slices
from bayesreg.approximate.modes import highest_peak
from bayesreg.approximate.peak import climb
from bayesreg.approximate.propagation import approximate
from bayesreg.linalg.vectors import add_scaled, dot
from bayesreg.priors.base import Prior
from bayesreg.priors.kernel import Kernel
from bayesreg.problem.beliefs import Belief, Beliefs, derivatives, log_density
from bayesreg.problem.spectrum import decompose
from bayesreg.problem.standard_form import Problem

# A site far wider than the prior would let its coefficient escape when the prior's sd shrinks.
_MIN_SITE_IF_SD_MOVES = 0.2
# Compiled code and BLAS cannot be interrupted, so they get a fraction of a second's work at a time.
_FLOPS_PER_CALL = 2**26


class Whitening(NamedTuple):
    """The sampler's variables are p standardised coordinates, then a standardised log for each free sd.

    In units of the two sds at their peak, `vectors` has rows for the singular values, the projections of y
    and the sites' shifts. `basis` leads to coefficients in units of the prior's scale. `sds` has a row for
    the prior and the noise: the rough posterior sd of its log, its peak, and its `Belief`. `totals` is
    the degrees of freedom and the residual.
    """

    kernel: Kernel
    vectors: Array
    basis: Array
    sds: Array
    totals: Array

    @classmethod
    def of(cls, problem: Problem, prior: Prior, beliefs: Beliefs) -> "Whitening":
        fit = climb(problem, prior, beliefs, highest_peak(problem, prior, beliefs), tolerance=2e-2)
        peak, sites = np.array(fit.peak[:2]), fit.sites
        if beliefs.prior.free and not prior.is_gaussian and problem.squares.any():
            sites = approximate(problem.dense(), prior, peak, sites, 2e-2, _MIN_SITE_IF_SD_MOVES).sites
        (prior_sd, noise_sd), spread = np.exp(peak), sites.precision**-0.5
        spectrum = decompose(problem.scaled(spread))
        right, rank = spectrum.right, len(spectrum.values)
        if rank < problem.p:
            right = np.hstack([right, np.linalg.qr(right, mode="complete")[0][:, rank:]])
        basis, vectors = right * spread[:, None], np.zeros((3, problem.p))
        vectors[:2, :rank] = spectrum.values * prior_sd / noise_sd, spectrum.projections / noise_sd
        vectors[2] = sites.shift @ basis
        counts = fit.effective_parameters, max(problem.dof - fit.effective_parameters, 0)
        sds = [
            ((2 * count + belief.power**2 * belief.shape) ** -0.5 if belief.free else 0, centre, *belief)
            for belief, count, centre in zip(beliefs, counts, peak, strict=True)
        ]
        totals = np.array([problem.dof, spectrum.residual / noise_sd**2])
        return cls(prior.kernel, vectors, np.ascontiguousarray(basis), np.array(sds), totals)

    @property
    def size(self) -> int:
        return len(self.basis) + int(np.count_nonzero(self.sds[:, 0]))

    def restore(self, z: Array) -> tuple[Array, Array]:
        """The coefficients and the log sds, for rows of the sampler's variables."""
        scale = math.exp(self.sds[0, 1])
        to_coef, p = self.basis.T * scale, len(self.basis)
        coef, offsets = np.empty((len(z), p)), np.empty((len(z), 2))
        for rows in slices(len(z), max(_FLOPS_PER_CALL // (p * p + 50), 64)):
            rotated = np.empty_like(coef[rows])
            _restore(z[rows], self.vectors, self.sds, rotated, offsets[rows])
            coef[rows] = rotated @ to_coef
        return coef, offsets + self.sds[:, 1]


@jit
def _offsets(z: Array, sds: Array) -> tuple[float, float]:
    """Of the two log sds from their peak. A fixed one has no width, so it ignores its entry."""
    return sds[0, 0] * z[-1 - (sds[1, 0] > 0.0)] if sds[0, 0] else 0.0, sds[1, 0] * z[-1]


@jit
def _direction(
    vectors: Array, i: int, z: float, per_prior_sd: float, per_noise_sd: float
) -> tuple[float, ...]:
    """Along one basis vector: the coefficient, and the terms that it is made of."""
    gain, seen = vectors[0, i] * per_noise_sd, vectors[1, i] * per_noise_sd
    variance = 1.0 / (gain**2 + per_prior_sd**2)
    fitted, shifted, drawn = (
        gain * seen * variance,
        vectors[2, i] * per_prior_sd * variance,
        z * math.sqrt(variance),
    )
    return fitted + shifted + drawn, fitted, shifted, drawn, gain, seen, variance


@jit
def _restore(z: Array, vectors: Array, sds: Array, rotated: Array, offsets: Array) -> None:
    """Fills the last two. If it returned arrays, Numba would turn a Ctrl-C into a SystemError."""
    for k in range(len(z)):
        offsets[k, 0], offsets[k, 1] = _offsets(z[k], sds)
        per_prior_sd, per_noise_sd = math.exp(-offsets[k, 0]), math.exp(-offsets[k, 1])
        for i in range(vectors.shape[1]):
            rotated[k, i] = _direction(vectors, i, z[k, i], per_prior_sd, per_noise_sd)[0]


@jit
def density_and_gradient(
    z: Array, kernel: Kernel, vectors: Array, basis: Array, sds: Array, totals: Array
) -> tuple[float, Array]:
    """The exact log posterior of the sampler's variables, up to a constant."""
    p, dof, residual = len(basis), totals[0], totals[1]
    stretching = 0.0
    prior, noise = _offsets(z, sds)
    per_prior_sd, per_noise_sd = math.exp(-prior), math.exp(-noise)
    gradient, rotated, penalty = np.zeros(len(z)), np.empty(p), 0.0
    for i in range(p):
        rotated[i] = _direction(vectors, i, z[i], per_prior_sd, per_noise_sd)[0]
    # First the gradient in the rotated coefficients, in one pass over the basis.
    for j in range(p):
        value = dot(basis[j], rotated) * per_prior_sd
        slope = kernel.slope(value)
        penalty += kernel.penalty(value)
        stretching += slope * value
        add_scaled(gradient[:p], -slope * per_prior_sd, basis[j])
    rss, log_jacobian, volume = residual * math.expm1(-2.0 * noise), 0.0, 1.0
    by_prior, by_noise = stretching - p, residual - dof
    for i in range(p):
        _, fitted, shifted, drawn, gain, seen, variance = _direction(
            vectors, i, z[i], per_prior_sd, per_noise_sd
        )
        from_prior, from_data = per_prior_sd**2 * variance, gain**2 * variance
        # Written so, the misfit has no cancellation, however small the noise.
        misfit = seen * from_prior - gain * (shifted + drawn)
        pull = gradient[i] + gain * misfit
        rss, gradient[i], volume = rss + misfit**2, pull * math.sqrt(variance), volume * variance
        by_prior += from_prior + pull * (from_prior * (2.0 * (fitted + shifted) + drawn) - shifted)
        by_noise += from_data + pull * (from_data * (2.0 * shifted + drawn) - 2.0 * from_prior * fitted)
        if not 1e-100 < volume < 1e100:
            log_jacobian, volume = log_jacobian + 0.5 * math.log(volume), 1.0
    density = log_jacobian + 0.5 * math.log(volume) - 0.5 * rss - penalty - p * prior - dof * noise
    place = p
    for k, (offset, slope) in enumerate(((prior, by_prior), (noise, by_noise + rss))):
        if sds[k, 0]:
            belief = Belief(sds[k, 2], True, sds[k, 4], sds[k, 5], sds[k, 6], sds[k, 7])
            density += log_density(belief, sds[k, 1] + offset)
            gradient[place] = sds[k, 0] * (slope + derivatives(belief, sds[k, 1] + offset)[0])
            place += 1
    return density, gradient
