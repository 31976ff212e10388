"""The raw columns that a formula uses, and the value of each factor on them."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd

from bayesreg._util.arrays import EPS, Array
from bayesreg._util.text import listing
from bayesreg.data.categories import GAP, Coded, coded, is_categorical
from bayesreg.data.columns import label_columns
from bayesreg.data.features import TableLike, describe_gap
from bayesreg.data.formula_code import Expression
from bayesreg.data.inputs import require_same_index, unwrap_arrow
from bayesreg.data.numbers import as_numbers, is_numpy_number, rounding_of, series_numbers


class Numbers(NamedTuple):
    """A column of `values` for each of the `fields`. A single column has the field ""."""

    values: Array
    fields: tuple[str, ...]


class _Frame(Mapping[str, nw.Series]):
    """Makes a series only of the columns that are asked for, which may be a few among thousands."""

    def __init__(self, frame: nw.DataFrame[Any], names: Iterable[str]) -> None:
        labels = frame.columns
        self._places = {name: j for j, name in enumerate(names)}
        self._series = cache(lambda j: frame.get_column(labels[j]))

    def __getitem__(self, name: str) -> nw.Series:
        return self._series(self._places[name])

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


def frame_of(data: TableLike) -> Mapping[str, nw.Series]:
    """The columns of a table in memory, by name."""
    data = pd.DataFrame(data) if isinstance(data, dict) else unwrap_arrow(data)
    if not nw.dependencies.is_into_dataframe(data):
        raise TypeError(
            f"a formula needs a pandas, Polars or PyArrow frame in memory, not {type(data).__module__}."
            f"{type(data).__name__}. For a Dask or lazy frame, call .compute() or .collect() first."
        )
    names = label_columns(data.column_names if hasattr(data, "num_rows") else data.columns).names
    if not names:
        raise ValueError("the data has no columns")
    return _Frame(nw.from_native(data, eager_only=True), names)


def row_variables(
    context: Mapping[str, Any], names: Iterable[str], frame: Mapping[str, nw.Series]
) -> dict[str, nw.Series]:
    """Those of the caller's variables that have a value for each row. They count as columns."""
    first = next(iter(frame.values()))
    found = {}
    for name in names:
        value = context.get(name)
        is_vector = isinstance(value, list) or getattr(value, "ndim", None) == 1
        if name not in frame and is_vector and len(value) == len(first):  # type: ignore[arg-type]
            require_same_index(value, name, nw.maybe_get_index(first), "data")
            found[name] = nw.from_native(pd.Series(value), series_only=True)
    return found


def _categories(column: Coded) -> pd.Series:
    values = pd.Series(pd.Categorical.from_codes(column.codes, column.levels))
    return values if column.declared else values.astype(object)


def _as_pandas(series: nw.Series, name: str) -> pd.Series:
    """A copy, with the same type whichever library it came from. Integers would overflow in powers."""
    if is_categorical(series):
        return _categories(coded(series))
    if series.dtype == nw.Boolean:
        flags = pd.Series(series_numbers(series, f"column {name!r}"))
        return flags.map({0.0: False, 1.0: True})
    if series.dtype.is_numeric():
        numbers = series_numbers(series, f"column {name!r}").astype(float)
        # Long identifiers would run together as floats.
        if not (series.dtype.is_integer() and (np.abs(numbers) >= 2**53).any()):
            return pd.Series(numbers, copy=False)
    return series.to_pandas().reset_index(drop=True).infer_objects()


@dataclass(frozen=True, eq=False)
class Table:
    """Some `rows` of the user's table, whose whole pandas index, if any, is `index`."""

    columns: Mapping[str, pd.Series]
    rows: Array
    index: pd.Index | None
    rounding: Mapping[str, float]

    @classmethod
    def read(cls, frame: Mapping[str, nw.Series], names: Iterable[str]) -> Table:
        names = list(dict.fromkeys(names))
        if absent := [name for name in names if name not in frame]:
            raise ValueError(f"the data lacks the column {listing(absent)}; it has {listing(list(frame))}")
        first = next(iter(frame.values()))
        return cls(
            columns={name: _as_pandas(frame[name], name) for name in names},
            rows=np.arange(len(first)),
            index=nw.maybe_get_index(first),
            rounding={
                name: rounding_of(np.dtype("f4")) if frame[name].dtype == nw.Float32 else EPS
                for name in names
            },
        )

    def take(self, chosen: Array, names: Iterable[str]) -> Table:
        if chosen.all():
            return self
        columns = {name: self.columns[name][chosen].reset_index(drop=True).infer_objects() for name in names}
        return Table(columns, self.rows[chosen], self.index, self.rounding)

    def gaps(self, names: Iterable[str]) -> Array:
        """Which rows lack one of these columns."""
        gaps = np.zeros(len(self.rows), bool)
        for name in names:
            gaps |= self.columns[name].isna().to_numpy()
        return gaps

    def with_gap_levels(self, names: Iterable[str]) -> Table:
        """With the gaps of these columns as a level."""
        filled = {}
        for name in names:
            column = coded(nw.from_native(self.columns[name], series_only=True))
            filled[name] = _categories(column.with_gap_level())
        return replace(self, columns={**self.columns, **filled})

    def faults(self) -> list[str]:
        """A clause for each column that has a missing or infinite value."""
        clauses = []
        for name, column in self.columns.items():
            values = column.to_numpy() if column.dtype == float else np.where(column.isna(), np.nan, 0)
            if len(bad := np.flatnonzero(~np.isfinite(values))):
                what = describe_gap(values[bad[0]], self.rows[bad[0]], self.index, len(bad))
                clauses.append(f"column {name!r} has {what}")
        return clauses

    def evaluate(self, expression: Expression, as_category: bool = False) -> Numbers | Coded:
        """Its value in each row, which must be finite."""
        try:
            value = _interpreted(expression.evaluate(self.columns), as_category)
        except MemoryError:
            raise
        except Exception as error:  # The code is the user's, and can raise anything.
            raise ValueError(f"the formula cannot evaluate {expression.name}: {error}") from error
        values = (
            value.values if isinstance(value, Numbers) else np.where(value.codes == GAP, np.nan, 0)[:, None]
        )
        if len(values) != len(self.rows):
            raise ValueError(f"{expression.name} gives {len(values):,} values for {len(self.rows):,} rows")
        if len(bad := np.flatnonzero(~np.isfinite(values).all(axis=1))):
            first = bad[0]
            what = describe_gap(values[first].sum(), self.rows[first], self.index, len(bad))
            given = ", ".join(f"{name} is {self.columns[name][first]}" for name in expression.inputs.values())
            raise ValueError(f"{expression.name} gives {what}, where {given}")
        return value


def _interpreted(result: Any, as_category: bool) -> Numbers | Coded:
    """From whatever a transform returns."""
    fields = getattr(getattr(result, "__formulaic_metadata__", None), "column_names", None)
    result = getattr(result, "__wrapped__", result)
    if isinstance(result, dict | pd.DataFrame):
        fields = list(result)
        result = np.column_stack([result[field] for field in fields])
    if np.ndim(result) == 1:
        if not as_category and is_numpy_number(getattr(result, "dtype", None)):
            return Numbers(as_numbers(result, "it").astype(float, copy=False)[:, None], ("",))
        series = nw.from_native(pd.Series(result), series_only=True)
        if as_category or is_categorical(series):
            return coded(series)
        return Numbers(series_numbers(series, "it").astype(float)[:, None], ("",))
    if np.ndim(result) != 2:
        raise ValueError("it must give a value for each row")
    values = as_numbers(result, "it").astype(float)
    return Numbers(values, tuple(map(str, fields or range(values.shape[1]))))
