"""Independent draws from a model's prior: first α, β and the inclusion, then the coefficients given those."""

import math
from dataclasses import dataclass

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.text import listing
from bayesreg.priors.base import Prior
from bayesreg.problem.beliefs import Belief, Beliefs, Strength
from bayesreg.problem.standard_form import Coordinates
from bayesreg.results.simulation import Parameters
from bayesreg.results.unseen import prior_offsets

# A vague hyperprior, such as Gamma(0.001, 0.001), has much of its mass beyond the range of a float.
_LARGEST_LOG_PRECISION = math.log(1e250)


@dataclass(frozen=True, eq=False)
class JointPrior:
    """`p` counts the coefficients that are neither held nor flat."""

    prior: Prior
    beliefs: Beliefs
    coordinates: Coordinates
    p: int
    names: tuple[str, ...]

    @property
    def fault(self) -> str | None:
        """Why there are no draws, if there are none."""
        if self.coordinates.flat is None:
            return None
        flat = listing([self.names[j] for j in self.coordinates.flat.columns])
        return f"the flat prior on {flat} cannot be drawn from: make alpha and its factor positive"

    def draw(self, draws: int, rng: np.random.Generator) -> Parameters:
        """The flat intercept is held where the mean row predicts the mean of y."""
        if self.fault:
            raise ValueError(self.fault)
        alpha = _precisions(self.beliefs.prior, self.prior.strength, draws, rng)
        beta = _precisions(self.beliefs.noise, Strength(), draws, rng)
        about_inclusion = self.prior.inclusion_among(self.p)
        inclusion = None
        if about_inclusion is not None and about_inclusion.given is None:
            inclusion = rng.beta(*about_inclusion.hyperprior, draws)
        each_alpha = np.broadcast_to(alpha[:, None], (draws, self.p))
        chances = None if inclusion is None else inclusion[:, None]
        coef = self.coordinates.coefficients(prior_offsets(self.prior, each_alpha, chances, rng))
        return Parameters(coef, self.coordinates.intercept(coef), alpha, beta, inclusion)


def _precisions(belief: Belief, strength: Strength, draws: int, rng: np.random.Generator) -> Array:
    if not belief.free:
        return np.full(draws, strength.alpha(belief.location))
    if belief.gamma:
        # Gamma(a) is Gamma(a + 1)·U^(1/a), whose log cannot underflow.
        log_gamma = np.log(rng.gamma(belief.shape + 1, size=draws))
        log_gamma -= rng.exponential(size=draws) / belief.shape
        log_scale = belief.location + log_gamma / belief.power
    else:
        log_scale = belief.location + np.log(np.abs(rng.standard_cauchy(draws)))
    limit = _LARGEST_LOG_PRECISION / max(strength.power, 2)
    return strength.alpha(np.clip(log_scale, -limit, limit))
