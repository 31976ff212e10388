"""Fonts for names in scripts that the figure's own font lacks, such as Korean. rcParams stay as they are."""

from collections.abc import Iterable
from functools import cache

import matplotlib as mpl
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.text import Text

__all__: list[str] = []

_REGULAR_WEIGHTS = (400, "normal", "regular")


def _has_glyph(font_file: str, character: str) -> bool:
    return get_font(font_file).get_char_index(ord(character)) != 0


def _lacking(text: str) -> list[str]:
    """Return the characters that none of the user's chosen fonts has."""
    if text.isascii():
        return []
    files = [findfont(FontProperties(family=[family])) for family in mpl.rcParams["font.family"]]
    return [each for each in text if not (each.isascii() or any(_has_glyph(file, each) for file in files))]


@cache
def _candidates() -> list[str]:
    """Return the installed families, with plain sans-serif ones, whose names are short, first."""
    regular = {
        font.name
        for font in fontManager.ttflist
        if font.style == "normal" and font.weight in _REGULAR_WEIGHTS
    }
    # A "last resort" font claims every character, and draws a box for each.
    real = [name for name in regular if "lastresort" not in name.lower().replace(" ", "")]
    return sorted(real, key=lambda name: ("Sans" not in name and "Gothic" not in name, len(name), name))


@cache
def _family_with(character: str) -> str | None:
    having = (
        name for name in _candidates() if _has_glyph(findfont(FontProperties(family=[name])), character)
    )
    return next(having, None)


def drawable(text: str) -> str:
    """Spell out what no installed font has. Boxes would all look alike, and each would bring a warning."""
    absent = [character for character in _lacking(text) if _family_with(character) is None]
    return text.translate(
        {ord(character): character.encode("unicode_escape").decode() for character in absent}
    )


def add_fallbacks(labels: Iterable[Text]) -> None:
    """Give each label, after its own fonts, those that have the rest of its characters."""
    for label in labels:
        if families := [family for family in map(_family_with, _lacking(label.get_text())) if family]:
            label.set_fontfamily(list(dict.fromkeys([*label.get_fontfamily(), *families])))
