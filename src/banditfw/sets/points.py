"""Read the points that users give for a set: by label, and forgiving of rounding."""

from typing import Any

from banditfw._core import checks
from banditfw._core.alignment import labels_of, matched
from banditfw._core.types import Array
from banditfw.sets.domain import (
    ConvexSet,
    ExplicitDomain,
    checked_set,
)


class PointReader:
    """Reads users' points as flat arrays, and remembers the labels of their coordinates."""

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
            chart, near = self.domain._rescaled.chart, self._nearest(point)
            rounding = checks.rounding_error(point, chart.high - chart.low) + 1e-12 * abs(point)
            if (abs(near - point) <= rounding).all():
                point = near
        self.domain._require_inside(name, point)
        return point

    def _nearest(self, point: Array) -> Array:
        if self.domain._projector is None:
            from banditfw.sets import decomposition  # SciPy's optimisers load slowly

            euclidean = self.domain._euclidean.chart
            vertices, weights = decomposition.nearest_in_hull(
                self.domain._flat_lmo, point, euclidean
            )
            return (weights @ vertices).clip(euclidean.low, euclidean.high)
        near = point.copy()
        self.domain._projector.project(near)
        return near
