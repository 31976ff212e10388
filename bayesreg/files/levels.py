"""The levels of a column of text: whether it has any to speak of, and which spellings are one level."""

import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesreg.files.cells import narrow

FEW_LEVELS = 10
_WORD = re.compile(r"[^\W\d_]+")
_PAIRS = re.compile(r"(([a-z])[/|]?\2 ?)+")


class Spellings(NamedTuple):
    """A column with each level under its commonest spelling."""

    column: pd.Categorical
    #: The spellings that were replaced, and by what.
    replaced: dict[str, str]
    #: Sets of spellings that may or may not be one level, the commonest first. They are left apart.
    doubtful: list[list[str]]


def why_no_category(column: pd.Categorical) -> str | None:
    counts = np.bincount(column.codes[column.codes >= 0])
    rows, levels = counts.sum(), np.count_nonzero(counts)
    if levels == 1:
        return "the same text throughout"
    if np.count_nonzero(counts == 1) > 0.8 * rows or levels > max(rows / 2, 2 * FEW_LEVELS):
        return "names, different in most rows"
    return None


def _bare(level: str) -> str:
    """Without differences of spacing, of the width of letters, or of a full stop after a word."""
    text = " ".join(narrow(level).split())
    return text[:-1] if text.endswith(".") and text[-2:-1].isalpha() else text


def _are_one_level(spellings: set[str]) -> bool:
    """North, NORTH and north are. In a code or a unit, such as M and m or mW and MW, case can matter."""
    words = [word for spelling in spellings for word in _WORD.findall(spelling)]
    is_code = not any(len(word) > 2 or word.lower() in ("no", "ok") for word in words)
    is_usual = all(word in (word.lower(), word.upper(), word.capitalize()) for word in words)
    return len(spellings) == 1 or (is_usual and not is_code)


def _are_genotypes(spellings: set[str]) -> bool:
    """Such as AA, Aa and aa: pairs of one letter, in which the case is all that matters."""
    has_both_cases = any(spelling not in (spelling.lower(), spelling.upper()) for spelling in spellings)
    return has_both_cases and _PAIRS.fullmatch(min(spellings).lower()) is not None


def spellings_of(column: pd.Categorical) -> Spellings:
    groups = defaultdict(list)
    for level in column.value_counts().sort_values(ascending=False, kind="stable").index:
        groups[_bare(level).casefold()].append(level)
    replaced: dict[str, str] = {}
    doubtful = []
    for group in groups.values():
        spellings = set(map(_bare, group))
        if _are_genotypes(spellings):
            continue
        if _are_one_level(spellings):
            replaced |= dict.fromkeys(group[1:], group[0])
        else:
            doubtful.append(group)
    if replaced:
        levels = pd.Categorical([replaced.get(level, level) for level in column.categories])
        column = levels.take(column.codes, allow_fill=True)
    return Spellings(column, replaced, doubtful)
