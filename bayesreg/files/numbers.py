"""Numbers as people write them: with either decimal mark, grouped thousands, a ledger's signs or a unit."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bayesreg._util.arrays import Array
from bayesreg._util.text import listing
from bayesreg.files.cells import Cells, matching

_GLANCE = 100
_OTHER_MARK = {".": ",", ",": "."}
_DIGITS = r"[.,]?\d(?:[\d., '’]*\d)?"
_UNIT_BEFORE = rf"^(?P<start>[-+(]?)(?P<unit>[A-Z]{{0,2}}\p{{Sc}}) ?(?P<end>[-(]?{_DIGITS}[-)]?)$"
_UNIT_AFTER = rf"^(?P<start>[-+(]?{_DIGITS}[-)]?)(?P<unit> ?[%‰°\p{{Sc}}\pL][^\d\s()]{{0,11}})(?P<end>\)?)$"


class Numbers(NamedTuple):
    """The values under each decimal mark that can read the whole column. A gap is NaN."""

    readings: dict[str, Array]
    #: What every cell had beside its number.
    unit: str = ""
    #: Whether negative numbers were written as (12) or 12-.
    has_ledger_signs: bool = False


def _pattern(mark: str) -> str:
    decimal, thousands = map(re.escape, (mark, _OTHER_MARK[mark]))
    grouped = rf"[1-9]\d{{0,2}}(({thousands}\d{{3}})+|([ '’]\d{{3}})+)"
    return rf"^[-+]?((\d+|{grouped})({decimal}\d*)?|{decimal}\d+)([eE][-+]?\d+)?$"


def parsed(words: pa.Array, mark: str) -> Array:
    """NaN for what is no number with this decimal mark."""
    digits = pc.if_else(matching(words, _pattern(mark)), words, None)
    for separator in (_OTHER_MARK[mark], " ", "'", "’"):
        digits = pc.replace_substring(digits, separator, "")
    values = pc.replace_substring(digits, mark, ".").cast(pa.float64()).to_numpy(zero_copy_only=False)
    is_truth = matching(words, "(?i)^(true|false)$")
    return np.where(is_truth, matching(words, "^[tT]"), values) if is_truth.any() else values


def plain_numbers(column: pa.ChunkedArray, marks: str, gaps: Collection[str]) -> Numbers | None:
    """The quick way, for a column of bare numbers that can be read in only one way."""
    if not pa.types.is_string(column.type):
        with suppress(pa.ArrowInvalid):
            return Numbers(dict.fromkeys(".,", column.cast(pa.float64(), safe=False).to_numpy()))
        return None
    is_gap = pc.is_in(column, pa.array(gaps, pa.string()))
    cells = pc.if_else(is_gap, None, column) if pc.any(is_gap).as_py() else column
    for mark in marks:
        # Arrow reads to the end before it fails, so the first rows are tried alone.
        if _cast(cells[:_GLANCE], mark) is None or (values := _cast(cells, mark)) is None:
            continue
        if not _has(cells, mark):
            return Numbers(dict.fromkeys(marks, values))
        if marks == mark or not _could_group_thousands(cells, mark):
            return Numbers({mark: values})
    return None


def _has(cells: pa.ChunkedArray, mark: str) -> bool:
    return any(pc.any(pc.match_substring(part, mark)).as_py() for part in (cells[:_GLANCE], cells))


def _cast(cells: pa.ChunkedArray, mark: str) -> Array | None:
    if mark == ",":
        if _has(cells, "."):
            return None
        cells = pc.replace_substring(cells, ",", ".")
    with suppress(pa.ArrowInvalid):
        return pc.ascii_trim_whitespace(cells).cast(pa.float64()).to_numpy()
    return None


def _could_group_thousands(cells: pa.ChunkedArray, mark: str) -> bool:
    parts = (pc.ascii_trim_whitespace(part.drop_null()) for part in (cells[:_GLANCE], cells))
    return all(matching(part, _pattern(_OTHER_MARK[mark])).all() for part in parts)


def without_unit(words: pa.Array) -> tuple[pa.Array, str]:
    """The cells without the one unit that all of them have, as in $12, 40% or 7 kg, and that unit."""
    for pattern in (_UNIT_BEFORE, _UNIT_AFTER):
        if matching(words.drop_null()[:_GLANCE], pattern).all():
            parts = pc.extract_regex(words, pattern)
            start, unit, end = parts.flatten()
            units = pc.utf8_trim_whitespace(unit).drop_null().unique()
            if parts.null_count == words.null_count and len(units) == 1:
                return pc.binary_join_element_wise(start, end, ""), pc.min(unit).as_py()
    return words, ""


def with_leading_minus(words: pa.Array) -> pa.Array | None:
    """The cells with (12) or 12- as -12, or None if the column does not write its negative numbers so.

    Where every cell has brackets, or another has a minus in front, the brackets may mean anything.
    """
    for pattern in (rf"^\(({_DIGITS})\)$", rf"^({_DIGITS})-$"):
        negatives = matching(words, pattern).sum()
        if 0 < negatives < len(words) - words.null_count and not matching(words, "^-").any():
            return pc.replace_substring_regex(words, pattern, r"-\1")
    return None


def with_decimal_marks(
    cells: Cells, columns: Mapping[str, Numbers]
) -> tuple[dict[str, Array], list[str], list[str]]:
    """The values, notes and problems. Where 1.234 can be read in two ways, the other columns decide."""
    certain = {mark for column in columns.values() if len(column.readings) == 1 for mark in column.readings}
    values = {}
    with_comma, grouped, problems = [], [], []
    for name, column in columns.items():
        readings = column.readings
        mark = next(iter(readings))
        if len(readings) > 1 and (differ := np.abs(readings["."] - readings[","]) > 0).any():
            row = int(differ.argmax())
            has_point = abs(readings["."][row]) < abs(readings[","][row])
            shown, other = (".", ",") if has_point else (",", ".")
            # Points are doubted where semicolons hint at Europe, or tabs part 1.200 from 950.
            is_mixed = (~differ & (np.abs(readings["."]) > 0)).any()
            is_trusted = cells.separator in (",", None) or (cells.separator != ";" and not is_mixed)
            if has_point and is_trusted and "," not in certain:
                mark = "."
            elif len(certain) == 1:
                (mark,) = certain
            else:
                problems.append(
                    f"{cells.quoted(name, row)}. If {shown!r} is the decimal mark, give --decimal {shown!r}; "
                    f"if it groups thousands, give --decimal {other!r}"
                )
            if mark != shown:
                grouped.append(name)
            elif mark == ",":
                with_comma.append(name)
        elif mark == "," and (readings[mark] % 1 > 0).any():
            with_comma.append(name)
        values[name] = readings[mark]
    spellings = {
        "with a decimal comma": with_comma,
        "with a mark between thousands": grouped,
        "with (12) or 12- as negative": [name for name in columns if columns[name].has_ledger_signs],
    }
    for name, column in columns.items():
        if column.unit:
            spellings.setdefault(f"in units of {column.unit!r}", []).append(name)
    notes = [f"Read {how}: {listing(names)}." for how, names in spellings.items() if names]
    return values, notes, problems
