"""Numbers that are given for each stratum."""

import contextlib
from collections.abc import Hashable
from typing import Any

import numpy as np

from banditfw._core import checks
from banditfw._core.labels import plain_label
from banditfw._core.types import Array


def split_mapping(name: str, given: Any) -> tuple[list[Hashable], Array]:
    """Return the labels and positive numbers of a mapping. A sequence has the labels 0, 1, ..."""
    if not hasattr(given, "items"):
        values = checks.positive_vector(name, given)
        return list(range(values.size)), values
    pairs = {plain_label(key): checks.positive(f"{name}[{key!r}]", x) for key, x in given.items()}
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
    return np.array(lined_up("costs", known, labels))


def lined_up(name: str, given: Any, labels: list[Hashable]) -> Any:
    """Return a mapping's values in the order of the labels, and anything else as it is."""
    if not hasattr(given, "items"):
        return given
    known = dict(given.items())
    for label in labels:
        if label not in known:
            raise ValueError(f"{name} has no entry for the stratum {label!r}")
    return [known[label] for label in labels]


def in_order(labels: list[Any]) -> list[Hashable]:
    with contextlib.suppress(TypeError):  # labels of mixed types keep their order
        return sorted(labels)
    return labels
