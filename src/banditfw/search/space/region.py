"""What a search needs of a feasible region, and the regions whose points can be listed."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree

from banditfw._core.types import Array, Mask
from banditfw.search.space.system import System

POOL = 1000
MAX_LISTED = 20_000
_MAX_CELLS = 4_000_000  # listing gives up once the partial points would hold this many numbers


class Region(ABC):
    """The points that may be tried. Its methods take and return flat points as rows."""

    listed = False  # whether `pool` holds every point
    convex = True
    can_step = True  # whether `step` can move a point

    @cached_property
    def pool(self) -> Array:
        """Points from all over the region. They do not depend on a search's seed."""
        return self._spread(POOL, np.random.default_rng(0))

    @abstractmethod
    def contains(self, points: Array, asked: Mask | bool = False) -> Mask:
        """`asked` marks points that a search of this set gave, and so need no slow test."""

    @abstractmethod
    def neighbours(self, points: Array, rng: Generator) -> Array:
        """Move each point at random, more often a little than a lot."""

    @abstractmethod
    def step(self, points: Array, gradients: Array, reach: Array) -> Array:
        """Take a Frank-Wolfe step that moves each coordinate by at most this share of its range."""

    def repair(self, point: Array) -> Array | None:
        """Return a feasible point near this one. Where steps stay feasible, it is left alone."""
        return point

    @abstractmethod
    def _spread(self, n: int, rng: Generator) -> Array: ...


def mixtures(vertices: Array, n: int, size: int, rng: Generator) -> Array:
    """Return n random means of `size` vertices each."""
    weights = np.zeros((n, len(vertices)))
    chosen = np.arange(n)[:, None], rng.integers(len(vertices), size=(n, size))
    np.add.at(weights, chosen, rng.dirichlet(np.ones(size), n))
    return weights @ vertices


class ListedRegion(Region):
    listed, convex, can_step = True, False, False

    def __init__(self, points: Array, system: System) -> None:
        self._points, self._system = points, system

    def contains(self, points: Array, asked: Mask | bool = False) -> Mask:
        return self._system.contains(points)

    def neighbours(self, points: Array, rng: Generator) -> Array:
        return points

    def step(self, points: Array, gradients: Array, reach: Array) -> Array:
        return points

    def repair(self, point: Array) -> Array:
        gaps = abs(self._points - point)
        gaps = np.where(self._system.unordered, gaps > 0, gaps / self._system.width)
        return self._points[(gaps**2).sum(axis=1).argmin()]

    def _spread(self, n: int, rng: Generator) -> Array:
        return self._points


class CandidateRegion(ListedRegion):
    """The rows of a table, with gaps between them that no constraint describes."""

    def contains(self, points: Array, asked: Mask | bool = False) -> Mask:
        width = self._system.width
        tree = KDTree(self._points / width, balanced_tree=False)
        return np.isfinite(tree.query(points / width, p=np.inf, distance_upper_bound=1e-9)[0])


def list_points(system: System) -> Array | None:
    """Return every feasible point, or None if there are too many.

    Variables are fixed in turn, and a partial point is dropped once it cannot be completed.
    """
    free = system.upper > system.lower
    if (free & (system.step == 0)).any():
        return None
    (rows, least, most), (groups, _, counts) = system.linear, system.counted
    ends, slack = np.array([rows * system.lower, rows * system.upper]), abs(rows) @ system.slack
    points = np.empty((1, 0))
    for j, step in enumerate(system.step):
        n_levels = system.width[j] / step + 1 if free[j] else 1
        if len(points) * n_levels * (j + 1 + len(rows)) > _MAX_CELLS:
            return None
        levels = system.levels(j)
        points = np.column_stack([points.repeat(levels.size, 0), np.tile(levels, len(points))])
        sums, rest = points @ rows[:, : j + 1].T, ends[:, :, j + 1 :]
        fits = (sums + rest.min(0).sum(1) <= most + slack).all(axis=1)
        fits &= (sums + rest.max(0).sum(1) >= least - slack).all(axis=1)
        nonzero = abs(points) > system.slack[: j + 1]
        points = points[fits & (nonzero @ groups[:, : j + 1].T <= counts).all(axis=1)]
    points = system.snapped(points)
    points = points[system.contains(points)] if system.disjunctive else points
    return points if len(points) <= MAX_LISTED else None
