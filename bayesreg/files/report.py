"""What was done with each column of a file, in words."""

import numpy as np
import pandas as pd

from bayesreg._util.text import listing
from bayesreg.files.kinds import likely_gap_code
from bayesreg.files.table import Table

_NUMBERS_LISTED = 20


def _rows(count: int) -> str:
    return f"{count:,} row{'' if count == 1 else 's'}"


def account(table: Table) -> list[str]:
    features = table.frame.drop(columns=[table.target, table.weights], errors="ignore")
    categories = features.select_dtypes("category")
    numbers = [name for name in features if name not in categories]
    lines = list(table.notes)
    if numbers:
        lines.append(f"Numbers: {listing(numbers, _NUMBERS_LISTED)}.")
    if len(categories.columns):
        levels = (f"{name!r} ({len(column.cat.categories):,} levels)" for name, column in categories.items())
        lines.append(f"Categories: {', '.join(levels)}.")
    if table.weights:
        lines.append(f"Weights: {table.weights!r}.")
    for reason in dict.fromkeys(table.left_out.values()):
        names = [name for name, own in table.left_out.items() if own == reason]
        lines.append(f"Left out ({reason}): {listing(names, len(names))}.")
    if table.gaps:
        counts = ", ".join(f"{count:,} in {name!r}" for name, count in table.gaps.items())
        lines.append(f"Left out {_rows(table.incomplete_rows)} with a gap: {counts}.")
    if table.empty_rows:
        lines.append(f"Skipped {_rows(table.empty_rows)} with nothing in any column.")
    return lines


def suspicions(table: Table) -> list[str]:
    """One for each value that seems to stand for a gap."""
    found: dict[float, list[str]] = {}
    for name, column in table.frame.items():
        if not isinstance(column.dtype, pd.CategoricalDtype) and name != table.weights:
            values = column.to_numpy()
            if (code := likely_gap_code(values)) is not None:
                found.setdefault(code, []).append(f"{_rows(int(np.sum(values == code)))} of {name!r}")
    return [
        f"{code:.15g} fills {', '.join(places)}, far from the other values. "
        f"If it marks a gap, give --na {code:.15g}"
        for code, places in found.items()
    ]
