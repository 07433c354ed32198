"""What both kinds of study do with tickets and results."""

import json
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from banditfw._core import checks
from banditfw._core.messages import warn
from banditfw.sampling.quantity import Bounds, check_bounds
from banditfw.studies.records import Records, Rows, StoredTicket
from banditfw.studies.sheet import Entry, Sheet
from banditfw.tables.spelling import parse_number


class Round(NamedTuple):
    """What holds for one command alone."""

    where: tuple[str, ...] = ()
    total: float | None = None
    max_change: float | None = None

    def __bool__(self) -> bool:
        return self != Round()


def make_round(where: Any, total: float | None, max_change: str | float | None) -> Round:
    share = None
    if max_change is not None:
        share = parse_number(str(max_change).strip().replace(",", "."), ".")
        if not 0 < share < (100 if "%" in str(max_change) else 1):
            raise ValueError(f"--max-change takes a share such as 20% or 0.2, not {max_change!r}")
    return Round((where,) if isinstance(where, str) else tuple(where or ()), total, share)


class Question(NamedTuple):
    """What a report on a sample is to answer, as it was typed."""

    by: str | None = None
    outcome: str | None = None
    difference: str | Sequence[str] | None = None
    ratio: str | Sequence[str] | None = None
    bounds: Bounds = None
    tolerable: str | float | None = None

    def allow_only(self, *allowed: str, kind: str) -> None:
        for name, value in self._asdict().items():
            if value is not None and name not in allowed:
                raise ValueError(f"--{name} does not apply to {kind}")


class Telling(NamedTuple):
    """What a sheet would change."""

    new: list[Entry]
    corrected: list[Entry]
    added: list[Entry]
    n_repeated: int


class OpenStudy(Records):
    """A study within one transaction."""

    @property
    @abstractmethod
    def exported(self) -> list[str]:
        """The further columns that an export may have."""

    @abstractmethod
    def report(self, level: float, round: Round, question: Question) -> dict[str, Any]: ...

    @abstractmethod
    def export(self) -> Rows: ...

    @abstractmethod
    def _choose(self, n: int, round: Round) -> list[tuple[int, float | None]]:
        """Return the place and the weight of up to n new tickets."""

    @abstractmethod
    def _results(
        self, sheet: Sheet, tickets: list[StoredTicket | None], as_made: bool
    ) -> list[Entry]:
        """Read the results, and refuse a row that does not describe its ticket."""

    def _unknown(self, sheet: Sheet, results: list[Entry], correct: bool) -> list[Entry]:
        """Of the results without a ticket, return those that the study does not have yet."""
        return results

    def _new_place(self) -> int | None:
        """Make a place for such a result."""
        return None

    @abstractmethod
    def _learn(self, telling: Telling) -> None:
        """Take in results that have just been stored."""

    @abstractmethod
    def _take_back(self, tickets: list[StoredTicket]) -> None: ...

    @abstractmethod
    def _reissue(self, tickets: list[StoredTicket]) -> None:
        """Undo that, or say why it cannot be undone."""

    def findings(self, level: float, round: Round, question: Question) -> dict[str, Any]:
        question = question._replace(bounds=check_bounds(question.bounds))
        found = self.report(checks.probability("--level", level), round, question)
        return {"kind": self.setup["kind"], "seed": self.setup["seed"]} | found

    def ask(self, n: int, round: Round) -> Rows:
        """Open up to n tickets, and return their sheet."""
        first = self.next_id
        chosen = self._choose(n, round)
        latest = "SELECT wave FROM tickets WHERE wave NOT NULL ORDER BY ticket DESC LIMIT 1"
        (wave,) = self.db.execute(latest).fetchone() or [0]
        rows = ((*ticket, wave + 1) for ticket in chosen)
        self.db.executemany("INSERT INTO tickets (place, weight, wave) VALUES (?, ?, ?)", rows)
        return self._sheet(self.tickets("ticket >= ?", first))

    def check(self, sheet: Sheet, *, correct: bool, as_made: bool = False) -> Telling:
        """Return what telling a sheet would change, or refuse it by row."""
        table, tickets = sheet.table, list(map(self.find, sheet.tickets))
        for row, number in enumerate(sheet.tickets):
            if number is not None and tickets[row] is None:
                raise table.error(row, f"ticket {number} is unknown in this study")
        new, corrected, unasked, seen = [], [], [], dict[int, Entry]()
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
                raise table.error(
                    result.row,
                    f"ticket {ticket.id} was discarded: clear its value, or use discard --undo",
                )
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
        notes = sheet.notes([*self.columns, *self.results, *self.exported], self.results)
        changes, query = telling.new + telling.corrected, "INSERT INTO tickets (place) VALUES (?)"
        for result in telling.added:
            changes.append(
                result._replace(ticket=self.db.execute(query, [self._new_place()]).lastrowid)
            )
        if changes:
            self._enter(changes, sheet.name, notes)
            self._learn(telling)
        if rows := sheet.table.row_numbers[sheet.unfinished].tolist():
            more = f" and {len(rows) - 1} more" * (len(rows) > 1)
            warn(
                f"{sheet.table.source}: nothing is kept of row {rows[0]}{more}, for want of a value"
            )
        return telling

    def discard(self, numbers: Iterable[int], *, undo: bool) -> int:
        before, after = ("discarded", "pending") if undo else ("pending", "discarded")
        tickets = []
        for number in dict.fromkeys(numbers):
            if (ticket := self.find(number)) is None:
                raise ValueError(f"ticket {number} is unknown in this study")
            if ticket.status != before:
                raise ValueError(f"ticket {number} is not {before}: it is {ticket.status}")
            tickets.append(ticket)
        (self._reissue if undo else self._take_back)(tickets)
        self._enter([Entry(t.id, "", after, None, 0) for t in tickets], "", {})
        return len(tickets)

    def _enter(self, results: list[Entry], source: str, notes: dict[int, Any]) -> None:
        rows = [
            r._asdict()
            | {"source": source, "details": _json(r.details)}
            | {"noted": _json({**r.details, **notes.get(r.row, {})})}
            for r in results
        ]
        for statement in (
            """UPDATE tickets SET status = :status, value = :value, details = :details
                WHERE ticket = :ticket""",
            """INSERT INTO entries (ticket, typed, status, value, source, details)
                VALUES (:ticket, :typed, :status, :value, :source, :noted)""",
        ):
            self.db.executemany(statement, rows)


def _json(details: Any) -> str | None:
    return json.dumps(details) if details else None


def _clash(ticket: StoredTicket, result: Entry) -> str:
    if result._replace(details=ticket.details).agrees_with(ticket):
        before, now = (x.details.get("outcomes", {}) for x in (ticket, result))
        changed = [name for name in before | now if before.get(name) != now.get(name)]
        return f"ticket {ticket.id} was told with another {' and '.join(changed) or 'setting'}"
    old = ticket.status if ticket.value is None else f"{ticket.value:.15g}"
    return f"ticket {ticket.id} was told as {old}, not {result.typed}"
