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

    def __init__(self, *, probe_radius: float | None = None) -> None:
        self._configure(noisy=True, probe_radius=probe_radius)
        self._settings = {"probe_radius": self._probe_share}

    def _estimator(self, geometry: Geometry, *, centred: bool) -> Estimator:
        return OnePointEstimator(np.array([math.nan if centred else 0.0]), centred)


@part
class OnePointEstimator(NamedTuple):
    level: Array  # a running mean of the earlier values; NaN before the first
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
        level = readings[0] if math.isnan(self.level[0]) else self.level[0]
        slope = geometry.dim / radius * (readings[0] - level)
        assign(out, slope, directions[0])
        if self.centred and math.isfinite(slope):
            self.level[0] = level + (1 - LEVEL_DECAY) * (readings[0] - level)
