"""Bounds on outcomes."""

from typing import Any, NamedTuple

from banditfw._core.messages import quoted
from banditfw.search.space.constraints import Comparison
from banditfw.search.space.parsing import parse_all

MAX_LIMITS = 20  # each is a process to fit


class Limit(NamedTuple):
    text: str
    outcome: str
    least: float
    most: float


def read_limits(texts: Any) -> tuple[Limit, ...]:
    """Return one limit for each outcome."""
    limits: dict[str, Limit] = {}
    for given in parse_all(texts, None, "limit"):
        assert isinstance(given, Comparison)
        (outcome, weight), *others = given.weights.items()
        if others:
            raise ValueError(f"limit {quoted(given.text)}: it must bound one outcome by a number")
        least, most = sorted((given.least / weight, given.most / weight))
        text = given.text
        if earlier := limits.get(outcome):
            text = text if text == earlier.text else f"{earlier.text} and {text}"
            least, most = max(least, earlier.least), min(most, earlier.most)
        limits[outcome] = Limit(text, outcome, least, most)
    if len(limits) > MAX_LIMITS:
        raise ValueError(f"up to {MAX_LIMITS} outcomes may have limits, not {len(limits)}")
    return tuple(limits.values())
