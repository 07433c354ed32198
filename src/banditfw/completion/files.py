"""Files of ratings, and of pairs to predict."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from banditfw._core.messages import warn
from banditfw._core.types import Array
from banditfw.tables.labels import label_key, merged_labels
from banditfw.tables.options import ReadOptions
from banditfw.tables.read import read_table
from banditfw.tables.spelling import DATE_NAMES, fold, is_number, parse_number
from banditfw.tables.table import Column, Table
from banditfw.tables.write import as_text

_ENDS = ("id", "")
_USUAL_NAMES = {
    "user": [name + end for name in ("user", "customer", "reader", "reviewer") for end in _ENDS],
    "item": [name + end for name in ("item", "movie", "product", "book", "song") for end in _ENDS],
    "rating": ["rating", "ratings", "score", "stars"],
}


class RatingsFile(NamedTuple):
    pairs: pd.DataFrame
    values: Array
    names: list[str]  # of the columns; clicks have none for ratings


def read_ratings(
    path: Path, chosen: Sequence[str | None], options: ReadOptions, missing: Sequence[str] = ()
) -> RatingsFile:
    """Read the user, item and rating columns: those chosen by name, or else the likely ones.

    With only two columns, or with "none" for the ratings, each row is a click and counts as 1.
    Rows whose rating is one of the `missing` numbers or words are left out.
    """
    are_clicks = (chosen[2] or "").lower() == "none"
    names = [name for name in chosen[: 3 - are_clicks] if name]
    usual = [] if options.header is False else [x for row in _USUAL_NAMES.values() for x in row]
    table = read_table(path, options, names or usual, None if names else 2)
    pairs = zip(_USUAL_NAMES.values(), chosen[: 3 - are_clicks], strict=False)
    found = [table.column(name) if name else table.find(*others) for others, name in pairs]
    if len(_without_index(table)) == 2 and found[-1] is None:
        del found[2:]
    users, items, *ratings = columns = _completed(table, found)
    if ratings and found[1] is None and _is_grid(table, *columns):
        raise ValueError(
            f"{table.source} looks like a grid of users by items: give each rating a row, with the "
            "columns user, item and rating. If it has those, name them with --user and --item"
        )
    words = {text.strip().casefold() for text in missing if not is_number(text)}
    codes = [parse_number(text, ".") for text in missing if is_number(text)]
    with table.checked():
        values = table.numbers(ratings, skip=words)[:, 0] if ratings else np.ones(len(table))
        pairs = _pairs(table, users, items)
    if not (kept := ~np.isnan(values) & ~np.isin(values, codes)).any():
        raise ValueError(f"{table.source}: every rating is missing")
    if ratings and found[2] is None and values[kept].min() > 1e8 and not (values[kept] % 1).any():
        raise ValueError(
            f"{table.source}: {ratings[0].name} looks like times, and not ratings. For clicks pass "
            "--rating none, or else name the column of ratings with --rating"
        )
    return RatingsFile(pairs[kept], values[kept], [column.name for column in columns])


def _is_grid(table: Table, users: Column, items: Column, ratings: Column) -> bool:
    """Tell whether the columns that were taken by their places hold more ratings, and not ids."""
    if not table.has_header and len(table.columns) > 4:  # a fourth column may be a date
        return True
    if (
        len(table) < 6
        or items.texts.size > 10_000
        or not all(map(is_number, filter(None, items.texts)))
    ):
        return False
    if any("." in text.replace(",", ".").rstrip("0")[:-1] for text in items.texts):
        return True  # no id is a fraction
    shared = len(set(items.texts) & set(ratings.texts)) / len({*items.texts, *ratings.texts})
    n_pairs = np.unique(users.codes * items.texts.size + items.codes).size
    return shared > 0.5 and (users.texts.size == len(table) or n_pairs < 0.8 * len(table))


def read_pairs(path: Path, ratings: RatingsFile, options: ReadOptions) -> pd.DataFrame:
    """Read users and items. The first row is a header only if its names or its kind show that."""
    names = [[own, *usual] for own, usual in zip(ratings.names, _USUAL_NAMES.values(), strict=True)]
    table = read_table(path, options._replace(header=None), ratings.names[:2])
    found = [table.find(*choices) for choices in names[:2]]
    known = {role: ratings.pairs[role].cat.categories for role in ratings.pairs}
    numbered = any(ids.str.isdecimal().all() for ids in known.values())
    if table.has_header and all(column is None for column in found) and not numbered:
        table = read_table(path, options._replace(header=False))
    with table.checked():
        pairs = _pairs(table, *_completed(table, found))
    key = partial(label_key, match_case=options.match_case)
    for role, ids in known.items():
        spelt = {key(form(id)): id for form in (as_text, str) for id in ids}  # as we wrote them too
        pairs[role] = pairs[role].map(lambda id, x=spelt: x.get(key(id), id)).astype("category")
        if (unknown := pairs[role].cat.categories.difference(ids)).size:
            warn(f"{path}: no ratings for {unknown.size} of its {role}s, such as {unknown[0]!r}")
    return pairs


def _completed(table: Table, found: list[Column | None]) -> list[Column]:
    """Give a role that no name settles the column in its usual place, if that one is free."""
    table.require_rows()
    in_order, columns = _without_index(table), list[Column]()
    undated = [column for column in in_order if fold(column.name) not in DATE_NAMES]
    if table.has_header and len(undated) > 3:  # with columns to spare, a place says nothing
        in_order = []
    for place, (role, column) in enumerate(zip(_USUAL_NAMES, found, strict=False)):
        if column is None and place < len(in_order):
            usual = in_order[place]
            if not any(usual is other for other in found) and fold(usual.name) not in DATE_NAMES:
                column = usual
        if column is None or any(column is other for other in columns):
            flag = f". Name it with --{role}" if len(found) == 3 and len(undated) >= 3 else ""
            if flag and role == "item":
                flag += ". A grid of users by items must first be given a row for each rating"
            flag = flag or (". For clicks, pass --rating none" if role == "rating" else "")
            present = ", ".join(column.name for column in table.columns[:20])
            raise ValueError(f"{table.source} has no {role} column; it has {present}{flag}")
        columns.append(column)
    return columns


def _without_index(table: Table) -> list[Column]:
    """Return the columns, less the unnamed one in which pandas writes its row numbers."""
    return table.columns[table.has_header and table.columns[0].name == "column 1" :]


def _pairs(table: Table, users: Column, items: Column) -> pd.DataFrame:
    table.text(users), table.text(items)
    merged = partial(
        merged_labels,
        source=table.source,
        match_case=table.notation.options.match_case,
        are_ids=True,
    )
    roles = {"user": merged(users), "item": merged(items)}
    return pd.DataFrame({r: pd.Categorical.from_codes(c.codes, c.texts) for r, c in roles.items()})
