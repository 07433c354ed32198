"""Doubly stochastic matrices."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from banditfw._core import checks
from banditfw._core.jit.marks import part
from banditfw._core.types import Array
from banditfw.sets.domain import ExplicitDomain, bound_violation
from banditfw.sets.geometry import Geometry, make_chart, make_geometry, zero_sum_basis


class Birkhoff(ExplicitDomain):
    """The n x n matrices with no negative entry whose rows and columns add up to 1.

    They are the mixtures of assignments, or of rankings.

    Examples:
        >>> bfw.Birkhoff(2).lmo([[5, 1], [2, 9]])
        array([[0., 1.],
               [1., 0.]])
    """

    _has_only_bounds = True

    def __init__(self, n: int) -> None:
        n = checks.count("n", n)
        self.shape, self._settings, self._oracle = (n, n), {"n": n}, Assignment(n)

    def _measure(self, *, rescaled: bool) -> Geometry:
        n = self.shape[0]
        ones = np.ones(n * n)
        chart = make_chart(ones / n, ones * (n == 1), ones, rescaled=False)  # the ranges are alike
        inner, outer = 1 / max(n - 1, 1), math.sqrt(n - 1)
        return make_geometry(chart, ZeroMargins(n), (n - 1) ** 2, inner, outer)

    def _violation(self, x: Array, tol: float) -> str | None:
        for axis, name in enumerate(("column", "row")):
            errors = abs(x.sum(axis=axis) - 1)
            if errors.max() > tol + 1e-15 * len(x):
                return f"{name} {errors.argmax()} does not add up to 1"
        return bound_violation(x, np.zeros(self.shape), np.ones(self.shape), tol)


@dataclass(frozen=True)
class Assignment:
    n: int

    def vertex(self, direction: Array, out: Array) -> None:
        rows, columns = linear_sum_assignment(direction.reshape(self.n, self.n))
        out[:] = 0
        out[rows * self.n + columns] = 1


@part
class ZeroMargins(NamedTuple):
    """The Birkhoff polytope's tangent space: matrices whose rows and columns add up to 0."""

    n: int

    def tangent(self, vector: Array) -> None:
        n = self.n
        for across, along in ((n, 1), (1, n)):  # rows, then columns
            for i in range(n):
                mean = 0.0
                for j in range(n):
                    mean += vector[i * across + j * along] / n
                for j in range(n):
                    vector[i * across + j * along] -= mean

    def basis(self) -> Array:
        return np.kron(zero_sum_basis(self.n), zero_sum_basis(self.n)).astype(float)
