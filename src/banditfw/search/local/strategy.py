"""The local rules as a function of the table."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from banditfw.search.local.engine import Engine, Job, ReadBatch
from banditfw.search.setup import Setup
from banditfw.search.space.parsing import Constraint
from banditfw.search.strategy import ALL_FAILED, Recommendation, Suggestion
from banditfw.search.trials import Slot, TrialRecord, Trials


class LocalStrategy:
    """A batch waits for all of the last, and a discarded trial is asked again."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._running: Engine | None = None

    def suggest(self, table: Trials, n: int, where: Sequence[Constraint]) -> list[Suggestion]:
        engine, rows = self._catch_up(table)
        size = 0 if engine.request is None else len(engine.request.points)
        if rows and _slot(rows[0]).size != size:  # a correction has changed the rule's course
            if table.n_pending:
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

    def recommend(self, table: Trials, where: Sequence[Constraint]) -> Recommendation:
        engine, rows = self._catch_up(table)
        search = engine.search
        failed = {row.point.tobytes() for row in rows if row.status == "failed"}
        for y, value in search.recommendations():
            if (point := engine.point(y)).tobytes() not in failed:
                return Recommendation(point, self._setup.sign * value, search.noise)
        return Recommendation(engine.point(search.best), math.nan, search.noise, ALL_FAILED)

    def ending(self, table: Trials) -> str | None:
        engine, _ = self._catch_up(table)
        return engine.message if engine.request is None and not table.n_pending else None

    def n_batches(self, table: Trials) -> int:
        return self._catch_up(table)[0].n_batches

    def _catch_up(self, table: Trials) -> tuple[Engine, list[TrialRecord]]:
        """Feed the engine each batch that is complete. Return it, and the open batch's trials."""
        engine, self._running = self._running, None  # if this fails, it starts over
        engine, rows = engine or Engine(self._job(table)), []
        for number in range(engine.n_batches, len(table.batches)):
            rows = [row for row in table.batches[number] if row.status != "discarded"]
            size = _slot(table.batches[number][0]).size
            if number + 1 < len(table.batches) or sum(row.was_run for row in rows) == size:
                engine.feed(self._batch(rows))
                rows = []
        self._running = engine
        return engine, rows

    def _job(self, table: Trials) -> Job:
        setup, domain = self._setup, self._setup.layout.convex
        assert domain is not None
        budget = setup.budget - table.n_outside_batches
        return Job(domain, setup.start, budget, setup.max_step, setup.options, setup.entropy)

    def _batch(self, rows: list[TrialRecord]) -> ReadBatch:
        rows = sorted(rows, key=_slot)
        values = self._setup.sign * np.array([row.value for row in rows])
        return ReadBatch(np.array([row.point for row in rows]), values)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_running": None}


def _slot(row: TrialRecord) -> Slot:
    assert row.slot is not None
    return row.slot
