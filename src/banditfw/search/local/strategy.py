"""Runs the local rules on the table of trials, whether its readings are new or were stored.

A search follows from its settings, its seed and its readings. So only those are stored, and a
restored search replays them. If a recorded batch is not what the rule would have asked, because a
value was corrected or the rule has changed, the rule starts afresh from that batch.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from banditfw._core.randomness import make_stream
from banditfw._core.types import Array
from banditfw.search.local.schedule import Assumptions, schedule
from banditfw.search.local.search import Readings, Request, Search
from banditfw.search.problem.problem import Problem
from banditfw.search.space.constraints import Constraint
from banditfw.search.strategy import ALL_FAILED, Recommendation, Suggestion
from banditfw.search.trials import Slot, TrialRecord, Trials

_SAME = 1e-9  # in the chart's units, this is shorter than any probe and longer than rounding errors


class Engine:
    """A search under way.

    Attributes:
        request: The points that it waits for, or None once it has ended.
        message: Why it ended.
    """

    def __init__(self, problem: Problem, budget: int) -> None:
        assert problem.layout.convex is not None
        self._problem, self._domain, self._budget = problem, problem.layout.convex, budget
        self._chart = self._domain._rescaled.chart
        self._origin = self._chart.coordinates(problem.start)
        self._spent, self._least = 0, (math.inf, self._origin)
        self.request: Request | None = None
        self.message, self.n_batches = "", 0
        self._begin(self._origin, problem.assumed)

    def point(self, y: Array) -> Array:
        """Leave the chart. The start comes back exactly as it was given."""
        is_start = np.array_equal(y, self._origin)
        return self._problem.start.copy() if is_start else self._chart.point(y)

    def feed(self, batch: Readings) -> None:
        """Go on from a batch, whose points are in the set's own units."""
        points, request = self._chart.coordinates(batch.points), self.request
        self._spent += batch.values.size
        self.n_batches += 1
        if np.isfinite(batch.values).any():
            row = int(np.nanargmin(batch.values))
            self._least = min(self._least, (batch.values[row], points[row]), key=lambda x: x[0])
        if request is not None and self._is_asked(request.points, batch.points):
            self._advance(Readings(request.points, batch.values))
        elif request is not None and request.flexible and len(points) == len(request.points):
            self._advance(Readings(points, batch.values))
        else:
            noise = self.search.noise
            start = self._least[1] if noise == 0 else points.mean(axis=0)
            self._begin(start, self._problem.assumed._replace(noise=noise))

    def _is_asked(self, asked: Array, points: Array) -> bool:
        if asked.shape != points.shape:
            return False
        rounding = 4 * np.spacing(abs(points)) * self._chart.per_unit
        return bool((abs(self._chart.coordinates(points) - asked) <= _SAME + rounding).all())

    def _begin(self, start: Array, assumed: Assumptions) -> None:
        stream, left = make_stream([self._problem.entropy, self._spent]), self._budget - self._spent
        self.search = Search(self._domain, start, left, self._problem.options.max_step, stream)
        self._steps = schedule(self.search, assumed)
        self._advance(None)

    def _advance(self, readings: Readings | None) -> None:
        try:
            self.request = next(self._steps) if readings is None else self._steps.send(readings)
        except StopIteration as stop:
            self.request, self.message = None, stop.value


class LocalStrategy:
    """A new batch waits until the last is complete, and a discarded trial is asked again."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._running: Engine | None = None

    def suggest(self, trials: Trials, n: int, where: Sequence[Constraint]) -> list[Suggestion]:
        engine, rows = self._catch_up(trials)
        size = 0 if engine.request is None else len(engine.request.points)
        if rows and _slot(rows[0]).size != size:  # a correction has changed the rule's course
            if trials.n_pending:
                return []
            engine.feed(self._batch(rows))
            rows = []
        if engine.request is None:
            return []
        points, taken = engine.request.points, {_slot(row).position for row in rows}
        free = [position for position in range(len(points)) if position not in taken]
        return [
            Suggestion(engine.point(points[k]), Slot(engine.n_batches, k, len(points)))
            for k in free[:n]
        ]

    def recommend(self, trials: Trials, where: Sequence[Constraint]) -> Recommendation:
        engine, rows = self._catch_up(trials)
        search = engine.search
        failed = {row.point.tobytes() for row in rows if row.status == "failed"}
        for y, value in search.recommendations():
            if (point := engine.point(y)).tobytes() not in failed:
                return Recommendation(point, self._problem.sign * value, search.noise)
        return Recommendation(engine.point(search.best), math.nan, search.noise, ALL_FAILED)

    def ending(self, trials: Trials) -> str | None:
        engine, _ = self._catch_up(trials)
        return engine.message if engine.request is None and not trials.n_pending else None

    def n_batches(self, trials: Trials) -> int:
        return self._catch_up(trials)[0].n_batches

    def _catch_up(self, trials: Trials) -> tuple[Engine, list[TrialRecord]]:
        """Feed the engine each batch that is complete. Return it, and the open batch's trials."""
        engine, self._running = self._running, None  # if this fails, it starts over
        budget = self._problem.budget - trials.n_outside_batches
        engine, rows = engine or Engine(self._problem, budget), []
        for number in range(engine.n_batches, len(trials.batches)):
            rows = [row for row in trials.batches[number] if row.status != "discarded"]
            size = _slot(trials.batches[number][0]).size
            if number + 1 < len(trials.batches) or sum(row.was_run for row in rows) == size:
                engine.feed(self._batch(rows))
                rows = []
        self._running = engine
        return engine, rows

    def _batch(self, rows: list[TrialRecord]) -> Readings:
        rows = sorted(rows, key=_slot)
        values = self._problem.sign * np.array([row.value for row in rows])
        return Readings(np.array([row.point for row in rows]), values)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_running": None}


def _slot(row: TrialRecord) -> Slot:
    assert row.slot is not None
    return row.slot
