"""The limit on the size of any one array that we make."""

import math
import os

_SETTING = "BAYESREG_MAX_GIB"


class SizeError(MemoryError, ValueError):
    """A request that needs an array above the size limit."""


def max_numbers() -> int:
    return int(float(os.environ.get(_SETTING, 4)) * 2**30 / 8)


def require_fits(what: str, shape: tuple[int, ...], way_out: str) -> None:
    if math.prod(shape) > 2**17 and math.prod(shape) > max_numbers():
        sides = " × ".join(f"{side:,}" for side in shape)
        raise SizeError(
            f"{what} is {sides} numbers and would need {math.prod(shape) / 2**27:,.1f} GiB, above the limit "
            f"of {max_numbers() / 2**27:.3g} GiB. {way_out}, or raise the limit with {_SETTING}."
        )
