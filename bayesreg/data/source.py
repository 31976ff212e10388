"""Reading any input into a summary, and getting back to the rows behind it."""

from typing import Any, NamedTuple

from bayesreg.data.inputs import Columns, is_dask
from bayesreg.data.rows import Rows
from bayesreg.data.summarise import summarise
from bayesreg.data.summary import Summary


class Source(NamedTuple):
    """The user's rows, not copied, with the summary that they had when the model was built."""

    rows: Rows
    summary: Summary


def read(
    X: Any, y: Any, weights: Any, counts: Any, expected: Columns | None = None
) -> tuple[Summary | None, Columns, Source | str]:
    """The last is the source, or the reason why the rows are out of reach."""
    if is_dask(X):
        from bayesreg.data.distributed import summarise_dask

        reason = (
            "Dask keeps them on its workers. Use the evidence, or a sample of the rows that fits in memory"
        )
        return *summarise_dask(X, y, weights, expected, counts), reason
    rows = Rows.read(X, y, weights, expected, counts)
    summary = summarise(rows)
    return summary, rows.features.columns, "there are none" if summary is None else Source(rows, summary)


def rows_of(source: Source | str, purpose: str, verify: bool = True) -> Rows:
    """The rows, once it is certain that they still have the same summary."""
    if isinstance(source, str):
        raise ValueError(f"{purpose} needs the rows of the data, but {source}.")
    if verify:
        require_unchanged(source.summary, summarise(source.rows))
    return source.rows


def require_unchanged(original: Summary, current: Summary | None) -> None:
    if current is None or not original.agrees_with(current):
        raise ValueError("X has changed since the model was built from it: build it again, or from X.copy()")
