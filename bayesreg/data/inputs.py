"""From the containers that users have to arrays of numbers, or to an error that names the cause."""

from __future__ import annotations

import sys
import traceback
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias, TypeGuard

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.text import listing

if TYPE_CHECKING:
    import narwhals as nw
    from pandas import Index
    from scipy.sparse import csr_array

#: X once it has been read.
Matrix: TypeAlias = "Array | csr_array"
#: What users pass: an array, a list, a sparse matrix, or any library's frame or series. They share no type.
TableLike: TypeAlias = Any

_NUMERIC_KINDS = "biuf"
_DOUBLE_ROUNDING = 2.0**-52


@dataclass(frozen=True)
class Columns:
    """How many features there are, and their labels if they came with any."""

    count: int
    labels: tuple[str, ...] | None = None

    @cached_property
    def names(self) -> tuple[str, ...]:
        return self.labels or tuple(f"x{j}" for j in range(self.count))


@dataclass(frozen=True, eq=False)
class Features:
    """A 2-D array of any real type, or a CSR matrix. It may share memory with the user's X.

    `rounding` is the machine epsilon of the type that the user gave: one for all columns, or one for each.
    """

    values: Matrix
    columns: Columns
    index: Index | None = None
    rounding: float | Array = _DOUBLE_ROUNDING

    def require_finite(self) -> None:
        if is_sparse(self.values):
            entries = self.values.tocoo()
            bad = ~np.isfinite(entries.data)
            rows, columns = entries.row[bad], entries.col[bad]
        else:
            rows, columns = np.nonzero(~np.isfinite(self.values))
        if len(rows):
            what = _describe_bad(self.values[rows[0], columns[0]], rows[0], self.index, len(rows))
            raise ValueError(f"column {self.columns.names[columns[0]]!r} of X has {what}")


def is_sparse(data: object) -> TypeGuard[csr_array]:
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(data)


def dense_rows(values: Matrix, part: slice) -> Array:
    return values[part].toarray() if is_sparse(values) else values[part]


def is_dask(data: object) -> bool:
    return hasattr(data, "to_delayed")


def _dask_is_rehearsing() -> bool:
    """Whether Dask is calling with two made-up rows, only to learn the type of the result."""
    return any(
        frame.f_code.co_name == "emulate" and frame.f_globals["__name__"].startswith("dask.")
        for frame, _ in traceback.walk_stack(None)
    )


def _rounding_of(dtype: np.dtype) -> float:
    """Integers and long doubles are rounded too, since the sums are in float64."""
    return max(float(np.finfo(dtype).eps), _DOUBLE_ROUNDING) if dtype.kind == "f" else _DOUBLE_ROUNDING


def unwrap_arrow(data: TableLike) -> TableLike:
    """A PyArrow table or column for whatever is only known to export Arrow data. Anything else as it is.

    NumPy would read a record batch and its like as bare numbers, and lose the names.
    """
    is_array = hasattr(data, "__arrow_c_array__")
    # An n-dimensional array, such as xarray's, exports a row for each cell: that is not its own layout.
    if hasattr(data, "ndim") or not (is_array or hasattr(data, "__arrow_c_stream__")):
        return data
    import narwhals as nw
    import pyarrow as pa

    if nw.dependencies.is_into_dataframe(data) or nw.dependencies.is_into_series(data):
        return data
    rows = pa.chunked_array([pa.array(data)] if is_array else data)
    if not pa.types.is_struct(rows.type):
        return rows
    return pa.Table.from_arrays(rows.flatten(), names=[field.name for field in rows.type])


def _describe_bad(value: float, row: int, index: Index | None, count: int) -> str:
    kind = "a missing value (NaN)" if np.isnan(value) else "an infinite value (inf)"
    label = "" if index is None or str(index[row]) == str(row) else f" (index {str(index[row])!r})"
    others = f", one of {count:,} that are missing or infinite" if count > 1 else ""
    return f"{kind} in row {row}{label}{others}. Drop those rows or fill them in."


def _numbers(data: TableLike, name: str) -> Array:
    """An array of a real type, with no copy if it is one already."""
    if isinstance(data, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(data), np.nan, _numbers(data.data, name))
    try:
        array = np.asarray(data)
    except ValueError:
        raise ValueError(f"the rows of {name} have unequal lengths") from None
    if array.dtype.kind in _NUMERIC_KINDS:
        return array
    if array.dtype.kind not in "OUS":
        raise TypeError(f"{name} must hold real numbers, not {array.dtype}")
    array = np.asarray(data, dtype=object)
    numbers = np.empty(array.shape)
    for place, value in np.ndenumerate(array):
        try:
            missing = value is None or type(value).__name__ == "NAType"
            numbers[place] = np.nan if missing else float(None if isinstance(value, str | bytes) else value)  # type: ignore[arg-type]
        except (TypeError, ValueError):
            where = "".join(f" in {axis} {at}" for axis, at in zip(("row", "column"), place, strict=False))
            raise TypeError(
                f"{name} must hold numbers, but has {value!r:.40}{where}. "
                "Drop a text column or encode it, for example with pandas.get_dummies."
            ) from None
    return numbers


def _series_numbers(series: nw.Series, name: str) -> Array:
    """The numbers in a Narwhals series, with NaN for nulls. Floats keep their own type."""
    import narwhals as nw

    dtype = series.dtype
    if dtype.is_temporal() or dtype.is_nested() or dtype in (nw.Categorical, nw.Enum):
        raise TypeError(f"{name} must hold numbers, not {dtype}. Drop it, or encode it as numbers.")
    if (dtype.is_numeric() or dtype == nw.Boolean) and not dtype.is_float():
        series = series.cast(nw.Float64)
    return _numbers(series.to_numpy(), name)


def label_columns(labels: Sequence[object]) -> Columns:
    names = tuple(map(str, labels))
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise ValueError(f"X has more than one column called {listing(repeated)}")
    return Columns(len(names), names)


def positions_by_name(found: Columns, expected: Columns) -> list[int]:
    assert expected.labels
    position = {name: j for j, name in enumerate(found.names)}
    if missing := [name for name in expected.labels if name not in position]:
        raise ValueError(f"X lacks the column {listing(missing)}; it has {listing(found.names)}")
    return [position[name] for name in expected.labels]


def _read_frame(X: TableLike, expected: Columns | None) -> Features:
    import narwhals as nw

    columns = label_columns(getattr(X, "column_names", None) if hasattr(X, "num_rows") else X.columns)  # type: ignore[arg-type]
    frame = nw.from_native(X, eager_only=True)
    if expected is not None and expected.labels and columns != expected:
        frame = frame[:, positions_by_name(columns, expected)]
        columns = expected
    types = set(map(str, getattr(frame.to_native(), "dtypes", ())))
    if len(types) == 1 and types <= {"float64", "float32", "int64", "bool"}:
        # One NumPy block: a view, however many columns it has.
        values = np.asarray(frame.to_native())
        return Features(values, columns, nw.maybe_get_index(frame), _rounding_of(values.dtype))
    values = np.empty(frame.shape, order="F")
    rounding = np.empty(columns.count)
    for j, series in enumerate(frame.iter_columns()):
        numbers = _series_numbers(series, f"column {columns.names[j]!r} of X")
        values[:, j] = numbers
        rounding[j] = _rounding_of(numbers.dtype)
    if len(values) == 2 and _dask_is_rehearsing():
        # It puts a null in every nullable column. The real partitions are checked when they come.
        values = np.nan_to_num(values)
    return Features(values, columns, nw.maybe_get_index(frame), rounding)


def _as_series(data: TableLike) -> nw.Series | None:
    """A Narwhals series for a series or a frame of one column, else None."""
    if isinstance(data, np.ndarray | list | tuple):
        return None
    import narwhals as nw

    found = nw.from_native(data, allow_series=True, pass_through=True)
    if isinstance(found, nw.DataFrame) and found.shape[1] == 1:
        return found[:, 0]
    return found if isinstance(found, nw.Series) else None


def _is_frame(data: TableLike) -> bool:
    if isinstance(data, np.ndarray | list | tuple):
        return False
    import narwhals as nw

    if is_dask(data) or nw.dependencies.is_polars_lazyframe(data):
        raise TypeError(
            "this needs the rows of X in memory: call .compute() or .collect() first, "
            "or apply it to each Dask block with map_blocks or map_partitions"
        )
    return nw.dependencies.is_into_dataframe(data)


def _has_named_coordinate(data: TableLike) -> bool:
    """Whether this is a 2-D xarray array whose columns have labels."""
    xarray = sys.modules.get("xarray")
    return (
        xarray is not None
        and isinstance(data, xarray.DataArray)
        and data.ndim == 2
        and data.dims[1] in data.indexes
    )


def read_features(X: TableLike, expected: Columns | None = None) -> Features:
    """X as numbers. With `expected`, a frame's columns are matched by name and an array's by position."""
    X = unwrap_arrow(X)
    if _is_frame(X):
        features = _read_frame(X, expected)
    elif _has_named_coordinate(X):
        features = replace(_read_frame(X.to_pandas(), expected), index=None)
    elif is_sparse(X):
        from scipy.sparse import csr_array

        if X.dtype.kind not in _NUMERIC_KINDS:
            raise TypeError(f"X must hold real numbers, not {X.dtype}")
        matrix = csr_array(X if X.ndim == 2 else X.reshape(-1, 1))
        features = Features(matrix, Columns(matrix.shape[1]), rounding=_rounding_of(X.dtype))
    elif (series := _as_series(X)) is not None:
        if expected is not None and expected.count > 1:
            raise ValueError(
                f"X is a single series, but the model has {expected.count} features: pass a frame"
            )
        features = _read_frame(series.to_frame().to_native(), expected if series.name else None)
        features = features if series.name else replace(features, columns=Columns(1))
    else:
        values = _numbers(X, "X")
        if values.ndim == 1:
            one_row = expected is not None and expected.count == len(values)
            values = values[None, :] if one_row else values[:, None]
        if values.ndim != 2:
            raise ValueError(f"X must have 1 or 2 dimensions (rows, features), not shape {values.shape}")
        features = Features(values, Columns(values.shape[1]), rounding=_rounding_of(values.dtype))
    require_width(features.columns, expected)
    return features


def require_width(columns: Columns, expected: Columns | None) -> None:
    if columns.count == 0:
        raise ValueError("X has no columns")
    if expected is not None and columns.count != expected.count:
        raise ValueError(f"X has {columns.count} columns, but the model has {expected.count} features")


def index_of(data: TableLike) -> Index | None:
    """The index of a pandas series or one-column frame, else None."""
    if data is None or (series := _as_series(data)) is None:
        return None
    import narwhals as nw

    return nw.maybe_get_index(series)


def require_same_index(data: TableLike, name: str, index: Index | None, owner: str) -> None:
    # Aligning would be a guess too: after reset_index on one side, the labels match and the rows do not.
    if index is not None and (own := index_of(data)) is not None and not own.equals(index):
        raise ValueError(
            f"the index of {name} differs from the index of {owner}. Pass {name}.loc[{owner}.index] to pair "
            f"rows by label, or {name}.to_numpy() to pair them by position."
        )


def read_numbers(data: TableLike, name: str) -> Array:
    """The numbers in a series or an array, with NaN for those that are missing."""
    series = _as_series(data)
    return _numbers(data, name) if series is None else _series_numbers(series, name)


def read_vector(data: TableLike, name: str, rows: int, index: Index | None, owner: str) -> Array:
    """A private float64 copy of y or the weights, checked against the length of X and the owner's index."""
    data = data.compute() if is_dask(data) else unwrap_arrow(data)
    values = read_numbers(data, name)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise ValueError(f"{name} must have one number for each row, not shape {values.shape}")
    if len(values) != rows:
        raise ValueError(f"X has {rows} rows, but {name} has {len(values)}")
    require_same_index(data, name, index, owner)
    values = values.astype(float)
    if not np.isfinite(values).all():
        bad = np.flatnonzero(~np.isfinite(values))
        raise ValueError(f"{name} has {_describe_bad(values[bad[0]], bad[0], index, len(bad))}")
    return values
