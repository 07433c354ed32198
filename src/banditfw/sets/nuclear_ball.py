"""The ball of the nuclear norm, whose vertices have rank 1."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from banditfw._core.compiled import compiled, inlined, part
from banditfw._core.lanczos import FINE_RESIDUAL, RESIDUAL, leading_eigenvector
from banditfw._core.types import Array
from banditfw._core.vectors import add, assign, dot, fill, normalise
from banditfw.sets.schatten_ball import SchattenBall


class NuclearBall(SchattenBall):
    """The matrices whose singular values add up to at most `radius`: a low-rank model.

    The oracle finds one singular pair by Lanczos, where a projection needs a full SVD.

    Args:
        shape: Rows and columns.
        radius: The largest nuclear norm.

    Examples:
        >>> bfw.NuclearBall((1, 3)).lmo([[3, 0, 4]]).round(9) + 0.0
        array([[-0.6,  0. , -0.8]])
    """

    def __init__(self, shape: Sequence[int], *, radius: float = 1.0) -> None:
        super().__init__(shape, p=1.0, radius=radius)
        del self._settings["p"]
        self._oracle, self._fine_oracle = (
            NuclearOracle(self.shape[0], self.shape[1], self._radius, residual)
            for residual in (RESIDUAL, FINE_RESIDUAL)
        )


@part
class NuclearOracle(NamedTuple):
    n_rows: int
    n_columns: int
    radius: float
    residual: float

    def vertex(self, direction: Array, out: Array) -> None:
        _rank_one_vertex(direction, self.n_rows, self.n_columns, self.radius, self.residual, out)


@part
class DenseGram(NamedTuple):
    """A'A, applied in one pass over A."""

    matrix: Array

    def apply(self, vector: Array, out: Array) -> None:
        fill(out, 0.0)
        rows, rest = self.matrix, len(self.matrix) % 4
        for i in range(rest):
            add(out, dot(rows[i], vector), rows[i])
        for i in range(rest, len(rows), 4):
            _add_four(out, vector, rows[i], rows[i + 1], rows[i + 2], rows[i + 3])


@inlined
def _add_four(out: Array, vector: Array, p: Array, q: Array, r: Array, s: Array) -> None:
    """Four rows at a time keep the memory busy, which takes a third off the time."""
    a, b, c, d = dot(p, vector), dot(q, vector), dot(r, vector), dot(s, vector)
    for j in range(out.size):
        out[j] += a * p[j] + b * q[j] + c * r[j] + d * s[j]


@compiled
def _rank_one_vertex(
    direction: Array, rows: int, columns: int, radius: float, residual: float, out: Array
) -> None:
    matrix, vertex = direction.reshape(rows, columns), out.reshape(rows, columns)
    right = leading_eigenvector(DenseGram(matrix), columns, min(rows + 1, columns), residual)
    left = np.empty(rows)
    for i in range(rows):
        left[i] = dot(matrix[i], right)
    normalise(left)
    for i in range(rows):
        assign(vertex[i], -radius * left[i], right)
