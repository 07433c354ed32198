"""The local rules as a function of the table."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from banditfw.search.local.engine import Engine, Job, ReadBatch
from banditfw.search.problem import Problem
from banditfw.search.space.parsing import Constraint
from banditfw.search.strategy import ALL_FAILED, Recommendation, Suggestion
from banditfw.search.trials import Slot, TrialRecord, Trials


class LocalStrategy:
    """A batch waits for all of the last, and a discarded trial is asked again."""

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
        engine, rows = engine or Engine(self._job(trials)), []
        for number in range(engine.n_batches, len(trials.batches)):
            rows = [row for row in trials.batches[number] if row.status != "discarded"]
            size = _slot(trials.batches[number][0]).size
            if number + 1 < len(trials.batches) or sum(row.was_run for row in rows) == size:
                engine.feed(self._batch(rows))
                rows = []
        self._running = engine
        return engine, rows

    def _job(self, trials: Trials) -> Job:
        problem, domain = self._problem, self._problem.layout.convex
        assert domain is not None
        budget = problem.budget - trials.n_outside_batches
        return Job(
            domain,
            problem.start,
            budget,
            problem.options.max_step,
            problem.assumed,
            problem.entropy,
        )

    def _batch(self, rows: list[TrialRecord]) -> ReadBatch:
        rows = sorted(rows, key=_slot)
        values = self._problem.sign * np.array([row.value for row in rows])
        return ReadBatch(np.array([row.point for row in rows]), values)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_running": None}


def _slot(row: TrialRecord) -> Slot:
    assert row.slot is not None
    return row.slot
