"""Why a setting is recommended, and how well the model behind that fits the readings."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from banditfw._core.types import Array, Indices
from banditfw.search.model.posterior import Posterior
from banditfw.search.model.prediction import (
    Prediction,
    expected_losses,
    gains,
    predict,
    totals_vary,
)
from banditfw.search.problem.goals import Goal
from banditfw.search.problem.problem import Problem
from banditfw.search.space.constraints import (
    Cardinality,
    Comparison,
    Constraint,
    Disjunction,
    Nonlinear,
    plain_sums,
)
from banditfw.search.space.paths import levels_of, path_through, shifted, with_variable_at
from banditfw.search.space.system import STRICT_MARGIN
from banditfw.search.trials import TrialRecord

MAX_CURVES = 60
_DIFFERENCE = 0.01  # the step of a central difference, as a fraction of the range
N_LEVELS = 13  # the points in the profile of a numeric variable
_N_GRID = 21  # and along each side of a surface


class Curve(NamedTuple):
    variable: int
    points: Array
    prediction: Prediction
    is_log: bool


class Surface(NamedTuple):
    levels: list[Array]  # of the variable along each row, and of the one along each column
    is_log: list[bool]
    values: Array  # NaN where a linear constraint is broken


class MarginalGain(NamedTuple):
    """The gain from one more unit of a variable."""

    variable: int
    substituted: Prediction  # the other ingredients make room for it
    added: Prediction | None  # the total grows by it


class Explanation:
    """What holds the recommendation where it is: active constraints, profiles and gradients."""

    def __init__(
        self,
        problem: Problem,
        posterior: Posterior,
        best: Array,
        where: Sequence[Constraint],
        level: float,
    ) -> None:
        self._problem, self._posterior, self._best, self._level = problem, posterior, best, level
        constraints = problem.layout.constraints_with(where)
        self._system = problem.layout.system.with_constraints(constraints)
        self._region, self._ranges = problem.layout.region(where), self._system.tightened()
        self._paths: dict[int, Array] = {}

    def active_bounds(self) -> Iterator[tuple[int, str]]:
        """Yield each variable that sits at an end of its range, and which end."""
        system, best = self._system, self._best
        for j in np.flatnonzero(~system.unordered & (system.upper > system.lower)).tolist():
            tolerance = max(system.slack[j], system.step[j] * (1 - 1e-6), 1e-6 * system.width[j])
            for side, end in (("lower", system.lower[j]), ("upper", system.upper[j])):
                if abs(best[j] - end) < tolerance:
                    yield j, side

    def tight_constraints(self) -> list[str]:
        """Return the inequalities that leave no room for one more step."""
        return list(dict.fromkeys(c.text for c in self._system.constraints if self._is_tight(c)))

    def _is_tight(self, c: Constraint) -> bool:
        system, best = self._system, self._best
        if isinstance(c, Cardinality):
            count = np.count_nonzero(best[np.isin(system.names, c.names)])
            is_full = count == c.most and c.most < len(c.names)
            return is_full or (count == c.least and c.least > 0)
        if isinstance(c, Disjunction):
            holding = [x for x in c.alternatives if system.meets(x, best[None])[0]]
            return all(map(self._is_tight, holding))
        if isinstance(c, Nonlinear):
            at = c.function(best[None])[0]
            gradient = system.slopes(c.function, best[None])[0]
            tolerance = _DIFFERENCE
        elif isinstance(c, Comparison) and c.least < c.most:
            gradient = system.row(c)
            at = gradient @ best
            tolerance = 2 * STRICT_MARGIN if c.is_strict else 1e-6
        else:
            return False
        steps = abs(gradient) * np.maximum(system.step * (1 - 1e-6), tolerance * system.width)
        return bool(min(at - c.least, c.most - at) < min(steps[steps > 0], default=0))

    def binding_limits(self) -> Iterator[str]:
        """Yield the limits that shut out a setting which the model thinks better, at no loss."""
        if not self._problem.outcomes.limits:
            return
        posterior = self._posterior
        tried = posterior.points[posterior.told_within(self._region)]
        points = np.vstack([tried, *map(self._path, range(min(self._best.size, MAX_CURVES)))])
        losses = expected_losses(posterior, np.vstack([self._best, points]))
        better = points[
            (losses[1:] <= losses[0]).all(axis=1) & (losses[1:] < losses[0]).any(axis=1)
        ]
        for text, outcome, least, most in self._problem.outcomes.limits:
            if len(better) and posterior.can_predict(outcome):
                expected = predict(posterior, better, outcome, self._level).mean
                if ((expected < least) | (expected > most)).any():
                    yield text

    def curves(self, outcome: str, variables: Iterable[int]) -> list[Curve]:
        """Return the profile through the recommendation of each of these that is free to move."""
        paths = ((j, path) for j in variables if len(path := self._path(j)) > 1)
        return [
            Curve(j, path, predict(self._posterior, path, outcome, self._level), self._is_log(j))
            for j, path in paths
        ]

    def _path(self, j: int) -> Array:
        if j not in self._paths:
            levels = levels_of(self._ranges, j, N_LEVELS, is_log=self._is_log(j))
            self._paths[j] = path_through(self._best, j, levels, self._ranges)
        return self._paths[j]

    def surface(self, goal: Goal, pair: Sequence[int], n_options: int) -> Surface | None:
        """Return a goal's outcome as two variables move. Of a choice, it has the best options."""
        system, levels = self._ranges, []
        for j in pair:
            levels.append(levels_of(system, j, _N_GRID, is_log=self._is_log(j)))
            if system.unordered[j] and levels[-1].size > n_options:
                _, points, found, _ = self.curves(goal.outcome, [j])[0]
                order = np.lexsort([goal.losses(found.mean), points[:, j] != self._best[j]])
                levels[-1] = points[order[:n_options], j]
        across, up = np.meshgrid(*levels)
        pins: Any = {pair[0]: across.ravel(), pair[1]: up.ravel()}
        points = shifted(np.tile(self._best, (across.size, 1)), pins, system)
        is_allowed = system.meets_rows(points).reshape(across.shape)
        if min(across.shape) < 2 or is_allowed.mean() < 0.1:  # a sum may tie the two together
            return None
        means = predict(self._posterior, points, goal.outcome, self._level).mean
        values = np.where(is_allowed, means.reshape(across.shape), np.nan)
        return Surface(levels, [*map(self._is_log, pair)], values)

    def _is_log(self, j: int) -> bool:
        """Tell whether the model has put a variable on a log scale."""
        model = self._posterior.model(self._problem.outcomes.primary)
        return bool(self._system.log_share[j] and model.input_warp.offsets[j])

    def marginal_gains(self, goal: Goal) -> list[MarginalGain]:
        """Return the marginal gain of each ingredient of the largest capped sum, best first."""
        ingredients = self._ingredients()
        varied = totals_vary(self._posterior, ingredients)
        ranges, best, margins = self._ranges, self._best, []
        # Treat numeric variables as continuous, since rounding would move the others by jumps.
        smooth = replace(ranges, step=ranges.step * ranges.unordered)
        for j in ingredients.tolist():
            ends_of_step = best[j] + _DIFFERENCE * ranges.width[j] * np.array([-1, 1])
            levels = ends_of_step.clip(ranges.lower[j], ranges.upper[j])
            ends = (with_variable_at(best, j, level, smooth) for level in levels)
            before, after = (best if end is None else end for end in ends)
            # Skip a step that moves another ingredient further, as a cardinality constraint may.
            if 0 < abs(after - before)[ingredients].max() <= 1.001 * (after[j] - before[j]):
                low, high = (np.where(np.arange(x.size) == j, x, best) for x in (before, after))
                added = self._slope(goal, low, high, j) if varied else None
                margins.append(MarginalGain(j, self._slope(goal, before, after, j), added))
        return sorted(margins, key=lambda margin: -margin.substituted.mean)

    def _ingredients(self) -> Indices:
        """Return the variables of the longest sum with equal weights and an upper bound."""
        # A negative weight turns the lower end into the cap, as in 10 >= a + b.
        sums = [
            np.flatnonzero(self._system.row(c))
            for c in plain_sums(self._system.constraints)
            if math.isfinite(c.most if min(c.weights.values()) > 0 else c.least)
        ]
        return max(sums, key=len, default=np.empty(0, np.int64))

    def _slope(self, goal: Goal, before: Array, after: Array, j: int) -> Prediction:
        gain = Prediction.of_draws(gains(self._posterior, goal, before, after), self._level)
        return Prediction(*(x / (after[j] - before[j]) for x in gain))


class Validation(NamedTuple):
    """Leave-one-out validation of the readings, less any baseline and without outliers."""

    measured: Array
    predicted: Prediction
    explained: float  # the leave-one-out R squared, on the warped scale

    @property
    def covered(self) -> int:
        _, low, high = self.predicted
        return int(np.sum((low <= self.measured) & (self.measured <= high)))


class BaselineHistory(NamedTuple):
    """One setting's outcome at the time of each reading, which shows the effects of time."""

    rows: list[TrialRecord]
    expected: Array
    measured: Array  # the reading, less what its own setting is thought to have changed


class Diagnosis:
    """Checks of one outcome's model."""

    def __init__(self, posterior: Posterior, outcome: str) -> None:
        self._posterior, self._model = posterior, posterior.model(outcome)
        self._sign = posterior.outcomes.sign(outcome)
        self._has_reading = np.isfinite(posterior.readings(outcome))
        self._is_inlier = ~self._model.outliers

    def baseline_history(self, point: Array) -> BaselineHistory:
        posterior, model, kept = self._posterior, self._model, self._is_inlier
        average = model.surrogate.at_mean_baseline()
        at_point = average.predict(posterior.scaler.transform(point[None]))[0]
        baseline = sum(x.mean(axis=0) for x in model.baselines.values())
        shifts = np.array([baseline, baseline + model.left_out()[0]])
        expected, measured = model.output_warp.inverse(at_point + shifts)
        rows = [posterior.rows[k] for k in np.flatnonzero(self._has_reading)[kept]]
        return BaselineHistory(rows, self._sign * expected[kept], self._sign * measured[kept])

    def validation(self, level: float) -> Validation:
        model, kept = self._model, self._is_inlier
        errors, sds = (x[kept] for x in model.left_out())
        values = (model.output_warp(model.readings.values) - sum(model.causes.values()))[kept]
        predicted = Prediction.in_sign(self._sign, model.central(values - errors, sds, level))
        explained = 1 - np.mean(errors**2) / values.var() if np.ptp(values) else math.nan
        raw = model.readings.values[kept]
        measured = model.output_warp.inverse(values) if model.causes else raw
        return Validation(self._sign * measured, predicted, float(explained))
