"""What a column holds: numbers, categories, or nothing that a regression can use."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayesreg._util.arrays import Array
from bayesreg.files.cells import matching, narrow, tidy
from bayesreg.files.dates import are_dates
from bayesreg.files.levels import FEW_LEVELS
from bayesreg.files.numbers import Numbers, parsed, plain_numbers, with_leading_minus, without_unit

GAPS = ("", "NA", "NaN", "nan", "NAN", "n/a", "N/A", "#N/A", "<NA>", "?")
DATES = "dates or times"

# Such as $12, (3.5), 40% or 7 kg.
_DECORATED = r"^[-+(<>~≤≥]? ?\p{Sc}? ?-?[.,]?\d[\d., ]*[^\d\s]{0,8}$"


class Stray(NamedTuple):
    """Cells that are no numbers, in a column of numbers."""

    rows: Array


class Unusable(NamedTuple):
    reason: str


type Kind = Numbers | pd.Categorical | Stray | Unusable


def kind_of(column: pa.ChunkedArray, marks: str, na: Collection[str], is_category: bool = False) -> Kind:
    """`marks` are the decimal marks to try. Cells equal to one of `na`, as text or as numbers, are gaps."""
    if pa.types.is_temporal(column.type):
        return Unusable(DATES)
    if pa.types.is_nested(column.type) or pa.types.is_binary(column.type):
        return Unusable("neither numbers nor text")
    is_category = is_category or pa.types.is_dictionary(column.type)
    gaps = {*GAPS, *na}
    kind: Kind | None = None if is_category else plain_numbers(column, marks, gaps)
    if kind is None:
        kind = _kind_of_text(column.cast(pa.string()), marks, gaps, is_category)
    return _finite(kind, marks, na) if isinstance(kind, Numbers) else kind


def _kind_of_text(column: pa.ChunkedArray, marks: str, gaps: Collection[str], is_category: bool) -> Kind:
    encoded = column.fill_null("").combine_chunks().dictionary_encode()
    codes = encoded.indices.to_numpy()
    words = _words(encoded.dictionary, gaps)
    if words.null_count == len(words):
        return Unusable("empty")
    if not is_category and (kind := _numbers_or_dates(_in_ascii(words), codes, marks)) is not None:
        return kind
    return pd.Categorical(words.to_pylist()).take(codes)


def _is_ascii(words: pa.Array) -> bool:
    return pc.all(pc.string_is_ascii(words), min_count=0).as_py()


def _words(cells: pa.Array, gaps: Collection[str]) -> pa.Array:
    """The cells tidied, and null for a gap."""
    if not _is_ascii(cells):
        cells = pa.array(map(tidy, cells.to_pylist()), pa.string())
    words = pc.utf8_trim_whitespace(cells)
    # Quotation marks that follow a space are left in the cell.
    words = pc.replace_substring_regex(words, r'(?s)^"\s*(.*?)\s*"$', r"\1")
    return pc.if_else(pc.is_in(words, pa.array(gaps, pa.string())), None, words)


def _in_ascii(words: pa.Array) -> pa.Array:
    """With the digits, minus signs and spaces of a typesetter or an East Asian keyboard made plain."""
    if _is_ascii(words):
        return words
    words = pa.array([word and narrow(word) for word in words.to_pylist()], pa.string())
    return pc.replace_substring_regex(
        pc.replace_substring_regex(words, "^[−–]|−", "-"), "[\u2009\u202f]", " "
    )


def _numbers_or_dates(words: pa.Array, codes: Array, marks: str) -> Kind | None:
    """None for categories. `words` are the distinct cells, and row i has `words[codes[i]]`."""
    filled = words.is_valid().to_numpy(zero_copy_only=False)
    counts = np.bincount(codes)
    is_few = bool(filled.sum() <= min(FEW_LEVELS, counts[filled].sum() / 2))

    bare, unit = without_unit(words)
    if is_few and unit.isalpha():  # Levels such as 2WD and 4WD, where 2 mg and 4 mg have a space.
        return None
    # Among few levels, 2- is as likely a grade.
    signed = None if is_few else with_leading_minus(bare)
    readings = {mark: parsed(bare if signed is None else signed, mark) for mark in marks}
    strays = {mark: filled & np.isnan(numbers) for mark, numbers in readings.items()}
    if whole := {mark: readings[mark][codes] for mark in marks if not strays[mark].any()}:
        return Numbers(whole, unit.strip(), has_ledger_signs=signed is not None)
    if are_dates(words):
        return Unusable(DATES)
    stray = min(strays.values(), key=np.count_nonzero)
    if _meant_as_numbers(words, filled, stray, counts, is_few):
        return Stray(np.flatnonzero(stray[codes]))
    return None


def _meant_as_numbers(words: pa.Array, filled: Array, stray: Array, counts: Array, is_few: bool) -> bool:
    """The arrays have an entry for each distinct cell."""
    decorated = matching(words, _DECORATED)
    # Levels such as 1, 2 and 3+ are categories. Each of them recurs, as a slip of the hand does not.
    is_other_mark = matching(words, r"^[-+]?[\d.,]+$")
    if is_few and not is_other_mark[stray].any():
        if decorated[stray].all() and counts[stray].min() > 1:
            return False
        decorated[:] = False
    numeric = (decorated | ~stray)[filled]
    return bool(np.average(numeric, weights=counts[filled]) >= 0.5 or (not is_few and numeric.mean() > 0.5))


def _finite(numbers: Numbers, marks: str, na: Collection[str]) -> Kind:
    readings = numbers.readings
    if na:
        codes = np.concatenate([parsed(_in_ascii(pa.array(na, pa.string())), mark) for mark in marks])
        readings = {
            mark: np.where(np.isin(values, codes), np.nan, values) for mark, values in readings.items()
        }
    values = next(iter(readings.values()))
    if np.isinf(values).any():
        return Stray(np.flatnonzero(np.isinf(values)))
    return Unusable("empty") if np.isnan(values).all() else numbers._replace(readings=readings)
