"""What a sheet says of the settings of a search's runs."""

from typing import Any

from banditfw._core.messages import keyword, listing, quoted, warn
from banditfw.search.campaign import Campaign
from banditfw.search.space.named_layout import NamedLayout
from banditfw.search.space.variables import Range
from banditfw.search.trials import TrialRecord
from banditfw.studies.searches.rounding import is_as_displayed, is_rounded
from banditfw.studies.searches.variables import read_settings
from banditfw.studies.sheet import Intent, Sheet


class Settings:
    """A row needs only the variables that there were when it was asked.

    Attributes:
        records: What the study has under each row's ticket, or None.
        ages: A ticket of each row's time. A row without one is as old as its sheet.
    """

    def __init__(self, sheet: Sheet, campaign: Campaign, intent: Intent) -> None:
        layout, outcomes = campaign.problem.layout, campaign.problem.outcomes
        assert isinstance(layout, NamedLayout)
        self._sheet, self._campaign, self._layout, self._intent = sheet, campaign, layout, intent
        self.records = [None if id is None else campaign.trials.rows[id] for id in sheet.tickets]
        self._latest = max(filter(None, self.records), key=lambda x: x.id, default=None)
        age = self._latest.id if self._latest else campaign.trials.next_id
        self.ages = [id or age for id in sheet.tickets]
        self._cells, self._rounded = None, list[tuple[int, str]]()
        if not sheet.is_bare([*layout.recorded], [*outcomes.measured, *outcomes.formulas]):
            spared = {*intent.fill, *(() if None in sheet.tickets else layout.context)}
            sheet.require_columns([x for x in campaign.variables_of(age) if x not in spared])
            self._cells = [
                {**intent.fill, **x} for x in read_settings(sheet.table, layout.recorded)
            ]
        elif None in sheet.tickets or intent.as_made:
            raise sheet.table.lacks(layout.names[0])

    def made(self, row: int, *, was_run: bool) -> Any:
        """Return the setting where it is not the one asked. The context is whatever it was."""
        record = self.records[row]
        if self._cells is None:
            return record and record.made
        cells = {name: self._layout.checked(name, x) for name, x in self._cells[row].items()}
        self._require_cells(row, cells)
        if record is None:
            filled = self._latest.setting if self._latest else {}
            return {name: filled.get(name) for name in self._layout.names} | cells
        context = self._layout.context
        shown = {name: x for name, x in cells.items() if name not in context}
        made = self._as_chosen(row if was_run else None, record, shown)
        known = {name: x for name, x in record.setting.items() if name in context}
        for name in cells.keys() & context.keys():
            if name not in known or not self._is_same(name, cells[name], known[name]):
                known[name] = cells[name]
        chosen = made or record.asked or {}
        return made if chosen | known == chosen else chosen | known

    def report_roundings(self) -> None:
        if not self._rounded:
            return
        (row, example), n_more = self._rounded[0], len({row for row, _ in self._rounded}) - 1
        more = f", and settings are rounded in {n_more} more of the rows" if n_more else ""
        effect = "The study learns from the numbers on the sheet"
        if self._campaign.method != "model":
            effect = "The local rules need the exact settings, so the sheet's are only notes"
        warn(f"{self._sheet.table.place(row)}: {example}{more}. {effect}")

    def _require_cells(self, row: int, cells: dict[str, Any]) -> None:
        needed = set(self._campaign.variables_of(self.ages[row]))
        if blank := [name for name in self._layout.names if name in needed and name not in cells]:
            problem = f"{listing(blank)} {'are' if len(blank) > 1 else 'is'} empty"
            advice = f": fill it in, remove the row, or say what it was with {keyword('fill')}"
            raise ValueError(problem + advice * self._sheet.is_past)

    def _as_chosen(self, row: int | None, record: TrialRecord, shown: dict[str, Any]) -> Any:
        """Refuse variables that are more than a rounding from those asked, unless `as_made`."""
        if record.made and not self._differences(shown, record.made):
            return record.made
        if record.asked is None:
            return record.setting | shown
        if not (differences := self._differences(shown, record.asked)):
            return None if self._intent.as_made else record.made
        if self._intent.as_made:
            return record.setting | shown
        for name, asked in differences.items():
            variable = self._layout.recorded[name]
            if not (isinstance(variable, Range) and is_rounded(shown[name], asked, variable)):
                hint = f"if it was run like that, pass {keyword('as_made', True)}"
                raise ValueError(f"{_difference(record, name, asked, shown[name])}: {hint}")
        if row is None:
            return record.made
        rounded = {name: shown[name] for name in differences}
        if not record.was_run:
            name, asked = next(iter(differences.items()))
            self._rounded.append((row, _difference(record, name, asked, shown[name])))
            if self._campaign.method == "model":
                return record.setting | rounded
        self._sheet.set_aside.setdefault(row, {}).update(
            {k: f"{x:.15g}" for k, x in rounded.items()}
        )
        return record.made

    def _differences(self, shown: dict[str, Any], known: dict[str, Any]) -> dict[str, Any]:
        """Return the known value of each variable that is shown with another."""
        known = {**self._campaign.problem.retired.held, **known}
        return {x: known[x] for x, cell in shown.items() if not self._is_same(x, cell, known[x])}

    def _is_same(self, name: str, cell: Any, value: Any) -> bool:
        if isinstance(variable := self._layout.recorded[name], Range):
            return is_as_displayed(cell, value, variable)
        return bool(cell == value)


def _difference(record: TrialRecord, name: str, *values: Any) -> str:
    asked, shown = (f"{x:.12g}" if isinstance(x, float) else quoted(x) for x in values)
    return f"ticket {record.id} has {name} at {asked}, not {shown}"
