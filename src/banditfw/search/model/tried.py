"""Which points may be asked again."""

import math
from typing import Any

import numpy as np

from banditfw._core.types import Array
from banditfw.search.model.beliefs import Beliefs, stacked
from banditfw.search.problem import Problem
from banditfw.search.space.regions.region import Region
from banditfw.search.trials import TrialRecord, Trials

_LAST_RESORT = 1e6  # repeats of other points come before one of a discarded trial
_APART = 1e-3  # a continuous variable that differs by less of its range is the same


class Tried:
    """A told point is repeated freely once there is known to be noise.

    Any other repeat waits until nothing new is left. In a list, which can run out, an exact point
    never comes again, nor one that was only ever discarded.
    """

    def __init__(self, problem: Problem, trials: Trials, beliefs: Beliefs, region: Region) -> None:
        assumed, ranges, rows = problem.assumed, problem.layout.ranges, list(trials.rows.values())
        self._same = np.where(ranges.step > 0, ranges.step / 4, _APART * ranges.width)
        if region.listed:
            self._same = 1e-9 * ranges.width
        self._by_ratio = ranges.log_share > 0
        differ = beliefs.repeats_differ
        noisy = not beliefs.exact and (assumed.assumes_noise or assumed.drifting or bool(differ))
        exact = beliefs.exact or (not noisy and differ is not None)
        self._points, self._once = stacked(rows, problem), exact and region.listed
        self._once &= not problem.context_variables
        self.repeats_freely = noisy
        told = {row.point.tobytes() for row in rows if row.status == "told"}

        def reluctance(row: TrialRecord) -> float:
            given_up = row.status == "discarded"
            if self._once or (given_up and region.listed and row.point.tobytes() not in told):
                return math.inf
            return _LAST_RESORT if given_up else not noisy or row.status != "told"

        self._reluctance = np.array([reluctance(row) for row in rows], float)

    def add(self, point: Array) -> None:
        self._points = np.vstack([self._points, point])
        self._reluctance = np.append(self._reluctance, math.inf if self._once else 1)

    def count(self, point: Array) -> int:
        return int(self._twins(point).sum())

    def is_free(self, point: Array) -> bool:
        """Tell whether nothing speaks against asking it."""
        return not self._reluctance[self._twins(point)].any()

    def first_allowed(self, points: Array, *, fresh: bool = False) -> Array | None:
        """Return the first point that is no repeat to avoid, or else the one repeated least.

        With `fresh`, every repeat is one to avoid.
        """
        found, fewest = None, np.inf
        for point in points:
            count = np.maximum(self._reluctance[self._twins(point)], fresh).sum()
            if count < fewest:
                found, fewest = point, count
            if not fewest:
                break
        return found

    def _twins(self, point: Array) -> Any:
        same = np.where(self._by_ratio, np.minimum(self._same, 10 * _APART * point), self._same)
        return (abs(self._points - point) <= same).all(axis=1)
