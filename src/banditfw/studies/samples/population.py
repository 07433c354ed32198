"""A study's frame, as the estimators ask for it. They know a unit by its place."""

import contextlib
import json
import sqlite3
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from banditfw._core.types import Array, Indices
from banditfw.sampling.columns import TRUTHS
from banditfw.tables.labels import merged_labels
from banditfw.tables.spelling import NO_VALUE, Notation, is_number
from banditfw.tables.table import Table, make_column


class StoredPopulation:
    """`find` gives the place of a column among `names`, however it is spelt."""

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
            with contextlib.suppress(ValueError):  # its decimal mark is in doubt
                columns[name] = self._read(name, list(texts))
        return pd.DataFrame(columns)

    def _merged(self, name: str, texts: list[str]) -> list[str]:
        column, match_case = (
            make_column(name, np.array(texts, object)),
            self._notation.options.match_case,
        )
        return merged_labels(column, "the frame", match_case=match_case).cells().tolist()

    def _all(self, field: str) -> list[Any]:
        return [x for (x,) in self._db.execute(f"SELECT {field} FROM frame ORDER BY place")]

    def _some(self, field: str, units: Indices) -> list[Any]:
        query = (
            f"SELECT {field} FROM json_each(?) AS x JOIN frame ON place = x.value ORDER BY x.key"
        )
        return [json.loads(x) for (x,) in self._db.execute(query, [json.dumps(units.tolist())])]

    def _read(self, name: str, texts: list[str]) -> pd.Series:
        """A stored frame cannot be mended, so a few words among numbers count as blanks."""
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
