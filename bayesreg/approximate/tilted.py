"""Moments of the tilted density, a Gaussian cavity times the prior, by Gauss-Legendre quadrature.

The density has at most two humps: the prior's own near zero, and one towards the cavity's mean. Panels end at
zero and at the outer mode, where their nodes are densest.
"""

import math
from typing import NamedTuple

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import inlined, jit
from bayesreg.priors.kernel import Kernel

_nodes, _weights = np.polynomial.legendre.leggauss(28)
_NODES, _WEIGHTS = (_nodes + 1) / 2, _weights / 2
# The integral stops where the log density is this far below its top.
_DEPTH = 30.0
# A tail that falls as a power of z has detail at every magnitude, so no panel spans more than this factor.
_PANEL_RATIO = 24.0


class _Cavity(NamedTuple):
    """exp(gradient·(z − centre) − ½·precision·(z − centre)²), a form that holds even if it is nearly flat."""

    centre: float
    precision: float
    gradient: float


class _Integrand(NamedTuple):
    """The tilted density over exp(`top`), its value at the `mode`, about which the moments are taken."""

    cavity: _Cavity
    mode: float
    top: float


class _Rule(NamedTuple):
    """Nodes and weights on (0, 1)."""

    nodes: Array
    weights: Array


@jit
def _crowded_rule(crowding: float) -> _Rule:
    """z = t^crowding puts more nodes near zero, which smooths a cusp there."""
    nodes, weights = np.empty(len(_NODES)), np.empty(len(_NODES))
    for i in range(len(_NODES)):
        nodes[i] = _NODES[i] ** crowding
        weights[i] = _WEIGHTS[i] * crowding * nodes[i] / _NODES[i]
    return _Rule(nodes, weights)


@inlined
def _log_height(cavity: _Cavity, kernel: Kernel, z: float) -> float:
    offset = z - cavity.centre
    return (cavity.gradient - 0.5 * cavity.precision * offset) * offset - kernel.penalty(z)


@jit
def _reach(cavity: _Cavity, kernel: Kernel, start: float, side: float, floor: float, most: float) -> float:
    """How far from `start` the log density stays above `floor`, up to `most`."""
    low, high = 0.0, min(most, 1.0 / math.sqrt(cavity.precision + 1.0))
    while high < most and _log_height(cavity, kernel, start + side * high) > floor:
        low, high = high, min(2.0 * high, most)
    for _ in range(60):
        if high - low < 0.1 * high:
            break
        middle = 0.5 * (low + high)
        if _log_height(cavity, kernel, start + side * middle) > floor:
            low = middle
        else:
            high = middle
    return high


@jit
def _integrate(
    integrand: _Integrand, kernel: Kernel, crowded: _Rule, near: float, far: float, sums: Array
) -> None:
    """Add to `sums` the integrals from `near` to `far`, which lies farther from zero on the same side."""
    while far != near:
        too_long = _PANEL_RATIO * max(abs(near), 1.0) < abs(far) < math.inf
        start = far / _PANEL_RATIO if too_long else near
        length = far - start
        mass_sum = first_sum = second_sum = slope_sum = 0.0
        for i in range(len(_NODES)):
            z = start + length * (crowded.nodes[i] if start == 0.0 else _NODES[i])
            width = abs(length) * (crowded.weights[i] if start == 0.0 else _WEIGHTS[i])
            mass = width * math.exp(_log_height(integrand.cavity, kernel, z) - integrand.top)
            mass_sum += mass
            first_sum += mass * (z - integrand.mode)
            second_sum += mass * (z - integrand.mode) ** 2
            slope_sum += mass * z * kernel.slope(z)
        sums[0] += mass_sum
        sums[1] += first_sum
        sums[2] += second_sum
        sums[3] += slope_sum
        if not too_long:
            break
        far = start


@jit
def tilted_moments(
    kernel: Kernel, heaviness: float, centres: Array, precisions: Array, gradients: Array
) -> Array:
    """Rows of log mass, mean, variance and the mean of z·slope(z), with a column for each cavity."""
    result = np.empty((4, len(centres)))
    sums = np.empty(4)
    crowded = _crowded_rule(max(2.0, heaviness))
    for j in range(len(centres)):
        # The prior is even, so reflect the cavity to have a positive mean.
        mean = centres[j] + gradients[j] / precisions[j]
        side = 1.0 if mean >= 0.0 else -1.0
        cavity = _Cavity(side * centres[j], precisions[j], side * gradients[j])
        mode = kernel.prox(abs(mean), 1.0 / precisions[j])
        top = _log_height(cavity, kernel, mode)
        integrand = _Integrand(cavity, mode, top)
        outer = kernel.outer_minimum(abs(mean), 1.0 / precisions[j])
        # Under a heavy prior much of the mass lies far out, where the density is already low. And a second
        # hump adds to the variance its height times about the cube of its distance.
        floor = top - _DEPTH - 8.0 * (heaviness - 1.0) - 3.0 * math.log1p(abs(outer - mode))
        if _log_height(cavity, kernel, outer) < floor:
            outer = mode

        sums[:] = 0.0
        _integrate(
            integrand, kernel, crowded, outer, outer + _reach(cavity, kernel, outer, 1.0, floor, np.inf), sums
        )
        if _log_height(cavity, kernel, 0.0) > floor:
            _integrate(
                integrand, kernel, crowded, 0.0, -_reach(cavity, kernel, 0.0, -1.0, floor, np.inf), sums
            )
            inner = 0.0
        else:
            inner = mode - _reach(cavity, kernel, mode, -1.0, floor, mode)
        _integrate(integrand, kernel, crowded, inner, outer, sums)

        mass = sums[0]
        shift = sums[1] / mass
        result[0, j] = top + math.log(mass)
        result[1, j] = side * (mode + shift)
        result[2, j] = sums[2] / mass - shift**2
        result[3, j] = sums[3] / mass
    return result
