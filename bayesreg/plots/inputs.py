"""What figures ask of a model: a feature's position, a quick posterior and its draws."""

import warnings
from collections.abc import Sequence

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.errors import ConvergenceWarning
from bayesreg._util.text import listing
from bayesreg.model import Model
from bayesreg.results.exact import Exact
from bayesreg.results.posterior import Posterior
from bayesreg.samplers.run import fastest_method

__all__: list[str] = []


def feature_index(names: Sequence[str], feature: str | int) -> int:
    """Return the position of a feature given by name or by position."""
    if isinstance(feature, str):
        if feature not in names:
            raise ValueError(f"there is no feature {feature!r}; the features are {listing(names)}")
        return names.index(feature)
    if not isinstance(feature, int | np.integer) or not -len(names) <= feature < len(names):
        raise ValueError(f"feature {feature!r} is not a position among {len(names)} features")
    return int(feature) % len(names)


def quick_posterior(model: Model, seed: int | None) -> Exact | Posterior:
    """Return the posterior, waiting for PyMC to compile only where nothing else applies."""
    if model.prior.is_gaussian:
        return model.exact()
    return model.sample(method=fastest_method(model.prior), seed=seed, progress=False)


def short_run(model: Model, draws: int, chains: int, seed: int | None) -> Posterior:
    """Return a run of fixed length, for a caller that judges its accuracy itself."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.sample(draws, chains, method=fastest_method(model.prior), seed=seed, progress=False)


def posterior_mean(posterior: Exact | Posterior) -> Array:
    return posterior.mean if isinstance(posterior, Exact) else posterior.coef.mean(axis=(0, 1))


def bulk(draws: Array, tail: float = 0.0) -> Array:
    """Return the lower and upper ends of a view of the draws, which leaves out `tail` on each side.

    It is at most twice as wide as the 95% interval, or a long tail would squeeze the rest into a dot.
    """
    lowest, lower, upper, highest = np.quantile(draws, [tail, 0.025, 0.975, 1 - tail], axis=0)
    room = (upper - lower) / 2
    return np.array([np.maximum(lowest, lower - room), np.minimum(highest, upper + room)])


def some_draws(posterior: Exact | Posterior, most: int, seed: int | None) -> tuple[Array, Array]:
    """Return up to `most` draws of the coefficients and the intercept, in random order."""
    if isinstance(posterior, Exact):
        return posterior.sample(most, seed=seed)
    intercept = posterior.intercept.ravel()
    chosen = np.random.default_rng(seed).permutation(len(intercept))[:most]
    return posterior.coef.reshape(len(intercept), -1)[chosen], intercept[chosen]
