"""Files of ratings, and of pairs to predict."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from banditfw._core.types import Array
from banditfw.tables.read import read_table
from banditfw.tables.spelling import DATE_NAMES, fold
from banditfw.tables.table import Column, Table

_USUAL_NAMES = {
    "user": [f"{name}{end}" for name in ("user", "customer", "u") for end in ("", "id")],
    "item": [f"{name}{end}" for name in ("item", "movie", "product", "i") for end in ("", "id")],
    "rating": ["rating", "ratings", "score", "stars"],
}


class RatingsFile(NamedTuple):
    pairs: pd.DataFrame
    values: Array
    names: list[str]  # of the three columns


def read_ratings(
    path: Path, chosen: Sequence[str | None], header: bool | None, decimal: str | None
) -> RatingsFile:
    """Read the user, item and rating columns: those chosen by name, or else the likely ones."""
    names = [name for name in chosen if name]
    table = read_table(path, names=names, header=header, decimal=decimal)
    pairs = zip(_USUAL_NAMES.values(), chosen, strict=True)
    found = [table.column(name) if name else table.find(*usual) for usual, name in pairs]
    users, items, ratings = columns = _completed(table, found)
    names = [column.name for column in columns]
    return RatingsFile(_pairs(table, users, items), table.numbers([ratings])[:, 0], names)


def read_pairs(path: Path, ratings: RatingsFile) -> pd.DataFrame:
    """Read users and items. A first row that holds one of the ratings' ids is not a header."""
    names = [[own, *usual] for own, usual in zip(ratings.names, _USUAL_NAMES.values(), strict=True)]
    table = read_table(path, names=ratings.names[:2])
    found = [table.find(*choices) for choices in names[:2]]
    known = (ratings.pairs[role].cat.categories for role in ("user", "item"))
    if table.has_header and any(
        c.name in ids for c, ids in zip(table.columns, known, strict=False)
    ):
        table, found = read_table(path, header=False), [None, None]
    return _pairs(table, *_completed(table, found))


def _completed(table: Table, found: list[Column | None]) -> list[Column]:
    """Give a role that no name settles the column in its usual place, if that one is free."""
    if not len(table):
        raise ValueError(f"{table.source} has no rows below its header")
    is_index = table.has_header and table.columns[0].name == "column 1"  # as pandas writes one
    in_order, columns = table.columns[is_index:], list[Column]()
    for place, (role, column) in enumerate(zip(_USUAL_NAMES, found, strict=False)):
        if column is None and place < len(in_order):
            usual = in_order[place]
            if not any(usual is other for other in found) and fold(usual.name) not in DATE_NAMES:
                column = usual
        if column is None or any(column is other for other in columns):
            present = ", ".join(column.name for column in table.columns[:20])
            raise ValueError(f"{table.source} has no {role} column; it has {present}")
        columns.append(column)
    return columns


def _pairs(table: Table, users: Column, items: Column) -> pd.DataFrame:
    table.text(users), table.text(items)
    roles = {"user": users, "item": items}
    return pd.DataFrame({r: pd.Categorical.from_codes(c.codes, c.texts) for r, c in roles.items()})
