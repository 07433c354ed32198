"""What samples and audits share: tickets that stand for the units of a frame."""

import json
import math
from abc import abstractmethod
from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np

from banditfw._core import checks
from banditfw._core.messages import beside, keyword, quoted
from banditfw._core.types import Indices
from banditfw.sampling.design.selection import Selector
from banditfw.sampling.draws import DrawRecord, Draws, require_complete
from banditfw.sampling.estimate.quantity import require_within
from banditfw.studies.open_study import Changes, OpenStudy
from banditfw.studies.questions import SPLIT_CHANGES, Question, Round
from banditfw.studies.records import DESIGN, Rows, UnitRecords
from banditfw.studies.sheet import Entry, Intent, Result, Sheet
from banditfw.studies.statuses import apply_statuses
from banditfw.tables.frames import typed_frame
from banditfw.tables.labels import label_key
from banditfw.tables.options import ReadOptions
from banditfw.tables.summaries import without_last_total
from banditfw.tables.write import as_text, escaped

_ROUNDED_ID = "; a spreadsheet has rounded the ids, so delete that column, and use .xlsx next time"
_ADDED = "SELECT count(*) FROM tickets WHERE wave = 0 AND status = 'told'"
_MAX_TICKET = 2**63 - 1  # the largest integer that SQLite holds


class UnitStudy(UnitRecords, OpenStudy):
    """A study of a frame. The selectors and estimators of `sampling` do the statistics."""

    def headings_on(self, sheet: Sheet) -> list[str]:
        """Count columns such as `weight` as the study's own only if the sheet is an export."""
        design = DESIGN if all(map(sheet.has, DESIGN)) else ["status"]
        return [self.setup["id_column"], *self._sheet_results, *design, *self._headings]

    def open_tickets(self, n: int, round: Round) -> None:
        refuse_round(round)
        latest = "SELECT wave FROM tickets ORDER BY ticket DESC LIMIT 1"
        (wave,) = self.db.execute(latest).fetchone() or [0]
        chosen = list[Any]()
        with self._selecting() as selector:
            while len(chosen) < n and not selector.is_spent:
                row = selector.select(0)
                chosen.append((row.unit, row.weight, wave + 1))
        self.db.executemany("INSERT INTO tickets (place, weight, wave) VALUES (?, ?, ?)", chosen)

    def amend(self, changes: dict[str, Any], reading: ReadOptions) -> list[str]:
        for name, value in changes.items():
            if name != "budget" and value is not None:
                kind = "a split test" if name in SPLIT_CHANGES else "an optimisation"
                problem = f"{keyword(name)} is for {kind}"
                raise ValueError(f"{problem}: of a sample, only {keyword('budget')} can change")
        if changes.get("budget") is None:
            return []
        return self._set_budget(checks.count(keyword("budget"), changes["budget"], least=2))

    @abstractmethod
    def _set_budget(self, budget: int) -> list[str]: ...

    def export(self) -> tuple[Rows, Any]:
        draws, (first, *others) = self._draws("status IN ('told', 'missing')"), self.results
        design = self._design(draws)
        own = [
            "ticket",
            self.setup["id_column"],
            "stratum",
            "status",
            first,
            "weight",
            *others,
            "stratum size",
        ]
        more = [name for name in next(iter(design.values()), {}) if name not in own]
        rows: Rows = [[*own, *(beside(name, more) for name in self._headings), *more]]
        for row in draws.rows.values():
            (id, cells), stratum = self._unit(row.unit), row.stratum
            named = {"ticket": row.id, "stratum": self._labels[stratum], "status": row.status}
            named |= (
                {"stratum size": self._sizes[stratum]}
                | self._outcomes_of(row)
                | design.get(row.id, {})
            )
            rows.append([row.id, id, *map(named.get, own[2:]), *cells, *map(named.get, more)])
        return rows, typed_frame(rows, self.types).astype(dict.fromkeys(self.results, float))

    def read_outcomes(self, sheet: Sheet) -> list[Entry]:
        """Return an entry for each row with a value. An empty cell keeps what was told before."""
        first, table = self.results[0], sheet.table
        entries = {entry.row: entry for entry in sheet.entries(self.no_value, first)}
        columns = [sheet.column(name) for name in self.results]
        numbers = sheet.numbers(columns, ("", self.no_value))
        cells = [x.cells() for x in columns]
        for row in np.flatnonzero(~np.isnan(numbers).all(axis=1)).tolist():
            ticket = sheet.tickets[row]
            given = zip(self.results, numbers[row].tolist(), strict=True)
            values = {name: x for name, x in given if not math.isnan(x)}
            with table.reading_row(row):
                require_within(
                    self.setup["bounds"], {x: [values.get(x, math.nan)] for x in self.results}
                )
            empty = [
                name for name, texts in zip(self.results, cells, strict=True) if not texts[row]
            ]
            if empty and ticket and (known := self._result_of(ticket)):
                values |= {name: known.outcomes[name] for name in empty if name in known.outcomes}
            entries[row] = Entry(ticket, row, cells[0][row], Result("told", values))
        return [entries[row] for row in sorted(entries)]

    @abstractmethod
    def _design(self, draws: Draws) -> dict[int, dict[str, Any]]:
        """Return each ticket's `weight`, the units that it stands for, and more to export."""

    @abstractmethod
    def _selecting(self) -> AbstractContextManager[Selector]:
        """Yield the selector, and then store what it has to remember."""

    def _common_findings(
        self, question: Question, strata: Any, warnings: Iterable[str]
    ) -> dict[str, Any]:
        counts = self.counts()
        (n_added,) = self.db.execute(_ADDED).fetchone()
        return counts | {
            "told": counts["told"] - n_added,
            "added": n_added,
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
            if record.status == "told":
                further = json.loads(details)["outcomes"] if details else {}
                given = [value, *map(further.get, self.results[1:])]
                record.values = tuple(math.nan if x is None else x for x in given)
        return records

    def _outcomes_of(self, record: DrawRecord) -> dict[str, float]:
        pairs = zip(self.results, record.values, strict=False)
        return {name: x for name, x in pairs if not math.isnan(x)}

    def _having(self, tickets: list[int]) -> list[DrawRecord]:
        return self._records("ticket IN (SELECT value FROM json_each(?))", json.dumps(tickets))

    def _draws(self, condition: str = "status != 'discarded'", *parameters: Any) -> Draws:
        records = self._records(condition, *parameters)
        return Draws(tuple(self.results), {record.id: record for record in records})

    def _result_of(self, ticket: int) -> Result | None:
        if abs(ticket) > _MAX_TICKET or not (found := self._records("ticket = ?", ticket)):
            return None
        return Result(found[0].status, self._outcomes_of(found[0]))

    def _store(self, changes: Changes) -> None:
        rows = []
        for entry in changes.new + changes.revised:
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

    @property
    def _shown_headings(self) -> list[str]:
        return self._headings

    def _shown_cells(self, ticket: int) -> list[str]:
        return self._unit(self._records("ticket = ?", ticket)[0].unit)[1]

    def _read(self, sheet: Sheet, intent: Intent) -> list[Entry]:
        said = {"as_made": intent.as_made, "new_runs": intent.new_runs, "date": sheet.date}
        if given := [keyword(name) for name, value in said.items() if value]:
            raise ValueError(f"{given[0]} is for an optimisation, and this study is a sample")
        sheet.require_tickets()
        if not sheet.is_bare([self.setup["id_column"]], self._sheet_results):
            self._check_ids(sheet)
        apply_statuses(sheet, self.no_value, self._sheet_results, self._headings)
        return self.read_outcomes(sheet)

    def _check_ids(self, sheet: Sheet) -> None:
        """Allow for what spreadsheets do to an id, unless that makes it another unit's."""
        name, tickets = self.setup["id_column"], [ticket or 0 for ticket in sheet.tickets]
        column, altered = sheet.table.column(name, as_text(name)), {}
        places = {record.id: record.unit for record in self._having(tickets)}
        for row, (shown, ticket) in enumerate(zip(column.cells(), tickets, strict=True)):
            (own,) = self._look_up("id", places[ticket])
            if shown not in (own, as_text(own), escaped(as_text(own))):
                hint = _ROUNDED_ID if "E+" in shown else ""
                problem = f"ticket {ticket} is for {column.name} {own!r}, not {shown!r}{hint}"
                altered[shown] = row, problem
                if not shown or bare_id(shown) != bare_id(own):
                    sheet.table.refuse(row, problem)
        query = "SELECT id FROM frame WHERE id IN (SELECT value FROM json_each(?))"
        for (taken,) in self.db.execute(query, [json.dumps(list(altered))]) if altered else ():
            sheet.table.refuse(*altered[taken])


def refuse_round(round: Round) -> None:
    if round.context or round.confirm:
        name = keyword("confirm", True) if round.confirm else keyword("context")
        raise ValueError(f"{name} is for an optimisation, and this study is a sample")
    if round:
        raise ValueError("constraints are for an optimisation, and this study is a sample")


def bare_id(text: str) -> str:
    """Strip what a spreadsheet may change in an id: case, leading zeros, a decimal point."""
    return label_key(text).removesuffix(".0").lstrip("'+0")


class Existing(NamedTuple):
    places: Indices
    entries: list[Entry]  # without tickets


def read_existing(study: UnitStudy, sheet: Sheet, *, random: bool) -> Existing:
    """Match a table of results to the frame by id. Rows without a value are skipped."""
    exact, name = dict(study.db.execute("SELECT id, place FROM frame")), study.setup["id_column"]
    if len(sheet.table) and sheet.column(name).cells()[-1] not in exact:
        sheet.narrow(without_last_total(sheet.table))
    apply_statuses(sheet, study.no_value, study.results, study.setup["columns"])
    table, column = sheet.table, sheet.column(name)
    entries = [x for x in study.read_outcomes(sheet) if x.result.status == "told"]
    if not entries:
        raise ValueError(f"{table.source} has no value under {quoted(study.results[0])}")
    loose: dict[str, list[int]] = {}
    ids, rows = column.cells(), dict[int, int]()
    if any(ids[entry.row] not in exact for entry in entries):  # a spreadsheet may have changed them
        for id, place in exact.items():
            loose.setdefault(bare_id(id), []).append(place)
    for entry in entries:
        id = ids[entry.row]
        places = [exact[id]] if id in exact else loose.get(bare_id(id), []) if id else []
        with table.reading_row(entry.row):
            if len(places) != 1:
                raise ValueError(f"the frame has no {column.name} {id!r}")
            if (first := rows.setdefault(places[0], entry.row)) != entry.row:
                raise ValueError(f"{column.name} {id!r} is also in row {table.row_numbers[first]}")
            given = entry.result.outcomes
            require_complete({x: given.get(x, np.nan) for x in study.results}, random=random)
    return Existing(np.array(list(rows), np.int64), entries)
