"""What is believed about π, the probability that a coefficient is not zero."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import betaln

from bayesreg._util.arrays import Array

# Stands for log 0 at π = 1, so that the odds stay finite.
_LOG_NEVER = -200.0


class Inclusion(NamedTuple):
    """For `p` coefficients: π is `given`, or if that is None it is Beta(1, p).

    Under that hyperprior each further feature about halves the prior probability of the subset's size,
    however many there are to choose from. So pure noise selects nothing.
    """

    p: int
    given: float | None

    @property
    def hyperprior(self) -> tuple[float, float]:
        """The two shapes of the Beta distribution."""
        return 1.0, float(max(self.p, 1))

    def posterior(self, sizes: Array) -> tuple[Array, Array]:
        """The shapes, given that so many coefficients are not zero."""
        included, excluded = self.hyperprior
        return included + sizes, excluded + self.p - sizes

    @property
    def log_priors(self) -> Array:
        """The log probability of any one subset, for each size from 0 to p."""
        sizes = np.arange(self.p + 1)
        if self.given is None:
            return betaln(*self.posterior(sizes)) - betaln(*self.hyperprior)
        log_excluded = math.log1p(-self.given) if self.given < 1 else _LOG_NEVER
        return sizes * math.log(self.given) + (self.p - sizes) * log_excluded

    @property
    def odds(self) -> Array:
        """The odds that a coefficient is not zero, if 0 to p − 1 of the others are not."""
        return np.exp(np.diff(self.log_priors))
