"""What is believed about α and β, as densities over log scales.

Samplers and searches work on the logs of the prior's scale and of the noise sd. There a number, a Gamma and
the default half-Cauchy take one form, whatever the family of the prior.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import inlined, jit
from bayesreg._util.errors import positive
from bayesreg.problem.standard_form import Problem

_LARGEST_LOG_ALPHA = math.log(1e250)
_NO_SCALE = "so the data have no scale to fit alpha or beta to: give them as numbers"


class ConstantTarget(ValueError):
    """y varies by no more than its `rounding`."""

    def __init__(self, message: str, rounding: float = 0.0) -> None:
        super().__init__(message)
        self.rounding = rounding


@dataclass(frozen=True)
class Gamma:
    """A hyperprior for ``alpha`` or ``beta``, with mean ``shape / rate``."""

    shape: float
    rate: float

    def __post_init__(self) -> None:
        for name in ("shape", "rate"):
            object.__setattr__(self, name, positive(name, getattr(self, name)))

    def __repr__(self) -> str:
        return f"Gamma(shape={self.shape:g}, rate={self.rate:g})"


Precision = float | Gamma | None


def checked_precision(name: str, value: object, *, or_zero: bool = False) -> Precision:
    if value is None or isinstance(value, Gamma):
        return value
    return positive(name, value, or_zero=or_zero)


class Strength(NamedTuple):
    """log α = log_unit − power·log scale. The default is a precision, such as β = 1/sd²."""

    power: float = 2.0
    log_unit: float = 0.0

    def alpha[Numbers: float | Array](self, log_scale: Numbers) -> Numbers:
        return cast(Numbers, np.exp(self.log_unit - self.power * log_scale))

    def log_scale[Numbers: float | Array](self, alpha: Numbers) -> Numbers:
        return cast(Numbers, (self.log_unit - np.log(alpha)) / self.power)

    def checked_alpha(self, log_scale: float) -> float:
        """`alpha`, if it leaves room to compute with."""
        if abs(self.log_unit - self.power * log_scale) > _LARGEST_LOG_ALPHA:
            raise ValueError(
                f"with exponent q = {self.power:g}, a prior scale of 1e{log_scale / math.log(10):+.0f} "
                "needs an alpha beyond the range of a float: use units in which the coefficients are nearer 1"
            )
        return float(self.alpha(log_scale))


class Belief(NamedTuple):
    """With z = power·(log scale − location), the log density is shape·z − gamma·eᶻ − cauchy·log(1 + eᶻ).

    If not `free`, the log scale is `location`.
    """

    location: float
    free: bool = False
    power: float = 0.0
    shape: float = 0.0
    gamma: float = 0.0
    cauchy: float = 0.0

    @property
    def log_normaliser(self) -> float:
        if self.gamma:
            return math.log(abs(self.power)) - math.lgamma(self.shape)
        return math.log(2 / math.pi) if self.cauchy else 0.0

    def without_default(self) -> Belief:
        """Flat in place of the default, so that the evidence alone decides."""
        return Belief(self.location, free=True) if self.cauchy else self


class Beliefs(NamedTuple):
    prior: Belief
    noise: Belief


@inlined
def log_density(belief: Belief, x: float) -> float:
    z = belief.power * (x - belief.location)
    if belief.gamma:
        return belief.shape * z - math.exp(z)
    if belief.cauchy:
        return -belief.shape * abs(z) - math.log1p(math.exp(-abs(z)))
    return 0.0


@jit
def derivatives(belief: Belief, x: float) -> tuple[float, float]:
    """The first and second derivative of `log_density`."""
    z = belief.power * (x - belief.location)
    growth = belief.gamma * math.exp(min(z, 300.0))
    share = belief.cauchy / (1.0 + math.exp(-z))
    gradient = belief.power * (belief.shape - growth - share)
    curvature = -(belief.power**2) * (growth + share * (1.0 - share))
    return gradient, curvature


def _belief(precision: Precision, strength: Strength, default_scale: float) -> Belief:
    if precision is None:
        strength.checked_alpha(math.log(default_scale))
        return Belief(math.log(default_scale), free=True, power=2.0, shape=0.5, cauchy=1.0)
    if isinstance(precision, Gamma):
        location = float(strength.log_scale(1 / precision.rate))
        return Belief(location, free=True, power=-strength.power, shape=precision.shape, gamma=1.0)
    return Belief(float(strength.log_scale(precision)))


def beliefs_about(problem: Problem, strength: Strength, alpha: Precision, beta: Precision) -> Beliefs:
    """The default is half-Cauchy on each scale, centred where it alone would explain the spread of y."""
    if problem.p == 0:
        alpha = 1.0
    variance = max(problem.y_variance, problem.total / max(problem.dof, 1))
    if variance <= 4 * problem.y_rounding**2 and (alpha is None or beta is None):
        if not isinstance(beta, float):
            if problem.dof > 0:
                raise ConstantTarget(f"y is constant, {_NO_SCALE}", problem.y_rounding)
            raise ValueError(f"there is only one sample (row), {_NO_SCALE}")
        variance = 1 / beta
    x_variance = problem.squares.sum() / max(problem.dof, 1) or 1.0
    return Beliefs(
        _belief(alpha, strength, (variance / x_variance) ** 0.5), _belief(beta, Strength(), variance**0.5)
    )


def describe(name: str, precision: Precision, whose: str) -> str:
    if precision is None:
        return f"{name}: unknown, with a half-Cauchy on the {whose}, sized to the data"
    return f"{name} ~ {precision}" if isinstance(precision, Gamma) else f"{name} = {precision:.6g}"
