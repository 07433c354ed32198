"""What other packages know of a set. On `ConvexSet` itself, these names would be public."""

from typing import TYPE_CHECKING, Any, cast

import numpy as np

from banditfw._core import checks
from banditfw._core.alignment import Axis, labels_of, matched
from banditfw._core.low_rank import LowRank, from_array
from banditfw._core.types import Array
from banditfw.sets.domain import (
    TOLERANCE,
    Constraints,
    ConvexSet,
    ExplicitDomain,
    Oracle,
    Projector,
)
from banditfw.sets.geometry import Geometry
from banditfw.sets.matrix_sets import MatrixSet
from banditfw.sets.norm_balls import LpBall

if TYPE_CHECKING:
    from banditfw.sets.factored.base import FactoredSet


class SetView:
    """A set on flat points."""

    def __init__(self, domain: ConvexSet) -> None:
        checks.instance("domain", domain, ConvexSet, "a set such as Simplex(3)")
        self.domain = domain
        self.labels: Axis = domain._labels
        domain._prepare()

    def lmo(self, direction: Array) -> Array:
        """Return the best point to full precision, for offline solvers."""
        return self.domain._flat_lmo(direction)

    def vertex(self, direction: Array) -> Array:
        """Return the best point as `ConvexSet.lmo` does."""
        return self.domain._consult(self.domain._vertex, direction).ravel()

    @property
    def oracle(self) -> Oracle:
        return self.domain._oracle

    @property
    def projector(self) -> Projector | None:
        return self.domain._projector

    @property
    def euclidean(self) -> Geometry:
        """The set's geometry in its own units."""
        return self.domain._euclidean

    @property
    def rescaled(self) -> Geometry:
        """The set's geometry in units where all ranges are alike."""
        return self.domain._rescaled

    @property
    def strong_convexity(self) -> float:
        return self.domain._strong_convexity

    @property
    def factored(self) -> "FactoredSet | None":
        return self.domain._factored

    @property
    def on_factors(self) -> "FactoredSet | None":
        """The set's factored form, if it has one, whether or not its own points are factored."""
        domain = self.domain
        return domain._on_factors() if isinstance(domain, MatrixSet) else None

    @property
    def oracle_calls(self) -> int:
        """How often Python has called the oracle."""
        return self.domain._n_calls

    @property
    def takes_negative_costs(self) -> bool:
        return self.domain._takes_negative_costs

    def require_any_direction(self, user: str) -> None:
        if not self.takes_negative_costs:
            raise ValueError(
                f"{user} needs routes at negative costs, which a graph with cycles cannot give: "
                "use LinearBandit, or minimize with jac=, or keep only edges that form no cycle"
            )

    def require_dense(self, user: str) -> None:
        if self.domain._factored is not None:
            raise ValueError(
                f"{user} needs a set whose points are arrays, so drop factored=True; or else use "
                "AdaptiveFrankWolfe, OnlineFrankWolfe or StronglyConvexFrankWolfe"
            )

    @property
    def is_l1_ball(self) -> bool:
        return isinstance(self.domain, LpBall) and self.domain._settings["p"] == 1

    @property
    def constraints(self) -> Constraints | None:
        """The set as it was given, if that was by linear constraints."""
        return self.domain._constraints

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
        if not self.violation(point):
            return point
        if self.takes_negative_costs:
            chart, near = self.rescaled.chart, self._nearest(point)
            rounding = checks.rounding_error(point, chart.high - chart.low) + 1e-12 * abs(point)
            if (abs(near - point) <= rounding).all():
                point = near
        self.require_inside(name, point)
        return point

    def factored_start(self, x0: Any) -> LowRank:
        """Return a factored set's centre, or `x0` once it is checked."""
        if x0 is None:
            return cast(LowRank, self.domain.center)
        point = self.factored_point("x0", x0)
        self.require_inside("x0", point)
        return point

    def factored_point(self, name: str, given: Any) -> LowRank:
        """Read a point of a factored set, feasible or not."""
        if not isinstance(given, LowRank):
            return from_array(checks.finite_array(name, given, self.domain.shape))
        if given.shape != self.domain.shape:
            raise ValueError(f"{name} must have shape {self.domain.shape}, not {given.shape}")
        checks.require_finite(f"the values of {name}", given.values)
        return given

    def _nearest(self, point: Array) -> Array:
        if self.projector is None:
            from banditfw.sets import decomposition  # SciPy's optimisers load slowly

            euclidean = self.euclidean.chart
            vertices, weights = decomposition.nearest_in_hull(self.lmo, point, euclidean)
            return (weights @ vertices).clip(euclidean.low, euclidean.high)
        near = point.copy()
        self.projector.project(near)
        return near

    def violation(self, point: Any, *, quickly: bool = False) -> str | None:
        """Say which constraint a point is known to break. A quick test may miss a slight breach."""
        if self.factored is not None:
            return self.factored.violation(point, TOLERANCE)
        shaped = point.reshape(self.domain.shape)
        if quickly:
            return self.domain._evident_violation(shaped)
        return self.domain._violation(shaped, TOLERANCE)

    def require_inside(self, name: str, point: Any, *, quickly: bool = False) -> None:
        if violation := self.violation(point, quickly=quickly):
            raise ValueError(f"{name} lies outside the {type(self.domain).__name__}: {violation}")

    def contains(self, point: Array) -> bool | None:
        """Return None where only the oracle can tell."""
        test = getattr(self.domain, "contains", None)
        return None if test is None else bool(test(point.reshape(self.domain.shape).copy()))

    def fingerprint(self) -> Array:
        """Return what fixes the learners' coordinates, for a stored file to know the set by."""
        if (region := self.factored) is not None:
            return np.array([*region.shape, region.outer_radius])
        chart = self.rescaled.chart
        return np.array([chart.center, chart.low, chart.high])

    def require_fingerprint(self, saved: Array) -> None:
        own = self.fingerprint()
        is_any_route = not self.takes_negative_costs and own.shape == saved.shape
        if is_any_route and self.contains(saved[0]):
            # Which shortest route is the centre depends on how SciPy's version breaks ties.
            self.rescaled.chart.center[:] = own[0] = saved[0]
        if own.shape != saved.shape or abs(own - saved).max() > 1e-7 * abs(saved).max():
            raise ValueError("the domain differs from the one that it was saved with")
