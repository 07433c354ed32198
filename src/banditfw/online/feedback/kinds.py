"""The kinds of feedback: where to probe, and how the readings become a gradient."""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple, Protocol

import numpy as np

from banditfw._core import checks
from banditfw._core.jit.marks import part, shared
from banditfw._core.settings import Configured
from banditfw._core.types import Array
from banditfw._core.vectors import add, assign, dot, fill, norm, normalise
from banditfw.online import tuning
from banditfw.sets.geometry import Geometry

MAX_DIM = 10_000  # for forward differences, whose query is a square matrix of this side


class Estimator(Protocol):
    """The numeric side of a kind of feedback, in a geometry's coordinates."""

    @property
    def n_points(self) -> int: ...

    @property
    def n_directions(self) -> int: ...

    @property
    def n_normals(self) -> int:
        """How many of those rows must hold Gaussian numbers before `probe`."""

    def probe(
        self, geometry: Geometry, anchor: Array, radius: float, directions: Array, points: Array
    ) -> None:
        """Turn the Gaussian rows into directions, in place, and write the points to play."""

    def estimate(
        self, geometry: Geometry, radius: float, directions: Array, readings: Array, out: Array
    ) -> float:
        """Write the gradient that the readings suggest, and change nothing else.

        Return a bound on its standard error along any unit vector, which is infinite if the
        directions were not random.
        """

    def remember(self, geometry: Geometry, directions: Array, readings: Array, kept: float) -> None:
        """Take in the round just estimated, of whose gradient the guard has kept this share."""


class Feedback(Configured, ABC):
    """What a learner is told about each loss."""

    _gradients = False
    _noisy = False
    _directions: int | None = 0  # the directions that a round draws; None for a whole basis
    # A fraction of the inner radius, or None for the learner's own.
    _probe_share: float | None = None

    def _configure(self, *, noisy: bool, probe_radius: float | None) -> None:
        if noisy not in (True, False):
            raise TypeError(f"noisy must be True or False, not {noisy!r}")
        self._noisy = bool(noisy)
        if probe_radius is not None:
            self._probe_share = checks.share("probe_radius", probe_radius)

    @abstractmethod
    def _estimator(self, geometry: Geometry, *, centred: bool) -> Estimator:
        """Build the estimator; `centred` lets it subtract the level of earlier values."""


class Gradient(Feedback):
    """A query holds one point, and `tell` takes the gradient there, in the domain's shape.

    Examples:
        >>> learner = bfw.AdaptiveFrankWolfe(bfw.LpBall(2), feedback=bfw.Gradient())
        >>> for _ in range(20):
        ...     learner.tell(learner.ask(), [-3.0, -4.0])
        >>> learner.x
        array([0.6, 0.8])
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
    n_normals: int = 0

    def probe(
        self, geometry: Geometry, anchor: Array, radius: float, directions: Array, points: Array
    ) -> None:
        geometry.chart.place(points[0], anchor, 0.0, anchor)

    def estimate(
        self, geometry: Geometry, radius: float, directions: Array, readings: Array, out: Array
    ) -> float:
        for i in range(out.size):
            out[i] = geometry.chart.unit[i] * readings[i]
        geometry.hull.tangent(out)
        return 0.0

    def remember(self, geometry: Geometry, directions: Array, readings: Array, kept: float) -> None:
        pass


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
        level = np.array([math.nan if centred else 0.0])
        recent = np.full(2, math.nan)
        return OnePointEstimator(level, recent, centred, tuning.ADAPTIVE.baseline_decay)


@part
class OnePointEstimator(NamedTuple):
    level: Array  # a running mean of the earlier values; NaN until there are three
    recent: Array  # the last two values
    centred: bool
    decay: float
    n_points: int = 1
    n_directions: int = 1
    n_normals: int = 1

    def probe(
        self, geometry: Geometry, anchor: Array, radius: float, directions: Array, points: Array
    ) -> None:
        geometry.hull.tangent(directions[0])
        normalise(directions[0])
        geometry.chart.place(points[0], anchor, radius, directions[0])

    def estimate(
        self, geometry: Geometry, radius: float, directions: Array, readings: Array, out: Array
    ) -> float:
        value, level = readings[0], self.level[0]
        slope = 0.0 * value if math.isnan(level) else geometry.dim / radius * (value - level)
        assign(out, slope, directions[0])
        return standard_error(abs(slope), geometry.dim)

    def remember(self, geometry: Geometry, directions: Array, readings: Array, kept: float) -> None:
        """Average medians of three, so that an outlier spoils no round but its own."""
        if not self.centred:
            return
        first, second, value, level = self.recent[0], self.recent[1], readings[0], self.level[0]
        self.recent[0], self.recent[1] = second, value
        if not math.isnan(first):
            median = max(min(first, second), min(max(first, second), value))
            level = median if math.isnan(level) else level
            self.level[0] = level + (1 - self.decay) * (median - level)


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
        return TwoPointEstimator(2 * self._directions, self._directions, self._directions)


@part
class TwoPointEstimator(NamedTuple):
    n_points: int
    n_directions: int
    n_normals: int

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
    ) -> float:
        weight = geometry.dim / (radius * self.n_points)
        assign(out, weight * (readings[0] - readings[1]), directions[0])
        for k in range(1, self.n_directions):
            add(out, weight * (readings[2 * k] - readings[2 * k + 1]), directions[k])
        return standard_error(norm(out), geometry.dim)

    def remember(self, geometry: Geometry, directions: Array, readings: Array, kept: float) -> None:
        pass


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
        return ForwardEstimator(geometry.hull.basis().copy(), self._noisy, geometry.dim + 1)


@part
class ForwardEstimator(NamedTuple):
    axes: Array
    noisy: bool
    n_points: int
    n_directions: int = 0
    n_normals: int = 0

    def probe(
        self, geometry: Geometry, anchor: Array, radius: float, directions: Array, points: Array
    ) -> None:
        geometry.chart.place(points[0], anchor, 0.0, anchor)
        for i in range(len(self.axes)):
            geometry.chart.place(points[i + 1], anchor, radius, self.axes[i])

    def estimate(
        self, geometry: Geometry, radius: float, directions: Array, readings: Array, out: Array
    ) -> float:
        fill(out, 0.0)
        for i in range(len(self.axes)):
            add(out, (readings[i + 1] - readings[0]) / radius, self.axes[i])
        # The error of the first reading is in every difference.
        return norm(out) if self.noisy else 0.0

    def remember(self, geometry: Geometry, directions: Array, readings: Array, kept: float) -> None:
        pass


@shared
def standard_error(length: float, dim: int) -> float:
    """Bound the standard error, along a unit vector, of an estimate from random directions.

    From one direction, the variance is at most 2 |g|^2 and the mean squared length is m |g|^2.
    """
    return length * math.sqrt(2 / max(dim, 1))
