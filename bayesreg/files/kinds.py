"""What a column holds: numbers, categories, or nothing that a regression can use."""

import re
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesreg._util.arrays import Array
from bayesreg.files.header import tidy

GAPS = ("", "NA", "NaN", "nan", "NAN", "n/a", "N/A", "#N/A", "<NA>", "?")
_FEW_LEVELS = 10
_GLANCE = 100

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|[-+]\d\d:?\d\d)?"
_DAY = (
    r"\d{4}[-/.] ?\d\d?[-/.] ?\d\d?\.?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})|(19|20)\d\d-(0\d|1[012])"
    rf"|(\d\d?[- ])?{_MONTH}[- ](\d\d?,? )?\d{{2,4}}"
)
_DATE = rf"(?i)^(({_DAY})([ t]{_TIME})?|{_TIME})$"
# Such as $12, (3.5), 40% or 7 kg.
_DECORATED = r"^[-+(<>~≤≥]? ?\p{Sc}? ?-?[.,]?\d[\d., ]*[^\d\s]{0,8}$"


class Numbers(NamedTuple):
    """The values under each decimal mark that can read the whole column. A gap is NaN."""

    readings: dict[str, Array]


class Stray(NamedTuple):
    """Cells that are no numbers, in a column of numbers."""

    rows: Array


class Unusable(NamedTuple):
    reason: str


Kind: TypeAlias = Numbers | pd.Categorical | Stray | Unusable


def _pattern(mark: str) -> str:
    decimal, thousands = map(re.escape, (mark, "," if mark == "." else "."))
    grouped = rf"[1-9]\d{{0,2}}(({thousands}\d{{3}})+|( \d{{3}})+)"
    return rf"^[-+]?((\d+|{grouped})({decimal}\d*)?|{decimal}\d+)([eE][-+]?\d+)?$"


def _matching(words: pa.Array, pattern: str) -> Array:
    return pc.match_substring_regex(words, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def _parsed(words: pa.Array, mark: str) -> Array:
    """NaN for what is no number with this decimal mark."""
    for old, new in (("−", "-"), ("\u202f", " "), ("(?i)^true$", "1"), ("(?i)^false$", "0")):
        words = pc.replace_substring_regex(words, old, new)
    words = pc.if_else(_matching(words, _pattern(mark)), words, None)
    digits = pc.replace_substring(pc.replace_substring_regex(words, rf"[^-+\deE{mark}]", ""), mark, ".")
    return digits.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _plain_numbers(column: pa.ChunkedArray, marks: str) -> Array | None:
    """The quick way, for a column that only a decimal point can read, or that has no mark at all."""
    if pa.types.is_string(column.type):
        top = column[:_GLANCE].drop_null()
        has_point = _matching(top, r"\.").any()
        if "." not in marks or ("," in marks and has_point and _matching(top, _pattern(",")).all()):
            return None
    with suppress(pa.ArrowInvalid):
        column[:_GLANCE].cast(pa.float64(), safe=False)
        return column.cast(pa.float64(), safe=False).to_numpy()
    return None


def kind_of(column: pa.ChunkedArray, marks: str, na: Collection[str], is_category: bool) -> Kind:
    """`marks` are the decimal marks to try. Cells equal to one of `na`, as text or as numbers, are gaps."""
    if pa.types.is_temporal(column.type):
        return Unusable("dates or times")
    if pa.types.is_nested(column.type) or pa.types.is_binary(column.type):
        return Unusable("neither numbers nor text")
    is_category = is_category or pa.types.is_dictionary(column.type)
    if is_category or pa.types.is_large_string(column.type):
        column = column.cast(pa.string())
    codes_for_gaps: Collection[float] = (
        np.concatenate([_parsed(pa.array(na, pa.string()), mark) for mark in marks]) if na else []
    )

    values = None if is_category else _plain_numbers(column, marks)
    if values is not None:
        is_whole = not (values - np.trunc(np.nan_to_num(values)) != 0)[~np.isnan(values)].any()
        # Points below the first rows may yet group thousands.
        if is_whole or not _could_be_grouped(column):
            return _finite(Numbers(dict.fromkeys(marks if is_whole else ".", values)), codes_for_gaps)

    encoded = column.cast(pa.string()).fill_null("").combine_chunks().dictionary_encode()
    codes = encoded.indices.to_numpy()
    texts = [_unquoted(tidy(text)) for text in encoded.dictionary.to_pylist()]
    gaps = {*GAPS, *na}
    words = pa.array([None if text in gaps else text for text in texts], pa.string())
    filled = words.is_valid().to_numpy(zero_copy_only=False)
    if not filled.any():
        return Unusable("empty")
    if not is_category:
        readings = {mark: _parsed(words, mark) for mark in marks}
        strays = {mark: filled & np.isnan(numbers) for mark, numbers in readings.items()}
        if whole := {mark: readings[mark][codes] for mark in marks if not strays[mark].any()}:
            return _finite(Numbers(whole), codes_for_gaps)
        if _matching(words, _DATE)[filled].mean() > 0.8:
            return Unusable("dates or times")
        stray = min(strays.values(), key=np.count_nonzero)
        if _meant_as_numbers(words, filled, stray, np.bincount(codes)):
            return Stray(np.flatnonzero(stray[codes]))
    levels = pd.Categorical(words.to_pylist())
    return pd.Categorical.from_codes(levels.codes[codes], levels.categories)


def _could_be_grouped(column: pa.ChunkedArray) -> bool:
    return pa.types.is_string(column.type) and all(
        _matching(part.drop_null(), _pattern(",")).all() for part in (column[:_GLANCE], column)
    )


def _unquoted(text: str) -> str:
    """Quotation marks that follow a space are left in the cell."""
    return text[1:-1].strip() if len(text) > 1 and text[0] == text[-1] == '"' else text


def _finite(numbers: Numbers, codes_for_gaps: Collection[float]) -> Kind:
    readings = numbers.readings
    if len(codes_for_gaps):
        readings = {
            mark: np.where(np.isin(values, list(codes_for_gaps)), np.nan, values)
            for mark, values in readings.items()
        }
    values = next(iter(readings.values()))
    if np.isinf(values).any():
        return Stray(np.flatnonzero(np.isinf(values)))
    return Unusable("empty") if np.isnan(values).all() else Numbers(readings)


def _meant_as_numbers(words: pa.Array, filled: Array, stray: Array, counts: Array) -> bool:
    """The arrays have an entry for each distinct cell."""
    decorated = _matching(words, _DECORATED)
    is_few = filled.sum() <= min(_FEW_LEVELS, counts[filled].sum() / 2)
    # Levels such as 1, 2 and 3+ are categories. Each of them recurs, as a slip of the hand does not.
    is_other_mark = _matching(words, r"^[-+]?[\d.,]+$")
    if is_few and not is_other_mark[stray].any():
        if decorated[stray].all() and counts[stray].min() > 1:
            return False
        decorated[:] = False
    numeric = (decorated | ~stray)[filled]
    return bool(np.average(numeric, weights=counts[filled]) >= 0.5 or (not is_few and numeric.mean() > 0.5))


def why_no_category(column: pd.Categorical) -> str | None:
    counts = np.bincount(column.codes[column.codes >= 0])
    rows, levels = counts.sum(), np.count_nonzero(counts)
    if levels == 1:
        return "the same text throughout"
    if np.count_nonzero(counts == 1) > 0.8 * rows or levels > max(rows / 2, 2 * _FEW_LEVELS):
        return "names, different in most rows"
    return None


def likely_gap_code(values: Array) -> float | None:
    """An extreme value, such as -999, that many rows share and that lies far from all the others."""
    for extreme in (values.min(), values.max()):
        is_extreme = values == extreme
        if extreme == 0 or is_extreme.sum() < max(3, 0.01 * len(values)):
            continue
        others = np.unique(values[~is_extreme])
        if len(others) < 3:
            continue
        distance = np.abs(others - extreme).min()
        is_lone_negative = extreme < 0 <= others[0] and distance > 5 * np.median(np.diff(others))
        if is_lone_negative or distance > np.ptp(others) * (1 if len(others) > _FEW_LEVELS else 5):
            return float(extreme)
    return None
