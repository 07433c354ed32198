"""What a sheet says of an optimisation's runs besides their values: settings and other outcomes."""

import math
from typing import Any

from banditfw._core.messages import quoted, warn
from banditfw.studies.records import StoredTicket
from banditfw.studies.sheet import OWN_COLUMNS, Entry, Sheet
from banditfw.studies.variables import Description, read_settings
from banditfw.tables.spelling import fold
from banditfw.tables.write import as_text

UNMEASURED = "missing"


class Runs:
    """`limited` are the outcomes that a run must give."""

    def __init__(
        self, sheet: Sheet, variables: list[Description], outcomes: list[str], limited: list[str]
    ) -> None:
        self._table, self._variables, self._limited = sheet.table, variables, limited
        self._names = [variable["name"] for variable in variables]
        columns = sheet.described_by(self._names, besides=outcomes)
        self._settings = read_settings(sheet.table, columns, variables) if columns else None
        found = {name: c for name in outcomes if (c := sheet.table.find(name, as_text(name)))}
        known = {fold(name) for name in (*OWN_COLUMNS, *self._names, *found)}
        spare = [column.name for column in sheet.table.columns if fold(column.name) not in known]
        for name in outcomes:
            if name not in found and name not in limited and spare:
                warn(
                    f"{sheet.table.source} has no column {quoted(name)}; unused: {', '.join(spare)}"
                )
        self._typed = {name: column.cells() for name, column in found.items()}
        numbers = sheet.numbers(list(found.values()), skip=("", UNMEASURED, "failed"))
        self._outcomes = [dict(zip(found, row, strict=True)) for row in numbers.tolist()]

    def has_outcomes(self, row: int) -> bool:
        return any(cells[row] for cells in self._typed.values())

    def made(self, row: int, ticket: StoredTicket | None, asked: Any, *, as_made: bool) -> Any:
        """Return the setting by name where it is not the one asked, or refuse it."""
        before = ticket and ticket.details.get("made")
        if self._settings is None:
            if ticket is None or as_made:
                self._table.column(self._names[0])
            return before
        shown = self._settings[row]
        if before and not self._difference(shown, list(before.values()), rounded=False):
            return before
        if asked is None or (as_made and self._difference(shown, asked, rounded=False)):
            return dict(zip(self._names, shown, strict=True))
        if ticket and (difference := self._difference(shown, asked, rounded=True)):
            hint = "if it was run like that, pass --as-made"
            raise self._table.error(row, f"ticket {ticket.id} has {difference}: {hint}")
        return None if as_made else before

    def outcomes(self, result: Entry, ticket: StoredTicket | None) -> dict[str, float]:
        """Return the further outcomes. An empty cell leaves what was told before."""
        row, before = result.row, ticket.details.get("outcomes", {}) if ticket else {}
        for name in self._limited if result.status == "told" else ():
            if name not in self._typed and name not in before:
                problem = f"has no column {quoted(name)}, an outcome with a limit"
                raise ValueError(f"{self._table.source} {problem}")
            if ticket and ticket.status == "pending" and not self._typed[name][row]:
                raise self._table.error(row, f"{name} is empty: give it, or write {UNMEASURED}")
        kept = {k: x for k, x in before.items() if k not in self._typed or not self._typed[k][row]}
        return kept | {name: x for name, x in self._outcomes[row].items() if not math.isnan(x)}

    def _difference(self, shown: list[Any], known: list[Any], *, rounded: bool) -> str | None:
        for variable, text, value in zip(self._variables, shown, known, strict=True):
            if "options" in variable and text != value:
                return f"{variable['name']} at {quoted(value)}, not {quoted(text)}"
            if "options" not in variable and not _is_same(text, value, variable, rounded):
                return f"{variable['name']} at {value:.12g}, not {text:.12g}"
        return None


def _is_same(shown: float, known: float, variable: Description, rounded: bool) -> bool:
    """Spreadsheets save the digits that they show, so allow a rounding that is small."""
    width, error = variable["upper"] - variable["lower"], abs(shown - known)
    if error <= 1e-14 * abs(known) + min(1e-5 * width, 1e-3 * (variable["step"] or math.inf)):
        return True
    near = rounded and not variable["step"] and error <= 0.01 * (width or abs(known))
    return near and any(shown == round(known, digits) for digits in range(16))
