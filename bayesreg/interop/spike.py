"""Spike and slab in PyMC, in a form that NUTS can move.

An indicator would be a further variable that our draws lack, so PyMC could not take them as its own. Instead
the sampler's line is cut at the mean, and a gap put in. Every point of the gap stands for the mean itself,
and the gap holds the spike's mass.
"""

import math

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import transforms
from pytensor.tensor import TensorVariable
from scipy.special import beta

from bayesreg._util.arrays import Array

# In standard errors. The gap is then about as easy to cross as the slab.
_HALF_WIDTH = 4.0
# (1 − t²)⁸ is nearly a normal curve, and reaches zero smoothly at t = 1.
_BELL_POWER = 8
_BELL_AREA = beta(0.5, _BELL_POWER + 1) / 2


class _Gap(transforms.Transform):
    """coef = mean + sign(u)·max(|u| − half_width, 0), for a variable of `mean, scale, inclusion`.

    The slab is Normal(mean, scale²). A coefficient with no spike has a `half_width` of 0.
    """

    name = "gap"
    ndim_supp = 0

    def __init__(self, half_width: Array) -> None:
        self.half_width = half_width

    def forward(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        offset = value - inputs[-3]
        return offset + pt.sign(offset) * self.half_width

    def backward(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        return inputs[-3] + pt.sign(value) * pt.maximum(abs(value) - self.half_width, 0)

    def log_jac_det(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        """In the gap, the log density of u given the spike. Any would do, and this one meets the slab's."""
        scale, inclusion = inputs[-2:]
        half_width = self.half_width + (self.half_width == 0)
        t = pt.minimum(abs(value) / half_width, 1)
        # Over 0 ≤ t ≤ 1, a ramp falls inwards from the height of the slab, and a bell takes the mass left.
        height = 2 * half_width * inclusion / (1 - inclusion) / (scale * math.sqrt(2 * math.pi))
        ramp = height * pt.exp(-2 * height * (1 - t))
        bell = (1 + pt.exp(-2 * height)) / 2 * (1 - t**2) ** _BELL_POWER / _BELL_AREA
        return pt.where(abs(value) < self.half_width, pt.log((ramp + bell) / (2 * half_width)), 0)


def spike_and_slab(
    name: str,
    mean: Array,
    scale: TensorVariable,
    inclusion: TensorVariable | float,
    flat: Array,
    errors: Array,
    dims: str,
) -> TensorVariable:
    """`errors` are rough standard errors of the coefficients. They affect only how fast NUTS mixes."""

    def logp(
        value: TensorVariable, mean: TensorVariable, scale: TensorVariable, inclusion: TensorVariable
    ) -> TensorVariable:
        slab = pt.log(inclusion) + pm.logp(pm.Normal.dist(mean, scale), value)
        return pt.where(flat, 0, pt.where(pt.eq(value, mean) & (inclusion < 1), pt.log1p(-inclusion), slab))

    def random(
        mean: Array, scale: Array, inclusion: Array, rng: np.random.Generator, size: tuple[int, ...] | None
    ) -> Array:
        if flat.any():
            raise ValueError("a flat prior has no draws")
        shape = tuple(size) if size else flat.shape
        return np.where(rng.random(shape) < inclusion, rng.normal(mean, scale, shape), mean)

    def start(
        _: TensorVariable, size: TensorVariable, mean: TensorVariable, *others: TensorVariable
    ) -> TensorVariable:
        return mean + errors

    # With inclusion 1 there is no spike.
    gap = None if inclusion == 1 else _Gap(np.where(flat, 0, _HALF_WIDTH * errors))
    return pm.CustomDist(
        name,
        mean,
        scale,
        pt.as_tensor(inclusion, dtype="float64"),
        logp=logp,
        random=random,
        support_point=start,
        default_transform=gap,
        dims=dims,
    )
