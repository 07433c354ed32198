"""What the table says: a model of the value, of each outcome with a limit, and of failure."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from banditfw._core.checks import MAX_VALUE
from banditfw._core.messages import nearest, quoted
from banditfw._core.types import Array, Indices, Mask
from banditfw.search.gaussian_process.baseline import Times
from banditfw.search.gaussian_process.ensemble import Ensemble
from banditfw.search.gaussian_process.fit import Observations
from banditfw.search.gaussian_process.surrogate import Surrogate
from banditfw.search.gaussian_process.wild import common_value, doubtable
from banditfw.search.local.schedule import alike
from banditfw.search.model.acquisition import Hurdle
from banditfw.search.model.stand_ins import stand_ins
from banditfw.search.model.timeline import in_order
from banditfw.search.model.units import Units
from banditfw.search.problem import Problem
from banditfw.search.space.regions.region import Region
from banditfw.search.trials import MAX_ROWS, VALUE, TrialRecord, Trials

MIN_ROWS = 3  # fewer say next to nothing about the spread
_VARIED = 0.9  # of the settings have a value of their own, where readings are not coarse
_BEST_KEPT = 250  # of more rows than the model takes, these stay however old they are


class Beliefs:
    """Its rows are in the order of time, and its predictions are for one `context`.

    `memo` keeps fitted covariances from one table to the next.
    """

    def __init__(
        self, problem: Problem, trials: Trials, context: Mapping[str, Any], memo: dict[Any, Any]
    ) -> None:
        self._problem, self._memo, self.context = problem, memo, context
        run = _kept([row for row in trials.rows.values() if row.was_run], problem.sign)
        self.rows, self.times = in_order(run, problem.assumed.drifting)
        self.points = stacked(self.rows, problem)
        self.units = Units(problem, self.rows, self.points, context)
        self.before_amendment: Mask = np.array([r.id < trials.amended_at for r in self.rows], bool)
        self.as_held: Mask = np.array([problem.is_as_held(row.setting) for row in self.rows], bool)
        losses = problem.sign * np.array([row.value for row in self.rows])
        self.stand_ins = stand_ins(losses, self.points)
        self.told: Mask = np.array([r.status == "told" for r in self.rows], bool) & ~self.stand_ins
        self._models: dict[str, Ensemble] = {}

    def told_within(self, region: Region) -> Mask:
        asked = np.array([row.made is None for row in self.rows], bool)
        return self.told & region.contains(self.points, asked & ~self.before_amendment)

    def readings(self, outcome: str) -> Array:
        values = np.array([row.outcomes.get(outcome, math.nan) for row in self.rows], float)
        return np.where(self.told, values, math.nan)

    def can_predict(self, outcome: str = VALUE) -> bool:
        return bool(np.isfinite(self.readings(outcome)).sum() >= MIN_ROWS)

    def require_rows(self, outcome: str = VALUE) -> None:
        if not self.can_predict(outcome):
            raise ValueError(f"a prediction takes at least {MIN_ROWS} results")

    def suspect(self, outcome: str = VALUE) -> Mask:
        """Mark the rows whose readings the model sets aside as wild."""
        found = np.isfinite(self.readings(outcome))
        found[found] = self.model(outcome).likeliest.wild if found.any() else False
        return found

    @cached_property
    def set_aside(self) -> set[int]:
        """The tickets that were told a value which does not count: a suspect one, or a stand-in."""
        return {self.rows[k].id for k in np.flatnonzero(self.suspect() | self.stand_ins)}

    @cached_property
    def successes(self) -> Mask:
        """Where most values are equal, as with yields of 0, the rows that did better."""
        losses = self.sign(VALUE) * self.readings(VALUE)
        common = common_value(losses[self.told]) if self.told.any() else None
        return losses < (-math.inf if common is None else common)

    @cached_property
    def repeats_differ(self) -> bool | None:
        """Whether some point gave two different values; None if none was read twice."""
        first: dict[bytes, float] = {}
        same = []
        for row in (self.rows[k] for k in np.flatnonzero(self.told & self.as_held)):
            if (key := row.point.tobytes()) in first:
                same.append(alike(first[key], row.value))
            else:
                first[key] = row.value
        return not all(same) if same else None

    @cached_property
    def seems_exact(self) -> bool:
        """Whether all repeats agreed, and the values are too varied for that to be luck."""
        if self.repeats_differ is not False or self.units.has_covariates:
            return False
        n_settings = len(np.unique(self.points[self.told], axis=0))
        return np.unique(self.readings(VALUE)[self.told]).size >= max(
            _VARIED * n_settings, MIN_ROWS
        )

    @property
    def exact(self) -> bool:
        return self._problem.assumed.noise == 0 and not self.units.has_covariates

    def exact_values(self, points: Array, outcome: str) -> Array:
        """Return what was read at each point if readings are exact, and otherwise NaN."""
        return self.read_at(points, outcome) if self.exact else np.full(len(points), math.nan)

    def read_at(self, points: Array, outcome: str) -> Array:
        """Return the latest reading at each point, or NaN."""
        pairs = zip(self.points + 0.0, self.readings(outcome), strict=True)
        known = {point.tobytes(): value for point, value in pairs if not math.isnan(value)}
        return np.array([known.get(point.tobytes(), math.nan) for point in points + 0.0])

    def sign(self, outcome: str) -> float:
        return self._problem.sign if outcome == VALUE else 1.0

    def model(self, outcome: str = VALUE) -> Ensemble:
        """Return the model of an outcome; of the value, in the sign of a loss."""
        if outcome not in self._models:
            values = self.readings(outcome)
            if np.isnan(values).all():
                known = {name for row in self.rows for name in row.outcomes} - {outcome}
                hint = f": {nearest(outcome, sorted(known))}" if known and outcome != VALUE else ""
                raise ValueError(f"no {quoted(outcome)} has been told yet{hint}")
            noise = self._problem.assumed.noise if outcome == VALUE or self.exact else None
            readings = self._readings(self.sign(outcome) * values, noise)
            self._models[outcome] = Ensemble(readings, self._memo.setdefault(outcome, {}))
        return self._models[outcome]

    def trusting(self, rows: Indices) -> Surrogate:
        """Return the likeliest account of the value in which these rows are not wild."""
        readings, trusted = self.model().readings, np.isin(np.flatnonzero(self.told), rows)
        readings = readings._replace(doubted=readings.doubted & ~trusted)
        return Ensemble(readings, self._memo.setdefault((VALUE, "trusting"), {})).likeliest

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
            hurdles.append(Hurdle(self.model(outcome).likeliest, *ends))
        return hurdles

    @cached_property
    def success(self) -> list[Hurdle]:
        """Failure is an outcome of 0 or 1 with a limit, so the search follows its edge."""
        if self.told.all():
            return []
        n, failed = len(self.rows), np.where(self.told, 0.0, 1.0)
        plain = self._readings(failed, None)._replace(times=Times.unknown(n))
        model = Ensemble(plain, self._memo.setdefault(None, {}))
        return [Hurdle(model.likeliest, -math.inf, 0.5)]

    @property
    def hurdles(self) -> list[Hurdle]:
        """What a setting must clear to be of use."""
        return self.limits + self.success

    def _readings(self, values: Array, noise: float | None) -> Observations:
        """Values that are exact, or that repeat exactly, have no baseline and are never wild."""
        rows, units = np.flatnonzero(~np.isnan(values)), self.units
        values, times = np.clip(values[rows], -MAX_VALUE, MAX_VALUE), self.times.take(rows)
        doubted = doubtable(self.points[rows], values)
        if noise == 0 or (self._problem.assumed.detect and self.repeats_differ is False):
            times, doubted = Times.unknown(rows.size), doubted & False
        points = units.of(self.points[rows], rows)
        return Observations(points, values, times, doubted, units.coordinates, noise)


def _kept(rows: list[TrialRecord], sign: float) -> list[TrialRecord]:
    """Return the best rows and the latest, if there are more than the model takes."""
    if len(rows) <= MAX_ROWS:
        return rows
    priority = np.arange(len(rows))
    priority[np.argsort([sign * row.value for row in rows])[:_BEST_KEPT]] += len(rows)
    return [rows[k] for k in np.sort(np.argsort(priority)[-MAX_ROWS:])]


def _count_bound(most: float) -> float:
    """A count that lies on a whole bound meets it. A fractional bound is on its mean, and stays."""
    is_whole = most % 1 == 0 or math.nextafter(most, math.inf) % 1 == 0  # the second is from <
    return math.floor(most) + 0.5 if is_whole else most


def stacked(rows: list[TrialRecord], problem: Problem) -> Array:
    return np.array([row.point for row in rows]).reshape(-1, len(problem.layout.names))
