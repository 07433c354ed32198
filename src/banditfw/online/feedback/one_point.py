"""One value a round."""

import math
from typing import NamedTuple

import numpy as np

from banditfw._core.jit.marks import part
from banditfw._core.types import Array
from banditfw._core.vectors import assign, normalise
from banditfw.online.feedback.kind import Estimator, Feedback
from banditfw.sets.geometry import Geometry

LEVEL_DECAY = 0.9


class OnePoint(Feedback):
    """One value a round: g = (m/delta) f(x + delta u) u, with u uniform on the unit sphere.

    The estimate varies widely, so this feedback always counts as noisy. Use it only where a loss
    cannot be read twice.

    Args:
        probe_radius: delta, as a fixed share of the set's inner radius.

    Examples:
        >>> learner = bfw.AdaptiveFrankWolfe(bfw.Simplex(3), feedback=bfw.OnePoint())
        >>> learner.ask().points.shape
        (1, 3)
    """

    _directions = 1

    def __init__(self, *, probe_radius: float | None = None) -> None:
        self._configure(noisy=True, probe_radius=probe_radius)
        self._settings = {"probe_radius": self._probe_share}

    def _estimator(self, geometry: Geometry, *, centred: bool) -> Estimator:
        return OnePointEstimator(
            np.array([math.nan if centred else 0.0]), np.full(2, math.nan), centred
        )


@part
class OnePointEstimator(NamedTuple):
    level: Array  # a running mean of the earlier values; NaN until there are three
    recent: Array  # the last two values
    centred: bool
    n_points: int = 1
    n_directions: int = 1

    def probe(
        self, geometry: Geometry, anchor: Array, radius: float, directions: Array, points: Array
    ) -> None:
        geometry.hull.tangent(directions[0])
        normalise(directions[0])
        geometry.chart.place(points[0], anchor, radius, directions[0])

    def estimate(
        self, geometry: Geometry, radius: float, directions: Array, readings: Array, out: Array
    ) -> None:
        value, level = readings[0], self.level[0]
        slope = 0.0 * value if math.isnan(level) else geometry.dim / radius * (value - level)
        assign(out, slope, directions[0])
        if self.centred and math.isfinite(slope):
            self.follow_level(value)

    def follow_level(self, value: float) -> None:
        """Average medians of three, so that a wild value spoils no round but its own."""
        first, second, level = self.recent[0], self.recent[1], self.level[0]
        self.recent[0], self.recent[1] = second, value
        if not math.isnan(first):
            median = max(min(first, second), min(max(first, second), value))
            level = median if math.isnan(level) else level
            self.level[0] = level + (1 - LEVEL_DECAY) * (median - level)
