"""The scalar problem under every L_q solver: minimise ½(x − value)² + step·|x|^q."""

import math

from bayesreg._util.compiled import inlined, jit


@inlined
def power(size: float, q: float) -> float:
    """size^q, without the cost of `pow` for the commonest q."""
    if q == 1.0:
        return size
    return math.sqrt(size) if q == 0.5 else size**q


@jit
def outer_minimum(value: float, step: float, q: float) -> float:
    """The local minimum above zero for value ≥ 0, or 0 if there is none."""
    if value == 0.0 or step == 0.0:
        return value
    if q == 1.0:
        return max(value - step, 0.0)
    if q == 2.0:
        return value / (1.0 + 2.0 * step)
    if q < 1.0:
        # The derivative is convex, so Newton's method comes down to its larger root without passing it.
        x = value
        for _ in range(100):
            slope = step * q * power(x, q) / x
            curvature = 1.0 + (q - 1.0) * slope / x
            change = (x + slope - value) / curvature
            x -= change
            if not (curvature > 0.0 and x > 0.0):
                return 0.0
            if change <= 1e-9 * x:
                break
        return x
    # In log x the derivative is convex for every q > 1, and this start is above the root.
    log_slope = math.log(step * q)
    log_x = min(math.log(value), (math.log(value) - log_slope) / (q - 1.0))
    for _ in range(200):
        x = math.exp(log_x)
        slope = math.exp(log_slope + (q - 1.0) * log_x)
        change = (x + slope - value) / (x + (q - 1.0) * slope)
        log_x -= change
        if not change > 1e-10:
            break
    return math.exp(log_x)


@jit
def prox(value: float, step: float, q: float) -> float:
    """The global minimum. Where zero ties with it, zero."""
    if not math.isfinite(value):
        return value
    size = abs(value)
    x = outer_minimum(size, step, q)
    if x == 0.0 or (q < 1.0 and x * (0.5 * x - size) + step * power(x, q) >= 0.0):
        return 0.0
    return math.copysign(x, value)
