"""Sets that a user declares, by a function or a class: an oracle, and whatever else is known."""

import copy
import functools
import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import FunctionType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.types import Array, Shape
from banditfw.sets.domain import TOLERANCE, ConvexSet, bound_violation
from banditfw.sets.geometry import Geometry, enclosed_geometry, make_chart
from banditfw.sets.sizes import checked_radius
from banditfw.sets.spanning import MAX_SIZE, coordinate_ranges, simplex_geometry

_SPOT_CHECKS = 8  # declared radii are held against the oracle in so many directions


class DeclaredDomain(ConvexSet):
    _may_be_curved = True

    @property
    def center(self) -> Array:
        """The point given as `center`, or else one found well inside the set."""
        self._prepare()
        if (given := self._settings["center"]) is not None:
            return given.copy()
        return self._spanning_simplex.corners.mean(axis=0).reshape(self.shape)

    def _declare(self, lmo: Any, shape: Any, center: Any, *known: Any) -> None:
        """Take the arguments of `OracleSet`."""
        inner, outer, curvature, project = known
        shape = checks.dimensions(shape)
        given: dict[str, Any] = {"lmo": lmo, "shape": shape}
        given["center"] = None if center is None else checks.finite_array("center", center, shape)
        for name, radius in (("inner_radius", inner), ("outer_radius", outer)):
            if radius is not None and center is None:
                raise ValueError(f"{name} is measured about a point: give center= too")
            given[name] = None if radius is None else checked_radius(name, radius)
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
        chart = make_chart(self._settings["center"].ravel(), *self._ranges, rescaled=rescaled)
        return enclosed_geometry(chart, None, inner / chart.unit.max())

    @functools.cached_property
    def _ranges(self) -> tuple[Array, Array]:
        """The coordinates' ranges, or in a large set the bounds that its outer radius gives."""
        center = self._settings["center"].ravel()
        inner, outer = self._settings["inner_radius"], self._settings["outer_radius"]
        is_trusted = outer is not None and center.size > MAX_SIZE
        axes = np.linspace(0, center.size - 1, _SPOT_CHECKS if is_trusted else center.size)
        axes = axes.round().astype(int)
        low, high = coordinate_ranges(self._flat_lmo, center.size, axes)
        reaches = np.append(center[axes] - low, high - center[axes])
        if inner > reaches.min() * (1 + TOLERANCE):
            raise ValueError(
                f"a ball of inner_radius {inner:g} about center does not fit in the "
                f"set, which ends {reaches.min():g} from it along one axis"
            )
        if not is_trusted:
            return low, high
        _require_held(outer, reaches.max())
        return center - outer, center + outer

    def _as_saved(self, fingerprint: Array) -> ConvexSet:
        """Before version 11 of the checkpoints, even a large set's ranges were measured."""
        self._prepare()
        size = math.prod(self.shape)
        is_declared = size > MAX_SIZE and self._settings["inner_radius"] is not None
        if not is_declared or np.array_equal(fingerprint[1:], self._ranges):
            return self
        twin = copy.copy(self)
        for name in ("_euclidean", "_rescaled"):
            vars(twin).pop(name, None)
        vars(twin)["_ranges"] = coordinate_ranges(self._flat_lmo, size)
        return twin

    def _within(self, geometry: Geometry, outer: float) -> Geometry:
        chart, center = geometry.chart, self._settings["center"].ravel()
        directions = np.random.default_rng(0).standard_normal((_SPOT_CHECKS, center.size))
        reach = max(
            np.maximum(chart.high - center, center - chart.low).max(),
            *(np.linalg.norm(self._flat_lmo(direction) - center) for direction in directions),
        )
        _require_held(outer, reach)
        declared = outer * chart.per_unit.max() + np.linalg.norm(chart.coordinates(center))
        return geometry._replace(outer_radius=min(geometry.outer_radius, float(declared)))

    def _violation(self, x: Array, tol: float) -> str | None:
        """Check what the oracle shows, but only once it has been asked about the whole set."""
        known = vars(self).get("_rescaled") or vars(self).get("_euclidean")
        if known is None:
            return None
        low = known.chart.low.reshape(self.shape)
        high = known.chart.high.reshape(self.shape)
        slack = max(tol, 1e-6) * max((high - low).max(), abs(high).max())
        y = known.chart.coordinates(x.ravel())
        basis = getattr(known.hull, "rows", None)
        if basis is not None and abs((y - basis.T @ (basis @ y)) * known.chart.unit).max() > slack:
            return "it breaks an equality that all of the oracle's points meet"
        outward = (x.ravel() - known.chart.center) * known.chart.per_unit**2
        beyond = outward @ (x.ravel() - self._flat_lmo(-outward)) > slack * np.linalg.norm(outward)
        complaint = "it lies beyond lmo's points" if beyond else None
        return bound_violation(x, low, high, slack) or complaint


def _require_held(outer: float, reach: float) -> None:
    if reach > outer * (1 + 1e-6):
        raise ValueError(
            f"a ball of outer_radius {outer:g} about center does not hold the set, "
            f"which reaches {reach:g} from it"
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


class OracleSet(DeclaredDomain):
    """The convex hull of everything that `lmo` can return.

    The oracle alone is enough. On first use the set finds each coordinate's range, its affine
    hull, a centre and a ball about it, in at most 5 calls for each coordinate and one more.
    Those radii are cautious, and learners do better with the true ones. Beyond 5,000 coordinates
    a set that is given both radii is not measured, and its coordinates should have like units.

    Args:
        lmo: Takes a direction and returns a point that minimises the inner product with it.
        shape: The shape of a point.
        center: A point of the set, where learners start. The radii are measured about it.
        inner_radius: The radius of a ball that lies in the set. It declares the set
            full-dimensional, and allows wider probes.
        outer_radius: The radius of a ball that holds the set. Step sizes follow it.
        strong_convexity: The set's modulus in the Euclidean norm, for `regret_bound`.
        project: Takes a point and returns the nearest one of the set, for `ProjectedGradient`.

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
        outer_radius: float | None = None,
        strong_convexity: float | None = None,
        project: Callable[[Array], ArrayLike] | None = None,
    ) -> None:
        checks.function("lmo", lmo)
        self._declare(lmo, shape, center, inner_radius, outer_radius, strong_convexity, project)


class _Center:
    """Unlike a property, it gives way to a `center` that the user sets."""

    def __get__(self, instance: Any, owner: type) -> Any:
        return self if instance is None else DeclaredDomain.center.__get__(instance)


class Domain(DeclaredDomain):
    """Subclass it, set `shape` and write `lmo`. The rest is optional.

    The attributes `center`, `inner_radius`, `outer_radius` and `strong_convexity`, and a method
    `project(x)`, mean what they do for `OracleSet`. With a method `contains(x)`, starting points
    and a rule's decisions are checked exactly, and without it roughly.
    All are read once, on first use.

    Examples:
        >>> class Segment(bfw.extend.Domain):
        ...     shape = (2,)
        ...     def lmo(self, direction):
        ...         return np.array([1.0, 2.0]) * (direction @ [1, 2] < 0)
        >>> bfw.minimize(lambda x: (x[0] - 0.25) ** 2, Segment(), seed=0).x.round(4)
        array([0.25, 0.5 ])
    """

    center = _Center()
    """A point well inside the set, where learners start."""

    _counts_in_lmo = True

    def __init_subclass__(cls, **keywords: Any) -> None:
        """Count the calls of a subclass's `lmo`, which a user's rule makes directly."""
        super().__init_subclass__(**keywords)
        if isinstance(lmo := vars(cls).get("lmo"), FunctionType):

            @functools.wraps(lmo)
            def counted(self: Domain, *arguments: Any, **others: Any) -> Any:
                self._n_calls += 1
                return lmo(self, *arguments, **others)

            cls.lmo = counted  # type: ignore[method-assign]

    @abstractmethod
    def lmo(self, direction: ArrayLike) -> Array:
        """Return a point of the set that minimises the inner product with a nonzero direction."""

    def _prepare(self) -> None:
        if "_oracle" in vars(self):
            return
        if not hasattr(self, "shape"):
            raise TypeError(f"{type(self).__name__} needs an attribute shape, such as (3,)")
        gives_center = "center" in vars(self) or not isinstance(type(self).center, _Center)
        names = ("inner_radius", "outer_radius", "strong_convexity", "project")
        optional = (getattr(self, name, None) for name in names)
        self._declare(self.lmo, self.shape, self.center if gives_center else None, *optional)

    def _violation(self, x: Array, tol: float) -> str | None:
        if not hasattr(self, "contains"):
            return super()._violation(x, tol)
        return None if self.contains(x.copy()) else "its contains() is false there"

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"
