"""The settings on a sheet, and whether they are those that were asked for."""

import math
from typing import Any

from banditfw._core.messages import keyword, listing, quoted, warn
from banditfw.search.campaign import Campaign
from banditfw.search.space.named_layout import NamedLayout
from banditfw.search.space.variables import Range, log_share
from banditfw.search.trials import TrialRecord
from banditfw.studies.searches.variables import read_settings
from banditfw.studies.sheet import Intent, Sheet


class Settings:
    """The settings of a sheet's rows. A row needs only the variables that existed when asked.

    Attributes:
        records: What the study has under each row's ticket, or None.
        as_of: For each row, the ticket whose variables apply: its own, or the sheet's latest.
    """

    def __init__(self, sheet: Sheet, campaign: Campaign, intent: Intent) -> None:
        layout, outcomes = campaign.problem.layout, campaign.problem.outcomes
        assert isinstance(layout, NamedLayout)
        self._sheet, self._campaign, self._layout, self._intent = sheet, campaign, layout, intent
        self.records = [None if id is None else campaign.trials.rows[id] for id in sheet.tickets]
        self._latest = max(filter(None, self.records), key=lambda x: x.id, default=None)
        sheet_as_of = self._latest.id if self._latest else campaign.trials.next_id
        self.as_of = [id or sheet_as_of for id in sheet.tickets]
        self._cells, self._rounded = None, list[tuple[int, str]]()
        if not sheet.is_bare([*layout.recorded], [*outcomes.measured, *outcomes.formulas]):
            spared = {*intent.fill, *(() if None in sheet.tickets else layout.context)}
            sheet.require_columns(
                [x for x in campaign.variables_of(sheet_as_of) if x not in spared]
            )
            self._cells = [
                {**intent.fill, **x} for x in read_settings(sheet.table, layout.recorded)
            ]
        elif None in sheet.tickets or intent.as_made:
            raise sheet.table.lacks(layout.names[0])

    def made(self, row: int, *, was_run: bool) -> Any:
        """Return the setting that was run, or None if it is the one asked. Any context is taken."""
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
            if name not in known or not self._shows(name, cells[name], known[name]):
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
        needed = set(self._campaign.variables_of(self.as_of[row]))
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
        return {x: known[x] for x, cell in shown.items() if not self._shows(x, cell, known[x])}

    def _shows(self, name: str, cell: Any, value: Any) -> bool:
        if isinstance(variable := self._layout.recorded[name], Range):
            return is_as_displayed(cell, value, variable)
        return bool(cell == value)


def _difference(record: TrialRecord, name: str, *values: Any) -> str:
    asked, shown = (f"{x:.12g}" if isinstance(x, float) else quoted(x) for x in values)
    return f"ticket {record.id} has {name} at {asked}, not {shown}"


def is_as_displayed(shown: float, known: float, variable: Range) -> bool:
    """Tell whether a cell is the known number, shortened as a spreadsheet displays it.

    It must keep six digits, or four digits and two decimals: 334.77 does, and 335 does not.
    """
    width, error = _width(variable, known), abs(shown - known)
    if variable.step:
        return error <= 1e-14 * abs(known) + min(1e-5 * width, 1e-3 * variable.step)
    if error <= 1e-14 * abs(known) + 1e-9 * width:
        return True
    unit = 10.0 ** math.floor(math.log10(abs(known))) if known else 0.0  # of the first digit
    last_digit = max(1e-5 * unit, min(1e-3 * unit, 0.01))
    return error <= min(0.500001 * last_digit, 1e-3 * width)


def is_rounded(shown: float, known: float, variable: Range) -> bool:
    """Tell whether a cell is the known number rounded, up or down, by under 1% of the range."""
    width, error = _width(variable, known), abs(shown - known)
    if variable.step or error > 0.01 * (width or abs(known)):
        return False
    units = (step * 10.0**-digits for digits in range(-6, 16) for step in (1, 0.5, 0.25))
    return error <= 1e-5 * width or any(
        error < 0.999 * unit and math.isclose(shown / unit, round(shown / unit), abs_tol=1e-9)
        for unit in units
    )


def _width(variable: Range, known: float) -> float:
    width = variable.upper - variable.lower
    return min(width, 10 * abs(known)) if log_share(variable) else width
