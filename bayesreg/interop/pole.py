"""Coordinates in which NUTS can move a coefficient whose density has a pole.

The local scales would be further variables that our draws lack, so PyMC could not take them as its own. They
live inside the transform of `coef` instead, where only a sampler sees them.
"""

import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import transforms
from pytensor.tensor import TensorVariable

from bayesreg._util.arrays import Array
from bayesreg.priors.base import Prior

# In standard errors: the prior sd above which the data are taken to pin a coefficient.
_PINNED = 3.0


class WithLocalScales(transforms.Transform):
    """For a variable of `mean, scale`, two rows: a standardised coefficient u, and its log local scale x.

    coef = mean + width·u. The width follows the sd, scale·eˣ, while that is small, and then levels off near
    the coefficient's rough standard error. So there is no funnel at either end.
    """

    name = "local"
    ndim_supp = 0

    def __init__(self, prior: Prior, flat: Array, errors: Array) -> None:
        self.prior = prior
        self.flat = flat
        self.errors = errors

    def _width(self, sd: TensorVariable) -> TensorVariable:
        return pt.where(self.flat, self.errors, (sd**-2 + (_PINNED * self.errors) ** -2) ** -0.5)

    def forward(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        mean, scale = inputs[-2:]
        local = 1 + abs(value - mean) / scale
        return pt.stack([(value - mean) / self._width(scale * local), pt.log(local)])

    def backward(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        mean, scale = inputs[-2:]
        return mean + self._width(scale * pt.exp(value[1])) * value[0]

    def log_jac_det(self, value: TensorVariable, *inputs: TensorVariable) -> TensorVariable:
        """log width + log p(x | coef). With log p(coef), that makes the joint density of u and x."""
        mean, scale = inputs[-2:]
        coef, sd = self.backward(value, *inputs), scale * pt.exp(value[1])
        marginal = self.prior.log_normaliser - pt.log(scale) - self.prior.pymc_penalty((coef - mean) / scale)
        evidence = pt.where(self.flat, 0, pm.logp(pm.Normal.dist(mean, sd), coef) - marginal)
        return pt.log(self._width(sd)) + self.prior.pymc_local_logp(value[1]) + evidence
