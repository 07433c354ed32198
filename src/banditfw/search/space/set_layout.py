"""A convex set as a search's domain, and its regions, which are known only by an oracle."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.optimize import linprog

from banditfw._core import checks
from banditfw._core.types import Array, Mask
from banditfw.search.space.constraints import Comparison, Constraint
from banditfw.search.space.layout import Layout
from banditfw.search.space.region import Region, mixtures
from banditfw.search.space.system import System
from banditfw.sets.domain import ConvexSet, PointReader, with_labels
from banditfw.solvers.fully_corrective import Wolfe

_MAX_COLUMNS = 500  # the search for a first feasible point generates at most this many columns
_STRICT = {"primal_feasibility_tolerance": 1e-10}
_NO_BOUND = 1e15  # a polytope's bound of this size or more stands for none


class OracleRegion(Region):
    """A whole set. `box` has its coordinates' ranges."""

    _n_vertices = 256

    def __init__(self, domain: ConvexSet, box: System) -> None:
        self.domain, self.box = domain, box
        self._known: dict[bytes, bool] = {}

    def contains(self, points: Array, asked: Mask | bool = False) -> Mask:
        inside = np.full(len(points), asked)
        for row in np.flatnonzero(~inside & self.box.contains(points)):
            if (key := points[row].tobytes()) not in self._known:
                self._known[key] = self._holds(points[row])
            inside[row] = self._known[key]
        return inside

    def neighbours(self, points: Array, rng: Generator) -> Array:
        ends = self.vertices[rng.integers(len(self.vertices), size=len(points))]
        return self._within_ranges(points + rng.random((len(points), 1)) ** 3 * (ends - points))

    def step(self, points: Array, gradients: Array, reach: Array) -> Array:
        share = reach.max(axis=1, keepdims=True)
        return self._within_ranges(points + share * (self._lowest(gradients) - points))

    def _holds(self, point: Array) -> bool:
        """Tell whether the set contains a point.

        Where the set cannot tell, descend towards the point until a plane separates it.
        """
        if (known := self.domain._flat_contains(point)) is not None:
            return known
        wolfe, root, x = Wolfe(self.domain._flat_lmo, point.size), 1 / self.box.width, self.pool[0]
        for _ in range(50):
            if np.linalg.norm(root * (x - point)) < 1e-8:
                return True
            away = root**2 * (x - point)
            if away @ (self.domain._flat_lmo(away) - point) > 1e-9 * np.linalg.norm(away / root):
                break
            x, _ = wolfe.minimise(x, away, root, calls=50)
        return False

    def _lowest(self, directions: Array) -> Array:
        return np.array([self.domain._flat_lmo(direction) for direction in directions])

    @cached_property
    def vertices(self) -> Array:
        shape = self._n_vertices, self.box.width.size
        directions = np.random.default_rng(0).normal(size=shape) / self.box.width
        return np.vstack([self._lowest(direction[None]) for direction in directions])

    def _sample(self, n: int, rng: Generator) -> Array:
        sizes = 2, 3, 5, max(8, self.box.width.size)
        parts = [mixtures(self.vertices, n // len(sizes), size, rng) for size in sizes]
        return self._within_ranges(np.vstack(parts))

    def _within_ranges(self, points: Array) -> Array:
        """Rounding must not carry a point past a bound, where a loss may be undefined."""
        return np.clip(points, self.box.lower, self.box.upper)


class CutRegion(OracleRegion):
    """The part of a set that meets linear constraints. Its oracle is column generation.

    A linear programme finds the best mixture of the set's known points, and its prices give the
    direction in which the set's own oracle finds a better one.
    """

    _n_vertices = 48

    def __init__(self, whole: OracleRegion, cuts: System) -> None:
        super().__init__(whole.domain, whole.box)
        self._whole, self._cuts = whole, cuts
        rows, least, most = cuts.linear
        sides = np.vstack([rows, -rows])
        limits = np.append(most, -least)
        sizes = abs(sides) @ self.box.width
        kept = np.isfinite(limits)
        self._sides, self._limits = (sides / sizes[:, None])[kept], (limits / sizes)[kept]
        self._atoms = whole.vertices[::4]
        self._found = np.empty((0, sides.shape[1]))

    def is_empty(self) -> bool:
        for _ in range(_MAX_COLUMNS):
            point, gap, excess = self._improve(None)
            if self._cuts.meets_rows(point[None])[0]:
                self._found = point[None]
                return False
            if excess - gap > 1e-9 or gap < 1e-12:
                break
        return True

    def contains(self, points: Array, asked: Mask | bool = False) -> Mask:
        return self._cuts.meets_rows(points) & self._whole.contains(points, asked)

    def _lowest(self, directions: Array) -> Array:
        """Return a low vertex for each direction.

        Programmes are slow, so solve for the first direction and reuse vertices for the rest.
        """
        for _ in range(2):
            point, gap, _ = self._improve(directions[0])
            if gap < 1e-9:
                break
        if self._cuts.meets_rows(point[None])[0]:
            self._found = np.vstack([self._found, point])
        return self._found[(directions @ self._found.T).argmin(axis=1)]

    def _improve(self, direction: Array | None) -> tuple[Array, float, float]:
        """Return the best mixture so far, what a new atom could gain, and the programme's value.

        Without a direction, the cost is the greatest excess over a constraint.
        """
        cost = np.zeros(self.box.width.size) if direction is None else direction
        cost = cost / (abs(cost) @ self.box.width or 1)
        n, first = len(self._atoms), self._atoms[0]
        edges = self._atoms - first
        solved = linprog(
            np.append(edges @ cost, 1.0),
            np.column_stack([self._sides @ edges.T, -np.ones(len(self._sides))]),
            self._limits - self._sides @ first,
            [np.append(np.ones(n), 0)],
            [1],
            [(0, None)] * n + [(0, None if direction is None else 0)],
            options=_STRICT,
        )
        if not solved.success:
            return self._found[0], 0.0, 0.0
        weights = np.maximum(solved.x[:n], 0)
        point = weights @ self._atoms / weights.sum()
        priced = cost - solved.ineqlin.marginals @ self._sides
        atom = self.domain._flat_lmo(priced)
        gap = float(priced @ (point - atom))
        if gap > 1e-12:
            self._atoms = np.vstack([self._atoms, atom])
        return point, gap, solved.fun


class SetLayout(Layout):
    """A set, with its coordinates named x[0], x[1] and so on."""

    _within = " within the set"

    def __init__(self, domain: ConvexSet) -> None:
        self.reader, self._domain, self._shape = PointReader(domain), domain, domain.shape
        self._domain._require_dense("a search")
        self._domain._require_any_direction("a search without gradients")
        self._given = self._domain._constraints
        names = tuple(checks.entry("x", index) for index in np.ndindex(self._shape))
        self.variables = self.recorded = dict.fromkeys(names, 0.0)
        zeros, chart = np.zeros(len(names)), self._domain._rescaled.chart
        self.system = System(names, chart.low, chart.high, zeros, zeros, zeros, zeros > 0, zeros)
        if given := self._given:
            below = zip(given.A_ub, np.full(given.b_ub.size, -math.inf), given.b_ub, strict=True)
            equal = zip(given.A_eq, given.b_eq, given.b_eq, strict=True)
            rows = tuple(_linear(names, *row) for row in (*below, *equal) if row[0].any())
            far = _NO_BOUND * np.maximum(abs(chart.low), abs(chart.high))
            lower = np.where(given.lower < -far, -math.inf, given.lower)
            upper = np.where(given.upper > far, math.inf, given.upper)
            self.system = replace(self.system, lower=lower, upper=upper, constraints=rows)

    @property
    def convex(self) -> ConvexSet:
        return self._domain

    def start(self, x0: Any) -> Array:
        return self.reader.start(x0)

    def vector(self, name: str, point: Any) -> Array:
        return self.reader.point(name, point)

    def matrix(self, name: str, points: Any) -> Array:
        if set(self.names) <= set(getattr(points, "columns", ())):
            points = points[list(self.names)]
        else:
            is_one = hasattr(points, "keys") and not hasattr(points, "columns")
            points = self.reader.in_order(name, points, axis="index" if is_one else "columns")
        array = checks.finite_array(name, points)
        flat = array.shape[1:] == (len(self.names),) or (array.ndim, self._shape) == (1, (1,))
        if array.size and not flat and self._shape not in (array.shape, array.shape[1:]):
            raise ValueError(f"{name} must hold points of shape {self._shape}, not {array.shape}")
        return array.reshape(-1, len(self.names))

    def point(self, vector: Array) -> Array:
        return vector.reshape(self._shape).copy()

    def stored(self, vector: Array) -> Any:
        return with_labels(self.point(vector), self.reader.labels)

    def fingerprint(self) -> Array:
        return self._domain._fingerprint()

    def require_fingerprint(self, saved: Any) -> None:
        self._domain._require_fingerprint(saved)

    @property
    def amounts(self) -> Mask:
        chart, _, dim, *_ = self._domain._rescaled
        if self._given:
            return super().amounts
        return (chart.unit > 0) & (dim < np.count_nonzero(chart.unit)) & (chart.low >= 0).all()

    def _tightened(self, system: System) -> System:
        system, chart = system.tightened(), self._domain._rescaled.chart
        lower = np.where(np.isinf(system.lower), chart.low, system.lower)
        upper = np.where(np.isinf(system.upper), chart.high, system.upper)
        return replace(system, lower=lower, upper=upper)

    @cached_property
    def _by_oracle(self) -> OracleRegion:
        return OracleRegion(self._domain, self.system)

    def _region(self, constraints: list[Constraint]) -> Region | None:
        if self._given:
            return super()._region(constraints)
        if not all(isinstance(constraint, Comparison) for constraint in constraints):
            raise ValueError("nonzero(...) and if need a Space, a Box, a Simplex or a Polytope")
        if not constraints:
            return self._by_oracle
        cut = CutRegion(self._by_oracle, self.system.with_constraints(constraints))
        return None if cut.is_empty() else cut


def _linear(names: tuple[str, ...], row: Array, least: float, most: float) -> Comparison:
    weights = {names[j]: float(row[j]) for j in np.flatnonzero(row)}
    terms = " + ".join(name if w == 1 else f"{w:g}*{name}" for name, w in weights.items())
    return Comparison(f"{terms} {'==' if least == most else '<='} {most:g}", weights, least, most)
