"""Small optimisers that show weight decay to be a prior.

Each takes full-batch steps on a :class:`~bayesreg.Model` and returns every iterate. The loss is the
one that a PyTorch user would write::

    mean squared error + (weight_decay / 2) · Σ prior.penalty(w_j),      weight_decay = 2λ/n

Under an L_q prior the penalty is ``f_j·|w_j − m_j|^q``.
Under others it may depend on α, which stays the model's.
The weights w are the coefficients times ``model.scales``. The intercept is kept at its best value
and never decays, and those in ``model.held`` never move. Unknown α or β are first fitted by evidence.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayesreg._util.arrays import Array
from bayesreg._util.errors import positive, whole
from bayesreg._util.limits import require_fits
from bayesreg.model import Model
from bayesreg.priors.base import Prior
from bayesreg.priors.profile import distance_at

__all__ = ["Trajectory", "adam", "adamw", "gradient_descent", "langevin", "proximal_descent"]

# PyTorch's defaults.
ADAM_BETAS = (0.9, 0.999)
ADAM_EPSILON = 1e-8
# As a share of the weights' size: where the penalty's shape at zero is read.
_BESIDE_ZERO = 1e-12


@dataclass(frozen=True, eq=False)
class Trajectory:
    """The iterates of one optimiser."""

    #: The optimiser's name, as figures show it.
    name: str
    #: Coefficients in the user's units, of shape (steps + 1, p). The first row is the start.
    coef: Array = field(repr=False)
    #: The loss at each row of `coef`.
    loss: Array = field(repr=False)
    #: The strength of the decay, in PyTorch's convention.
    weight_decay: float


def gradient_descent(
    model: Model,
    *,
    steps: int = 1000,
    learning_rate: ArrayLike | None = None,
    weight_decay: float | None = None,
    start: ArrayLike | None = None,
) -> Trajectory:
    """Step down the gradient of the loss, as ``torch.optim.SGD`` does under a Gaussian prior.

    A step is w ← w − rate·∇loss(w). Where the penalty has a corner, as the lasso's does, its slope is taken
    as 0. That is subgradient descent, which hops across the corner and does not come to rest on it.

    `learning_rate` is a number, or one for each step; the default is 1 / the greatest curvature, or less
    if a strong, pointed penalty would make the hops across zero large.
    `weight_decay` replaces the model's 2λ/n. `start` is in the user's units, and defaults to the
    prior's mean.
    """
    loss = _Loss(model, weight_decay, start)
    curvature = max(loss.error_curvature + loss.decay_curvature(), loss.corner_curvature())
    rates = loss.rates(learning_rate, steps, default=1 / (curvature or 1), curvature=loss.quadratic_curvature)
    name = "Subgradient descent" if loss.prior.has_exact_zeros else "Gradient descent"
    return loss.follow(name, rates, lambda w, rate, _: w - rate * loss.gradient(w))


def proximal_descent(
    model: Model,
    *,
    steps: int = 1000,
    learning_rate: ArrayLike | None = None,
    weight_decay: float | None = None,
    start: ArrayLike | None = None,
) -> Trajectory:
    """Step down the gradient of the error, then take the prior's proximal step.

    A step is w ← prox(w − rate·∇error(w), rate·weight_decay/2). Under a Laplace prior that is the soft
    threshold, which lands on exact zeros. If the penalty is not convex, the result may be a local minimum.
    The arguments are those of :func:`gradient_descent`.
    """
    loss = _Loss(model, weight_decay, start)
    curvature = loss.error_curvature
    rates = loss.rates(learning_rate, steps, default=1 / (curvature or 1), curvature=curvature)

    def step(w: Array, rate: float, _: int) -> Array:
        return loss.prior.prox(w - rate * loss.error_gradient(w), rate * loss.weight_decay / 2)

    return loss.follow("Proximal descent", rates, step)


def adam(
    model: Model,
    *,
    steps: int = 1000,
    learning_rate: ArrayLike | None = None,
    weight_decay: float | None = None,
    start: ArrayLike | None = None,
) -> Trajectory:
    """Run Adam with the decay added to the gradient, as ``torch.optim.Adam`` does.

    It comes to rest at the MAP. The default learning rate falls linearly to zero, from a twentieth
    of the weights' likely size. The arguments are those of :func:`gradient_descent`.
    """
    loss = _Loss(model, weight_decay, start)
    rates = loss.rates(learning_rate, steps, default=loss.weight_size() / 20, anneal=True)
    direction = _adam_direction()
    return loss.follow("Adam", rates, lambda w, rate, count: w - rate * direction(loss.gradient(w), count))


def adamw(
    model: Model,
    *,
    steps: int = 1000,
    learning_rate: ArrayLike | None = None,
    weight_decay: float | None = None,
    start: ArrayLike | None = None,
) -> Trajectory:
    """Run Adam on the error alone and decay the weights separately, as ``torch.optim.AdamW`` does.

    Adam rescales the error's gradient but not the decay, so the two no longer balance at the MAP.
    The arguments and their defaults are those of :func:`adam`.
    """
    loss = _Loss(model, weight_decay, start)
    curvature = loss.decay_curvature()
    default = min(loss.weight_size() / 20, 1 / curvature if curvature else np.inf)
    # Only a Gaussian's curvature is the same everywhere, so only there is divergence certain.
    certain = curvature if loss.prior.is_gaussian else 0
    rates = loss.rates(learning_rate, steps, default, curvature=certain, anneal=True)
    direction = _adam_direction()

    def step(w: Array, rate: float, count: int) -> Array:
        return w - rate * (loss.decay(w) + direction(loss.error_gradient(w), count))

    return loss.follow("AdamW", rates, step)


def langevin(
    model: Model,
    *,
    steps: int = 20_000,
    learning_rate: ArrayLike | None = None,
    start: ArrayLike | None = None,
    seed: int | None = None,
) -> Trajectory:
    """Add to gradient descent the noise that turns its iterates into posterior draws.

    The noise has variance 2 · learning rate · T, at the temperature T = 2/(βn). No step is ever
    rejected, so the draws are slightly too spread out: by up to 2.6% in variance for a Gaussian prior
    at the default rate, a twentieth of 1 / the greatest curvature. Discard the first iterates, and
    expect neighbours to be strongly correlated. The prior's slope must be bounded near its mean.
    """
    fit = model.map()
    loss = _Loss(model, 2 * fit.lam / model.n, start)
    if loss.has_cusp():
        raise ValueError(
            f"Langevin steps need a bounded slope (for L_q, q ≥ 1), but that of {model.prior} is unbounded. "
            "Use model.sample()"
        )
    temperature = 2 / (fit.beta * model.n)
    # A corner has no curvature to measure, so the steps are also kept small beside the prior's width.
    tightest = fit.alpha * float(np.max(loss.prior.factors, initial=0))
    narrowest = fit.prior.replace(alpha=tightest, factors=1).scale if tightest else np.inf
    prior_curvature = max(loss.decay_curvature(), temperature / narrowest**2)
    default = 0.05 / (loss.error_curvature + prior_curvature)
    rates = loss.rates(learning_rate, steps, default, curvature=loss.quadratic_curvature)
    rng = np.random.default_rng(seed)

    def step(w: Array, rate: float, _: int) -> Array:
        return w - rate * loss.gradient(w) + np.sqrt(2 * rate * temperature) * rng.standard_normal(len(w))

    return loss.follow("Langevin", rates, step)


class _Loss:
    """The loss as a function of the weights' offset from the prior's mean."""

    def __init__(self, model: Model, weight_decay: float | None, start: ArrayLike | None) -> None:
        if not model.names:
            raise ValueError("the model has only an intercept, so there is no weight to optimise")
        if weight_decay is None:
            weight_decay = 2 * model.map().lam / model.n
        self.model = model
        self.weight_decay = positive("weight_decay", weight_decay, or_zero=True)
        self.prior = _centred_prior(model, self.weight_decay)
        # The weight with the largest factor sets the limits on the learning rate.
        self.tightest = self.prior.replace(factors=np.max(self.prior.factors, initial=0))
        self.free = ~model.held
        given = model.positional_prior
        is_reference = model.held & np.isfinite(given.factors)
        self.centre = np.where(is_reference, 0.0, given.mean)

        gram, moment = model.normal_equations()
        self.hessian = (
            2 / model.n * gram / np.outer(model.scales, model.scales) * np.outer(self.free, self.free)
        )
        self.gradient_at_centre = 2 / model.n * (gram @ self.centre - moment) / model.scales * self.free
        self.error_curvature = _largest_eigenvalue(self.hessian)
        self.quadratic_curvature = self.error_curvature
        if self.prior.is_gaussian:
            ridge = np.broadcast_to(self.weight_decay * np.asarray(self.prior.factors), len(gram))
            self.quadratic_curvature = _largest_eigenvalue(self.hessian + np.diag(ridge))

        if isinstance(start, pd.Series) and set(start.index) == set(model.names):
            start = start[list(model.names)]
        first = self.centre if start is None else np.asarray(start, dtype=float)
        if first.shape != self.centre.shape or not np.isfinite(first).all():
            raise ValueError(f"start must be {len(self.centre)} finite coefficients, not {start!r}")
        self.start = (first - self.centre) * model.scales * self.free

    def coefficients(self, w: Array) -> Array:
        return self.centre + w / self.model.scales

    def value(self, w: Array) -> Array:
        error = self.model.rss(self.coefficients(w)) / self.model.n
        return error + self.weight_decay / 2 * self.prior.penalty(w).sum(axis=-1)

    def error_gradient(self, w: Array) -> Array:
        return self.hessian @ w + self.gradient_at_centre

    def decay(self, w: Array) -> Array:
        return self.weight_decay / 2 * self.prior.slope(w)

    def gradient(self, w: Array) -> Array:
        return self.error_gradient(w) + self.decay(w)

    def greatest_decay(self, w: float) -> float:
        return self.weight_decay / 2 * float(self.tightest.slope(w))

    def has_cusp(self) -> bool:
        """Whether the penalty keeps getting steeper towards zero."""
        tiny = _BESIDE_ZERO * self.weight_size()
        return self.greatest_decay(tiny / 2) > self.greatest_decay(tiny)

    def is_pointed(self) -> bool:
        """Whether the curvature is unbounded at zero. If not, half the weight has at most half the decay."""
        tiny = _BESIDE_ZERO * self.weight_size()
        return self.greatest_decay(tiny / 2) > (0.5 + 1e-9) * self.greatest_decay(tiny)

    def decay_curvature(self) -> float:
        """Bound the penalty's curvature wherever the loss is below its starting value.

        A pointed penalty has no such bound: see `corner_curvature`.
        """
        if self.weight_decay == 0 or self.tightest.factors == 0 or self.is_pointed():
            return 0.0
        if self.prior.is_scale_mixture:
            # A mixture of normals curves most at its centre.
            w = _BESIDE_ZERO * self.weight_size()
        else:
            # Lighter tails curve most at the farthest weight, whose penalty is the whole of the loss.
            whole_loss = 2 * self.value(self.start) / self.weight_decay
            w = float(distance_at(self.tightest, whole_loss, near=self.weight_size()))
        change = 1e-4 * w
        return (self.greatest_decay(w + change) - self.greatest_decay(w - change)) / (2 * change)

    def corner_curvature(self) -> float:
        """If pointed, the curvature at whose rate a hop across zero is 1% of the largest weight."""
        if not self.is_pointed():
            return 0.0
        size = self.weight_size()
        step = self.weight_decay / 2 / (self.hessian.diagonal().max() or 1)
        shrunk = float(self.tightest.prox(size, step)) or size / 100
        hop = shrunk / 100
        return self.greatest_decay(hop) / hop

    def weight_size(self) -> float:
        """Return the larger of the start and the largest weight that one feature alone would get."""
        curvatures = self.hessian.diagonal()
        alone = self.gradient_at_centre / np.where(curvatures > 0, curvatures, np.inf)
        return float(max(abs(alone).max(), abs(self.start).max())) or 1.0

    def rates(
        self,
        learning_rate: ArrayLike | None,
        steps: int,
        default: float,
        *,
        curvature: float = 0,
        anneal: bool = False,
    ) -> Array:
        """Return one learning rate for each step, refusing rates at which `curvature` makes errors grow."""
        steps = whole("steps", steps, 1)
        require_fits("The trajectory", (steps + 1, len(self.start)), "Take fewer steps")
        if learning_rate is None:
            return default * (1 - np.arange(steps) / steps) if anneal else np.full(steps, default)
        rates = np.asarray(learning_rate, dtype=float)
        if rates.shape not in ((), (steps,)):
            raise ValueError(
                f"learning_rate must be one number or {steps}, one a step, not shape {rates.shape}"
            )
        if not (np.isfinite(rates).all() and (rates >= 0).all() and rates.any()):
            raise ValueError("learning_rate must be finite and positive")
        if rates.max() * curvature >= 2:
            raise ValueError(
                f"learning_rate {rates.max():.3g} would diverge: keep it below {2 / curvature:.3g}, "
                "which is 2 / the loss's greatest curvature"
            )
        return np.broadcast_to(rates, steps)

    def follow(self, name: str, rates: Array, step: Callable[[Array, float, int], Array]) -> Trajectory:
        weights = np.empty((len(rates) + 1, len(self.start)))
        weights[0] = self.start
        with np.errstate(over="ignore", invalid="ignore"):
            for count, rate in enumerate(rates, start=1):
                weights[count] = np.where(self.free, step(weights[count - 1], rate, count), 0)
                # Stopping well short of overflow leaves room to square the weights in the loss.
                if not abs(weights[count]).max() < 1e100:
                    raise ValueError(f"{name} diverged at step {count}: lower learning_rate from {rate:.3g}")
        return Trajectory(name, self.coefficients(weights), self.value(weights), self.weight_decay)


def _centred_prior(model: Model, weight_decay: float) -> Prior:
    """Return the model's prior at a mean of 0, with α fitted if its penalty depends on α."""
    if not (model.prior.has_mode and model.prior.has_density):
        raise ValueError(
            f"{model.prior} has no finite density at its mean, so it is no weight decay: use model.sample()"
        )
    prior = model.positional_prior.replace(mean=0)
    if model.held.any():
        # A weight that never moves needs no decay.
        prior = prior.replace(factors=np.where(model.held, 0.0, prior.factors))
    if prior.is_homogeneous or weight_decay == 0:
        # Here α makes no difference to the loss.
        return prior.replace(alpha=1)
    return prior.replace(alpha=model.fit_prior().alpha)


def _largest_eigenvalue(matrix: Array) -> float:
    return float(np.linalg.eigvalsh(matrix)[-1])


def _adam_direction() -> Callable[[Array, int], Array]:
    """Return a function from the gradient and the step's number to Adam's rescaled gradient."""
    first, second = ADAM_BETAS
    mean = square = np.zeros(())

    def direction(gradient: Array, count: int) -> Array:
        nonlocal mean, square
        mean = first * mean + (1 - first) * gradient
        square = second * square + (1 - second) * gradient**2
        return mean / (1 - first**count) / (np.sqrt(square / (1 - second**count)) + ADAM_EPSILON)

    return direction
