"""What NUTS asks of a posterior, and the two log scales that every one of them has.

PyMC's data are arrays, and each one adds to the cost of a step, so related numbers share an array.
"""

from collections.abc import Callable, Iterator
from typing import Any, Protocol

import numpy as np
from numpy.random import Generator

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import jit
from bayesreg.priors.kernel import Kernel
from bayesreg.problem.beliefs import Belief, Beliefs, derivatives, log_density

# Compiled code and BLAS cannot be interrupted, so they get a fraction of a second's work at a time.
FLOPS_PER_CALL = 2**26

# The rows of `scales`.
PRIOR, NOISE = range(2)
# Its columns: the rough posterior sd of the log scale, or 0 if it is fixed; its peak; and its `Belief`.
_WIDTH, PEAK, _LOCATION, _FREE, _POWER, _SHAPE, _GAMMA, _CAUCHY = range(8)
# The entries of `totals`: the degrees of freedom, and the RSS of least squares.
DOF, RESIDUAL = range(2)


class Target(Protocol):
    """A NamedTuple of a kernel and four arrays. Its last variables stand for the free log scales."""

    @property
    def kernel(self) -> Kernel: ...

    @property
    def size(self) -> int:
        """The number of the sampler's variables."""

    @property
    def density(self) -> Callable[..., tuple[float, Array]]:
        """A compiled function of the variables and the fields: the log posterior, and its gradient."""

    def restore(self, z: Array, rng: Generator) -> tuple[Array, Array]:
        """The coefficients and the log scales, for rows of the sampler's variables."""

    def _asdict(self) -> dict[str, Any]: ...

    def __iter__(self) -> Iterator[Any]: ...


def scale_table(beliefs: Beliefs, peak: Array, counts: tuple[float, float]) -> Array:
    """`scales`, if the data tell as much about each scale as so many observations would."""
    return np.array(
        [
            ((2 * count + belief.power**2 * belief.shape) ** -0.5 if belief.free else 0, centre, *belief)
            for belief, count, centre in zip(beliefs, counts, peak, strict=True)
        ]
    )


def free_scales(scales: Array) -> int:
    return int(np.count_nonzero(scales[:, _WIDTH]))


@jit
def scale_offsets(z: Array, scales: Array) -> tuple[float, float]:
    """Of the two log scales from their peak. A fixed one has no width, so it ignores its entry."""
    for_prior = z[-2] if scales[NOISE, _WIDTH] and scales[PRIOR, _WIDTH] else z[-1]
    return scales[PRIOR, _WIDTH] * for_prior, scales[NOISE, _WIDTH] * z[-1]


@jit
def log_hyperprior(z: Array, scales: Array, by_prior: float, by_noise: float, gradient: Array) -> float:
    """Also fills the `gradient` of the free scales, given the slopes of all else in the two log scales."""
    offsets, slopes = scale_offsets(z, scales), (by_prior, by_noise)
    density = 0.0
    place = 0
    for k in range(2):
        row = scales[k]
        if row[_WIDTH]:
            belief = Belief(row[_LOCATION], True, row[_POWER], row[_SHAPE], row[_GAMMA], row[_CAUCHY])
            density += log_density(belief, row[PEAK] + offsets[k])
            gradient[place] = row[_WIDTH] * (slopes[k] + derivatives(belief, row[PEAK] + offsets[k])[0])
            place += 1
    return density
