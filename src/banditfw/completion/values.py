"""Ratings, checked: they are finite, and none is a code such as 99 for a missing one."""

from typing import Any

import numpy as np

from banditfw._core import checks
from banditfw._core.jit.marks import inlined
from banditfw._core.messages import keyword, listing
from banditfw._core.types import Array

_KEPT = 5  # distinct ratings at each end
_FAR = 4  # a code lies this many times the width of the others' scale beyond it
_RECURS, _COMMON = (
    3,
    30,
)  # it comes so often, or else the scale's end does: a long tail does neither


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
    row, n_codes = _tally(extremes, values, checks.MAX_VALUE)
    if row >= 0:
        raise ValueError(
            f"the rating in row {row} is {values[row]}: "
            f"it must be finite, and at most {checks.MAX_VALUE:g} in size"
        )
    if refuse_codes and n_codes:
        sign = 1 if n_codes > 0 else -1
        own, other = extremes[::sign, 0]
        codes = [int(x) if x.is_integer() else x for x in (sign * own[: abs(n_codes)]).tolist()]
        low, high = sorted([sign * own[abs(n_codes)], -sign * other[0]])
        raise ValueError(
            f"some ratings are {listing(map(str, codes))}, and all others lie from {low + 0:g} to "
            f"{high + 0:g}: if that stands for no rating, pass "
            f"{keyword('missing', codes if codes[1:] else codes[0])}, and if it is a true one, "
            f"{keyword('missing', 'none')}"
        )
    return extremes


@inlined
def _tally(extremes: Array, values: Array, limit: float) -> tuple[int, int]:
    """Return the first row whose value is beyond the limit, or -1, and the number of codes."""
    high, low = extremes[0, 0, -1], -extremes[1, 0, -1]
    for row in range(values.size):
        if not low < values[row] < high:
            if not abs(values[row]) <= limit:
                return row, 0
            _count(extremes[0, 0], extremes[0, 1], values[row])
            _count(extremes[1, 0], extremes[1, 1], -values[row])
            high, low = extremes[0, 0, -1], -extremes[1, 0, -1]
    return -1, _count_codes(extremes)


@inlined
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


@inlined
def _count_codes(extremes: Array) -> int:
    """Return how many of the highest ratings look like codes, or minus that for the lowest."""
    for end in range(2):
        top, counts = extremes[end, 0], extremes[end, 1]
        for n in range(_KEPT - 2, 0, -1):
            width = top[n] + extremes[1 - end, 0, 0] + (top[n] - top[n + 1])  # with one step
            is_far = counts[n + 1] > 0 and top[n - 1] - top[n] > _FAR * width
            if is_far and (counts[n - 1] >= _RECURS or counts[n] >= _COMMON):
                return -n if end else n
    return 0
