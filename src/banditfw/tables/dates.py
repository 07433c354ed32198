"""Dates as people write them. The clock is never read, so a date needs its year."""

import datetime
import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from banditfw._core.messages import keyword
from banditfw.tables.spelling import NO_VALUE, is_number
from banditfw.tables.table import Column, Table

_NUMERIC = re.compile(r"(?<![\d:./-])(\d\d?)([ ./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)\.?(?![\d/:])")
_WITH_YEAR = re.compile(r"\b(19|20)\d\d\b|\d[ -][^\W\d]{3,}\.?[ -]\d\d\b")
_YEAR_FIRST = re.compile(r"\d{4}\W+(0?\d|1[012])\b")
_VERSION = re.compile(r"\d\.\d\d?\.\d\d|\d\d\.\d\.\d\d")
_YEARS = range(1900, 2200)


class _Readings(NamedTuple):
    """They differ only for a text such as 03/04/2026."""

    month_first: datetime.datetime | None
    day_first: datetime.datetime | None


def holds_dates(column: Column, *, named: bool = False) -> bool:
    """Tell whether most cells are dates. Numbers, and versions such as 1.2.10, need the name."""
    texts = [text for text in column.texts[:200] if text.casefold() not in NO_VALUE]
    likely = (x for x in texts if named or not (is_number(x) or _VERSION.fullmatch(x)))
    n_dates = sum(any(_readings(x)) or (named and bool(_NUMERIC.match(x))) for x in likely)
    return 2 * n_dates >= len(texts) > 0


def read_dates(table: Table, column: Column) -> list[datetime.datetime | None]:
    """Return None for an empty cell. One cell that shows the order settles it for all."""
    readings = [_readings(text) for text in column.texts]
    pairs = zip(readings, column.texts, strict=True)
    unread = [not any(x) and text.casefold() not in NO_VALUE for x, text in pairs]
    table.refuse_cells(column, np.flatnonzero(unread), "which is not a date such as 2026-03-31")
    is_day_first = _is_day_first(table, column, readings)
    dates = [x.day_first if is_day_first else x.month_first for x in readings]
    odd = [code for code, reading in enumerate(readings) if any(reading) and not dates[code]]
    first = "day" if is_day_first else "month"
    table.refuse_cells(column, odd, f"which is not a date with the {first} first")
    return [dates[code] for code in column.codes]


def _is_day_first(table: Table, column: Column, readings: list[_Readings]) -> bool:
    """It is wherever dates are written with points."""
    if (given := table.notation.options.day_first) is not None:
        return given
    if shown := [x.month_first is None for x in readings if any(x) and not all(x)]:
        return 2 * sum(shown) >= len(shown)
    for code, (one, other) in enumerate(readings):
        written = _NUMERIC.search(column.texts[code])
        if one and other and one != other and written and written[2] != ".":
            advice = f"pass {keyword('day_first', True)} or {keyword('day_first', False)}"
            either = f"{other.date()} or {one.date()}"
            problem = f"{column.name} is {column.texts[code]!r}, which could be {either}: {advice}"
            table.refuse((column.codes == code).argmax(), problem)
            break
    return True


def _readings(text: str) -> _Readings:
    text = re.sub(r"(?<=\d{4} )(\d\d?)\.(\d\d)\Z", r"\1:\2", text)  # 14.30 is a time
    if not (written := _NUMERIC.search(text)):
        return _Readings(date := _parsed(text), date)
    first, mark, second, year = written.groups()
    if len(year) == 2 and mark in "- ":  # 26-03-04 may just as well begin with its year
        return _Readings(None, None)
    year = year if len(year) == 4 else f"{19 if int(year) > 68 else 20}{year}"
    spelt = (f"{year}-{int(a):02}-{int(b):02}" for a, b in ((first, second), (second, first)))
    return _Readings(*(_parsed(text.replace(written[0], day)) for day in spelt))


def _parsed(text: str) -> datetime.datetime | None:
    try:
        date = datetime.datetime.fromisoformat(text)
    except ValueError:
        # Left to itself, pandas would guess the order of day and month in each cell anew.
        is_plain = _YEAR_FIRST.match(text) or re.search(r"[^\W\d]{3}", text)
        if is_number(text) or not (is_plain and _WITH_YEAR.search(text)):
            return None
        if pd.isna(stamp := pd.to_datetime(text, errors="coerce", format="mixed")):
            return None
        date = stamp.to_pydatetime(warn=False)
    return date.replace(tzinfo=None) if date.year in _YEARS else None
