"""What the model and the local rules both give: suggestions, a recommendation and an ending.

Each strategy is a function of the table of trials. Any other state is only a cache.
"""

import math
from typing import NamedTuple

from banditfw._core.types import Array
from banditfw.search.trials import Slot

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
    value: float = math.nan  # the mean of its readings, in the user's sign; or NaN
    noise: float | None = None  # the standard deviation of one reading
    refusal: str | None = None  # why nothing can be recommended
    challenger: Array | None = None  # where `point` is the current setting, the best other
    front: Array | None = None  # the Pareto front, or None if `point` is all of it

    @property
    def trade_offs(self) -> Array:
        return self.point[None] if self.front is None else self.front
