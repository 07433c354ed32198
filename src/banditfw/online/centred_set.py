"""The set as an update rule sees it: centred on 0, in the chart's units, and perhaps shrunk."""

from typing import Any, NamedTuple

import numpy as np

from banditfw._core.jit.marks import inlined, part
from banditfw._core.randomness import RandomStream
from banditfw._core.types import Array, Indices
from banditfw._core.vectors import (
    add,
    combine,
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
    calls: Indices  # of the oracle, in one entry
    # Scratch space.
    target: Array
    direction: Array
    outside: Array
    corner: Array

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

    def step(self, x: Array, target: Array) -> None:
        """Take one Frank-Wolfe step from x, with exact line search, on |x - target|^2 / 2."""
        self.step_unless_close(x, target, 0.0)

    def step_unless_close(self, x: Array, target: Array, tolerance: float) -> bool:
        """Take that step if the duality gap is above the tolerance, and tell whether it was."""
        combine(self.direction, 1.0, x, -1.0, target)
        return self.descend(x, tolerance) > tolerance

    def descend(self, x: Array, tolerance: float) -> float:
        """Do as `step_unless_close`, with x - target already in `direction`. Return the gap."""
        self.lmo(self.direction, self.corner)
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


@inlined
def _approach(x: Array, share: float, vertex: Array) -> None:
    for i in range(x.size):
        x[i] += share * (vertex[i] - x[i])


@inlined
def _multiply(out: Array, x: Array, y: Array) -> None:
    for i in range(out.size):
        out[i] = x[i] * y[i]


@inlined
def _enter(x: Array, center: Array, per_unit: Array, shrink: float) -> None:
    for i in range(x.size):
        x[i] = shrink * (x[i] - center[i]) * per_unit[i]
