"""A table with one row for each round."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from banditfw._core.types import Array
from banditfw.tables.spelling import DATE_NAMES, fold, is_number
from banditfw.tables.summaries import without_summaries
from banditfw.tables.table import Column, Table

_COUNTER_NAMES = frozenset({"t", "id", "index", "round", "period", "unnamed:0"})
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0\d|1[012])[0-3]\d")


class Series(NamedTuple):
    table: Table
    columns: list[Column]
    values: Array  # in the file's order
    labels: list[Column]  # dates and names, which are not data
    newest_first: bool


def read_series(table: Table, chosen: Sequence[str] = ()) -> Series:
    """Split a table into its numbers, or the chosen columns, and its labels."""
    with table.checked():
        table.require_rows()
        return _split(without_summaries(table), chosen)


def _split(table: Table, chosen: Sequence[str]) -> Series:
    picked = [table.column(name) for name in chosen]
    labels, columns = list[Column](), list[Column]()
    for column in table.columns:
        if not any(column is choice for choice in picked):
            (labels if _is_label(table, column, leading=not columns) else columns).append(column)
    if not (columns := picked or columns):
        raise ValueError(f"{table.source} has no column of numbers")
    values = table.numbers(columns)
    orders = (_newest_first(table, column) for column in labels)
    return Series(table, columns, values, labels, next((x for x in orders if x is not None), False))


def _is_label(table: Table, column: Column, *, leading: bool) -> bool:
    name = fold(column.name)
    if name == "date" or not any(map(is_number, column.texts[:100])):
        return True
    if not leading:
        return False
    if name in DATE_NAMES or (table.has_header and name == "column1"):
        return True
    if not all(map(str.isdecimal, column.texts)):
        return False
    counts = len(table) >= 10 and set(np.diff(column.cells().astype(float))) in ({1}, {-1})
    return counts or name in _COUNTER_NAMES or all(map(_COMPACT_DATE.fullmatch, column.texts))


def _newest_first(table: Table, column: Column) -> bool | None:
    """Tell which way a label runs, if it does. Dates are read day first and month first."""
    if len(column.texts) < 2:
        return None
    if all(map(str.isdecimal, column.texts)):
        readings = [pd.Index(column.cells().astype(float))]
    else:
        readings = [_dates(column, day_first) for day_first in (False, True)]
    missing = min((dates.isna() for dates in readings), key=np.sum)
    if missing.mean() > 0.5:
        return None
    if missing.any():
        table.refuse_cells(column, column.codes[missing], "which is not a date")
        return None
    readings = [dates for dates in readings if not dates.hasnans]
    if any(dates.is_monotonic_increasing for dates in readings):
        return False
    if any(dates.is_monotonic_decreasing for dates in readings):
        return True
    if not re.search(r"\d{4}\D|\D\d{4}|\d{8}", column.texts[0]):
        return None  # without a year, months and weeks come round again
    backward = min((dates[1:] < dates[:-1] for dates in readings), key=np.sum)
    row = int((backward if backward.mean() < 0.5 else ~backward).argmax()) + 1
    table.refuse(row, f"{column.name} is out of order: sort the rows by date")
    return None


def _dates(column: Column, day_first: bool) -> Any:
    read = partial(pd.to_datetime, column.texts, errors="coerce", utc=True)
    if (dates := read(format="ISO8601")).hasnans:
        year_first = pd.Series(column.texts).str.match(r"\d{4}")
        dates = read(format="mixed").where(year_first, read(format="mixed", dayfirst=day_first))
    return dates[column.codes]
