"""The one reader of dates, for sheets and for Python's values alike."""

import datetime
import re
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from banditfw._core.messages import keyword, quoted
from banditfw.tables.spelling import NO_VALUE, is_blank, is_number

if TYPE_CHECKING:
    from banditfw.tables.table import Column, Table

_NUMERIC = re.compile(r"(?<![\d:./-])(\d\d?)([ ./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)\.?(?![\d/:])")
_WITH_YEAR = re.compile(r"\b(19|20)\d\d\b|\d[ -][^\W\d]{3,}\.?[ -]\d\d\b")
_YEAR_FIRST = re.compile(r"\d{4}\W+(0?\d|1[012])\b")
_VERSION = re.compile(r"\d\.\d\d?\.\d\d|\d\d\.\d\.\d\d")
_DATE_SHAPE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?([./-])\d\d?\1\d{4}\b")  # a real day or not
_YEARS = range(1900, 2200)

Date = datetime.datetime | None


class DateReadings(NamedTuple):
    """A text's two possible dates, which differ only for one such as 03/04/2026."""

    month_first: Date
    day_first: Date


def is_date(given: Any) -> bool:
    """Tell whether a value is meant as a date. A number, or a version such as 1.2.10, is not."""
    if not isinstance(given, str):
        return isinstance(given, datetime.date | np.datetime64)
    if is_number(given) or _VERSION.fullmatch(given):
        return False
    return bool(_DATE_SHAPE.match(given)) or any(date_readings(given.strip()))


def holds_dates(column: "Column", *, named: bool = False) -> bool:
    """Tell whether most cells are dates. In a column that is `named` so, a number may be one."""
    texts = [text for text in column.texts[:200] if text.casefold() not in NO_VALUE]
    found = (any(date_readings(x)) or _NUMERIC.match(x) if named else is_date(x) for x in texts)
    return 2 * sum(map(bool, found)) >= len(texts) > 0


def read_dates(table: "Table", column: "Column") -> list[Date]:
    """Return None for an empty cell."""
    dates = dates_of_texts(table, column)
    return [dates[code] for code in column.codes]


def dates_of_texts(table: "Table", column: "Column") -> list[Date]:
    """Return a date for each of the column's distinct texts."""
    advice = f"pass {keyword('day_first', True)} or {keyword('day_first', False)}"
    dates, faults = _read([*column.texts], table.notation.options.day_first, advice)
    for fault, codes in faults.items():
        table.refuse_cells(column, codes, fault)
    return dates


def dates_of_values(name: str, values: Sequence[Any], day_first: bool | None = None) -> list[Date]:
    """Read texts as the cells of one column. Dates and times stay as they are, less any zone."""
    texts = list(dict.fromkeys(x.strip() for x in values if isinstance(x, str)))
    dates, faults = _read(texts, day_first, "write the one that you mean in that form")
    for fault, codes in faults.items():
        raise ValueError(f"{name} is {quoted(texts[codes[0]])}, {fault}")
    by_text = dict(zip(texts, dates, strict=True))
    return [by_text[x.strip()] if isinstance(x, str) else _as_date(name, x) for x in values]


def read_date(name: str, value: Any, day_first: bool | None = None) -> Date:
    return None if value is None else dates_of_values(name, [value], day_first)[0]


def _as_date(name: str, given: Any) -> Date:
    if is_blank(given):
        return None
    date = given.astype("datetime64[us]").item() if isinstance(given, np.datetime64) else given
    if not isinstance(date, datetime.date):
        wanted = "a date, or a text such as '2026-03-31'"
        raise ValueError(f"{name} must be {wanted}, not {quoted(given)}")
    return datetime.datetime.fromisoformat(date.isoformat()).replace(tzinfo=None)


def _read(
    texts: Sequence[str], day_first: bool | None, advice: str
) -> tuple[list[Date], dict[str, list[int]]]:
    """Return the dates on the writer's own clock, and the places of the texts with each fault.

    One text that shows the order of day and month settles it for all with the same separator.
    Failing that, dates with points have the day first, and any other ambiguous one is a fault.
    """
    readings = list(map(date_readings, texts))
    separators = [written[2] if (written := _NUMERIC.search(x)) else "" for x in texts]
    votes: Counter[str] = Counter()  # for the day first, less those for the month first
    for separator, reading in zip(separators, readings, strict=True):
        if any(reading) and not all(reading):
            votes[separator] += 1 if reading.day_first else -1
    dates: list[Date] = []
    faults: dict[str, list[int]] = {}
    has_asked = False
    for k, (text, separator, reading) in enumerate(zip(texts, separators, readings, strict=True)):
        is_day_first = votes[separator] >= 0 if day_first is None else day_first
        is_settled = day_first is not None or separator in votes or separator == "."
        one, other = reading
        date = other if is_day_first else one
        dates.append(date and date.replace(tzinfo=None))
        if not any(reading) and text.casefold() not in NO_VALUE:
            faults.setdefault("which is not a date such as 2026-03-31", []).append(k)
        elif any(reading) and not date:
            first = "day" if is_day_first else "month"
            faults.setdefault(f"which is not a date with the {first} first", []).append(k)
        elif one and other and one != other and not (is_settled or has_asked):
            faults[f"which could be {other.date()} or {one.date()}: {advice}"] = [k]
            has_asked = True
    return dates, faults


def date_readings(text: str, *, guess: bool = False) -> DateReadings:
    """Return the dates that a text may mean.

    Without `guess`, a text needs a plain year between 1900 and 2199. The clock is never read.
    """
    text = re.sub(r"(?<=\d{4} )(\d\d?)\.(\d\d)\Z", r"\1:\2", text)  # 14.30 is a time
    if not (written := _NUMERIC.search(text)):
        return DateReadings(date := _parsed(text, guess), date)
    first, mark, second, year = written.groups()
    if len(year) == 2 and mark in "- " and not guess:  # 26-03-04 may begin with its year
        return DateReadings(None, None)
    year = year if len(year) == 4 else f"{19 if int(year) > 68 else 20}{year}"
    spelt = (f"{year}-{int(a):02}-{int(b):02}" for a, b in ((first, second), (second, first)))
    return DateReadings(*(_parsed(text.replace(written[0], day), guess) for day in spelt))


def _parsed(text: str, guess: bool) -> Date:
    try:
        date = datetime.datetime.fromisoformat(text)
    except ValueError:
        import pandas as pd  # a search without dates starts sooner without it

        # Left to itself, pandas would guess the order of day and month in each cell anew.
        is_plain = _YEAR_FIRST.match(text) or re.search(r"[^\W\d]{3}", text)
        if not guess and (is_number(text) or not (is_plain and _WITH_YEAR.search(text))):
            return None
        if pd.isna(stamp := pd.to_datetime(text, errors="coerce", format="mixed")):
            return None
        date = stamp.to_pydatetime(warn=False)
    return date if guess or date.year in _YEARS else None
