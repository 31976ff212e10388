"""The columns and rows of a file that go into the regression, and an account of the rest."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesreg._util.arrays import Array
from bayesreg._util.text import listing
from bayesreg.files.cells import Cells
from bayesreg.files.header import matches
from bayesreg.files.kinds import Kind, Numbers, Stray, Unusable, kind_of, why_no_category

_UNNAMED = re.compile(r"Unnamed: \d+")
_ROW_LABELS = re.compile(r"Unnamed: 0(\.\d+)?|row[._]?names|__index_level_\d+__")

Column: TypeAlias = Array | pd.Categorical


class Request(NamedTuple):
    """`features` are the columns that a formula names. Without `all_others`, it uses no more."""

    target: str
    weights: str | None = None
    features: Sequence[str] = ()
    all_others: bool = True
    drop: Sequence[str] = ()
    categories: Sequence[str] = ()
    na: Sequence[str] = ()
    decimal: str | None = None


class Table(NamedTuple):
    """`left_out` has the reason for each column, and `gaps` the number in each column that had any."""

    frame: pd.DataFrame
    target: str
    weights: str | None
    left_out: dict[str, str]
    gaps: dict[str, int]
    incomplete_rows: int
    empty_rows: int
    notes: list[str]


def table_of(cells: Cells, request: Request) -> Table:
    """One error lists all that is wrong."""
    names = [name or f"Unnamed: {j}" for j, name in enumerate(cells.names)]
    cells, empty_rows = _without_empty_rows(cells._replace(names=names))
    if not len(cells.lines):
        raise ValueError(_sentences(cells.problems) or "it has a header but no rows")
    request = _with_names_of(names, request)
    numeric = {request.target, request.weights}
    needed = {*numeric, *request.features}
    problems = list(cells.problems)

    left_out: dict[str, str] = {}
    kinds: dict[str, Kind] = {}
    for j, (name, column) in enumerate(zip(names, cells.columns, strict=True)):
        if name in request.drop:
            left_out[name] = "by --drop"
        elif name not in needed and not request.all_others:
            left_out[name] = "not in the formula"
        else:
            kind = kind_of(column, request.decimal or ".,", request.na, name in request.categories)
            is_first = not kinds and all(reason == "empty" for reason in left_out.values())
            if name not in needed and _holds_row_labels(name, kind, is_first or j == 0):
                kind = Unusable("row labels")
            elif isinstance(kind, pd.Categorical) and (reason := why_no_category(kind)):
                kind = Unusable(reason)
            if name in numeric and isinstance(kind, pd.Categorical):
                kind = Unusable(f"text, such as {kind.categories[0]!r:.40}")
            if not isinstance(kind, Unusable):
                kinds[name] = kind
            elif name in needed:
                problems.append(f"column {name!r} cannot be used: it is {kind.reason}")
            else:
                left_out[name] = kind.reason
    if repeated := [name for name, count in Counter(names).items() if count > 1 and name in kinds]:
        raise ValueError(
            _sentences([f"more than one column is called {listing(repeated)}. Rename one", *problems])
        )
    problems += [
        f"column {names.index(name) + 1} has no name. Name it, or give --drop {name!r}"
        for name in kinds
        if _UNNAMED.fullmatch(name) and name not in needed
    ]
    problems += [
        _stray_message(cells, name, kind, name not in needed)
        for name, kind in kinds.items()
        if isinstance(kind, Stray)
    ]
    problems += _totals(cells)
    columns, notes, doubts = _with_decimal_marks(cells, kinds)
    problems += doubts

    # Leaving out rows can leave a category with one level, and then its own gaps must cost nothing.
    while True:
        gaps = {name: np.asarray(pd.isna(column)) for name, column in columns.items()}
        complete = ~_in_any(list(gaps.values()), len(cells.lines))
        if complete.mean() < 0.5:
            problems.append(_too_many_gaps(gaps, needed))
        if problems:
            raise ValueError(_sentences(problems))
        spoilt = {
            name: f"{reason}, in the complete rows"
            for name, column in columns.items()
            if name not in needed and isinstance(column, pd.Categorical)
            if (reason := why_no_category(column[complete]))
        }
        if not spoilt:
            break
        left_out |= spoilt
        columns = {name: column for name, column in columns.items() if name not in spoilt}
    if request.all_others and not columns.keys() - numeric:
        reasons = "".join(f"; {name!r} is left out ({reason})" for name, reason in left_out.items())
        raise ValueError(f"it has no column besides {request.target!r} to predict from{reasons}")

    frame = pd.DataFrame({name: _rows_of(column, complete) for name, column in columns.items()}, copy=False)
    frame.index = cells.lines[complete]
    counts = {name: int(rows.sum()) for name, rows in gaps.items() if rows.any()}
    incomplete = int((~complete).sum())
    return Table(
        frame,
        request.target,
        request.weights,
        left_out,
        counts,
        incomplete,
        empty_rows,
        [*cells.notes, *notes],
    )


def _sentences(problems: Sequence[str]) -> str:
    numbered = (f"({number}) {problem}." for number, problem in enumerate(problems, 1))
    return f"{len(problems)} problems. {' '.join(numbered)}" if len(problems) > 1 else "".join(problems)


def _in_any(masks: Sequence[Array], rows: int) -> Array:
    return np.any(masks, axis=0) if masks else np.zeros(rows, bool)


def _rows_of(column: Column, rows: Array) -> Column:
    if isinstance(column, pd.Categorical):
        return column[rows].remove_unused_categories()
    return column if rows.all() else column[rows]


def _without_empty_rows(cells: Cells) -> tuple[Cells, int]:
    """And how many of them lay within the table."""
    empty = np.ones(len(cells.lines), bool)
    for column in cells.columns:
        if empty.any():
            is_text = pa.types.is_string(column.type)
            blank = pc.equal(pc.utf8_trim_whitespace(column), "") if is_text else column.is_null()
            empty &= blank.fill_null(True).to_numpy()
    if not empty.any():
        return cells, 0
    kept = cells._replace(
        columns=[column.filter(~empty) for column in cells.columns], lines=cells.lines[~empty]
    )
    return kept, int(empty[: np.flatnonzero(~empty).max(initial=0)].sum())


def _with_names_of(names: Sequence[str], request: Request) -> Request:
    """The request with each column spelt as in the file."""
    unknown = []

    def spelt(typed: str) -> str:
        found = set(matches(typed, names))
        if len(found) > 1:
            raise ValueError(f"{typed!r} could be {' or '.join(map(repr, sorted(found)))}")
        if not found:
            unknown.append(typed)
        return found.pop() if found else typed

    def listed(items: Sequence[str]) -> list[str]:
        return [
            spelt(part) for item in items for part in ([item] if matches(item, names) else item.split(","))
        ]

    request = request._replace(
        target=spelt(request.target),
        weights=request.weights and spelt(request.weights),
        features=[spelt(name) for name in request.features],
        drop=listed(request.drop),
        categories=listed(request.categories),
    )
    if unknown:
        raise ValueError(f"it has no column {listing(unknown)}: the columns are {listing(names, 20)}")
    if used := [
        name for name in request.drop if name in (request.target, request.weights, *request.features)
    ]:
        raise ValueError(f"cannot drop {listing(used)}, which the model needs")
    if request.weights == request.target:
        raise ValueError(f"{request.target!r} cannot be both the target and the weights")
    return request


def _holds_row_labels(name: str, kind: Kind, is_first: bool) -> bool:
    if isinstance(kind, Unusable) or not (
        _ROW_LABELS.fullmatch(name) or (is_first and _UNNAMED.fullmatch(name))
    ):
        return False
    # Fractions are measurements that have lost their name.
    return not isinstance(kind, Numbers) or all((values % 1 == 0).all() for values in kind.readings.values())


def _cell(cells: Cells, name: str, row: int) -> str:
    value = str(cells.columns[cells.names.index(name)][row].as_py()).strip()
    return f"{cells.place(row)}, column {name!r} has {value!r:.40}"


def _stray_message(cells: Cells, name: str, stray: Stray, is_optional: bool) -> str:
    more = f" (nor are {len(stray.rows) - 1:,} more)" if len(stray.rows) > 1 else ""
    others = f", or give --drop or --categories {shlex.quote(name)}" if is_optional else ""
    return (
        f"{_cell(cells, name, int(stray.rows[0]))}, which is not a plain, finite number{more}. "
        f"Correct it, or name it with --na if it marks a gap{others}"
    )


def _totals(cells: Cells) -> list[str]:
    """A last row of totals would pass for an observation. A level called so is in other rows too."""
    for name, column in zip(cells.names, cells.columns, strict=True):
        last = column[-1].as_py()
        is_total = isinstance(last, str) and re.fullmatch(r"(?i)\s*(grand )?(totals?|sum):?\s*", last)
        if is_total and pc.sum(pc.equal(column, last)).as_py() == 1:
            return [f"{_cell(cells, name, len(column) - 1)}. Remove this row of totals"]
    return []


def _with_decimal_marks(
    cells: Cells, kinds: dict[str, Kind]
) -> tuple[dict[str, Column], list[str], list[str]]:
    """The columns, notes and problems. Where 1.234 can be read in two ways, the other columns decide."""
    certain = {
        mark
        for kind in kinds.values()
        if isinstance(kind, Numbers) and len(kind.readings) == 1
        for mark in kind.readings
    }
    columns: dict[str, Column] = {}
    with_comma, grouped, problems = [], [], []
    for name, kind in kinds.items():
        if isinstance(kind, pd.Categorical):
            columns[name] = kind
        if not isinstance(kind, Numbers):
            continue
        mark = next(iter(kind.readings))
        if len(kind.readings) > 1 and (differ := np.abs(kind.readings["."] - kind.readings[","]) > 0).any():
            row = int(differ.argmax())
            has_point = abs(kind.readings["."][row]) < abs(kind.readings[","][row])
            shown = "." if has_point else ","
            # Points are doubted where semicolons hint at Europe, or tabs part 1.200 from 950.
            is_mixed = (~differ & (np.abs(kind.readings["."]) > 0)).any()
            is_trusted = cells.separator in (",", None) or (cells.separator != ";" and not is_mixed)
            if has_point and is_trusted and "," not in certain:
                mark = "."
            elif len(certain) == 1:
                (mark,) = certain
            else:
                other = "," if has_point else "."
                problems.append(
                    f"{_cell(cells, name, row)}. If {shown!r} is the decimal mark, give --decimal {shown!r}; "
                    f"if it groups thousands, give --decimal {other!r}"
                )
            if mark != shown:
                grouped.append(name)
            elif mark == ",":
                with_comma.append(name)
        elif mark == "," and (kind.readings[mark] % 1 > 0).any():
            with_comma.append(name)
        columns[name] = kind.readings[mark]
    notes = [f"Read with a decimal comma: {listing(with_comma)}."] if with_comma else []
    notes += [f"Read with a mark between thousands: {listing(grouped)}."] if grouped else []
    return columns, notes, problems


def _too_many_gaps(gaps: dict[str, Array], needed: set[str | None]) -> str:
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
