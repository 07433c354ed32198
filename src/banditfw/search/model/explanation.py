"""Why a setting is recommended: what holds it there, and how the outcomes change around it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from banditfw._core.types import Array, Indices
from banditfw.search.goals import Goal
from banditfw.search.model.beliefs import Beliefs
from banditfw.search.model.prediction import Prediction, expected_losses, gains, predict
from banditfw.search.model.totals import totals_vary
from banditfw.search.problem import Problem
from banditfw.search.space.branching import nearest_point
from banditfw.search.space.constraints import Comparison, Constraint, Count, Curved, Either
from banditfw.search.space.system import System

MAX_CURVES = 60
_NUDGE = 0.01  # of a range, to either side, over which a slope is taken
N_LEVELS = 13
MAX_OPTIONS = 200


class Curve(NamedTuple):
    variable: int
    points: Array
    prediction: Prediction
    is_log: bool


class Margin(NamedTuple):
    """The gain from one more unit of a variable."""

    variable: int
    moved: Prediction  # if the others make way for it
    added: Prediction | None  # if the total grows


class Explanation:
    def __init__(
        self,
        problem: Problem,
        beliefs: Beliefs,
        best: Array,
        where: Sequence[Constraint],
        level: float,
    ) -> None:
        self._problem, self._beliefs, self._best, self._level = problem, beliefs, best, level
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
        if isinstance(c, Count):
            count = np.count_nonzero(best[np.isin(system.names, c.names)])
            return count == c.most < len(c.names) or count == c.least > 0
        if isinstance(c, Either):
            holding = [way for way in c.alternatives if system.meets(way, best[None])[0]]
            return all(map(self._is_tight, holding))
        if isinstance(c, Curved):
            at, rates = c.function(best[None])[0], system.slopes(c.function, best[None])[0]
            reach = _NUDGE
        elif isinstance(c, Comparison) and c.least < c.most:
            at, rates, reach = system.row(c) @ best, system.row(c), 2e-3 if c.is_strict else 1e-6
        else:
            return False
        steps = abs(rates) * np.maximum(system.step * (1 - 1e-6), reach * system.width)
        return bool(min(at - c.least, c.most - at) < min(steps[steps > 0], default=0))

    def binding_limits(self) -> Iterator[str]:
        """Yield the limits that shut out a setting which the model thinks better in every goal."""
        beliefs = self._beliefs
        tried = beliefs.points[beliefs.told_within(self._region)]
        points = np.vstack([tried, *self._paths.values()])
        losses = expected_losses(beliefs, np.vstack([self._best, points]))
        better = points[(losses[1:] < losses[0]).all(axis=1)]
        for text, outcome, least, most in self._problem.outcomes.limits:
            if len(better) and beliefs.can_predict(outcome):
                expected = predict(beliefs, better, outcome, self._level).mean
                if ((expected < least) | (expected > most)).any():
                    yield text

    def curves(self, outcome: str) -> list[Curve]:
        """The variable that matters most comes first."""
        curves = [
            Curve(j, points, predict(self._beliefs, points, outcome, self._level), self._is_log(j))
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
        pinches = self._beliefs.model(self._problem.outcomes.lead).likeliest.stretch.pinches
        return bool(self._system.log_share[j] and pinches[j])

    def margins(self, goal: Goal) -> list[Margin]:
        """Return one for each variable of the widest plain sum that has a ceiling, best first."""
        shares = self._shares()
        varied = totals_vary(self._beliefs, shares)
        ranges, best, margins = self._system.tightened(), self._best, []
        smooth = replace(ranges, step=ranges.step * ranges.unordered)  # steps would jolt the others
        for j in shares.tolist():
            nudged = best[j] + _NUDGE * ranges.width[j] * np.array([-1, 1])
            levels = nudged.clip(ranges.lower[j], ranges.upper[j])
            ends = (moved(best, j, level, smooth) for level in levels)
            before, after = (best if end is None else end for end in ends)
            # A count of ingredients can make a nudge swap one for another, which is no slope.
            if 0 < abs(after - before)[shares].max() <= 1.001 * (after[j] - before[j]):
                low, high = (np.where(np.arange(x.size) == j, x, best) for x in (before, after))
                added = self._slope(goal, low, high, j) if varied else None
                margins.append(Margin(j, self._slope(goal, before, after, j), added))
        return sorted(margins, key=lambda margin: -margin.moved.mean)

    def _shares(self) -> Indices:
        rows, _, most = self._system.linear
        capped = rows[np.isfinite(most)]
        sums = [
            np.flatnonzero(x) for x in capped if np.ptp(x[x != 0]) == 0 < np.count_nonzero(x) - 1
        ]
        return max(sums, key=len, default=np.empty(0, np.int64))

    def _slope(self, goal: Goal, before: Array, after: Array, j: int) -> Prediction:
        whole = Prediction.of_draws(gains(self._beliefs, goal, before, after), self._level)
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
    pinned, target = system.pinned(j, level), point.copy()
    target[j] = level
    for row, least, most in zip(*system.linear, strict=True):
        if row[j]:
            target = _shared_out(target, row, np.clip(row @ target, least, most), pinned)
    return nearest_point(pinned, target)


def _shared_out(x: Array, row: Array, total: float, system: System) -> Array:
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
