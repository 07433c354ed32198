"""What a sheet says of a search's runs: their settings and their outcomes."""

import math
from collections.abc import Collection
from typing import Any

from banditfw._core.messages import keyword, quoted, warn
from banditfw.search.campaign import Campaign
from banditfw.search.context import absent_context
from banditfw.search.readings import disagreement
from banditfw.search.space.named_layout import NamedLayout
from banditfw.search.space.variables import Range, log_share
from banditfw.search.trials import TrialRecord
from banditfw.studies.searches.times import dates_of, labels_of
from banditfw.studies.searches.variables import read_settings
from banditfw.studies.sheet import OWN_COLUMNS, Entry, Result, Sheet
from banditfw.tables.spelling import fold
from banditfw.tables.write import as_text

UNMEASURED = "missing"
_NO_NUMBER = "", UNMEASURED, "failed"


class Runs:
    """A row needs only the variables and the outcomes that there were when it was asked."""

    def __init__(self, sheet: Sheet, campaign: Campaign) -> None:
        self._sheet, self._table, self._campaign = sheet, sheet.table, campaign
        layout, self._wanted = campaign.problem.layout, campaign.problem.outcomes
        assert isinstance(layout, NamedLayout)
        self._layout, trials = layout, campaign.trials
        self._records = [None if id is None else trials.rows[id] for id in sheet.tickets]
        # A row without a ticket is as old as the sheet that it was added to.
        self._latest = max(filter(None, self._records), key=lambda x: x.id, default=None)
        age = self._latest.id if self._latest else trials.next_id
        self._ids = [id or age for id in sheet.tickets]
        if None in sheet.tickets:
            campaign.require_model("past results")
        outcomes = self._wanted.measured
        names = [*layout.recorded, *outcomes, *self._wanted.formulas]
        is_dated = any(row.date for row in campaign.trials.rows.values())
        self._dates, self._labels = dates_of(sheet, names, is_dated), labels_of(self._table, names)
        self._settings = None
        if not sheet.is_bare([*layout.recorded], [*outcomes, *self._wanted.formulas]):
            for name in campaign.variables_of(age):
                if name not in layout.context or None in sheet.tickets:
                    sheet.column(name)
            self._settings = read_settings(self._table, layout.recorded)
        found = {name: c for name in outcomes if (c := self._table.find(name, as_text(name)))}
        is_late = bool(found) and all(x and x.status == "told" for x in self._records)
        if not (is_late or found.keys() & {*self._wanted.essential}):
            sheet.column(self._wanted.essential[0])
        self._warn_of_absent([name for name in outcomes if name not in found], found)
        self._typed = {name: column.cells() for name, column in found.items()}
        numbers = sheet.numbers(list(found.values()), skip=_NO_NUMBER)
        self._outcomes = [dict(zip(found, row, strict=True)) for row in numbers.tolist()]

    def entries(self, *, as_made: bool) -> list[Entry]:
        made = [self._made(row, record, as_made) for row, record in enumerate(self._records)]
        batches = {record.batch for record in self._records if record}
        shared = batches.pop() if len(batches) == 1 else None
        entries = []
        for row, typed in self._filled_in().items():
            record, label = self._records[row], self._labels[row]
            outcomes = self._outcomes_of(row, record)
            if (status := self._wanted.status_of(outcomes)) == "told":
                self._require_limited(row, record)
                self._require_context(row, made[row] or (record and record.asked))
            date = self._dates[row] or (record.date if record else None)
            result, batch = (
                Result(status, outcomes, made[row], date),
                shared if label is None else label,
            )
            entries.append(Entry(self._sheet.tickets[row], row, typed, result, batch))
        self._check_formulas(entries)
        valued = {entry.row for entry in entries}
        begun = {row for cells in self._typed.values() for row, text in enumerate(cells) if text}
        begun |= {row for row, record in enumerate(self._records) if record is None}
        self._sheet.unfinished = sorted(begun - valued)
        return entries

    def _filled_in(self) -> dict[int, str]:
        """Return the first text of each row with a goal's reading, or with word that it failed.

        Of several goals, a row may give some. One that gives none but `missing` is still to come.
        A ticket that was told may bring any outcome.
        """
        essential, found = self._wanted.essential, dict[int, str]()
        skipped = [UNMEASURED] if len(essential) > 1 else []
        for name in (name for name in essential if name in self._typed):
            for entry in self._sheet.entries("failed", name, skipped):
                if fold(entry.typed) not in skipped:
                    found.setdefault(entry.row, entry.typed)
        for row, record in enumerate(self._records):
            late = (x for x, number in self._outcomes[row].items() if not math.isnan(number))
            if record and record.status == "told" and (first := next(late, None)):
                found.setdefault(row, self._typed[first][row])
        return dict(sorted(found.items()))

    def _check_formulas(self, entries: list[Entry]) -> None:
        """A column under a formula's name may have last year's prices, or show up a slip."""
        for name in self._wanted.formulas:
            if (column := self._table.find(name, as_text(name))) is None:
                continue
            figures = self._sheet.numbers([column], skip=_NO_NUMBER)[:, 0]
            for _, row, _, result, _ in entries:
                setting = result.made or getattr(self._records[row], "asked", {})
                if clash := disagreement(
                    self._wanted, setting, result.outcomes | {name: figures[row]}
                ):
                    warn(f"{self._table.error(row, clash)}. The formula stands")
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

    def _made(self, row: int, record: TrialRecord | None, as_made: bool) -> Any:
        """Return the setting where it is not the one asked. The context is whatever it was."""
        made = self._as_chosen(row, record, as_made)
        if record is None or self._settings is None:
            return made
        context = self._layout.context
        known = {name: x for name, x in record.setting.items() if name in context}
        for name, cell in self._settings[row].items():
            if name in context and (name not in known or self._differs(name, cell, known[name])):
                known[name] = self._layout.checked(name, cell)
        chosen = made or record.asked or {}
        return made if chosen | known == chosen else chosen | known

    def _as_chosen(self, row: int, record: TrialRecord | None, as_made: bool) -> Any:
        """Refuse variables that differ from what was asked, unless they are `as_made`."""
        if self._settings is None:
            if record is None or as_made:
                raise self._table.lacks(self._layout.names[0])
            return record and record.made
        shown = {name: self._layout.checked(name, x) for name, x in self._settings[row].items()}
        needed = set(self._campaign.variables_of(self._ids[row])) - self._layout.context.keys()
        if blank := [name for name in self._layout.names if name in needed and name not in shown]:
            raise self._table.error(row, f"{blank[0]} is empty")
        if record is None:
            filled = self._latest.setting if self._latest else {}
            return {name: filled.get(name) for name in self._layout.names} | shown
        shown = {name: x for name, x in shown.items() if name not in self._layout.context}
        if record.made and not self._difference(shown, record.made, rounded=False):
            return record.made
        is_altered = record.asked and self._difference(shown, record.asked, rounded=False)
        if record.asked is None or (as_made and is_altered):
            return record.setting | shown
        if difference := self._difference(shown, record.asked, rounded=True):
            hint = f"if it was run like that, pass {keyword('as_made', True)}"
            raise self._table.error(row, f"ticket {record.id} has {difference}: {hint}")
        return None if as_made else record.made

    def _require_context(self, row: int, setting: Any) -> None:
        if name := absent_context(self._campaign.problem, setting):
            raise self._table.error(row, f"{name} is empty: say what the context was")

    def _outcomes_of(self, row: int, record: TrialRecord | None) -> dict[str, float]:
        """An empty cell leaves what was told before."""
        before, typed = record.outcomes if record else {}, self._typed
        kept = {name: x for name, x in before.items() if name not in typed or not typed[name][row]}
        return kept | {name: x for name, x in self._outcomes[row].items() if not math.isnan(x)}

    def _require_limited(self, row: int, record: TrialRecord | None) -> None:
        for name in self._campaign.limited_outcomes(self._ids[row]):
            if record and name in record.outcomes:
                continue
            if name not in self._typed:
                problem = f"has no column {quoted(name)}, an outcome with a limit"
                raise ValueError(f"{self._table.source} {problem}")
            if record and record.status == "pending" and not self._typed[name][row]:
                raise self._table.error(row, f"{name} is empty: give it, or write {UNMEASURED}")

    def _difference(
        self, shown: dict[str, Any], known: dict[str, Any], *, rounded: bool
    ) -> str | None:
        for name, cell in shown.items():
            value = known[name] if name in known else self._campaign.problem.retired.held[name]
            if self._differs(name, cell, value, rounded):
                if isinstance(self._layout.recorded[name], Range):
                    return f"{name} at {value:.12g}, not {cell:.12g}"
                return f"{name} at {quoted(value)}, not {quoted(cell)}"
        return None

    def _differs(self, name: str, cell: Any, value: Any, rounded: bool = False) -> bool:
        if isinstance(variable := self._layout.recorded[name], Range):
            return not _is_same(cell, value, variable, rounded)
        return bool(cell != value)


def _is_same(shown: float, known: float, variable: Range, rounded: bool) -> bool:
    """Spreadsheets save the digits that they show, so allow a rounding that is small."""
    width, error = variable.upper - variable.lower, abs(shown - known)
    if log_share(variable):
        width = min(width, 10 * abs(known))
    if error <= 1e-14 * abs(known) + min(1e-5 * width, 1e-3 * (variable.step or math.inf)):
        return True
    near = rounded and not variable.step and error <= 0.01 * (width or abs(known))
    return near and any(shown == round(known, digits) for digits in range(16))
