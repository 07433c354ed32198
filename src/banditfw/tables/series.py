"""A table with one row for each round."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from banditfw._core.types import Array
from banditfw.tables.spelling import fold, is_number
from banditfw.tables.table import Column, Table

_DATE_NAMES = frozenset({"date", "datetime", "timestamp", "time", "day", "week", "month", "year"})
_COUNTER_NAMES = frozenset({"t", "id", "index", "round", "period", "unnamed:0"})


class Series(NamedTuple):
    table: Table
    columns: list[Column]
    values: Array  # in the file's order
    labels: list[Column]  # dates and names, which are not data
    newest_first: bool


def read_series(table: Table) -> Series:
    """Split a table into its numbers and its labels, and see which way its dates run."""
    if not len(table):
        raise ValueError(f"{table.source} has no rows below its header")
    is_label = [_is_label(table, j) for j in range(len(table.columns))]
    labels = [column for column, label in zip(table.columns, is_label, strict=True) if label]
    columns = [column for column, label in zip(table.columns, is_label, strict=True) if not label]
    if not columns:
        raise ValueError(f"{table.source} has no column of numbers")
    values = table.numbers(columns)
    return Series(table, columns, values, labels, bool(labels) and _newest_first(table, labels[0]))


def _is_label(table: Table, j: int) -> bool:
    column = table.columns[j]
    if not any(map(is_number, column.texts[:100])):
        return any(column.texts)  # an empty column is an error, and is reported as one
    name = fold(column.name)
    if j > 0 and name != "date":
        return False
    unnamed = table.has_header and name == "column1"
    counts = all(map(str.isdigit, column.texts))  # T may also be a ticker
    return unnamed or name in _DATE_NAMES or (name in _COUNTER_NAMES and counts)


def _newest_first(table: Table, column: Column) -> bool:
    """Read the dates day first and month first; the order is clear if either reading has one."""
    readings = [_dates(column, day_first) for day_first in (False, True)]
    missing = min((dates.isna() for dates in readings), key=np.sum)
    if missing.mean() > 0.5:
        return False
    if missing.any():
        row = int(missing.argmax())
        raise table.error(row, f"{column.name} is {column.cells()[row]!r}, which is not a date")
    readings = [dates for dates in readings if not dates.hasnans]
    if any(dates.is_monotonic_increasing for dates in readings):
        return False
    if any(dates.is_monotonic_decreasing for dates in readings):
        return True
    backward = min((dates[1:] < dates[:-1] for dates in readings), key=np.sum)
    row = int((backward if backward.mean() < 0.5 else ~backward).argmax()) + 1
    raise table.error(row, f"{column.name} is out of order: sort the rows by date")


def _dates(column: Column, day_first: bool) -> Any:
    with warnings.catch_warnings(action="ignore"):  # about guessing the format
        dates = pd.to_datetime(column.texts, errors="coerce", dayfirst=day_first, utc=True)
        if dates.isna().mean() > 0:
            dates = pd.to_datetime(
                column.texts, errors="coerce", dayfirst=day_first, utc=True, format="mixed"
            )
    return dates[column.codes]
