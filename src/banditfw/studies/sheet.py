"""A sheet that comes back with its values filled in."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from banditfw._core import checks
from banditfw.tables.read import read_table
from banditfw.tables.spelling import MARKS, fold, parse_number
from banditfw.tables.table import Column
from banditfw.tables.write import as_text

OWN_COLUMNS = ("ticket", "value")


class Result(NamedTuple):
    ticket: int
    typed: str
    status: str
    value: float | None
    row: int

    def agrees_with(self, status: str, value: float | None) -> bool:
        """A spreadsheet keeps 15 digits, so saving a sheet again may change the ones after."""
        same = math.isclose(self.value or 0.0, value or 0.0, rel_tol=1e-14)
        return same and self.status == status


class Sheet:
    def __init__(self, path: Path, decimal: str | None = None) -> None:
        self.name = path.name.encode(errors="replace").decode()
        self.table = table = read_table(path, names=OWN_COLUMNS, decimal=decimal)
        tickets, self._values = map(table.column, OWN_COLUMNS)
        self.tickets = [self._whole(row, text) for row, text in enumerate(table.text(tickets))]

    def described_by(self, names: Sequence[str]) -> list[Column]:
        """Return the columns that say what each ticket is. A bare sheet has none to check."""
        if len(self.table.columns) == len(OWN_COLUMNS):
            return []
        return [self.table.column(name, as_text(name)) for name in names]

    def results(self, no_value: str) -> list[Result]:
        """Return one result for each ticket that has a value, in the order of the tickets."""
        table, found = self.table, dict[int, Result]()
        numbers = table.numbers([self._values], skip=("", no_value))[:, 0].tolist()
        for row, (typed, number) in enumerate(zip(self._values.cells(), numbers, strict=True)):
            if abs(number) > checks.MAX_VALUE:
                raise table.error(row, f"value is {typed}, over {checks.MAX_VALUE:g} in size")
            if typed:
                status, value = (no_value, None) if math.isnan(number) else ("told", number)
                ticket = self.tickets[row]
                first = found.setdefault(ticket, Result(ticket, typed, status, value, row))
                if not first.agrees_with(status, value):
                    above = table.row_numbers[first.row]
                    raise table.error(row, f"ticket {ticket} has another value in row {above}")
        return sorted(found.values())

    def _whole(self, row: int, text: str) -> int:
        """No ticket has a fraction, so 1,234 and 1.234 can be read in one way only."""
        whole = [x for x in (parse_number(text, mark) for mark in MARKS) if x.is_integer()]
        if not whole:
            raise self.table.error(row, f"ticket is {text!r}, which is not a ticket's number")
        return int(max(whole))


def refuse_own_name(name: str, where: str) -> None:
    if fold(name) in OWN_COLUMNS:
        raise ValueError(f"{where}: rename {name!r}, since sheets have a column of that name")
