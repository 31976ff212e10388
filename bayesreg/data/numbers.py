"""An array or a series as numbers, or an error that names the value that is none."""

from __future__ import annotations

import sys
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from bayesreg._util.arrays import EPS, Array
from bayesreg.data.features import TableLike

if TYPE_CHECKING:
    import narwhals as nw

NUMERIC_KINDS = "biuf"


@cache
def rounding_of(dtype: np.dtype) -> float:
    """Integers and long doubles are rounded too, since the sums are in float64."""
    return max(float(np.finfo(dtype).eps), EPS) if dtype.kind == "f" else EPS


def is_pandas(data: object, kind: str) -> bool:
    """Whether this is a pandas "DataFrame" or "Series". If so, pandas has been imported already."""
    return isinstance(data, getattr(sys.modules.get("pandas"), kind, ()))


def is_numpy_number(dtype: object) -> bool:
    """Whether a pandas column of this type is a NumPy array of numbers, which needs no conversion."""
    return isinstance(dtype, np.dtype) and dtype.kind in NUMERIC_KINDS


def as_numbers(data: TableLike, name: str) -> Array:
    """An array of a real type, with no copy if it is one already."""
    if isinstance(data, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(data), np.nan, as_numbers(data.data, name))
    try:
        array = np.asarray(data)
    except ValueError:
        raise ValueError(f"the rows of {name} have unequal lengths") from None
    if array.dtype.kind in NUMERIC_KINDS:
        return array
    if array.dtype.kind not in "OUS":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    array = np.asarray(data, dtype=object)
    numbers = np.empty(array.shape)
    for place, value in np.ndenumerate(array):
        try:
            missing = value is None or type(value).__name__ == "NAType"
            numbers[place] = np.nan if missing else float(None if isinstance(value, str | bytes) else value)  # type: ignore[arg-type]
        except TypeError, ValueError:
            where = "".join(f" in {axis} {at}" for axis, at in zip(("row", "column"), place, strict=False))
            raise TypeError(
                f"{name} must hold numbers, but has {value!r:.40}{where}. "
                "For categories, pass a frame with a column that is all text."
            ) from None
    return numbers


def series_numbers(series: nw.Series, name: str) -> Array:
    """The numbers in a Narwhals series, with NaN for nulls. Floats keep their own type."""
    import narwhals as nw

    dtype = series.dtype
    if dtype.is_temporal() or dtype.is_nested() or dtype in (nw.Categorical, nw.Enum):
        raise TypeError(f"{name} must hold numbers, not {dtype}. Drop it, or encode it as numbers.")
    if (dtype.is_numeric() or dtype == nw.Boolean) and not dtype.is_float():
        series = series.cast(nw.Float64)
    return as_numbers(series.to_numpy(), name)
