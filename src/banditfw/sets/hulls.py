"""The directions in which a set extends.

A hull has `tangent(vector)`, which drops in place what points out of the set's affine hull, and
`basis()`, whose orthonormal rows span what is left.
"""

from typing import NamedTuple, Protocol

import numpy as np

from banditfw._core.jit.marks import compiled, part
from banditfw._core.types import Array
from banditfw._core.vectors import add, dot, fill


class Hull(Protocol):
    def tangent(self, vector: Array) -> None: ...
    def basis(self) -> Array: ...


@part
class WholeSpace(NamedTuple):
    size: int

    def tangent(self, vector: Array) -> None:
        pass

    def basis(self) -> Array:
        return np.eye(self.size)


@part
class Slice(NamedTuple):
    """Some coordinates are pinned, and the others may have to keep a weighted sum."""

    free: Array  # 1 or 0 for each coordinate
    normal: Array  # the weights of that sum, with length 1; or 0 for no sum

    def tangent(self, vector: Array) -> None:
        along = dot(vector, self.normal)
        for i in range(vector.size):
            vector[i] = self.free[i] * vector[i] - along * self.normal[i]

    def basis(self) -> Array:
        axes = np.diag(self.free)[self.free > 0]
        if not self.normal.any():
            return axes
        # The reflection that takes the first axis to -normal takes the others into the slice.
        mirror = axes[0] + self.normal
        return axes[1:] - np.outer(axes[1:] @ mirror, 2 * mirror / (mirror @ mirror))


@part
class Subspace(NamedTuple):
    rows: Array  # orthonormal

    def tangent(self, vector: Array) -> None:
        _keep_span(self.rows, vector)

    def basis(self) -> Array:
        return self.rows


@compiled
def _keep_span(rows: Array, vector: Array) -> None:
    original = vector.copy()
    fill(vector, 0.0)
    for i in range(len(rows)):
        add(vector, dot(rows[i], original), rows[i])


def zero_sum_basis(size: int) -> Array:
    return Slice(np.ones(size), np.full(size, size**-0.5)).basis()
