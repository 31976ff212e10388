"""The part of a prior that compiled code calls.

A kernel is a NamedTuple of a family's shape parameters, with `@compiled_methods`. Its methods describe one
coefficient z, measured from the prior's mean in units of the prior's scale.
Its density is proportional to exp(−penalty(z)).
"""

from collections.abc import Hashable
from typing import Protocol

import numpy as np
from numpy.random import Generator

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import jit


class Kernel(Hashable, Protocol):
    def penalty(self, z: float) -> float:
        """−log density, up to a constant. It is even."""

    def slope(self, z: float) -> float:
        """The derivative of `penalty`, or 0 at a corner."""

    def prox(self, value: float, step: float) -> float:
        """The z that minimises ½(z − value)² + step·penalty(z)."""

    def outer_minimum(self, value: float, step: float) -> float:
        """For value ≥ 0, the local minimum of that objective that lies farthest from zero."""

    def update(self, rng: Generator, z: float) -> float:
        """For a scale mixture z ~ Normal(0, τ): a draw of τ given z."""

    def prior_variance(self, rng: Generator) -> float:
        """A draw of τ from its prior."""


@jit
def penalties(kernel: Kernel, values: Array) -> Array:
    result = np.empty(len(values))
    for j in range(len(values)):
        result[j] = kernel.penalty(values[j])
    return result


@jit
def slopes(kernel: Kernel, values: Array) -> Array:
    result = np.empty(len(values))
    for j in range(len(values)):
        result[j] = kernel.slope(values[j])
    return result


@jit
def proxes(kernel: Kernel, values: Array, steps: Array) -> Array:
    result = np.empty(len(values))
    for j in range(len(values)):
        result[j] = kernel.prox(values[j], steps[j])
    return result
