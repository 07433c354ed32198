"""Refuse a set that is too large or too small for floating point."""

from typing import Any

from banditfw._core import checks
from banditfw._core.types import Array


def checked_radius(name: str, value: Any) -> float:
    """Return a radius or a trace. Its fourth power, which Lanczos takes, must be safe."""
    radius = checks.positive(name, value)
    if not 1e-50 <= radius <= 1e50:
        raise ValueError(
            f"{name} must lie between 1e-50 and 1e50, not {radius:g}: change its units"
        )
    return radius


def require_moderate(name: str, bound: Array) -> None:
    """Refuse numbers whose squares could overflow."""
    checks.require(name, bound, abs(bound) <= 1e150, "be at most 1e150 in size")


def require_extent(low: Array, high: Array) -> None:
    """Refuse ranges whose squares could all vanish. A single point is fine."""
    if 0 < (widest := (high - low).max()) < 1e-150:
        raise ValueError(
            f"the set must be at least 1e-150 wide, but its widest range is {widest:g}: "
            "change its units"
        )
