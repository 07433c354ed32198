"""What samples and audits share: tickets that stand for the units of a frame."""

import json
import math
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager
from typing import Any

from banditfw.sampling.draws import DrawRecord, Draws
from banditfw.sampling.estimate import Estimate
from banditfw.sampling.quantity import require_within
from banditfw.sampling.selection import Selector
from banditfw.studies.conduct import OpenStudy, Round
from banditfw.studies.records import DESIGN, Rows, StoredTicket, UnitRecords
from banditfw.studies.sheet import Entry, Sheet
from banditfw.tables.write import as_text

_ROUNDED_ID = "; a spreadsheet has rounded the ids, so delete that column, and use .xlsx next time"
_FIGURES = ("mean", "std_error", "interval", "total", "total_interval")


class UnitStudy(UnitRecords, OpenStudy):
    """The library's selectors and estimators do the work. They know a unit by its place."""

    @property
    def exported(self) -> list[str]:
        return [*DESIGN, *self._headings]

    def export(self) -> Rows:
        draws, (first, *others) = self._draws(), self.results
        design, weights = ["stratum", "status", first, "weight"], self._weights(draws)
        rows: Rows = [
            ["ticket", self.columns[0], *design, *others, "stratum size", *self._headings]
        ]
        for row in draws.rows.values():
            if row.status in ("told", "missing"):
                id, cells = self._unit(row.unit)
                value, *more = row.values or [None] * len(self.results)
                own = self._labels[row.stratum], row.status, value, weights.get(row.id)
                rows.append([row.id, id, *own, *more, self._sizes[row.stratum], *cells])
        return rows

    @abstractmethod
    def _weights(self, draws: Draws) -> dict[int, float]:
        """Return the number of units that each ticket stands for."""

    @abstractmethod
    def _selecting(self) -> AbstractContextManager[Selector]:
        """Yield the selector, and then store what it has to remember."""

    def _choose(self, n: int, round: Round) -> list[tuple[int, float | None]]:
        refuse_round(round)
        chosen: list[Any] = []
        with self._selecting() as selector:
            while len(chosen) < n and not selector.is_spent:
                row = selector.select(0)
                chosen.append((row.unit, row.weight))
        return chosen

    def _take_back(self, tickets: list[StoredTicket]) -> None:
        with self._selecting() as selector:
            for row in self._rows(tickets):
                row.status = "discarded"
                selector.close(row)

    def _reissue(self, tickets: list[StoredTicket]) -> None:
        drawn = {ticket.place: ticket.id for ticket in self.tickets("status != 'discarded'")}
        for ticket in tickets:
            if (other := drawn.setdefault(ticket.place, ticket.id)) != ticket.id:
                raise ValueError(f"ticket {ticket.id}'s unit was drawn again as {other}: tell that")

    def _draws(self) -> Draws:
        rows = self._rows(self.tickets("status != 'discarded'"))
        return Draws(tuple(self.results), {row.id: row for row in rows})

    def _rows(self, tickets: list[StoredTicket]) -> Iterator[DrawRecord]:
        for ticket in tickets:
            (stratum,) = self._look_up("stratum", ticket.place)
            row = DrawRecord(ticket.id, stratum, ticket.weight or 0.0, ticket.place, ticket.status)
            if ticket.value is not None:
                row.values = (
                    ticket.value,
                    *(ticket.details["outcomes"][x] for x in self.results[1:]),
                )
            yield row

    def _results(
        self, sheet: Sheet, tickets: list[StoredTicket | None], as_made: bool
    ) -> list[Entry]:
        if as_made:
            raise ValueError("--as-made is for an optimisation, and this study is a sample")
        sheet.require_tickets()
        self._check_cells(sheet, [ticket for ticket in tickets if ticket])
        table, (first, *others) = sheet.table, self.results
        results = {result.row: result for result in sheet.results(self.no_value, first)}
        numbers = sheet.numbers([table.column(x, as_text(x)) for x in others], ("", self.no_value))
        for row, more in enumerate(numbers.tolist()):
            value = results[row].value if row in results else None
            values = dict(
                zip(self.results, [math.nan if value is None else value, *more], strict=True)
            )
            absent = [name for name, number in values.items() if math.isnan(number)]
            if 0 < len(absent) < len(values):
                raise table.error(
                    row, f"{absent[0]} has no value: a unit gives every outcome or none"
                )
            if not absent:
                try:
                    require_within(self.setup["bounds"], {name: [x] for name, x in values.items()})
                except ValueError as error:
                    raise table.error(row, str(error)) from None
                if others:
                    results[row] = results[row]._replace(
                        details={"outcomes": dict(zip(others, more, strict=True))}
                    )
        return list(results.values())

    def _check_cells(self, sheet: Sheet, tickets: list[StoredTicket]) -> None:
        """Allow for what spreadsheets do to an id, unless that makes it another unit's."""
        for column in sheet.described_by(self.columns[:1], self.results):
            altered = {}
            for row, (shown, ticket) in enumerate(zip(column.cells(), tickets, strict=True)):
                own = self.cells(ticket.place)[0]
                if shown not in (own, as_text(own)):
                    hint = _ROUNDED_ID * ("E+" in shown)
                    problem = (
                        f"ticket {ticket.id} is for {column.name} {own!r}, not {shown!r}{hint}"
                    )
                    altered[shown] = sheet.table.error(row, problem)
                    if not shown or _bare(shown) != _bare(own):
                        raise altered[shown]
            if altered:
                query = "SELECT id FROM frame WHERE id IN (SELECT value FROM json_each(?))"
                for (taken,) in self.db.execute(query, (json.dumps(list(altered)),)):
                    raise altered[taken]


def figures(estimate: Estimate | None) -> dict[str, Any]:
    return {name: getattr(estimate, name, None) for name in _FIGURES}


def records(strata: Any) -> list[dict[str, Any]]:
    return strata.astype(object).where(strata.notna(), None).to_dict("records")


def refuse_round(round: Round) -> None:
    if round:
        raise ValueError("constraints are for an optimisation, and this study is a sample")


def _bare(text: str) -> str:
    return text.casefold().removesuffix(".0").lstrip("'+0")
