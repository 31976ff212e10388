"""The L_q family of priors, and the Gamma hyperprior."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from bayesreg.arrays import Array, frozen
from bayesreg.errors import positive
from bayesreg.solvers.prox import prox_each

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LARGEST_LOG_ALPHA = math.log(1e250)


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


def log_sd_per_scale(q: float) -> float:
    """log of the sd of the density proportional to exp(−|x|^q)."""
    return (math.lgamma(3 / q) - math.lgamma(1 / q)) / 2


def log_sd(alpha: float, q: float) -> float:
    """log of the sd of an L_q prior of strength alpha. With q = 2, of the noise at precision beta."""
    return log_sd_per_scale(q) - math.log(alpha / 2) / q


def strength(log_sds: Any, q: float) -> Any:
    """The inverse of `log_sd`."""
    return 2 * np.exp(q * (log_sd_per_scale(q) - log_sds))


def checked_strength(log_sd: float, q: float) -> float:
    """`strength`, if it leaves room to compute with."""
    if abs(q * (log_sd_per_scale(q) - log_sd)) > _LARGEST_LOG_ALPHA:
        raise ValueError(
            f"at q = {q:g}, a prior sd of 1e{log_sd / math.log(10):+.0f} needs an alpha beyond the range "
            "of a float: use a smaller q, or units of X and y in which the coefficients are nearer 1"
        )
    return float(strength(log_sd, q))


def log_normaliser(q: float) -> float:
    """log of the constant that makes exp(−|x|^q) a density."""
    return math.log(q / 2) - math.lgamma(1 / q)


def _per_coefficient(name: str, value: ArrayLike) -> float | Array:
    if isinstance(value, int | float) and math.isfinite(value):
        return float(value)
    if hasattr(value, "keys") and not all(isinstance(key, int | np.integer) for key in value.keys()):  # noqa: SIM118
        raise TypeError(
            f"{name} is matched by position, not by label: pass a list in the order of X's columns"
        )
    try:
        array = np.array(value, dtype=float)
    except (TypeError, ValueError):
        raise TypeError(f"{name} must be a number, or one number for each coefficient") from None
    if array.ndim > 1 or not np.isfinite(array).all():
        raise ValueError(f"{name} must be a finite number, or one for each coefficient")
    return frozen(array) if array.ndim else float(array)


class Lq:
    """The prior with density proportional to ``exp(−(alpha·factors/2)·|θ − mean|^q)``, for any q > 0.

    ``alpha`` is a number, a :class:`Gamma`, or None for the default hyperprior. ``mean`` and ``factors``
    are numbers, or one for each coefficient. ``alpha=0``, or a zero factor, is a flat prior.
    ``standardized`` says that ``alpha`` speaks of columns divided by their sd, as a fitted one may.
    """

    q: float
    alpha: Precision
    mean: float | Array
    factors: float | Array
    standardized: bool

    def __init__(
        self,
        q: float,
        alpha: Precision = None,
        *,
        mean: ArrayLike = 0,
        factors: ArrayLike = 1,
        standardized: bool = False,
    ) -> None:
        vars(self).update(
            q=positive("q", q),
            alpha=checked_precision("alpha", alpha, or_zero=True),
            mean=_per_coefficient("mean", mean),
            factors=_per_coefficient("factors", factors),
            standardized=bool(standardized),
        )
        if (self.factors if isinstance(self.factors, float) else self.factors.min(initial=0)) < 0:
            raise ValueError(f"factors must be at least 0, not {np.min(self.factors):g}")

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a prior cannot be changed: make a new one with prior.replace({name}=...)")

    def _arguments(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "q" or type(self) is Lq}

    def replace(self, **changes: Any) -> Self:
        """The same prior with some of its arguments changed."""
        if "q" in changes and type(self) is not Lq:
            raise TypeError(f"{type(self).__name__} fixes q: to vary it, use Lq({self.q:g})")
        return type(self)(**self._arguments() | changes)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The arguments that make this prior. scikit-learn lists them as ``prior__alpha`` and so on."""
        return self._arguments()

    def __sklearn_clone__(self) -> Self:
        return self

    @classmethod
    def from_scale(cls, scale: float, **arguments: Any) -> Self:
        """From SciPy's ``scale``: the sd of a Gaussian, b of a Laplace, or that of ``gennorm``."""
        prior = cls(**arguments)
        numerator = 1 if cls is Gaussian else 2
        checked_strength(math.log(positive("scale", scale)) + log_sd_per_scale(prior.q), prior.q)
        return prior.replace(alpha=numerator * float(scale) ** -prior.q)

    @classmethod
    def from_sd(cls, sd: float, **arguments: Any) -> Self:
        """From the standard deviation, which puts different q on an equal footing."""
        prior = cls(**arguments)
        return prior.replace(alpha=checked_strength(math.log(positive("sd", sd)), prior.q))

    def _rate(self) -> Any:
        if not isinstance(self.alpha, float):
            raise ValueError(
                f"{self} has no single density: give alpha as a number, or use fit_prior().prior"
            )
        if self.alpha == 0 or not np.all(self.factors):
            raise ValueError("a flat prior (alpha=0, or a zero in factors) has no density and no draws")
        return self.alpha * self.factors / 2

    @property
    def sd(self) -> Any:
        """The standard deviation."""
        return np.exp(log_sd_per_scale(self.q) - np.log(self._rate()) / self.q)

    def penalty(self, theta: ArrayLike) -> Array:
        """``factors·|θ − mean|^q``, elementwise."""
        return self.factors * np.abs(np.asarray(theta, dtype=float) - self.mean) ** self.q

    def logpdf(self, theta: ArrayLike) -> Array:
        """The normalised log density, elementwise."""
        rate = self._rate()
        return log_normaliser(self.q) + np.log(rate) / self.q - rate / self.factors * self.penalty(theta)

    def prox(self, value: ArrayLike, step: ArrayLike) -> Array:
        """The x that minimises ``½(x − value)² + step·penalty(x)``, elementwise."""
        offsets, steps = np.broadcast_arrays(
            np.asarray(value, dtype=float) - self.mean, np.asarray(step, dtype=float) * self.factors
        )
        if (steps < 0).any():
            raise ValueError("step must be at least 0")
        return self.mean + prox_each(offsets.flatten(), steps.flatten(), self.q).reshape(offsets.shape)

    def sample(self, size: int | tuple[int, ...] = (), seed: Any = None) -> Array:
        """Independent draws. If ``mean`` or ``factors`` is an array, a last axis runs over coefficients."""
        rate = self._rate()
        shape = np.broadcast_shapes(size) + np.broadcast_shapes(np.shape(rate), np.shape(self.mean))
        rng = np.random.default_rng(seed)
        # A uniform of random width. A Gamma(1/q) draw for |θ|^q would underflow at large q.
        width = (rng.gamma(1 + 1 / self.q, size=shape) / rate) ** (1 / self.q)
        return self.mean + width * rng.uniform(-1, 1, shape)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the density."""
        from bayesreg import plots

        return plots.prior_density(self, ax=ax)

    def _key(self) -> tuple:
        return (
            self.q,
            self.alpha,
            tuple(np.ravel(self.mean)),
            tuple(np.ravel(self.factors)),
            self.standardized,
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lq) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        defaults = {"alpha": None, "mean": 0.0, "factors": 1.0, "standardized": False}
        shown = []
        for name, value in self._arguments().items():
            if isinstance(value, np.ndarray):
                value = np.array2string(value, separator=", ", threshold=8, formatter={"all": "{:g}".format})
            if name == "q" or value != defaults[name]:
                shown.append(f"{name}={value:.6g}" if isinstance(value, float) else f"{name}={value}")
        return f"{type(self).__name__}({', '.join(shown)})"


class Gaussian(Lq):
    """``Normal(mean, variance 1/alpha)``: q = 2, whose MAP is ridge regression."""

    def __init__(
        self,
        alpha: Precision = None,
        *,
        mean: ArrayLike = 0,
        factors: ArrayLike = 1,
        standardized: bool = False,
    ) -> None:
        super().__init__(2, alpha, mean=mean, factors=factors, standardized=standardized)


class Laplace(Lq):
    """``Laplace(mean, scale 2/alpha)``: q = 1, whose MAP is the lasso."""

    def __init__(
        self,
        alpha: Precision = None,
        *,
        mean: ArrayLike = 0,
        factors: ArrayLike = 1,
        standardized: bool = False,
    ) -> None:
        super().__init__(1, alpha, mean=mean, factors=factors, standardized=standardized)


def prior_of(q: float, alpha: Precision = None, **arguments: Any) -> Lq:
    """The prior under its usual name."""
    if q in (1, 2):
        return (Laplace if q == 1 else Gaussian)(alpha, **arguments)
    return Lq(q, alpha, **arguments)
