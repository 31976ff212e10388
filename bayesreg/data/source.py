"""Reading any input into a summary, and getting back to the rows behind it."""

from enum import Enum
from typing import NamedTuple

from bayesreg.data.categories import coded
from bayesreg.data.columns import Columns
from bayesreg.data.features import DEFAULT_READING, Reading, TableLike
from bayesreg.data.inputs import is_dask, unwrap_arrow
from bayesreg.data.recode import new_levels, recoded, united, with_levels
from bayesreg.data.row_labels import without_row_labels
from bayesreg.data.rows import Rows
from bayesreg.data.summarise import summarise
from bayesreg.data.summary import Summary, merge


class Absence(Enum):
    """Why the rows are out of reach."""

    DASK = "Dask keeps them on its workers. Use the evidence, or a sample of the rows that fits in memory"
    UPDATED = "update() keeps only their summary. Build one Model from all the rows"
    DROPPED = (
        "the estimator keeps only their summary, as does without_rows(). Use a Model built from the rows"
    )
    SAVED = "a saved posterior holds none. Call it before saving"

    def error(self, purpose: str) -> ValueError:
        return ValueError(f"{purpose} needs the rows of the data, but {self.value}.")


class Source(NamedTuple):
    """A model's data: the user's rows, not copied, with the summary that they had when it was built."""

    summary: Summary
    columns: Columns
    rows: Rows | Absence
    reading: Reading = DEFAULT_READING
    #: How many rows were left out for their gaps.
    dropped: int = 0
    #: The columns that were left out because they only label the rows.
    row_labels: tuple[str, ...] = ()

    @property
    def has_rows(self) -> bool:
        return isinstance(self.rows, Rows)


class _Batch(NamedTuple):
    """The fields of a `Source`, but with no summary if no row counts."""

    summary: Summary | None
    columns: Columns
    rows: Rows | Absence
    dropped: int


def _summarised(
    X: TableLike,
    y: TableLike,
    weights: TableLike,
    counts: TableLike,
    expected: Columns | None,
    reading: Reading,
) -> _Batch:
    if is_dask(X):
        from bayesreg.data.distributed import summarise_dask

        summary, columns, dropped = summarise_dask(X, y, weights, expected, counts, reading)
        return _Batch(summary, columns, Absence.DASK, dropped)
    rows = Rows.read(X, y, weights, expected, counts, reading)
    if expected is not None and (new := new_levels(rows.features)):
        rows = Rows.read(X, y, weights, _grown(expected, new, X), counts, reading)
    return _Batch(summarise(rows), rows.features.columns, rows, rows.dropped)


def _grown(columns: Columns, new: dict[str, tuple[str, ...]], X: TableLike) -> Columns:
    """`columns` with the `new` levels of the table X, ordered as one reading of all rows would."""
    import narwhals as nw

    table = nw.from_native(unwrap_arrow(X), allow_series=True)
    frame = table.to_frame() if isinstance(table, nw.Series) else table
    series = {str(own.name): own for own in frame.iter_columns()}
    known = dict(columns.variables)
    levels = {}
    for name, added in new.items():
        column = coded(table if isinstance(table, nw.Series) else series[name])
        levels[name] = united(known[name] or (), added, column.levels if column.declared else ())
    return with_levels(columns, levels)


def read(X: TableLike, y: TableLike, weights: TableLike, counts: TableLike, reading: Reading) -> Source:
    X, row_labels = without_row_labels(X)
    batch = _summarised(X, y, weights, counts, None, reading)
    if batch.summary is None:
        weighted = weights is not None or counts is not None
        raise ValueError("X has no rows whose count or weight is above zero" if weighted else "X has no rows")
    return Source(batch.summary, batch.columns, batch.rows, reading, batch.dropped, row_labels)


def extended(source: Source, X: TableLike, y: TableLike, weights: TableLike, counts: TableLike) -> Source:
    """The summary of the rows so far and these, which may be none, and may bring new levels."""
    batch = _summarised(X, y, weights, counts, source.columns, source.reading)
    columns = batch.columns if batch.columns.variables and source.columns.variables else source.columns
    summary = merge(recoded(source.summary, source.columns, columns), batch.summary)
    assert summary is not None
    dropped = source.dropped + batch.dropped
    return source._replace(summary=summary, columns=columns, rows=Absence.UPDATED, dropped=dropped)


def rows_of(source: Source, purpose: str, verify: bool = True) -> Rows:
    """The rows, once it is certain that they still have the same summary."""
    if isinstance(source.rows, Absence):
        raise source.rows.error(purpose)
    if verify:
        require_unchanged(source.summary, summarise(source.rows))
    return source.rows


def require_unchanged(original: Summary, current: Summary | None) -> None:
    if current is None or not original.agrees_with(current):
        raise ValueError("X has changed since the model was built from it: build it again, or from X.copy()")
