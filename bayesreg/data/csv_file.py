"""A CSV file as numbers, or a message that names what is wrong with it and the option that fixes it."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayesreg._util.text import listing

_UNCLOSED = "a quotation mark is opened and never closed"
_TRUTH = {"true": "1", "false": "0"}
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}")


class Table(NamedTuple):
    X: pd.DataFrame
    y: pd.Series
    empty_rows: int


def _text(path: Path, encoding: str) -> str:
    remedy = "Save it as CSV in UTF-8, or give --encoding, such as cp1252 or utf-16"
    try:
        text = path.read_text(encoding=encoding).removeprefix("\ufeff")
    except UnicodeError:
        raise ValueError(f"it is not {encoding} text. {remedy}") from None
    except LookupError:
        raise ValueError(f"there is no text encoding called {encoding!r}") from None
    if "\0" in text:
        raise ValueError(f"it is not {encoding} text. {remedy}")
    if not text.strip():
        raise ValueError("it is empty")
    return text


def _header(text: str, separator: str | None, target: str) -> tuple[list[str], str, int]:
    """The column names, the separator, and the number of lines up to the end of the header."""
    found = re.search(r'^.*[^\s,;"].*$', text, re.MULTILINE)
    start = found.start() if found else 0
    lines = io.StringIO(text)
    blank = text.count("\n", 0, start)
    splits = []
    for candidate in separator or ",;\t":
        lines.seek(start)
        reader = csv.reader(lines, delimiter=candidate, skipinitialspace=True)
        with suppress(csv.Error):
            names = [name.strip() or f"Unnamed: {j}" for j, name in enumerate(next(reader))]
            splits.append((names, candidate, blank + reader.line_num))
    # A name may contain one of the other separators, so the right one is that which sets the target apart.
    best = max(splits, key=lambda split: (target in split[0], len(split[0])), default=None)
    if best and target in best[0]:
        return best
    if found and found.group().count('"') % 2:
        raise ValueError(f"line {blank + 1}: {_UNCLOSED}")
    raise ValueError(
        f"line {blank + 1} must be the header, with the column {target!r}, but has "
        f"{listing(best[0] if best else [], 20)}. "
        "Remove any title above the header, or check --target and --sep"
    )


def _cells(text: str, width: int, skip: int, **options: object) -> pd.DataFrame:
    """Indexed by line number. One spare column takes a trailing separator, or shows an overlong row."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", pd.errors.ParserWarning)
            cells = pd.read_csv(
                io.StringIO(text.split("\n", skip)[-1] if text.count("\n") >= skip else ""),
                names=range(width + 1),
                index_col=False,
                skip_blank_lines=False,
                skipinitialspace=True,
                keep_default_na=False,
                na_values=[""],
                low_memory=False,
                **options,
            )
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        found = re.search(r"line (\d+)", str(error))
        if "EOF" in str(error):
            raise ValueError(_UNCLOSED) from None
        raise ValueError(_overlong(skip + (int(found.group(1)) if found else 1), width)) from None
    cells.index += skip + 1
    if (extra := cells.pop(width).notna()).any():
        raise ValueError(_overlong(extra.idxmax(), width))
    return cells


def _overlong(line: object, width: int) -> str:
    return (
        f"line {line} has more cells than the header's {width}. Give every column a name, row labels too, "
        "and quote numbers that contain the separator"
    )


def _numbers(cells: pd.Series, name: str, decimal: str, droppable: bool) -> pd.Series:
    numbers = cells
    if cells.dtype.kind not in "biuf":
        words = cells.astype(str).str.strip().str.lower().replace(_TRUTH).str.replace("−", "-")
        # With a decimal comma, a point may group thousands, so it must not pass as a decimal point.
        words = words.str.translate(str.maketrans(",.", ".,")) if decimal == "," else words
        numbers = pd.to_numeric(words, errors="coerce")
    numbers = numbers.astype(float)
    if (bad := ~np.isfinite(numbers)).any():
        line = bad.idxmax()
        value = cells[line]
        place = f"line {line}, column {name!r}"
        drop = f", or leave the column out with --drop {name!r}" * droppable
        if pd.isna(value):
            raise ValueError(f"{place} is empty. Fill it in or remove the row{drop}")
        other = "." if decimal == "," else ","
        if re.fullmatch(rf"[-+]?\d*\{other}\d+([eE][-+]?\d+)?", str(value).strip()):
            raise ValueError(
                f"{place} has {value!r}. If {other!r} is the decimal mark, give --decimal {other!r}; "
                "if it groups thousands, remove it"
            )
        raise ValueError(f"{place} has {str(value)!r:.40}, not a finite number. Correct it{drop}")
    return numbers


def _could_be_thousands(numbers: pd.Series) -> bool:
    fractional = numbers[numbers % 1 != 0]
    return bool(fractional.abs().between(1, 1000).all() and (fractional.round(3) == fractional).all())


def _refuse_grouped_thousands(cells: pd.DataFrame, names: Sequence[str], separator: str) -> None:
    """Semicolon files come from locales in which 1.234 is a thousand and more.

    Others may, but we doubt them only where a column also has numbers with no point.
    """
    words = cells.stack().dropna().str.strip()
    has_point = words.str.contains(".", regex=False)
    dotted = words[has_point]
    mixed = (has_point.groupby(level=1).nunique() > 1).any()
    if len(dotted) and (separator == ";" or mixed) and dotted.str.fullmatch(_GROUPED).all():
        line, column = dotted.index[0]
        raise ValueError(
            f"line {line}, column {names[column]!r} has {dotted.iloc[0]!r}. If '.' is the decimal mark, "
            "give --decimal '.'; if it groups thousands, remove it"
        )


def read_table(
    path: Path, target: str, drop: Sequence[str], decimal: str | None, encoding: str, separator: str | None
) -> Table:
    text = _text(path, encoding)
    names, separator, skip = _header(text, separator, target)
    dropped = [part.strip() for item in drop for part in ([item] if item in names else item.split(","))]
    if unknown := [name for name in dropped if name not in names or name == target]:
        features = [name for name in names if name != target]
        raise ValueError(f"cannot drop {listing(unknown)}: the features are {listing(features, 20)}")
    if repeated := [name for name, count in Counter(names).items() if count > 1 and name not in dropped]:
        raise ValueError(f"more than one column is called {listing(repeated)}. Rename one")
    cells = _cells(text, len(names), skip, sep=separator, decimal=decimal or ".")
    empty = cells.isna().all(axis=1)
    if empty.all():
        raise ValueError("it has a header but no rows")
    columns = {}
    used = []
    for j, name in enumerate(names):
        unnamed = re.fullmatch(r"Unnamed: \d+", name)
        if name in dropped or (unnamed and cells[j].isna().all()):
            continue
        if unnamed:
            raise ValueError(
                f"column {j + 1} has no name. If it holds row labels, use --drop {name!r}; else name it"
            )
        columns[name] = _numbers(cells[j][~empty], name, decimal or ".", name != target)
        used.append(j)
    doubtful = separator != "," and decimal is None and re.search(r"\.\d{3}", text)
    if doubtful and all(map(_could_be_thousands, columns.values())):
        words = _cells(text, len(names), skip, sep=separator, dtype=str)[used]
        _refuse_grouped_thousands(words, names, separator)
    y = columns.pop(target)
    if not columns:
        raise ValueError(f"it has no column besides {target!r} to predict from")
    return Table(pd.DataFrame(columns), y, int(empty[: y.index[-1] - skip].sum()))
