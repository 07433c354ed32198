"""What samples and audits share: tickets that stand for the units of a frame."""

import json
import math
import sqlite3
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

from banditfw._core.naming import nearest, quoted
from banditfw.allocation.sampling.bounds import require_within
from banditfw.allocation.sampling.dealer import Dealer
from banditfw.allocation.sampling.draws import Draws, Row
from banditfw.allocation.sampling.estimate import Estimate
from banditfw.allocation.sampling.export import beside
from banditfw.studies.sheet import Result, Sheet
from banditfw.studies.study import Round, Rows, Study, Ticket
from banditfw.tables.spelling import fold
from banditfw.tables.write import as_text

_ROUNDED_ID = "; a spreadsheet has rounded the ids, so delete that column, and use .xlsx next time"
_DESIGN = ("stratum", "status", "weight", "stratum size")
_FIGURES = ("mean", "std_error", "interval", "total", "total_interval")


class UnitStudy(Study):
    """The library's dealers and estimators do the work. To them, a unit is its place in `frame`."""

    no_value = "missing"

    def __init__(self, db: sqlite3.Connection, setup: dict[str, Any]) -> None:
        super().__init__(db, setup)
        strata = db.execute("SELECT label, size FROM strata ORDER BY stratum").fetchall()
        self._labels, self._sizes = [label for label, _ in strata], [size for _, size in strata]
        taken = {fold(name) for name in ("ticket", "value", *_DESIGN, *self.results)}
        clashing = [name for name in setup["columns"] if fold(name) in taken]
        self._headings = [beside(name, clashing) for name in setup["columns"]]
        self._shown: list[int] = []

    @property
    def columns(self) -> list[str]:
        return [self.setup["id_column"], *(self._headings[j] for j in self._shown)]

    @property
    def results(self) -> list[str]:
        return self.setup["outcomes"]

    @property
    def exported(self) -> list[str]:
        return [*_DESIGN, *self._headings]

    def show(self, names: list[str]) -> None:
        known = set(map(fold, self.setup["columns"]))
        names = [x for text in names for x in ([text] if fold(text) in known else text.split(","))]
        others = (name for name in names if fold(name) != fold(self.setup["id_column"]))
        self._shown = list(dict.fromkeys([*self._shown, *map(self._column, others)]))

    def cells(self, place: int) -> Sequence[Any]:
        id, cells = self._unit(place)
        return [id, *(cells[j] for j in self._shown)]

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
    def _dealing(self) -> AbstractContextManager[Dealer]:
        """Yield the dealer, and then store what it has to remember."""

    def _choose(self, n: int, round: Round) -> list[tuple[int, float | None]]:
        refuse_round(round)
        chosen: list[Any] = []
        with self._dealing() as dealer:
            while len(chosen) < n and not dealer.is_spent:
                row = dealer.deal(0)
                chosen.append((row.unit, row.weight))
        return chosen

    def _take_back(self, tickets: list[Ticket]) -> None:
        with self._dealing() as dealer:
            for row in self._rows(tickets):
                row.status = "discarded"
                dealer.close(row)

    def _draws(self) -> Draws:
        rows = self._rows(self.tickets("status != 'discarded'"))
        return Draws(tuple(self.results), {row.id: row for row in rows})

    def _rows(self, tickets: list[Ticket]) -> Iterator[Row]:
        for ticket in tickets:
            (stratum,) = self._look_up("stratum", ticket.place)
            row = Row(ticket.id, stratum, ticket.weight or 0.0, ticket.place, ticket.status)
            if ticket.value is not None:
                row.values = (
                    ticket.value,
                    *(ticket.details["outcomes"][x] for x in self.results[1:]),
                )
            yield row

    def _unit(self, place: int) -> tuple[str, list[str]]:
        id, cells = self._look_up("id, cells", place)
        return id, json.loads(cells)

    def _look_up(self, fields: str, place: int) -> Any:
        return self.db.execute(f"SELECT {fields} FROM frame WHERE place = ?", (place,)).fetchone()

    def _column(self, name: str) -> int:
        columns = self.setup["columns"]
        for j in [j for j, x in enumerate(columns) if x == name] or (
            j for j, x in enumerate(columns) if fold(x) == fold(name)
        ):
            return j
        hint = nearest(name, columns) if columns else "the study kept none but its ids"
        raise ValueError(f"the frame has no column {quoted(name)}: {hint}")

    def _results(self, sheet: Sheet, tickets: list[Ticket | None], as_made: bool) -> list[Result]:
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

    def _check_cells(self, sheet: Sheet, tickets: list[Ticket]) -> None:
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
