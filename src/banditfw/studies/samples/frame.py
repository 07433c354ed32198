"""The sampling frame: read from the user's table, and read back from a study's file."""

import contextlib
import itertools
import json
import os
import sqlite3
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from banditfw._core.checks import available_bytes
from banditfw._core.messages import keyword, nearest, quoted, warn
from banditfw._core.types import Array, Indices
from banditfw.sampling.columns import MAX_VERDICTS, TRUTHS
from banditfw.storage.study.schema import SETUP
from banditfw.studies.sheet import refuse_own_name
from banditfw.tables.frames import type_of, type_of_texts
from banditfw.tables.labels import merged_labels
from banditfw.tables.options import ReadOptions
from banditfw.tables.read import format_of, name_for, table_from
from banditfw.tables.spelling import NO_VALUE, Notation, fold, is_note, is_number, split_names
from banditfw.tables.summaries import without_summaries
from banditfw.tables.table import Column, Table, make_column
from banditfw.tables.text import MAX_TEXT_BYTES, blocks_of

MAX_NUMERIC_STRATA = 2000  # values of a column of numbers; more are amounts, not groups
_BYTES_PER_ROW = 250  # measured at the peak, beside twice the file's size


class Frame:
    """A user's table of units. Without a column of ids, its rows are numbered from 1.

    Read its columns within `table.checked`, which raises all the problems found at once.
    """

    def __init__(
        self, given: Any, id_column: str | None, others: list[str], options: ReadOptions
    ) -> None:
        if isinstance(given, str | os.PathLike) and format_of(path := Path(given)) == "text":
            _require_memory(path)
        names = others if id_column is None else [id_column, *others]
        self.table = table_from(given, "frame", options, names)
        ids = None if id_column is None else self.column(id_column)
        self.table = table = without_summaries(self.table, ids)
        self._ids = _row_numbers(table) if id_column is None else self.column(id_column)
        self.id_name = self._ids.name
        refuse_own_name(self.id_name, table.source)
        if not table.problems:
            table.require_rows()
        table.require_distinct(self._ids)
        for column, following in itertools.pairwise(table.columns):
            is_read = fold(column.name) in map(fold, others) and not isinstance(given, pd.DataFrame)
            if is_read and is_note(following.name):
                table.refuse_split_numbers(column, following)
        self._others = [column for column in table.columns if column is not self._ids]
        self._given = None
        if isinstance(given, pd.DataFrame):
            levels = [given.index.get_level_values(k) for k in range(given.index.nlevels)]
            parts = [*levels, *(column for _, column in given.items())]
            self._given = {name_for(str(x.name).strip(), options): pd.Series(x) for x in parts}
            if id_column is None:
                self._given[self.id_name] = pd.Series(range(len(table)))
            ids = self._given[self.id_name]
            if self._type(self._ids) is None and set(ids.dropna()) != set(self._ids.texts):
                warn(f"{quoted(self.id_name)} will come back as text, without outer spaces")

    def column(self, name: str) -> Column:
        if (found := self.table.find(name)) is None:
            hint = nearest(name, [column.name for column in self.table.columns])
            raise ValueError(f"{self.table.source} has no column {quoted(name)}: {hint}")
        return found

    def columns(self, typed: Sequence[str]) -> list[Column]:
        names = split_names(typed, [column.name for column in self.table.columns])
        return [self.column(name) for name in names]

    def labels(self, column: Column) -> Any:
        if column.texts.size > MAX_NUMERIC_STRATA and all(map(is_number, column.texts[:1000])):
            codes = all(map(str.isdecimal, column.texts)) and len({*map(len, column.texts)}) == 1
            if not codes or 10 * column.texts.size > len(self.table):
                problem = f"{quoted(column.name)} has {column.texts.size:,} different numbers"
                advice = f"for a measure of size, use {keyword('size')} or {keyword('stratify_by')}"
                raise ValueError(f"{problem}, too many for strata: {advice}")
        self.table.text(column)
        match_case = self.table.notation.options.match_case
        return merged_labels(column, self.table.source, match_case=match_case).cells()

    def scores(self, column: Column) -> Any:
        """Read numbers with blanks, or a few verdicts in words."""
        first = column.texts[: MAX_VERDICTS + 1]
        texts = [text for text in first if text.casefold() not in NO_VALUE]
        if column.texts.size <= MAX_VERDICTS and not any(map(is_number, texts)):
            return np.array([text.casefold() for text in column.texts], object)[column.codes]
        return self.table.numbers([column], skip=sorted(NO_VALUE))[:, 0]

    def sizes(self, column: Column) -> Array:
        sizes = self.table.numbers([column], skip=sorted(NO_VALUE))[:, 0]
        self.table.refuse_cells(column, column.codes[sizes < 0], "but a size cannot be negative")
        return sizes

    def setup(self, **given: Any) -> dict[str, Any]:
        names: dict[str, Any] = {
            "id_column": self.id_name,
            "columns": [column.name for column in self._others],
        }
        names["types"] = [self._type(column) for column in (self._ids, *self._others)]
        names["notation"] = self.table.notation.separator, self.table.notation.options.decimal
        names["match_case"] = self.table.notation.options.match_case
        return dict.fromkeys(SETUP["sample"]) | {"kind": "sample"} | names | given

    def _type(self, column: Column) -> str | None:
        if self._given is None:
            return type_of_texts(column.texts.tolist(), fractions=column is not self._ids)
        return type_of(self._given[column.name])

    def store(
        self, db: sqlite3.Connection, strata: Any, units: Indices, codes: Indices, known: Array
    ) -> None:
        """Write the strata's labels and sizes, and the units in this order."""
        numbered = ((k, *stratum) for k, stratum in enumerate(strata))
        db.executemany("INSERT INTO strata VALUES (?, ?, ?)", numbered)
        as_json = ((np.array([*map(json.dumps, c.texts)], object), c.codes) for c in self._others)
        quotes = [texts[places[units]] for texts, places in as_json]
        own = units.tolist(), self._ids.cells()[units], codes[units].tolist(), known[units]
        rows = (
            (place, unit, id, stratum, f"[{','.join(cells)}]", str(x.tolist()))
            for place, (unit, id, stratum, x, *cells) in enumerate(zip(*own, *quotes, strict=True))
        )
        db.executemany("INSERT INTO frame VALUES (?, ?, ?, ?, ?, ?)", rows)


def _row_numbers(table: Table) -> Column:
    name, places = "row", np.arange(len(table))
    while table.find(name):
        name += " number"
    return Column(name, places, (places + 1).astype(str).astype(object))


def _require_memory(path: Path) -> None:
    size, is_packed = path.stat().st_size, path.suffix.lower() == ".gz"
    if not (10**5 if is_packed else 10**7) < size <= MAX_TEXT_BYTES:
        return
    size, n_rows = np.sum([(len(x), x.count(b"\n")) for x in blocks_of(path)], axis=0).tolist()
    if (need := _BYTES_PER_ROW * n_rows + 2 * size) > (available := available_bytes()):
        problem = f"{path} has {n_rows:,} rows, which need about {need / 1e9:.1f} GB of memory"
        raise ValueError(f"{problem}, and {available / 1e9:.1f} GB are free")


class StoredPopulation:
    """A stored frame, as the estimators ask for it. They know a unit by its place in it.

    `find` gives the index of a column among `names`, however its name is spelt.
    """

    def __init__(
        self,
        db: sqlite3.Connection,
        names: list[str],
        find: Callable[[str], int],
        notation: Notation,
    ) -> None:
        self._db, self._names, self._find, self._notation = db, names, find, notation
        self._columns: dict[int, pd.Series] = {}

    @cached_property
    def strata(self) -> Indices:
        return np.array(self._all("stratum"), np.int64)

    @cached_property
    def predictors(self) -> Array:
        return np.array(json.loads(f"[{','.join(self._all('predictors'))}]"), float)

    def texts(self, name: str) -> list[str]:
        return self._all(f"json_extract(cells, '$[{self._find(name)}]')")

    def labels(self, name: str) -> list[str]:
        return self._merged(name, self.texts(name))

    def column(self, name: Any) -> pd.Series:
        if (j := self._find(name)) not in self._columns:
            cells = self._read(self._names[j], texts := self.texts(name))
            if cells.dtype.kind != "f":
                cells = pd.Series(self._merged(name, texts), name=cells.name)
            self._columns[j] = cells
        return self._columns[j]

    def predictors_of(self, units: Indices) -> Array:
        width = len(self._some("predictors", np.zeros(1, np.int64))[0])
        return np.array(self._some("predictors", units), float).reshape(units.size, width)

    def rows_of(self, units: Indices) -> pd.DataFrame:
        columns = {}
        for name, texts in zip(
            self._names, zip(*self._some("cells", units), strict=True), strict=False
        ):
            with contextlib.suppress(ValueError):  # its decimal mark is ambiguous
                columns[name] = self._read(name, list(texts))
        return pd.DataFrame(columns)

    def _merged(self, name: str, texts: list[str]) -> list[str]:
        column = make_column(name, np.array(texts, object))
        match_case = self._notation.options.match_case
        return merged_labels(column, "the frame", match_case=match_case).cells().tolist()

    def _all(self, field: str) -> list[Any]:
        return [x for (x,) in self._db.execute(f"SELECT {field} FROM frame ORDER BY place")]

    def _some(self, field: str, units: Indices) -> list[Any]:
        query = (
            f"SELECT {field} FROM json_each(?) AS x JOIN frame ON place = x.value ORDER BY x.key"
        )
        return [json.loads(x) for (x,) in self._db.execute(query, [json.dumps(units.tolist())])]

    def _read(self, name: str, texts: list[str]) -> pd.Series:
        """Read a column. A few words among numbers count as blanks, since it cannot be edited."""
        column = make_column(name, np.array(texts, object))
        folded = pd.Series([text.casefold() for text in column.texts])
        is_blank = folded.isin(NO_VALUE).to_numpy()
        if folded[~is_blank].isin(TRUTHS).all():
            return pd.Series(folded.map(TRUTHS).to_numpy(float)[column.codes], name=name)
        is_word = ~np.array([is_number(text) for text in column.texts])
        if np.sum((is_word & ~is_blank)[column.codes]) > 0.1 * len(texts):
            return pd.Series(column.cells(), name=name)
        table = Table("the frame", [column], np.arange(len(texts)), True, self._notation)
        with table.checked():
            return pd.Series(table.numbers([column], skip={*folded[is_word]})[:, 0], name=name)
