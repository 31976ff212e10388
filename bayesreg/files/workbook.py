"""The cells of the sheet that has the target, as the text that a CSV file of it would hold."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, CellError

from bayesreg._util.text import listing
from bayesreg.files.cells import Cells
from bayesreg.files.header import ROWS_SEARCHED, likeliest_header, require_names


def read_workbook(path: Path, target: str, sheet: str | None) -> Cells:
    sheets = _sheets(path, sheet)
    headers = {
        name: likeliest_header([list(map(_written, row)) for row in rows[:ROWS_SEARCHED]], target)
        for name, rows in sheets.items()
    }
    if len(found := [name for name, header in headers.items() if all(header.merit)]) > 1:
        raise ValueError(f"the sheets {listing(found)} each have a column {target!r}. Choose with --sheet")
    name = max(headers, key=lambda name: (headers[name].merit, headers[name].words))
    header = headers[name]
    require_names(header, target, f"row {header.row + 1} of sheet {name!r}")
    body = sheets[name][header.row + 1 :]
    columns = [
        pa.chunked_array([[_written(row[j]) or None for row in body]], pa.string())
        for j in range(len(header.names))
    ]
    notes = [f"Read the sheet {name!r}."] if len(sheets) > 1 else []
    notes += [f"The header is row {header.row + 1}; what is above it was skipped."] if header.row else []
    return Cells(header.names, columns, np.arange(len(body)) + header.row + 2, notes=notes)


def _sheets(path: Path, sheet: str | None) -> dict[str, list[list]]:
    with path.open("rb") as file:
        try:
            book = CalamineWorkbook.from_filelike(file)
            if sheet is not None and sheet not in book.sheet_names:
                raise ValueError(f"it has no sheet {sheet!r}, only {listing(book.sheet_names)}")
            return {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                    skip_empty_area=False, preserve_errors=True
                )
                for name in ([sheet] if sheet else book.sheet_names)
            }
        except CalamineError as error:
            raise ValueError(f"it cannot be read as a workbook: {error}") from None


def _written(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return cell.value if isinstance(cell, CellError) else str(cell)
