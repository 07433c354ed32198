"""A region that is known by its constraints, and is too large to list."""

from functools import cached_property

import numpy as np
from numpy.random import Generator

from banditfw._core.types import Array, Mask
from banditfw.search.space import programmes
from banditfw.search.space.regions.moves import Moves
from banditfw.search.space.regions.region import Region, mixtures
from banditfw.search.space.system import System

_ROUNDED = 16  # random walks start from this many points, each a mixed-integer programme
_MAX_WALK = 120


class ConstrainedRegion(Region):
    """Frank-Wolfe steps ignore the variables' steps, and keep choices and counted zeros."""

    def __init__(self, system: System, inside: Array) -> None:
        self._system, self._inside = system, inside
        self.convex = not (system.step.any() or system.grouped.any())
        self.slides = bool((~system.unordered & (system.upper > system.lower)).any())

    def contains(self, points: Array, asked: Mask | bool = False) -> Mask:
        return self._system.contains(points)

    def neighbours(self, points: Array, rng: Generator) -> Array:
        moved = self._moves.take(points, rng, local=True)
        moved[::2] = self._moves.take(moved[::2], rng, local=True)
        return moved

    def step(self, points: Array, gradients: Array, reach: Array) -> Array:
        system = self._system
        held = system.unordered | (system.grouped & (points == 0))
        room = np.where(held, 0, reach * system.width)
        box = np.maximum(points - room, system.lower), np.minimum(points + room, system.upper)
        moved = programmes.vertices(system, gradients, *box)
        if moved is None:
            return points
        return np.where(system.meets_rows(moved)[:, None], moved, points)

    def settle(self, point: Array) -> Array | None:
        return programmes.nearest_point(self._system, point)

    @cached_property
    def _starts(self) -> Array:
        system, rng = self._system, np.random.default_rng(0)
        n, d = (128 if self.convex else _ROUNDED), len(system.names)
        box = np.tile(system.lower, (4 * n, 1)), np.tile(system.upper, (4 * n, 1))
        corners = programmes.vertices(system, rng.normal(size=(4 * n, d)) / system.width, *box)
        targets = self._inside[None] if corners is None else mixtures(corners, n, 5, rng)
        found = (self.settle(target) for target in targets)
        return np.array([self._inside, *(point for point in found if point is not None)])

    @cached_property
    def _moves(self) -> Moves:
        return Moves(self._system, self._starts, np.random.default_rng(0))

    def _spread(self, n: int, rng: Generator) -> Array:
        system = self._system
        points = self._starts[rng.integers(len(self._starts), size=n)]
        for _ in range(min(8 * int(system.linked.sum()), _MAX_WALK)):
            points = self._moves.take(points, rng, local=False)
        half = system.step / 2
        anywhere = system.snapped(
            rng.uniform(system.lower - half, system.upper + half, points.shape)
        )
        for j in system.excluded:
            anywhere[:, j] = rng.choice(system.levels(j), n)
        return np.where(system.linked, points, anywhere)
