"""Strata's labels, and numbers given for each."""

import contextlib
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from banditfw._core import checks
from banditfw._core.types import Array, Indices


def encode(labels: Any) -> tuple[Indices, list[Hashable]]:
    """Number the strata as they first appear, which does not depend on the labels' type."""
    if isinstance(labels, str | dict | set) or not hasattr(labels, "__len__"):
        raise TypeError(f"labels must be a column with a label for each unit, not {type(labels)}")
    column = labels if hasattr(labels, "ndim") else pd.Series(labels, dtype=object)
    if column.ndim != 1 or len(column) == 0:
        raise ValueError(f"labels must be one column with a row or more, not shape {column.shape}")
    codes, distinct = pd.factorize(column)
    names = [_plain(name) for name in distinct.tolist()]
    blank = [k for k, name in enumerate(names) if isinstance(name, str) and not name.strip()]
    if blank or codes.min() < 0:
        raise ValueError(f"the label in row {np.isin(codes, [-1, *blank]).argmax()} is missing")
    return codes.astype(np.int64, copy=False), names


def split_mapping(name: str, given: Any) -> tuple[list[Hashable], Array]:
    """Return the labels and positive numbers of a mapping. A sequence has the labels 0, 1, ..."""
    if not hasattr(given, "items"):
        values = checks.positive_vector(name, given)
        return list(range(values.size)), values
    pairs = {_plain(key): checks.positive(f"{name}[{key!r}]", x) for key, x in given.items()}
    if not len(pairs) == len(given) > 0:
        raise ValueError(f"{name} must name one stratum or more, each once")
    return list(pairs), np.array(list(pairs.values()))


def align_costs(costs: Any, labels: list[Hashable], order: list[Hashable]) -> Array:
    """Return each label's cost, from a mapping or from a sequence in the given order."""
    if costs is None:
        return np.ones(len(labels))
    if not hasattr(costs, "items"):
        costs = dict(zip(order, checks.vector("costs", costs, len(order)), strict=True))
    known = dict(zip(*split_mapping("costs", costs), strict=True))
    for label in labels:
        if label not in known:
            raise ValueError(f"costs has no entry for the stratum {label!r}")
    return np.array([known[label] for label in labels])


def in_order(labels: list[Any]) -> list[Hashable]:
    with contextlib.suppress(TypeError):  # labels of mixed types keep their order
        return sorted(labels)
    return labels


def _plain(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else label
