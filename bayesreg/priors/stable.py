"""The L_q prior as a scale mixture of normals, for q < 2.

exp(−|u|^q) is the mean of exp(−S·u²) over a positive stable S of index q/2. Given u, S is that stable law
tilted by exp(−S·u²), and u given S is normal with variance 1/(2S).
"""

import math

from numpy.random import Generator

from bayesreg._util.compiled import inlined, jit

# Below this |u|^q, plain rejection from the stable law accepts often enough.
_SMALL_TILT = 1.5


@jit
def _log_zolotarev(angle: float, a: float) -> float:
    """log ζ: Zolotarev's function, scaled to 1 at zero. It is at least a(1 − a)·angle²/2."""
    base = math.sin(angle)
    return a * math.log(math.sin(a * angle) / (a * base)) + (1 - a) * math.log(
        math.sin((1 - a) * angle) / ((1 - a) * base)
    )


@jit
def _excess(x: float, a: float) -> tuple[float, float]:
    """φ(x) − 1 and its slope, for the convex φ(x) = (1 − a)x + a·x^(−(1−a)/a), which is least at φ(1) = 1."""
    falling = x ** (-(1 - a) / a)
    return (1 - a) * x + a * falling - 1, (1 - a) * (1 - falling / x)


@jit
def _tilted_stable(rng: Generator, size: float, a: float) -> float:
    """S for |u| = size, from Kanter's representation by an angle and an exponential."""
    tilt, b = size ** (2 * a), (1 - a) / a
    while tilt < _SMALL_TILT:
        log_zeta = _log_zolotarev(math.pi * (1 - rng.random()), a)
        stable = a * math.exp(log_zeta / a + b * math.log((1 - a) / rng.standard_exponential()))
        if stable * size * size <= rng.standard_exponential():
            return stable
    # Now S·u² = a·tilt·ζ·x^(−b), where (angle, x) has density ζ·exp(−tilt·ζ·φ(x)). That lies under
    # a half-normal in the angle times exp(−tilt·φ(x)), and this under a plateau with two tangent tails.
    precision, width = (tilt - 1) * a * (1 - a), 1 / math.sqrt(tilt * b)
    left, right = max(1 - width, 0.0), 1 + width
    right_drop, right_slope = _excess(right, a)
    left_drop, left_slope = _excess(left, a) if left > 0 else (math.inf, -1.0)
    right_mass = math.exp(-tilt * right_drop) / (tilt * right_slope)
    left_mass = math.exp(-tilt * left_drop) / (-tilt * left_slope)
    while True:
        if precision < 0.2:
            angle, log_envelope = math.pi * rng.random(), 0.0
        else:
            angle = abs(rng.standard_normal()) / math.sqrt(precision)
            log_envelope = -0.5 * precision * angle**2
        x = left + rng.random() * (right - left + right_mass + left_mass)
        if x > right:
            edge, drop, slope = (right, right_drop, right_slope)
            if x > right + right_mass:
                edge, drop, slope = (left, left_drop, left_slope)
            tail = rng.standard_exponential()
            x, log_envelope = edge + tail / (tilt * slope), log_envelope - tilt * drop - tail
        if x > 0 and 0 < angle < math.pi:
            log_zeta = _log_zolotarev(angle, a)
            zeta = math.exp(log_zeta)
            log_target = log_zeta - tilt * (zeta * (_excess(x, a)[0] + 1) - 1)
            if log_envelope - log_target <= rng.standard_exponential():
                return a * tilt * zeta * x**-b / size**2


@jit
def draw_variance(rng: Generator, size: float, q: float) -> float:
    """The variance of the normal that u came from, given |u| = size."""
    return draw_laplace_variance(rng, size) if q == 1.0 else 0.5 / _tilted_stable(rng, size, q / 2)


@inlined
def draw_laplace_variance(rng: Generator, size: float) -> float:
    """At q = 1, S is inverse Gaussian. This form of its usual sampler has no cancellation."""
    half_square = 0.5 * rng.standard_normal() ** 2
    root = size + half_square + math.sqrt(half_square * (2.0 * size + half_square))
    other_root = size * size / root
    return root if rng.random() * (root + size) <= root else other_root
