"""Reading any input into a summary, and getting back to the rows behind it."""

from enum import Enum
from typing import NamedTuple

from numpy.typing import ArrayLike

from bayesreg.data.inputs import Columns, is_dask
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

    @property
    def has_rows(self) -> bool:
        return isinstance(self.rows, Rows)


def _summarised(
    X: ArrayLike, y: ArrayLike, weights: ArrayLike | None, counts: ArrayLike | None, expected: Columns | None
) -> tuple[Summary | None, Columns, Rows | Absence]:
    """The fields of a `Source`, but with no summary if no row counts."""
    if is_dask(X):
        from bayesreg.data.distributed import summarise_dask

        summary, columns = summarise_dask(X, y, weights, expected, counts)
        return summary, columns, Absence.DASK
    rows = Rows.read(X, y, weights, expected, counts)
    return summarise(rows), rows.features.columns, rows


def read(X: ArrayLike, y: ArrayLike, weights: ArrayLike | None, counts: ArrayLike | None) -> Source:
    summary, columns, rows = _summarised(X, y, weights, counts, None)
    if summary is None:
        weighted = weights is not None or counts is not None
        raise ValueError("X has no rows whose count or weight is above zero" if weighted else "X has no rows")
    return Source(summary, columns, rows)


def extended(
    source: Source, X: ArrayLike, y: ArrayLike, weights: ArrayLike | None, counts: ArrayLike | None
) -> Source:
    """The summary of the rows so far and these, which may be none."""
    added, _, _ = _summarised(X, y, weights, counts, source.columns)
    summary = merge(source.summary, added)
    assert summary is not None
    return Source(summary, source.columns, Absence.UPDATED)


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
