"""A set that a user declares: an oracle, and whatever else is known of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.types import Array, Shape
from banditfw.sets.domain import TOLERANCE, ConvexSet, bound_violation
from banditfw.sets.geometry import Geometry, make_chart
from banditfw.sets.spanning import coordinate_ranges, enclosed_geometry, simplex_geometry


class DeclaredDomain(ConvexSet):
    _may_be_curved = True

    def _declare(self, lmo: Any, shape: Any, center: Any, *known: Any) -> None:
        """Take the arguments of `OracleSet`."""
        inner, outer, curvature, project = known
        shape = checks.dimensions(shape)
        given: dict[str, Any] = {"lmo": lmo, "shape": shape}
        given["center"] = None if center is None else checks.finite_array("center", center, shape)
        for name, radius in (("inner_radius", inner), ("outer_radius", outer)):
            if radius is not None and center is None:
                raise ValueError(f"{name} is measured about a point: give center= too")
            given[name] = None if radius is None else checks.positive(name, radius)
        if curvature is not None:
            curvature = checks.non_negative("strong_convexity", curvature)
        if project is not None:
            checks.function("project", project)
        vars(self).update(  # a user's class may be frozen
            shape=shape,
            _settings=given | {"strong_convexity": curvature, "project": project},
            _oracle=UserOracle(lmo, shape),
            _projector=project and UserProjection(project, shape),
            _strong_convexity=curvature or 0.0,
        )

    def _measure(self, *, rescaled: bool) -> Geometry:
        if self._settings["inner_radius"] is None:
            geometry = simplex_geometry(self._spanning_simplex, rescaled=rescaled)
        else:
            geometry = self._about_center(self._settings["inner_radius"], rescaled=rescaled)
        if self._settings["outer_radius"] is None or geometry.dim == 0:
            return geometry
        return self._within(geometry, self._settings["outer_radius"])

    def _about_center(self, inner: float, *, rescaled: bool) -> Geometry:
        center = self._settings["center"].ravel()
        low, high = coordinate_ranges(self._flat_lmo, center.size)
        room = min((center - low).min(), (high - center).min())
        if inner > room * (1 + TOLERANCE):
            raise ValueError(
                f"a ball of inner_radius {inner:g} about center does not fit in the "
                f"set, which ends {room:g} from it along one axis"
            )
        chart = make_chart(center, low, high, rescaled=rescaled)
        return enclosed_geometry(chart, None, inner / chart.unit.max())

    def _within(self, geometry: Geometry, outer: float) -> Geometry:
        chart, center = geometry.chart, self._settings["center"].ravel()
        directions = np.random.default_rng(0).standard_normal((8, center.size))
        reach = max(
            np.maximum(chart.high - center, center - chart.low).max(),
            *(np.linalg.norm(self._flat_lmo(direction) - center) for direction in directions),
        )
        if reach > outer * (1 + 1e-6):
            raise ValueError(
                f"a ball of outer_radius {outer:g} about center does not hold the set, "
                f"which reaches {reach:g} from it"
            )
        declared = outer * chart.per_unit.max() + np.linalg.norm(chart.coordinates(center))
        return geometry._replace(outer_radius=min(geometry.outer_radius, float(declared)))

    def _violation(self, x: Array, tol: float) -> str | None:
        """Check what the oracle shows, but only once it has been asked about the whole set."""
        known = vars(self).get("_rescaled") or vars(self).get("_euclidean")
        if known is None:
            return None
        low, high = known.chart.low.reshape(self.shape), known.chart.high.reshape(self.shape)
        slack = max(tol, 1e-6) * max((high - low).max(), abs(high).max())
        y, basis = known.chart.coordinates(x.ravel()), getattr(known.hull, "rows", None)
        if basis is not None and abs((y - basis.T @ (basis @ y)) * known.chart.unit).max() > slack:
            return "it breaks an equality that all of the oracle's points meet"
        outward = (x.ravel() - known.chart.center) * known.chart.per_unit**2
        beyond = outward @ (x.ravel() - self._flat_lmo(-outward)) > slack * np.linalg.norm(outward)
        return bound_violation(x, low, high, slack) or (
            "it lies beyond lmo's points" if beyond else None
        )


@dataclass(frozen=True)
class UserOracle:
    lmo: Callable[[Array], ArrayLike]
    shape: Shape

    def vertex(self, direction: Array, out: Array) -> None:
        # Any point answers a zero direction, and many oracles would divide by its length.
        answer = self.lmo(direction.reshape(self.shape) + (not direction.any()))
        out[:] = checks.finite_array("the point from lmo", answer, self.shape).ravel()


@dataclass(frozen=True)
class UserProjection:
    nearest: Callable[[Array], ArrayLike]
    shape: Shape

    def project(self, x: Array) -> None:
        answer = self.nearest(x.reshape(self.shape).copy())
        x[:] = checks.finite_array("the point from project", answer, self.shape).ravel()
