"""Where labelled input meets labelled input, it is matched by label or refused.

A pandas axis that only counts from 0 may never have been meant as labels. It stands for places,
unless the other side has the same numbers in another order: then either could be meant.
"""

from collections.abc import Hashable, Mapping
from typing import Any, TypeAlias

from banditfw._core.messages import quoted

Axis: TypeAlias = list[Hashable] | range | None


def labels_of(*given: Any, axis: str = "index") -> Axis:
    """Return the labels of the first that has any: a pandas axis, or a mapping's keys."""
    found = [labels for x in given if (labels := _own_labels(x, axis)) is not None]
    return next((x for x in found if isinstance(x, list)), found[0] if found else None)


def matched(name: str, values: Any, labels: Axis, other: str, *, axis: str = "index") -> Any:
    """Return values in the order of the labels, which `other` has. Without labels, places count."""
    if axis == "columns" and isinstance(values, list | tuple):
        return [matched(name, row, labels, other) for row in values]
    own = _own_labels(values, axis)
    if isinstance(values, Mapping):
        values = list(values.values())
    if (order := reordering(name, own, labels, other)) is None:
        return values
    if isinstance(values, list):
        return [values[k] for k in order]
    return values.take(order, axis=int(axis == "columns"))


def reordering(name: str, own: Axis, labels: Axis, other: str) -> list[int] | None:
    """Return the place of each label among `own`, or None if nothing is to be moved."""
    if own is None or labels is None or list(own) == list(labels):
        return None
    place = {label: k for k, label in enumerate(own)}
    is_reordered = len(place) == len(own) == len(labels) and place.keys() == set(labels)
    if isinstance(own, range) or isinstance(labels, range):
        if is_reordered:
            raise ValueError(
                f"{name} and {other} are numbered in different orders: sort both by label, or "
                "pass plain arrays to pair them by place"
            )
        return None
    if is_reordered:
        return [place[label] for label in labels]
    for label in labels:
        if label not in place:
            raise ValueError(f"{name} lacks the label {quoted(label)}, which {other} has")
    if extra := place.keys() - set(labels):
        raise ValueError(f"{name} has the label {quoted(extra.pop())}, which {other} lacks")
    raise ValueError(f"{name} and {other} repeat labels, so they can be matched only in one order")


def matched_rows(name: str, values: Any, other: Any, other_name: str) -> Any:
    """Match two long columns, without listing their labels in the usual case that they agree."""
    if not _rows_differ(values, other):
        return values
    return matched(name, values, _own_labels(other, "index"), other_name)


def joined_rows(name: str, values: Any, other: Any, other_name: str) -> Any:
    """Put rows in the other's order, as a join would: every label counts as one."""
    if isinstance(values, Mapping):
        return {key: joined_rows(name, x, other, other_name) for key, x in values.items()}
    if not _rows_differ(values, other):
        return values
    own = values.index
    if not (own.is_unique and len(own) == len(other) and set(own) == set(other.index)):
        raise ValueError(
            f"{name} and {other_name} have different row labels: to pair them by place, reset them"
        )
    return values.loc[other.index]


def _rows_differ(one: Any, other: Any) -> bool:
    return hasattr(one, "iloc") and hasattr(other, "iloc") and not one.index.equals(other.index)


def _own_labels(given: Any, axis: str) -> Axis:
    if axis == "columns" and isinstance(given, list | tuple) and given:
        return _own_labels(given[0], "index")
    if isinstance(given, Mapping):
        return list(given) if axis == "index" else None
    if not (hasattr(given, "iloc") and hasattr(given, axis)):
        return None
    labels = getattr(given, axis).tolist()
    return range(len(labels)) if labels == list(range(len(labels))) else labels
