"""Student's t: a weight decay of its own for each weight, integrated out.

If z ~ Normal(0, τ) and its precision 1/τ ~ Gamma(ν/2, rate ν/2), then z has density ∝ (1 + z²/ν)^(−(ν+1)/2).
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from numpy.random import Generator
from scipy.special import betaln

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import jit
from bayesreg._util.errors import positive
from bayesreg._util.methods import compiled_methods
from bayesreg.priors.base import Prior
from bayesreg.priors.by_name import PerCoefficient
from bayesreg.problem.beliefs import Precision

if TYPE_CHECKING:
    from pytensor.tensor import TensorVariable


@jit
def _minimum_from(start: float, value: float, step: float, df: float) -> float:
    """A minimum of ½(z − value)² + step·penalty(z), or NaN if there is none on this side of value/3.

    Its derivative vanishes with the cubic (z − value)(ν + z²) + step·(ν + 1)·z, which turns from concave to
    convex at value/3. So Newton's method from 0, or from `value`, approaches a root without passing it.
    """
    z = start
    for _ in range(200):
        cubic = (z - value) * (df + z * z) + step * (df + 1) * z
        derivative = 3 * z * z - 2 * value * z + df + step * (df + 1)
        z -= cubic / derivative
        if not derivative > 0 or (z - value / 3) * (start - value / 3) < -1e-12 * value**2:
            return math.nan
        if abs(cubic / derivative) <= 1e-12 * z:
            break
    return z


@compiled_methods
class StudentKernel(NamedTuple):
    df: float

    def penalty(self, z: float) -> float:
        return (self.df + 1) / 2 * math.log1p(z * z / self.df)

    def slope(self, z: float) -> float:
        return (self.df + 1) * z / (self.df + z * z)

    def outer_minimum(self, value: float, step: float) -> float:
        outer = _minimum_from(value, value, step, self.df)
        return _minimum_from(0.0, value, step, self.df) if math.isnan(outer) else outer

    def prox(self, value: float, step: float) -> float:
        if not math.isfinite(value):
            return value
        size = abs(value)
        outer = self.outer_minimum(size, step)
        inner = _minimum_from(0.0, size, step, self.df)
        at_outer = 0.5 * (outer - size) ** 2 + step * self.penalty(outer)
        at_inner = 0.5 * (inner - size) ** 2 + step * self.penalty(inner)
        return math.copysign(inner if at_inner < at_outer else outer, value)

    def update(self, rng: Generator, z: float) -> float:
        # 1/τ given z is Gamma((ν + 1)/2, rate (ν + z²)/2).
        return (self.df + z * z) / (2 * rng.standard_gamma((self.df + 1) / 2))

    def prior_variance(self, rng: Generator) -> float:
        return self.df / (2 * rng.standard_gamma(self.df / 2))


class StudentT(Prior):
    """Student's t with ``df`` degrees of freedom and scale ``(alpha·factors)^(−1/2)``.

    It shrinks small coefficients as a Gaussian does, and leaves large ones almost alone. Its MAP is the best
    local optimum found, and depends on α and β apart, not on their ratio alone.
    """

    family = "student-t"
    default_shape: ClassVar[dict[str, float]] = {"df": 3}
    df: float

    def __init__(
        self,
        df: float,
        alpha: Precision = None,
        *,
        mean: PerCoefficient = 0,
        factors: PerCoefficient = 1,
        standardized: bool = False,
    ) -> None:
        super().__init__(alpha, mean, factors, standardized, df=positive("df", df))

    @property
    def kernel(self) -> StudentKernel:
        return StudentKernel(self.df)

    @property
    def log_normaliser(self) -> float:
        return -math.log(self.df) / 2 - float(betaln(self.df / 2, 0.5))

    @property
    def standard_sd(self) -> float:
        return math.sqrt(self.df / (self.df - 2)) if self.df > 2 else math.inf

    @property
    def heaviness(self) -> float:
        return max(1.0, 3 / self.df)

    def standard_draws(self, rng: Generator, shape: tuple[int, ...]) -> Array:
        return rng.standard_t(self.df, shape)

    def pymc_penalty(self, z: TensorVariable) -> TensorVariable:
        return (self.df + 1) / 2 * (z * z / self.df).log1p()

    def pymc_variable(self, name: str, mean: Array, scale: TensorVariable, dims: str) -> TensorVariable:
        import pymc as pm

        return pm.StudentT(name, nu=self.df, mu=mean, sigma=scale, dims=dims)

    def towards_gaussian(self, share: float) -> StudentT:
        return StudentT(self.df / share)
