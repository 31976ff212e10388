"""The reader for each format, chosen by the file's suffix."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from bayesreg.files.cells import Cells, tidy
from bayesreg.files.delimited import read_delimited
from bayesreg.files.workbook import read_workbook


def read_cells(path: Path, target: str, encoding: str, separator: str | None, sheet: str | None) -> Cells:
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
        return read_workbook(path, target, sheet)
    if suffix in (".parquet", ".pq"):
        return _read_parquet(path)
    return read_delimited(path, target, encoding, separator)


def _read_parquet(path: Path) -> Cells:
    from pyarrow.parquet import ParquetFile

    with path.open("rb") as file:
        try:
            table = ParquetFile(file).read()
        except pa.ArrowException as error:
            raise ValueError(f"it cannot be read as Parquet: {error}") from None
    columns = [
        column.cast(pa.string()) if column.type in (pa.large_string(), pa.string_view()) else column
        for column in table.columns
    ]
    return Cells(list(map(tidy, table.column_names)), columns, np.arange(len(table)) + 1)
