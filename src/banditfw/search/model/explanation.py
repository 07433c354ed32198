"""Why a setting is recommended: what holds it there, and how the value changes around it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from banditfw._core.types import Array, Indices
from banditfw.search.model.beliefs import Beliefs
from banditfw.search.model.prediction import Prediction, gains, predict
from banditfw.search.model.totals import totals_vary
from banditfw.search.problem import Problem
from banditfw.search.space.parsing import AtMost, Comparison, Constraint
from banditfw.search.space.programmes import nearest_point
from banditfw.search.space.system import System
from banditfw.search.trials import VALUE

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
        system, at, tight = self._system, dict(zip(self._system.names, self._best, strict=True)), []
        for c in system.constraints:
            if isinstance(c, AtMost) and sum(at[name] != 0 for name in c.names) >= c.most:
                tight.append(c.text)
            elif isinstance(c, Comparison) and c.least < c.most:
                total = sum(weight * at[name] for name, weight in c.weights.items())
                steps = np.maximum(system.step * (1 - 1e-6), 1e-6 * system.width)
                step = min(abs(w) * steps[system.place[name]] for name, w in c.weights.items())
                if min(total - c.least, c.most - total) < step:
                    tight.append(c.text)
        return list(dict.fromkeys(tight))

    def binding_limits(self) -> Iterator[str]:
        """Yield the limits that shut out a setting which the model thinks better."""
        beliefs, sign = self._beliefs, self._problem.sign
        tried = beliefs.points[beliefs.told_within(self._region)]
        points = np.vstack([tried, *(curve.points for curve in self.curves)])
        losses = sign * self._predict(np.vstack([self._best, points])).mean
        better = points[losses[1:] < losses[0]]
        for text, outcome, least, most in self._problem.limits:
            if len(better) and beliefs.can_predict(outcome):
                expected = predict(beliefs, better, outcome, self._level).mean
                if ((expected < least) | (expected > most)).any():
                    yield text

    @cached_property
    def curves(self) -> list[Curve]:
        """The variable that matters most comes first."""
        system, curves = self._system.tightened(), []
        pinches = self._beliefs.model().likeliest.stretch.pinches
        for j in np.flatnonzero(system.upper > system.lower)[:MAX_CURVES].tolist():
            is_log = bool(system.log_share[j] and pinches[j])
            if len(points := path_through(self._best, j, system, is_log=is_log)) > 1:
                curves.append(Curve(j, points, self._predict(points), is_log))
        return sorted(curves, key=lambda curve: -np.ptp(curve.prediction.mean))

    def margins(self) -> list[Margin]:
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
                added = self._slope(low, high, j) if varied else None
                margins.append(Margin(j, self._slope(before, after, j), added))
        return sorted(margins, key=lambda margin: -margin.moved.mean)

    def _shares(self) -> Indices:
        rows, _, most = self._system.linear
        capped = rows[np.isfinite(most)]
        sums = [
            np.flatnonzero(x) for x in capped if np.ptp(x[x != 0]) == 0 < np.count_nonzero(x) - 1
        ]
        return max(sums, key=len, default=np.empty(0, np.int64))

    def _slope(self, before: Array, after: Array, j: int) -> Prediction:
        whole = Prediction.of_draws(gains(self._beliefs, before, after), self._level)
        return Prediction(*(x / (after[j] - before[j]) for x in whole))

    def _predict(self, points: Array) -> Prediction:
        return predict(self._beliefs, points, VALUE, self._level)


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
