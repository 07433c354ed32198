"""The least and the greatest value that an outcome is declared to have."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

from banditfw._core import checks
from banditfw._core.naming import nearest, quoted

Pair: TypeAlias = tuple[float, float]
Bounds: TypeAlias = Pair | Mapping[str, Pair] | None  # one pair stands for every outcome


def check_bounds(bounds: Any) -> Bounds:
    if isinstance(bounds, Mapping):
        return {name: check_pair(pair) for name, pair in bounds.items()}
    return None if bounds is None else check_pair(bounds)


def check_pair(bounds: Any) -> Pair:
    low, high = map(float, checks.finite_array("bounds", bounds, (2,)))
    if low >= high:
        raise ValueError(f"bounds must be (low, high) with low below high, not {bounds}")
    return low, high


def bounds_of(bounds: Bounds, outcome: str) -> Pair | None:
    return bounds.get(outcome) if isinstance(bounds, Mapping) else bounds


def require_within(bounds: Bounds, values: Mapping[str, Iterable[float]]) -> None:
    for name in bounds.keys() - values.keys() if isinstance(bounds, Mapping) else ():
        raise ValueError(f"{quoted(name)} has bounds, but is no outcome: {nearest(name, values)}")
    for name, numbers in values.items():
        if pair := bounds_of(bounds, name):
            for number in (x for x in numbers if not pair[0] <= x <= pair[1]):
                raise ValueError(
                    f"{name} {number:g} is outside the bounds {pair[0]:g} to {pair[1]:g}"
                )
