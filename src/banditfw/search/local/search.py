"""What the rules of one search share: the set, the budget and the recommendation."""

import math
from collections.abc import Generator
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np

from banditfw._core.randomness import RandomStream
from banditfw._core.types import Array
from banditfw.search.penalties import PenaltyScreen
from banditfw.sets.domain import ConvexSet

T = TypeVar("T")


class Request(NamedTuple):
    points: Array  # rows of coordinates
    flexible: bool  # whether the rule could learn from other points instead


class Readings(NamedTuple):
    points: Array
    values: Array  # NaN where a trial failed


Steps: TypeAlias = Generator[Request, Readings, T]


class OutOfBudget(Exception):
    """A rule wants more readings than are left."""


class Search:
    """Works in coordinates y that are 0 at the centre, and in which all free ranges are alike.

    Attributes:
        best: The current recommendation.
        value: Its reading, or NaN if it has none.
        unresponsive: The coordinates along which no probe, however wide, changed the loss.
        penalty_screen: Turns penalties into failures, once the noisy rule has set it.
        noise: The readings' standard deviation, once it is known.
    """

    def __init__(
        self,
        domain: ConvexSet,
        start: Array,
        budget: int,
        max_step: float | None,
        stream: RandomStream,
    ) -> None:
        self.domain, self.stream = domain, stream
        self.chart, self.hull, self.dim, self.inner_radius, _ = domain._rescaled
        self.spans = (self.chart.high - self.chart.low) * self.chart.per_unit
        self.free = self.spans > 0
        self.left, self.max_step = budget, max_step
        self.best, self.value = start, math.nan
        self.noise: float | None = None
        self.last_good: Array | None = None
        self.unresponsive: set[int] = set()
        self.penalty_screen: PenaltyScreen | None = None
        self.n_penalties = 0
        self._failures: set[bytes] = set()
        self.radius = float(np.mean([np.linalg.norm(self.lmo(u)) for u in self.tangents(16)])) or 1

    def lmo(self, direction: Array) -> Array:
        return self.chart.coordinates(self.domain._flat_lmo(direction * self.chart.per_unit))

    def tangents(self, n: int) -> Array:
        """Draw Gaussian directions within the set's hull."""
        directions = np.empty((n, self.spans.size))
        for direction in directions:
            self.stream.fill_normal(direction)
            self.hull.tangent(direction)
        return directions

    def opposite_vertices(self, n: int) -> Array:
        """Return lmo(u) and lmo(-u), in turn, for n random u."""
        return np.array([self.lmo(sign * u) for u in self.tangents(n) for sign in (1, -1)])

    def reach(self, offsets: Array, share: float = 1.0) -> Array:
        """Return how much of each offset stays within this share of `max_step`, as a column."""
        if self.max_step is None:
            return np.ones((*offsets.shape[:-1], 1))
        limit = share * self.max_step * (1 - 1e-9)  # rounding must not pass it either
        longest = abs(offsets[..., self.free] / self.spans[self.free]).max(-1, initial=0)
        return (limit / np.maximum(longest, limit))[..., None]

    def pull(self, points: Array, anchor: Array, share: float = 1.0) -> Array:
        """Move points straight towards an anchor, until they are within the limit."""
        reach = self.reach(points - anchor, share)
        return np.where(reach < 1, anchor + reach * (points - anchor), points)

    def within_set(self, step: Array) -> Array:
        """Return `best` plus as much of a step as the set is known to allow."""
        chart, x = self.chart, self.best
        ends = np.where(step > 0, chart.coordinates(chart.high), chart.coordinates(chart.low))
        moves = abs(step) > 1e-12 * abs(step).max()
        share = min(((ends - x)[moves] / step[moves]).min() * (1 - 1e-9), 1.0)
        if share <= 1e-9:
            return x
        for _ in range(20):
            y = x + share * step
            if np.linalg.norm(y) <= self.inner_radius or self.domain._flat_contains(chart.point(y)):
                return y
            share *= 0.7
        return x

    def read(self, points: Array, *, flexible: bool = False) -> Steps[Readings]:
        """Have points evaluated, once they are pulled within `max_step` of the recommendation."""
        if len(points) > self.left:
            raise OutOfBudget
        readings = yield Request(self.pull(points, self.best), flexible)
        self.left -= len(readings.values)
        if self.penalty_screen is not None:
            screened = self.penalty_screen.screened(*readings)
            self.n_penalties += int(np.isnan(screened).sum() - np.isnan(readings.values).sum())
            readings = readings._replace(values=screened)
        self._failures.update(y.tobytes() for y in readings.points[np.isnan(readings.values)])
        sound = (readings.points[i] for i in np.argsort(readings.values))
        self.last_good = next((y for y in sound if not self.has_failed(y)), self.last_good)
        return readings

    def read_one(self, point: Array) -> Steps[float]:
        return float((yield from self.read(point[None])).values[0])

    @property
    def has_failures(self) -> bool:
        return bool(self._failures)

    def has_failed(self, point: Array) -> bool:
        return point.tobytes() in self._failures

    def recommendations(self) -> list[tuple[Array, float]]:
        """Return the best point and a fallback, each with its reading, unless they have failed."""
        if self.last_good is None:
            return [] if self.has_failures else [(self.best, self.value)]
        both = [(self.best, self.value), (self.last_good, math.nan)]
        return [(point, value) for point, value in both if not self.has_failed(point)]
