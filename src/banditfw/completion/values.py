"""Check ratings: they must be finite, and none may look like a code, such as 99, for missing."""

from typing import Any

import numpy as np

from banditfw._core import checks
from banditfw._core.jit.marks import compiled
from banditfw._core.messages import keyword, listing
from banditfw._core.types import Array

_KEPT = 6  # distinct ratings at each end
_FAR = 4.0  # a code lies this many times the width of the others' scale beyond it
_FAR_IF_NEGATIVE = 0.3
# A code occurs 3 times, or the last true value 30 times. A long tail does neither.
_RECURS, _COMMON = 3, 30


def read_values(y: Any, n_rows: int) -> Array:
    values = checks.numbers("y", y)
    if values.shape not in ((n_rows,), (n_rows, 1)):
        raise ValueError(f"X has {n_rows} rows, but y has shape {values.shape}")
    if not n_rows:
        raise ValueError("X must have a row or more")
    return values.ravel()


def read_missing(missing: Any) -> list[float]:
    if missing is None or (isinstance(missing, str) and missing.lower() == "none"):
        return []
    return checks.finite_array(keyword("missing"), missing).ravel().tolist()


def no_extremes() -> Array:
    """Return, for the top and for the negated bottom, the outermost ratings and their counts."""
    extremes = np.zeros((2, 2, _KEPT))
    extremes[:, 0] = -np.inf
    return extremes


def with_values(extremes: Array, values: Array, *, refuse_codes: bool) -> Array:
    """Check some more ratings, and return the extremes with those."""
    extremes = extremes.copy()
    row, n_high, n_low = _tally(extremes, values, checks.MAX_VALUE)
    if row >= 0:
        raise ValueError(
            f"the rating in row {row} is {values[row]}: "
            f"it must be finite, and at most {checks.MAX_VALUE:g} in size"
        )
    if refuse_codes and n_high + n_low:
        highest = extremes[0, 0].tolist()
        lowest = (0 - extremes[1, 0]).tolist()
        codes = [int(x) if x.is_integer() else x for x in sorted(lowest[:n_low] + highest[:n_high])]
        # One that slipped into a stream before its scale was known must not block true ratings.
        if np.isin(values, codes).any():
            raise ValueError(
                f"some ratings are {listing(map(str, codes))}, and all others lie from "
                f"{lowest[n_low]:g} to {highest[n_high]:g}: if that stands for no rating, pass "
                f"{keyword('missing', codes if codes[1:] else codes[0])}, and if it is a true "
                f"one, {keyword('missing', 'none')}"
            )
    return extremes


@compiled
def _tally(extremes: Array, values: Array, limit: float) -> tuple[int, int, int]:
    """Return the first row whose value is beyond the limit, or -1, and then `_count_codes`."""
    high, low = extremes[0, 0, -1], -extremes[1, 0, -1]
    for row in range(values.size):
        if not low < values[row] < high:
            if not abs(values[row]) <= limit:
                return row, 0, 0
            _count(extremes[0, 0], extremes[0, 1], values[row])
            _count(extremes[1, 0], extremes[1, 1], -values[row])
            high, low = extremes[0, 0, -1], -extremes[1, 0, -1]
    n_high, n_low = _count_codes(extremes)
    return -1, n_high, n_low


@compiled
def _count(top: Array, counts: Array, value: float) -> None:
    place = 0
    for k in range(_KEPT):
        place += top[k] > value
    if place < _KEPT:
        if top[place] != value:
            for k in range(_KEPT - 1, place, -1):
                top[k], counts[k] = top[k - 1], counts[k - 1]
            top[place], counts[place] = value, 0
        counts[place] += 1


@compiled
def _count_codes(extremes: Array) -> tuple[int, int]:
    """Return how many of the highest ratings look like codes, and how many of the lowest."""
    top, bottom = extremes[0], extremes[1]
    for n_high in range(_KEPT - 2, -1, -1):
        for n_low in range(_KEPT - 2, -1, -1):
            width = top[0, n_high] + bottom[0, n_low]
            # Below a scale that has no other negative values, a whole one need not lie so far.
            is_negative = n_low == 1 and bottom[0, 0] > 0 >= bottom[0, 1] and bottom[1, 3] > 0
            is_negative = is_negative and bottom[0, 0] % 1 == 0
            below = _FAR_IF_NEGATIVE if is_negative else _FAR
            if (
                width > 0
                and _is_gap(top, n_high, width, _FAR)
                and _is_gap(bottom, n_low, width, below)
            ):
                return n_high, n_low
    return 0, 0


@compiled
def _is_gap(end: Array, n: int, width: float, far: float) -> bool:
    """Tell whether the outermost n values lie apart from a scale of this width."""
    if n == 0:
        return True
    gap, step = end[0, n - 1] - end[0, n], end[0, n] - end[0, n + 1]
    is_far = end[1, n + 1] > 0 and gap > max(far * (width + step), 1.5 * step)
    return bool(is_far and (end[1, n - 1] >= _RECURS or (far == _FAR and end[1, n] >= _COMMON)))
