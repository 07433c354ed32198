"""The ticket of an allocator or a sampler."""

from dataclasses import dataclass
from typing import Any

from banditfw._core import checks

MAX_VALUE = 1e100  # moments take its third power


@dataclass(frozen=True, slots=True)
class Draw:
    """A request for one value. It comes from `ask` or `ask_many`.

    Examples:
        >>> bfw.StratifiedSampler({"north": 0.7, "south": 0.3}).ask()
        Draw(id=1, arm='north', unit=None)
    """

    id: int
    """The ticket's number, which `tell` and `discard` take in its place."""
    arm: Any
    """The arm's index, or the stratum's label."""
    unit: int | None = None
    """The unit's position in the frame, from 0, if there is a frame."""


def check_value(value: Any) -> float:
    number = checks.real("value", value)
    if not abs(number) <= MAX_VALUE:
        raise ValueError(f"value must be finite and at most {MAX_VALUE:g} in size, not {number}")
    return number
