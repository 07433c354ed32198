"""What a search needs of a feasible region, and the regions whose points can be listed."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree

from banditfw._core.types import Array, Mask
from banditfw.search.space.system import System

POOL = 1000  # the number of raw samples
MAX_LISTED = 20_000
_MAX_CELLS = 4_000_000  # listing gives up once the partial points would hold this many numbers


class Region(ABC):
    """The feasible points. Its methods take and return flattened points, one in each row."""

    listed = False  # whether `pool` holds every point
    convex = True
    can_step = True  # whether `step` can move a point

    @cached_property
    def pool(self) -> Array:
        """Raw samples from all over the region. They do not depend on a search's seed."""
        return self._sample(POOL, np.random.default_rng(0))

    @abstractmethod
    def contains(self, points: Array, asked: Mask | bool = False) -> Mask:
        """Mark the feasible points. `asked` marks those known to be, which need no slow test."""

    @abstractmethod
    def neighbours(self, points: Array, rng: Generator) -> Array:
        """Move each point at random, more often a little than a lot."""

    @abstractmethod
    def step(self, points: Array, gradients: Array, reach: Array) -> Array:
        """Descend by one linearised step, within a trust region of `reach` times each range.

        A region that has only an oracle takes a Frank-Wolfe step, as long as the largest `reach`.
        """

    def repair(self, point: Array) -> Array | None:
        """Return a feasible point near this one. The default suits a `step` that stays feasible."""
        return point

    @abstractmethod
    def _sample(self, n: int, rng: Generator) -> Array: ...


def mixtures(vertices: Array, n: int, size: int, rng: Generator) -> Array:
    """Return n random convex combinations of `size` vertices each, with Dirichlet weights."""
    weights = np.zeros((n, len(vertices)))
    chosen = np.arange(n)[:, None], rng.integers(len(vertices), size=(n, size))
    np.add.at(weights, chosen, rng.dirichlet(np.ones(size), n))
    return weights @ vertices


class ListedRegion(Region):
    """A finite region, all of whose points are enumerated."""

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

    def _sample(self, n: int, rng: Generator) -> Array:
        return self._points


class CandidateRegion(ListedRegion):
    """A user's finite set of candidates. Membership is by lookup, not by constraints."""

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
    rows, least, most = system.linear
    groups, _, max_nonzero = system.counted
    terms_at_bounds = np.array([rows * system.lower, rows * system.upper])
    slack = abs(rows) @ system.slack
    points = np.empty((1, 0))
    for j, step in enumerate(system.step):
        n_levels = system.width[j] / step + 1 if free[j] else 1
        if len(points) * n_levels * (j + 1 + len(rows)) > _MAX_CELLS:
            return None
        levels = system.levels(j)
        points = np.column_stack([points.repeat(levels.size, 0), np.tile(levels, len(points))])
        sums = points @ rows[:, : j + 1].T
        rest = terms_at_bounds[:, :, j + 1 :]  # what the variables that are still free can add
        fits = (sums + rest.min(0).sum(1) <= most + slack).all(axis=1)
        fits &= (sums + rest.max(0).sum(1) >= least - slack).all(axis=1)
        nonzero = abs(points) > system.slack[: j + 1]
        points = points[fits & (nonzero @ groups[:, : j + 1].T <= max_nonzero).all(axis=1)]
    points = system.snapped(points)
    points = points[system.contains(points)] if system.disjunctive else points
    return points if len(points) <= MAX_LISTED else None
