"""Columns of dates, written out or stored as numbers."""

import re

import numpy as np
import pyarrow as pa

from bayesreg._util.arrays import Array
from bayesreg.files.cells import matching

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|[-+]\d\d:?\d\d)?"
_DAY = (
    r"\d{4}[-/.] ?\d\d?[-/.] ?\d\d?\.?|\d\d?[-/.]\d\d?[-/.](\d\d|\d{4})|(19|20)\d\d-(0\d|1[012])"
    rf"|(\d\d?[- ])?{_MONTH}[- ](\d\d?,? )?\d{{2,4}}|\d{{4}}[- ]{_MONTH}([- ]\d\d?)?"
)
_DATE = rf"(?i)^(({_DAY})([ t]{_TIME})?|{_TIME})$"
_DATE_NAME = re.compile(
    r"(?<!to )\b(date|datetime|timestamp|dob|datum|fecha)\b|날짜|일자|日期|日付"
    r"| (on|at)$|^(day|week|month|when|created|updated)$"
)

# A spreadsheet counts days from the end of 1899, and Unix counts seconds or milliseconds from 1970.
_DAYS = (10_000, 60_000)  # 1927 to 2064
_RECENT_DAYS = (36_526, 49_309)  # 2000 to 2034
_YYYYMMDD = (19_000_101, 20_991_231)
_UNIX_TIMES = ((6e8, 3e9), (6e11, 3e12))  # 1989 to 2065


def are_dates(words: pa.Array) -> bool:
    return bool(matching(words.drop_null(), _DATE).mean() > 0.8)


def _within(values: Array, bounds: tuple[float, float]) -> bool:
    return bool(bounds[0] <= np.nanmin(values) and np.nanmax(values) <= bounds[1])


def are_numbered_dates(name: str, values: Array) -> bool:
    """Whether both the name and the values are those of dates, such as 45123 under SaleDate."""
    words = re.sub(r"[\W_\d]+|(?<=[a-z])(?=[A-Z])", " ", name).strip().lower()
    if _DATE_NAME.search(words):
        return any(_within(values, bounds) for bounds in (_DAYS, _YYYYMMDD, *_UNIX_TIMES))
    return words == "time" and any(_within(values, bounds) for bounds in _UNIX_TIMES)


def may_be_numbered_dates(name: str, values: Array) -> bool:
    """Whether only the values are those of recent dates in a spreadsheet. Salaries can be so too."""
    is_recent = _within(values, _RECENT_DAYS) and bool((values % 1 == 0).all())
    return is_recent and not are_numbered_dates(name, values)
