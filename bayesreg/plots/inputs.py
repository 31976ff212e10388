"""What figures ask of a model: a feature's position and a quick posterior."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from bayesreg import Exact, Model, Posterior

__all__: list[str] = []


def feature_index(names: Sequence[str], feature: str | int) -> int:
    """Return the position of a feature given by name or by position."""
    if isinstance(feature, str):
        if feature not in names:
            some = ", ".join(map(repr, names[:5])) + (", ..." if len(names) > 5 else "")
            raise ValueError(f"there is no feature {feature!r}; the features are {some}")
        return names.index(feature)
    if not isinstance(feature, int | np.integer) or not -len(names) <= feature < len(names):
        raise ValueError(f"feature {feature!r} is not a position among {len(names)} features")
    return int(feature) % len(names)


def quick_posterior(model: Model, seed: int | None) -> Exact | Posterior:
    """Return the posterior without waiting for PyMC to compile."""
    if model.prior.q == 2 and model.lam is not None:
        return model.exact()
    return model.sample(method="gibbs", seed=seed, progress=False)
