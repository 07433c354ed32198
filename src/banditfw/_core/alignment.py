"""Where labelled input meets labelled input, it is matched by label or refused."""

from collections.abc import Hashable, Mapping
from typing import Any, TypeAlias

from banditfw._core.naming import quoted

Names: TypeAlias = list[Hashable] | None


def labels_of(*given: Any, axis: str = "index") -> Names:
    """Return the labels of the first that has any: a pandas axis, or a mapping's keys.

    Labels that only count from 0 give way to real ones.
    """
    found = [labels for x in given if (labels := _own_labels(x, axis)) is not None]
    return next((x for x in found if not _only_counts(x)), found[0] if found else None)


def matched(name: str, values: Any, labels: Names, other: str, *, axis: str = "index") -> Any:
    """Return values in the order of the labels, which `other` has. Without labels, places count."""
    own = _own_labels(values, axis)
    if isinstance(values, Mapping):
        values = list(values.values())
    if own is None or labels is None or own == labels:
        return values
    place = {label: k for k, label in enumerate(own)}
    if len(place) == len(own) == len(labels) and place.keys() == set(labels):
        order = [place[label] for label in labels]
        if isinstance(values, list):
            return [values[k] for k in order]
        return values.take(order, axis=int(axis == "columns"))
    if _only_counts(own) or _only_counts(labels):
        return values
    for label in (label for label in labels if label not in place):
        raise ValueError(f"{name} lacks the label {quoted(label)}, which {other} has")
    for label in place.keys() - set(labels):
        raise ValueError(f"{name} has the label {quoted(label)}, which {other} lacks")
    raise ValueError(f"{name} and {other} repeat labels, so they can be matched only in one order")


def matched_rows(
    name: str, values: Any, other: Any, other_name: str, *, strict: bool = False
) -> Any:
    """The same for two long columns. With `strict`, labels that only count are labels too."""
    if not (hasattr(values, "iloc") and hasattr(other, "iloc")) or values.index.equals(other.index):
        return values
    if strict and set(values.index) != set(other.index):
        raise ValueError(
            f"{name} and {other_name} have different row labels: to pair them by place, reset them"
        )
    return matched(name, values, _own_labels(other, "index"), other_name)


def _own_labels(given: Any, axis: str) -> Names:
    if isinstance(given, Mapping):
        return list(given) if axis == "index" else None
    return (
        getattr(given, axis).tolist() if hasattr(given, "iloc") and hasattr(given, axis) else None
    )


def _only_counts(labels: list[Hashable]) -> bool:
    return labels == list(range(len(labels)))
