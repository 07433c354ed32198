"""A region whose points are few enough to score them all."""

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree

from banditfw._core.types import Array, Mask
from banditfw.search.space.regions.region import Region
from banditfw.search.space.system import System

MAX_LISTED = 20_000
_MAX_CELLS = 4_000_000  # listing gives up once the partial points would hold this many numbers


class ListedRegion(Region):
    listed, convex, slides = True, False, False

    def __init__(self, points: Array, system: System) -> None:
        self._points, self._system = points, system

    def contains(self, points: Array, asked: Mask | bool = False) -> Mask:
        return self._system.contains(points)

    def neighbours(self, points: Array, rng: Generator) -> Array:
        return points

    def step(self, points: Array, gradients: Array, reach: Array) -> Array:
        return points

    def settle(self, point: Array) -> Array:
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
    points = points[system.contains(points)] if system.cuts else points
    return points if len(points) <= MAX_LISTED else None
