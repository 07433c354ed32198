"""A matrix of low rank as thin factors, and the nuclear ball's oracle for sparse plus low rank."""

from typing import Any, NamedTuple

import numpy as np

from banditfw._core.jit.marks import reduction
from banditfw._core.lanczos import RESIDUAL, leading_eigenvector
from banditfw._core.types import Array, Indices, Shape
from banditfw._core.vectors import fill, normalise

_PAIRS_AT_ONCE = 4096
# Lanczos is slow only where the leading values are close, and any of them then serves a step.
_MAX_STEPS = 24


class RankOne(NamedTuple):
    """The matrix weight u v', with u and v of length 1."""

    weight: float
    u: Array
    v: Array


class Factors:
    """The matrix U core V', where U and V have orthonormal columns.

    So norms and inner products are those of the small core, and cutting the rank takes one small
    SVD. A second matrix, the `companion`, is carried along in the same bases.

    Attributes:
        dropped: The sum of the singular values that cuts have taken off.
    """

    def __init__(self, shape: Shape = (0, 0)) -> None:
        self.left, self.right = np.zeros((shape[0], 0)), np.zeros((shape[1], 0))
        self.core, self.companion = np.zeros((0, 0)), np.zeros((0, 0))
        self.dropped = 0.0

    def resize(self, shape: Shape) -> None:
        """Add rows and columns of zeros."""
        self.left = _padded(self.left, (shape[0], self.left.shape[1]))
        self.right = _padded(self.right, (shape[1], self.right.shape[1]))

    def at(self, rows: Indices, columns: Indices) -> Array:
        """Return entries. A row or column numbered -1 is unknown, and holds zeros."""
        entries = np.empty(rows.size)
        for start in range(0, rows.size, _PAIRS_AT_ONCE):
            some = slice(start, start + _PAIRS_AT_ONCE)
            entries[some] = np.vecdot(self.left[rows[some]] @ self.core, self.right[columns[some]])
        return np.where((rows < 0) | (columns < 0), 0.0, entries)

    def inner(self, other: RankOne) -> float:
        return other.weight * float(other.u @ self.left @ self.core @ (other.v @ self.right))

    def move(self, step_size: float, vertex: RankOne) -> None:
        """Go this share of the way to a vertex."""
        self.left, u = _extended(self.left, vertex.u)
        self.right, v = _extended(self.right, vertex.v)
        kept = (1 - step_size) * _padded(self.core, (u.size, v.size))
        self.core = kept + step_size * vertex.weight * np.outer(u, v)
        self.companion = _padded(self.companion, self.core.shape)

    def cut(self, max_rank: int) -> list[RankOne]:
        """Keep the largest singular values, which stays in the ball, and return the other terms."""
        if min(self.core.shape) <= max_rank and max(self.core.shape) <= 2 * max_rank:
            return []
        p, values, q = np.linalg.svd(self.core, full_matrices=False)
        rest = range(max_rank, values.size)
        terms = [RankOne(values[i], self.left @ p[:, i], self.right @ q[i]) for i in rest]
        p, q = p[:, :max_rank], q[:max_rank].T
        self.left, self.right = self.left @ p, self.right @ q
        self.core, self.companion = np.diag(values[:max_rank]), p.T @ self.companion @ q
        self.dropped += float(values[max_rank:].sum())
        return terms


def _padded(matrix: Array, shape: Shape) -> Array:
    if matrix.shape == shape:
        return matrix
    return np.pad(matrix, [(0, new - old) for old, new in zip(matrix.shape, shape, strict=True)])


def _extended(basis: Array, vector: Array) -> tuple[Array, Array]:
    """Return a basis that spans a unit vector too, and the vector's coordinates in it."""
    within = vector @ basis
    rest = vector - basis @ within
    rest -= basis @ (rest @ basis)  # once more, for what rounding left
    length = np.linalg.norm(rest)
    if length < 1e-12:
        return basis, within
    return np.column_stack([basis, rest / length]), np.append(within, length)


class Direction:
    """The matrix weight S + U core V', with S in compressed rows and U and V from `factors`.

    Lanczos takes its fourth power, so the caller brings it to a size near 1.
    """

    def __init__(self, sparse: Any, weight: float, factors: Factors, core: Array | None) -> None:
        self._rows, self._shape = compressed_rows(sparse), sparse.shape
        self._weight, self._factors, self._core = weight, factors, core
        self._image = np.empty(sparse.shape[0])

    def apply(self, vector: Array, out: Array) -> None:
        """Write D'D vector, and keep D vector."""
        left, right, core = self._factors.left, self._factors.right, self._core
        self._image[:] = 0 if core is None else left @ (core @ (vector @ right))
        _gram(*self._rows, self._weight, vector, self._image, out)
        if core is not None:
            out += right @ (self._image @ left @ core)

    def vertex(self, radius: float) -> tuple[RankOne, float]:
        """Return the point of the ball with the least inner product, and that product."""
        n_rows, n_columns = self._shape
        steps = min(n_rows + 1, n_columns, _MAX_STEPS)
        v = leading_eigenvector(self, n_columns, steps, RESIDUAL, self._factors.left.shape[1])
        self.apply(v, np.empty(n_columns))
        u = self._image.copy()
        return RankOne(-radius, u, v), -radius * normalise(u)


def compressed_rows(sparse: Any) -> tuple[Any, Any, Array]:
    """Return SciPy's three arrays. Unsigned indices spare compiled loops a test for each entry."""
    starts, columns = (x.view(f"u{x.itemsize}") for x in (sparse.indptr, sparse.indices))
    return starts, columns, sparse.data


@reduction
def _gram(
    starts: Any, columns: Any, values: Array, weight: float, vector: Array, image: Array, out: Array
) -> None:
    """Add weight S vector to the image, and write weight S' image, in one pass over S."""
    fill(out, 0.0)
    for i in range(image.size):
        total = 0.0
        for k in range(starts[i], starts[i + 1]):
            total += values[k] * vector[columns[k]]
        image[i] += weight * total
        factor = weight * image[i]
        for k in range(starts[i], starts[i + 1]):
            out[columns[k]] += factor * values[k]
