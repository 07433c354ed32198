"""What a strategy is: a function of the table of trials."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from banditfw._core.types import Array
from banditfw.search.space.constraints import Constraint
from banditfw.search.trials import Slot, Trials

SPENT = "the budget is spent"
ALL_FAILED = "every trial failed"


class Unconverged(str):
    """An ending that leaves the search short of what its method would call the optimum."""


class Suggestion(NamedTuple):
    point: Array
    slot: Slot | None = None
    role: str | None = None


class Recommendation(NamedTuple):
    point: Array  # with a `refusal`, only where the search stands
    value: float  # the mean of its readings, in the user's sign; or NaN
    noise: float | None  # the standard deviation of one reading
    refusal: str | None = None  # why nothing can be recommended
    challenger: Array | None = None  # where `point` is the current setting, the best other
    front: Array | None = None  # the Pareto front, or None if `point` is all of it

    @property
    def trade_offs(self) -> Array:
        return self.point[None] if self.front is None else self.front


class Strategy(Protocol):
    """Chooses trials and recommends, from the table alone. Any other state is only a cache."""

    def suggest(self, trials: Trials, n: int, where: Sequence[Constraint]) -> list[Suggestion]:
        """Return up to n trials to add to the table."""

    def recommend(self, trials: Trials, where: Sequence[Constraint]) -> Recommendation: ...

    def ending(self, trials: Trials) -> str | None:
        """Say why the search has ended, if it has."""
