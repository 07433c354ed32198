"""The posterior given the trials: a model of each outcome, and one of failure."""

import functools
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from banditfw._core.checks import MAX_VALUE
from banditfw._core.messages import nearest, quoted
from banditfw._core.types import Array, Mask
from banditfw.search.gp.baseline import Times
from banditfw.search.gp.chain import Observations
from banditfw.search.gp.ensemble import Ensemble, remembered
from banditfw.search.gp.outliers import could_be_outliers
from banditfw.search.gp.process import Surrogate
from banditfw.search.local.schedule import alike
from banditfw.search.model.inputs import InputScaler, in_order, stocks
from banditfw.search.model.outputs import Feasibility, FormulaModel, GoalModels
from banditfw.search.model.rows import best_and_latest, far_outside, settings_of
from banditfw.search.penalties import are_penalties
from banditfw.search.problem.goals import Goal
from banditfw.search.problem.problem import Problem
from banditfw.search.space.region import Region
from banditfw.search.trials import Trials, column_of

MIN_ROWS = 3  # fewer say next to nothing about the spread


class Posterior:
    """The models of all outcomes, given the trials.

    Its rows are in the order of time, and its predictions are for one `context`. `memo` keeps
    the Markov chains from one table to the next, and each model takes `n_samples` from its chain.

    Attributes:
        points: Each row's setting. Replicates have equal points, so they can be compared with `==`.
        told: The rows that succeeded: they neither failed nor gave a penalty value.
        matches_dropped: The rows that had each dropped variable at the value where it now stays.
    """

    def __init__(
        self,
        problem: Problem,
        trials: Trials,
        context: Mapping[str, Any],
        memo: dict[Any, Any],
        n_samples: int,
    ) -> None:
        self._problem, self._memo, self.context = problem, memo, context
        self.layout, self.outcomes = problem.layout, problem.outcomes
        run = [row for row in trials.rows.values() if row.was_run]
        self.far_outside = far_outside(run, problem)
        run = best_and_latest([row for row in run if row.id not in self.far_outside], problem)
        self.rows, self.times = in_order(run, problem.assumed.drifting)
        self.points = settings_of(self.rows, problem)
        self.scaler = InputScaler(problem, self.rows, self.points, context)
        self.before_amendment: Mask = np.array([r.id < trials.amended_at for r in self.rows], bool)
        matches = [problem.matches_dropped(row.setting) for row in self.rows]
        self.matches_dropped: Mask = np.array(matches, bool)
        self._columns: dict[str, Array] = {}
        self.is_penalty: Mask = np.zeros(len(self.rows), bool)
        for goal in self.outcomes.modelled_goals:
            self.is_penalty |= are_penalties(goal.sign * self._column(goal.outcome), self.points)
        self.told: Mask = np.array([r.status == "told" for r in self.rows], bool) & ~self.is_penalty
        self._models: dict[str, Ensemble] = {}
        self._n_samples = n_samples

    def told_within(self, region: Region) -> Mask:
        asked = np.array([row.made is None for row in self.rows], bool)
        return self.told & region.contains(self.points, asked & ~self.before_amendment)

    def readings(self, outcome: str) -> Array:
        return np.where(self.told, self._column(outcome), math.nan)

    def is_deterministic(self, outcome: str) -> bool:
        """Tell whether it follows from the variables alone, and so needs no model."""
        return self.outcomes.formulas.is_exact(outcome)

    def can_predict(self, outcome: str) -> bool:
        n_readings = np.isfinite(self.readings(outcome)).sum()
        return self.is_deterministic(outcome) or bool(n_readings >= MIN_ROWS)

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
    def modelled(self) -> list[str]:
        """The goals' outcomes that need a model, and have readings enough for one."""
        names = [self.outcomes.primary, *(goal.outcome for goal in self.outcomes.modelled_goals)]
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

    def suspect(self, *outcomes: str, collapses: bool = False) -> Mask:
        """Mark the rows with a typo in any of these outcomes, or else those with a collapse."""
        found = np.zeros(len(self.rows), bool)
        for name in outcomes:
            if (read := np.isfinite(self.readings(name))).any() and not self.is_deterministic(name):
                model = self.model(name)
                found[read] |= model.outliers & (model.collapses == collapses)
        return found

    def carried_over(self, outcomes: Iterable[str], among: Mask | bool = True) -> list[str]:
        """Name the variables that act on any of these outcomes through a stock."""
        found = np.zeros(self.points.shape[1], bool)
        for outcome in outcomes if len(self._stocks) > 1 else ():
            if outcome in self.modelled:
                found |= self.model(outcome).carries_over[: found.size]
        return list(itertools.compress(self.layout.names, found & among))

    @cached_property
    def repeats_differ(self) -> bool | None:
        """Whether some point gave two different readings; None if none was read twice."""
        first: dict[tuple[str, bytes], float] = {}
        same = []
        # A finite difference of the local rules may be shorter than any rounding, and is no repeat.
        is_probe = np.array([bool(row.slot and row.slot.batch) for row in self.rows], bool)
        for name in self.outcomes.essential:
            readings = self.readings(name)
            for k in np.flatnonzero(np.isfinite(readings) & self.matches_dropped & ~is_probe):
                if (key := (name, self.points[k].tobytes())) in first:
                    same.append(alike(first[key], readings[k]))
                else:
                    first[key] = readings[k]
        return not all(same) if same else None

    @cached_property
    def seems_exact(self) -> bool:
        """Whether repeats gave equal values and other settings never did, which rules out luck."""
        if self.repeats_differ is not False or self.scaler.has_covariates:
            return False
        n_settings = len(np.unique(self.points[self.told], axis=0))
        n_values = np.unique(self.readings(self.outcomes.primary)[self.told]).size
        return n_values >= max(n_settings, MIN_ROWS)

    @property
    def exact(self) -> bool:
        return self._problem.assumed.noise == 0 and not self.scaler.has_covariates

    def exact_values(self, points: Array, outcome: str) -> Array:
        """Return what a formula gives, or what was read if readings are exact; otherwise NaN."""
        if self.is_deterministic(outcome):
            return self.outcomes.formulas.evaluate_at(outcome, points)
        return self.read_at(points, outcome) if self.exact else np.full(len(points), math.nan)

    def read_at(self, points: Array, outcome: str) -> Array:
        """Return the latest reading at each point, or NaN."""
        read = np.isfinite(readings := self.readings(outcome))
        latest = dict(zip(map(np.ndarray.tobytes, self.points[read]), readings[read], strict=True))
        return np.array([latest.get(x.tobytes(), math.nan) for x in self._as_rows(points)])

    def count_at(self, points: Array, rows: Mask) -> Array:
        """Return how many of these rows were run at each point."""
        counts = Counter(point.tobytes() for point in self.points[rows])
        return np.array([counts[point.tobytes()] for point in self._as_rows(points)], float)

    def _as_rows(self, points: Array) -> Array:
        """Replace each point that is the same setting as some row by the point of that row."""
        both = np.vstack([self.points, points])
        return both[self.layout.ranges.first_of_same(both)[len(self.points) :]]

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
            is_loss = any(x.outcome == outcome and x.target is None for x in self.outcomes.goals)
            self._models[outcome] = self._fitted(outcome, readings._replace(is_loss=is_loss))
        return self._models[outcome]

    def goal_models(self) -> GoalModels:
        """Return the known goals' models."""

        def surrogate(goal: Goal) -> Surrogate | FormulaModel:
            if self.is_deterministic(goal.outcome):
                function = functools.partial(self.outcomes.formulas.evaluate_at, goal.outcome)
                return FormulaModel.of(function, goal.sign, self.layout, self.scaler)
            return self.model(goal.outcome).surrogate

        goals = self.known_goals or self.outcomes.goals
        return GoalModels.of(list(map(surrogate, goals)), goals)

    @cached_property
    def limits(self) -> list[Feasibility]:
        """The probability of meeting each limit whose outcome has been measured."""
        feasibilities = []
        for _, outcome, least, most in self.outcomes.limits:
            readings = self.readings(outcome)
            if np.isnan(readings).all():
                continue
            if not np.nansum(readings % 1):
                least, most = -_count_bound(-least), _count_bound(most)
            ends = sorted(self.outcomes.sign(outcome) * end for end in (least, most))
            feasibilities.append(Feasibility(self.model(outcome).surrogate, *ends))
        return feasibilities

    @cached_property
    def failures(self) -> Ensemble:
        """A regression of 1 for each run that failed, and of 0 for the others."""
        return self._model_of_events(np.where(self.told, 0.0, 1.0), None)

    @cached_property
    def succeeding(self) -> list[Feasibility]:
        """The probabilities that a run succeeds, and that it gives each goal."""
        return self.measurable if self.told.all() else [_none_of(self.failures), *self.measurable]

    @cached_property
    def measurable(self) -> list[Feasibility]:
        """The probability that a run gives each goal, where the setting predicts that."""
        models = []
        for name in self.modelled:
            missing = _missing(np.isfinite(self.readings(name)), self._is_trial, self.times.batch)
            if np.nansum(missing) >= MIN_ROWS:
                models.append(self._model_of_events(missing, (name, "gaps")))
        return [_none_of(x) for x in models if x.is_informative()]

    @cached_property
    def incomplete(self) -> Mask:
        """The told rows that lack a goal."""
        return self.told & np.isnan([*map(self.readings, self.modelled)]).any(axis=0)

    @property
    def unanswered(self) -> Mask:
        """The runs that failed, and the trials of the present problem that lack a goal."""
        return ~self.told | (self.incomplete & self._is_trial & ~self.before_amendment)

    @cached_property
    def _is_trial(self) -> Mask:
        return self.told & np.array([row.asked is not None for row in self.rows], bool)

    @property
    def feasibilities(self) -> list[Feasibility]:
        """All that a setting must meet to be of use: the limits, and success."""
        return self.limits + self.succeeding

    def _model_of_events(self, events: Array, key: Any) -> Ensemble:
        readings = self._readings(events, None)
        stocks, times = readings.stocks[:1], Times.unknown(readings.values.size)
        return self._fitted(key, readings._replace(stocks=stocks, times=times))

    def _fitted(self, key: Any, readings: Observations) -> Ensemble:
        memo, n = self._memo.setdefault(key, {}), self._n_samples
        return remembered(memo, n, readings, lambda: Ensemble(readings, n, memo))

    def _column(self, outcome: str) -> Array:
        if outcome not in self._columns:
            self._columns[outcome] = column_of(self.outcomes, outcome, self.rows)
        return self._columns[outcome]

    def _readings(self, values: Array, noise: float | None) -> Observations:
        """Return an outcome's training data. Exact values get no baseline and no outliers."""
        rows, scaler = np.flatnonzero(~np.isnan(values)), self.scaler
        values = np.clip(values[rows], -MAX_VALUE, MAX_VALUE)
        times = self.times.take(rows)
        eligible = could_be_outliers(self.points[rows], values)
        stocks = self._stocks[:, rows]
        if noise == 0 or (self._problem.assumed.detect and self.repeats_differ is False):
            stocks, times, eligible = stocks[:1], Times.unknown(rows.size), eligible & False
        return Observations(stocks, values, times, eligible, scaler.coordinates, noise)

    @cached_property
    def _stocks(self) -> Array:
        points = self.scaler.transform(self.points, np.arange(len(self.rows)))
        carries = np.arange(points.shape[1]) < self.points.shape[1]
        return stocks(points, self.times.day, carries & ~self.scaler.coordinates.unordered)


def _none_of(events: Ensemble) -> Feasibility:
    return Feasibility(events.surrogate, -math.inf, 0.5)


def _count_bound(most: float) -> float:
    """Move a whole bound on a count out by a half, as a continuity correction."""
    # The second is a strict bound.
    is_whole = most % 1 == 0 or math.nextafter(most, math.inf) % 1 == 0
    return math.floor(most) + 0.5 if is_whole else most


def _missing(is_read: Mask, is_trial: Mask, batches: Array) -> Array:
    """Return 1 for a trial that lacks a reading of one outcome, 0 if it has one, or else NaN.

    Before the first batch with a reading, none was asked for. After the last such batch they may
    only be late, unless earlier trials lacked one too. Rows are in the order of time.
    """
    missing = np.where(is_trial, ~is_read, math.nan)
    if not (rows := np.flatnonzero(np.isin(batches, batches[is_read & is_trial]))).size:
        return missing * math.nan
    missing[: rows[0]] = math.nan
    if not np.nansum(missing[: rows[-1] + 1]):
        missing[rows[-1] + 1 :] = math.nan
    return missing
