"""The columns and rows of a file that go into the regression, and an account of the rest."""

import re
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesreg._util.arrays import Array
from bayesreg._util.text import listing
from bayesreg._util.threads import parallel_map
from bayesreg.data.row_labels import ROW_LABELS
from bayesreg.files.cells import Cells
from bayesreg.files.dates import are_numbered_dates
from bayesreg.files.kinds import DATES, Kind, Stray, Unusable, kind_of
from bayesreg.files.levels import spellings_of, why_no_category
from bayesreg.files.margins import observations
from bayesreg.files.numbers import Numbers, with_decimal_marks
from bayesreg.files.request import Request, with_names_of

_UNNAMED = re.compile(r"Unnamed: \d+")
_SPELLINGS_LISTED = 5
_ROWS_WORTH_THREADS = 10_000

type Column = Array | pd.Categorical


class Table(NamedTuple):
    """`left_out` has the reason for each column, and `gaps` the number in each column that had any."""

    frame: pd.DataFrame
    target: str
    weights: str | None
    left_out: dict[str, str]
    gaps: dict[str, int]
    incomplete_rows: int
    notes: list[str]


def table_of(cells: Cells, request: Request) -> Table:
    """One error lists all that is wrong."""
    written = cells.names
    cells = cells._replace(names=[name or f"Unnamed: {j}" for j, name in enumerate(written)])
    request = with_names_of(cells.names, request)
    cells, problems = observations(cells, request)
    if not len(cells.lines):
        raise ValueError(_sentences(problems) or "it has a header but no rows")

    kinds, left_out = _kinds(cells, request, written)
    if repeated := [name for name, count in Counter(cells.names).items() if count > 1 and name in kinds]:
        problem = f"more than one column is called {listing(repeated)}. Rename one"
        raise ValueError(_sentences([problem, *problems]))
    columns, notes, doubts = _columns(cells, request, kinds)
    problems += [*_unreadable(cells, request, kinds), *doubts]

    # Leaving out rows can leave a category with one level, and then its own gaps must cost nothing.
    while True:
        gaps = {name: np.asarray(pd.isna(column)) for name, column in columns.items()}
        complete = ~np.any([np.zeros(len(cells.lines), bool), *gaps.values()], axis=0)
        if complete.mean() < 0.5:
            problems.append(_too_many_gaps(gaps, request.needed))
        if problems:
            raise ValueError(_sentences(problems))
        spoilt = {
            name: f"{reason}, in the complete rows"
            for name, column in columns.items()
            if name not in request.needed and isinstance(column, pd.Categorical)
            if (reason := why_no_category(column[complete]))
        }
        if not spoilt:
            break
        left_out |= spoilt
        columns = {name: column for name, column in columns.items() if name not in spoilt}
    if request.all_others and not columns.keys() - request.numeric:
        reasons = "".join(f"; {name!r} is left out ({reason})" for name, reason in left_out.items())
        raise ValueError(f"it has no column besides {request.target!r} to predict from{reasons}")

    frame = pd.DataFrame({name: _rows_of(column, complete) for name, column in columns.items()}, copy=False)
    frame.index = cells.lines[complete]
    return Table(
        frame,
        request.target,
        request.weights,
        left_out,
        gaps={name: int(rows.sum()) for name, rows in gaps.items() if rows.any()},
        incomplete_rows=int((~complete).sum()),
        notes=[*cells.notes, *notes],
    )


def _sentences(problems: Sequence[str]) -> str:
    numbered = (f"({number}) {problem}." for number, problem in enumerate(problems, 1))
    return f"{len(problems)} problems. {' '.join(numbered)}" if len(problems) > 1 else "".join(problems)


def _rows_of(column: Column, rows: Array) -> Column:
    if rows.all():
        return column
    return column[rows].remove_unused_categories() if isinstance(column, pd.Categorical) else column[rows]


def _kinds(cells: Cells, request: Request, written: Sequence[str]) -> tuple[dict[str, Kind], dict[str, str]]:
    """The kind of each column that the model uses or needs, and why each other is left out."""
    kinds: dict[str, Kind] = {}
    left_out: dict[str, str] = {}
    needed = request.needed

    def read(j: int) -> Kind:
        name = cells.names[j]
        if name in request.drop:
            return Unusable("by --drop")
        if name not in needed and (name in request.subtracted or not request.all_others):
            return Unusable("not in the formula")
        return kind_of(cells.columns[j], request.marks, request.na, name in request.categories)

    found = parallel_map(read, range(len(written)), light=len(cells.lines) < _ROWS_WORTH_THREADS)
    for name, header, kind in zip(cells.names, written, found, strict=True):
        is_first = not kinds and all(reason == "empty" for reason in left_out.values())
        if name not in needed and (reason := _why_no_feature(header, kind, is_first)):
            left_out[name] = reason
        elif isinstance(kind, pd.Categorical) and (reason := why_no_category(kind)):
            kinds[name] = Unusable(reason)
        elif isinstance(kind, pd.Categorical) and name in request.numeric:
            kinds[name] = Unusable(f"text, such as {kind.categories[0]!r:.40}")
        else:
            kinds[name] = kind
    return kinds, left_out


def _why_no_feature(header: str, kind: Kind, is_first: bool) -> str | None:
    if isinstance(kind, Unusable):
        return kind.reason
    readings = kind.readings.values() if isinstance(kind, Numbers) else ()
    if header in ROW_LABELS:
        return "row labels"
    # Fractions are measurements that have lost their name.
    if not header and is_first and all((values % 1 == 0).all() for values in readings):
        return "row labels"
    if any(are_numbered_dates(header, values) for values in readings):
        return DATES
    return why_no_category(kind) if isinstance(kind, pd.Categorical) else None


def _unreadable(cells: Cells, request: Request, kinds: Mapping[str, Kind]) -> list[str]:
    problems = []
    needed = request.needed
    for name, kind in kinds.items():
        if _UNNAMED.fullmatch(name) and name not in needed:
            problems.append(
                f"column {cells.names.index(name) + 1} has no name. Name it, or give --drop {name!r}"
            )
        if isinstance(kind, Unusable):
            problems.append(f"column {name!r} cannot be used: it is {kind.reason}")
        elif isinstance(kind, Stray):
            more = f" (nor are {len(kind.rows) - 1:,} more)" if len(kind.rows) > 1 else ""
            others = "" if name in needed else f", or give --drop or --categories {shlex.quote(name)}"
            problems.append(
                f"{cells.quoted(name, int(kind.rows[0]))}, which is not a plain, finite number{more}. "
                f"Correct it, or name it with --na if it marks a gap{others}"
            )
    return problems


def _columns(
    cells: Cells, request: Request, kinds: Mapping[str, Kind]
) -> tuple[dict[str, Column], list[str], list[str]]:
    """The values, notes on how they were read, and the problems where that is in doubt."""
    numbers = {name: kind for name, kind in kinds.items() if isinstance(kind, Numbers)}
    values, notes, problems = with_decimal_marks(cells, numbers)
    columns: dict[str, Column] = {}
    for name, kind in kinds.items():
        if name in values:
            columns[name] = values[name]
        elif isinstance(kind, pd.Categorical) and name in request.categories:
            columns[name] = kind
        elif isinstance(kind, pd.Categorical):
            columns[name], replaced, doubtful = spellings_of(kind)
            if replaced:
                pairs = [f"{spelling!r} as {level!r}" for spelling, level in replaced.items()]
                more = ", and more" if len(pairs) > _SPELLINGS_LISTED else ""
                notes.append(f"In {name!r}, read {', '.join(pairs[:_SPELLINGS_LISTED])}{more}.")
            if doubtful:
                usual, other, *_ = doubtful[0]
                row = int((kind == other).argmax())
                problems.append(
                    f"{cells.quoted(name, row)}, and other rows have {usual!r:.40}. "
                    f"Spell them alike, or give --categories {shlex.quote(name)} if they differ"
                )
    return columns, notes, problems


def _too_many_gaps(gaps: dict[str, Array], needed: set[str]) -> str:
    """Names the columns with the most gaps, until half of the rows would be left without them."""
    per_row = np.sum(list(gaps.values()), axis=0)
    cost = f"gaps would cost {np.count_nonzero(per_row):,} of the {len(per_row):,} rows"
    worst = sorted((name for name in gaps if gaps[name].any()), key=lambda name: -gaps[name].sum())
    dropped = []
    for name in worst:
        if name not in needed and np.mean(per_row > 0) > 0.5:
            dropped.append(name)
            per_row -= gaps[name]
    is_cured = np.mean(per_row > 0) <= 0.5
    named = dropped if is_cured else [name for name in worst if name in needed]
    counts = ", ".join(f"{name!r} has {gaps[name].sum():,}" for name in named)
    if is_cured:
        return f"{cost}: {counts}. To keep {np.sum(per_row == 0):,} rows, give --drop {shlex.join(dropped)}"
    return f"{cost}: {counts}. Fill them in, remove those rows, or use other columns"
