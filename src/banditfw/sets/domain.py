"""What every feasible set offers."""

import math
from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.alignment import Axis, labels_of, matched
from banditfw._core.jit.marks import Kernel, is_numeric
from banditfw._core.settings import Configured
from banditfw._core.types import Array, Shape
from banditfw._core.vectors import dot
from banditfw.sets.geometry import Geometry
from banditfw.sets.spanning import SpanningSimplex, spanning_simplex

if TYPE_CHECKING:
    from banditfw.sets.factored.base import FactoredSet

TOLERANCE = 1e-9


class Oracle(Protocol):
    """The numeric side of a set, on flat arrays: a compiled part, or any Python object."""

    def vertex(self, direction: Array, out: Array) -> None:
        """Write the point that minimises the inner product with the direction."""


class Projector(Protocol):
    def project(self, x: Array) -> None:
        """Move x, in place, to the nearest point of the set."""


class Constraints(NamedTuple):
    """A_ub x <= b_ub, A_eq x = b_eq and lower <= x <= upper."""

    A_ub: Array
    b_ub: Array
    A_eq: Array
    b_eq: Array
    lower: Array
    upper: Array


class ConvexSet(Configured, ABC):
    """A compact convex set, known through its linear minimisation oracle."""

    shape: Shape
    """The shape of a point."""

    _oracle: Oracle
    _fine_oracle: Oracle | None = None  # for offline solvers, where `_oracle` is approximate
    _projector: Projector | None = None
    _constraints: Constraints | None = None  # where the set was given by linear ones
    _has_only_bounds = False  # whether bounds on coordinates are its only inequalities
    _takes_negative_costs = True  # whether the oracle takes directions of any sign
    _may_be_curved = False  # matters only where the oracle measures the set
    _factored: "FactoredSet | None" = None  # where its points are thin factors
    _n_calls = 0  # of the oracle, from Python
    _counts_in_lmo = False  # whether all those calls end in a public `lmo` that counts them
    _labels: Axis = None  # of the coordinates, where its bounds had any
    _strong_convexity = 0.0  # in the Euclidean norm

    @property
    def center(self) -> Array:
        """A point well inside the set, where learners start."""
        self._prepare()
        return self._euclidean.chart.center.reshape(self.shape).copy()

    def lmo(self, direction: ArrayLike) -> Array:
        """Return the point of the set that minimises the inner product with `direction`."""
        return self._consult(self._vertex, direction)

    def decompose(self, x: ArrayLike) -> tuple[Array, Array]:
        """Return points of the oracle, along the first axis, and weights that mix them into `x`.

        On a polytope they are vertices, at most one more than there are coordinates. So a vertex
        drawn with these weights has the mean `x`.

        Raises:
            ValueError: `x` lies outside the set.
        """
        from banditfw.sets import decomposition  # SciPy's optimisers load slowly

        self._prepare()
        point = checks.finite_array("x", self._in_order("x", x), self.shape)
        chart = self._rescaled.chart
        if violation := self._violation(point, TOLERANCE):
            raise ValueError(f"x lies outside the {type(self).__name__}: {violation}")
        flat = point.ravel()
        if self._has_only_bounds:
            least = -math.inf if self._takes_negative_costs else 0.0
            vertices, weights = decomposition.peel(
                lambda direction: self._flat_lmo(direction.clip(least)), flat, chart.low, chart.high
            )
        else:
            vertices, weights = decomposition.nearest_in_hull(self._flat_lmo, flat, chart)
        miss = abs(weights @ vertices - flat)
        if (miss > 1e-6 * (chart.high - chart.low) + 1e-8 * abs(vertices).max()).any():
            raise ValueError(
                f"x lies outside the {type(self).__name__}, or on a curved edge of it: the "
                f"nearest mixture that was found misses it by {miss.max():.3g}"
            )
        return vertices.reshape(-1, *self.shape), weights

    def _in_order(self, name: str, point: Any) -> Any:
        if self._labels is None:
            return point
        return matched(name, point, self._labels, f"the {type(self).__name__}")

    def _consult(self, oracle: Kernel, direction: ArrayLike) -> Array:
        array = checks.numbers("direction", self._in_order("direction", direction), self.shape)
        flat, out = array.ravel(), np.empty(array.size)
        self._n_calls += not self._counts_in_lmo
        if not oracle.call(flat, False, out):
            checks.require_finite("direction", array)
            oracle.call(flat / (abs(flat).max() or 1.0), True, out)
        return out.reshape(self.shape)

    @abstractmethod
    def _measure(self, *, rescaled: bool) -> Geometry:
        """Describe the set in its own units, or in units where all ranges are alike."""

    @abstractmethod
    def _violation(self, x: Array, tol: float) -> str | None:
        """Say which constraint a point of the right shape is known to break."""

    def _evident_violation(self, x: Array) -> str | None:
        """Say the same as far as a test can tell that is quick enough for every round."""
        return self._violation(x, TOLERANCE)

    @cached_property
    def _euclidean(self) -> Geometry:
        return self._measure(rescaled=False)

    @cached_property
    def _rescaled(self) -> Geometry:
        return self._measure(rescaled=True)

    @cached_property
    def _spanning_simplex(self) -> SpanningSimplex:
        """A simplex of vertices, which measures a set whose shape has no closed form."""
        size = math.prod(self.shape)
        return spanning_simplex(self._flat_lmo, size, is_curved=self._may_be_curved)

    @cached_property
    def _vertex(self) -> Kernel:
        return _guarded(self._oracle)

    @cached_property
    def _fine_vertex(self) -> Kernel:
        return _guarded(self._fine_oracle or self._oracle)

    def _flat_lmo(self, direction: Array) -> Array:
        """Return the best point to full precision, for offline solvers."""
        return self._consult(self._fine_vertex, direction.reshape(self.shape)).ravel()

    def _require_any_direction(self, user: str) -> None:
        if not self._takes_negative_costs:
            raise ValueError(
                f"{user} needs routes at negative costs, which a graph with cycles cannot give: "
                "use LinearBandit, or minimize with jac=, or keep only edges that form no cycle"
            )

    def _require_dense(self, user: str) -> None:
        if self._factored is not None:
            raise ValueError(
                f"{user} needs a set whose points are arrays, so drop factored=True; or else use "
                "AdaptiveFrankWolfe, OnlineFrankWolfe or StronglyConvexFrankWolfe"
            )

    def _flat_violation(self, point: Any, *, quickly: bool = False) -> str | None:
        """Say which constraint a point is known to break. A quick test may miss a slight breach."""
        if self._factored is not None:
            return self._factored.violation(point, TOLERANCE)
        shaped = point.reshape(self.shape)
        if quickly:
            return self._evident_violation(shaped)
        return self._violation(shaped, TOLERANCE)

    def _require_inside(self, name: str, point: Any, *, quickly: bool = False) -> None:
        if violation := self._flat_violation(point, quickly=quickly):
            raise ValueError(f"{name} lies outside the {type(self).__name__}: {violation}")

    def _nearest(self, point: Array) -> Array:
        """Return the set's nearest point to a flat one."""
        if self._projector is None:
            from banditfw.sets import decomposition  # SciPy's optimisers load slowly

            euclidean = self._euclidean.chart
            vertices, weights = decomposition.nearest_in_hull(self._flat_lmo, point, euclidean)
            return (weights @ vertices).clip(euclidean.low, euclidean.high)
        near = point.copy()
        self._projector.project(near)
        return near

    def _flat_contains(self, point: Array) -> bool | None:
        """Return None where only the oracle can tell."""
        test = getattr(self, "contains", None)
        return None if test is None else bool(test(point.reshape(self.shape).copy()))

    def _fingerprint(self) -> Array:
        """Return what fixes the learners' coordinates, for a stored file to know the set by."""
        if (region := self._factored) is not None:
            return np.array([*region.shape, region.outer_radius])
        chart = self._rescaled.chart
        return np.array([chart.center, chart.low, chart.high])

    def _as_saved(self, fingerprint: Array) -> "ConvexSet":
        """Return the set, measured in the way that it was for a stored file."""
        return self

    def _require_fingerprint(self, saved: Array) -> None:
        own = self._fingerprint()
        is_any_route = not self._takes_negative_costs and own.shape == saved.shape
        if is_any_route and self._flat_contains(saved[0]):
            # Which shortest route is the centre depends on how SciPy's version breaks ties.
            self._rescaled.chart.center[:] = own[0] = saved[0]
        if own.shape != saved.shape or abs(own - saved).max() > 1e-7 * abs(saved).max():
            raise ValueError("the domain differs from the one that it was saved with")

    def _on_factors(self, max_rank: int | None = None) -> "FactoredSet | None":
        """Return the set's factored form, if it has one, whatever form its own points have."""
        return None

    def _prepare(self) -> None:
        """Finish what a user's subclass may have left undone in its constructor."""


class ExplicitDomain(ConvexSet):
    """A set whose constraints are known, so that it can test a point."""

    def contains(self, x: ArrayLike, tol: float = TOLERANCE) -> bool:
        """Tell whether `x` lies in the set, to a tolerance relative to the set's size."""
        point = checks.numbers("x", self._in_order("x", x), self.shape)
        tol = checks.non_negative("tol", tol)
        return bool(np.isfinite(point).all()) and self._violation(point, tol) is None


def _guarded(oracle: Oracle) -> Kernel:
    return Kernel(_vertex if is_numeric(oracle) else _python_vertex, oracle)


def _vertex(oracle: Oracle, direction: Array, is_scaled: bool, out: Array) -> bool:
    """Call the oracle, unless the direction is so long or short that its powers could overflow."""
    usable = is_scaled or 1e-60 < dot(direction, direction) < 1e60
    if usable:
        oracle.vertex(direction, out)
    return usable


def _python_vertex(oracle: Oracle, direction: Array, is_scaled: bool, out: Array) -> bool:
    """Do the same without `dot`, which would wait for numba on a long direction."""
    usable = is_scaled or bool(1e-30 < abs(direction).max() < 1e30)
    if usable:
        oracle.vertex(direction, out)
    return usable


def checked_set(domain: Any) -> ConvexSet:
    checks.instance("domain", domain, ConvexSet, "a set such as Simplex(3)")
    domain._prepare()
    return domain


def bound_violation(x: Array, low: Array, high: Array, slack: Array | float) -> str | None:
    """Name the first coordinate that is out of its bounds by more than the slack."""
    slack = slack + 4 * np.spacing(abs(x))
    for side, bound, broken in (
        ("below its lower", low, x < low - slack),
        ("above its upper", high, x > high + slack),
    ):
        if broken.any():
            index = np.unravel_index(broken.argmax(), x.shape)
            name = checks.entry("x", index)
            return f"{name} = {x[index]:.12g} is {side} bound {bound[index]:.12g}"
    return None


def with_labels(bound: Array, labels: Axis) -> Any:
    """Return a bound as the settings keep it, so that a saved set still knows its labels."""
    if not isinstance(labels, list) or bound.ndim == 0:
        return bound
    is_storable = all(isinstance(x, str | int) for x in labels) and len(set(labels)) == len(bound)
    return dict(zip(labels, bound.tolist(), strict=True)) if is_storable else bound


def check_order(lower: Array, upper: Array) -> None:
    if (lower > upper).any():
        index = np.unravel_index((lower > upper).argmax(), lower.shape)
        raise ValueError(
            f"the set is empty: {checks.entry('lower', index)} = {lower[index]:g} is above "
            f"{checks.entry('upper', index)} = {upper[index]:g}"
        )


class PointReader:
    """Reads users' points as flat arrays, matched by label and allowing for rounding."""

    def __init__(self, domain: ConvexSet) -> None:
        self.domain, self.labels = checked_set(domain), domain._labels

    def in_order(self, name: str, given: Any, *, axis: str = "index") -> Any:
        """Match input to the set's labels. A set without any takes the order of the first seen."""
        own = labels_of(given, axis=axis)
        if self.labels is None and isinstance(own, list) and (len(own),) == self.domain.shape:
            self.labels = own
        if self.domain._labels is None and set(own or ()) != set(self.labels or ()):
            return given
        return matched(name, given, self.labels, f"the {type(self.domain).__name__}", axis=axis)

    def point(self, name: str, given: Any) -> Array:
        """Read a point, feasible or not."""
        return checks.finite_array(name, self.in_order(name, given), self.domain.shape).ravel()

    def start(self, x0: Any) -> Array:
        """Return the centre, or `x0` once it is checked. If off by rounding, it is moved in."""
        if x0 is None and isinstance(self.domain, ExplicitDomain):
            return self.domain.center.ravel()
        name = "center" if x0 is None else "x0"
        point = self.point(name, self.domain.center if x0 is None else x0)
        if not self.domain._flat_violation(point):
            return point
        if self.domain._takes_negative_costs:
            chart, near = self.domain._rescaled.chart, self.domain._nearest(point)
            rounding = checks.rounding_error(point, chart.high - chart.low) + 1e-12 * abs(point)
            if (abs(near - point) <= rounding).all():
                point = near
        self.domain._require_inside(name, point)
        return point
