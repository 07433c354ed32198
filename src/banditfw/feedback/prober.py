"""The first half of a round: from a decision to points, and from readings to a gradient."""

import math
from typing import NamedTuple

from banditfw._core.compiled import part
from banditfw._core.randomness import RandomStream
from banditfw._core.types import Array
from banditfw._core.vectors import assign, norm
from banditfw.feedback.kind import Estimator
from banditfw.feedback.monitor import ReadingMonitor
from banditfw.sets.geometry import Geometry


@part
class Prober(NamedTuple):
    estimator: Estimator
    geometry: Geometry
    monitor: ReadingMonitor
    stream: RandomStream
    shrink: float  # the decision already lies in the set scaled by this

    def ask(self, x: Array, share: float, directions: Array, anchor: Array, points: Array) -> None:
        """Probe at a share of the inner radius, about x drawn in far enough to make room."""
        for k in range(len(directions)):
            self.stream.fill_normal(directions[k])
        assign(anchor, (1 - share) / self.shrink, x)
        radius = share * self.geometry.inner_radius
        self.estimator.probe(self.geometry, anchor, radius, directions, points)

    def read(self, share: float, directions: Array, readings: Array, gradient: Array) -> bool:
        """Write the gradient estimate, and tell whether it is finite."""
        radius = share * self.geometry.inner_radius
        self.estimator.estimate(self.geometry, radius, directions, readings, gradient)
        usable = math.isfinite(readings[0]) and math.isfinite(norm(gradient))
        if usable:
            self.monitor.record(readings)
        return usable
