"""Drive the rules with batches of readings, whether they are new or on record.

A search is a function of its settings, its seed and its readings. So only those are ever stored,
and a copy catches up by being fed them again. Recorded batches that it would not have asked for,
because a value was corrected or the rule has changed, make it start afresh from where they lie.
"""

import math
from typing import NamedTuple

import numpy as np

from banditfw._core.randomness import make_stream
from banditfw._core.types import Array
from banditfw.search.local.schedule import Assumptions, schedule
from banditfw.search.local.search import Readings, Request, Search
from banditfw.sets.view import SetView

_SAME = 1e-9  # in the chart's units: under any probe's length, and over rounding


class Job(NamedTuple):
    domain: SetView
    start: Array  # flat
    budget: int
    max_step: float | None
    assumed: Assumptions
    entropy: int


class ReadBatch(NamedTuple):
    points: Array  # flat rows, in the set's own units
    values: Array  # NaN where a trial failed


class Engine:
    """A search under way.

    Attributes:
        request: The points that it waits for, or None once it has ended.
        message: Why it ended.
    """

    def __init__(self, job: Job) -> None:
        self._job, self._chart = job, job.domain.rescaled.chart
        self._origin = self._chart.coordinates(job.start)
        self._spent, self._least = 0, (math.inf, self._origin)
        self.request: Request | None = None
        self.message, self.n_batches = "", 0
        self._begin(self._origin, job.assumed)

    def point(self, y: Array) -> Array:
        """Leave the chart. The start comes back exactly as it was given."""
        return self._job.start.copy() if np.array_equal(y, self._origin) else self._chart.point(y)

    def feed(self, batch: ReadBatch) -> None:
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
            self._begin(start, self._job.assumed._replace(noise=noise))

    def _is_asked(self, asked: Array, points: Array) -> bool:
        if asked.shape != points.shape:
            return False
        rounding = 4 * np.spacing(abs(points)) * self._chart.per_unit
        return bool((abs(self._chart.coordinates(points) - asked) <= _SAME + rounding).all())

    def _begin(self, start: Array, assumed: Assumptions) -> None:
        job = self._job
        stream = make_stream([job.entropy, self._spent])
        self.search = Search(job.domain, start, job.budget - self._spent, job.max_step, stream)
        self._steps = schedule(self.search, assumed)
        self._advance(None)

    def _advance(self, readings: Readings | None) -> None:
        try:
            self.request = next(self._steps) if readings is None else self._steps.send(readings)
        except StopIteration as stop:
            self.request, self.message = None, stop.value
