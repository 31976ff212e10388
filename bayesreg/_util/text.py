"""Text and HTML for people to read, in which users' names stay text."""

from __future__ import annotations

import html
import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import pandas as pd

_BIDI_CONTROLS = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


def printable(text: str) -> str:
    """Spell out the characters that a terminal or a figure would obey and not show."""
    return "".join(
        character.encode("unicode_escape").decode()
        if unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp")
        or unicodedata.bidirectional(character) in _BIDI_CONTROLS
        else character
        for character in text
    )


def composed(text: str) -> str:
    """`printable`, with letters joined to their accents and Hangul into syllables, so that widths add up."""
    return unicodedata.normalize("NFC", printable(text))


def width(text: str) -> int:
    """How many narrow letters the text is as wide as."""
    return sum(2 if unicodedata.east_asian_width(character) in ("W", "F") else 1 for character in text)


def listing(names: Sequence[str], most: int = 8) -> str:
    shown = ", ".join(repr(str(name)) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def _number(value: float) -> str:
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e7 else f"{value:.4g}"


class Report(NamedTuple):
    """A title, some lines and perhaps a table."""

    title: str
    lines: Sequence[str] = ()
    table: pd.DataFrame | None = None

    def text(self, max_rows: int | None = 40) -> str:
        parts = [printable(line) for line in (self.title, *(f"  {line}" for line in self.lines))]
        if self.table is not None and len(self.table):
            import pandas as pd

            with pd.option_context("display.unicode.east_asian_width", True):
                parts.append(self._shown(self.table).to_string(max_rows=max_rows, **self._formats()))
        return "\n".join(parts)

    def html(self) -> str:
        title, *lines = (html.escape(printable(line)) for line in (self.title, *self.lines))
        table = "" if self.table is None else self._shown(self.table).to_html(max_rows=40, **self._formats())
        # The classes stop MathJax from typesetting a name such as "$ spent, $ saved".
        body = f"<strong>{title}</strong><br>{'<br>'.join(lines)}{table}".replace("$", "<span>$</span>")
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'

    @staticmethod
    def _shown(table: pd.DataFrame) -> pd.DataFrame:
        return table.rename(index=composed).rename_axis(index=None)

    @staticmethod
    def _formats() -> dict:
        formats = {
            "ess": "{:.0f}".format,
            "r_hat": "{:.3f}".format,
            "p_positive": "{:.3f}".format,
            "p_nonzero": "{:.3f}".format,
        }
        return {"float_format": _number, "formatters": formats}


class Reportable:
    """Gives text and HTML reprs to a class that can write its `Report`."""

    def _report(self) -> Report:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self._report().text()

    def _repr_html_(self) -> str:
        return self._report().html()
