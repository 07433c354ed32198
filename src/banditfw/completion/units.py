"""Items that are measured in different units, such as heights beside incomes.

Ratings share one scale, so a user's offset can mean the same on every item. Measurements do not,
and each item's values are then standardised before the filter sees them.
"""

import math
from typing import Any

import numpy as np

from banditfw._core.jit.marks import compiled
from banditfw._core.types import Array, Indices
from banditfw.completion import tuning

_COUNT, _FIRST, _SUM, _SQUARES = range(4)  # the sums are of the differences from the first value


class ItemUnits:
    """Decides whether items differ in their units, and if so standardises each one's values."""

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
