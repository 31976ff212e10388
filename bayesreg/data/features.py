"""X once it has been read."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeGuard

import numpy as np

from bayesreg._util.arrays import EPS, Array
from bayesreg.data.columns import Columns

if TYPE_CHECKING:
    from pandas import Index
    from scipy.sparse import csr_array

type Matrix = Array | csr_array
#: What users pass: an array, a list, a sparse matrix, or any library's frame or series. They share no type.
type TableLike = Any

_MOST_FAULTS = 30


class Reading(NamedTuple):
    """Whether the model has an intercept, and whether rows with a gap are left out."""

    intercept: bool = True
    drop: bool = False
    #: Whether the gaps of each category are a level of it.
    gap_levels: bool = False


DEFAULT_READING = Reading()


class NewColumn(NamedTuple):
    """The `values` that an unseen level would have had in one term, and its `siblings` of known levels."""

    siblings: tuple[int, ...]
    values: Array


class Unseen(NamedTuple):
    """The `levels` of one category that the model does not know. `codes` picks one for each row, or is −1."""

    levels: tuple[str, ...]
    codes: Array
    #: With a formula. Otherwise there is only the indicator in the category's own term.
    columns: tuple[NewColumn, ...] = ()

    def at(self, rows: Array) -> Unseen:
        columns = tuple(column._replace(values=column.values[rows]) for column in self.columns)
        return Unseen(self.levels, self.codes[rows], columns)


@dataclass(frozen=True, eq=False)
class Features:
    """A 2-D array of any real type, or a CSR matrix. It may share memory with the user's X.

    `rounding` is the machine epsilon of the type that the user gave: one for all columns, or one for each.
    A gap is NaN; in a category, in its first indicator. An `unseen` level is 0 in every indicator, or ½ where
    one indicator stands for two levels.
    """

    values: Matrix
    columns: Columns
    index: Index | None = None
    rounding: float | Array = EPS
    unseen: Mapping[str, Unseen] = field(default_factory=dict)
    #: The rows whose gaps were filled with zeros, and whose results are to be `blanked`.
    gaps: Array | None = None

    def incomplete(self, columns: Sequence[int] | None = None) -> Array:
        """Which rows have a gap, in any column or in one of these."""
        values = self.values if columns is None else self.values[:, columns]
        if not is_sparse(values):
            return np.asarray(np.isnan(values).any(axis=1))
        entries = np.flatnonzero(np.isnan(values.data))
        gaps = np.zeros(values.shape[0], bool)
        gaps[np.searchsorted(values.indptr, entries, "right") - 1] = True
        return gaps

    def filled(self) -> Features:
        values = self.values.copy()
        np.nan_to_num(values.data if is_sparse(values) else values, copy=False, posinf=np.inf, neginf=-np.inf)
        return replace(self, values=values, gaps=self.incomplete())

    def blanked(self, results: Array) -> Array:
        """With NaN for each row that had a gap. Rows run along the last axis."""
        return results if self.gaps is None else np.where(self.gaps, np.nan, results)

    def faults(self) -> list[str]:
        """A clause for each column that has a missing or infinite value."""
        if is_sparse(self.values):
            entries = self.values.tocoo()
            bad = ~np.isfinite(entries.data)
            rows, columns = entries.row[bad], entries.col[bad]
        else:
            rows, columns = np.nonzero(~np.isfinite(self.values))
        owners = {j: term.name for term in self.columns.terms for j in term.columns}
        clauses: dict[str, str] = {}
        for column, first, count in zip(
            *np.unique(columns, return_index=True, return_counts=True), strict=True
        ):
            name = owners.get(column, self.columns.names[column])
            what = describe_gap(self.values[rows[first], column], rows[first], self.index, count)
            clauses.setdefault(name, f"column {name!r} of X has {what}")
        return list(clauses.values())

    def require_finite(self, fitting: bool = True) -> None:
        if faults := self.faults():
            raise ValueError(fault_message(faults, fitting))


def describe_gap(value: float, row: int, index: Index | None, count: int) -> str:
    kind = "a missing value (NaN)" if np.isnan(value) else "an infinite value (inf)"
    label = "" if index is None or str(index[row]) == str(row) else f" (index {str(index[row])!r})"
    return f"{kind} in row {row}{label}" + (f", one of {count:,} such rows" if count > 1 else "")


def fault_message(faults: list[str], fitting: bool = True) -> str:
    """One message for all that is wrong with a table."""
    message = "; ".join(faults[:_MOST_FAULTS])
    if len(faults) > _MOST_FAULTS:
        message += f"; and {len(faults) - _MOST_FAULTS:,} more columns are at fault"
    if any("a missing value" in fault for fault in faults):
        remedy = 'pass missing="drop" to leave out incomplete rows' if fitting else "leave out those rows"
        return f"{message}. Fill in the gaps, or {remedy}."
    return f"{message}."


def is_sparse(data: object) -> TypeGuard[csr_array]:
    if isinstance(data, np.ndarray):
        return False
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and sparse.issparse(data)


def dense_rows(values: Matrix, part: slice) -> Array:
    return values[part].toarray() if is_sparse(values) else values[part]
