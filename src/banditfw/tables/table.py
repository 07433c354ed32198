"""A table's cells, as text until a column is asked for as numbers."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from banditfw._core.messages import keyword
from banditfw._core.types import Array, Indices, Mask
from banditfw.tables.spelling import CURRENCY, MARKS, Notation, fold, looks_grouped, parse_number


class Column(NamedTuple):
    """Each distinct text once, so that the work on a long column does not grow with its length."""

    name: str
    codes: Indices
    texts: NDArray[np.object_]

    def cells(self) -> NDArray[np.object_]:
        return self.texts[self.codes]

    def take(self, rows: Any) -> "Column":
        codes, used = pd.factorize(self.codes[rows])
        return Column(self.name, codes, self.texts[used])


def make_column(name: str, cells: NDArray[np.object_]) -> Column:
    codes, raw = pd.factorize(cells)
    texts = np.array([unicodedata.normalize("NFC", text.strip()) for text in raw], object)
    if (texts == raw).all():
        return Column(name, codes, raw)
    merged, texts = pd.factorize(texts)
    return Column(name, merged[codes], texts)


@dataclass(frozen=True)
class Table:
    source: str
    columns: list[Column]
    row_numbers: Indices  # as a spreadsheet shows them
    has_header: bool
    notation: Notation
    alone: bool  # false if a workbook has more tabs

    def __len__(self) -> int:
        return self.row_numbers.size

    def take(self, rows: Any) -> "Table":
        columns = [column.take(rows) for column in self.columns]
        return replace(self, columns=columns, row_numbers=self.row_numbers[rows])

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
        column = self.find(*names)
        if column is None:
            raise self.lacks(names[0])
        return column

    def lacks(self, name: str) -> ValueError:
        present = ", ".join(column.name for column in self.columns[:20])
        return ValueError(f"{self.source} has no column {name!r}; it has {present}")

    def error(self, row: int | np.integer, message: str) -> ValueError:
        return ValueError(f"{self.source}, row {self.row_numbers[row]}: {message}")

    def text(self, column: Column) -> NDArray[np.object_]:
        """Return a column in which no cell may be empty."""
        if (column.texts == "").any():
            raise self._empty(column)
        self._refuse_unsaved(column)
        return column.cells()

    def require_rows(self) -> None:
        if not len(self):
            raise ValueError(f"{self.source} has no rows below its header")

    def require_distinct(self, column: Column, key: Callable[[str], str] | None = None) -> None:
        cells = pd.Series(self.text(column), dtype=object)
        keys = cells if key is None else cells.map(key)
        if (repeats := keys.duplicated()).any():
            row = repeats.argmax()
            first = self.row_numbers[(keys == keys[row]).argmax()]
            raise self.error(row, f"{column.name} {cells[row]!r} is also in row {first}")

    def numbers(self, columns: Sequence[Column], *, skip: Any = ()) -> Array:
        """Read columns as finite numbers, one column of the result for each.

        Cells that hold one of the words in `skip` become NaN. A column that can be read with
        either decimal mark takes the mark of the others.
        """
        readings = [self._readings(column, skip) for column in columns]
        settled = {next(iter(reading)) for reading in readings if len(reading) == 1}
        result = np.empty((len(self), len(columns)))
        for j, (column, reading) in enumerate(zip(columns, readings, strict=True)):
            distinct = self._scaled(column, self._choose(column, reading, settled))
            result[:, j] = distinct[column.codes]
        return result

    def _refuse_unsaved(self, column: Column) -> None:
        unsaved = self.notation.unsaved
        if unsaved and (text := next((x for x in column.texts if x in unsaved), None)):
            problem = f"the cell {unsaved[text]} holds the formula {text}, but not its value"
            advice = "open the file in a spreadsheet, and save it"
            raise ValueError(f"{self.source}: {problem}: {advice}")

    def _scaled(self, column: Column, values: Array) -> Array:
        """Settle a column in which only some numbers have a percent sign."""
        if "%" not in "".join(column.texts) or self.notation.options.percent == "marked":
            return values
        signed = np.array(["%" in text for text in column.texts])
        if self.notation.options.percent == "all":
            return np.where(signed, values, values / 100)
        if (rows := np.flatnonzero((~signed & (abs(values) > 0))[column.codes])).size:
            bare, other = column.cells()[rows[0]], column.texts[signed][0]
            as_share = f"{keyword('percent', 'all')} to read it as {bare}%"
            as_typed = f"{keyword('percent', 'marked')} to take it as it is"
            problem = f"{column.name} is {bare!r}, but {other!r} elsewhere"
            raise self.error(rows[0], f"{problem}: pass {as_share}, or {as_typed}")
        return values

    def _readings(self, column: Column, skip: Any) -> dict[str, Array]:
        """Return the distinct texts' values under each decimal mark that reads them all."""
        self._refuse_unsaved(column)
        decimal, fractions = self.notation.options.decimal, self.notation.fractions
        first = column.texts[:1000].tolist()
        points = self.notation.points_are_decimal and not looks_grouped(first)
        if decimal == "." or (decimal is None and (points or _has_plain_fraction(column))):
            try:
                plain = column.texts.astype(float)
                if np.isfinite(plain).all():
                    return dict.fromkeys(MARKS if (plain % 1 == 0).all() else ".", plain)
            except ValueError:
                pass
        if len(signs := {sign.strip() for sign in CURRENCY.findall("".join(column.texts))}) > 1:
            raise ValueError(f"{self.source}: {column.name} mixes {' and '.join(sorted(signs))}")
        skipped = np.array([text.casefold() in skip for text in column.texts], bool)
        values = {
            mark: np.array([parse_number(t, "." if t in fractions else mark) for t in column.texts])
            for mark in decimal or MARKS
        }
        unread = {mark: (np.isnan(values[mark]) & ~skipped)[column.codes] for mark in values}
        valid = {mark: values[mark] for mark in values if not unread[mark].any()}
        if not valid:
            raise self._unreadable(column, unread, skip)
        if points and "." in valid and not any("," in t for t in column.texts):
            return {".": valid["."]}
        return valid

    def _empty(self, column: Column) -> ValueError:
        first, *others = np.flatnonzero(column.cells() == "")
        more = f", and in {len(others)} more: fill them in or remove them" if others else ""
        return self.error(first, f"{column.name} is empty{more}")

    def _unreadable(self, column: Column, unread: dict[str, Mask], skip: Any) -> ValueError:
        hopeless = np.logical_and.reduce(list(unread.values()))
        row = int((hopeless if hopeless.any() else min(unread.values(), key=np.sum)).argmax())
        text = column.texts[column.codes[row]]
        if not text:
            return self._empty(column)
        if hopeless.any():
            decimal = self.notation.options.decimal
            mark = f" with the decimal mark {decimal!r}" if decimal else ""
            words = "".join(f" or {word!r}" for word in skip if word and len(skip) < 4)
            return self.error(row, f"{column.name} is {text!r}, which is not a number{mark}{words}")
        problem = f"{column.name} is {text!r}, but other rows use another decimal mark"
        return self.error(row, problem)

    def _choose(self, column: Column, reading: dict[str, Array], settled: set[str]) -> Array:
        first, *others = reading.values()
        differ = (first != others[0]) & ~np.isnan(first) if others else np.zeros(first.size, bool)
        if not differ.any():
            return first
        if len(settled) == 1:
            return reading[next(iter(settled))]
        row = int(differ[column.codes].argmax())
        code = column.codes[row]
        either = f"which could be {first[code]:.12g} or {others[0][code]:.12g}"
        advice = f"pass {keyword('decimal', 'point')} or {keyword('decimal', 'comma')}"
        raise self.error(row, f"{column.name} is {column.texts[code]!r}, {either}: {advice}")


def _has_plain_fraction(column: Column) -> bool:
    return any(re.fullmatch(r"-?\d*\.(\d\d?|\d{4,})", text) for text in column.texts[:1000])
