"""Tell a penalty from a reading. One huge value would otherwise be all that a regression sees."""

import math

import numpy as np

from banditfw._core.types import Array

CLIFF = 100  # times the range of the readings below it
_MIN_POINTS = 3  # that give that range a meaning


class CliffFilter:
    """Knows the range of the ordinary readings, which starts from those at the start."""

    def __init__(self, level: float, noise: float) -> None:
        self._least, self._most = level - 3 * noise, level + 3 * noise
        self._points: set[bytes] = set()

    def screened(self, points: Array, values: Array) -> Array:
        """Return the values with NaN for those beyond a cliff, as if their runs had failed."""
        kept = values.copy()
        for i in np.argsort(values)[: np.isfinite(values).sum()]:
            ceiling = self._most + CLIFF * (self._most - self._least)
            if len(self._points) >= _MIN_POINTS - 1 and values[i] > ceiling > self._most:
                kept[i] = math.nan
                continue
            self._least, self._most = min(self._least, values[i]), max(self._most, values[i])
            if len(self._points) < _MIN_POINTS:
                self._points.add(points[i].tobytes())
        return kept


def is_plateau(level: float, points: Array, values: Array) -> bool:
    """Tell a start on a penalty: some probes tie with it, and the rest lie far below."""
    drops = level - values
    if not (deepest := np.nanmax(drops, initial=0)) > 0 or np.nanmin(drops) < -deepest / CLIFF:
        return False
    low, high = drops > deepest * (1 - 1 / CLIFF), abs(drops) < deepest / CLIFF
    n_level = len(np.unique(points[high], axis=0))
    return bool((low | high | np.isnan(drops)).all() and n_level >= _MIN_POINTS - 1)
