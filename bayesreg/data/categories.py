"""Text and categorical columns, as indicators."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bayesreg._util.arrays import Array
from bayesreg._util.threads import slices
from bayesreg.data.columns import Columns
from bayesreg.data.features import Matrix, Unseen
from bayesreg.data.gaps import GAP_LEVEL

if TYPE_CHECKING:
    import narwhals as nw

GAP, UNSEEN = -1, -2
# Up to this many numbers, X is an array. Beyond, it is sparse.
_ALWAYS_DENSE = 2**21
_MIN_ROWS_TO_JUDGE = 10
# With either decimal mark, and perhaps a currency or a percent sign.
_WRITTEN_NUMBER = re.compile(
    r" *[-+]?[$€£]?(\d+|[1-9]\d{0,2}([.,]\d{3})+|(?=[.,]\d))([.,]\d*)?([eE][-+]?\d+)?%? *"
)
_BLOCK_ROWS = 2048
# An indicator's value by code. UNSEEN and GAP count from the end.
_ONE_OF_TWO = np.array([0.0, 1.0, 0.5, np.nan])
_OWN_INDICATOR = np.array([1.0, 0.0, np.nan])


class Coded(NamedTuple):
    """Each row's place in `levels`, or GAP or UNSEEN. They are `declared` if the column's type names them."""

    codes: Array
    levels: tuple[str, ...]
    declared: bool = False

    def recoded(self, levels: Sequence[str]) -> Coded:
        place = {level: code for code, level in enumerate(levels)}
        table = np.array([*(place.get(level, UNSEEN) for level in self.levels), GAP], np.int32)
        return Coded(table[self.codes], tuple(levels), self.declared)

    def with_gap_level(self) -> Coded:
        """With the gaps, if there are any, as the first level."""
        is_gap = self.codes == GAP
        if not is_gap.any():
            return self
        others = self.recoded([GAP_LEVEL, *(level for level in self.levels if level != GAP_LEVEL)])
        return others._replace(codes=np.where(is_gap, 0, others.codes))

    def counts(self) -> Array:
        return np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]

    def used(self) -> Coded:
        """Without the levels that no row has."""
        counts = self.counts()
        return self if counts.all() else self.recoded([self.levels[k] for k in np.flatnonzero(counts)])

    def unseen_by(self, known: Coded) -> Unseen | None:
        """The levels of this column that its recoding as `known` left out."""
        rows = known.codes == UNSEEN
        if not rows.any():
            return None
        new = Coded(np.where(rows, self.codes, GAP), self.levels).used()
        return Unseen(new.levels, new.codes)


def level_name(value: object) -> str:
    """A gap elsewhere in a column turns the level 3 into 3.0, which is no new level."""
    return str(int(value)) if isinstance(value, float | np.floating) and value.is_integer() else str(value)


def is_categorical(series: nw.Series) -> bool:
    import narwhals as nw

    return series.dtype in (nw.String, nw.Categorical, nw.Enum)


def coded(series: nw.Series) -> Coded:
    """The levels are in the order that the column's type declares, or else sorted."""
    import narwhals as nw
    import pandas as pd

    if series.dtype == nw.Enum and not series.implementation.is_pandas():
        declared = [level_name(level) for level in series.dtype.categories]  # type: ignore[attr-defined]
        return coded(series.cast(nw.String)).recoded(declared)._replace(declared=True)
    if not series.implementation.is_pandas():
        import pyarrow as pa

        column = series.to_arrow().dictionary_encode()
        codes, values = (
            column.indices.cast(pa.int32()).fill_null(GAP).to_numpy(),
            column.dictionary.to_pylist(),
        )
    elif isinstance((native := series.to_native()).dtype, pd.CategoricalDtype):
        levels = tuple(map(level_name, native.cat.categories))
        found = Coded(native.cat.codes.to_numpy(np.int32), levels, declared=True)
        return found if len(set(levels)) == len(levels) else found.recoded(list(dict.fromkeys(levels)))
    else:
        codes, values = pd.factorize(native)
    found = Coded(codes, tuple(map(level_name, values)), declared=series.dtype == nw.Categorical)
    return found.recoded(sorted(set(found.levels)))


def fault_of(column: Coded) -> str | None:
    """Why this column, with only its used levels, is no category."""
    return fault_of_levels(column.levels, column.counts(), column.declared)


def fault_of_levels(levels: Sequence[str], counts: Array, declared: bool) -> str | None:
    rows = int(counts.sum())
    if len(levels) == 1 and not declared:
        return f"has the same text in every row, {levels[0]!r:.40}: drop it"
    if not declared and len(levels) > _MIN_ROWS_TO_JUDGE and (fault := _fault_of_numbers(levels)):
        return f"{fault}: convert it to numbers, or to a categorical type"
    if rows >= _MIN_ROWS_TO_JUDGE and np.count_nonzero(counts == 1) > 0.8 * rows:
        return f"is different in nearly every row ({len(levels):,} values in {rows:,}): drop it"
    return None


def _fault_of_numbers(levels: Sequence[str]) -> str | None:
    """Why these seem to be measurements that were read as text. Whole numbers alone may be codes."""
    texts = [level for level in levels if level != GAP_LEVEL]
    words = [text for text in texts if not _WRITTEN_NUMBER.fullmatch(text)]
    if len(words) > 0.1 * len(texts):
        return None
    if words:
        return f"is text that is mostly numbers, but has {words[0]!r:.40}"
    measurement = next((text for text in texts if not text.strip(" +-").isdigit()), None)
    return measurement and f"is numbers stored as text, such as {measurement!r:.40}"


def _entries(parts: Sequence[Array | Coded], columns: Columns, rows: int) -> tuple[Array, Array]:
    """For each row and variable, the value of its one entry in X, and the column that it is in."""
    data = np.empty((rows, len(parts)), order="F" if len(parts) == columns.count else "C")
    indices = np.empty(data.shape, np.int32)
    indices[:] = [term.columns.start for term in columns.terms]
    # Writing a whole column at a time would pull every row through the cache once for each variable.
    for block in slices(rows, _BLOCK_ROWS):
        for place, (part, term) in enumerate(zip(parts, columns.terms, strict=True)):
            if not isinstance(part, Coded):
                data[block, place] = part[block]
            elif len(part.levels) > len(term.columns):
                data[block, place] = _ONE_OF_TWO[part.codes[block]]
            else:
                data[block, place] = _OWN_INDICATOR[np.minimum(part.codes[block], 0)]
                indices[block, place] += np.maximum(part.codes[block], 0)
    return data, indices


def indicator_matrix(parts: Sequence[Array | Coded], columns: Columns, rows: int) -> Matrix:
    """Each part is one variable, and has one entry in each row."""
    data, indices = _entries(parts, columns, rows)
    if len(parts) == columns.count:
        return data
    if rows * columns.count <= _ALWAYS_DENSE:
        values = np.zeros((rows, columns.count))
        np.put_along_axis(values, indices, data, axis=1)
        return values
    from scipy.sparse import csr_array

    starts = np.arange(0, data.size + 1, len(parts), dtype=np.int32 if data.size < 2**31 - 1 else np.int64)
    return csr_array((data.ravel(), indices.ravel(), starts), shape=(rows, columns.count))
