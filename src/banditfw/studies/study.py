"""What both kinds of study do with tickets and results."""

import json
import sqlite3
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

from banditfw._core.errors import warn
from banditfw.studies.sheet import Result, Sheet

Rows = list[Sequence[Any]]
HISTORY = ("ticket", "typed", "status", "value", "source", "entered", "details")
MAX_TICKET = 2**63 - 1


class Ticket(NamedTuple):
    id: int
    status: str
    value: float | None
    place: int
    weight: float | None
    details: dict[str, Any]


class Round(NamedTuple):
    """What holds for one command alone."""

    where: tuple[str, ...] = ()
    total: float | None = None
    max_change: float | None = None

    def __bool__(self) -> bool:
        return self != Round()


class Question(NamedTuple):
    """What a report on a sample is to answer, as it was typed."""

    by: str | None = None
    outcome: str | None = None
    difference: str | None = None
    ratio: str | None = None
    bounds: tuple[float, float] | None = None
    tolerable: str | None = None

    def allow_only(self, *allowed: str, kind: str) -> None:
        for name, value in self._asdict().items():
            if value is not None and name not in allowed:
                raise ValueError(f"--{name} does not apply to {kind}")


class Telling(NamedTuple):
    """What a sheet would change."""

    new: list[Result]
    corrected: list[Result]
    added: list[Result]
    n_repeated: int


class Study(ABC):
    """A study within one transaction."""

    no_value: ClassVar[str]  # the word for a result without a number

    def __init__(self, db: sqlite3.Connection, setup: dict[str, Any]) -> None:
        self.db, self.setup = db, setup

    @property
    @abstractmethod
    def columns(self) -> list[str]:
        """The names of a sheet's columns between `ticket` and the results."""

    @property
    @abstractmethod
    def results(self) -> list[str]:
        """The names of the columns to fill in. A ticket's `value` is from the first."""

    @property
    @abstractmethod
    def exported(self) -> list[str]:
        """The further columns that an export may have."""

    @abstractmethod
    def cells(self, place: int) -> Sequence[Any]:
        """Return what those columns hold for a ticket."""

    @abstractmethod
    def show(self, names: list[str]) -> None:
        """Put these further columns on the sheets."""

    @abstractmethod
    def report(self, level: float, round: Round, question: Question) -> dict[str, Any]: ...

    @abstractmethod
    def export(self) -> Rows: ...

    @abstractmethod
    def _choose(self, n: int, round: Round) -> list[tuple[int, float | None]]:
        """Return the place and the weight of up to n new tickets."""

    @abstractmethod
    def _results(self, sheet: Sheet, tickets: list[Ticket | None], as_made: bool) -> list[Result]:
        """Read the results, and refuse a row that does not describe its ticket."""

    def _unknown(self, sheet: Sheet, results: list[Result], correct: bool) -> list[Result]:
        """Of the results without a ticket, return those that the study does not have yet."""
        return results

    def _new_place(self) -> int | None:
        """Make a place for such a result."""
        return None

    @abstractmethod
    def _learn(self, telling: Telling) -> None:
        """Take in results that have just been stored."""

    @abstractmethod
    def _take_back(self, tickets: list[Ticket]) -> None: ...

    def ask(self, n: int, round: Round) -> Rows:
        """Open up to n tickets, and return their sheet."""
        first = self.next_id
        chosen = self._choose(n, round)
        self.db.executemany("INSERT INTO tickets (place, weight) VALUES (?, ?)", chosen)
        return self._sheet(self.tickets("ticket >= ?", first))

    def pending(self) -> Rows:
        return self._sheet(self.tickets("status = 'pending'"))

    def check(self, sheet: Sheet, *, correct: bool, as_made: bool = False) -> Telling:
        """Return what telling a sheet would change, or refuse it by row."""
        table, tickets = sheet.table, list(map(self.find, sheet.tickets))
        for row, number in enumerate(sheet.tickets):
            if number is not None and tickets[row] is None:
                raise table.error(row, f"ticket {number} is unknown in this study")
        new, corrected, unasked, seen = [], [], [], dict[int, Result]()
        for result in self._results(sheet, tickets, as_made):
            if (ticket := tickets[result.row]) is None:
                unasked.append(result)
            elif (first := seen.setdefault(ticket.id, result)) is not result:
                if not first.agrees_with(result):
                    above = table.row_numbers[first.row]
                    raise table.error(
                        result.row, f"ticket {ticket.id} has another value in row {above}"
                    )
            elif ticket.status == "pending":
                new.append(result)
            elif ticket.status == "discarded":
                raise table.error(result.row, f"ticket {ticket.id} was discarded: clear its value")
            elif not result.agrees_with(ticket):
                if not correct:
                    raise table.error(
                        result.row, f"{_clash(ticket, result)}: to amend it, pass --correct"
                    )
                corrected.append(result)
        added = self._unknown(sheet, unasked, correct) if unasked else []
        n_repeated = len(seen) + len(unasked) - len(new) - len(corrected) - len(added)
        return Telling(sorted(new), sorted(corrected), added, n_repeated)

    def tell(self, sheet: Sheet, *, correct: bool, as_made: bool = False) -> Telling:
        telling = self.check(sheet, correct=correct, as_made=as_made)
        changes, query = telling.new + telling.corrected, "INSERT INTO tickets (place) VALUES (?)"
        for result in telling.added:
            changes.append(
                result._replace(ticket=self.db.execute(query, [self._new_place()]).lastrowid)
            )
        if changes:
            self._enter(changes, sheet.name)
            self._learn(telling)
        if rows := sheet.table.row_numbers[sheet.unfinished].tolist():
            more = f" and {len(rows) - 1} more" * (len(rows) > 1)
            warn(
                f"{sheet.table.source}: nothing is kept of row {rows[0]}{more}, for want of a value"
            )
        return telling

    def discard(self, numbers: Iterable[int]) -> int:
        tickets = []
        for number in dict.fromkeys(numbers):
            if (ticket := self.find(number)) is None:
                raise ValueError(f"ticket {number} is unknown in this study")
            if ticket.status != "pending":
                raise ValueError(f"ticket {number} is not pending: it is {ticket.status}")
            tickets.append(ticket)
        self._take_back(tickets)
        self._enter([Result(t.id, "", "discarded", None, 0) for t in tickets], "")
        return len(tickets)

    def history(self) -> Rows:
        query = f"SELECT {', '.join(HISTORY)} FROM entries ORDER BY entry"
        return [HISTORY, *self.db.execute(query)]

    def tickets(self, condition: str, *parameters: Any) -> list[Ticket]:
        query = "SELECT ticket, status, value, place, weight, details FROM tickets"
        rows = self.db.execute(f"{query} WHERE {condition} ORDER BY ticket", parameters)
        return [
            Ticket._make([*row, json.loads(details) if details else {}]) for *row, details in rows
        ]

    def find(self, number: int | None) -> Ticket | None:
        if number is None:
            return None
        return next(iter(self.tickets("ticket = ?", min(max(number, 0), MAX_TICKET))), None)

    @property
    def next_id(self) -> int:
        return self.db.execute("SELECT ifnull(max(ticket), 0) + 1 FROM tickets").fetchone()[0]

    @property
    def n_pending(self) -> int:
        query = "SELECT count(*) FROM tickets WHERE status = 'pending'"
        return self.db.execute(query).fetchone()[0]

    def counts(self) -> dict[str, int]:
        found = Counter(dict(self.db.execute("SELECT status, count(*) FROM tickets GROUP BY 1")))
        return {status: found[status] for status in ("told", "pending", self.no_value, "discarded")}

    def _sheet(self, tickets: list[Ticket]) -> Rows:
        results = self.results
        rows = (
            [ticket.id, *self.cells(ticket.place), *[None] * len(results)] for ticket in tickets
        )
        return [["ticket", *self.columns, *results], *rows]

    def _enter(self, results: list[Result], source: str) -> None:
        rows = [
            r._asdict()
            | {"source": source, "details": json.dumps(r.details) if r.details else None}
            for r in results
        ]
        for statement in (
            """UPDATE tickets SET status = :status, value = :value, details = :details
                WHERE ticket = :ticket""",
            """INSERT INTO entries (ticket, typed, status, value, source, details)
                VALUES (:ticket, :typed, :status, :value, :source, :details)""",
        ):
            self.db.executemany(statement, rows)


def _clash(ticket: Ticket, result: Result) -> str:
    if result._replace(details=ticket.details).agrees_with(ticket):
        before, now = (x.details.get("outcomes", {}) for x in (ticket, result))
        changed = [name for name in before | now if before.get(name) != now.get(name)]
        return f"ticket {ticket.id} was told with another {' and '.join(changed) or 'setting'}"
    old = ticket.status if ticket.value is None else f"{ticket.value:.15g}"
    return f"ticket {ticket.id} was told as {old}, not {result.typed}"
