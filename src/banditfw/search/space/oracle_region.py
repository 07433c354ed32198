"""Regions that are known only by a linear minimisation oracle."""

from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy.optimize import linprog

from banditfw._core.types import Array, Mask
from banditfw.search.space.region import Region, mixtures
from banditfw.search.space.system import System
from banditfw.sets.domain import ConvexSet
from banditfw.solvers.fully_corrective import Wolfe

_MAX_COLUMNS = 500  # the search for a first feasible point generates at most this many columns
_STRICT = {"primal_feasibility_tolerance": 1e-10}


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
