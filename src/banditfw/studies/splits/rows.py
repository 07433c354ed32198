"""Turn a sheet's rows into the results of waves."""

import datetime
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from banditfw._core.messages import keyword, listing, nearest, quoted
from banditfw._core.types import Array
from banditfw.bandits.comparison import Cells, merged
from banditfw.bandits.splits.results import as_cells, cell_of
from banditfw.bandits.splits.split_test import SplitTest, ToldWave, Wave, shares_as_used
from banditfw.studies.records import SPLIT_FIGURES
from banditfw.studies.sheet import Intent, Sheet
from banditfw.studies.splits.log import WaveSheet, date_column
from banditfw.tables.dates import is_date, read_date, read_dates
from banditfw.tables.labels import label_key, may_show

_SHOWN_SHARE = 0.0051  # a spreadsheet may save a share as the whole percent that it shows


class WaveRows(NamedTuple):
    row: int  # the first
    told: ToldWave
    days: list[str]


class WaveReader:
    """The rows that are filled in. Problems are recorded in the sheet's table.

    Args:
        sheet: It has a row for each arm, in any number of waves.
        test: The test so far.
        waves: Every wave that was ever asked, by ticket.
        days: The days that each told wave has covered.
    """

    def __init__(
        self,
        sheet: Sheet,
        test: SplitTest,
        waves: Mapping[int, Wave],
        days: Mapping[int, list[str]],
    ) -> None:
        self._sheet, self._table, self._test = sheet, sheet.table, test
        self._waves, self._told_days = waves, days
        self._is_log = isinstance(sheet, WaveSheet) and sheet.is_log
        sheet.require_columns(["arm", "visitors"])
        given = [j for j, name in enumerate(SPLIT_FIGURES) if sheet.has(name)]
        columns = [sheet.column(SPLIT_FIGURES[j]) for j in given]
        figures = np.full((len(self._table), len(SPLIT_FIGURES)), np.nan)
        figures[:, given] = sheet.numbers(columns, ("", "nan", "na"))
        self._days = self._read_days()
        self._places: dict[int, int] = {}
        self._cells: dict[int, Sequence[float]] = {}
        labels = sheet.column("arm").cells()
        for row in np.flatnonzero(~np.isnan(figures).all(axis=1)).tolist():
            with self._table.reading_row(row):
                self._places[row] = _place_of(labels[row], test._arms.labels)
                self._cells[row] = cell_of(*figures[row])

    def by_wave(self, intent: Intent) -> list[WaveRows]:
        if self._table.problems:
            return []
        if unnamed := [row for row in self._cells if self._sheet.tickets[row] is None]:
            self._give_tickets(unnamed, intent.ticket)
        rows_of, found = defaultdict(list), []
        for row, ticket in enumerate(self._sheet.tickets):
            rows_of[ticket].append(row)
        for ticket, rows in rows_of.items():
            if ticket is not None and (filled := [row for row in rows if row in self._cells]):
                with self._table.reading_row(filled[0]):
                    wave = self._waves[ticket]
                    shares = self._shares(wave, filled, intent.as_made)
                    self._require_whole(wave, rows, shares)
                    told = ToldWave(wave, shares, self._cells_of(filled, len(wave._shares)))
                    days = sorted({self._days[row] for row in filled} - {""})
                    found.append(WaveRows(filled[0], told, days))
        return found

    def _read_days(self) -> list[str]:
        table, date = self._table, self._sheet.date
        dates: list[datetime.datetime | None] = [None] * len(table)
        if column := date_column(table, date):
            self._sheet.dated_by, dates = [column.name], read_dates(table, column)
        elif is_date(date):
            dates = [read_date(keyword("date"), date, table.notation.options.day_first)] * len(
                table
            )
        return ["" if x is None else str(x.date()) for x in dates]

    def _give_tickets(self, rows: list[int], ticket: int | None) -> None:
        """Find the waves of rows that name none.

        A day that was told keeps its wave. New days take the open waves in order, and the last
        wave takes the days that are left, since its shares stayed in force.
        """
        if ticket is not None and ticket not in self._waves:
            raise ValueError(f"ticket {ticket} is unknown in this study")
        free = [ticket] if ticket else [wave.id for wave in self._test.pending]
        days = {self._days[row] for row in rows}
        if "" in days:
            if len(days) > 1:
                self._table.refuse([x for x in rows if not self._days[x]], "it has no date")
                return
            tickets = {"": ticket or self._undated_wave(rows, free)}
        else:
            tickets = {day: id for id, told in self._told_days.items() for day in told}
            for id in {tickets[day] for day in days & tickets.keys()}:
                if absent := [day for day in self._told_days[id] if day not in days]:
                    raise ValueError(f"ticket {id} also covers {listing(absent)}: add those rows")
            for k, day in enumerate(sorted(days - tickets.keys())):
                if not free:
                    raise ValueError(f"no wave is open for the rows of {day}: call ask first")
                tickets[day] = free[min(k, len(free) - 1)]
        for row in rows:
            self._sheet.tickets[row] = tickets[self._days[row]]

    def _undated_wave(self, rows: list[int], free: list[int]) -> int:
        """A table that repeats a told wave is that wave, so that it does not count twice."""
        cells = self._cells_of(rows, len(self._test._arms.labels))
        for id, told in self._test._told.items():
            own = cells.at(np.s_[: told.shares.size])
            if own.n.sum() == cells.n.sum() > 0 and told.agrees_with(told._replace(cells=own)):
                return id
        if len(free) != 1:
            state = f"the waves {listing(map(str, free))} are open" if free else "no wave is open"
            advice = f"add a column 'ticket' or 'date', or pass {keyword('ticket')}"
            raise ValueError(f"{self._table.source} does not name its wave, and {state}: {advice}")
        return free[0]

    def _cells_of(self, rows: list[int], n_arms: int) -> Cells:
        labels, seen = self._test._arms.labels, dict[tuple[str, int], int]()
        for row in rows:
            place = self._places[row]
            if place >= n_arms and self._cells[row][0]:
                raise ValueError(
                    f"{quoted(labels[place])} was added only after this wave was asked"
                )
            if (
                first := seen.setdefault((self._days[row], place), row)
            ) != row and not self._is_log:
                numbers = listing(str(self._table.row_numbers[x]) for x in (first, row))
                raise ValueError(f"one wave has {quoted(labels[place])} twice, in rows {numbers}")
        cells = Cells(*np.array([self._cells[row] for row in rows], float).T)
        total = merged(np.array([self._places[row] for row in rows]), cells, len(labels))
        return as_cells(dict(enumerate(zip(*total, strict=True))), n_arms)

    def _require_whole(self, wave: Wave, rows: list[int], shares: Array) -> None:
        """Refuse a wave that is half filled in. A log has no rows for an arm without visitors."""
        filled = {self._places[row] for row in rows if row in self._cells}
        absent = [arm for k, arm in enumerate(wave._shares) if shares[k] > 0 and k not in filled]
        if absent and not self._is_log:
            advice = "tell all its arms together, with 0 for one without visitors"
            raise ValueError(f"ticket {wave.id} has no figures for {quoted(absent[0])}: {advice}")

    @cached_property
    def _typed_shares(self) -> Array:
        return self._sheet.numbers([self._sheet.column("share")], ("",))[:, 0]

    def _shares(self, wave: Wave, rows: list[int], as_made: bool) -> Array:
        """Return the shares that were used: as they were asked or told, unless `as_made`."""
        arms, told = list(wave._shares), self._test._told.get(wave.id)
        asked = np.array(list(wave._shares.values()))
        known = told.shares if told else asked
        if not as_made and not self._sheet.has("share"):
            return known
        places = ((self._places[row], self._typed_shares[row]) for row in rows)
        typed = {k: x for k, x in places if k < len(arms) and not np.isnan(x)}
        if as_made:
            return shares_as_used({arms[k]: x for k, x in typed.items()}, arms)
        for k, share in typed.items():
            if min(abs(share - known[k]), abs(share - asked[k])) > _SHOWN_SHARE:
                problem = f"{quoted(arms[k])} has the share {share:g}, not {known[k]:.3g} as asked"
                raise ValueError(f"{problem}: if that was used, pass {keyword('as_made', True)}")
        return known


def _place_of(text: str, arms: Sequence[Hashable]) -> int:
    """Find an arm in any letter case, or as a spreadsheet has reformatted it."""
    if not text:
        raise ValueError("arm is empty")
    for matches in (lambda a, b: label_key(a) == label_key(b), may_show):
        if len(found := [k for k, arm in enumerate(arms) if matches(text, str(arm))]) == 1:
            return found[0]
    raise ValueError(f"{quoted(text)} is no arm of this test: {nearest(text, arms)}")
