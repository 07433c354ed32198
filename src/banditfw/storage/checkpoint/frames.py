"""A DataFrame as arrays and lists, with every digit kept."""

from typing import Any

import numpy as np
import pandas as pd


def frame_parts(frame: pd.DataFrame) -> list[Any]:
    levels = [frame.index.get_level_values(k) for k in range(frame.index.nlevels)]
    return [[_parts(level) for level in levels], [_parts(column) for _, column in frame.items()]]


def frame_from_parts(levels: list[Any], columns: list[Any]) -> pd.DataFrame:
    index = [_column(*level) for level in levels]
    names = [name for name, *_ in columns]
    frame = pd.DataFrame({k: _column(*x) for k, x in enumerate(columns)}, range(len(index[0])))
    rows = pd.MultiIndex.from_arrays(index) if len(index) > 1 else pd.Index(index[0])
    return frame.set_axis(names, axis=1).set_axis(rows)


def _parts(column: Any) -> list[Any]:
    """Return the name, the type, and the values. What is no number is stored as its text."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return [column.name, None, column.to_numpy()]
    if isinstance(column.dtype, pd.CategoricalDtype):
        kinds = pd.Categorical(column)
        return [
            column.name,
            "ordered" if kinds.ordered else "category",
            (kinds.codes, _plain(kinds.categories)),
        ]
    if column.dtype == object:
        column = column.map(lambda x: x if pd.api.types.is_scalar(x) else str(x)).astype(object)
    codes, distinct = pd.factorize(column)
    return [column.name, str(column.dtype), (codes, _plain(distinct))]


def _plain(values: Any) -> list[Any]:
    return [x if isinstance(x, str | int | float) else str(x) for x in values.tolist()]


def _column(name: Any, dtype: str | None, values: Any) -> pd.Series:
    if dtype is None:
        return pd.Series(values, name=name)
    codes, distinct = values
    if dtype in ("category", "ordered"):
        return pd.Series(pd.Categorical.from_codes(codes, distinct, dtype == "ordered"), name=name)
    column = pd.Series(np.array([*distinct, None], object)[codes], name=name, dtype=object)
    return column if dtype.startswith("interval") else column.astype(dtype)
