"""What samples and audits share: tickets that stand for the units of a frame."""

import json
import math
from abc import abstractmethod
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any

from banditfw._core import checks
from banditfw._core.messages import keyword
from banditfw.sampling.draws import DrawRecord, Draws
from banditfw.sampling.quantity import require_within
from banditfw.sampling.selection import Selector
from banditfw.studies.conduct import OpenStudy, Telling
from banditfw.studies.questions import Question, Round
from banditfw.studies.records import DESIGN, Rows, UnitRecords
from banditfw.studies.sheet import Entry, Result, Sheet
from banditfw.tables.frames import typed_frame
from banditfw.tables.options import ReadOptions
from banditfw.tables.write import as_text

_ROUNDED_ID = "; a spreadsheet has rounded the ids, so delete that column, and use .xlsx next time"
_MAX_TICKET = 2**63 - 1  # that SQLite can hold


class UnitStudy(UnitRecords, OpenStudy):
    """The library's selectors and estimators do the work. They know a unit by its place."""

    @property
    def headings(self) -> list[str]:
        return [self.setup["id_column"], *self.results, *DESIGN, *self._headings]

    def open_tickets(self, n: int, round: Round) -> None:
        refuse_round(round)
        latest = "SELECT wave FROM tickets ORDER BY ticket DESC LIMIT 1"
        (wave,), chosen = self.db.execute(latest).fetchone() or [0], list[Any]()
        with self._selecting() as selector:
            while len(chosen) < n and not selector.is_spent:
                row = selector.select(0)
                chosen.append((row.unit, row.weight, wave + 1))
        self.db.executemany("INSERT INTO tickets (place, weight, wave) VALUES (?, ?, ?)", chosen)

    def amend(self, changes: dict[str, Any], reading: ReadOptions) -> list[str]:
        for name, value in changes.items():
            if name != "budget" and value is not None:
                problem = f"{keyword(name)} is for an optimisation"
                raise ValueError(f"{problem}: of a sample, only {keyword('budget')} can change")
        if changes.get("budget") is None:
            return []
        return self._set_budget(checks.count(keyword("budget"), changes["budget"], least=2))

    @abstractmethod
    def _set_budget(self, budget: int) -> list[str]: ...

    def export(self) -> tuple[Rows, Any]:
        draws, (first, *others) = self._draws(), self.results
        design, weights = ["stratum", "status", first, "weight"], self._weights(draws)
        header = ["ticket", self.setup["id_column"], *design, *others, "stratum size"]
        rows: Rows = [[*header, *self._headings]]
        for row in draws.rows.values():
            if row.status in ("told", "missing"):
                id, cells = self._unit(row.unit)
                value, *more = row.values or [None] * len(self.results)
                own = self._labels[row.stratum], row.status, value, weights.get(row.id)
                rows.append([row.id, id, *own, *more, self._sizes[row.stratum], *cells])
        return rows, typed_frame(rows, self.types).astype(dict.fromkeys(self.results, float))

    @abstractmethod
    def _weights(self, draws: Draws) -> dict[int, float]:
        """Return the number of units that each ticket stands for."""

    @abstractmethod
    def _selecting(self) -> AbstractContextManager[Selector]:
        """Yield the selector, and then store what it has to remember."""

    def _common_findings(
        self, question: Question, strata: Any, warnings: Iterable[str]
    ) -> dict[str, Any]:
        return self.counts() | {
            "seed": self.setup["seed"],
            "level": question.level,
            "amendments": self.amendments(),
            "population": self.db.execute("SELECT max(place) + 1 FROM frame").fetchone()[0],
            "strata": strata.astype(object).where(strata.notna(), None).to_dict("records"),
            "warnings": list(dict.fromkeys(warnings)),
        }

    def _records(self, condition: str, *parameters: Any) -> list[DrawRecord]:
        query = f"""SELECT ticket, stratum, weight, place, status, value, details
            FROM tickets JOIN frame USING (place) WHERE {condition} ORDER BY ticket"""
        records = []
        for *fields, value, details in self.db.execute(query, parameters):
            records.append(record := DrawRecord(*fields))
            if value is not None:
                further = json.loads(details)["outcomes"] if details else {}
                record.values = (value, *(further[name] for name in self.results[1:]))
        return records

    def _having(self, tickets: list[int]) -> list[DrawRecord]:
        return self._records("ticket IN (SELECT value FROM json_each(?))", json.dumps(tickets))

    def _draws(self, condition: str = "status != 'discarded'", *parameters: Any) -> Draws:
        records = self._records(condition, *parameters)
        return Draws(tuple(self.results), {record.id: record for record in records})

    def _result_of(self, ticket: int) -> Result | None:
        if abs(ticket) > _MAX_TICKET or not (found := self._records("ticket = ?", ticket)):
            return None
        return Result(found[0].status, dict(zip(self.results, found[0].values, strict=False)))

    def _store(self, telling: Telling) -> None:
        rows = []
        for entry in telling.new + telling.revised:
            further = dict(entry.result.outcomes)
            value = further.pop(self.results[0], None)
            details = json.dumps({"outcomes": further}) if further else None
            rows.append((entry.result.status, value, details, entry.id))
        query = "UPDATE tickets SET status = ?, value = ?, details = ? WHERE ticket = ?"
        self.db.executemany(query, rows)

    def _discard(self, tickets: list[int]) -> None:
        with self._selecting() as selector:
            self._set_status(tickets, "discarded")
            for record in self._having(tickets):
                selector.close(record)

    def _reopen(self, tickets: list[int]) -> None:
        drawn = {record.unit: record.id for record in self._draws().rows.values()}
        for record in self._having(tickets):
            if (other := drawn.setdefault(record.unit, record.id)) != record.id:
                raise ValueError(f"ticket {record.id}'s unit was drawn again as {other}: tell that")
        self._set_status(tickets, "pending")

    def _set_status(self, tickets: list[int], status: str) -> None:
        rows = ((status, ticket) for ticket in tickets)
        self.db.executemany("UPDATE tickets SET status = ? WHERE ticket = ?", rows)

    def _read(self, sheet: Sheet, as_made: bool) -> list[Entry]:
        if as_made or sheet.date is not None:
            given = keyword("as_made" if as_made else "date")
            raise ValueError(f"{given} is for an optimisation, and this study is a sample")
        sheet.require_tickets()
        if not sheet.is_bare([self.setup["id_column"]], self.results):
            self._check_ids(sheet)
        table, (first, *others) = sheet.table, self.results
        entries = {entry.row: entry for entry in sheet.entries(self.no_value, first)}
        numbers = sheet.numbers([table.column(x, as_text(x)) for x in others], ("", self.no_value))
        for row, more in enumerate(numbers.tolist()):
            values = entries[row].result.outcomes if row in entries else {}
            further = zip(others, more, strict=True)
            values.update((name, x) for name, x in further if not math.isnan(x))
            if not values:
                continue
            if absent := [name for name in self.results if name not in values]:
                rule = "a unit gives every outcome or none"
                raise table.error(row, f"{absent[0]} has no value: {rule}")
            try:
                require_within(self.setup["bounds"], {name: [x] for name, x in values.items()})
            except ValueError as error:
                raise table.error(row, str(error)) from None
        return list(entries.values())

    def _check_ids(self, sheet: Sheet) -> None:
        """Allow for what spreadsheets do to an id, unless that makes it another unit's."""
        name, tickets = self.setup["id_column"], [ticket or 0 for ticket in sheet.tickets]
        column, altered = sheet.table.column(name, as_text(name)), {}
        places = {record.id: record.unit for record in self._having(tickets)}
        for row, (shown, ticket) in enumerate(zip(column.cells(), tickets, strict=True)):
            (own,) = self._look_up("id", places[ticket])
            if shown not in (own, as_text(own)):
                hint = _ROUNDED_ID if "E+" in shown else ""
                problem = f"ticket {ticket} is for {column.name} {own!r}, not {shown!r}{hint}"
                altered[shown] = sheet.table.error(row, problem)
                if not shown or _bare(shown) != _bare(own):
                    raise altered[shown]
        query = "SELECT id FROM frame WHERE id IN (SELECT value FROM json_each(?))"
        if altered and (taken := self.db.execute(query, [json.dumps(list(altered))]).fetchone()):
            raise altered[taken[0]]


def refuse_round(round: Round) -> None:
    if round.context or round.confirm:
        name = keyword("confirm", True) if round.confirm else keyword("context")
        raise ValueError(f"{name} is for an optimisation, and this study is a sample")
    if round:
        raise ValueError("constraints are for an optimisation, and this study is a sample")


def _bare(text: str) -> str:
    return text.casefold().removesuffix(".0").lstrip("'+0")
