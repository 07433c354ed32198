"""Users' and items' ids, checked and numbered."""

import re
import reprlib
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from banditfw._core.jit.marks import compiled, shared
from banditfw._core.labels import encode, plain_label
from banditfw._core.types import Indices

_FEW = 16  # up to this many ids are looked up one by one


class Lookup(NamedTuple):
    numbers: Indices  # each row's number, or -1 for an id that is not known
    newcomers: list[Hashable]  # those ids, in the order in which they first appear
    rows: Any = None  # where they stand
    codes: Any = None  # for each of those rows, its id's index among the newcomers


class Ids:
    """Numbers ids as they first appear. Integers are also in a table that compiled code reads."""

    def __init__(self, noun: str, names: list[Hashable] | None = None) -> None:
        self._noun, self._types = noun, set[type]()
        self.names: list[Hashable] = []
        self.numbers: dict[Hashable, int] = {}
        self._table = np.full((1, 2), -1)
        self._append(names or [])

    def look_up(self, column: Any) -> Lookup:
        """Check a column of ids, and change nothing."""
        if len(column) <= _FEW:
            found = [self.numbers.get(name, -1) for name in _listed(column)]
            numbers, n_unknown = np.array(found, "i4"), found.count(-1)
        elif isinstance(column, np.ndarray) and column.dtype.kind == "i":
            numbers = np.empty(column.size, "i4")
            n_unknown = _find(self._table, column, numbers)
        else:
            codes, names = encode(column, self._noun)
            numbers = np.array([self.numbers.get(name, -1) for name in names], "i4")[codes]
            n_unknown = int(np.count_nonzero(numbers < 0))
        if not n_unknown:
            return Lookup(numbers, [])
        return self._with_newcomers(column, numbers, n_unknown)

    def _with_newcomers(self, column: Any, numbers: Indices, n_unknown: int) -> Lookup:
        # Plain numbers and names need no more checks, and a stream brings a few in many calls.
        if n_unknown <= 64 * _FEW and isinstance(column, list | np.ndarray):
            rows = np.flatnonzero(numbers < 0)
            given = [column[k] for k in rows] if isinstance(column, list) else _listed(column[rows])
            if all(type(name) is int or (type(name) is str and name.strip()) for name in given):
                places = {name: k for k, name in enumerate(dict.fromkeys(given))}
                self.refuse_other_types(list(places))
                return Lookup(numbers, list(places), rows, [places[name] for name in given])
        codes, names = encode(column, self._noun)  # which says what is wrong, and in which row
        self.refuse_other_types(names)
        if not self.names:
            return Lookup(numbers, names, slice(None), codes)
        known = np.array([self.numbers.get(name, -1) for name in names], "i4")
        newcomers, numbers = [names[k] for k in np.flatnonzero(known < 0)], known[codes]
        rows = np.flatnonzero(numbers < 0)
        return Lookup(numbers, newcomers, rows, (np.cumsum(known < 0) - 1)[codes[rows]])

    def add(self, lookup: Lookup) -> Indices:
        """Take in the newcomers, and return each row's number."""
        if lookup.newcomers:
            lookup.numbers[lookup.rows] = lookup.codes
            lookup.numbers[lookup.rows] += len(self.names)
            self._append(lookup.newcomers)
        return lookup.numbers

    def _append(self, names: list[Hashable]) -> None:
        first = len(self.names)
        self.numbers.update((name, k) for k, name in enumerate(names, first))
        self.names += names
        self._types.update(map(type, names))
        if int in self._types:
            if 2 * len(self.names) > len(self._table):  # a fuller table takes long to search
                self._table, first = np.full((1 << (2 * len(self.names)).bit_length(), 2), -1), 0
            new = enumerate(self.names[first:], first)
            pairs = [(id, k) for k, id in new if type(id) is int and abs(id) < 2**63]
            _insert(self._table, np.array(pairs, np.int64).reshape(-1, 2))

    def refuse_other_types(self, names: list[Hashable]) -> None:
        """Refuse an id such as "1" where 1 is known, which would silently count as a new one."""
        of_new_type = [x for x in names if type(x) not in self._types and x not in self.numbers]
        spelt = {_spelling(name): name for name in self.names} if of_new_type else {}
        if spelt and (namesakes := [name for name in of_new_type if _spelling(name) in spelt]):
            name, known = namesakes[0], spelt[_spelling(namesakes[0])]
            raise ValueError(
                f"the {self._noun} {name!r} is a {type(name).__name__}, but the model knows "
                f"{known!r}, a {type(known).__name__}: give ids in one type"
            )


def _listed(column: Any) -> list[Any]:
    """Return ids as Python values, without turning NumPy's dates into whole numbers."""
    is_plain = isinstance(column, np.ndarray) and column.dtype.kind not in "mM"
    return column.tolist() if is_plain else list(map(plain_label, column))


def _spelling(name: Hashable) -> str:
    return re.sub(r"(\.0| 00:00:00)$", "", str(name)).lstrip("0")


@shared
def _slot(table: Indices, id: Any) -> Any:
    """Return where an id stands, or would stand, by Fibonacci hashing and linear probing."""
    last = np.uint64(len(table) - 1)
    slot = (np.uint64(np.int64(id)) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)) & last
    while table[slot, 0] != id and table[slot, 1] >= 0:
        slot = (slot + np.uint64(1)) & last
    return slot


@compiled
def _insert(table: Indices, pairs: Indices) -> None:
    for k in range(len(pairs)):
        slot = _slot(table, pairs[k, 0])
        table[slot, 0], table[slot, 1] = pairs[k, 0], pairs[k, 1]


@compiled
def _find(table: Indices, ids: Indices, numbers: Indices) -> int:
    """Write the ids' numbers, and return how many are not known."""
    n_unknown = 0
    for k in range(ids.size):
        numbers[k] = number = table[_slot(table, ids[k]), 1]
        n_unknown += number < 0
    return n_unknown


def split_pairs(X: Any) -> tuple[Any, Any]:
    """Split X into users and items, without turning the ids of one into the type of the other."""
    if isinstance(X, list | tuple):
        for row, pair in enumerate(X):
            if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
                raise ValueError(f"row {row} of X must be a user and an item: {reprlib.repr(pair)}")
        return [user for user, _ in X], [item for _, item in X]
    table = X if isinstance(X, pd.DataFrame) else np.asarray(X)
    if table.shape[1:] != (2,):
        raise ValueError(f"X must have two columns, user and item, not shape {table.shape}")
    if isinstance(table, np.ndarray):
        return table[:, 0], table[:, 1]
    users, items = (x.to_numpy() if isinstance(x.dtype, np.dtype) else x for _, x in table.items())
    return users, items
