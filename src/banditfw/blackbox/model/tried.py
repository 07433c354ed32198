"""Which points may be asked again."""

from typing import Any

import numpy as np

from banditfw._core.types import Array
from banditfw.blackbox.model.beliefs import Beliefs, stacked
from banditfw.blackbox.setup import Setup
from banditfw.blackbox.table import Table
from banditfw.spaces.regions.region import Region

_APART = 1e-3  # a continuous variable that differs by less of its range is the same


class Tried:
    """A told point is repeated freely once there is known to be noise.

    Any other repeat waits until nothing new is left. In a list, which can run out, a discarded
    point or an exact one never comes again.
    """

    def __init__(self, setup: Setup, table: Table, beliefs: Beliefs, region: Region) -> None:
        options, ranges, rows = setup.options, setup.layout.ranges, list(table.rows.values())
        self._same = np.where(ranges.step > 0, ranges.step / 4, _APART * ranges.width)
        if region.listed:
            self._same = 1e-9 * ranges.width
        differ = beliefs.repeats_differ
        noisy = not beliefs.exact and (options.assumes_noise or options.drifting or bool(differ))
        exact = beliefs.exact or (not noisy and differ is not None)
        discarded = np.array([row.status == "discarded" for row in rows], bool)
        self._points, self._once = stacked(rows, setup), exact and region.listed
        self._avoided = np.array([not noisy or row.status != "told" for row in rows], bool)
        self._banned = (discarded & region.listed) | self._once

    def add(self, point: Array) -> None:
        self._points = np.vstack([self._points, point])
        self._avoided = np.append(self._avoided, True)
        self._banned = np.append(self._banned, self._once)

    def is_new(self, point: Array) -> bool:
        return not self._twins(point).any()

    def first_allowed(self, points: Array, *, fresh: bool = False) -> Array | None:
        """Return the first point that is no repeat to avoid, or else the one repeated least.

        With `fresh`, every repeat is one to avoid.
        """
        found, fewest = None, np.inf
        for point in points:
            twins = self._twins(point)
            count = int(np.sum(twins & (self._avoided | fresh)))
            if count < fewest and not (twins & self._banned).any():
                found, fewest = point, count
            if not fewest:
                break
        return found

    def _twins(self, point: Array) -> Any:
        return (abs(self._points - point) <= self._same).all(axis=1)
