"""Check ratings, and standardise them where items are measured in different units.

Ratings must be finite, and none may look like a code, such as 99, for a missing one.
"""

import math
from typing import Any

import numpy as np

from banditfw._core import checks
from banditfw._core.jit.marks import compiled
from banditfw._core.messages import keyword, listing
from banditfw._core.types import Array, Indices
from banditfw.completion import tuning

_KEPT = 6  # distinct ratings at each end
_FAR = 4.0  # a code lies this many times the width of the others' scale beyond it
_FAR_IF_NEGATIVE = 0.3
# A code occurs 3 times, or the last true value 30 times. A long tail does neither.
_RECURS, _COMMON = 3, 30
_COUNT, _FIRST, _SUM, _SQUARES = range(4)  # the sums are of the differences from the first value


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


class ItemUnits:
    """Decides whether items differ in their units, as heights and incomes do.

    Ratings share one scale, so a user's offset can mean the same on every item. Measurements do
    not, and each item's values are then standardised before the filter sees them.
    """

    def __init__(self) -> None:
        self._sums = np.zeros((0, 4))
        self.differ = False
        self._n_values, self._next_check = 0, 0.0

    def add(self, items: Indices, values: Array, n_items: int) -> bool:
        """Tell whether the units are new, so that learning must start afresh."""
        if self._next_check == math.inf and not self.differ:
            return False
        if n_items > len(self._sums):
            self._sums = np.vstack([self._sums, np.zeros((2 * n_items - len(self._sums), 4))])
        _accumulate(self._sums, items, values)
        self._n_values += values.size
        if self._n_values < self._next_check:
            return False
        is_first, before, self.differ = not self._next_check, self.differ, self._units_differ()
        self._next_check = (
            1.25 * self._n_values if self._n_values < tuning.UNITS.max_values else math.inf
        )
        return is_first or before != self.differ

    def settle(self) -> None:
        self._next_check = math.inf

    def to_filter(self, items: Indices, values: Array) -> Array:
        if not self.differ:
            return values
        means, variances = _moments(self._sums[items])
        return (values - means) / np.sqrt(np.where(variances, variances, 1))

    def from_filter(self, items: Indices, scores: Array) -> Array:
        if not self.differ:
            return scores
        means, variances = _moments(self._sums[items])
        values = means + np.sqrt(variances) * scores
        if (is_unknown := items < 0).any():
            values[is_unknown] = np.average(_moments(self._sums)[0], weights=self._sums[:, _COUNT])
        return values

    def _units_differ(self) -> bool:
        judged = self._sums[self._sums[:, _COUNT] >= tuning.UNITS.min_count]
        if len(judged) < 2 or 2 * (n := judged[:, _COUNT].sum()) < self._n_values:
            return False
        shares, (means, variances) = judged[:, _COUNT] / n, _moments(judged)
        distances, varies = (means - shares @ means) ** 2, variances > 0
        whole = shares @ (variances + distances)
        narrowness = shares[varies] @ (np.log(whole or 1.0) - np.log(variances[varies]))
        # Among many items, or near the table's mean, some lie apart by chance.
        is_apart = distances > np.maximum(tuning.UNITS.mean_distance**2 * variances, whole / 25)
        is_small = (tuning.UNITS.sd_ratio**2 * variances < whole) & (
            np.count_nonzero(self._sums[:, _COUNT]) <= 50
        )
        stands_out = varies & (shares > 0.02) & (is_apart | is_small)
        return bool(narrowness > math.log(tuning.UNITS.variance_ratio) or stands_out.any())

    def snapshot(self) -> tuple[Any, ...]:
        return self._sums, self.differ, self._n_values, self._next_check

    def resume(self, sums: Array, *others: Any) -> None:
        self._sums = np.array(sums, float).reshape(-1, 4)
        self.differ, self._n_values, self._next_check = others


def _moments(sums: Array) -> tuple[Array, Array]:
    counts = np.maximum(sums[:, _COUNT], 1)
    shifts = sums[:, _SUM] / counts
    return sums[:, _FIRST] + shifts, np.maximum(sums[:, _SQUARES] / counts - shifts**2, 0)


@compiled
def _accumulate(sums: Array, items: Indices, values: Array) -> None:
    for k in range(values.size):
        own = sums[np.uint32(items[k])]
        if own[_COUNT] == 0:
            own[_FIRST] = values[k]
        change = values[k] - own[_FIRST]
        own[_COUNT] += 1
        own[_SUM] += change
        own[_SQUARES] += change * change
