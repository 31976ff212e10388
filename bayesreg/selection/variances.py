"""A bridge over the prior variances of a scale mixture, with the coefficients, α and β integrated out.

Given the variances v the prior is Gaussian, with an evidence G(v), so the whole is ∫ prior(v)·G(v) dv.
Expectation propagation says that G is nearly ∝ Π cavityⱼ(vⱼ). So the near end of the bridge is the density
Π prior(vⱼ)·cavityⱼ(vⱼ)/massⱼ, which is normalised and easy to draw from. It leaves out only how the variances
act on each other, and on wide data, where each has a small part in the fit, that is little.
"""

import math
import threading
from typing import NamedTuple

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import compile_for, jit
from bayesreg._util.threads import parallel_map
from bayesreg.approximate.gaussian import gaussian_log_evidence
from bayesreg.approximate.propagation import Sites, approximate, cavity_precisions
from bayesreg.approximate.tilted import tilted_moments
from bayesreg.priors.base import Prior
from bayesreg.priors.kernel import Kernel
from bayesreg.problem.beliefs import Beliefs
from bayesreg.problem.standard_form import Problem

# The cavities only guide the draws, so their error adds no bias.
_ROUGHLY = 2e-2
_WARMUP = 20
# A sweep costs far less than a Gaussian evidence, so this many pass between draws.
_SWEEPS = 3


@jit
def _variances_given(kernel: Kernel, rng: np.random.Generator, z: Array) -> Array:
    variances = np.empty(len(z))
    for j in range(len(z)):
        variances[j] = kernel.update(rng, z[j])
    return variances


class _Cavities(NamedTuple):
    """What the data say of each coefficient z, in units of the scale: exp(shift·z − ½·precision·z²)."""

    precision: Array
    shift: Array

    def log_likelihood(self, variances: Array) -> float:
        """Σ log ∫ Normal(z; 0, v)·cavity(z) dz"""
        growth = 1 + self.precision * variances
        return float((self.shift**2 * variances / growth - np.log(growth)).sum() / 2)

    def draw(self, variances: Array, rng: np.random.Generator) -> Array:
        """From Normal(z; 0, v)·cavity(z)."""
        narrowed = variances / (1 + self.precision * variances)
        return narrowed * self.shift + np.sqrt(narrowed) * rng.standard_normal(len(variances))


class VarianceBridge:
    """The cavities are those at `log_scales`, which should be typical of the posterior."""

    def __init__(self, problem: Problem, prior: Prior, beliefs: Beliefs, log_scales: Array) -> None:
        self._problem = problem.dense()
        self._kernel = prior.kernel
        self._beliefs = beliefs
        state = approximate(self._problem, prior, log_scales, Sites.gaussian(problem.p), _ROUGHLY)
        precision = cavity_precisions(state.sites, state.determined)
        shift = (precision + state.sites.precision) * state.mean - state.sites.shift
        self._cavities = _Cavities(precision, shift)
        log_masses = tilted_moments(prior.kernel, prior.heaviness, np.zeros(problem.p), precision, shift)[0]
        self._log_mass = math.fsum(log_masses + prior.log_normaliser)

    def _log_ratio(self, variances: Array) -> float:
        """Of prior(v)·G(v) over the density at the near end."""
        gaussian = self._problem.scaled(np.sqrt(variances))
        log_evidence = gaussian_log_evidence(gaussian, self._beliefs, roughly=True)
        return log_evidence - self._cavities.log_likelihood(variances) + self._log_mass

    def _swept(self, variances: Array, sweeps: int, rng: np.random.Generator) -> Array:
        """Gibbs sweeps at the near end, where the coefficients are independent."""
        for _ in range(sweeps):
            variances = _variances_given(self._kernel, rng, self._cavities.draw(variances, rng))
        return variances

    def log_ratios(self, posterior: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """At the near end and the far one, each (chain, draw). `posterior` is in units of the scale."""
        stop = threading.Event()

        def along(chain: tuple[Array, np.random.Generator]) -> Array:
            draws, own = chain
            ratios = np.empty((2, len(draws)))
            variances = self._swept(_variances_given(self._kernel, own, draws[0]), _WARMUP, own)
            for i, z in enumerate(draws):
                if stop.is_set():
                    break
                variances = self._swept(variances, _SWEEPS, own)
                ratios[0, i] = self._log_ratio(variances)
                ratios[1, i] = self._log_ratio(_variances_given(self._kernel, own, z))
            return ratios

        compile_for(_variances_given, self._kernel, rng, posterior[0, 0])
        chains = list(zip(posterior, rng.spawn(len(posterior)), strict=True))
        near, far = np.stack(parallel_map(along, chains, stop.set), axis=1)
        return near, far
