"""What the balls of all norms have in common."""

import math
from abc import abstractmethod

import numpy as np

from banditfw._core import checks
from banditfw._core.types import Array, Shape
from banditfw.sets.domain import ExplicitDomain
from banditfw.sets.geometry import Geometry, make_chart, make_geometry
from banditfw.sets.hulls import WholeSpace
from banditfw.sets.lp_norms import euclidean_radii


class NormBall(ExplicitDomain):
    """A ball about 0 of nested lp norms, each given as its number of terms and its exponent."""

    def __init__(self, shape: Shape, radius: float, *norms: tuple[int, float]) -> None:
        self.shape = shape
        self._radius = checks.positive("radius", radius)
        radii = [euclidean_radii(size, p) for size, p in norms]
        self._inner = self._radius * math.prod(inner for inner, _ in radii)
        self._outer = self._radius * math.prod(outer for _, outer in radii)
        if all(1 < p <= 2 for _, p in norms):  # Garber and Hazan, 2015
            modulus = 1 / sum(1 / (p - 1) for _, p in norms)
            self._strong_convexity = modulus * self._inner / self._radius**2

    @abstractmethod
    def _norm(self, x: Array) -> float: ...

    def _measure(self, *, rescaled: bool) -> Geometry:
        size = math.prod(self.shape)
        reach = np.full(size, self._radius)
        chart = make_chart(np.zeros(size), -reach, reach, rescaled=False)  # the ranges are alike
        chart = chart._replace(identity=True)
        return make_geometry(chart, WholeSpace(size), size, self._inner, self._outer)

    def _violation(self, x: Array, tol: float) -> str | None:
        length = self._norm(x)
        if length > self._radius * (1 + tol):
            return f"its norm {length:.12g} is above the radius {self._radius:.12g}"
        return None
