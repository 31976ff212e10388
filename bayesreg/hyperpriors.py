"""What is believed about α and β, as densities over log standard deviations.

Samplers and searches work on the log sd of the prior and of the noise. There a number, a Gamma and the
default half-Cauchy take one form, which does not depend on q.
"""

import math
from typing import NamedTuple

from bayesreg.compiled import jit
from bayesreg.priors import Gamma, Precision, checked_strength, log_sd
from bayesreg.problem import Problem

MIN_Q = 0.05


class Belief(NamedTuple):
    """With z = slope·(log sd − location), the log density is shape·z − gamma·eᶻ − cauchy·log(1 + eᶻ).

    If not `free`, the log sd is `location`.
    """

    location: float
    free: bool = False
    slope: float = 0.0
    shape: float = 0.0
    gamma: float = 0.0
    cauchy: float = 0.0

    @property
    def log_normaliser(self) -> float:
        if self.gamma:
            return math.log(abs(self.slope)) - math.lgamma(self.shape)
        return math.log(2 / math.pi) if self.cauchy else 0.0

    def without_default(self) -> "Belief":
        """Flat in place of the default, so that the evidence alone decides."""
        return Belief(self.location, True) if self.cauchy else self


class Beliefs(NamedTuple):
    prior: Belief
    noise: Belief


@jit
def log_density(belief: Belief, x: float) -> float:
    z = belief.slope * (x - belief.location)
    if belief.gamma:
        return belief.shape * z - math.exp(z)
    if belief.cauchy:
        return -belief.shape * abs(z) - math.log1p(math.exp(-abs(z)))
    return 0.0


@jit
def derivatives(belief: Belief, x: float) -> tuple[float, float]:
    """The first and second derivative of `log_density`."""
    z = belief.slope * (x - belief.location)
    growth, share = belief.gamma * math.exp(min(z, 300.0)), belief.cauchy / (1.0 + math.exp(-z))
    return belief.slope * (belief.shape - growth - share), -(belief.slope**2) * (
        growth + share * (1.0 - share)
    )


def _belief(precision: Precision, q: float, default_sd: float) -> Belief:
    if precision is None:
        checked_strength(math.log(default_sd), q)
        return Belief(math.log(default_sd), True, slope=2.0, shape=0.5, cauchy=1.0)
    if isinstance(precision, Gamma):
        return Belief(log_sd(1 / precision.rate, q), True, slope=-q, shape=precision.shape, gamma=1.0)
    return Belief(log_sd(precision, q))


def beliefs_about(problem: Problem, q: float, alpha: Precision, beta: Precision) -> Beliefs:
    """The default is half-Cauchy on each sd, at the scale where it alone would explain the spread of y."""
    if q < MIN_Q and problem.p:
        raise ValueError(
            f"q = {q:g} is below {MIN_Q}, where the prior's sd overflows: only the MAP is available"
        )
    if problem.p == 0:
        alpha = 1.0
    variance = max(problem.y_variance, problem.total / max(problem.dof, 1))
    if variance <= 4 * problem.y_rounding**2 and (alpha is None or beta is None):
        if not isinstance(beta, float):
            cause = "y is constant" if problem.dof > 0 else "there is only one sample (row)"
            raise ValueError(
                f"{cause}, so the data have no scale to fit alpha or beta to: give them as numbers"
            )
        variance = 1 / beta
    x_variance = problem.squares.sum() / max(problem.dof, 1) or 1.0
    return Beliefs(_belief(alpha, q, (variance / x_variance) ** 0.5), _belief(beta, 2.0, variance**0.5))


def describe(name: str, precision: Precision, whose: str) -> str:
    if precision is None:
        return f"{name}: unknown, with a half-Cauchy on the {whose} sd at the scale of the data"
    return f"{name} ~ {precision}" if isinstance(precision, Gamma) else f"{name} = {precision:.6g}"
