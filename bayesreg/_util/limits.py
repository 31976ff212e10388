"""The limit on the size of any one array that we make."""

import math
import os

_SETTING = "BAYESREG_MAX_GIB"


class SizeError(MemoryError, ValueError):
    """A request that needs an array above the size limit."""


def max_numbers() -> int:
    setting = os.environ.get(_SETTING) or "4"
    try:
        return int(min(float(setting), 2.0**30) * 2**30 / 8)
    except ValueError:
        raise ValueError(f"{_SETTING} must be a number of GiB, such as 8, not {setting!r}") from None


def require_fits(what: str, shape: tuple[int, ...], way_out: str) -> None:
    if math.prod(shape) > 2**17 and math.prod(shape) > max_numbers():
        sides = " × ".join(f"{side:,}" for side in shape)
        raise SizeError(
            f"{what} is {sides} numbers and would need {math.prod(shape) / 2**27:,.1f} GiB, above the limit "
            f"of {max_numbers() / 2**27:.3g} GiB. {way_out}, or raise the limit with {_SETTING}."
        )
