"""What the table says: a model of the value, of each outcome with a limit, and of failure."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from banditfw._core.checks import MAX_VALUE
from banditfw._core.messages import nearest, quoted
from banditfw._core.types import Array, Mask
from banditfw.search.gaussian_process.surrogate import Surrogate
from banditfw.search.local.schedule import alike
from banditfw.search.model.acquisition import Hurdle
from banditfw.search.model.units import Units
from banditfw.search.problem import Problem
from banditfw.search.space.regions.region import Region
from banditfw.search.trials import MAX_ROWS, VALUE, TrialRecord, Trials


class Beliefs:
    """`memo` keeps fitted covariances from one table to the next."""

    def __init__(self, problem: Problem, trials: Trials, memo: dict[Any, Any]) -> None:
        self._problem, self._memo = problem, memo
        self.rows = [row for row in trials.rows.values() if row.was_run][-MAX_ROWS:]
        self.points = stacked(self.rows, problem)
        self.units = Units(problem, self.rows, self.points)
        self.before_amendment: Mask = np.array([r.id < trials.amended_at for r in self.rows], bool)
        self.as_held: Mask = np.array([problem.is_as_held(row.setting) for row in self.rows], bool)
        self.told: Mask = np.array([row.status == "told" for row in self.rows], bool)
        self._models: dict[str, Surrogate] = {}

    def told_within(self, region: Region) -> Mask:
        asked = np.array([row.made is None for row in self.rows], bool)
        return self.told & region.contains(self.points, asked & ~self.before_amendment)

    def readings(self, outcome: str) -> Array:
        values = np.array([row.outcomes.get(outcome, math.nan) for row in self.rows], float)
        return np.where(self.told, values, math.nan)

    @cached_property
    def repeats_differ(self) -> bool | None:
        """Whether some point gave two different values; None if none was read twice."""
        first: dict[bytes, float] = {}
        same = []
        for row in self.rows:
            if row.status != "told" or not self._problem.is_as_held(row.setting):
                continue
            if (key := row.point.tobytes()) in first:
                same.append(alike(first[key], row.value))
            else:
                first[key] = row.value
        return not all(same) if same else None

    @property
    def exact(self) -> bool:
        return self._problem.assumed.noise == 0 and not self.units.has_context

    def exact_values(self, points: Array, outcome: str) -> Array:
        """Return what was read at each point if readings are exact, and otherwise NaN."""
        pairs = zip(self.points + 0.0, self.readings(outcome), strict=True)
        known = {point.tobytes(): value for point, value in pairs if self.exact}
        return np.array([known.get(point.tobytes(), math.nan) for point in points + 0.0])

    def sign(self, outcome: str) -> float:
        return self._problem.sign if outcome == VALUE else 1.0

    def model(self, outcome: str = VALUE) -> Surrogate:
        """Return the model of an outcome; of the value, in the sign of a loss."""
        if outcome not in self._models:
            values = self.readings(outcome)
            if np.isnan(values).all():
                known = {name for row in self.rows for name in row.outcomes} - {outcome}
                hint = f": {nearest(outcome, sorted(known))}" if known and outcome != VALUE else ""
                raise ValueError(f"no {quoted(outcome)} has been told yet{hint}")
            noise = self._problem.assumed.noise if outcome == VALUE or self.exact else None
            self._models[outcome] = self._fit(outcome, self.sign(outcome) * values, noise)
        return self._models[outcome]

    @cached_property
    def limits(self) -> list[Hurdle]:
        """Those on outcomes that have been measured."""
        hurdles = []
        for _, outcome, least, most in self._problem.limits:
            readings = self.readings(outcome)
            if np.isnan(readings).all():
                continue
            if not np.nansum(readings % 1):
                least, most = -_count_bound(-least), _count_bound(most)
            ends = sorted(self.sign(outcome) * end for end in (least, most))
            hurdles.append(Hurdle(self.model(outcome), *ends))
        return hurdles

    @cached_property
    def success(self) -> list[Hurdle]:
        """Failure is an outcome of 0 or 1 with a limit, so the search follows its edge."""
        if self.told.all():
            return []
        return [Hurdle(self._fit(None, np.where(self.told, 0.0, 1.0), None), -math.inf, 0.5)]

    def without(self, row: int, level: float) -> Array:
        """Return the interval for a row's loss as read, by a model that is fitted to the others."""
        losses, noise = self.sign(VALUE) * self.readings(VALUE), self._problem.assumed.noise
        losses[row] = math.nan
        model = self._fit(None, losses, noise)
        return model.interval(self.units.of(self.points[[row]], row), level, noise=noise or 0.0)

    def _fit(self, outcome: str | None, values: Array, noise: float | None) -> Surrogate:
        rows = np.flatnonzero(~np.isnan(values))
        points, memo = self.units.of(self.points[rows], rows), self._memo.setdefault(outcome, {})
        values = np.clip(values[rows], -MAX_VALUE, MAX_VALUE)
        return Surrogate.fitted(points, values, self.units.coordinates, noise, memo=memo)


def _count_bound(most: float) -> float:
    """A count that lies on a whole bound meets it. A fractional bound is on its mean, and stays."""
    is_whole = most % 1 == 0 or math.nextafter(most, math.inf) % 1 == 0  # the second is from <
    return math.floor(most) + 0.5 if is_whole else most


def stacked(rows: list[TrialRecord], problem: Problem) -> Array:
    return np.array([row.point for row in rows]).reshape(-1, len(problem.layout.names))
