"""A set given by a user's own oracle."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.types import Array, Shape
from banditfw.sets.domain import TOLERANCE, Domain, bound_violation
from banditfw.sets.geometry import Geometry, make_chart
from banditfw.sets.survey import (
    coordinate_ranges,
    enclosed_geometry,
    simplex_geometry,
)


class OracleSet(Domain):
    """The convex hull of everything that `lmo` can return.

    The oracle alone is enough. On first use the set finds each coordinate's range, its affine
    hull, a centre and a ball about it, in at most 4 calls for each coordinate and one more.

    Args:
        lmo: Takes a direction and returns a point that minimises the inner product with it.
        shape: The shape of a point.
        center: A point of the set, where learners start.
        inner_radius: The radius of a ball about `center` that lies in the set. It declares the
            set full-dimensional, and allows wider probes than the ball that would be found.

    Examples:
        >>> def two_cheapest(prices):
        ...     return np.argsort(np.argsort(prices)) < 2
        >>> bfw.OracleSet(two_cheapest, 4).lmo([4, 1, 3, 2])
        array([0., 1., 0., 1.])
    """

    def __init__(
        self,
        lmo: Callable[[Array], ArrayLike],
        shape: int | Sequence[int],
        *,
        center: ArrayLike | None = None,
        inner_radius: float | None = None,
    ) -> None:
        checks.function("lmo", lmo)
        self.shape = checks.dimensions(shape)
        self._center = None if center is None else checks.finite_array("center", center, self.shape)
        if inner_radius is not None:
            inner_radius = checks.positive("inner_radius", inner_radius)
            if center is None:
                raise ValueError("inner_radius is measured about a point: give center= too")
        self._inner_radius = inner_radius
        self._settings = {
            "lmo": lmo,
            "shape": self.shape,
            "center": self._center,
            "inner_radius": inner_radius,
        }
        self._oracle = UserOracle(lmo, self.shape)

    @property
    def center(self) -> Array:
        """The point given as `center`, or else one found well inside the set."""
        return super().center if self._center is None else self._center.copy()

    def _measure(self, *, rescaled: bool) -> Geometry:
        if self._inner_radius is None:
            return simplex_geometry(self._survey, rescaled=rescaled)
        center = self.center.ravel()
        low, high = coordinate_ranges(self._flat_lmo, center.size)
        room = min((center - low).min(), (high - center).min())
        if self._inner_radius > room * (1 + TOLERANCE):
            raise ValueError(
                f"a ball of inner_radius {self._inner_radius:g} about center does not fit in the "
                f"set, which ends {room:g} from it along one axis"
            )
        chart = make_chart(center, low, high, rescaled=rescaled)
        return enclosed_geometry(chart, None, self._inner_radius / chart.unit.max())

    def _violation(self, x: Array, tol: float) -> str | None:
        """Check the ranges and the hull, but only where the oracle was already asked for them."""
        known = vars(self).get("_rescaled") or vars(self).get("_euclidean")
        if known is None:
            return None
        low, high = known.chart.low.reshape(self.shape), known.chart.high.reshape(self.shape)
        slack = max(tol, 1e-6) * max((high - low).max(), abs(high).max())
        y, basis = known.chart.coordinates(x.ravel()), getattr(known.hull, "rows", None)
        if basis is not None and abs((y - basis.T @ (basis @ y)) * known.chart.unit).max() > slack:
            return "it breaks an equality that all of the oracle's points meet"
        return bound_violation(x, low, high, slack)


@dataclass(frozen=True)
class UserOracle:
    lmo: Callable[[Array], ArrayLike]
    shape: Shape

    def vertex(self, direction: Array, out: Array) -> None:
        # Any point answers a zero direction, and many oracles would divide by its length.
        answer = self.lmo(direction.reshape(self.shape) + (not direction.any()))
        out[:] = checks.finite_array("the point from lmo", answer, self.shape).ravel()
