"""Moments of a Gaussian times the prior, by quadrature."""

import math

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import jit
from bayesreg.priors.kernel import Kernel

_nodes, _weights = np.polynomial.legendre.leggauss(28)
_NODES, _WEIGHTS = (_nodes + 1) / 2, _weights / 2
_DEPTH = 30.0

# The Gaussian is exp(−½·precision·(u − centre)² + pull·(u − centre)).
Cavity = tuple[float, float, float]


@jit
def _log_height(cavity: Cavity, kernel: Kernel, u: float) -> float:
    centre, precision, pull = cavity
    return (pull - 0.5 * precision * (u - centre)) * (u - centre) - kernel.penalty(u)


@jit
def _reach(cavity: Cavity, kernel: Kernel, start: float, side: float, floor: float, most: float) -> float:
    """How far from `start` the density stays above `floor`, up to `most`."""
    low, high = 0.0, min(most, 1.0 / math.sqrt(cavity[1] + 1.0))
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
def _add_piece(
    cavity: Cavity,
    kernel: Kernel,
    heaviness: float,
    start: float,
    length: float,
    mode: float,
    top: float,
    sums: Array,
) -> None:
    # Crowding the nodes towards zero smooths the cusp there.
    crowding = max(2.0, heaviness) if start == 0.0 else 1.0
    for i in range(len(_NODES)):
        stretch = 1.0 if crowding == 1.0 else _NODES[i] ** (crowding - 1.0)
        u = start + length * _NODES[i] * stretch
        mass = math.exp(_log_height(cavity, kernel, u) - top) * abs(length) * _WEIGHTS[i] * crowding * stretch
        sums[0] += mass
        sums[1] += mass * (u - mode)
        sums[2] += mass * (u - mode) ** 2
        sums[3] += mass * u * kernel.slope(u)


@jit
def tilted_moments(
    kernel: Kernel, heaviness: float, centres: Array, precisions: Array, pulls: Array
) -> Array:
    """Rows of log mass, mean, variance and the mean of u·slope(u), with a column for each cavity."""
    result, sums = np.empty((4, len(centres))), np.empty(4)
    for j in range(len(centres)):
        peak = centres[j] + pulls[j] / precisions[j]
        side = 1.0 if peak >= 0.0 else -1.0
        cavity = (side * centres[j], precisions[j], side * pulls[j])
        mode = kernel.outer_minimum(abs(peak), 1.0 / precisions[j])
        at_zero, at_mode = _log_height(cavity, kernel, 0.0), _log_height(cavity, kernel, mode)
        top = max(at_zero, at_mode)
        # For q < 1 the mass lies far out, where the density is already low.
        floor = top - _DEPTH - 8.0 * (heaviness - 1.0)
        if at_mode < floor:
            mode = 0.0
        sums[:] = 0.0
        _add_piece(
            cavity, kernel, heaviness, mode, _reach(cavity, kernel, mode, 1.0, floor, np.inf), mode, top, sums
        )
        if at_zero > floor:
            _add_piece(
                cavity,
                kernel,
                heaviness,
                0.0,
                -_reach(cavity, kernel, 0.0, -1.0, floor, np.inf),
                mode,
                top,
                sums,
            )
            if mode > 0.0:
                _add_piece(cavity, kernel, heaviness, 0.0, mode, mode, top, sums)
        else:
            _add_piece(
                cavity,
                kernel,
                heaviness,
                mode,
                -_reach(cavity, kernel, mode, -1.0, floor, mode),
                mode,
                top,
                sums,
            )
        shift = sums[1] / sums[0]
        result[0, j], result[1, j] = top + math.log(sums[0]), side * (mode + shift)
        result[2, j], result[3, j] = sums[2] / sums[0] - shift**2, sums[3] / sums[0]
    return result
