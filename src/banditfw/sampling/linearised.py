"""An estimate in the one form that every interval starts from."""

from typing import NamedTuple, TypeAlias

from banditfw._core.types import Array

Pair: TypeAlias = tuple[float, float]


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
    is_ratio: bool  # whether the weights' sum is itself estimated
    is_assisted: bool = (
        False  # whether predictors speak for a sub-group's units that were not drawn
    )


def ramp(x: float, zero: float, one: float) -> float:
    return float(min(max((x - zero) / (one - zero), 0), 1))
