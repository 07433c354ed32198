"""A DataFrame as a table, so that it passes the same checks as a file."""

import datetime
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from banditfw.tables.options import ReadOptions
from banditfw.tables.spelling import Notation
from banditfw.tables.table import Column, Table, make_column


def table_of(frame: pd.DataFrame, source: str, options: ReadOptions) -> Table:
    """Turn a DataFrame into a table of text.

    Messages name a row by its label if the labels are distinct numbers, or else by its place.
    """
    columns = [_column(str(name).strip(), cells) for name, cells in frame.items()]
    is_numbered = frame.index.dtype.kind in "iu" and frame.index.is_unique
    rows = frame.index.to_numpy() if is_numbered else np.arange(len(frame))
    table = Table(source, columns, rows, True, Notation(",", options, frozenset(), {}))
    filled = frame.notna().any(axis=1).to_numpy()
    return table if filled.all() else table.take(filled)


def as_cell(value: Any) -> str:
    """Return the text that a spreadsheet would save, with all digits."""
    is_local_time = isinstance(value, datetime.datetime) and not value.tzinfo
    if is_local_time and value.time() == datetime.time():
        return str(value.date())
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e18:
        return str(int(value))
    return "" if value is None else str(value)


def type_of(cells: pd.Series) -> str | None:
    """Name the type that `typed_frame` gives back, or return None for text."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        cells = cells.drop_duplicates()
    if isinstance(cells.dtype, pd.StringDtype):
        return None
    dtype = cells.astype(object).infer_objects().dtype if cells.dtype.kind == "O" else cells.dtype
    if dtype.kind == "M":
        zone = getattr(dtype, "tz", None)
        return "date" if zone is None else f"date {_zone_name(zone)}"
    return {"i": "int", "u": "int", "f": "float", "b": "bool"}.get(dtype.kind)


def _zone_name(zone: datetime.tzinfo) -> str:
    """Return a time zone's name, or its offset if it has none."""
    name = getattr(zone, "key", None) or getattr(zone, "zone", None)
    return name or str(datetime.timezone(zone.utcoffset(None) or datetime.timedelta()))


def type_of_texts(texts: list[str], *, fractions: bool) -> str | None:
    """Name the type of a file's column, or return None for text, as with leading zeros."""
    whole = r"(0|-?[1-9]\d{0,17})?"
    patterns = {"int": whole} | ({"float": whole + r"(\.\d+)?"} if fractions else {})
    return next((x for x in patterns if all(map(re.compile(patterns[x]).fullmatch, texts))), None)


def typed_frame(rows: Sequence[Sequence[Any]], types: Mapping[str, str]) -> pd.DataFrame:
    """Turn a header and rows into a DataFrame, with some texts in the types that they came in."""
    frame = pd.DataFrame(rows[1:], columns=rows[0])
    for name in types.keys() & set(frame.columns):
        frame[name] = _restored(frame[name], types[name])
    return frame


def _restored(texts: pd.Series, kind: str) -> pd.Series:
    cells = texts.astype(object).where(texts != "")
    (kind, _, zone) = kind.partition(" ")
    if kind == "date":
        dates = pd.to_datetime(cells, format="ISO8601", utc=bool(zone))
        return dates.dt.tz_convert(zone) if zone else dates
    if kind == "bool":
        return cells.map({"True": True, "False": False})
    if kind == "float":
        return cells.astype(float)
    numbers = [None if pd.isna(cell) else int(cell) for cell in cells]
    return pd.Series(numbers, texts.index, "Int64" if None in numbers or not numbers else None)


def _column(name: str, cells: pd.Series) -> Column:
    is_typed = type_of(cells) in ("int", "float")
    if str(cells.dtype).lower() == "float32":
        cells = cells.astype(np.float32).astype(str).astype(float)  # the digits that it shows
    if cells.dtype == object and pd.api.types.infer_dtype(cells) != "string":
        cells = cells.map(as_cell, na_action="ignore")
    codes, distinct = pd.factorize(cells)
    column = make_column(name, np.array([*map(as_cell, distinct.tolist()), ""], object))
    return column.take(codes)._replace(is_typed=is_typed)
