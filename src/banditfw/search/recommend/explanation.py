"""Why a setting is recommended, and how well the model behind that fits the readings."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from banditfw._core.types import Array, Indices
from banditfw.search.model.posterior import MIN_ROWS, Posterior
from banditfw.search.model.prediction import (
    Prediction,
    expected_losses,
    gains,
    predict,
    totals_vary,
)
from banditfw.search.problem.goals import Goal
from banditfw.search.problem.problem import Problem
from banditfw.search.space.branching import nearest_point
from banditfw.search.space.constraints import (
    Cardinality,
    Comparison,
    Constraint,
    Disjunction,
    Nonlinear,
)
from banditfw.search.space.system import System
from banditfw.search.trials import TrialRecord

MAX_CURVES = 60
_DIFFERENCE = 0.01  # of a range, to either side: the step of a finite difference
N_LEVELS = 13  # points on the curve of a number
MAX_OPTIONS = 200  # and on that of a choice
_MAX_REFITS = 60  # up to so many rows, the hyperparameters are fitted anew without each one


class Curve(NamedTuple):
    variable: int
    points: Array
    prediction: Prediction
    is_log: bool


class MarginalGain(NamedTuple):
    """The gain from one more unit of a variable."""

    variable: int
    moved: Prediction  # at the same total
    added: Prediction | None  # on top of the total


class Explanation:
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
        self._region = problem.layout.region(where)

    def bounds(self) -> Iterator[tuple[int, str]]:
        """Yield each variable that sits at an end of its range, and which end."""
        system, best = self._system, self._best
        for j in np.flatnonzero(~system.unordered & (system.upper > system.lower)).tolist():
            reach = max(system.slack[j], system.step[j] * (1 - 1e-6), 1e-6 * system.width[j])
            for side, end in (("lower", system.lower[j]), ("upper", system.upper[j])):
                if abs(best[j] - end) < reach:
                    yield j, side

    def tight_constraints(self) -> list[str]:
        """Return the inequalities that leave no room for one more step."""
        return list(dict.fromkeys(c.text for c in self._system.constraints if self._is_tight(c)))

    def _is_tight(self, c: Constraint) -> bool:
        system, best = self._system, self._best
        if isinstance(c, Cardinality):
            count = np.count_nonzero(best[np.isin(system.names, c.names)])
            return count == c.most < len(c.names) or count == c.least > 0
        if isinstance(c, Disjunction):
            holding = [way for way in c.alternatives if system.meets(way, best[None])[0]]
            return all(map(self._is_tight, holding))
        if isinstance(c, Nonlinear):
            at, rates = c.function(best[None])[0], system.slopes(c.function, best[None])[0]
            reach = _DIFFERENCE
        elif isinstance(c, Comparison) and c.least < c.most:
            at, rates, reach = system.row(c) @ best, system.row(c), 2e-3 if c.is_strict else 1e-6
        else:
            return False
        steps = abs(rates) * np.maximum(system.step * (1 - 1e-6), reach * system.width)
        return bool(min(at - c.least, c.most - at) < min(steps[steps > 0], default=0))

    def binding_limits(self) -> Iterator[str]:
        """Yield the limits that shut out a setting which the model thinks better in every goal."""
        posterior = self._posterior
        tried = posterior.points[posterior.told_within(self._region)]
        points = np.vstack([tried, *self._paths.values()])
        losses = expected_losses(posterior, np.vstack([self._best, points]))
        better = points[(losses[1:] < losses[0]).all(axis=1)]
        for text, outcome, least, most in self._problem.outcomes.limits:
            if len(better) and posterior.can_predict(outcome):
                expected = predict(posterior, better, outcome, self._level).mean
                if ((expected < least) | (expected > most)).any():
                    yield text

    def curves(self, outcome: str) -> list[Curve]:
        """The variable that matters most comes first."""
        curves = [
            Curve(
                j, points, predict(self._posterior, points, outcome, self._level), self._is_log(j)
            )
            for j, points in self._paths.items()
        ]
        return sorted(curves, key=lambda curve: -np.ptp(curve.prediction.mean))

    @cached_property
    def _paths(self) -> dict[int, Array]:
        system = self._system.tightened()
        free = np.flatnonzero(system.upper > system.lower)[:MAX_CURVES].tolist()
        paths = {j: path_through(self._best, j, system, is_log=self._is_log(j)) for j in free}
        return {j: points for j, points in paths.items() if len(points) > 1}

    def _is_log(self, j: int) -> bool:
        offsets = self._posterior.model(
            self._problem.outcomes.primary
        ).most_probable.input_warp.offsets
        return bool(self._system.log_share[j] and offsets[j])

    def margins(self, goal: Goal) -> list[MarginalGain]:
        """Return the marginal gain of each ingredient of the largest capped sum, best first."""
        shares = self._shares()
        varied = totals_vary(self._posterior, shares)
        ranges, best, margins = self._system.tightened(), self._best, []
        # Rounding to steps would move the other variables by jumps.
        smooth = replace(ranges, step=ranges.step * ranges.unordered)
        for j in shares.tolist():
            ends_of_step = best[j] + _DIFFERENCE * ranges.width[j] * np.array([-1, 1])
            levels = ends_of_step.clip(ranges.lower[j], ranges.upper[j])
            ends = (moved(best, j, level, smooth) for level in levels)
            before, after = (best if end is None else end for end in ends)
            # Under a cardinality constraint a small step may swap two ingredients, which is no
            # slope.
            if 0 < abs(after - before)[shares].max() <= 1.001 * (after[j] - before[j]):
                low, high = (np.where(np.arange(x.size) == j, x, best) for x in (before, after))
                added = self._slope(goal, low, high, j) if varied else None
                margins.append(MarginalGain(j, self._slope(goal, before, after, j), added))
        return sorted(margins, key=lambda margin: -margin.moved.mean)

    def _shares(self) -> Indices:
        rows, _, most = self._system.linear
        capped = rows[np.isfinite(most)]
        sums = [
            np.flatnonzero(x) for x in capped if np.ptp(x[x != 0]) == 0 < np.count_nonzero(x) - 1
        ]
        return max(sums, key=len, default=np.empty(0, np.int64))

    def _slope(self, goal: Goal, before: Array, after: Array, j: int) -> Prediction:
        whole = Prediction.of_draws(gains(self._posterior, goal, before, after), self._level)
        return Prediction(*(x / (after[j] - before[j]) for x in whole))


def path_through(point: Array, j: int, system: System, *, is_log: bool = False) -> Array:
    """Return feasible points in the order of variable j. The given one is among them."""
    if system.unordered[j]:
        levels = system.levels(j)[:MAX_OPTIONS]
    else:
        targets = np.tile(point, (N_LEVELS, 1))
        spaced = np.geomspace if is_log else np.linspace
        targets[:, j] = spaced(system.lower[j], system.upper[j], N_LEVELS)
        levels = np.unique(system.snapped(targets)[:, j])
    found = (moved(point, j, level, system) for level in levels)
    path = np.vstack([point, *(x for x in found if x is not None)])
    return path[np.unique(path[:, j], return_index=True)[1]]


def moved(point: Array, j: int, level: float, system: System) -> Array | None:
    """Return the nearest feasible point that has variable j at this level."""
    pinned, target = system.pinned(j, level), point.copy()
    target[j] = level
    for row, least, most in zip(*system.linear, strict=True):
        if row[j]:
            target = _rebalanced(target, row, np.clip(row @ target, least, most), pinned)
    return nearest_point(pinned, target)


def _rebalanced(x: Array, row: Array, total: float, system: System) -> Array:
    """Meet a sum by changing its terms in proportion to what each has above its lower bound."""
    for _ in range(np.count_nonzero(row)):
        need = total - row @ x
        way = np.sign(row * need)
        room = np.where(way > 0, system.upper - x, x - system.lower) * abs(way)
        weights = (x - system.lower) * (room > 0)
        weights = weights if weights.any() else room
        if abs(need) <= abs(row) @ system.slack / 10 or not weights.any():
            break
        x = x + way * np.minimum(abs(need) * weights / (abs(row) @ weights), room)
    return x


class Validation(NamedTuple):
    """Leave-one-out validation of the readings, less any baseline and without outliers."""

    measured: Array
    predicted: Prediction
    refitted: bool  # otherwise the hyperparameters were fitted to all readings, which flatters them
    explained: float  # the share of their variance, which is negative where their mean does better

    @property
    def covered(self) -> int:
        _, low, high = self.predicted
        return int(np.sum((low <= self.measured) & (self.measured <= high)))


class BaselineHistory(NamedTuple):
    """What one setting would have given at the time of each reading."""

    rows: list[TrialRecord]
    expected: Array
    measured: Array  # the reading, less what its own setting is thought to have changed


class Diagnosis:
    """Checks of one outcome's model."""

    def __init__(self, posterior: Posterior, outcome: str) -> None:
        self._posterior, self._model = posterior, posterior.model(outcome)
        self._sign, self._read = (
            posterior.outcomes.sign(outcome),
            np.isfinite(posterior.readings(outcome)),
        )
        self._is_regular = ~self._model.most_probable.outliers

    def baseline_history(self, point: Array) -> BaselineHistory:
        posterior, model, kept = self._posterior, self._model, self._is_regular
        average = model.most_probable.at_mean_baseline()
        level = average.predict(posterior.scaler.transform(point[None]))[0]
        own = model.output_warp(model.readings.values) - average.predict(model.readings.points)[0]
        found = model.output_warp.inverse(level + np.array([sum(model.baselines().values()), own]))
        rows = [posterior.rows[k] for k in np.flatnonzero(self._read)[kept]]
        return BaselineHistory(rows, *self._sign * found[:, kept])

    def validation(self, level: float) -> Validation:
        model, kept = self._model, self._is_regular
        refitted = MIN_ROWS < kept.size <= _MAX_REFITS
        errors, sds = (x[kept] for x in model.left_out(refitted=refitted))
        values = (model.output_warp(model.readings.values) - sum(model.causes.values()))[kept]
        predicted = Prediction.in_sign(self._sign, model.central(values - errors, sds, level))
        explained = 1 - np.mean(errors**2) / values.var() if np.ptp(values) else math.nan
        measured = (
            model.output_warp.inverse(values) if model.causes else model.readings.values[kept]
        )
        return Validation(self._sign * measured, predicted, refitted, float(explained))
