"""What both kinds of study do with tickets and results."""

import sqlite3
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

from banditfw.studies.sheet import Result, Sheet

Rows = list[Sequence[Any]]
EXPORTED = ("stratum", "status", "weight")  # besides a sheet's own columns
HISTORY = ("ticket", "typed", "status", "value", "source", "entered")
MAX_TICKET = 2**63 - 1


class Ticket(NamedTuple):
    id: int
    status: str
    value: float | None
    place: int
    weight: float | None


class Telling(NamedTuple):
    """What a sheet would change."""

    new: list[Result]
    corrected: list[Result]
    n_repeated: int


class Study(ABC):
    """A study within one transaction."""

    no_value: ClassVar[str]  # the word for a result without a number

    def __init__(self, db: sqlite3.Connection, setup: dict[str, Any]) -> None:
        self.db, self.setup = db, setup

    @property
    @abstractmethod
    def columns(self) -> list[str]:
        """The names of a sheet's columns between `ticket` and `value`."""

    @abstractmethod
    def cells(self, place: int) -> Sequence[Any]:
        """Return what those columns hold for a ticket."""

    @abstractmethod
    def report(self, level: float) -> dict[str, Any]: ...

    @abstractmethod
    def export(self) -> Rows: ...

    @abstractmethod
    def _choose(self, n: int) -> list[tuple[int, float | None]]:
        """Return the place and the weight of up to n new tickets."""

    @abstractmethod
    def _check_cells(self, sheet: Sheet, tickets: list[Ticket]) -> None:
        """Refuse a row that does not describe its ticket."""

    @abstractmethod
    def _learn(self, telling: Telling) -> None:
        """Take in results that have just been stored."""

    @abstractmethod
    def _take_back(self, tickets: list[Ticket]) -> None: ...

    def ask(self, n: int) -> Rows:
        """Open up to n tickets, and return their sheet."""
        first = self.next_id
        self.db.executemany("INSERT INTO tickets (place, weight) VALUES (?, ?)", self._choose(n))
        return self._sheet(self.tickets("ticket >= ?", first))

    def pending(self) -> Rows:
        return self._sheet(self.tickets("status = 'pending'"))

    def check(self, sheet: Sheet, *, correct: bool) -> Telling:
        """Return what telling a sheet would change, or refuse it by row."""
        table, tickets = sheet.table, []
        for row, number in enumerate(sheet.tickets):
            if (ticket := self.find(number)) is None:
                raise table.error(row, f"ticket {number} is unknown in this study")
            tickets.append(ticket)
        self._check_cells(sheet, tickets)
        new, corrected, results = [], [], sheet.results(self.no_value)
        for result in results:
            ticket = tickets[result.row]
            if ticket.status == "pending":
                new.append(result)
            elif ticket.status == "discarded":
                raise table.error(result.row, f"ticket {ticket.id} was discarded: clear its value")
            elif not result.agrees_with(ticket.status, ticket.value):
                if not correct:
                    old = ticket.status if ticket.value is None else f"{ticket.value:.15g}"
                    raise table.error(
                        result.row,
                        f"ticket {ticket.id} was told as {old}, not {result.typed}: "
                        "to amend it, pass --correct",
                    )
                corrected.append(result)
        return Telling(new, corrected, len(results) - len(new) - len(corrected))

    def tell(self, sheet: Sheet, *, correct: bool) -> Telling:
        telling = self.check(sheet, correct=correct)
        if changes := telling.new + telling.corrected:
            self._enter(changes, sheet.name)
            self._learn(telling)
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
        query = f"SELECT ticket, status, value, place, weight FROM tickets WHERE {condition}"
        return [Ticket(*row) for row in self.db.execute(f"{query} ORDER BY ticket", parameters)]

    def find(self, number: int) -> Ticket | None:
        return next(iter(self.tickets("ticket = ?", min(max(number, 0), MAX_TICKET))), None)

    @property
    def next_id(self) -> int:
        return self.db.execute("SELECT ifnull(max(ticket), 0) + 1 FROM tickets").fetchone()[0]

    @property
    def n_pending(self) -> int:
        return self.db.execute("SELECT count(*) FROM tickets WHERE status = 'pending'").fetchone()[
            0
        ]

    def counts(self) -> dict[str, int]:
        found = Counter(dict(self.db.execute("SELECT status, count(*) FROM tickets GROUP BY 1")))
        return {status: found[status] for status in ("told", "pending", self.no_value, "discarded")}

    def _sheet(self, tickets: list[Ticket]) -> Rows:
        rows = ([ticket.id, *self.cells(ticket.place), None] for ticket in tickets)
        return [["ticket", *self.columns, "value"], *rows]

    def _enter(self, results: list[Result], source: str) -> None:
        rows = [(r.status, r.value, r.ticket) for r in results]
        self.db.executemany("UPDATE tickets SET status = ?, value = ? WHERE ticket = ?", rows)
        self.db.executemany(
            "INSERT INTO entries (ticket, typed, status, value, source) VALUES (?, ?, ?, ?, ?)",
            [(r.ticket, r.typed, r.status, r.value, source) for r in results],
        )
