"""The columns of a pandas, Polars or PyArrow frame as features."""

from __future__ import annotations

import traceback
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesreg._util.arrays import EPS, Array
from bayesreg.data.categories import GAP, Coded, coded, fault_of, indicator_matrix, is_categorical
from bayesreg.data.columns import Columns, Variable, label_columns, positions_by_name
from bayesreg.data.features import DEFAULT_READING, Features, Reading, TableLike, Unseen, fault_message
from bayesreg.data.gaps import GAP_LEVEL
from bayesreg.data.numbers import is_numpy_number, is_pandas, rounding_of, series_numbers

if TYPE_CHECKING:
    import narwhals as nw


class TableError(ValueError, TypeError):
    """Columns that cannot be features."""


def _dask_is_rehearsing() -> bool:
    """Whether Dask is calling with two made-up rows, only to learn the type of the result."""
    return any(
        frame.f_code.co_name == "emulate" and frame.f_globals["__name__"].startswith("dask.")
        for frame, _ in traceback.walk_stack(None)
    )


def _part(
    series: Array | nw.Series, name: str, expected: Variable | None, may_be_constant: bool, gap_level: bool
) -> Array | Coded:
    """One column as numbers or codes."""
    if isinstance(series, np.ndarray):
        return series
    called = f"column {name!r} of X"
    if expected is not None and expected.levels is not None:
        if series.dtype.is_temporal() or series.dtype.is_nested():
            raise TypeError(f"{called} must hold categories, not {series.dtype}")
        return coded(series).with_gap_level() if GAP_LEVEL in expected.levels else coded(series)
    if expected is not None or not is_categorical(series):
        return series_numbers(series, called)
    column = coded(series).used()
    if gap_level:
        column = column.with_gap_level()
    if not column.levels:
        return np.full(len(series), np.nan)
    if not (may_be_constant and len(column.levels) == 1) and (fault := fault_of(column)):
        raise ValueError(f"{called} {fault}")
    return column


def labels_of(X: TableLike) -> list[Any]:
    if is_pandas(X, "DataFrame"):
        # Iterating over the index takes a Python call for each label.
        return X.columns.tolist()
    return X.column_names if hasattr(X, "num_rows") else X.columns


def _all_numbers(X: TableLike, columns: Columns) -> Features | None:
    """A pandas frame of NumPy numbers, with no step for each column. If it is one block, this is a view."""
    if not is_pandas(X, "DataFrame"):
        return None
    dtypes = X.dtypes.tolist()
    distinct = set(dtypes)
    if not distinct or not all(map(is_numpy_number, distinct)):
        return None
    if len(distinct) == 1:
        return Features(X.to_numpy(), columns, X.index, rounding_of(dtypes[0]))
    return Features(X.to_numpy(float), columns, X.index, np.array(list(map(rounding_of, dtypes))))


def _series(frame: nw.DataFrame, known: Sequence[Variable]) -> Iterator[Array | nw.Series]:
    """Each column. A run of numbers in pandas is read at once, as arrays: a series takes 50 µs to make."""
    import narwhals as nw

    X = frame.to_native()
    if not is_pandas(X, "DataFrame"):
        yield from frame.iter_columns()
        return
    # A nullable type names the NumPy type that it wraps.
    dtypes = [getattr(dtype, "numpy_dtype", dtype) for dtype in X.dtypes.tolist()]
    codes = [
        dtype.str if is_numpy_number(dtype) and not (known and known[j].levels is not None) else None
        for j, dtype in enumerate(dtypes)
    ]
    for code, run in groupby(range(len(codes)), codes.__getitem__):
        places = list(run)
        if code is None:
            yield from (nw.from_native(X.iloc[:, j], series_only=True) for j in places)
        else:
            floats = code if np.dtype(code).kind == "f" else float
            yield from X.iloc[:, places[0] : places[-1] + 1].to_numpy(floats, na_value=np.nan).T


def read_frame(X: TableLike, expected: Columns | None, reading: Reading = DEFAULT_READING) -> Features:
    """With `expected`, variables are found by name and keep their levels."""
    import narwhals as nw

    found = label_columns(labels_of(X))
    is_as_expected = expected is None or (not expected.variables and found.names == expected.inputs)
    if is_as_expected and (numbers := _all_numbers(X, found)):
        return numbers
    frame = nw.from_native(X, eager_only=True)
    names, index = found.names, nw.maybe_get_index(frame)
    if expected is not None and expected.labels is not None and names != expected.inputs:
        if (
            expected.variables
            and set(expected.names) <= set(names)
            and not set(expected.inputs) <= set(names)
        ):
            # The indicators themselves, as `names` calls them.
            return Features(read_frame(X, label_columns(expected.names)).values, expected, index)
        if not expected.count:
            return Features(np.empty((len(frame), 0)), expected, index)
        frame = frame[:, positions_by_name(found, expected)]
        names = expected.inputs
    plain = Columns(len(names), names)
    known = expected.variables if expected is not None else ()
    if not known and (numbers := _all_numbers(frame.to_native(), plain)):
        return numbers

    parts: list[Array | Coded] = []
    faults: list[str] = []
    unseen: dict[str, Unseen] = {}
    # One level is left to the prior, like a constant number. As a table's only text, it is taken for a slip.
    table = list(_series(frame, known))
    categories = sum(is_categorical(own) for own in table if not isinstance(own, np.ndarray))
    may_be_constant = reading.drop or categories > 1
    rehearsal = len(frame) == 2 and _dask_is_rehearsing()
    for j, (name, series) in enumerate(zip(names, table, strict=True)):
        variable = known[j] if known else None if expected is None else Variable(name)
        try:
            # Dask puts a null in every nullable column. The real partitions are checked when they come.
            part = (
                _stand_in(variable)
                if rehearsal and variable
                else _part(series, name, variable, may_be_constant, reading.gap_levels)
            )
        except (TypeError, ValueError) as error:
            faults.append(str(error).rstrip("."))
            part = np.zeros(len(frame))
        if isinstance(part, Coded) and variable and variable.levels:
            own, part = part, part.recoded(variable.levels)
            if new := own.unseen_by(part):
                unseen[name] = new
        parts.append(part)
    if faults:
        flags = [
            np.where(part.codes == GAP, np.nan, 0) if isinstance(part, Coded) else part for part in parts
        ]
        gaps = [] if reading.drop else Features(np.column_stack(flags), plain, index).faults()
        raise TableError(fault_message(faults + gaps, fitting=expected is None))

    variables = [
        Variable(name, part.levels if isinstance(part, Coded) else None)
        for name, part in zip(names, parts, strict=True)
    ]
    layout = expected if expected is not None and known else Columns.of(variables, reading.intercept)
    rounding = [EPS if isinstance(part, Coded) else rounding_of(part.dtype) for part in parts]
    return Features(
        values=indicator_matrix(parts, layout, len(frame)),
        columns=layout if any(variable.levels for variable in variables) else plain,
        index=index,
        rounding=np.repeat(rounding, [len(term.columns) for term in layout.terms]),
        unseen=unseen,
    )


def _stand_in(variable: Variable) -> Array | Coded:
    return np.zeros(2) if variable.levels is None else Coded(np.zeros(2, np.int32), variable.levels)
