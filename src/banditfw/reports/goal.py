"""What a search has found of one goal."""

from dataclasses import dataclass
from typing import Any

from banditfw._core.display import figure
from banditfw.search.goals import VALUE


@dataclass(frozen=True)
class Expected:
    mean: float
    interval: list[float]


@dataclass(frozen=True)
class Confirmed:
    """The gain in confirmation runs alone. One pair gives no interval."""

    gain: float
    interval: list[float] | None
    verdict: str
    pairs: int
    failed: int  # how many more runs of this setting failed than of the current one
    setting: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class GoalFindings:
    goal: str  # maximize, minimize or near
    outcome: str
    target: float | None
    exact: bool  # it follows from the variables alone
    stands_out: bool | None = None  # without a current setting: from the average of those tried
    gain: float | None = None
    gain_interval: list[float] | None = None
    verdict: str | None = None
    gain_of_total: Expected | None = None  # what the current setting gains from another total
    confirmed: Confirmed | None = None

    @property
    def wish(self) -> str:
        if self.target is not None:
            return f"{self.outcome} near {figure(self.target)}"
        return f"{'high' if self.goal == 'maximize' else 'low'} {self.outcome}"

    @property
    def move(self) -> str:
        """What the gain does to the outcome. A "gain in cost" could be read either way."""
        is_gain = (self.gain or 0) >= 0
        if self.target is not None:
            way = "nearer to" if is_gain else "further from"
            return f"bring {self.outcome} {way} {figure(self.target)}"
        return f"{'raise' if is_gain == (self.goal == 'maximize') else 'lower'} {self.outcome}"

    @property
    def respect(self) -> str:
        """The words after a gain that say what it is in. The value needs none."""
        if self.target is not None:
            return f" in the nearness of {self.outcome} to {figure(self.target)}"
        return "" if self.outcome == VALUE else f" in {self.outcome}"
