"""A study's tickets and sheets. Reading them needs no method, so this file loads quickly."""

import json
import sqlite3
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

from banditfw._core.messages import beside, nearest, quoted
from banditfw.tables.spelling import fold

Rows = list[Sequence[Any]]
HISTORY = ("ticket", "typed", "status", "value", "source", "entered", "details")
DESIGN = ("stratum", "status", "weight", "stratum size")
MAX_TICKET = 2**63 - 1


class StoredTicket(NamedTuple):
    id: int
    status: str
    value: float | None
    place: int
    weight: float | None
    wave: int | None  # None for a result that was never asked for
    details: dict[str, Any]


class Records(ABC):
    """Within one transaction."""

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
    def types(self) -> dict[str, str]:
        """For the columns that are stored as text but were not, what they were."""
        return {}

    @abstractmethod
    def cells(self, place: int) -> Sequence[Any]:
        """Return what those columns hold for a ticket."""

    @abstractmethod
    def show(self, names: list[str]) -> None:
        """Put these further columns on the sheets."""

    def pending(self) -> Rows:
        return self._sheet(self.tickets("status = 'pending'"))

    def entries(self) -> Rows:
        query = f"SELECT {', '.join(HISTORY)} FROM entries ORDER BY entry"
        return [HISTORY, *self.db.execute(query)]

    def tickets(self, condition: str, *parameters: Any) -> list[StoredTicket]:
        query = "SELECT ticket, status, value, place, weight, wave, details FROM tickets"
        rows = self.db.execute(f"{query} WHERE {condition} ORDER BY ticket", parameters)
        return [
            StoredTicket._make([*row, json.loads(details) if details else {}])
            for *row, details in rows
        ]

    def find(self, number: int | None) -> StoredTicket | None:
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

    def _sheet(self, tickets: list[StoredTicket]) -> Rows:
        results = self.results
        rows = (
            [ticket.id, *self.cells(ticket.place), *[None] * len(results)] for ticket in tickets
        )
        return [["ticket", *self.columns, *results], *rows]


class SettingRecords(Records):
    """Its tickets stand for settings of the variables."""

    no_value = "failed"

    @property
    def columns(self) -> list[str]:
        return [described["name"] for described in self.setup["variables"]]

    @property
    def results(self) -> list[str]:
        return ["value", *self.setup["outcomes"]]

    def cells(self, place: int) -> Any:
        (text,) = self.db.execute("SELECT json FROM points WHERE place = ?", (place,)).fetchone()
        return text and json.loads(text)

    def show(self, names: list[str]) -> None:
        if names:
            raise ValueError("--show is for a sample, and this study is an optimisation")


class UnitRecords(Records):
    """Its tickets stand for the units of a frame."""

    no_value = "missing"

    def __init__(self, db: sqlite3.Connection, setup: dict[str, Any]) -> None:
        super().__init__(db, setup)
        strata = db.execute("SELECT label, size FROM strata ORDER BY stratum").fetchall()
        self._labels, self._sizes = [label for label, _ in strata], [size for _, size in strata]
        taken = {fold(name) for name in ("ticket", "value", *DESIGN, *self.results)}
        clashing = [name for name in setup["columns"] if fold(name) in taken]
        self._headings = [beside(name, clashing) for name in setup["columns"]]
        self._shown: list[int] = []
        self.show([setup["book_column"]] if setup["book_column"] else [])

    @property
    def columns(self) -> list[str]:
        return [self.setup["id_column"], *(self._headings[j] for j in self._shown)]

    @property
    def results(self) -> list[str]:
        return self.setup["outcomes"]

    @property
    def types(self) -> dict[str, str]:
        names = [self.setup["id_column"], *self._headings]
        return {name: kind for name, kind in zip(names, self.setup["types"], strict=False) if kind}

    def show(self, names: list[str]) -> None:
        known = set(map(fold, self.setup["columns"]))
        names = [x for text in names for x in ([text] if fold(text) in known else text.split(","))]
        others = (name for name in names if fold(name) != fold(self.setup["id_column"]))
        self._shown = list(dict.fromkeys([*self._shown, *map(self._column, others)]))

    def cells(self, place: int) -> Sequence[Any]:
        id, cells = self._unit(place)
        return [id, *(cells[j] for j in self._shown)]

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


def records_of(db: sqlite3.Connection, setup: dict[str, Any]) -> Records:
    return (UnitRecords if setup["kind"] == "sample" else SettingRecords)(db, setup)
