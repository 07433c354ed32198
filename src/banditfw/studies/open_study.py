"""What every kind of study does with a sheet: check it, store its results, and log them."""

import functools
import json
from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from banditfw._core.messages import keyword, warn
from banditfw.reports.summary import Findings
from banditfw.storage.study.schema import write_setup
from banditfw.studies.questions import Question, Round
from banditfw.studies.records import Records, Rows
from banditfw.studies.sheet import Entry, Intent, Result, Sheet
from banditfw.studies.statuses import OWN_WORDS
from banditfw.tables.labels import may_show
from banditfw.tables.options import ReadOptions
from banditfw.tables.spelling import fold

Lookup = Callable[[int], Result | None]


class Changes(NamedTuple):
    """What telling a sheet would change."""

    new: list[Entry]
    revised: list[Entry]  # told before, and now corrected or given what they lacked
    added: list[Entry]  # with the numbers that they are to get
    n_repeated: int
    noted: Sequence[Entry] = ()  # rows that bring a note and nothing else
    notes: Mapping[int, Any] = {}  # by row

    @property
    def entries(self) -> list[Entry]:
        return self.new + self.revised + self.added


class OpenStudy(Records):
    """A study that is open for one transaction. Each kind of study subclasses it."""

    @abstractmethod
    def headings_on(self, sheet: Sheet) -> list[str]:
        """Return the sheet's headings that the study knows. Cells under any other are notes."""

    @property
    def _named(self) -> list[str]:
        """The headings to which the user has given a meaning."""
        return self.results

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
    def _read(self, sheet: Sheet, intent: Intent) -> list[Entry]:
        """Return the rows with a value, and refuse one that does not describe its ticket."""

    def _match_earlier(self, sheet: Sheet, entries: list[Entry], intent: Intent) -> list[Entry]:
        """Give a row without a ticket the number of the stored result that it repeats, if any."""
        return entries

    @property
    @abstractmethod
    def _shown_headings(self) -> list[str]:
        """The headings of the columns that a sheet shows only for information."""

    @abstractmethod
    def _shown_cells(self, ticket: int) -> list[str]:
        """Return a ticket's cells in those columns."""

    @abstractmethod
    def _store(self, changes: Changes) -> None: ...

    @abstractmethod
    def _discard(self, tickets: list[int]) -> None: ...

    @abstractmethod
    def _reopen(self, tickets: list[int]) -> None:
        """Make discarded tickets pending again, or raise an error that says why not."""

    def check(self, sheet: Sheet, intent: Intent) -> Changes:
        """Return what telling a sheet would change, or refuse it with all its problems."""
        result_of = functools.cache(self._result_of)  # in a sample, each is a query
        with sheet.table.checked():
            self._refuse_unknown_tickets(sheet, result_of)
            entries = self._match_earlier(sheet, self._read(sheet, intent), intent)
            new, revised, n_repeated = self._classify(sheet, entries, intent, result_of)
            notes = self.notes_on(sheet)
        unasked = (entry for entry in entries if entry.ticket is None)
        added = [entry._replace(ticket=id) for id, entry in enumerate(unasked, self.next_id)]
        changed = {entry.row for entry in (*new, *revised, *added)}
        tickets = dict(enumerate(sheet.tickets)) | {entry.row: entry.ticket for entry in entries}
        noting = {row: id for row, id in tickets.items() if id and row in notes.keys() - changed}
        kept = self._kept_notes(list(noting.values()))
        noted = [
            Entry(id, row, "", Result("noted", {}))
            for row, id in noting.items()
            if not all((id, *note) in kept for note in notes[row].items())
        ]
        return Changes(new, revised, added, n_repeated, noted, notes)

    def tell(self, sheet: Sheet, intent: Intent) -> Changes:
        changes = self.check(sheet, intent)
        if changes.entries:
            self._store(changes)
        declared = {entry.id for entry in changes.added if intent.new_runs}
        self._log([*changes.entries, *changes.noted], sheet.name, changes.notes, declared)
        if rows := sheet.table.row_numbers[sheet.unfinished].tolist():
            more = f" and {len(rows) - 1} more" if len(rows) > 1 else ""
            cause = f"no result is kept of row {rows[0]}{more}, for want of a value"
            warn(f"{sheet.table.source}: {cause}")
        return changes

    def answers_open_tickets(self, sheet: Sheet) -> bool:
        """Tell whether the sheet has anything, valid or not, as the result of a pending ticket."""
        results = [sheet.column(name).cells() for name in self._sheet_results if sheet.has(name)]
        rows = zip(sheet.tickets, sheet.marks, *results, strict=True)
        ours = (id for id, mark, *cells in rows if id and mark == self.setup["mark"] and any(cells))
        return any(known and known.status == "pending" for known in map(self._result_of, ours))

    def notes_on(self, sheet: Sheet) -> dict[int, Any]:
        """Return, by row and heading, all that people wrote besides the results."""
        notes = sheet.notes(self.headings_on(sheet), self._sheet_results)
        if "status" not in map(fold, self._named) and (column := sheet.table.find("status")):
            for row, text in enumerate(column.cells()):
                if text.casefold() not in ("", *OWN_WORDS):
                    notes.setdefault(row, {})[column.name] = text
        shown = {
            j: sheet.column(x).cells() for j, x in enumerate(self._shown_headings) if sheet.has(x)
        }
        for row, ticket in enumerate(sheet.tickets if shown else ()):
            own = self._shown_cells(ticket) if ticket else []
            for j, cells in shown.items():
                if own and cells[row] and not may_show(cells[row], own[j]):
                    notes.setdefault(row, {})[self._shown_headings[j]] = cells[row]
        return notes

    def _refuse_unknown_tickets(self, sheet: Sheet, result_of: Lookup) -> None:
        own, rows = self.setup["mark"], zip(sheet.tickets, sheet.marks, strict=True)
        if others := [x for ticket, x in rows if ticket and x and x.casefold() != own.casefold()]:
            whose = f"is a sheet of another study: it says {others[0]}, and this one is {own}"
            raise ValueError(f"{sheet.table.source} {whose}")
        for row, ticket in enumerate(sheet.tickets):
            if ticket is not None and result_of(ticket) is None:
                sheet.table.refuse(row, f"ticket {ticket} is unknown in this study")
        sheet.narrow(sheet.table.without_refused_rows())

    def _classify(
        self, sheet: Sheet, entries: list[Entry], intent: Intent, result_of: Lookup
    ) -> tuple[list[Entry], list[Entry], int]:
        """Return the entries that are new, those that are revised, and the number unchanged."""
        table, seen, new, revised = sheet.table, dict[int, Entry](), [], []
        for entry in sorted((x for x in entries if x.ticket is not None), key=lambda x: x.id):
            with table.reading_row(entry.row):
                if (first := seen.setdefault(entry.id, entry)) is not entry:
                    if not first.result.agrees_with(entry.result):
                        above = table.row_numbers[first.row]
                        raise ValueError(f"ticket {entry.id} has another value in row {above}")
                    continue
                known = result_of(entry.id)
                assert known is not None
                if known.status == "pending":
                    new.append(entry)
                elif known.status == "discarded":
                    advice = f"clear its value, or call discard with {keyword('undo', True)}"
                    raise ValueError(f"ticket {entry.id} was discarded: {advice}")
                elif not entry.result.agrees_with(known):
                    if not intent.correct and not self._only_adds(entry, known):
                        advice = f"to replace that, pass {keyword('correct', True)}"
                        raise ValueError(f"{self._conflict(known, entry)}: {advice}")
                    revised.append(entry)
        return new, revised, len(seen) - len(new) - len(revised)

    def _only_adds(self, entry: Entry, known: Result) -> bool:
        return entry.result.only_adds(known)

    def _kept_notes(self, tickets: list[int]) -> set[tuple[int, str, str]]:
        query = """SELECT ticket, note.key, note.value FROM entries, json_each(details, '$.notes')
            AS note WHERE ticket IN (SELECT value FROM json_each(?))"""
        return set(self.db.execute(query, [json.dumps(tickets)]) if tickets else ())

    def discard(self, numbers: Iterable[int], *, undo: bool) -> int:
        before, after = ("discarded", "pending") if undo else ("pending", "discarded")
        tickets = list(dict.fromkeys(numbers))
        for ticket in tickets:
            if (known := self._result_of(ticket)) is None:
                raise ValueError(f"ticket {ticket} is unknown in this study")
            if known.status != before:
                raise ValueError(f"ticket {ticket} is not {before}: it is {known.status}")
        (self._reopen if undo else self._discard)(tickets)
        self._log([Entry(ticket, 0, "", Result(after, {})) for ticket in tickets], "", {})
        return len(tickets)

    def _log_amendment(self, replaced: Any, sentences: list[str], **setup: Any) -> None:
        """Store an amendment: what it replaced, what it did, and the new parts of the set-up."""
        self.db.execute(
            """INSERT INTO revisions (problem, next_ticket, changes, last_entry)
                SELECT ?, ?, ?, ifnull(max(entry), 0) FROM entries""",
            (json.dumps(replaced), self.next_id, json.dumps(sentences)),
        )
        write_setup(self.db, setup)

    def _log(
        self,
        entries: list[Entry],
        source: str,
        notes: Mapping[int, Any],
        new_runs: Collection[int] = (),
    ) -> None:
        """Add to the log of all that was ever entered."""
        (sheet,) = self.db.execute("SELECT ifnull(max(entry), 0) + 1 FROM entries").fetchone()
        rows = []
        for ticket, row, typed, (status, outcomes, made, date), _ in entries:
            further = dict(outcomes)
            value = further.pop(self.results[0], None)
            details = {"made": made, "outcomes": further, "date": date, "notes": notes.get(row)}
            details = {key: x for key, x in (details | {"new": ticket in new_runs}).items() if x}
            noted = json.dumps(details, default=str) if details else None
            rows.append((ticket, typed, status, value, source, noted, sheet))
        columns = "ticket, typed, status, value, source, details, sheet"
        self.db.executemany(f"INSERT INTO entries ({columns}) VALUES (?, ?, ?, ?, ?, ?, ?)", rows)

    def _conflict(self, known: Result, entry: Entry) -> str:
        changed = entry.result.differences(known)
        if self.results[0] not in changed:
            return f"ticket {entry.id} was told with another {' and '.join(changed)}"
        value = known.outcomes.get(self.results[0])
        old = known.status if value is None else f"{value:.15g}"
        return f"ticket {entry.id} was told as {old}, not {entry.typed}"
