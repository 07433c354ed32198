"""Read a split test's table. A log of visitors becomes a row for each wave, day and arm."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from banditfw._core import checks
from banditfw._core.messages import keyword, quoted
from banditfw._core.types import Array, Indices
from banditfw.bandits.comparison import cells_of
from banditfw.studies.records import MARK_HEADING, SPLIT_FIGURES
from banditfw.studies.sheet import Sheet
from banditfw.tables.dates import dates_of_texts, holds_dates, is_date
from banditfw.tables.frames import as_cell
from banditfw.tables.options import ReadOptions
from banditfw.tables.read import name_for, table_from
from banditfw.tables.spelling import DATE_NAMES, fold, is_number
from banditfw.tables.summaries import without_last_total
from banditfw.tables.table import Column, Table, make_column

_HEADINGS = "ticket", "arm", "value", *SPLIT_FIGURES
_VALUES = "value", "conversions"  # where a log has its values
_ANSWERS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_IDS = "visitor id", "user id", "visitor", "user"
_HEAD = 5000  # rows in which to look for repeated visitors; a longer DataFrame takes a short cut
_CHANCE_REPEATS = 0.1  # ids that are cut short or made up may repeat in this share of the rows


class WaveSheet(Sheet):
    """A sheet with a row for each arm in some waves, whatever form it came in.

    Attributes:
        is_log: Whether the rows were summed up from visitors, so that an arm may have several.
    """

    def __init__(self, given: Any, options: ReadOptions, arms: list[str], date: Any) -> None:
        is_long = isinstance(given, pd.DataFrame) and len(given) > _HEAD
        head = table_from(given[:_HEAD] if is_long else given, "sheet", options, _HEADINGS, 2)
        table, values = _read_long(given, options, date) if is_long else (head, None)
        self.is_log = not table.find("visitors")
        if self.is_log:
            with table.checked():
                table = _summed_up(table, head, values, date_column(table, date))
        elif not any(x.casefold() == "total" for x in arms):
            table = without_last_total(table)
        super().__init__(table, options, date=date)


def date_column(table: Table, date: Any) -> Column | None:
    """Return the column that the user has named, or else one such as `date` or `day`."""
    if date is not None:
        return None if is_date(date) else table.column(str(date))
    named = (x for x in table.columns if fold(x.name) in DATE_NAMES and holds_dates(x))
    return next(named, None)


def _arms(table: Table) -> Column:
    if (column := table.find("arm")) is None:
        advice = f"If one of them has the arms, say which with {keyword('columns')}"
        raise ValueError(f"{table.lacks('arm')}. {advice}")
    return column


def _read_long(frame: Any, options: ReadOptions, date: Any) -> tuple[Table, Array | None]:
    """Turn only the columns that group a log's rows into text, if its values are plain numbers."""
    names = {fold(name_for(str(x).strip(), options)): x for x in frame.columns}
    name = next((x for x in _VALUES if x in names), None)
    is_log = "visitors" not in names and len(names) == frame.shape[1]
    if name and is_log and frame[names[name]].dtype.kind in "fiub":
        values = frame[names[name]].to_numpy(float, na_value=np.nan)
        wanted = {"ticket", "arm", MARK_HEADING, *DATE_NAMES, fold(str(date))}
        keys = frame[[heading for key, heading in names.items() if key in wanted]]
        table = table_from(keys, "sheet", options, _HEADINGS)
        most = checks.MAX_VALUE if name == "value" else 1
        if len(table) == values.size and (abs(values) <= most).all():
            return table, values
    return table_from(frame, "sheet", options, _HEADINGS), None


def _summed_up(table: Table, head: Table, values: Array | None, dates: Column | None) -> Table:
    """`head` has all the columns, and at least the first rows."""
    table.require_rows()
    keys = [_arms(table), *filter(None, map(table.find, ("ticket", MARK_HEADING)))]
    values = _values(table) if values is None else values
    if dates is not None:  # a time of day would make a group of every visitor
        days = ["" if x is None else str(x.date()) for x in dates_of_texts(table, dates)]
        merged = make_column(dates.name, np.array(days, object))
        keys.append(merged._replace(codes=merged.codes[dates.codes]))
    groups = keys[0].codes
    for column in keys[1:]:
        groups = pd.factorize(groups * column.texts.size + column.codes)[0]
    first = np.zeros(groups.max() + 1, int)
    first[groups[::-1]] = np.arange(groups.size)[::-1]
    _require_visitors(head, groups[: len(head)])
    cells = cells_of(groups, values, first.size)
    figures = {"visitors": cells.n, "mean": cells.mean, "sd": np.sqrt(cells.variance)}
    columns = [column.take(first) for column in keys]
    for name, x in figures.items():
        texts = np.array([*map(as_cell, x.tolist())], object)
        columns.append(make_column(name, texts)._replace(is_typed=True))
    return replace(table, columns=columns, row_numbers=table.row_numbers[first])


def _require_visitors(table: Table, groups: Indices) -> None:
    """Refuse a table whose rows are not visitors, since its intervals would be far off."""
    own, n_groups = {*_HEADINGS, *DATE_NAMES}, groups.max() + 1
    counts = (x.name for x in table.columns if fold(x.name) not in own and is_number(x.texts[0]))
    if n_groups == len(table) and (name := next(counts, None)):
        flag = keyword("columns", {name: "visitors"})
        problem = "has one row for each arm, as no log of visitors would, but no column 'visitors'"
        raise ValueError(f"{table.source} {problem}: say which that is, as in {flag}")
    if (ids := table.find(*_IDS)) and "" not in ids.texts[:_HEAD]:
        is_repeat = pd.Index(ids.codes[:_HEAD] * n_groups + groups[:_HEAD]).duplicated()
        if is_repeat.mean() > _CHANCE_REPEATS:
            problem = f"this {ids.name} has an earlier row, as many have"
            advice = "a log needs one row for each visitor"
            raise ValueError(f"{table.place(is_repeat.argmax())}: {problem}: {advice}")


def _values(table: Table) -> Array:
    if (column := table.find(*_VALUES)) is None:
        wanted = "'visitors' if it has a row for each arm, or 'value' if one for each visitor"
        advice = f"It needs {wanted}: say which that is with {keyword('columns')}"
        raise ValueError(f"{table.lacks('visitors', 'value')}. {advice}")
    if (is_empty := (column.texts == "")[column.codes]).any():
        advice = "write 0 for no conversion, or tell the wave once its outcomes are all in"
        table.refuse(is_empty, f"{column.name} is empty: {advice}")
    texts = np.array([_ANSWERS.get(x.lower(), x) for x in column.texts], object)
    values = table.numbers([column._replace(texts=texts)], skip=[""])[:, 0]
    if fold(column.name) == "conversions" and (values > 1).any():
        advice = f"if its rows are arms, say which column is 'visitors' with {keyword('columns')}"
        raise ValueError(f"{table.source} has more than one conversion in a row: {advice}")
    too_large = f"{quoted(column.name)} is over {checks.MAX_VALUE:g} in size"
    table.refuse(abs(values) > checks.MAX_VALUE, too_large)
    return values
