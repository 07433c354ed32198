"""Full information."""

from typing import NamedTuple

from banditfw._core.compiled import part
from banditfw._core.types import Array
from banditfw.feedback.kind import Estimator, Feedback
from banditfw.sets.geometry import Geometry


class Gradient(Feedback):
    """A query holds one point, and `tell` takes the gradient there, in the domain's shape.

    Examples:
        >>> learner = bfw.AdaptiveFrankWolfe(bfw.LpBall(2), feedback=bfw.Gradient())
        >>> learner.tell(learner.ask(), [-3.0, -4.0])
        >>> learner.x
        array([0.3, 0.4])
    """

    _gradients = True
    _probe_share = 0.0

    def __init__(self) -> None:
        self._settings = {}

    def _estimator(self, geometry: Geometry, *, centred: bool) -> Estimator:
        return ExactGradient()


@part
class ExactGradient(NamedTuple):
    n_points: int = 1
    n_directions: int = 0

    def probe(
        self, geometry: Geometry, anchor: Array, radius: float, directions: Array, points: Array
    ) -> None:
        geometry.chart.place(points[0], anchor, 0.0, anchor)

    def estimate(
        self, geometry: Geometry, radius: float, directions: Array, readings: Array, out: Array
    ) -> None:
        for i in range(out.size):
            out[i] = geometry.chart.unit[i] * readings[i]
        geometry.hull.tangent(out)
