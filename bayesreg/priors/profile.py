"""Lengths read off a prior of any family: how wide it looks, and where its penalty reaches a given height."""

import numpy as np
from numpy.typing import ArrayLike

from bayesreg._util.arrays import Array
from bayesreg.priors.base import Prior

_MOST_SCALES_IN_A_WIDTH = 2.0


def width(prior: Prior) -> float:
    """The sd of a prior on one coefficient, unless long tails make that far wider than its bulk."""
    return float(prior.scale) * min(prior.standard_sd, _MOST_SCALES_IN_A_WIDTH)


def distance_at(prior: Prior, penalty: ArrayLike, near: float) -> Array:
    """The distance from the mean at which a prior on one coefficient has this `penalty`.

    `near` is its rough size. The penalty is inverted by interpolation in logs, which is exact for a power.
    """
    distances = near * np.geomspace(1e-15, 1e15, 1201)
    with np.errstate(divide="ignore", over="ignore"):
        log_penalties = np.log(prior.replace(mean=0).penalty(distances))
        finite = np.isfinite(log_penalties)
        return np.exp(np.interp(np.log(penalty), log_penalties[finite], np.log(distances[finite])))
