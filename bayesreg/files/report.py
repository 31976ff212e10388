"""What was done with each column of a file, in words."""

import shlex

import numpy as np
import pandas as pd

from bayesreg._util.arrays import Array
from bayesreg._util.text import listing
from bayesreg.files.dates import may_be_numbered_dates
from bayesreg.files.levels import FEW_LEVELS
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
    return lines


def _likely_gap_code(values: Array) -> float | None:
    """An extreme value, such as -999, that many rows share and that lies far from all the others."""
    for extreme in (values.min(), values.max()):
        is_extreme = values == extreme
        if extreme == 0 or is_extreme.sum() < max(3, 0.01 * len(values)):
            continue
        others = np.unique(values[~is_extreme])
        if len(others) < 3:
            continue
        distance = np.abs(others - extreme).min()
        is_lone_negative = extreme < 0 <= others[0] and distance > 5 * np.median(np.diff(others))
        if is_lone_negative or distance > np.ptp(others) * (1 if len(others) > FEW_LEVELS else 5):
            return float(extreme)
    return None


def suspicions(table: Table) -> list[str]:
    """One for each column of numbers that may be dates, and each value that seems to stand for a gap."""
    found = []
    places: dict[float, list[str]] = {}
    for name, column in table.frame.items():
        if isinstance(column.dtype, pd.CategoricalDtype) or name == table.weights:
            continue
        values = column.to_numpy()
        if name != table.target and may_be_numbered_dates(name, values):
            found.append(f"{name!r} may hold a spreadsheet's dates. If so, give --drop {shlex.quote(name)}")
        if (code := _likely_gap_code(values)) is not None:
            places.setdefault(code, []).append(f"{_rows(int(np.sum(values == code)))} of {name!r}")
    for code, filled in places.items():
        found.append(
            f"{code:.15g} fills {', '.join(filled)}, far from the other values. "
            f"If it marks a gap, give --na {code:.15g}"
        )
    return found
