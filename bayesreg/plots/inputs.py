"""What figures ask of a model: a feature's position, a quick posterior and its draws."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

import numpy as np

from bayesreg import ConvergenceWarning, Model, Posterior
from bayesreg._util.arrays import Array
from bayesreg._util.text import listing
from bayesreg.results.exact import Exact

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
    if model.prior.q == 2 and model.lam is not None:
        return model.exact()
    return model.sample(method="gibbs" if model.prior.q <= 2 else "pymc", seed=seed, progress=False)


def short_run(model: Model, draws: int, chains: int, seed: int | None) -> Posterior:
    """Return a Gibbs run of fixed length, for a caller that judges its accuracy itself."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.sample(draws, chains, method="gibbs", seed=seed, progress=False)


def posterior_mean(posterior: Exact | Posterior) -> Array:
    return posterior.mean if isinstance(posterior, Exact) else posterior.coef.mean(axis=(0, 1))


def some_draws(posterior: Exact | Posterior, most: int, seed: int | None) -> tuple[Array, Array]:
    """Return up to `most` draws of the coefficients and the intercept, in random order."""
    if isinstance(posterior, Exact):
        return posterior.sample(most, seed=seed)
    intercept = posterior.intercept.ravel()
    chosen = np.random.default_rng(seed).permutation(len(intercept))[:most]
    return posterior.coef.reshape(len(intercept), -1)[chosen], intercept[chosen]
