"""Find rows of sums in a frame. One would be drawn as a unit, and double the totals."""

import contextlib
import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from banditfw._core.messages import quoted, warn
from banditfw._core.types import Array
from banditfw.tables.spelling import NO_VALUE, TOTAL_WORDS, is_number, is_total
from banditfw.tables.table import Column, Table

_NAMED = re.compile(rf"^{TOTAL_WORDS}\b|\b{TOTAL_WORDS}$", re.IGNORECASE | re.MULTILINE)
_MIN_TERMS = 4  # in a sum without such a name; fewer add up by chance
_CLOSE = 1e-6


def refuse_sums(table: Table, ids: Column | None) -> None:
    """A row is a sum if it adds up the rows above, and is named so or comes last.

    Without ids, a row is known by its first cell.
    """
    named = np.zeros(len(table), bool)
    for column in table.columns:
        if _NAMED.search("\n".join(column.texts)):
            named |= np.array([bool(_NAMED.search(text)) for text in column.texts])[column.codes]
    labels = ids or table.columns[0]
    last_id = labels.texts[labels.codes[-1]]
    is_last_doubtful = (ids is None or not is_number(last_id)) and len(table) > _MIN_TERMS
    if named.any() or is_last_doubtful:
        for column, values in _amounts(table, ids, thorough=bool(named.any())):
            if (row := next(_sums(values, named, or_last=is_last_doubtful), None)) is not None:
                advice = "remove the row, or if it is a unit, move it to the top"
                raise table.error(row, f"its {column.name} is the sum of the rows above: {advice}")
    doubtful = [
        i for i in np.flatnonzero(named).tolist() if is_total(labels.texts[labels.codes[i]])
    ]
    n_filled = sum(bool(column.texts[column.codes[-1]]) for column in table.columns)
    if not is_number(last_id) and n_filled == 1 < len(table.columns):
        doubtful.append(len(table) - 1)
    if doubtful:
        id, number = labels.texts[labels.codes[doubtful[0]]], table.row_numbers[doubtful[0]]
        warn(f"{table.source}, row {number}: {quoted(id)} may be a footer, but is taken for a unit")


def _sums(values: Array, named: Any, *, or_last: bool) -> Iterator[int]:
    """Yield the rows that add up the unnamed ones since the latest named row."""
    reached, after = np.append(0, np.nancumsum(np.where(named, 0, values))), 0
    for row in np.flatnonzero(named).tolist():
        since = reached[row] - reached[after]
        if values[row] and row > after + 1 and math.isclose(values[row], since, rel_tol=_CLOSE):
            yield row
        after = row + 1
    has_terms = np.sum(abs(values[:-1]) > 0) >= _MIN_TERMS
    if or_last and has_terms and math.isclose(values[-1], reached[-2], rel_tol=_CLOSE):
        yield len(values) - 1


def _amounts(table: Table, ids: Column | None, *, thorough: bool) -> Iterator[tuple[Column, Array]]:
    """Unless `thorough`, pass over a long column whose first rows already outweigh its last."""
    ends = np.r_[: min(len(table) - 1, 100), -1]
    for column in table.columns:
        with contextlib.suppress(ValueError):  # no column of numbers
            *first, last = table.take(ends).numbers([column.take(ends)], skip=NO_VALUE)[:, 0]
            may_be_sum = abs(last) >= abs(np.nansum(first)) * (1 - _CLOSE)
            if column is not ids and (thorough or may_be_sum):
                yield column, table.numbers([column], skip=NO_VALUE)[:, 0]
