"""What `missing="drop"` does where gaps would cost most of the rows."""

from collections.abc import Sequence

from bayesreg._util.errors import warn

#: It sorts before letters and digits, so of two levels it is the one with no indicator.
GAP_LEVEL = "(missing)"
_MOST_CAUSES = 8


def gaps_are_levels(complete: int, complete_but_for_categories: int) -> bool:
    """Whether to keep the rows with a gap in a category, by giving its gaps a level of their own.

    Gaps that common seldom mean "unknown": they mean "no garage" or "no pool".
    """
    return complete < complete_but_for_categories / 2


def announce_loss(kept: int, rows: int, causes: Sequence[str]) -> None:
    """For when most rows were left out. `causes` has a clause for each column with gaps."""
    clauses = f": {'; '.join(causes[:_MOST_CAUSES])}" if causes else ""
    if not kept:
        raise ValueError(f"every row has a gap, so drop the columns that are mostly empty{clauses}.")
    warn(f"gaps cost {rows - kept:,} of {rows:,} rows, so consider dropping a column{clauses}.")
