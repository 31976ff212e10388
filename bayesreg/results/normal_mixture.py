"""Quantiles of mixtures of normals."""

import math

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.compiled import jit

# Halley's method cubes its error, so a step from this near leaves about a millionth.
_NEAR = 0.01
_MAX_STEPS = 500


@jit
def lower_quantiles(
    means: Array, spreads: Array, scales: Array, masses: Array, tail: float, z: float
) -> Array:
    """For each r, the x with Σ masses[i, j]·Φ((x − means[r, i]) / (spreads[r, i]·scales[i, j])) = tail.

    `z` is the quantile of the standard normal. Halley's method, kept inside a bracket by bisection.
    """
    quantiles = np.empty(len(means))
    for r in range(len(means)):
        # The answer lies among the components' own quantiles.
        low, high = np.inf, -np.inf
        x = 0.0
        for i in range(masses.shape[0]):
            for j in range(masses.shape[1]):
                own = means[r, i] + z * spreads[r, i] * scales[i, j]
                low, high = min(low, own), max(high, own)
                x += masses[i, j] * own
        for _ in range(_MAX_STEPS):
            if not low < x < high:
                break
            excess, density, slope = -tail, 0.0, 0.0
            for i in range(masses.shape[0]):
                for j in range(masses.shape[1]):
                    if masses[i, j] > 1e-9 * tail:
                        inverse_sd = 1 / (spreads[r, i] * scales[i, j] + 1e-300)
                        score = (x - means[r, i]) * inverse_sd
                        height = (
                            masses[i, j] * inverse_sd * math.exp(-score * score / 2) / math.sqrt(2 * math.pi)
                        )
                        excess += masses[i, j] * math.erfc(-score * math.sqrt(0.5)) / 2
                        density += height
                        slope -= height * score * inverse_sd
            if excess > 0:
                high = x
            else:
                low = x
            step = -excess / (density + 1e-300)
            curvature = step * slope / (2 * density + 1e-300)
            if abs(curvature) < 0.5:
                step /= 1 + curvature
            if low < x + step < high or x + step == x:
                x += step
                if abs(excess) < _NEAR * tail and abs(curvature) < _NEAR:
                    break
            else:
                x = (low + high) / 2
        quantiles[r] = x
    return quantiles
