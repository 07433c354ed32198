"""What the table says: a model of each outcome, and one of failure."""

import functools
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
from banditfw.search.goals import Goal
from banditfw.search.local.schedule import alike
from banditfw.search.model.acquisition import Hurdle
from banditfw.search.model.gaps import gaps_of
from banditfw.search.model.goal_models import Exact, GoalModels
from banditfw.search.model.stand_ins import stand_ins
from banditfw.search.model.timeline import in_order
from banditfw.search.model.units import Units
from banditfw.search.problem import Problem
from banditfw.search.space.regions.region import Region
from banditfw.search.trials import MAX_ROWS, TrialRecord, Trials, column_of

MIN_ROWS = 3  # fewer say next to nothing about the spread
_VARIED = 0.9  # of the settings have a value of their own, where readings are not coarse
_FORETOLD = 0.6  # gaps depend on the setting if it leaves under this share unexplained
_BEST_KEPT = 250  # of more rows than the model takes, these stay however old they are


class Beliefs:
    """Its rows are in the order of time, and its predictions are for one `context`.

    `memo` keeps fitted covariances from one table to the next.
    """

    def __init__(
        self, problem: Problem, trials: Trials, context: Mapping[str, Any], memo: dict[Any, Any]
    ) -> None:
        self._problem, self._memo, self.context = problem, memo, context
        self.layout, self.outcomes = problem.layout, problem.outcomes
        run = _kept([row for row in trials.rows.values() if row.was_run], problem)
        self.rows, self.times = in_order(run, problem.assumed.drifting)
        self.points = stacked(self.rows, problem)
        self.units = Units(problem, self.rows, self.points, context)
        self.before_amendment: Mask = np.array([r.id < trials.amended_at for r in self.rows], bool)
        self.as_held: Mask = np.array([problem.is_as_held(row.setting) for row in self.rows], bool)
        self._columns: dict[str, Array] = {}
        self.stand_ins: Mask = np.zeros(len(self.rows), bool)
        for goal in self.outcomes.modelled_goals:
            self.stand_ins |= stand_ins(goal.sign * self._column(goal.outcome), self.points)
        self.told: Mask = np.array([r.status == "told" for r in self.rows], bool) & ~self.stand_ins
        self._models: dict[str, Ensemble] = {}

    def told_within(self, region: Region) -> Mask:
        asked = np.array([row.made is None for row in self.rows], bool)
        return self.told & region.contains(self.points, asked & ~self.before_amendment)

    def readings(self, outcome: str) -> Array:
        return np.where(self.told, self._column(outcome), math.nan)

    def is_worked_out(self, outcome: str) -> bool:
        """Tell whether it follows from the variables alone, and so needs no model."""
        return self.outcomes.formulas.is_exact(outcome)

    def can_predict(self, outcome: str) -> bool:
        n_readings = np.isfinite(self.readings(outcome)).sum()
        return self.is_worked_out(outcome) or bool(n_readings >= MIN_ROWS)

    def require_rows(self, outcome: str) -> None:
        if not self.can_predict(outcome):
            raise ValueError(f"a prediction takes at least {MIN_ROWS} results")

    @cached_property
    def predictable(self) -> list[str]:
        """The goals' outcomes come first."""
        told = (name for row in self.rows for name in row.outcomes)
        names = [*(goal.outcome for goal in self.outcomes.goals), *told, *self.outcomes.formulas]
        return list(filter(self.can_predict, dict.fromkeys(names)))

    @cached_property
    def known_goals(self) -> list[Goal]:
        """Those that have readings enough to guide a search."""
        return [goal for goal in self.outcomes.goals if self.can_predict(goal.outcome)]

    @cached_property
    def judged(self) -> list[str]:
        """The lead and the modelled goals' outcomes, where they can be predicted."""
        names = [self.outcomes.lead, *(goal.outcome for goal in self.outcomes.modelled_goals)]
        return list(filter(self.can_predict, dict.fromkeys(names)))

    def untold_goals(self) -> list[str]:
        """Say of each goal without a reading what it lacks."""
        sentences = []
        for name in (goal.outcome for goal in self.outcomes.modelled_goals):
            parts = [*self.outcomes.formulas.inputs(name), name]
            if lacking := [x for x in parts if np.isnan(self.readings(x)).all()]:
                role = "is a goal" if lacking[0] == name else f"is part of the goal {quoted(name)}"
                sentences.append(f"{quoted(lacking[0])} {role}, but was never told")
        return sentences

    def suspect(self, *outcomes: str) -> Mask:
        """Mark the rows with a reading of these that the model sets aside as wild."""
        found = np.zeros(len(self.rows), bool)
        for name in outcomes:
            if (read := np.isfinite(self.readings(name))).any() and not self.is_worked_out(name):
                found[read] |= self.model(name).likeliest.wild
        return found

    def successes(self, goal: Goal) -> Mask:
        """Where most readings are equal, as with yields of 0, the rows that did better."""
        losses = goal.losses(self.readings(goal.outcome))
        read = losses[~np.isnan(losses)]
        common = common_value(read) if read.size and not self.is_worked_out(goal.outcome) else None
        return losses < (-math.inf if common is None else common)

    @cached_property
    def repeats_differ(self) -> bool | None:
        """Whether some point gave two different readings; None if none was read twice."""
        first: dict[tuple[str, bytes], float] = {}
        same = []
        for name in self.outcomes.essential:
            readings = self.readings(name)
            for k in np.flatnonzero(np.isfinite(readings) & self.as_held):
                if (key := (name, self.points[k].tobytes())) in first:
                    same.append(alike(first[key], readings[k]))
                else:
                    first[key] = readings[k]
        return not all(same) if same else None

    @cached_property
    def seems_exact(self) -> bool:
        """Whether all repeats agreed, and the values are too varied for that to be luck."""
        if self.repeats_differ is not False or self.units.has_covariates:
            return False
        n_settings = len(np.unique(self.points[self.told], axis=0))
        n_values = np.unique(self.readings(self.outcomes.lead)[self.told]).size
        return n_values >= max(_VARIED * n_settings, MIN_ROWS)

    @property
    def exact(self) -> bool:
        return self._problem.assumed.noise == 0 and not self.units.has_covariates

    def exact_values(self, points: Array, outcome: str) -> Array:
        """Return what a formula gives, or what was read if readings are exact; otherwise NaN."""
        if self.is_worked_out(outcome):
            return self.outcomes.formulas.at(outcome, points)
        return self.read_at(points, outcome) if self.exact else np.full(len(points), math.nan)

    def read_at(self, points: Array, outcome: str) -> Array:
        """Return the latest reading at each point, or NaN."""
        pairs = zip(self.points + 0.0, self.readings(outcome), strict=True)
        known = {point.tobytes(): value for point, value in pairs if not math.isnan(value)}
        return np.array([known.get(point.tobytes(), math.nan) for point in points + 0.0])

    def model(self, outcome: str) -> Ensemble:
        """Return the model of an outcome. That of a goal to maximise has the opposite sign."""
        if outcome not in self._models:
            values = self.readings(outcome)
            if np.isnan(values).all():
                known = {*self.outcomes.formulas, *(x for row in self.rows for x in row.outcomes)}
                is_named = outcome in (*known, *self.outcomes.essential)
                hint = f": {nearest(outcome, sorted(known))}" if known and not is_named else ""
                raise ValueError(f"no {quoted(outcome)} has been told yet{hint}")
            is_declared = (outcome,) == self.outcomes.essential or self.exact
            noise = self._problem.assumed.noise if is_declared else None
            readings = self._readings(self.outcomes.sign(outcome) * values, noise)
            self._models[outcome] = Ensemble(readings, self._memo.setdefault(outcome, {}))
        return self._models[outcome]

    def trusting(self, outcome: str, rows: Indices) -> Surrogate:
        """Return the likeliest account of an outcome in which these rows are not wild."""
        readings, read = self.model(outcome).readings, np.isfinite(self.readings(outcome))
        readings = readings._replace(
            doubted=readings.doubted & ~np.isin(np.flatnonzero(read), rows)
        )
        return Ensemble(readings, self._memo.setdefault((outcome, "trusting"), {})).likeliest

    def goal_models(self, accounts: Mapping[str, Surrogate] | None = None) -> GoalModels:
        """Return the known goals' models: these accounts, or else the likeliest."""

        def account(goal: Goal) -> Surrogate | Exact:
            if self.is_worked_out(goal.outcome):
                function = functools.partial(self.outcomes.formulas.at, goal.outcome)
                return Exact.of(function, goal.sign, self.layout, self.units)
            return accounts[goal.outcome] if accounts else self.model(goal.outcome).likeliest

        goals = self.known_goals or self.outcomes.goals
        return GoalModels(list(map(account, goals)), [goal.target for goal in goals])

    @cached_property
    def limits(self) -> list[Hurdle]:
        """Those on outcomes that have been measured."""
        hurdles = []
        for _, outcome, least, most in self.outcomes.limits:
            readings = self.readings(outcome)
            if np.isnan(readings).all():
                continue
            if not np.nansum(readings % 1):
                least, most = -_count_bound(-least), _count_bound(most)
            ends = sorted(self.outcomes.sign(outcome) * end for end in (least, most))
            hurdles.append(Hurdle(self.model(outcome).likeliest, *ends))
        return hurdles

    @cached_property
    def success(self) -> list[Hurdle]:
        """Failure is an outcome of 0 or 1 with a limit, so the search follows its edge."""
        if self.told.all():
            return self.obtainable
        return [self._avoiding(np.where(self.told, 0.0, 1.0), None), *self.obtainable]

    @cached_property
    def obtainable(self) -> list[Hurdle]:
        """The same for each goal that trials went without, if their settings foretell it."""
        hurdles = []
        for name in self.judged:
            gaps = gaps_of(np.isfinite(self.readings(name)), self._is_trial, self.times.batch)
            if np.nansum(gaps) >= MIN_ROWS:
                hurdles.append(self._avoiding(gaps, (name, "gaps")))
        return [x for x in hurdles if x.model.unexplained() < _FORETOLD]

    @cached_property
    def incomplete(self) -> Mask:
        """The told rows that lack a goal."""
        return self.told & np.isnan([*map(self.readings, self.judged)]).any(axis=0)

    @property
    def unanswered(self) -> Mask:
        """The runs that failed, and the trials of the present problem that lack a goal."""
        return ~self.told | (self.incomplete & self._is_trial & ~self.before_amendment)

    @cached_property
    def _is_trial(self) -> Mask:
        return self.told & np.array([row.asked is not None for row in self.rows], bool)

    @property
    def hurdles(self) -> list[Hurdle]:
        """What a setting must clear to be of use."""
        return self.limits + self.success

    def _avoiding(self, mishaps: Array, key: Any) -> Hurdle:
        readings = self._readings(mishaps, None)
        plain = readings._replace(times=Times.unknown(readings.values.size))
        return Hurdle(Ensemble(plain, self._memo.setdefault(key, {})).likeliest, -math.inf, 0.5)

    def _column(self, outcome: str) -> Array:
        if outcome not in self._columns:
            self._columns[outcome] = column_of(self.outcomes, outcome, self.rows)
        return self._columns[outcome]

    def _readings(self, values: Array, noise: float | None) -> Observations:
        """Values that are exact, or that repeat exactly, have no baseline and are never wild."""
        rows, units = np.flatnonzero(~np.isnan(values)), self.units
        values, times = np.clip(values[rows], -MAX_VALUE, MAX_VALUE), self.times.take(rows)
        doubted = doubtable(self.points[rows], values)
        if noise == 0 or (self._problem.assumed.detect and self.repeats_differ is False):
            times, doubted = Times.unknown(rows.size), doubted & False
        points = units.of(self.points[rows], rows)
        return Observations(points, values, times, doubted, units.coordinates, noise)


def _kept(rows: list[TrialRecord], problem: Problem) -> list[TrialRecord]:
    """Return the best rows and the latest, if there are more than the model takes."""
    if len(rows) <= MAX_ROWS:
        return rows
    priority, goals = np.arange(len(rows)), problem.outcomes.goals
    for goal in goals:
        losses = goal.losses(column_of(problem.outcomes, goal.outcome, rows))
        priority[np.argsort(losses)[: _BEST_KEPT // len(goals)]] += len(rows)
    return [rows[k] for k in np.sort(np.argsort(priority)[-MAX_ROWS:])]


def _count_bound(most: float) -> float:
    """A count that lies on a whole bound meets it. A fractional bound is on its mean, and stays."""
    is_whole = most % 1 == 0 or math.nextafter(most, math.inf) % 1 == 0  # the second is from <
    return math.floor(most) + 0.5 if is_whole else most


def stacked(rows: list[TrialRecord], problem: Problem) -> Array:
    return np.array([row.point for row in rows]).reshape(-1, len(problem.layout.names))
