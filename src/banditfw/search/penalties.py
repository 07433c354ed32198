"""Penalty values: huge losses, such as 1e30 or 99999, that were told in place of a failure."""

import math

import numpy as np

from banditfw._core.checks import MAX_VALUE
from banditfw._core.types import Array, Mask
from banditfw.search import tuning


def least_penalty(losses: Array, factors: Array | float) -> float:
    """Return the first of some rising losses that is `factors` times the size of all before it."""
    worse, sizes = losses[1:], np.maximum.accumulate(abs(losses))[:-1]
    return worse[(worse / factors >= sizes) | (worse >= MAX_VALUE)].min(initial=math.inf)


def are_penalties(losses: Array, points: Array) -> Mask:
    """Screen a whole table, whose settings lie all over the space and may differ widely."""
    distinct = np.unique(losses[~np.isnan(losses)])
    if distinct.size < 2:
        return np.zeros(losses.size, bool)
    factors = np.full(distinct.size - 1, tuning.INFERENCE.lone_penalty)
    if len(np.unique(points[losses == distinct[-1]], axis=0)) > 1:
        factors[-1] = tuning.INFERENCE.penalty
    # It takes three lesser losses to show a scale. And many different values beyond a gap are no
    # penalty, but a loss that is nearly 0 in places.
    factors[:2] = factors[:-3] = math.nan
    return losses >= least_penalty(distinct, factors)


class PenaltyScreen:
    """Screens a local descent, batch by batch, against the range of its readings so far."""

    def __init__(self, level: float, noise: float) -> None:
        self._least, self._most = level - 3 * noise, level + 3 * noise
        self._points: set[bytes] = set()

    def screened(self, points: Array, values: Array) -> Array:
        """Return the values with NaN for the penalties, as if their runs had failed."""
        kept = values.copy()
        for i in np.argsort(values)[: np.isfinite(values).sum()]:
            if len(self._points) >= 2 and values[i] > self._most > self._least:
                rises = np.array([self._most, values[i]]) - self._least
                if least_penalty(rises, 1 + tuning.INFERENCE.penalty) < math.inf:
                    kept[i] = math.nan
                    continue
            self._least, self._most = min(self._least, values[i]), max(self._most, values[i])
            if len(self._points) < 2:
                self._points.add(points[i].tobytes())
        return kept


def starts_on_penalty(level: float, points: Array, values: Array) -> bool:
    """Tell whether probes at two or more points tie with the start, and the rest lie far below."""
    drops, factor = level - values, tuning.INFERENCE.penalty
    if not (deepest := np.nanmax(drops, initial=0)) > 0 or np.nanmin(drops) < -deepest / factor:
        return False
    low, high = drops > deepest * (1 - 1 / factor), abs(drops) < deepest / factor
    return bool((low | high | np.isnan(drops)).all() and len(np.unique(points[high], axis=0)) >= 2)
