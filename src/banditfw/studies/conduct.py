"""What every kind of study does with tickets and results."""

import json
from abc import abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from banditfw._core.messages import keyword, warn
from banditfw.reports.summary import Findings
from banditfw.storage.study.schema import write_setup
from banditfw.studies.questions import Question, Round
from banditfw.studies.records import Records, Rows
from banditfw.studies.sheet import Entry, Result, Sheet
from banditfw.tables.options import ReadOptions


class Telling(NamedTuple):
    """What a sheet would change."""

    new: list[Entry]
    revised: list[Entry]  # told before, and now corrected or given what they lacked
    added: list[Entry]  # with the numbers that they are to get
    n_repeated: int

    @property
    def changes(self) -> list[Entry]:
        return self.new + self.revised + self.added


class OpenStudy(Records):
    """A study within one transaction."""

    @property
    @abstractmethod
    def headings(self) -> list[str]:
        """Every column that a sheet or an export of this study may have."""

    @property
    def _sheet_results(self) -> list[str]:
        """The headings under which a sheet may give results."""
        return self.results

    @abstractmethod
    def open_tickets(self, n: int, round: Round) -> None: ...

    @abstractmethod
    def amend(self, changes: dict[str, Any], reading: ReadOptions) -> list[str]:
        """Make the changes that are not None, and return what changed, in sentences."""

    @abstractmethod
    def findings(self, question: Question) -> Findings: ...

    @abstractmethod
    def details(self, found: Any, question: Question, half_width: float | None) -> dict[str, Any]:
        """Return what the page shows besides these findings."""

    @abstractmethod
    def export(self) -> tuple[Rows, Any]:
        """Return every result, as rows and as a DataFrame."""

    @abstractmethod
    def _result_of(self, ticket: int) -> Result | None:
        """Return what is known of a ticket, or None if there is no such ticket."""

    @abstractmethod
    def _read(self, sheet: Sheet, as_made: bool) -> list[Entry]:
        """Return the rows with a value, and refuse one that does not describe its ticket."""

    def _unknown(self, sheet: Sheet, entries: list[Entry], correct: bool) -> list[Entry]:
        """Of the entries without a ticket, return those that the study does not have yet."""
        return entries

    @abstractmethod
    def _store(self, telling: Telling) -> None: ...

    @abstractmethod
    def _discard(self, tickets: list[int]) -> None: ...

    @abstractmethod
    def _reopen(self, tickets: list[int]) -> None:
        """Undo that, or say why it cannot be undone."""

    def check(self, sheet: Sheet, *, correct: bool, as_made: bool = False) -> Telling:
        """Return what telling a sheet would change, or refuse it by row."""
        table, known = sheet.table, dict[int, Result]()
        for row, ticket in enumerate(sheet.tickets):
            if ticket is not None:
                if (result := self._result_of(ticket)) is None:
                    raise table.error(row, f"ticket {ticket} is unknown in this study")
                known[ticket] = result
        entries, seen = self._read(sheet, as_made), dict[int, Entry]()
        for entry in (entry for entry in entries if entry.ticket is not None):
            first = seen.setdefault(entry.id, entry)
            if not first.result.agrees_with(entry.result):
                above = table.row_numbers[first.row]
                raise table.error(entry.row, f"ticket {entry.id} has another value in row {above}")
        new, revised = [], []
        for ticket, entry in sorted(seen.items()):
            if known[ticket].status == "pending":
                new.append(entry)
            elif known[ticket].status == "discarded":
                advice = f"clear its value, or call discard with {keyword('undo', True)}"
                raise table.error(entry.row, f"ticket {ticket} was discarded: {advice}")
            elif not entry.result.agrees_with(known[ticket]):
                if not correct and not entry.result.only_adds(known[ticket]):
                    advice = f"to replace that, pass {keyword('correct', True)}"
                    raise table.error(entry.row, f"{self._clash(known[ticket], entry)}: {advice}")
                revised.append(entry)
        unasked = [entry for entry in entries if entry.ticket is None]
        unknown = self._unknown(sheet, unasked, correct) if unasked else []
        added = [entry._replace(ticket=id) for id, entry in enumerate(unknown, self.next_id)]
        n_repeated = len(seen) + len(unasked) - len(new) - len(revised) - len(added)
        return Telling(new, revised, added, n_repeated)

    def tell(self, sheet: Sheet, *, correct: bool, as_made: bool = False) -> Telling:
        telling = self.check(sheet, correct=correct, as_made=as_made)
        notes = sheet.notes(self.headings, self._sheet_results)
        if telling.changes:
            self._store(telling)
            self._enter(telling.changes, sheet.name, notes)
        if rows := sheet.table.row_numbers[sheet.unfinished].tolist():
            more = f" and {len(rows) - 1} more" if len(rows) > 1 else ""
            warn(
                f"{sheet.table.source}: nothing is kept of row {rows[0]}{more}, for want of a value"
            )
        return telling

    def discard(self, numbers: Iterable[int], *, undo: bool) -> int:
        before, after = ("discarded", "pending") if undo else ("pending", "discarded")
        tickets = list(dict.fromkeys(numbers))
        for ticket in tickets:
            if (known := self._result_of(ticket)) is None:
                raise ValueError(f"ticket {ticket} is unknown in this study")
            if known.status != before:
                raise ValueError(f"ticket {ticket} is not {before}: it is {known.status}")
        (self._reopen if undo else self._discard)(tickets)
        self._enter([Entry(ticket, 0, "", Result(after, {})) for ticket in tickets], "", {})
        return len(tickets)

    def _revise(self, replaced: Any, sentences: list[str], **setup: Any) -> None:
        """Store an amendment: what it replaced, what it did, and the new parts of the set-up."""
        self.db.execute(
            """INSERT INTO revisions (problem, next_ticket, changes, last_entry)
                SELECT ?, ?, ?, ifnull(max(entry), 0) FROM entries""",
            (json.dumps(replaced), self.next_id, json.dumps(sentences)),
        )
        write_setup(self.db, setup)

    def _enter(self, entries: list[Entry], source: str, notes: Mapping[int, Any]) -> None:
        """Add to the log of all that was ever entered."""
        rows = []
        for ticket, row, typed, (status, outcomes, made, date), _ in entries:
            further = dict(outcomes)
            value = further.pop(self.results[0], None)
            details = {"made": made, "outcomes": further, "date": date, "notes": notes.get(row)}
            details = {key: x for key, x in details.items() if x}
            noted = json.dumps(details, default=str) if details else None
            rows.append((ticket, typed, status, value, source, noted))
        columns = "ticket, typed, status, value, source, details"
        self.db.executemany(f"INSERT INTO entries ({columns}) VALUES (?, ?, ?, ?, ?, ?)", rows)

    def _clash(self, known: Result, entry: Entry) -> str:
        changed = entry.result.differences(known)
        if self.results[0] not in changed:
            return f"ticket {entry.id} was told with another {' and '.join(changed)}"
        value = known.outcomes.get(self.results[0])
        old = known.status if value is None else f"{value:.15g}"
        return f"ticket {entry.id} was told as {old}, not {entry.typed}"
