"""The columns of a pandas, Polars or PyArrow frame as features."""

from __future__ import annotations

import traceback
from typing import TYPE_CHECKING

import numpy as np

from bayesreg._util.arrays import EPS, Array
from bayesreg.data.categories import GAP, Coded, coded, fault_of, indicator_matrix, is_categorical
from bayesreg.data.columns import Columns, Variable, label_columns, positions_by_name
from bayesreg.data.features import Features, TableLike, Unseen, fault_message
from bayesreg.data.numbers import rounding_of, series_numbers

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


def _part(series: nw.Series, name: str, expected: Variable | None, may_be_constant: bool) -> Array | Coded:
    """One column as numbers or codes."""
    called = f"column {name!r} of X"
    if expected is not None and expected.levels is not None:
        if series.dtype.is_temporal() or series.dtype.is_nested():
            raise TypeError(f"{called} must hold categories, not {series.dtype}")
        return coded(series)
    if expected is not None or not is_categorical(series):
        return series_numbers(series, called)
    column = coded(series).used()
    if not column.levels:
        return np.full(len(series), np.nan)
    if not (may_be_constant and len(column.levels) == 1) and (fault := fault_of(column)):
        raise ValueError(f"{called} {fault}")
    return column


def read_frame(
    X: TableLike, expected: Columns | None, intercept: bool = True, drop: bool = False
) -> Features:
    """With `expected`, variables are found by name and keep their levels. With `drop`, gaps are no fault."""
    import narwhals as nw

    found = label_columns(getattr(X, "column_names", None) if hasattr(X, "num_rows") else X.columns)  # type: ignore[arg-type]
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
    types = set(map(str, getattr(frame.to_native(), "dtypes", ())))
    if not known and len(types) == 1 and types <= {"float64", "float32", "int64", "bool"}:
        # One NumPy block: a view, however many columns it has.
        values = np.asarray(frame.to_native())
        return Features(values, plain, index, rounding_of(values.dtype))

    parts: list[Array | Coded] = []
    faults: list[str] = []
    unseen: dict[str, Unseen] = {}
    # One level is left to the prior, like a constant number. As a table's only text, it is taken for a slip.
    may_be_constant = drop or sum(map(is_categorical, frame.iter_columns())) > 1
    rehearsal = len(frame) == 2 and _dask_is_rehearsing()
    for j, (name, series) in enumerate(zip(names, frame.iter_columns(), strict=True)):
        variable = known[j] if known else None if expected is None else Variable(name)
        try:
            # Dask puts a null in every nullable column. The real partitions are checked when they come.
            part = (
                _stand_in(variable)
                if rehearsal and variable
                else _part(series, name, variable, may_be_constant)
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
        gaps = [] if drop else Features(np.column_stack(flags), plain, index).faults()
        raise TableError(fault_message(faults + gaps, fitting=expected is None))

    variables = [
        Variable(name, part.levels if isinstance(part, Coded) else None)
        for name, part in zip(names, parts, strict=True)
    ]
    layout = expected if expected is not None and known else Columns.of(variables, intercept)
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
