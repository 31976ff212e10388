"""What every prior is, and what the rest of the package may ask of it.

A coefficient is θ = mean + scale·z, where z has the family's standard density. α and `factors` set the scale:
α·f is proportional to scale^(−power).
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from bayesreg._util.arrays import Array, Seed
from bayesreg._util.errors import positive
from bayesreg.data.columns import Columns
from bayesreg.priors.by_name import ByName, PerCoefficient, by_position, numbers_in, per_coefficient
from bayesreg.priors.kernel import Kernel, penalties, proxes, slopes
from bayesreg.problem.beliefs import Beliefs, Precision, Strength, beliefs_about, checked_precision
from bayesreg.problem.inclusion import Inclusion
from bayesreg.problem.standard_form import Placement, Problem
from bayesreg.solvers import lq, reweighted
from bayesreg.solvers.solutions import Solutions

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pytensor.tensor import TensorVariable

#: Each family by the name under which it is saved, and which the command takes.
FAMILIES: dict[str, type[Prior]] = {}

_DEFAULTS = {"alpha": None, "mean": 0.0, "factors": 1.0, "standardized": False}


class Prior(ABC):
    """Independent priors of one family on the coefficients. A prior never changes.

    ``alpha`` is a number, a :class:`Gamma`, or None for the default hyperprior; a larger one shrinks more.
    ``mean`` and ``factors`` are numbers, one for each coefficient, or a dict by name, in which a category or
    a formula's term stands for all its columns. ``factors`` multiply ``alpha``. ``alpha=0``, or a zero
    factor, is a flat prior, and an infinite factor holds a coefficient at its mean. ``standardized`` says
    that ``alpha`` speaks of columns divided by their sd, as a fitted one may.
    """

    alpha: Precision
    mean: float | Array | ByName
    factors: float | Array | ByName
    standardized: bool

    family: ClassVar[str]
    #: The shape that the command takes for the family's bare name.
    default_shape: ClassVar[dict[str, float]] = {}

    def __init_subclass__(cls) -> None:
        if "family" in vars(cls):
            FAMILIES[cls.family] = cls

    def __init__(
        self,
        alpha: Precision,
        mean: PerCoefficient,
        factors: PerCoefficient,
        standardized: bool,
        **shape: float | None,
    ) -> None:
        vars(self).update(
            shape,
            alpha=checked_precision("alpha", alpha, or_zero=True),
            mean=per_coefficient("mean", mean, 0.0),
            factors=per_coefficient("factors", factors, 1.0),
            standardized=bool(standardized),
            _shape=shape,
        )
        if not all(map(math.isfinite, numbers_in(self.mean))):
            raise ValueError("mean must be a finite number, or one for each coefficient")
        if wrong := [factor for factor in numbers_in(self.factors) if not factor >= 0]:
            raise ValueError(f"factors must be at least 0, not {min(wrong):g}")

    # What a family must supply

    @property
    @abstractmethod
    def kernel(self) -> Kernel:
        """The standard density, for compiled code."""

    @property
    @abstractmethod
    def log_normaliser(self) -> float:
        """The log of the constant that makes exp(−kernel.penalty(z)) a density."""

    @property
    @abstractmethod
    def standard_sd(self) -> float:
        """The sd of z, which may be infinite."""

    @abstractmethod
    def standard_draws(self, rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
        """Independent draws of z."""

    @abstractmethod
    def pymc_penalty(self, z: TensorVariable) -> TensorVariable:
        """`kernel.penalty` as a PyTensor expression."""

    # What a family may change

    @property
    def strength(self) -> Strength:
        """How α sets the scale. As a rule it is a precision: α = 1/scale²."""
        return Strength()

    @property
    def is_gaussian(self) -> bool:
        return False

    @property
    def is_convex(self) -> bool:
        """Whether the penalty is, so that at given α and β the posterior has one mode."""
        return False

    @property
    def is_scale_mixture(self) -> bool:
        """Whether z is normal with a random variance, as the Gibbs sampler needs."""
        return True

    @property
    def is_homogeneous(self) -> bool:
        """Whether the MAP depends on α and β only through λ = α/β."""
        return False

    @property
    def has_density(self) -> bool:
        return True

    @property
    def spike(self) -> float:
        """The probability of lying exactly at the mean."""
        return 0.0

    @property
    def slab(self) -> Prior:
        """The part that has a density."""
        return self

    def inclusion_among(self, p: int) -> Inclusion | None:
        """For a prior with a spike: what it believes about which of `p` coefficients are in the slab."""
        return None

    @property
    def has_mode(self) -> bool:
        return True

    @property
    def heaviness(self) -> float:
        """How far z is from normal: 1 up to Laplace, more for sharper peaks or longer tails."""
        return 1.0

    @property
    def has_exact_zeros(self) -> bool:
        """Whether the MAP can hold a coefficient exactly at the prior's mean."""
        return False

    @property
    def log_scale_per_typical(self) -> float:
        """How far the scale can lie above a typical coefficient, which widens the search for α."""
        return 0.0

    @property
    def update_flops(self) -> float:
        """The rough cost of one `kernel.update`."""
        return 1e3

    @property
    def placement(self) -> Placement:
        assert not isinstance(self.mean, ByName)
        if isinstance(self.factors, float) and self.factors == 1:
            return Placement(self.mean, math.inf if self.alpha == 0 else 1.0)
        if self.alpha == 0:
            return Placement(self.mean, np.where(self._held, 0.0, math.inf))
        with np.errstate(divide="ignore"):
            return Placement(self.mean, np.power(self.factors, -1 / self.strength.power))

    def for_columns(self, columns: Columns) -> Self:
        """The same prior, with `mean` and `factors` in the order of these columns."""
        mean = by_position(self.mean, columns, "mean")
        factors = by_position(self.factors, columns, "factors")
        if mean is self.mean and factors is self.factors:
            return self
        return self.replace(mean=mean, factors=factors)

    def beliefs(self, problem: Problem, beta: Precision) -> Beliefs:
        """The hyperpriors on this prior's scale and on the noise."""
        return beliefs_about(problem, self.strength, self.alpha, beta)

    def solve(self, problem: Problem, lams: Array, beta: float) -> Solutions:
        """The MAP of the standard form at α = λβ, for each of the descending `lams`."""
        # With α = 0 every coefficient is flat, and none is left in the standard form.
        scales = np.exp(self.strength.log_scale(lams * beta)) if problem.p else np.ones(len(lams))
        return reweighted.solve(problem, self.kernel, scales, beta)

    def default_lams(self, problem: Problem) -> Array:
        """From where the prior holds every coefficient at or near its mean, down to where the data decide."""
        return lq.default_lams(problem, 2.0)

    def effective_parameters(self, problem: Problem, lam: float, beta: float, coef: Array) -> float:
        """How many degrees of freedom the MAP `coef` uses."""
        scale = math.exp(self.strength.log_scale(lam * beta))
        return reweighted.effective_parameters(problem, self.kernel, scale, beta, coef)

    def towards_gaussian(self, share: float) -> Prior:
        """A prior that is this one at `share` = 1, and tends to a normal of sd 1·scale as `share` → 0."""
        raise ValueError(f"there is no reliable evidence under {self}: compare models with rank()")

    def pymc_variable(
        self, name: str, mean: Array, scale: TensorVariable, dims: str
    ) -> TensorVariable | None:
        """The coefficients as one of PyMC's own distributions, if it has this family."""
        return None

    def pymc_local_logp(self, x: TensorVariable) -> TensorVariable:
        """For a prior with no mode: the log density of x, where z ~ Normal(0, sd eˣ)."""
        raise NotImplementedError

    def pymc_inclusion(self, p: int) -> TensorVariable | float | None:
        """For a prior with a spike at its mean: the chance that each of `p` coefficients is in the slab."""
        return None

    @property
    def shape(self) -> dict[str, float | None]:
        """The arguments that pick a member of the family, such as q."""
        return dict(vars(self)["_shape"])

    @classmethod
    def from_shape(cls, **arguments: Any) -> Prior:
        """The member of the family with this `shape` and these other arguments, under its usual name."""
        return cls(**arguments)

    @property
    def label(self) -> str:
        """A short name for figures."""
        shape = ", ".join(f"{name} = {value:.3g}" for name, value in self.shape.items() if value is not None)
        return type(self).__name__ + (f" ({shape})" if shape else "")

    # What users call

    def _strengths(self) -> float | Array:
        """α·f for each coefficient that is not held, if the prior has a density."""
        if not isinstance(self.alpha, float):
            raise ValueError(
                f"{self} has no single density: give alpha as a number, or use fit_prior().prior"
            )
        if self.alpha == 0 or not np.all(self.factors):
            raise ValueError("a flat prior (alpha=0, or a zero in factors) has no density and no draws")
        return self.alpha * self._free_factors

    @property
    def scale(self) -> float | Array:
        """The scale of each coefficient."""
        return self._unless_held(np.exp(self.strength.log_scale(self._strengths())), 0.0)

    @property
    def sd(self) -> float | Array:
        """The standard deviation."""
        return self._unless_held(np.exp(self.strength.log_scale(self._strengths())) * self.standard_sd, 0.0)

    @classmethod
    def from_scale(cls, scale: float, **arguments: Any) -> Self:
        """From the ``scale`` that SciPy's distribution of this family takes."""
        prior = cls(**arguments)
        return prior.replace(alpha=prior.strength.checked_alpha(math.log(positive("scale", scale))))

    @classmethod
    def from_sd(cls, sd: PerCoefficient, **arguments: Any) -> Self:
        """From the standard deviation, which puts different families on an equal footing.

        ``sd`` may be one for each coefficient, in order or by name. Then 0 holds one, and infinity is flat.
        """
        prior = cls(**arguments)
        if not math.isfinite(prior.standard_sd):
            raise ValueError(f"{prior} has no finite sd: use from_scale")
        sds = per_coefficient("sd", sd, None)
        if isinstance(sds, float):
            log_scale = math.log(positive("sd", sd) / prior.standard_sd)
            return prior.replace(alpha=prior.strength.checked_alpha(log_scale))
        if "factors" in arguments:
            raise TypeError("an sd for each coefficient sets the factors, so they cannot be given too")
        if not (least := np.min(numbers_in(sds), initial=0)) >= 0:
            raise ValueError(f"sd must be at least 0, not {least:g}")
        # α is that of sd 1, and α·f ∝ sd^(−power).
        with np.errstate(divide="ignore"):
            factors = np.array(numbers_in(sds)) ** -prior.strength.power
        named = (
            ByName(dict(zip(sds, factors.tolist(), strict=True)), None) if isinstance(sds, ByName) else None
        )
        return cls.from_sd(1.0, factors=factors if named is None else named, **arguments)

    def standard_logpdf(self, z: Array) -> Array:
        """The log density of z, elementwise."""
        return self.log_normaliser - penalties(self.kernel, np.ravel(z).copy()).reshape(np.shape(z))

    def logpdf(self, theta: ArrayLike) -> Array:
        """The normalised log density, elementwise."""
        scale = np.exp(self.strength.log_scale(self._strengths()))
        offsets = self._offsets(theta)
        return self._logpdf_unless_held(self.standard_logpdf(offsets / scale) - np.log(scale), offsets)

    def penalty(self, theta: ArrayLike) -> Array:
        """2/α times −log density, less its least value, elementwise. The MAP minimises RSS + λ·Σ penalty."""
        alpha, per_scale = self._penalty_units()
        offsets = self._offsets(theta)
        penalty = 2 / alpha * (self.log_normaliser - self.standard_logpdf(offsets * per_scale))
        return self._unless_held(penalty, abs(self._wall(offsets)))

    def slope(self, theta: ArrayLike) -> Array:
        """The derivative of :meth:`penalty`, elementwise, or 0 at a corner."""
        alpha, per_scale = self._penalty_units()
        z = self._offsets(theta) * per_scale
        slope = 2 / alpha * per_scale * slopes(self.kernel, z.flatten()).reshape(z.shape)
        return self._unless_held(slope, self._wall(z))

    def prox(self, value: ArrayLike, step: ArrayLike) -> Array:
        """The x that minimises ``½(x − value)² + step·penalty(x)``, elementwise."""
        alpha, per_scale = self._penalty_units()
        if (np.asarray(step) < 0).any():
            raise ValueError("step must be at least 0")
        units = np.where(per_scale > 0, per_scale, 1)
        z, steps = np.broadcast_arrays(
            self._offsets(value) * units, 2 / alpha * per_scale**2 * np.asarray(step)
        )
        offsets = proxes(self.kernel, z.flatten(), steps.flatten()).reshape(z.shape) / units
        return np.asarray(self.mean) + self._unless_held(offsets, 0.0)

    def sample(self, size: int | tuple[int, ...] = (), seed: Seed = None) -> Array:
        """Independent draws. If ``mean`` or ``factors`` is an array, a last axis runs over coefficients."""
        shape = np.broadcast_shapes(size) + np.broadcast_shapes(np.shape(self.scale), np.shape(self.mean))
        return np.asarray(self.mean) + self.scale * self.standard_draws(np.random.default_rng(seed), shape)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the density."""
        from bayesreg import plots

        return plots.prior_density(self, ax=ax)

    def replace(self, **changes: Any) -> Self:
        """The same prior with some of its arguments changed."""
        return type(self)(**self.get_params() | changes)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The arguments that make this prior. scikit-learn lists them as ``prior__alpha`` and so on."""
        return self.shape | {name: getattr(self, name) for name in _DEFAULTS}

    def _offsets(self, theta: ArrayLike) -> Array:
        return np.asarray(np.asarray(theta, dtype=float) - np.asarray(self.mean))

    # A coefficient with an infinite factor is worked out at a factor of 1, and the answer then replaced.

    @property
    def _held(self) -> Array:
        return np.isinf(np.asarray(self.factors))

    @property
    def _free_factors(self) -> Array:
        return np.where(self._held, 1.0, self.factors)

    def _unless_held(self, free: Array, held: float | Array) -> Array:
        return np.where(self._held, held, free)[()] if self._held.any() else free

    def _logpdf_unless_held(self, free: Array, offsets: Array) -> Array:
        return self._unless_held(free, np.where(offsets == 0, np.inf, -np.inf))

    @staticmethod
    def _wall(offsets: Array) -> Array:
        """∞·offsets, but 0 at the mean."""
        return np.where(offsets == 0, 0.0, np.copysign(np.inf, offsets))

    def _penalty_units(self) -> tuple[float, Array]:
        """α, and 1/scale, which is 0 where a factor is."""
        if not (isinstance(self.alpha, float) and self.alpha > 0):
            raise ValueError(f"the penalty of {self} depends on alpha: give it as a number above 0")
        per_scale = math.exp(-self.strength.log_scale(self.alpha))
        return self.alpha, per_scale * self._free_factors ** (1 / self.strength.power)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a prior cannot be changed: make a new one with prior.replace({name}=...)")

    def __sklearn_clone__(self) -> Self:
        return self

    def _key(self) -> tuple[object, ...]:
        mean, factors = (
            tuple(values) if isinstance(values, np.ndarray) else values
            for values in (self.mean, self.factors)
        )
        return self.family, *self.shape.values(), self.alpha, mean, factors, self.standardized

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Prior) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        shown = []
        for name, value in self.get_params().items():
            if isinstance(value, np.ndarray):
                value = np.array2string(value, separator=", ", threshold=8, formatter={"all": "{:g}".format})
            if value != _DEFAULTS.get(name):
                shown.append(f"{name}={value:.6g}" if isinstance(value, float) else f"{name}={value}")
        return f"{type(self).__name__}({', '.join(shown)})"
