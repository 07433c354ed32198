"""Any bounded set of linear constraints."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike
from scipy.optimize import Bounds, linprog

from banditfw._core import checks
from banditfw._core.alignment import Axis, labels_of, matched
from banditfw._core.types import Array
from banditfw.sets.box import Box
from banditfw.sets.domain import (
    Constraints,
    ConvexSet,
    ExplicitDomain,
    bound_violation,
    check_order,
    with_labels,
)
from banditfw.sets.geometry import Geometry, enclosed_geometry, make_chart
from banditfw.sets.simplex import Simplex
from banditfw.sets.spanning import span

_STRICT = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}


class ConstrainedDomain(ExplicitDomain):
    """Centred at the analytic centre, which does not depend on the coordinates' units."""

    _constraints: Constraints
    _units: Array | float = 1.0  # each coordinate's size, roughly

    @cached_property
    def _faces(self) -> tuple[Array, Array]:
        """Return the inequalities, bounds included, that do not hold with equality throughout."""
        given, axes = self._constraints, np.eye(self.shape[0])
        rows = np.vstack([given.A_ub, axes, -axes])
        limits = np.concatenate([given.b_ub, given.upper, -given.lower])
        low, high, corners = self._spanning_simplex
        extent = abs(rows) @ (high - low)
        varies = (np.ptp(corners @ rows.T, axis=0) > 1e-9 * extent) & (extent > 0)
        return rows[varies & np.isfinite(limits)], limits[varies & np.isfinite(limits)]

    @cached_property
    def _analytic_center(self) -> Array:
        """Maximise the product of the slacks by damped Newton steps, which never leave the set."""
        (rows, limits), corners = self._faces, self._spanning_simplex.corners
        x, edges = corners.mean(axis=0), (corners[1:] - corners[0]).T
        if not edges.size:  # the set is a single point
            return x
        for _ in range(200):
            scaled = rows @ edges / (limits - rows @ x)[:, None]
            step = np.linalg.lstsq(scaled, -np.ones(len(rows)))[0]
            decrement = np.linalg.norm(scaled @ step)
            x = x + edges @ step / (1 + decrement)
            if decrement < 1e-10:
                break
        return x

    def _measure(self, *, rescaled: bool) -> Geometry:
        low, high, corners = self._spanning_simplex
        chart = make_chart(self._analytic_center, low, high, rescaled=rescaled)
        (rows, limits), (basis, _) = self._faces, span(chart, corners)
        steepness = np.linalg.norm(rows * chart.unit @ basis.T, axis=1)
        inner = ((limits - rows @ chart.center) / steepness).min(initial=math.inf)
        return enclosed_geometry(chart, basis, inner)

    def _violation(self, x: Array, tol: float) -> str | None:
        given = self._constraints
        slack = max(tol, 1e-15) * self._magnitude * self._units
        for name, rows, excess in (
            ("inequality", given.A_ub, given.A_ub @ x - given.b_ub),
            ("equality", given.A_eq, abs(given.A_eq @ x - given.b_eq)),
        ):
            broken = excess > abs(rows) @ (slack + 4 * np.spacing(abs(x)))
            if broken.any():
                return f"it breaks {name} {broken.argmax()} by {excess[broken.argmax()]:.3g}"
        return bound_violation(x, given.lower, given.upper, slack)

    @cached_property
    def _magnitude(self) -> float:
        """The set's size, from two vertices, so that testing a point does not measure the set."""
        direction = np.sin(np.arange(1.0, self.shape[0] + 1)) / self._units
        return float(max(abs(self.lmo(side * direction) / self._units).max() for side in (1, -1)))


class Polytope(ConstrainedDomain):
    """The points with A_ub x <= b_ub, A_eq x = b_eq and x within bounds, as in SciPy's `linprog`.

    The oracle solves a linear programme with HiGHS, which takes milliseconds. Prefer `Simplex` or
    `Box` where one fits. An empty or unbounded set is refused.

    Args:
        A_ub: The inequalities' rows.
        b_ub: Their limits.
        A_eq: The equalities' rows.
        b_eq: Their values.
        bounds: A (low, high) pair for all coordinates, or one for each, with None for no bound.
            The default is x >= 0.

    Examples:
        >>> bfw.Polytope(A_ub=[[1, 2], [2, 1]], b_ub=[3, 3]).lmo([-1, -1])
        array([1., 1.])
    """

    def __init__(
        self,
        *,
        A_ub: ArrayLike | None = None,
        b_ub: ArrayLike | None = None,
        A_eq: ArrayLike | None = None,
        b_eq: ArrayLike | None = None,
        bounds: Any = None,
    ) -> None:
        self._labels = labels_of(A_ub, A_eq, axis="columns") or labels_of(bounds)
        systems = [_system("ub", A_ub, b_ub, self._labels), _system("eq", A_eq, b_eq, self._labels)]
        sizes = {system[0].shape[1] for system in systems if system is not None}
        if len(sizes) > 1:
            raise ValueError(f"A_ub and A_eq differ in their number of columns: {sorted(sizes)}")
        bounds = self._in_order("bounds", bounds)
        lower, upper = read_bounds(bounds, next(iter(sizes), None), default=(0, None))
        self.shape = checks.dimensions(lower.size)
        below, equal = (system or (np.empty((0, lower.size)), np.empty(0)) for system in systems)
        self._constraints = given = Constraints(*below, *equal, lower, upper)
        self._settings = dict(zip(given._fields[:4], given, strict=False))
        self._settings["bounds"] = with_labels(np.column_stack([lower, upper]), self._labels)
        self._units = _typical_sizes(given)
        self._oracle = LinearProgramme(given, self._units)

        # One programme pushes all one-sided coordinates outwards; a free one needs two of its own.
        self.lmo(np.zeros(lower.size))
        self.lmo(np.isinf(lower).astype(float) - np.isinf(upper))
        for i in np.flatnonzero(np.isinf(lower) & np.isinf(upper)):
            for sign in (1.0, -1.0):
                self.lmo(sign * (np.arange(lower.size) == i))


def _system(kind: str, rows: Any, limits: Any, labels: Axis) -> tuple[Array, Array] | None:
    if rows is None and limits is None:
        return None
    if rows is None or limits is None:
        raise ValueError(f"A_{kind} and b_{kind} must be given together")
    rows = matched(f"A_{kind}", rows, labels, "A_ub", axis="columns")
    limits = matched(f"b_{kind}", limits, labels_of(rows), f"A_{kind}")
    dense = rows.toarray() if scipy.sparse.issparse(rows) else rows
    matrix = np.atleast_2d(checks.finite_array(f"A_{kind}", dense))
    vector = checks.finite_array(f"b_{kind}", limits).ravel()
    if matrix.ndim != 2 or len(matrix) != vector.size:
        raise ValueError(
            f"A_{kind} has shape {matrix.shape}, but b_{kind} has {vector.size} entries"
        )
    return matrix, vector


def read_bounds(bounds: Any, size: int | None, default: tuple[Any, Any]) -> tuple[Array, Array]:
    """Read SciPy's forms of bounds, in which None is no bound."""
    if isinstance(bounds, Bounds):
        bounds = np.column_stack([bounds.lb, bounds.ub])
    listed = list(bounds) if isinstance(bounds, Iterator) else bounds
    pairs = np.atleast_2d(np.array(listed, object))
    if bounds is None or not pairs.size:
        pairs = np.array([default], object)
    if pairs.shape[1:] != (2,) or len(pairs) not in (1, size or len(pairs)):
        raise ValueError("bounds must be one (low, high) pair, or one for each coordinate")
    filled = np.where(np.equal(pairs, np.array(None)), [-np.inf, np.inf], pairs)
    numbers = checks.numbers("bounds", filled)
    checks.require("bounds", numbers, ~np.isnan(numbers), "be numbers or None")
    lower, upper = np.broadcast_to(numbers, (size or len(pairs), 2)).T.copy()
    check_order(lower, upper)
    return lower, upper


def _typical_sizes(given: Constraints) -> Array:
    """Guess each coordinate's size, as a power of 2, from its bounds and the limits on its rows."""
    rows, limits = abs(np.vstack([given.A_ub, given.A_eq])), abs(np.append(given.b_ub, given.b_eq))
    sizes = np.zeros(given.lower.size)
    for _ in range(2):
        for j in np.flatnonzero(sizes == 0):
            used = rows[:, j] > 0
            hints = np.append(limits[used] / rows[used, j], abs(np.array(given[4:])[:, j]))
            hints = hints[hints < 1e15]  # a larger number stands for no limit
            hints = np.sort(hints[hints > 1e-14 * hints.max(initial=0)])
            sizes[j] = hints[(hints.size - 1) // 2] if hints.size else 0
        limits = (rows * sizes).max(axis=1)  # rows whose limit is 0 relate sizes to each other
    return np.exp2(np.log2(np.where(sizes > 0, sizes, 1)).round())


@dataclass(frozen=True)
class LinearProgramme:
    given: Constraints
    units: Array

    def vertex(self, direction: Array, out: Array) -> None:
        *systems, lower, upper = self.given
        # HiGHS's tolerances are absolute, so bring the coordinates, costs and rows to size 1.
        scaled = []
        for own_rows, limits in (systems[:2], systems[2:]):
            rows = own_rows * self.units
            size = np.maximum(abs(rows).max(axis=1), 1e-300)
            scaled += [rows / size[:, None], np.clip(limits, -1e19 * size, 1e19 * size) / size]
        cost, bounds = direction * self.units, np.column_stack([lower, upper]) / self.units[:, None]
        cost /= abs(cost).max() or 1
        solved = linprog(cost, *scaled, bounds, method="highs-ds", options=_STRICT)
        if solved.status == 2 and not cost.any():
            raise ValueError("the set is empty: no point meets all the constraints")
        meets_clip = solved.success and abs(solved.x).sum() > 0.99e19
        if solved.status in (2, 3) or "unbounded" in solved.message or meets_clip:
            raise ValueError(
                "the set is unbounded: give every coordinate a limit on both sides, below 1e19"
            )
        if not solved.success:
            raise ValueError(f"HiGHS could not solve for a vertex: {solved.message}")
        out[:] = np.clip(solved.x * self.units, lower, upper) + 0.0


def simplest_set(lower: Array, upper: Array, rows: Array, least: Array, most: Array) -> ConvexSet:
    """Return the simplest set with least <= rows x <= most, because its oracle is the fastest."""
    if not len(rows):
        return Box(lower, upper)
    equal = least == most
    is_sum = equal.all() and len(rows) == 1 and rows[0, 0] != 0 and np.ptp(rows) == 0
    if is_sum and np.isfinite(lower).all():
        return Simplex(lower.size, total=most[0] / rows[0, 0], lower=lower, upper=upper)
    below, above = ~equal & np.isfinite(most), ~equal & np.isfinite(least)
    return Polytope(
        A_ub=np.vstack([rows[below], -rows[above]]),
        b_ub=np.concatenate([most[below], -least[above]]),
        A_eq=rows[equal],
        b_eq=most[equal],
        bounds=Bounds(lower, upper),
    )
