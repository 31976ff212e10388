"""The cells of a text file, whatever separates them. Arrow's reader does the parsing."""

import csv
import io
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from bayesreg.files.cells import Cells
from bayesreg.files.header import ROWS_SEARCHED, likeliest_header, require_names, usual_width

_SEPARATORS = ",;\t| "
_CHARACTERS_SEARCHED = 2**21
_UNCLOSED = "a quotation mark is opened and never closed"


def _text(path: Path, encoding: str) -> str:
    # Naming an encoding here would mislead: the one-byte ones read any file, and garble it.
    remedy = "Save it as CSV in UTF-8, or give --encoding with the encoding that it was saved in"
    try:
        text = path.read_text(encoding=encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise ValueError(f"it is not {encoding} text. {remedy}") from None
    except LookupError:
        raise ValueError(f"there is no text encoding called {encoding!r}") from None
    if "\0" in text:
        raise ValueError(f"it is not {encoding} text, as it has NUL characters. {remedy}")
    return text


def _single_spaced(text: str) -> str:
    return "\n".join(" ".join(line.split()) for line in text.split("\n"))


def _first_rows(text: str, separator: str) -> dict[int, list[str]]:
    """By the line on which each ends."""
    text = _single_spaced(text) if separator == " " else text
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    rows = {}
    with suppress(csv.Error):
        for row in islice(reader, ROWS_SEARCHED):
            rows[reader.line_num] = row
    return rows


def read_delimited(path: Path, target: str, encoding: str, separator: str | None) -> Cells:
    text = _text(path, encoding)
    top = "\n".join(text[:_CHARACTERS_SEARCHED].split("\n")[:ROWS_SEARCHED])
    if separator is None and top.startswith("sep=") and top[5:6] == "\n" and top[4].isascii():
        separator = top[4]
    splits = {mark: _first_rows(top, mark) for mark in separator or _SEPARATORS}
    headers = {mark: likeliest_header(list(rows.values()), target) for mark, rows in splits.items()}
    # A name may contain a separator, so the right one is that which sets the target apart.
    separator = max(headers, key=lambda mark: (headers[mark].merit, mark != " ", len(headers[mark].names)))
    header = headers[separator]
    ends = [0, *splits[separator]]
    first_line = ends[header.row] + 1
    if not header.has_target and top.split("\n")[first_line - 1].count('"') % 2:
        raise ValueError(f"line {first_line}: {_UNCLOSED}")
    require_names(header, target, f"line {first_line}")

    skipped = ends[header.row + 1]
    names = header.names
    below = list(splits[separator].values())[header.row + 1 :]
    if usual_width(below) == len(names) + 1 and any(row[-1].strip() for row in below if row):
        # R's write.table gives no name to its row labels. It quotes them, or separates by white space.
        quoted = top.split("\n")[skipped].startswith('"')
        labels = [row[0] for row in below if row]
        if (quoted or separator in " \t") and len(set(labels)) == len(labels):
            names = ["", *names]
    while not names[-1] and len(names) > usual_width(below):
        names = names[:-1]
    cells = _body(_single_spaced(text) if separator == " " else text, skipped, names, separator)
    note = f"The header is line {first_line}; what is above it was skipped."
    return cells._replace(notes=[note] if header.row else [])


def _body(text: str, skipped: int, names: list[str], separator: str) -> Cells:
    keys = [str(j) for j in range(len(names))]
    uneven: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        uneven[row.number] = row.text
        return "skip"

    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer((text if text.endswith("\n") else text + "\n").encode()),
            # Rows are numbered only on one thread.
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=2**23, skip_rows=skipped, column_names=keys
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(keys, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid as error:
        raise ValueError(f"it has no rows, or {_UNCLOSED} ({error})") from None
    lines = np.arange(len(table) + len(uneven)) + skipped + 1
    rows = {line: _evened(row, len(names), separator) for line, row in uneven.items()}
    if rows:
        mended = [dict(zip(keys, cells, strict=False)) for cells, _ in rows.values()]
        order = np.argsort(np.append(np.setdiff1d(lines, list(rows)), list(rows)))
        table = pa.concat_tables([table, pa.Table.from_pylist(mended, table.schema)]).take(order)
    if '"' in text and len(table) and text.count("\n") > lines[-1]:
        breaks = sum(pc.count_substring(column, "\n").fill_null(0).to_numpy() for column in table.columns)
        lines += np.cumsum(breaks) - breaks
        if (table.columns[-1][-1].as_py() or "").endswith("\n") and not text.rstrip().endswith('"'):
            raise ValueError(f"line {lines[-1]}: {_UNCLOSED}")
    faults = {int(lines[line - skipped - 1]): fault for line, (_, fault) in rows.items() if fault}
    return Cells(names, table.columns, lines, separator, faults=faults)


def _evened(line: str, width: int, separator: str) -> tuple[list[str], str | None]:
    """The cells of an uneven row, and its fault, unless it is blank or only has separators to spare."""
    try:
        row = next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return [line] * width, f"is broken: {_UNCLOSED}"
    if any(map(str.strip, row[width:])):
        remedy = "Give every column a name, and quote cells that contain the separator"
        return row, f"has more cells than the header's {width}. {remedy}"
    if len(row) < width and any(map(str.strip, row)):
        return row, f"has fewer cells than the header's {width}. Complete it or remove it"
    return row, None
