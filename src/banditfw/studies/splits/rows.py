"""Turn a sheet's rows into the results of waves."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from banditfw._core.messages import keyword, listing, nearest, quoted, warn
from banditfw._core.types import Array
from banditfw.bandits.comparison import Cells, merged
from banditfw.bandits.splits.results import cell_of, require_size
from banditfw.bandits.splits.split_test import shares_as_used
from banditfw.studies.records import SPLIT_FIGURES
from banditfw.studies.sheet import Intent, Sheet
from banditfw.studies.splits.log import WaveSheet, date_column
from banditfw.studies.splits.waves import Days, StoredWave, added_up, wave_of_undated, waves_of_days
from banditfw.tables.dates import read_date, read_dates
from banditfw.tables.frames import as_cell
from banditfw.tables.labels import label_key, may_show
from banditfw.tables.spelling import MARKS, NO_VALUE, parse_number
from banditfw.tables.table import Column

_SHOWN_SHARE = 0.0051  # a spreadsheet may save a share as the whole percent that it shows


class WaveReader:
    """Reads a sheet with a row for each arm, in any number of waves and days.

    Rows that name their wave are all of it. Rows that have only a date are that day of it.
    Problems are recorded in the sheet's table.
    """

    def __init__(
        self, sheet: Sheet, intent: Intent, arms: list[str], waves: Mapping[int, StoredWave]
    ) -> None:
        self._sheet, self._table, self._intent = sheet, sheet.table, intent
        self._arms, self._waves = arms, waves
        self._is_log = isinstance(sheet, WaveSheet) and sheet.is_log
        sheet.require_columns(["arm", "visitors"])
        figures, labels, self._days = self._read_figures(), sheet.column("arm"), self._read_days()
        self._places: dict[int, int] = {}  # this and the next have the rows that are filled in
        self._cells: dict[int, Sequence[float]] = {}
        for row in np.flatnonzero(~np.isnan(figures).all(axis=1)).tolist():
            with self._table.reading_row(row):
                self._places[row] = place_of(labels.texts[labels.codes[row]], arms)
                self._cells[row] = cell_of(*figures[row])

    def waves(self) -> Iterator[tuple[int, int, StoredWave]]:
        """Yield each wave's ticket, its first row, and the wave as it would be once told."""
        if self._table.problems:
            return
        tickets, by_date = self._sheet.tickets, set[int]()
        if unnamed := [row for row in self._cells if tickets[row] is None]:
            by_date = self._give_tickets(unnamed)
        found = {}
        for id, rows in _grouped(self._cells, tickets).items():
            with self._table.reading_row(rows[0]):
                found[id] = rows[0], self._told(id, rows, id in by_date)
        waves = {**self._waves, **{id: wave for id, (_, wave) in found.items()}}
        for id, (row, wave) in found.items():
            # Short waves may share a day, but a long export under one ticket would count twice.
            for other in (x for x in waves if x != id and len(wave.days) > 1):
                if twice := sorted(wave.days.keys() & waves[other].days.keys()):
                    self._table.refuse(row, f"{twice[0]} is in the waves {other} and {id}")
            yield id, row, wave

    def _read_figures(self) -> Array:
        given = [name for name in SPLIT_FIGURES if self._sheet.has(name)]
        counts = [_as_counts(self._sheet.column(x)) for x in SPLIT_FIGURES[:2] if x in given]
        columns = [*counts, *map(self._sheet.column, given[len(counts) :])]
        numbers = self._sheet.numbers(columns, [*NO_VALUE])
        figures = np.full((len(self._table), len(SPLIT_FIGURES)), np.nan)
        figures[:, list(map(SPLIT_FIGURES.index, given))] = numbers
        return figures

    def _read_days(self) -> list[str]:
        table, date = self._table, self._sheet.date
        if column := date_column(table, date):
            self._sheet.dated_by, dates = [column.name], read_dates(table, column)
        else:
            day_first = table.notation.options.day_first
            dates = [read_date(keyword("date"), date, day_first)] * len(table)
        return ["" if x is None else str(x.date()) for x in dates]

    def _give_tickets(self, rows: list[int]) -> set[int]:
        """Find the waves of rows that name none, and return those that were found by date."""
        given, dated = self._intent.ticket, [row for row in rows if self._days[row]]
        if given is not None and given not in self._waves:
            raise ValueError(f"ticket {given} is unknown in this study")
        if given is not None:
            tickets = dict.fromkeys(self._days, given)
        elif not dated:
            tickets = {"": wave_of_undated(self._by_day(rows)[""], self._waves, self._table.source)}
        elif len(dated) < len(rows):
            raise ValueError(f"{self._table.place(min({*rows} - {*dated}))}: it has no date")
        else:
            tickets = waves_of_days(self._by_day(rows), self._waves)
        for row in rows:
            self._sheet.tickets[row] = tickets[self._days[row]]
        return set(tickets.values()) if dated and given is None else set()

    def _by_day(self, rows: list[int]) -> Days:
        """Return each day's cells, for all the arms that the test has now."""
        days, n_arms = {}, len(self._arms)
        for day, own in _grouped(rows, self._days).items():
            for place, same in _grouped(own, self._places).items():
                if len(same) > 1 and not self._is_log:
                    numbers = listing(map(str, self._table.row_numbers[same]))
                    problem = f"{quoted(self._arms[place])} has the rows {numbers}"
                    advice = f"add them up, or name their column of dates with {keyword('date')}"
                    raise ValueError(f"{problem}: {advice}")
            cells = Cells(*np.array([self._cells[row] for row in own], float).T)
            days[day] = merged(np.array([self._places[row] for row in own]), cells, n_arms)
        return days

    def _told(self, id: int, rows: list[int], is_by_date: bool) -> StoredWave:
        wave, days = self._waves[id], self._by_day(rows)
        shares, total = self._shares(wave, rows), added_up(days.values())
        filled = {self._places[row] for row in rows}
        for k, arm in enumerate(self._arms):
            if k >= shares.size and total.n[k]:
                raise ValueError(f"{quoted(arm)} was added only after ticket {id} was asked")
            # A log, and an export by day, have no rows for an arm without visitors.
            if (
                k < shares.size
                and shares[k]
                and k not in filled
                and not (self._is_log or is_by_date)
            ):
                advice = "tell all its arms together, with 0 for one without visitors"
                raise ValueError(f"ticket {id} has no figures for {quoted(arm)}: {advice}")
        if wave.days and days.keys() == {""} and wave.cells.agree_with(total):
            return wave._replace(shares=shares)
        days = {day: cells.at(np.s_[: shares.size]) for day, cells in days.items()}
        if is_by_date and "" not in wave.days:
            days = wave.days | days
        elif self._intent.correct and (dropped := sorted(wave.days.keys() - {"", *days})):
            warn(f"ticket {id} no longer covers {listing(dropped)}")
        require_size(added_up(days.values()))
        return wave._replace(shares=shares, days=days)

    @cached_property
    def _typed_shares(self) -> Array:
        shares = self._sheet.numbers([self._sheet.column("share")], ("",))[:, 0]
        return shares / 100 if (shares > 1).any() else shares

    def _shares(self, wave: StoredWave, rows: list[int]) -> Array:
        """Return the shares that were used: as they were asked or told, unless `as_made`."""
        if not (self._intent.as_made or self._sheet.has("share")):
            return wave.shares
        arms = self._arms[: wave.shares.size]
        places = ((self._places[row], self._typed_shares[row]) for row in rows)
        typed = {k: x for k, x in places if k < len(arms) and not np.isnan(x)}
        if self._intent.as_made:
            return shares_as_used({arms[k]: x for k, x in typed.items()}, arms)
        for k, share in typed.items():
            if min(abs(share - wave.shares[k]), abs(share - wave.asked[k])) > _SHOWN_SHARE:
                problem = f"{quoted(arms[k])} has the share {share:g}, not {wave.asked[k]:.3g}"
                raise ValueError(f"{problem}: if that was used, pass {keyword('as_made', True)}")
        return wave.shares


def place_of(text: str, arms: Sequence[str]) -> int:
    """Find an arm in any letter case, or as a spreadsheet has reformatted it."""
    if not text:
        raise ValueError("arm is empty")
    for matches in (lambda a, b: label_key(a) == label_key(b), may_show):
        if len(found := [k for k, arm in enumerate(arms) if matches(text, arm)]) == 1:
            return found[0]
    raise ValueError(f"{quoted(text)} is no arm of this test: {nearest(text, arms)}")


def _grouped(rows: Iterable[int], keys: Any) -> dict[Any, list[int]]:
    groups = defaultdict(list)
    for row in rows:
        groups[keys[row]].append(row)
    return groups


def _as_counts(column: Column) -> Column:
    """Counts are whole, so 1,020 is no fraction."""
    readings = ([parse_number(x, mark) if x else None for x in column.texts] for mark in MARKS)
    whole = [x for x in readings if all(n is None or n.is_integer() for n in x)]
    if len(whole) != 1 or column.is_typed:
        return column
    return column._replace(texts=np.array([*map(as_cell, whole[0])], object), is_typed=True)
