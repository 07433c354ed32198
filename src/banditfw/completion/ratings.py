"""Users' ids and ratings, checked and numbered."""

import re
import reprlib
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse

from banditfw._core import checks
from banditfw._core.labels import Labels, encode
from banditfw._core.types import Array, Indices, Mask, Shape


class Ratings(NamedTuple):
    """Each row is one observation, so a pair that is repeated counts again."""

    users: Indices
    items: Indices
    values: Array

    def take(self, rows: Any) -> "Ratings":
        return Ratings(self.users[rows], self.items[rows], self.values[rows])

    def hold_out(self, one_in: int, rng: np.random.Generator) -> Mask:
        """Mark a random share of the pairs. Repeats go together, or they would give a test away."""
        pairs = self.users * np.int64(self.items.max() + 1) + self.items
        distinct = np.sort(pairs)
        distinct = distinct[np.append(True, distinct[1:] != distinct[:-1])]
        held = rng.permutation(distinct.size) < distinct.size // one_in
        return held[np.searchsorted(distinct, pairs)]

    def summed(self, values: Any, shape: Shape) -> Any:
        """Return the sparse matrix of one value for each row, with repeated pairs added up."""
        return scipy.sparse.csr_array((values, (self.users, self.items)), shape=shape)


class Ids:
    """Numbers ids as they first appear."""

    def __init__(self, names: list[Hashable] | None = None) -> None:
        self.names = names or []
        self.numbers = {name: number for number, name in enumerate(self.names)}
        self._types, self._n_typed = set[type](), 0

    def refuse_other_types(self, noun: str, names: list[Hashable]) -> None:
        """The user 1 is not the user "1", and taking one for a newcomer would pass unnoticed."""
        self._types |= set(map(type, self.names[self._n_typed :]))
        self._n_typed = len(self.names)
        strangers = [x for x in names if type(x) not in self._types and x not in self.numbers]
        spelt = {_spelling(name): name for name in self.names} if strangers else {}
        if namesakes := [name for name in strangers if _spelling(name) in spelt]:
            name, twin = namesakes[0], spelt[_spelling(namesakes[0])]
            raise ValueError(
                f"the {noun} {name!r} is a {type(name).__name__}, but the model knows {twin!r}, "
                f"a {type(twin).__name__}: give ids in one type"
            )

    def add(self, labels: Labels) -> Indices:
        for name in labels.names:
            if self.numbers.setdefault(name, len(self.names)) == len(self.names):
                self.names.append(name)
        return self.find(labels)

    def find(self, labels: Labels) -> Indices:
        """Return each row's number, or -1 for an id that is not known."""
        numbers = [self.numbers.get(name, -1) for name in labels.names]
        return np.array(numbers, "i4")[labels.codes]  # int32 halves a large table's memory


def _spelling(name: Hashable) -> str:
    return re.sub(r"(\.0| 00:00:00)$", "", str(name)).lstrip("0")


def split_pairs(X: Any) -> tuple[Labels, Labels]:
    """Split X into users and items, without turning the ids of one into the type of the other."""
    if isinstance(X, list | tuple):
        for row, pair in enumerate(X):
            if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
                raise ValueError(f"row {row} of X must be a user and an item: {reprlib.repr(pair)}")
        users, items = [user for user, _ in X], [item for _, item in X]
    else:
        table = X if isinstance(X, pd.DataFrame) else np.asarray(X)
        if table.shape[1:] != (2,):
            raise ValueError(f"X must have two columns, user and item, not shape {table.shape}")
        columns: Any = getattr(table, "iloc", table)
        users, items = columns[:, 0], columns[:, 1]
    return encode(users, "user"), encode(items, "item")


def read_values(y: Any, n_rows: int) -> Array:
    values = checks.numbers("y", y)
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"X has {n_rows} rows, but y has shape {values.shape}")
    if (rows := np.flatnonzero(~(abs(values) <= checks.MAX_VALUE))).size:
        raise ValueError(
            f"the rating in row {rows[0]} is {values.flat[rows[0]]}: "
            f"it must be finite, and at most {checks.MAX_VALUE:g} in size"
        )
    return values.ravel()
