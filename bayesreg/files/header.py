"""Which of a file's first rows names the columns."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from bayesreg._util.text import listing
from bayesreg.files.cells import narrow, tidy

ROWS_SEARCHED = 100
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


class Header(NamedTuple):
    """A candidate. Of two, the greater is the likelier."""

    has_target: bool
    fits_the_rows: bool
    words: int
    row: int
    names: list[str]

    @property
    def merit(self) -> tuple[bool, bool]:
        return self.has_target, self.fits_the_rows


def matches(typed: str, names: Sequence[str]) -> list[str]:
    """The name as it was typed, or else those that differ from it only in the case or width of letters."""
    typed = tidy(typed)
    if typed in names:
        return [typed]
    folded = narrow(typed).casefold()
    return [name for name in names if narrow(name).casefold() == folded]


def _widths(rows: Sequence[Sequence[str]]) -> Counter[int]:
    return Counter(len(row) for row in rows if any(map(str.strip, row)))


def _commonest(widths: Counter[int]) -> int:
    return max(widths, key=widths.__getitem__, default=0)


def usual_width(rows: Sequence[Sequence[str]]) -> int:
    return _commonest(_widths(rows))


def likeliest_header(rows: Sequence[Sequence[str]], target: str) -> Header:
    """A title may mention the target too, but it has fewer names, or another width than the table."""
    candidates = [Header(False, False, 0, 0, [])]
    widths_below = _widths(rows)
    for place, row in enumerate(rows):
        names = [tidy(cell) for cell in row]
        if any(names):
            widths_below -= _widths([row])
            width = _commonest(widths_below) or len(names)
            fits = len(names) > 1 and width > 1 and abs(width - len(names)) <= 1
            words = sum(1 for name in names if name and not _NUMBER.fullmatch(name))
            candidates.append(Header(bool(matches(target, names)), fits, words, place, names))
    return max(candidates, key=lambda header: (header.merit, header.words, bool(header.names)))


def require_names(header: Header, target: str, place: str) -> None:
    if not header.names:
        raise ValueError("it is empty")
    # A year may name a column, but hardly 5.1.
    if not header.words or (_NUMBER.fullmatch(target) and not target.isdigit()):
        raise ValueError(f"{place} holds numbers, not names. Add a first line that names the columns")
    if not header.has_target:
        raise ValueError(
            f"it has no column {target!r}: {place} has {listing(header.names, 20)}. "
            "Check the name, that the file has a header, and --sep"
        )
