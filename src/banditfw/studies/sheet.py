"""A sheet that comes back with its values filled in."""

import datetime
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from banditfw._core import checks
from banditfw._core.messages import keyword, quoted, warn
from banditfw._core.types import Array, Mask
from banditfw.studies.records import MARK, MARK_HEADING
from banditfw.tables.options import ReadOptions
from banditfw.tables.read import require_headings_found, table_from
from banditfw.tables.spelling import MARKS, fold, is_note, is_number, parse_number
from banditfw.tables.summaries import without_last_total
from banditfw.tables.table import Column, Table, make_column
from banditfw.tables.write import as_text

OWN_COLUMNS = ("ticket", "value")


class Result(NamedTuple):
    """What a sheet says of a ticket, or what a study knows of it."""

    status: str
    outcomes: dict[str, float]  # those that have a number
    made: dict[str, Any] | None = None
    date: datetime.datetime | None = None

    def differences(self, other: "Result") -> list[str]:
        names = self.outcomes | other.outcomes
        pairs: list[Any] = [(x, self.outcomes.get(x), other.outcomes.get(x)) for x in names]
        pairs += [("setting", self.made, other.made), ("date", self.date, other.date)]
        return [name for name, own, theirs in pairs if not _same(own, theirs)]

    def agrees_with(self, other: "Result") -> bool:
        return not self.differences(other)

    def only_adds(self, known: "Result") -> bool:
        """Tell whether it differs from the known result only by filling in a date or outcomes."""
        is_more = known.status == "told" and bool(known.outcomes)
        gaps = {*(self.outcomes.keys() - known.outcomes.keys() if is_more else ())}
        return {*self.differences(known)} <= gaps | ({"date"} if known.date is None else set())


class Entry(NamedTuple):
    """A row of a sheet that has a value."""

    ticket: int | None  # None for a result that was never asked for
    row: int
    typed: str
    result: Result
    batch: int | str | None = None  # given only for a result without a ticket

    @property
    def id(self) -> int:
        assert self.ticket is not None
        return self.ticket


def _same(one: Any, other: Any) -> bool:
    """Compare to 14 digits, since a spreadsheet that saves a sheet again keeps only 15."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(_same(one[key], other[key]) for key in one)
    if isinstance(one, float) and isinstance(other, float):
        return math.isclose(one, other, rel_tol=1e-14)
    return one == other


class Intent(NamedTuple):
    """How the user wants a sheet's rows to be taken. `Study.tell` describes all but `fill`."""

    correct: bool = False
    as_made: bool = False
    new_runs: bool = False
    fill: Mapping[str, Any] = {}  # what an empty setting was
    ticket: int | None = None


class Sheet:
    """A table of results. If it is `past`, no study asked for them, and tickets are ignored.

    Attributes:
        table: Its rows, without the marks. Problems are recorded there.
        tickets: Each row's ticket, or None.
        marks: The study that each row says it belongs to, or an empty text.
        date: What the user has said of its dates: a heading, or one date for all rows.
        dated_by: The heading of the column that a study has taken the dates from, if any.
        unfinished: The rows that a study has found to hold something but no value.
        set_aside: By row and heading, cells that a study has not taken as they stand.
    """

    def __init__(
        self,
        given: Any,
        options: ReadOptions,
        *,
        past: bool = False,
        date: Any = None,
        results: Sequence[str] = (),
    ) -> None:
        headings = list(dict.fromkeys([*OWN_COLUMNS, *results]))  # by which its header is known
        what = "data" if past else "sheet"
        table = given if isinstance(given, Table) else table_from(given, what, options, headings)
        require_headings_found(options)
        self.name, self.is_past = Path(table.source).name.encode(errors="replace").decode(), past
        self.date, self.dated_by = date, list[str]()
        self._is_file = not hasattr(given, "columns")
        if not past and (tickets := table.find("ticket")) and len(table):
            table = table if is_number(tickets.cells()[-1]) else without_last_total(table)
        self.table, self.marks = _without_marks(table)
        tickets = None if past else table.find("ticket")
        texts = tickets.cells() if tickets else [""] * len(table)
        self.tickets = [
            self._ticket_number(row, text) if text else None for row, text in enumerate(texts)
        ]
        self.unfinished: list[int] = []
        self.set_aside: dict[int, dict[str, str]] = {}

    def narrow(self, table: Table) -> None:
        """Go on with only some of its rows."""
        rows = np.flatnonzero(np.isin(self.table.row_numbers, table.row_numbers))
        self.tickets, self.marks = [self.tickets[row] for row in rows], self.marks[rows]
        self.table = table

    def overrule(self, column: Column, rows: Mask, word: str) -> None:
        """Read a word in place of some cells. What they held becomes a note."""
        cells = column.cells()
        for row in np.flatnonzero(rows & (cells != "")).tolist():
            if cells[row].casefold() != word:
                self.set_aside.setdefault(row, {})[column.name] = cells[row]
        new = make_column(column.name, np.where(rows, word, cells))
        self.table = self.table.with_column(column, new._replace(is_typed=column.is_typed))

    def has(self, name: str) -> bool:
        return self.table.find(name, as_text(name)) is not None

    def require_columns(self, names: Sequence[str]) -> None:
        if absent := [name for name in names if not self.has(name)]:
            advice = f"If one of them is {quoted(absent[0])}, say which with {keyword('columns')}"
            raise ValueError(f"{self.table.lacks(*absent)}. {advice}")

    def column(self, name: str) -> Column:
        self.require_columns([name])
        return self.table.column(name, as_text(name))

    def require_tickets(self) -> None:
        self.table.text(self.table.column("ticket"))
        self.narrow(self.table.without_refused_rows())

    def is_bare(self, names: Sequence[str], results: Sequence[str]) -> bool:
        """Tell whether it has only tickets, results and notes, and none of these names."""
        own = self._places([*OWN_COLUMNS, *results, *self.dated_by])
        among = (x for j, x in enumerate(self.table.columns[: max(own, default=0)]) if j not in own)
        return not self._places(names) and all(
            is_note(x.name) or fold(x.name) in ("status", MARK_HEADING) for x in among
        )

    def notes(self, known: Sequence[str], results: Sequence[str]) -> dict[int, Any]:
        """Return each row's cells under other names, and warn of those that may be results."""
        table, notes = self.table, {row: dict(cells) for row, cells in self.set_aside.items()}
        taken = self._places([*OWN_COLUMNS, *known, *self.dated_by])
        filled_in = self._places(results)
        for place, column in enumerate(table.columns):
            if place in taken or not any(column.texts):
                continue
            if place - 1 in filled_in and self._is_file:
                table.refuse_split_numbers(table.columns[place - 1], column)
            is_numeric = all(is_number(text) for text in column.texts if text)
            if is_numeric and not (self.is_past or table.problems):
                problem = f"{quoted(column.name)} is no outcome of this study"
                warn(f"{table.source}: {problem}, so it is kept only as a note among the entries")
            for row, text in enumerate(column.cells()):
                if text:
                    notes.setdefault(row, {})[column.name] = text
        return notes

    def _places(self, names: Sequence[str]) -> list[int]:
        folded = {fold(spelt) for name in names for spelt in (name, as_text(name))}
        return [j for j, column in enumerate(self.table.columns) if fold(column.name) in folded]

    def numbers(self, columns: Sequence[Column], skip: Sequence[str]) -> Array:
        numbers = self.table.numbers(list(map(_without_booleans, columns)), skip=skip)
        for row, j in np.argwhere(abs(numbers) > checks.MAX_VALUE):
            typed = f"{columns[j].name} is {columns[j].texts[columns[j].codes[row]]}"
            self.table.refuse(row, f"{typed}, over {checks.MAX_VALUE:g} in size")
        return numbers

    def entries(self, no_value: str, name: str) -> list[Entry]:
        """Return an entry for each row that is filled in under `name`, with that one outcome."""
        values = self.column(name)
        numbers = self.numbers([values], ("", no_value))[:, 0].tolist()
        results = (
            Result(no_value, {}) if math.isnan(x) else Result("told", {name: x}) for x in numbers
        )
        rows = zip(self.tickets, range(len(numbers)), values.cells(), results, strict=True)
        return [Entry(ticket, row, typed, result) for ticket, row, typed, result in rows if typed]

    def _ticket_number(self, row: int, text: str) -> int | None:
        """Read a ticket's number. It is whole, so 1,234 and 1.234 both mean 1234."""
        whole = [x for x in (parse_number(text, mark) for mark in MARKS) if x.is_integer()]
        if not whole:
            self.table.refuse(row, f"ticket is {text!r}, which is not a ticket's number")
        return int(max(whole)) if whole else None


def _without_marks(table: Table) -> tuple[Table, Any]:
    """Take the study marks out of a table. Other text in their column stays, as a note."""
    marks = np.full(len(table), "", object)
    for column in table.columns:
        if fold(column.name).startswith(MARK_HEADING):
            is_mark = np.array([bool(MARK.fullmatch(text)) for text in column.texts], bool)
            joined = [
                k for k, text in enumerate(column.texts) if MARK.match(text) and text[-1].isdigit()
            ]
            table.refuse_cells(
                column, joined, "which runs into a number: put that in its own column"
            )
            if (rows := is_mark[column.codes]).any():
                marks[rows] = column.cells()[rows]
                rest = make_column(column.name, np.where(rows, "", column.cells()))
                table = table.with_column(column, rest if any(rest.texts) else None)
    return table, marks


def _without_booleans(column: Column) -> Column:
    digits = {"true": "1", "false": "0"}
    return column._replace(texts=np.array([digits.get(x.lower(), x) for x in column.texts], object))


def refuse_own_name(name: str, where: str) -> None:
    if fold(name) in OWN_COLUMNS:
        raise ValueError(f"{where}: rename {name!r}, since sheets have a column of that name")


def require_distinct_headings(names: Sequence[str]) -> None:
    taken: dict[str, str] = {}
    for name in names:
        if fold(name) in taken:
            raise ValueError(f"a sheet cannot tell {quoted(name)} from {quoted(taken[fold(name)])}")
        taken[fold(name)] = name
