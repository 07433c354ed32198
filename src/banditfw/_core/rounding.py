"""How far a typed number may lie from the one that was meant."""

import numpy as np

from banditfw._core.types import Array

_COARSEST = 1e-3  # of a range: what is rounded more coarsely may be meant as it stands
_SINGLE = 2.0**-22  # a few roundings to float32


def rounding_error(point: Array, ranges: Array | float) -> Array:
    """Return half a unit of the last decimal that the point's entries show, or float32's error."""
    places = next((n for n in range(16) if np.array_equal(point.round(n), point)), 16)
    half_unit = 0.5001 * 10.0**-places
    decimal = np.where(half_unit <= _COARSEST * np.asarray(ranges), half_unit, 0.0)
    return np.maximum(
        decimal, np.minimum(_SINGLE * np.maximum(abs(point), ranges), _COARSEST * ranges)
    )
