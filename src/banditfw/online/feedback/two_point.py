"""Pairs of values on either side of the decision."""

from typing import NamedTuple

from banditfw._core import checks
from banditfw._core.jit.marks import part
from banditfw._core.types import Array
from banditfw._core.vectors import add, assign, dot, normalise
from banditfw.online.feedback.kind import Estimator, Feedback
from banditfw.sets.geometry import Geometry


class TwoPoint(Feedback):
    """Two values a round: g = m/(2 delta) (f(x + delta u) - f(x - delta u)) u.

    Args:
        directions: How many orthonormal u to average over. Each costs two values.
        noisy: Whether two readings of one point can differ. Noise needs far wider probes.
        probe_radius: delta, as a fixed share of the set's inner radius.

    Examples:
        >>> learner = bfw.AdaptiveFrankWolfe(bfw.Simplex(5), feedback=bfw.TwoPoint(directions=2))
        >>> learner.ask().points.shape
        (4, 5)
    """

    _directions: int

    def __init__(
        self, directions: int = 1, noisy: bool = False, *, probe_radius: float | None = None
    ) -> None:
        self._directions = checks.count("directions", directions)
        self._configure(noisy=noisy, probe_radius=probe_radius)
        self._settings = {
            "directions": self._directions,
            "noisy": self._noisy,
            "probe_radius": self._probe_share,
        }

    def _estimator(self, geometry: Geometry, *, centred: bool) -> Estimator:
        if self._directions > geometry.dim > 0:
            raise ValueError(
                f"TwoPoint asks for {self._directions} directions, "
                f"but the set has only {geometry.dim}"
            )
        return TwoPointEstimator(2 * self._directions, self._directions)


@part
class TwoPointEstimator(NamedTuple):
    n_points: int
    n_directions: int

    def probe(
        self, geometry: Geometry, anchor: Array, radius: float, directions: Array, points: Array
    ) -> None:
        for k in range(self.n_directions):
            u = directions[k]
            for earlier in range(k):
                add(u, -dot(u, directions[earlier]), directions[earlier])
            geometry.hull.tangent(u)
            normalise(u)
            geometry.chart.place(points[2 * k], anchor, radius, u)
            geometry.chart.place(points[2 * k + 1], anchor, -radius, u)

    def estimate(
        self, geometry: Geometry, radius: float, directions: Array, readings: Array, out: Array
    ) -> None:
        weight = geometry.dim / (radius * self.n_points)
        assign(out, weight * (readings[0] - readings[1]), directions[0])
        for k in range(1, self.n_directions):
            add(out, weight * (readings[2 * k] - readings[2 * k + 1]), directions[k])
