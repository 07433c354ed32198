"""What a search needs of a feasible region."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from numpy.random import Generator

from banditfw._core.types import Array, Mask

POOL = 1000


class Region(ABC):
    """The points that may be tried. Its methods take and return flat points as rows."""

    listed = False  # whether `pool` holds every point
    convex = True
    slides = True  # whether `step` can move a point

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

    def settle(self, point: Array) -> Array | None:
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
