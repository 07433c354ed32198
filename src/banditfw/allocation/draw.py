"""The ticket of an allocator or a sampler."""

from dataclasses import dataclass
from typing import Any

from banditfw._core import checks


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


def check_value(value: Any, name: str = "value") -> float:
    number = checks.real(name, value)
    if not abs(number) <= checks.MAX_VALUE:
        raise ValueError(
            f"{name} must be finite and at most {checks.MAX_VALUE:g} in size, not {number}"
        )
    return number
