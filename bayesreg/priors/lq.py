"""The L_q family, with density ∝ exp(−(α/2)·|θ|^q): Gaussian at q = 2 and Laplace at q = 1.

Its scale is its sd, so that neighbouring q are on an equal footing.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from bayesreg._util.arrays import Array
from bayesreg._util.errors import positive
from bayesreg._util.methods import compiled_methods
from bayesreg.priors.base import Prior
from bayesreg.priors.by_name import PerCoefficient
from bayesreg.priors.kernel import proxes
from bayesreg.priors.stable import draw_laplace_variance, draw_variance
from bayesreg.problem.beliefs import Beliefs, Precision, Strength
from bayesreg.problem.standard_form import Problem
from bayesreg.solvers import lq
from bayesreg.solvers.prox import outer_minimum, power, prox
from bayesreg.solvers.solutions import Solutions

if TYPE_CHECKING:
    from pytensor.tensor import TensorVariable

MIN_Q = 0.05


@compiled_methods
class LqKernel(NamedTuple):
    """The penalty is |stretch·z|^q = weight·|z|^q, which gives z an sd of 1."""

    q: float
    stretch: float
    weight: float

    def penalty(self, z: float) -> float:
        return power(abs(self.stretch * z), self.q)

    def slope(self, z: float) -> float:
        return self.q * self.penalty(z) / z if z else 0.0

    def prox(self, value: float, step: float) -> float:
        return prox(value, step * self.weight, self.q)

    def outer_minimum(self, value: float, step: float) -> float:
        return outer_minimum(value, step * self.weight, self.q)

    def update(self, rng: Generator, z: float) -> float:
        return draw_variance(rng, abs(self.stretch * z), self.q) / self.stretch**2

    def prior_variance(self, rng: Generator) -> float:
        # |stretch·z|^q is Gamma(1/q).
        return self.update(rng, rng.standard_gamma(1.0 / self.q) ** (1.0 / self.q) / self.stretch)


@compiled_methods
class LaplaceKernel(NamedTuple):
    """q = 1, without the powers and branches that would slow its inner loops and their compiling."""

    stretch: float

    def penalty(self, z: float) -> float:
        return self.stretch * abs(z)

    def slope(self, z: float) -> float:
        return math.copysign(self.stretch, z) if z else 0.0

    def prox(self, value: float, step: float) -> float:
        return math.copysign(self.outer_minimum(abs(value), step), value)

    def outer_minimum(self, value: float, step: float) -> float:
        return max(value - step * self.stretch, 0.0)

    def update(self, rng: Generator, z: float) -> float:
        return draw_laplace_variance(rng, self.stretch * abs(z)) / self.stretch**2

    def prior_variance(self, rng: Generator) -> float:
        return rng.standard_exponential()


class Lq(Prior):
    """The prior with density proportional to ``exp(−(alpha·factors/2)·|θ − mean|^q)``, for any q > 0."""

    family = "lq"
    q: float

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if changed := sorted({"logpdf", "penalty", "slope", "prox", "sample", "kernel"} & set(vars(cls))):
            raise TypeError(
                f"{cls.__name__} changes {', '.join(changed)}, but would get the answers of L_q: "
                "make another family a subclass of Prior"
            )

    def __init__(
        self,
        q: float,
        alpha: Precision = None,
        *,
        mean: PerCoefficient = 0,
        factors: PerCoefficient = 1,
        standardized: bool = False,
    ) -> None:
        super().__init__(alpha, mean, factors, standardized, q=positive("q", q))

    @classmethod
    def from_shape(cls, **arguments: Any) -> Lq:
        if named := {1: Laplace, 2: Gaussian}.get(arguments["q"]):
            del arguments["q"]
            return named(**arguments)
        return Lq(**arguments)

    @classmethod
    def from_scale(cls, scale: float, **arguments: Any) -> Self:
        """From SciPy's ``scale``: the sd of a Gaussian, b of a Laplace, or that of ``gennorm``."""
        prior = cls(**arguments)
        prior.strength.checked_alpha(math.log(positive("scale", scale)) + prior._log_stretch)
        return prior.replace(alpha=(1 if cls is Gaussian else 2) * float(scale) ** -prior.q)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {
            name: value for name, value in super().get_params().items() if name != "q" or type(self) is Lq
        }

    def replace(self, **changes: Any) -> Self:
        if "q" in changes and type(self) is not Lq:
            raise TypeError(f"{type(self).__name__} fixes q: to vary it, use Lq({self.q:g})")
        return super().replace(**changes)

    @property
    def _log_stretch(self) -> float:
        """The log sd of the density proportional to exp(−|x|^q)."""
        return (math.lgamma(3 / self.q) - math.lgamma(1 / self.q)) / 2

    @property
    def kernel(self) -> LqKernel | LaplaceKernel:
        if self.q == 1:
            return LaplaceKernel(math.sqrt(2))
        return LqKernel(self.q, math.exp(self._log_stretch), math.exp(self.q * self._log_stretch))

    @property
    def log_normaliser(self) -> float:
        return math.log(self.q / 2) - math.lgamma(1 / self.q) + self._log_stretch

    @property
    def strength(self) -> Strength:
        return Strength(power=self.q, log_unit=math.log(2) + self.q * self._log_stretch)

    @property
    def standard_sd(self) -> float:
        return 1.0

    @property
    def is_gaussian(self) -> bool:
        return self.q == 2

    @property
    def is_convex(self) -> bool:
        return self.q >= 1

    @property
    def is_scale_mixture(self) -> bool:
        return self.q <= 2

    @property
    def is_homogeneous(self) -> bool:
        return True

    @property
    def has_exact_zeros(self) -> bool:
        return self.q <= 1

    @property
    def heaviness(self) -> float:
        return max(1.0, 1 / self.q)

    @property
    def log_scale_per_typical(self) -> float:
        # The typical |stretch·z| is q^(−1/q).
        return max(self._log_stretch + math.log(self.q) / self.q, 0)

    @property
    def update_flops(self) -> float:
        return 1e3 if self.q in (1, 2) else 1e4

    @property
    def label(self) -> str:
        return {1.0: "Laplace", 2.0: "Gaussian"}.get(self.q, f"q = {self.q:.3g}")

    def standard_draws(self, rng: Generator, shape: tuple[int, ...]) -> Array:
        # A uniform of random width. A Gamma(1/q) draw for |z|^q would underflow at large q.
        width = np.exp(np.log(rng.gamma(1 + 1 / self.q, size=shape)) / self.q - self._log_stretch)
        return width * rng.uniform(-1, 1, shape)

    def beliefs(self, problem: Problem, beta: Precision) -> Beliefs:
        if self.q < MIN_Q and problem.p:
            raise ValueError(
                f"q = {self.q:g} is below {MIN_Q}, where the prior's sd overflows: only the MAP is available"
            )
        return super().beliefs(problem, beta)

    def solve(self, problem: Problem, lams: Array, beta: float) -> Solutions:
        return lq.solve(problem, self.q, lams)

    def default_lams(self, problem: Problem) -> Array:
        return lq.default_lams(problem, self.q)

    def effective_parameters(self, problem: Problem, lam: float, beta: float, coef: Array) -> float:
        return lq.effective_parameters(problem, self.q, lam, coef)

    def towards_gaussian(self, share: float) -> Lq:
        return Lq(2 * (self.q / 2) ** share)

    def pymc_penalty(self, z: TensorVariable) -> TensorVariable:
        return abs(self.kernel.stretch * z) ** self.q

    def pymc_variable(
        self, name: str, mean: Array, scale: TensorVariable, dims: str
    ) -> TensorVariable | None:
        import pymc as pm

        if self.q == 1:
            return pm.Laplace(name, mu=mean, b=scale / math.sqrt(2), dims=dims)
        return pm.Normal(name, mu=mean, sigma=scale, dims=dims) if self.q == 2 else None

    def logpdf(self, theta: ArrayLike) -> Array:
        rate = self._strengths() / 2
        constant = math.log(self.q / 2) - math.lgamma(1 / self.q) + np.log(rate) / self.q
        offsets = self._offsets(theta)
        return self._logpdf_unless_held(constant - rate * np.abs(offsets) ** self.q, offsets)

    # These three do not depend on α.

    def penalty(self, theta: ArrayLike) -> Array:
        """``factors·|θ − mean|^q``, elementwise."""
        offsets = self._offsets(theta)
        return self._unless_held(self._free_factors * np.abs(offsets) ** self.q, abs(self._wall(offsets)))

    def slope(self, theta: ArrayLike) -> Array:
        offsets = self._offsets(theta)
        sizes = np.where(offsets == 0, 1, abs(offsets))
        slope = self.q * self._free_factors * np.sign(offsets) * sizes ** (self.q - 1)
        return self._unless_held(slope, self._wall(offsets))

    def prox(self, value: ArrayLike, step: ArrayLike) -> Array:
        offsets, steps = np.broadcast_arrays(
            self._offsets(value), np.asarray(step, dtype=float) * self._free_factors
        )
        if (steps < 0).any():
            raise ValueError("step must be at least 0")
        unstretched = LqKernel(self.q, stretch=1.0, weight=1.0)
        shrunk = proxes(unstretched, offsets.flatten(), steps.flatten()).reshape(offsets.shape)
        return np.asarray(self.mean) + self._unless_held(shrunk, 0.0)


class Gaussian(Lq):
    """``Normal(mean, variance 1/alpha)``: q = 2, whose MAP is ridge regression."""

    def __init__(
        self,
        alpha: Precision = None,
        *,
        mean: PerCoefficient = 0,
        factors: PerCoefficient = 1,
        standardized: bool = False,
    ) -> None:
        super().__init__(2, alpha, mean=mean, factors=factors, standardized=standardized)


class Laplace(Lq):
    """``Laplace(mean, scale 2/alpha)``: q = 1, whose MAP is the lasso."""

    def __init__(
        self,
        alpha: Precision = None,
        *,
        mean: PerCoefficient = 0,
        factors: PerCoefficient = 1,
        standardized: bool = False,
    ) -> None:
        super().__init__(1, alpha, mean=mean, factors=factors, standardized=standardized)


def prior_of(q: float, alpha: Precision = None, **arguments: Any) -> Lq:
    """The prior under its usual name."""
    return Lq.from_shape(q=q, alpha=alpha, **arguments)
