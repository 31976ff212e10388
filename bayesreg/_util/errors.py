"""Warnings, and checks of single arguments."""

import math
import numbers
import os
import sys
import warnings

_OUR_FILES = os.path.dirname(os.path.dirname(__file__)) + os.sep
_WRAPPERS = ("contextlib.py", "functools.py")


class ConvergenceWarning(UserWarning):
    """A solver or sampler stopped short of its target. The message gives the figure and the remedy."""


def warn_unconverged(message: str) -> None:
    warn(message, ConvergenceWarning)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the user's own line, however deep in the package we are."""
    frame, level = sys._getframe(), 1
    while frame.f_back and (
        frame.f_code.co_filename.startswith(_OUR_FILES) or frame.f_code.co_filename.endswith(_WRAPPERS)
    ):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def positive(name: str, value: object, *, or_zero: bool = False) -> float:
    if isinstance(value, bool) or not isinstance(value, (float, int, numbers.Real)):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}")
    number = float(value)
    if not math.isfinite(number) or number < 0 or (number == 0 and not or_zero):
        raise ValueError(f"{name} must be finite and {'at least' if or_zero else 'above'} 0, not {value}")
    return number


def whole(name: str, value: object, minimum: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if int(value) < minimum:
        raise ValueError(f"{name} must be at least {minimum}, not {value}")
    return int(value)


def tail_mass(level: float) -> float:
    """The probability on each side of an equal-tailed interval."""
    if not 0 < positive("level", level) < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level}")
    return (1 - level) / 2
