"""What every kind of feedback offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, Protocol

from banditfw._core import checks
from banditfw._core.jit.marks import part
from banditfw._core.settings import Configured
from banditfw._core.types import Array
from banditfw.sets.geometry import Geometry


class Estimator(Protocol):
    """The numeric side of a kind of feedback, in a geometry's coordinates."""

    @property
    def n_points(self) -> int: ...

    @property
    def n_directions(self) -> int:
        """How many rows of Gaussian numbers a round needs."""

    def probe(
        self, geometry: Geometry, anchor: Array, radius: float, directions: Array, points: Array
    ) -> None:
        """Turn the Gaussian rows into directions, in place, and write the points to play."""

    def estimate(
        self, geometry: Geometry, radius: float, directions: Array, readings: Array, out: Array
    ) -> None:
        """Write the gradient that the readings suggest."""


class Probing(NamedTuple):
    """What a learner knows of its feedback."""

    gradients: bool
    noisy: bool
    share: float | None
    n_directions: int | None  # that a round draws; None if it takes all of the set's
    estimator: Callable[..., Estimator]  # the feedback's `_estimator`


class Feedback(Configured, ABC):
    """What a learner is told about each loss."""

    _gradients = False
    _noisy = False
    _directions: int | None = 0
    _probe_share: float | None = None  # of the inner radius; None leaves it to the learner

    def _configure(self, *, noisy: bool, probe_radius: float | None) -> None:
        if noisy not in (True, False):
            raise TypeError(f"noisy must be True or False, not {noisy!r}")
        self._noisy = bool(noisy)
        if probe_radius is not None:
            self._probe_share = checks.share("probe_radius", probe_radius)

    @abstractmethod
    def _estimator(self, geometry: Geometry, *, centred: bool) -> Estimator:
        """Build the estimator; `centred` lets it subtract the level of earlier values."""

    def _probing(self) -> Probing:
        return Probing(
            self._gradients, self._noisy, self._probe_share, self._directions, self._estimator
        )


def probing_of(feedback: Feedback) -> Probing:
    return feedback._probing()  # noqa: SLF001, kept off the public classes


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
