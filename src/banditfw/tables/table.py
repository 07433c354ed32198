"""A table's cells, as text until a column is asked for as numbers.

A problem with a row is recorded, and reading goes on, so that one message can name them all.
Whoever reads a table does so within `checked`, which raises that message.
"""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from banditfw._core.messages import keyword, listing, quoted
from banditfw._core.types import Array, Indices, Mask
from banditfw.tables.spelling import (
    MARKS,
    Notation,
    currencies,
    fold,
    is_note,
    is_number,
    may_be_grouped,
    parse_number,
)

_PLAIN_FRACTION = re.compile(r"-?(\d*\.(\d\d?|\d{4,})|(0?|\d{4,})\.\d+)")
_REST_OF_A_NUMBER = re.compile(r"(\d+|\d{3}\.\d+)\s*[^\w\s]?")
_FIRST = 1000  # texts of a column that show its notation
_MAX_SHOWN = 20
_MAX_ALIKE = 4  # rows with one problem that are each given in full


class Column(NamedTuple):
    """A column's cells as codes into its distinct texts, so that each text is parsed once."""

    name: str
    codes: Indices
    texts: NDArray[np.object_]
    is_typed: bool = False  # whether it came as numbers, to which no decimal mark applies

    def cells(self) -> NDArray[np.object_]:
        return self.texts[self.codes]

    def take(self, rows: Any) -> Self:
        codes, used = pd.factorize(self.codes[rows])
        return self._replace(codes=codes, texts=self.texts[used])


def make_column(name: str, cells: NDArray[np.object_]) -> Column:
    codes, raw = pd.factorize(cells)
    texts = np.array([unicodedata.normalize("NFC", text.strip()) for text in raw], object)
    if (texts == raw).all():
        return Column(name, codes, raw)
    merged, texts = pd.factorize(texts)
    return Column(name, merged[codes], texts)


class Problems:
    """All that is wrong with a table: each problem's text, with the rows that have it."""

    def __init__(self) -> None:
        self._rows: dict[str, set[int]] = {}

    def __bool__(self) -> bool:
        return bool(self._rows)

    def add(self, problem: str, row_numbers: Iterable[int]) -> None:
        if numbers := set(row_numbers):
            self._rows.setdefault(problem, set()).update(numbers)

    def has(self, row_number: int) -> bool:
        return any(row_number in numbers for numbers in self._rows.values())

    def row_numbers(self) -> list[int]:
        return [number for numbers in self._rows.values() for number in numbers]

    def __str__(self) -> str:
        parts = []
        for problem, numbers in self._rows.items():
            first, *others = sorted(numbers)
            if len(numbers) > _MAX_ALIKE:
                parts.append((first, f"{problem} (also in rows {listing(map(str, others), 12)})"))
            else:
                parts += [(number, problem) for number in numbers]
        parts.sort(key=lambda part: part[0])
        shown = [f"row {number}: {problem}" for number, problem in parts[:_MAX_SHOWN]]
        if rest := [str(number) for number, _ in parts[_MAX_SHOWN:]]:
            shown.append(f"and there are more problems in rows {listing(dict.fromkeys(rest), 12)}")
        return "; ".join(shown)


@dataclass(frozen=True)
class Table:
    source: str
    columns: list[Column]
    row_numbers: Indices  # as a spreadsheet shows them
    has_header: bool
    notation: Notation
    problems: Problems = field(default_factory=Problems)  # shared with the tables taken from it

    def __len__(self) -> int:
        return self.row_numbers.size

    def take(self, rows: Any) -> Self:
        columns = [column.take(rows) for column in self.columns]
        return replace(self, columns=columns, row_numbers=self.row_numbers[rows])

    def with_column(self, old: Column, new: Column | None) -> Self:
        """Replace a column, or take it out."""
        columns = (new if column is old else column for column in self.columns)
        return replace(self, columns=[column for column in columns if column is not None])

    def find(self, *names: str) -> Column | None:
        """Return the column with the first of these names that the table has."""
        for name in names:
            exact = [column for column in self.columns if column.name == name]
            found = exact or [column for column in self.columns if fold(column.name) == fold(name)]
            if len(found) > 1:
                raise ValueError(f"{self.source} has {len(found)} columns named {name!r}")
            if found:
                return found[0]
        return None

    def column(self, *names: str) -> Column:
        if (column := self.find(*names)) is None:
            raise self.lacks(names[0])
        return column

    def lacks(self, *names: str) -> ValueError:
        present = ", ".join(column.name for column in self.columns[:20])
        absent = listing(f"no column {quoted(name)}" for name in names)
        return ValueError(f"{self.source} has {absent}; it has {present}")

    def place(self, row: int | np.integer) -> str:
        return f"{self.source}, row {self.row_numbers[row]}"

    def refuse(self, rows: Any, problem: str) -> None:
        """Record a problem of one row, of several, or of those in a mask."""
        self.problems.add(problem, np.ravel(self.row_numbers[rows]).tolist())

    def refuse_cells(self, column: Column, codes: Any, why: str) -> None:
        """Record a problem of the cells that hold certain texts."""
        for row in np.flatnonzero(np.isin(column.codes, codes))[:_FIRST]:
            text = column.texts[column.codes[row]]
            self.refuse(row, f"{column.name} is {f'{quoted(text)}, {why}' if text else 'empty'}")

    def refuse_split_numbers(self, values: Column, notes: Column) -> None:
        """Refuse rows where an unquoted 1,950 may have left 1 as the value, and 950 as the note."""
        if self.notation.separator != "," or self.notation.options.decimal:
            return
        has_value = (values.texts != "")[values.codes]
        if not is_note(notes.name) and all(map(is_number, notes.cells()[has_value])):
            return
        rests = [k for k, text in enumerate(notes.texts) if _REST_OF_A_NUMBER.fullmatch(text)]
        for row in np.flatnonzero(np.isin(notes.codes, rests)):
            value, note = values.texts[values.codes[row]], notes.texts[notes.codes[row]]
            if re.fullmatch(r"[^\w.]*\d+", value):
                either = f"{values.name} is {value} and {notes.name} is {note}"
                other = f"they are the one number {value},{note}"
                advice = f"put that in quotation marks, or pass {keyword('decimal', 'point')}"
                self.refuse(row, f"{either}, or {other}: {advice}")

    def without_refused_rows(self) -> Self:
        """Leave out rows that are no records at all, whose cells would only add to the message."""
        refused = self.problems.row_numbers()
        return self.take(~np.isin(self.row_numbers, refused)) if refused else self

    @contextmanager
    def reading_row(self, row: int) -> Iterator[None]:
        """Record an error as this row's problem, unless it may follow from an earlier one."""
        try:
            yield
        except ValueError as error:
            if not self.problems.has(self.row_numbers[row]):
                self.refuse(row, str(error))

    @contextmanager
    def checked(self) -> Iterator[None]:
        """At the end, raise all that was recorded, with any error that cut the reading short."""
        try:
            yield
        except ValueError as error:
            if not self.problems:
                raise
            raise ValueError(f"{self.source}, {self.problems}. Also, {error}") from None
        if self.problems:
            raise ValueError(f"{self.source}, {self.problems}")

    def text(self, column: Column) -> NDArray[np.object_]:
        """Return a column in which no cell may be empty."""
        self.refuse((column.texts == "")[column.codes], f"{column.name} is empty")
        self._refuse_unsaved(column)
        return column.cells()

    def require_rows(self) -> None:
        if not len(self):
            raise ValueError(f"{self.source} has no rows below its header")

    def require_distinct(self, column: Column, key: Callable[[str], str] | None = None) -> None:
        cells = pd.Series(self.text(column), dtype=object)
        keys = cells if key is None else cells.map(key)
        for row in np.flatnonzero(keys.duplicated() & (cells != ""))[:_FIRST]:
            first = self.row_numbers[(keys[:row] == keys[row]).argmax()]
            self.refuse(row, f"{column.name} {quoted(cells[row])} is also in row {first}")

    def numbers(
        self, columns: Sequence[Column], *, skip: Collection[str] = (), is_money: bool = False
    ) -> Array:
        """Read columns as finite numbers, one column of the result for each.

        Cells that are refused, or that hold one of the words in `skip`, become NaN. A column that
        can be read with either decimal mark takes the mark that the others show.
        """
        readings = [self._readings(column, skip) for column in columns]
        pairs = list(zip(columns, readings, strict=True))
        shown = {next(iter(x)) for column, x in pairs if len(x) == 1 and not column.is_typed}
        result = np.empty((len(self), len(columns)))
        for j, (column, reading) in enumerate(pairs):
            result[:, j] = self._scaled(column, self._choose(column, reading, shown, is_money))[
                column.codes
            ]
        return result

    def _refuse_unsaved(self, column: Column) -> Mask:
        unsaved, advice = self.notation.unsaved, "open the file in a spreadsheet, and save it"
        is_unsaved = pd.Index(column.texts).isin(unsaved.keys())
        for code in np.flatnonzero(is_unsaved)[:1]:
            cell, formula = unsaved[column.texts[code]], column.texts[code]
            problem = f"the cell {cell} holds the formula {formula}, but not its value: {advice}"
            self.refuse(column.codes == code, problem)
        return is_unsaved

    def _readings(self, column: Column, skip: Collection[str]) -> dict[str, Array]:
        """Return the distinct texts' values under each decimal mark that reads them all."""
        decimal = "." if column.is_typed else self.notation.options.decimal
        joined = "\n".join(column.texts)
        if "." not in joined or decimal == "." or (decimal is None and _shows_point(column)):
            try:  # NumPy is a hundred times quicker, where nothing is ambiguous
                if np.isfinite(plain := column.texts.astype(float)).all():
                    return dict.fromkeys("." if "." in joined else MARKS, plain)
            except ValueError:
                pass
        if len(signs := currencies(joined)) > 1:
            first = next(filter(None, map(currencies, column.texts)))
            other = [k for k, text in enumerate(column.texts) if currencies(text) - first]
            self.refuse_cells(column, other or [0], f"so the column mixes {listing(sorted(signs))}")
        skipped = np.array([text.casefold() in skip for text in column.texts], bool)
        skipped |= self._refuse_unsaved(column)
        fractions = self.notation.fractions
        values = {
            mark: np.array([parse_number(t, "." if t in fractions else mark) for t in column.texts])
            for mark in decimal or MARKS
        }
        unread = {mark: np.isnan(values[mark]) & ~skipped for mark in values}
        unreadable = np.logical_and.reduce(list(unread.values()))
        mark = f" with the decimal mark {decimal!r}" if decimal and not column.is_typed else ""
        words = "".join(f" or {word!r}" for word in skip if word and len(skip) < 4)
        self.refuse_cells(column, np.flatnonzero(unreadable), f"which is not a number{mark}{words}")
        if valid := {x: values[x] for x in values if (unread[x] == unreadable).all()}:
            return valid
        usual = min(unread, key=lambda mark: unread[mark][column.codes].sum())
        odd = np.flatnonzero(unread[usual] & ~unreadable)
        self.refuse_cells(column, odd, "but other rows use another decimal mark")
        return {usual: values[usual]}

    def _choose(
        self, column: Column, reading: dict[str, Array], shown: set[str], is_money: bool
    ) -> Array:
        """Pick the decimal mark that other columns show, or refuse an ambiguous number."""
        first, *others = reading.values()
        differ = (first != others[0]) & ~np.isnan(first) if others else np.zeros(first.size, bool)
        if not differ.any():
            return first
        if len(shown) == 1:
            return reading[next(iter(shown))]
        if not self._points_are_decimal(column, is_money):
            row = int(differ[column.codes].argmax())
            code = column.codes[row]
            either = f"which could be {first[code]:.12g} or {others[0][code]:.12g}"
            advice = f"pass {keyword('decimal', 'point')} or {keyword('decimal', 'comma')}"
            self.refuse(row, f"{column.name} is {column.texts[code]!r}, {either}: {advice}")
        return first

    def _points_are_decimal(self, column: Column, is_money: bool) -> bool:
        """Tell whether 1.234 is safely a fraction. Where it means 1234, files seldom use commas."""
        if self.notation.separator in (";", "\t", "") or "," in "".join(column.texts):
            return False
        is_ambiguous = is_money or may_be_grouped(column.texts[:_FIRST])
        return not is_ambiguous or any(map(_shows_point, self.columns))

    def _scaled(self, column: Column, values: Array) -> Array:
        """Resolve a column in which only some numbers have a percent sign."""
        if "%" not in "".join(column.texts) or self.notation.options.percent == "marked":
            return values
        signed = np.array(["%" in text for text in column.texts]) & ~np.isnan(values)
        if self.notation.options.percent == "all":
            return np.where(signed, values, values / 100)
        rows = np.flatnonzero((~signed & (abs(values) > 0))[column.codes])
        if rows.size and signed.any():
            bare, other = column.cells()[rows[0]], column.texts[signed][0]
            as_share = f"{keyword('percent', 'all')} to read it as {bare}%"
            as_typed = f"{keyword('percent', 'marked')} to take it as it is"
            problem = f"{column.name} is {bare!r}, but {other!r} elsewhere"
            self.refuse(rows[0], f"{problem}: pass {as_share}, or {as_typed}")
        return values


def _shows_point(column: Column) -> bool:
    return any(map(_PLAIN_FRACTION.fullmatch, column.texts[:_FIRST]))
