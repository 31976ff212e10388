"""The cells of a file, under their column names."""

import unicodedata
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from bayesreg._util.arrays import Array

# East Asian keyboards type １２ for 12. NFKC would mend that too, but it turns 10² into 102.
_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}


class Cells(NamedTuple):
    """Each row's number in the file is in `lines`. Only a text file has a `separator`."""

    names: list[str]
    columns: list[pa.ChunkedArray]
    lines: Array
    separator: str | None = None
    notes: Sequence[str] = ()
    #: What is wrong with each line that has too many cells or too few.
    faults: Mapping[int, str] = MappingProxyType({})

    def place(self, row: int) -> str:
        return f"{'line' if self.separator else 'row'} {self.lines[row]}"

    def column(self, name: str) -> pa.ChunkedArray:
        return self.columns[self.names.index(name)]

    def row(self, row: int) -> list[str]:
        values = (column[row].as_py() for column in self.columns)
        return ["" if value is None else tidy(str(value)) for value in values]

    def quoted(self, name: str, row: int) -> str:
        """One cell and its place, for a message."""
        return f"{self.place(row)}, column {name!r} has {self.row(row)[self.names.index(name)]!r:.40}"

    def take(self, rows: Array | slice) -> Cells:
        """The rows in a slice, or where a mask is true."""
        columns = [
            column[rows] if isinstance(rows, slice) else column.filter(rows) for column in self.columns
        ]
        return self._replace(columns=columns, lines=self.lines[rows])


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip()


def narrow(text: str) -> str:
    return text if text.isascii() else text.translate(_NARROW)


def matching(words: pa.Array, pattern: str) -> Array:
    return pc.match_substring_regex(words, pattern).fill_null(False).to_numpy(zero_copy_only=False)
