"""Find the dates and the batch labels of a sheet's runs."""

import datetime
from collections.abc import Collection

import numpy as np

from banditfw._core.messages import keyword, nearest, quoted, warn
from banditfw.search.trials import Label, label_of, own_column
from banditfw.studies.sheet import OWN_COLUMNS, Sheet
from banditfw.tables.dates import holds_dates, read_date, read_dates
from banditfw.tables.spelling import fold
from banditfw.tables.table import Column, Table, make_column


def dates_of(
    sheet: Sheet, names: Collection[str], is_dated: bool
) -> list[datetime.datetime | None]:
    """Return each row's date: from the column that is named, or called date, or alone holds dates.

    The last is tried only for past results, or in a study that `is_dated` already. A column among
    `names`, the study's variables and outcomes, is never taken.
    """
    table, given = sheet.table, sheet.date
    named = table.find(given) if isinstance(given, str) else None
    for_all = None if given is None or named else _one_date(table, given)
    column = named or _dates_by_name(table, names)
    if column is None and (sheet.is_past or is_dated) and given is None:
        column = _lone_dates(table, names)
        if column and not sheet.is_past:
            warn(f"{table.source}: the runs take their dates from the column {quoted(column.name)}")
    if column is None:
        return [for_all] * len(table)
    sheet.dated_by = [column.name]
    return [date or for_all for date in read_dates(table, column)]


def labels_of(table: Table, names: Collection[str]) -> list[Label | None]:
    column = table.find(own_column("batch", names))
    return [None] * len(table) if column is None else list(map(label_of, column.cells()))


def _dates_by_name(table: Table, names: Collection[str]) -> Column | None:
    column = table.find(own_column("date", names))
    if column is None or holds_dates(column, named=True):
        return column
    if any(column.texts):
        warn(f"{table.source}: {quoted(column.name)} holds no dates, so it is only a note")
    return None


def _one_date(table: Table, given: object) -> datetime.datetime | None:
    if isinstance(given, str) and not holds_dates(
        make_column("", np.array([given], object)), named=True
    ):
        hint = nearest(given, [column.name for column in table.columns])
        raise ValueError(f"{quoted(given)} is no date, and no column of {table.source}: {hint}")
    return read_date(keyword("date"), given, table.notation.options.day_first)


def _lone_dates(table: Table, names: Collection[str]) -> Column | None:
    used = set(map(fold, [*names, *OWN_COLUMNS]))
    found = [x for x in table.columns if fold(x.name) not in used and holds_dates(x)]
    if len(found) > 1:
        which = " and ".join(quoted(column.name) for column in found)
        advice = f"name the one that says when a run was made with {keyword('date')}"
        warn(f"{table.source} has dates under {which}, and none is used: {advice}")
    return found[0] if len(found) == 1 else None
