"""One value at the decision, and one along each direction of the set."""

from typing import NamedTuple

from banditfw._core.jit.marks import part
from banditfw._core.types import Array
from banditfw._core.vectors import add, fill
from banditfw.online.feedback.kind import Estimator, Feedback
from banditfw.sets.geometry import Geometry

MAX_DIM = 10_000  # a query is a square matrix of this side


class ForwardDifference(Feedback):
    """m + 1 values a round: g = sum_i (f(x + delta b_i) - f(x))/delta b_i.

    The b_i are an orthonormal basis of the set's m directions, of which there may be 10,000. A
    query's first point is x.

    Args:
        noisy: Whether two readings of one point can differ.
        probe_radius: delta, as a fixed share of the set's inner radius.

    Examples:
        >>> learner = bfw.AdaptiveFrankWolfe(bfw.LpBall(3), feedback=bfw.ForwardDifference())
        >>> learner.ask().points.shape
        (4, 3)
    """

    _directions = None

    def __init__(self, noisy: bool = False, *, probe_radius: float | None = None) -> None:
        self._configure(noisy=noisy, probe_radius=probe_radius)
        self._settings = {"noisy": self._noisy, "probe_radius": self._probe_share}

    def _estimator(self, geometry: Geometry, *, centred: bool) -> Estimator:
        if geometry.dim > MAX_DIM:
            raise ValueError(
                f"ForwardDifference takes up to {MAX_DIM} directions, but the set has "
                f"{geometry.dim}: use TwoPoint()"
            )
        return ForwardEstimator(geometry.hull.basis().copy(), geometry.dim + 1)


@part
class ForwardEstimator(NamedTuple):
    axes: Array
    n_points: int
    n_directions: int = 0

    def probe(
        self, geometry: Geometry, anchor: Array, radius: float, directions: Array, points: Array
    ) -> None:
        geometry.chart.place(points[0], anchor, 0.0, anchor)
        for i in range(len(self.axes)):
            geometry.chart.place(points[i + 1], anchor, radius, self.axes[i])

    def estimate(
        self, geometry: Geometry, radius: float, directions: Array, readings: Array, out: Array
    ) -> None:
        fill(out, 0.0)
        for i in range(len(self.axes)):
            add(out, (readings[i + 1] - readings[0]) / radius, self.axes[i])
