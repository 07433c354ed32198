"""What a sheet says of a search's runs: their outcomes, with their settings and dates."""

import datetime
import math
from collections.abc import Collection
from typing import Any

import numpy as np

from banditfw._core.messages import keyword, nearest, quoted, warn
from banditfw.search.campaign import Campaign
from banditfw.search.current import absent_context
from banditfw.search.problem.outcomes import disagreement
from banditfw.search.trials import Label, TrialRecord, label_of, own_column
from banditfw.studies.searches.settings import Settings
from banditfw.studies.searches.variables import drop_summaries
from banditfw.studies.sheet import OWN_COLUMNS, Entry, Intent, Result, Sheet
from banditfw.studies.statuses import apply_statuses
from banditfw.tables.dates import holds_dates, read_date, read_dates
from banditfw.tables.spelling import fold
from banditfw.tables.table import Column, Table, make_column
from banditfw.tables.write import as_text

UNMEASURED = "missing"
_NO_NUMBER = "", UNMEASURED, "failed"


class Runs:
    """The runs on a sheet. A row needs only the outcomes that existed when it was asked."""

    def __init__(self, sheet: Sheet, campaign: Campaign, intent: Intent) -> None:
        self._layout, self._wanted = campaign.problem.layout, campaign.problem.outcomes
        outcomes = self._wanted.measured
        names = [*self._layout.recorded, *outcomes, *self._wanted.formulas]
        if None in sheet.tickets:
            campaign.require_model("past results")
            if not sheet.is_past:  # past results have had theirs dropped already
                drop_summaries(sheet, campaign.problem.recorded)
        apply_statuses(sheet, "failed", self._wanted.essential, names)
        self._sheet, self._table, self._campaign = sheet, sheet.table, campaign
        is_dated = any(row.date for row in campaign.trials.rows.values())
        self._dates, self._labels = dates_of(sheet, names, is_dated), labels_of(self._table, names)
        self._settings = Settings(sheet, campaign, intent)
        self._records = self._settings.records
        found = {name: sheet.column(name) for name in outcomes if sheet.has(name)}
        is_late = bool(found) and all(x and x.status == "told" for x in self._records)
        if not (is_late or found.keys() & {*self._wanted.essential}):
            sheet.column(self._wanted.essential[0])
        self._warn_of_absent([name for name in outcomes if name not in found], found)
        self._typed = {name: column.cells() for name, column in found.items()}
        numbers = sheet.numbers(list(found.values()), skip=_NO_NUMBER)
        self._outcomes = [dict(zip(found, row, strict=True)) for row in numbers.tolist()]

    def entries(self) -> list[Entry]:
        batches = {record.batch for record in self._records if record}
        shared = batches.pop() if len(batches) == 1 else None
        entries, filled_in = [], self._filled_in()
        begun = {row for cells in self._typed.values() for row, text in enumerate(cells) if text}
        for row, record in enumerate(self._records):
            with self._table.reading_row(row):
                if row in filled_in:
                    batch = shared if (label := self._labels[row]) is None else label
                    result = self._result(row, record)
                    entries.append(
                        Entry(self._sheet.tickets[row], row, filled_in[row], result, batch)
                    )
                elif record and self._settings.made(row, was_run=False) != record.made:
                    begun.add(row)
        if not self._table.problems:
            self._check_formulas(entries)
            self._settings.report_roundings()
        begun |= {row for row, record in enumerate(self._records) if record is None}
        self._sheet.unfinished = sorted(begun - filled_in.keys())
        return entries

    def _result(self, row: int, record: TrialRecord | None) -> Result:
        made = self._settings.made(row, was_run=True)
        outcomes = self._outcomes_of(row, record)
        if (status := self._wanted.status_of(outcomes)) == "told":
            self._require_limited(row, record)
            self._require_context(made or (record and record.asked))
        return Result(status, outcomes, made, self._dates[row] or (record.date if record else None))

    def _filled_in(self) -> dict[int, str]:
        """Return the rows that bring a result, each with its first cell as typed.

        A row brings one if a goal has a number or says `failed`. With only `missing` under its
        goals, it is still pending. A ticket that was told before may bring any outcome.
        """
        essential, found = self._wanted.essential, dict[int, str]()
        for name in (name for name in essential if name in self._typed):
            for row, text in enumerate(self._typed[name]):
                if text and fold(text) != UNMEASURED:
                    found.setdefault(row, text)
                elif text and len(essential) == 1:
                    self._table.refuse(
                        row, f"{name} is {text!r}, which is not a number or 'failed'"
                    )
        for row, record in enumerate(self._records):
            late = (x for x, number in self._outcomes[row].items() if not math.isnan(number))
            if record and record.status == "told" and (first := next(late, None)):
                found.setdefault(row, self._typed[first][row])
        return dict(sorted(found.items()))

    def _check_formulas(self, entries: list[Entry]) -> None:
        """Warn if a column under a formula's name disagrees with the formula."""
        for name in self._wanted.formulas:
            if (column := self._table.find(name, as_text(name))) is None:
                continue
            figures = self._sheet.numbers([column], skip=_NO_NUMBER)[:, 0]
            for _, row, _, result, _ in entries:
                setting = result.made or getattr(self._records[row], "asked", {})
                if clash := disagreement(
                    self._wanted, setting, result.outcomes | {name: figures[row]}
                ):
                    warn(f"{self._table.place(row)}: {clash}. The formula stands")
                    break

    def _warn_of_absent(self, absent: list[str], found: Collection[str]) -> None:
        own = (*OWN_COLUMNS, "batch", *self._sheet.dated_by)
        known = {
            fold(name) for name in (*own, *self._layout.recorded, *self._wanted.formulas, *found)
        }
        spare = ", ".join(x.name for x in self._table.columns if fold(x.name) not in known)
        for name in absent:
            if spare and name not in self._wanted.limited:
                warn(f"{self._table.source} has no column {quoted(name)}; unused: {spare}")

    def _require_context(self, setting: Any) -> None:
        if name := absent_context(self._campaign.problem, setting):
            raise ValueError(f"{name} is empty: say what the context was")

    def _outcomes_of(self, row: int, record: TrialRecord | None) -> dict[str, float]:
        """Return a row's outcomes. An empty cell keeps what was told before."""
        before = record.outcomes if record else {}
        typed = self._typed
        kept = {name: x for name, x in before.items() if name not in typed or not typed[name][row]}
        return kept | {name: x for name, x in self._outcomes[row].items() if not math.isnan(x)}

    def _require_limited(self, row: int, record: TrialRecord | None) -> None:
        for name in self._campaign.limited_outcomes(self._settings.as_of[row]):
            if record and name in record.outcomes:
                continue
            if name not in self._typed:
                raise ValueError(f"there is no column {quoted(name)}, an outcome with a limit")
            if record and record.status == "pending" and not self._typed[name][row]:
                raise ValueError(f"{name} is empty: give it, or write {UNMEASURED}")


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
