"""Spike and slab (Mitchell and Beauchamp 1988): z is exactly 0, or with probability π standard normal."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NoReturn

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from bayesreg._util.arrays import Array
from bayesreg._util.errors import positive
from bayesreg.priors.base import Prior
from bayesreg.priors.by_name import PerCoefficient
from bayesreg.priors.lq import Gaussian
from bayesreg.problem.beliefs import Beliefs, Precision
from bayesreg.problem.inclusion import Inclusion
from bayesreg.problem.standard_form import Problem
from bayesreg.solvers import subsets
from bayesreg.solvers.solutions import Solutions

if TYPE_CHECKING:
    from pytensor.tensor import TensorVariable


class SpikeSlab(Prior):
    """Exactly ``mean``, or with probability ``inclusion`` ``Normal(mean, 1/(alpha·factors))``.

    ``inclusion`` is a number in (0, 1], or None for a Beta(1, p) hyperprior on p coefficients. The posterior
    gives each feature's ``p_nonzero``. The MAP is the ridge fit on the most probable subset.
    """

    family = "spike-slab"
    inclusion: float | None

    def __init__(
        self,
        alpha: Precision = None,
        *,
        inclusion: float | None = None,
        mean: PerCoefficient = 0,
        factors: PerCoefficient = 1,
        standardized: bool = False,
    ) -> None:
        if inclusion is not None and (inclusion := positive("inclusion", inclusion)) > 1:
            raise ValueError(f"inclusion is a probability, so it must be at most 1, not {inclusion:g}")
        super().__init__(alpha, mean, factors, standardized, inclusion=inclusion)

    def _no_density(self) -> NoReturn:
        raise ValueError(
            f"{self} has a point mass at its mean, so it has no density, penalty, slope or prox: "
            "use a model's sample() or map()"
        )

    @property
    def kernel(self) -> NoReturn:
        self._no_density()

    @property
    def log_normaliser(self) -> float:
        """That of the slab."""
        return -math.log(2 * math.pi) / 2

    def pymc_penalty(self, z: TensorVariable) -> TensorVariable:
        """That of the slab."""
        return z * z / 2

    def pymc_inclusion(self, p: int) -> TensorVariable | float:
        import pymc as pm

        return self.inclusion or pm.Beta("inclusion", *self.inclusion_among(p).hyperprior)

    def logpdf(self, theta: ArrayLike) -> NoReturn:
        """There is none: it raises a ``ValueError``."""
        self._no_density()

    def _penalty_units(self) -> NoReturn:
        self._no_density()

    def _given_inclusion(self) -> float:
        if self.inclusion is None:
            raise ValueError(
                f"{self} is no single distribution: give inclusion as a number, or use fit_prior().prior"
            )
        return self.inclusion

    @property
    def standard_sd(self) -> float:
        return math.sqrt(self._given_inclusion())

    def standard_draws(self, rng: Generator, shape: tuple[int, ...]) -> Array:
        return np.where(rng.random(shape) < self._given_inclusion(), rng.standard_normal(shape), 0.0)

    @property
    def has_density(self) -> bool:
        return False

    @property
    def has_exact_zeros(self) -> bool:
        return True

    @property
    def spike(self) -> float:
        return 1 - self._given_inclusion()

    @property
    def slab(self) -> Prior:
        return Gaussian(self.alpha, mean=self.mean, factors=self.factors, standardized=self.standardized)

    def inclusion_among(self, p: int) -> Inclusion:
        return Inclusion(p, self.inclusion)

    def beliefs(self, problem: Problem, beta: Precision) -> Beliefs:
        """The slab's default scale is where one typical column, not all together, would explain y."""
        beliefs = super().beliefs(problem, beta)
        if not beliefs.prior.cauchy:
            return beliefs
        varying = max(int(np.count_nonzero(problem.squares)), 1)
        location = beliefs.prior.location + math.log(varying) / 2
        return beliefs._replace(prior=beliefs.prior._replace(location=location))

    def solve(self, problem: Problem, lams: Array, beta: float) -> Solutions:
        if problem.p == 0:
            return Solutions(np.zeros((len(lams), 0)), np.zeros(len(lams)), True)
        if self.inclusion == 1:
            return Gaussian().solve(problem, lams, beta)
        return subsets.solve(problem, self.inclusion_among(problem.p).log_priors, lams, beta)

    def effective_parameters(self, problem: Problem, lam: float, beta: float, coef: Array) -> float:
        """Those of the ridge fit on the subset."""
        squares = np.linalg.svd(np.asarray(problem.design[:, np.flatnonzero(coef)]), compute_uv=False) ** 2
        return float(np.sum(squares / (squares + lam)))
