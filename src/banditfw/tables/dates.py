"""Dates as people write them. The clock is never read, so a date needs its year."""

import contextlib
import datetime
import re
import warnings
from typing import NamedTuple

import pandas as pd

from banditfw._core.messages import keyword
from banditfw.tables.spelling import NO_VALUE, is_number
from banditfw.tables.table import Column, Table

_NUMERIC = re.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?![\d./])")
_WITH_YEAR = re.compile(r"\b(19|20)\d\d\b|\d[ -][^\W\d]{3,}\.?[ -]\d\d\b")


class _Readings(NamedTuple):
    """They differ only for a text such as 03/04/2026."""

    month_first: datetime.datetime | None
    day_first: datetime.datetime | None


def holds_dates(column: Column, *, named: bool = False) -> bool:
    """Tell whether most cells are dates. Plain numbers count only in a column that is so named."""
    texts = [text for text in column.texts[:200] if text.casefold() not in NO_VALUE]
    n_dates = sum(any(_readings(text)) for text in texts if named or not is_number(text))
    return 2 * n_dates >= len(texts) > 0


def read_dates(table: Table, column: Column) -> list[datetime.datetime | None]:
    """Return None for an empty cell. One cell that shows the order settles it for all."""
    readings = [_readings(text) for text in column.texts]
    for code, text in enumerate(column.texts):
        if not any(readings[code]) and text.casefold() not in NO_VALUE:
            raise _refusal(table, column, code, "which is not a date")
    order = _order(table, column, readings)
    for code, reading in enumerate(readings):
        if any(reading) and reading[order] is None:
            first = "day" if order else "month"
            raise _refusal(table, column, code, f"which is not a date with the {first} first")
    return [readings[code][order] for code in column.codes]


def _order(table: Table, column: Column, readings: list[_Readings]) -> bool:
    """Tell whether the day comes first, as it does wherever dates are written with points."""
    if (given := table.notation.options.day_first) is not None:
        return given
    if shown := [x.month_first is None for x in readings if any(x) and not all(x)]:
        return 2 * sum(shown) >= len(shown)
    for code, (one, other) in enumerate(readings):
        written = _NUMERIC.search(column.texts[code])
        if one and other and one != other and written and written[2] != ".":
            advice = f"pass {keyword('day_first', True)} or {keyword('day_first', False)}"
            either = f"{other.date()} or {one.date()}"
            raise _refusal(table, column, code, f"which could be {either}: {advice}")
    return True


def _refusal(table: Table, column: Column, code: int, why: str) -> ValueError:
    row = (column.codes == code).argmax()
    return table.error(row, f"{column.name} is {column.texts[code]!r}, {why}")


def _readings(text: str) -> _Readings:
    if not (written := _NUMERIC.search(text)):
        return _Readings(date := _parsed(text), date)
    first, _, second, year = written.groups()
    year = year if len(year) == 4 else f"{19 if int(year) > 68 else 20}{year}"
    spelt = (f"{year}-{int(a):02}-{int(b):02}" for a, b in ((first, second), (second, first)))
    return _Readings(*(_parsed(text.replace(written[0], day)) for day in spelt))


def _parsed(text: str) -> datetime.datetime | None:
    with contextlib.suppress(ValueError):
        return datetime.datetime.fromisoformat(text).replace(tzinfo=None)
    # pandas would take the month 13 for a day.
    if (
        is_number(text)
        or not _WITH_YEAR.search(text)
        or re.search(r"\d{4}\W(1[3-9]|[23]\d)\W", text)
    ):
        return None
    with warnings.catch_warnings(action="ignore"):  # about guessing the format
        date = pd.to_datetime(text, errors="coerce")
    return None if pd.isna(date) else date.tz_localize(None).to_pydatetime(warn=False)
