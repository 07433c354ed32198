"""An estimate in the one form that every interval starts from."""

from typing import NamedTuple, TypeAlias

from banditfw._core.types import Array

Pair: TypeAlias = tuple[float, float]

SHARE = (0.0, 1.0)  # the bounds of one


class Linearised(NamedTuple):
    """An estimate, as a weighted mean of some of a sample's values.

    A row of a ratio whose two terms are 0 is vacant. It has the mean as its value, and no
    influence. But a unit like it could have counted, and that is its reach.
    """

    mean: float
    residuals: Array  # their stratified mean is the estimate's error, to first order
    values: Array
    influence: Array  # each value's share in the estimate; 0 outside a sub-group
    reach: Array  # the same on the low side and on the high side, with the vacant rows
    bounds: Pair | None  # declared or implied; None to take the values' own range
    is_firm: bool  # whether any unit could well have a value at those bounds
    divides_by_weights: bool  # whether their sum is itself estimated, as in a ratio
    is_assisted: bool = False  # whether predictors speak for the sub-group's other units
    least_error: float = 0.0  # the standard error that they lead one to expect

    @property
    def seen(self) -> Array:
        """The values that the estimate is of."""
        return self.values[self.influence != 0]
