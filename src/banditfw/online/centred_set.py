"""The set as an update rule sees it: centred on 0, in the chart's units, and perhaps shrunk."""

from typing import Any, NamedTuple

import numpy as np

from banditfw._core.jit.marks import compiled, part
from banditfw._core.randomness import RandomStream
from banditfw._core.types import Array, Indices
from banditfw._core.vectors import (
    add,
    dot_with_difference,
    exact_step,
    normalise,
    scale,
    squared_distance,
)
from banditfw.sets.geometry import Geometry


@part
class CentredSet(NamedTuple):
    oracle: Any  # an Oracle; for projected gradient, a Projector
    geometry: Geometry
    shrink: float  # 1 - delta/r for the paper's K_delta
    calls: Indices  # the number of oracle calls, in an array so that it can change
    # Scratch space.
    mean: Array
    direction: Array
    outside: Array  # the direction in the units of the set itself
    corner: Array  # the oracle's answer

    def lmo(self, direction: Array, out: Array) -> None:
        self.calls[0] += 1
        chart = self.geometry.chart
        if not chart.identity:
            _multiply(self.outside, direction, chart.per_unit)
        self.oracle.vertex(direction if chart.identity else self.outside, out)
        if not chart.identity:
            _enter(out, chart.center, chart.per_unit, self.shrink)
        elif self.shrink != 1:
            scale(out, self.shrink)

    def accumulate(self, total: Array, term: Array) -> None:
        add(total, 1.0, term)

    def set_direction(self, x: Array, a: float, first: Array, b: float, second: Array) -> None:
        """Set `direction` to x - (a first + b second)."""
        _subtract_combination(self.direction, x, a, first, b, second)

    def line_search(self, x: Array, tolerance: float) -> float:
        """Move x towards `corner`, on the quadratic with unit curvature and slope `direction`.

        Return the duality gap before that step. If it is within the tolerance, x stays.
        """
        gap = dot_with_difference(self.direction, x, self.corner)
        if gap > tolerance:
            _approach(x, exact_step(gap, squared_distance(x, self.corner)), self.corner)
        return gap

    def draw_from_ball(self, stream: RandomStream, out: Array) -> None:
        """Write a tangent that is uniform in the unit ball."""
        stream.fill_normal(out)
        self.geometry.hull.tangent(out)
        normalise(out)
        scale(out, stream.uniform() ** (1 / max(self.geometry.dim, 1)))

    def project(self, x: Array) -> None:
        """Move x to the nearest point. The chart must be Euclidean, and the set whole."""
        chart = self.geometry.chart
        self.calls[0] += 1
        add(x, 1.0, chart.center)
        self.oracle.project(x)
        _enter(x, chart.center, chart.per_unit, 1.0)


def make_region(oracle: Any, geometry: Geometry, shrink: float) -> CentredSet:
    size = geometry.chart.center.size
    scratch = (np.zeros(size) for _ in range(4))
    return CentredSet(oracle, geometry, shrink, np.zeros(1, np.int64), *scratch)


@compiled
def _approach(x: Array, share: float, vertex: Array) -> None:
    for i in range(x.size):
        x[i] += share * (vertex[i] - x[i])


@compiled
def _multiply(out: Array, x: Array, y: Array) -> None:
    for i in range(out.size):
        out[i] = x[i] * y[i]


@compiled
def _enter(x: Array, center: Array, per_unit: Array, shrink: float) -> None:
    for i in range(x.size):
        x[i] = shrink * (x[i] - center[i]) * per_unit[i]


@compiled
def _subtract_combination(out: Array, x: Array, a: float, y: Array, b: float, z: Array) -> None:
    for i in range(out.size):
        out[i] = x[i] - (a * y[i] + b * z[i])
