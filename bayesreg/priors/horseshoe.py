"""The horseshoe (Carvalho, Polson and Scott 2010): z ~ Normal(0, τ), where √τ is half-Cauchy(0, 1).

Its density is (2π³)^(−1/2)·e^μ·E₁(μ) at μ = z²/2. That has a pole at zero, which shrinks noise almost to
nothing, and tails like a Cauchy's, which leave real effects almost alone.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple, NoReturn

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import jit
from bayesreg._util.methods import compiled_methods
from bayesreg.priors.base import Prior
from bayesreg.priors.by_name import PerCoefficient
from bayesreg.problem.beliefs import Beliefs, Precision
from bayesreg.problem.standard_form import Problem

if TYPE_CHECKING:
    from pytensor.tensor import TensorVariable

_NO_PENALTY = (
    "the horseshoe's density is infinite at its mean, so it has no penalty to minimise: use sample()"
)


@jit
def _excess(x: float) -> float:
    """1/(eˣ·E₁(x)) − x, which runs from 0 to 1: by a continued fraction beyond 2, and else by a series."""
    if x > 2.0:
        fraction = 0.0
        for k in range(5 + int(100 / x), 0, -1):
            fraction = k * k / (x + 2 * k + 1 - fraction)
        return 1 - fraction
    term = total = x
    for k in range(2, 26):
        term *= -x / k
        total += term / k
    return math.exp(-x) / (total - np.euler_gamma - math.log(x)) - x


@compiled_methods
class HorseshoeKernel(NamedTuple):
    """`least` keeps z²/2 above zero, where the density is infinite."""

    least: float = 1e-200

    def penalty(self, z: float) -> float:
        mu = z * z / 2
        return math.log(mu + _excess(mu)) if mu else -math.inf

    def slope(self, z: float) -> float:
        return 2 * _excess(z * z / 2) / z if z else 0.0

    def prox(self, value: float, step: float) -> float:
        raise ValueError(_NO_PENALTY)

    def outer_minimum(self, value: float, step: float) -> float:
        raise ValueError(_NO_PENALTY)

    def local_penalty(self, x: float) -> float:
        # The log of a half-Cauchy has density ∝ 1/cosh x.
        return abs(x) + math.log1p(math.exp(-2 * abs(x)))

    def local_slope(self, x: float) -> float:
        return math.tanh(x)

    def update(self, rng: Generator, z: float) -> float:
        # η = 1/τ has density ∝ exp(−μη)/(1 + η). That lies under 1/(1 + η) up to η = 1/μ, and under
        # exp(−μη)/(1 + 1/μ) beyond.
        mu = max(z * z / 2, self.least)
        head, tail = math.log1p(1 / mu), math.exp(-1.0) / (1 + mu)
        while True:
            place = (1 - rng.random()) * (head + tail)
            if place < head:
                precision = math.expm1(place)
                if mu * precision < rng.standard_exponential():
                    return 1 / precision
            else:
                precision = (1 + rng.standard_exponential()) / mu
                if rng.random() * (1 + precision) < 1 + 1 / mu:
                    return 1 / precision

    def prior_variance(self, rng: Generator) -> float:
        return (rng.standard_normal() / rng.standard_normal()) ** 2


class Horseshoe(Prior):
    """``Normal(mean, s²/(alpha·factors))``, with its own half-Cauchy(0, 1) s for each coefficient.

    It suits a few large effects among many that are nearly zero. Its density is infinite at the mean, so it
    has no MAP: use :meth:`Model.sample`.
    """

    family = "horseshoe"

    def __init__(
        self,
        alpha: Precision = None,
        *,
        mean: PerCoefficient = 0,
        factors: PerCoefficient = 1,
        standardized: bool = False,
    ) -> None:
        super().__init__(alpha, mean, factors, standardized)

    @property
    def kernel(self) -> HorseshoeKernel:
        return HorseshoeKernel()

    @property
    def log_normaliser(self) -> float:
        return -math.log(2 * math.pi**3) / 2

    @property
    def standard_sd(self) -> float:
        return math.inf

    @property
    def has_mode(self) -> bool:
        return False

    @property
    def heaviness(self) -> float:
        return 3.0

    def beliefs(self, problem: Problem, beta: Precision) -> Beliefs:
        beliefs = super().beliefs(problem, beta)
        if self.alpha is not None or not problem.p:
            return beliefs
        # Terms with Cauchy tails add up by their scales, not their variances, so each needs √p less to
        # explain y.
        location = beliefs.prior.location - math.log(problem.p) / 2
        return beliefs._replace(prior=beliefs.prior._replace(location=location))

    def standard_draws(self, rng: Generator, shape: tuple[int, ...]) -> Array:
        return rng.standard_cauchy(shape) * rng.standard_normal(shape)

    def pymc_penalty(self, z: TensorVariable) -> TensorVariable:
        # PyTensor has no E₁. But e^μ·E₁(μ) = ∫ e^(−t)/(μ + t) dt, and the trapezoid rule in log t gives
        # that to ten digits for any |z| above 1e-8.
        step = 0.35
        t = np.exp(np.arange(-60, 4, step))
        return -(step * t * np.exp(-t) / (z[..., None] ** 2 / 2 + t)).sum(axis=-1).log()

    def pymc_local_logp(self, x: TensorVariable) -> TensorVariable:
        return math.log(2 / math.pi) - abs(x) - (-2 * abs(x)).exp().log1p()

    def penalty(self, theta: ArrayLike) -> NoReturn:
        """There is none, since −log density has no least value. See :meth:`logpdf`."""
        raise ValueError(_NO_PENALTY)

    def slope(self, theta: ArrayLike) -> NoReturn:
        """There is none, as there is no :meth:`penalty`."""
        raise ValueError(_NO_PENALTY)

    def prox(self, value: ArrayLike, step: ArrayLike) -> NoReturn:
        """There is none, as there is no :meth:`penalty`."""
        raise ValueError(_NO_PENALTY)
