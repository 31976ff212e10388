"""From the containers that users have to arrays of numbers, or to an error that names the cause."""

from __future__ import annotations

import sys
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg.data.columns import Columns, require_width
from bayesreg.data.features import (
    DEFAULT_READING,
    Features,
    Reading,
    TableLike,
    describe_gap,
    fault_message,
    is_sparse,
)
from bayesreg.data.frames import read_frame
from bayesreg.data.numbers import (
    NUMERIC_KINDS,
    as_numbers,
    is_numpy_number,
    is_pandas,
    rounding_of,
    series_numbers,
)

if TYPE_CHECKING:
    import narwhals as nw
    from pandas import Index


def is_dask(data: object) -> bool:
    # Of the type, since pandas searches its labels for any attribute that it lacks.
    return hasattr(type(data), "to_delayed")


def unwrap_arrow(data: TableLike) -> TableLike:
    """A PyArrow table or column for whatever is only known to export Arrow data. Anything else as it is.

    NumPy would read a record batch and its like as bare numbers, and lose the names.
    """
    # An n-dimensional array, such as xarray's, exports a row for each cell: that is not its own layout.
    if hasattr(data, "ndim"):
        return data
    is_array = hasattr(data, "__arrow_c_array__")
    if not (is_array or hasattr(data, "__arrow_c_stream__")):
        return data
    import narwhals as nw
    import pyarrow as pa

    if nw.dependencies.is_into_dataframe(data) or nw.dependencies.is_into_series(data):
        return data
    rows = pa.chunked_array([pa.array(data)] if is_array else data)
    if not pa.types.is_struct(rows.type):
        return rows
    return pa.Table.from_arrays(rows.flatten(), names=[field.name for field in rows.type])


def _as_series(data: TableLike) -> nw.Series | None:
    """A Narwhals series for a series or a frame of one column, else None."""
    if isinstance(data, np.ndarray | list | tuple):
        return None
    import narwhals as nw

    found = nw.from_native(data, allow_series=True, pass_through=True)
    if isinstance(found, nw.DataFrame) and found.shape[1] == 1:
        return found[:, 0]
    return found if isinstance(found, nw.Series) else None


def is_frame(data: TableLike) -> bool:
    if is_pandas(data, "DataFrame"):
        return True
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


def read_features(
    X: TableLike, expected: Columns | None = None, reading: Reading = DEFAULT_READING
) -> Features:
    """X as numbers. With `expected`, a frame's columns are matched by name and an array's by position."""
    if type(X) is np.ndarray:
        return _read_array(X, expected)
    X = unwrap_arrow(X)
    if is_frame(X):
        if expected is not None and expected.formula is not None:
            features = expected.formula.encode(X, expected)
        else:
            features = read_frame(X, expected, reading)
    elif _has_named_coordinate(X):
        features = replace(read_frame(X.to_pandas(), expected), index=None)
    elif is_sparse(X):
        from scipy.sparse import csr_array

        if X.dtype.kind not in NUMERIC_KINDS:
            raise TypeError(f"X must hold real numbers, not {X.dtype}")
        matrix = csr_array(X if X.ndim == 2 else X.reshape(-1, 1))
        features = Features(matrix, Columns(matrix.shape[1]), rounding=rounding_of(X.dtype))
    elif (series := _as_series(X)) is not None:
        if expected is not None and len(expected.inputs) > 1:
            raise ValueError(
                f"X is a single series, but the model has {expected.count} features: pass a frame"
            )
        name = series.name or (expected.inputs[0] if expected is not None else "x0")
        features = read_features(series.alias(name).to_frame().to_native(), expected, reading)
        if not series.name and not features.columns.variables:
            features = replace(features, columns=Columns(1))
    else:
        return _read_array(X, expected)
    require_width(features.columns, expected)
    return features


def _read_array(X: TableLike, expected: Columns | None) -> Features:
    values = as_numbers(X, "X")
    if values.ndim == 1:
        one_row = expected is not None and expected.count == len(values)
        values = values[None, :] if one_row else values[:, None]
    if values.ndim != 2:
        raise ValueError(f"X must have 1 or 2 dimensions (rows, features), not shape {values.shape}")
    columns = Columns(values.shape[1])
    require_width(columns, expected)
    return Features(values, columns, rounding=rounding_of(values.dtype))


def take_rows(X: TableLike, features: Features, rows: Array, expected: Columns | None) -> Features:
    """`features` of some rows. Any gaps that they still have in a category become a level.

    Categories are read again, since a level may have gone with the other rows.
    """
    if expected is None and features.columns.variables:
        import narwhals as nw

        table = nw.from_native(unwrap_arrow(X), allow_series=True)
        reading = Reading(features.columns.intercept, drop=True, gap_levels=True)
        return read_features(table[rows].to_native(), reading=reading)
    unseen = {name: new.at(rows) for name, new in features.unseen.items()}
    index = None if features.index is None else features.index[rows]
    return replace(features, values=features.values[rows], index=index, unseen=unseen)


def index_of(data: TableLike) -> Index | None:
    """The index of a pandas series or one-column frame, else None."""
    if is_pandas(data, "Series"):
        return data.index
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
    if is_pandas(data, "Series") and is_numpy_number(data.dtype):
        return data.to_numpy(float if data.dtype.kind != "f" else None)
    series = _as_series(data)
    return as_numbers(data, name) if series is None else series_numbers(series, name)


def read_column(data: TableLike, name: str, rows: int, index: Index | None, owner: str) -> Array:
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
    return values.astype(float)


def column_faults(values: Array, name: str, index: Index | None) -> list[str]:
    if np.isfinite(values).all():
        return []
    bad = np.flatnonzero(~np.isfinite(values))
    return [f"{name} has {describe_gap(values[bad[0]], bad[0], index, len(bad))}"]


def read_vector(data: TableLike, name: str, rows: int, index: Index | None, owner: str) -> Array:
    """`read_column` for new rows, which may have no gaps."""
    values = read_column(data, name, rows, index, owner)
    if faults := column_faults(values, name, index):
        raise ValueError(fault_message(faults, fitting=False))
    return values
