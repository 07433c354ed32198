"""Users' names for strata, users and items."""

import reprlib
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from banditfw._core.types import Indices


class Labels(NamedTuple):
    codes: Indices  # for each row
    names: list[Hashable]  # for each code


def encode(labels: Any, noun: str = "label") -> Labels:
    """Number labels as they first appear, which does not depend on their type."""
    if isinstance(labels, str | dict | set) or not hasattr(labels, "__len__"):
        raise TypeError(f"{noun}s must be a column with a {noun} in each row, not {type(labels)}")
    column = labels if hasattr(labels, "ndim") else pd.Series(labels, dtype=object)
    if column.ndim != 1 or len(column) == 0:
        raise ValueError(f"{noun}s must be one column with a row or more, not shape {column.shape}")
    # As plain values, NumPy's dates would turn into whole numbers.
    codes, distinct = pd.factorize(pd.Index(column) if column.dtype.kind in "mM" else column)
    names = [plain_label(name) for name in distinct.tolist()]
    blank = [k for k, name in enumerate(names) if isinstance(name, str) and not name.strip()]
    if blank or codes.min() < 0:
        raise ValueError(f"the {noun} in row {np.isin(codes, [-1, *blank]).argmax()} is missing")
    return Labels(codes.astype(np.int64, copy=False), names)


def plain_label(label: Any) -> Any:
    if isinstance(label, np.datetime64 | np.timedelta64):
        return pd.Index([label])[0]
    return label.item() if isinstance(label, np.generic) else label


def storable(noun: str, names: list[Hashable]) -> list[Hashable]:
    """Refuse labels that a file cannot hold. Whole floats count as integers."""
    for name in names:
        if not (isinstance(name, str | int) or (isinstance(name, float) and name.is_integer())):
            raise ValueError(
                f"only string and integer labels can be saved, but the {noun} "
                f"{reprlib.repr(name)} is a {type(name).__name__}"
            )
    return names
