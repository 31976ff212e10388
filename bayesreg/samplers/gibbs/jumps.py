"""Moves between the modes of a posterior under a prior with a sharp peak and long tails.

A small coefficient makes its variance τ small, and a small τ holds the coefficient there. With the
coefficient integrated out, τ can cross in one step. All else then says about z, the coefficient in units of
the prior's scale, is a normal factor exp(−½·precision·z² + shift·z): its cavity.
"""

import math

import numpy as np
from numpy.random import Generator

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import inlined, jit
from bayesreg.priors.kernel import Kernel

# Beyond this squared z-score, the data make a case for a coefficient.
_SUGGESTIVE = 2.0


@jit
def log_evidence(precision: float, shift: float, variance: float) -> float:
    """log ∫ Normal(z | 0, τ)·cavity(z) dz, which is 0 at τ = 0."""
    growth = 1.0 + variance * precision
    return 0.5 * (shift * shift * variance / growth - math.log(growth))


@jit
def _log_normal(z: float, variance: float) -> float:
    return -0.5 * (z * z / variance + math.log(2 * math.pi * variance))


@jit
def data_matter(precision: float, shift: float) -> bool:
    """Whether the cavity says enough that proposals from the prior of τ are often refused."""
    return precision > 0.3 or shift * shift > _SUGGESTIVE * precision


@inlined
def jump(
    rng: Generator, kernel: Kernel, log_normaliser: float, variance: float, precision: float, shift: float
) -> float:
    """A Metropolis step on p(τ)·Normal(estimate | 0, τ + 1/precision), where estimate = shift/precision.

    τ is proposed from its prior or, if the estimate is large, from p(τ)·[Normal(estimate | 0, 1/precision) +
    Normal(estimate | 0, τ)]: the two explanations, noise or a real effect. Either way p(τ) cancels.
    """
    if not shift * shift > _SUGGESTIVE * precision:
        proposed = kernel.prior_variance(rng)
        old_growth, new_growth = 1.0 + variance * precision, 1.0 + proposed * precision
        gain = shift * shift * (proposed / new_growth - variance / old_growth)
        uniform = rng.random()
        # The square of the usual test, which spares a logarithm.
        return proposed if uniform * uniform * new_growth < old_growth * math.exp(gain) else variance
    estimate = shift / precision
    as_noise = _log_normal(estimate, 1.0 / precision)
    as_effect = log_normaliser - kernel.penalty(estimate)
    if rng.random() * (1.0 + math.exp(min(as_noise - as_effect, 500.0))) < 1.0:
        proposed = kernel.update(rng, estimate)
    else:
        proposed = kernel.prior_variance(rng)
    rise = _log_normal(estimate, proposed + 1.0 / precision)
    rise -= _log_normal(estimate, variance + 1.0 / precision)
    rise -= np.logaddexp(as_noise, _log_normal(estimate, proposed))
    rise += np.logaddexp(as_noise, _log_normal(estimate, variance))
    return proposed if rise > -rng.standard_exponential() else variance


@jit
def pick(rng: Generator, weights: Array, total: float) -> int:
    """An index, with probability weight/total."""
    left = rng.random() * total
    for j in range(len(weights)):
        left -= weights[j]
        if left < 0.0:
            return j
    return len(weights) - 1


@jit
def pick_large(rng: Generator, variances: Array, weights: Array) -> int:
    """A coefficient with a large τ, by a rule under which a swap leaves each τ its chance."""
    total = 0.0
    for j in range(len(variances)):
        weights[j] = math.sqrt(variances[j])
        total += weights[j]
    return pick(rng, weights, total)


@jit
def weigh_partners(products: Array, squares: Array, j: int, weights: Array) -> float:
    """How likely each column is to stand in for column j, from its `products` with it. Returns the total."""
    total = 0.0
    for k in range(len(squares)):
        shared = min(products[k] ** 2 / (squares[j] * squares[k] + 1e-300), 1.0)
        weights[k] = (shared / (1.02 - shared)) ** 2 if k != j else 0.0
        total += weights[k]
    return total
