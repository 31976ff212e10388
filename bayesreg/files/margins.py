"""Rows that are no observations: empty ones, units under the header, and totals or notes below the table."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesreg._util.arrays import Array
from bayesreg.files.cells import Cells, narrow
from bayesreg.files.kinds import GAPS, kind_of
from bayesreg.files.numbers import Numbers
from bayesreg.files.request import Request

_GLANCE = 100
_MOST_NOTES = 20
_MOST_FAULTS = 3
_STARTS_AS_NUMBER = re.compile(r"(?i)\W{0,3}\d|(true|false)$")
_SUMMARY = re.compile(r"(?i)((grand )?totals?|sum|average|mean):?")


def observations(cells: Cells, request: Request) -> tuple[Cells, list[str]]:
    """The rows of the table itself, with a note on each that was skipped, and the problems of their shape."""
    cells = _without_empty_rows_or_footnotes(cells, request.target)
    cells, problems = _without_faulty_rows(cells)
    cells = _without_repeated_headers(cells, request.target)
    cells = _without_units(cells, request)
    cells, doubts = _without_totals(cells, request)
    return cells, problems + doubts


def _skip(cells: Cells, rows: Sequence[int] | Array, what: str) -> Cells:
    if not len(rows):
        return cells
    more = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
    kept = np.ones(len(cells.lines), bool)
    kept[rows] = False
    note = f"Skipped {cells.place(rows[0])}{more} ({what})."
    return cells.take(kept)._replace(notes=[*cells.notes, note])


def _is_word(cell: str) -> bool:
    return cell not in GAPS and not _STARTS_AS_NUMBER.match(narrow(cell))


def _recurs(cells: Cells, row: int, j: int) -> bool:
    """Whether another row has this cell too, as it would a level."""
    column = cells.columns[j]
    return pa.types.is_nested(column.type) or pc.sum(pc.equal(column, column[row])).as_py() > 1


def _empty_rows(cells: Cells) -> Array:
    empty = ~np.isin(cells.lines, list(cells.faults))
    for column in cells.columns:
        if empty.any():
            is_text = pa.types.is_string(column.type)
            blank = pc.equal(pc.utf8_trim_whitespace(column), "") if is_text else column.is_null()
            empty &= blank.fill_null(True).to_numpy()
    return empty


def _footnotes(cells: Cells, empty: Array, target: str) -> Array:
    """The last rows, if each is one cell of words, or has no target and is below an empty row."""
    last = np.flatnonzero(~empty)[1:][-_MOST_NOTES:]
    start = len(last)
    for place, row in reversed(list(enumerate(last))):
        first, *others = texts = cells.row(row)
        is_alone = bool(others) and not any(others) and _is_word(first) and not _recurs(cells, row, 0)
        if not is_alone and texts[cells.names.index(target)]:
            break
        is_apart = empty[row - 1] and any(map(_is_word, texts))
        if is_apart or (is_alone and start == place + 1):
            start = place
    return last[start:]


def _without_empty_rows_or_footnotes(cells: Cells, target: str) -> Cells:
    empty = _empty_rows(cells)
    footnotes = _footnotes(cells, empty, target)
    # Empty rows after the table are not worth a note.
    filled = np.flatnonzero(~empty)
    end = filled[: len(filled) - len(footnotes)].max(initial=-1) + 1
    cells = _skip(cells, footnotes, "below the table").take(slice(end))
    return _skip(cells, np.flatnonzero(empty[:end]), "empty")


def _without_faulty_rows(cells: Cells) -> tuple[Cells, list[str]]:
    is_faulty = np.isin(cells.lines, list(cells.faults))
    lines = cells.lines[is_faulty]
    problems = [f"line {line} {cells.faults[line]}" for line in lines[:_MOST_FAULTS]]
    if len(lines) > _MOST_FAULTS:
        problems.append(f"{len(lines) - _MOST_FAULTS:,} more lines have too many cells or too few")
    return cells.take(~is_faulty) if problems else cells, problems


def _without_repeated_headers(cells: Cells, target: str) -> Cells:
    """Files that were joined end to end have them."""
    column = cells.column(target)
    if not pa.types.is_string(column.type):
        return cells
    suspects = np.flatnonzero(pc.equal(column, target).fill_null(False).to_numpy())
    repeats = [row for row in suspects[:10_000] if set(cells.row(row)) <= {"", *cells.names}]
    return _skip(cells, repeats, "the header again")


def _without_units(cells: Cells, request: Request) -> Cells:
    """A first row with no number and no level, but words above the columns of numbers."""
    if len(cells.lines) < 2:
        return cells
    top = {j: cell for j, cell in enumerate(cells.row(0)) if cell not in (*GAPS, *request.na)}
    if not all(map(_is_word, top.values())):
        return cells
    below = {j: kind_of(cells.columns[j][1:_GLANCE], request.marks, request.na) for j in top}
    units = [cell for j, cell in top.items() if isinstance(below[j], Numbers)]
    has_level = any(_recurs(cells, 0, j) for j in top)
    # One word in the place of the target may be a slip, unless it has brackets as in (kg).
    has_target = cells.names.index(request.target) in top
    may_be_slip = has_target and len(units) == 1 and units[0][0] + units[0][-1] not in ("()", "[]")
    return _skip(cells, [0], "units or labels") if units and not (has_level or may_be_slip) else cells


def _label(cells: Cells, row: int) -> str | None:
    """The column that calls this row a total or a mean, and no other row so."""
    for j, cell in enumerate(cells.row(row)):
        if _SUMMARY.fullmatch(cell) and not _recurs(cells, row, j):
            return cells.names[j]
    return None


@np.errstate(over="ignore")
def _without_totals(cells: Cells, request: Request) -> tuple[Cells, list[str]]:
    """The target decides. A row that is called a total but does not add up may be an observation."""
    count = len(cells.lines)
    if count < 3:
        return cells, []
    labels = {}
    for row in range(count - 1, 1, -1):
        if (label := _label(cells, row)) is None:
            break
        labels[row] = label
    if label := _label(cells, 0):
        labels[0] = label

    column = cells.column(request.target)
    is_label = np.isin(np.arange(count), [row for row, name in labels.items() if name == request.target])
    kind = kind_of(
        pc.if_else(is_label, None, column) if is_label.any() else column, request.marks, request.na
    )
    readings = list(kind.readings.values()) if isinstance(kind, Numbers) else []
    if not labels:
        is_total = any(_is_unlabelled_total(values) for values in readings)
        return _skip(cells, [count - 1] if is_total else [], "totals"), []

    rows = sorted(labels)
    doubts = [
        f"{cells.quoted(labels[row], row)}, but {request.target!r} does not add up to it. "
        "Remove the row if it is one of totals, or else rename it"
        for row in rows
        if readings and not any(_sums_up(values[row], np.delete(values, rows)) for values in readings)
    ]
    return _skip(cells, rows, "totals or means"), doubts


def _sums_up(value: float, others: Array) -> bool:
    """Whether `value` is empty, or the sum or the mean of the others to the digits that a sheet shows."""
    others = others[~np.isnan(others)]
    if np.isnan(value) or not len(others):
        return True
    size = np.abs(others).mean()
    is_sum = abs(value - others.sum()) <= 0.01 * size * np.sqrt(len(others))
    return bool(is_sum or abs(value - others.mean()) <= 0.01 * size)


def _is_unlabelled_total(values: Array) -> bool:
    """Whether the last is exactly the sum of so many others, and so far beyond them, that it is no chance."""
    last, others = values[-1], values[:-1][~np.isnan(values[:-1])]
    if np.count_nonzero(others) < 5 or not abs(last) > 2 * np.abs(others).max():
        return False
    return bool(np.isclose(last, others.sum(), rtol=1e-9, atol=0))
