"""The ball of the nuclear norm, whose vertices have rank 1."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core.jit.marks import compiled, part
from banditfw._core.lanczos import FINE_RESIDUAL, RESIDUAL, leading_eigenvector, seed_of
from banditfw._core.types import Array
from banditfw._core.vectors import add, assign, dot, fill, norm, normalise
from banditfw.sets.factored.nuclear import FactoredNuclearBall
from banditfw.sets.geometry import Geometry
from banditfw.sets.matrix_sets import LEARNER_COPIES, MatrixSet
from banditfw.sets.norm_balls import SchattenBall
from banditfw.sets.shifted import shifted

_LARGE = 10_000  # from this many entries on, single precision is faster
_SKETCH = 24  # the rank up to which a quick test of a point is exact


class NuclearBall(MatrixSet, SchattenBall):
    """The matrices whose singular values add up to at most `radius`: a low-rank model.

    The oracle finds one singular pair by Lanczos, where a projection needs a full SVD.

    Args:
        shape: Rows and columns.
        radius: The largest nuclear norm.
        center: The point from which the norm is measured; by default 0. It needs dense points.
        factored: Keep points as `LowRank`, so that no matrix is ever formed.
        max_rank: The rank to which factored points are cut. Without it the paper's algorithms cut
            nothing, and `AdaptiveFrankWolfe` finds a rank of up to 100.

    Examples:
        >>> bfw.NuclearBall((1, 3)).lmo([[3, 0, 4]]).round(9) + 0.0
        array([[-0.6,  0. , -0.8]])
    """

    def __init__(
        self,
        shape: Sequence[int],
        *,
        radius: float = 1.0,
        center: ArrayLike | None = None,
        factored: bool = False,
        max_rank: int | None = None,
    ) -> None:
        if factored and center is not None:
            raise ValueError(
                "a factored ball lies about 0, since its points must have low rank: drop "
                "factored=True, or drop center and add it to the points in your loss"
            )
        super().__init__(shape, p=1.0, radius=radius, center=center)
        del self._settings["p"]
        arguments = self.shape[0], self.shape[1], self._radius
        self._fine_oracle = shifted(NuclearOracle(*arguments, FINE_RESIDUAL), self._center)
        is_large = math.prod(self.shape) >= _LARGE
        oracle = (SinglePrecisionOracle if is_large else NuclearOracle)(*arguments, RESIDUAL)
        self._oracle = shifted(oracle, self._center)
        self._take_form(factored, max_rank)

    def _on_factors(self, max_rank: int | None = None) -> FactoredNuclearBall | None:
        if self._center is not None:
            return None
        return FactoredNuclearBall(self.shape, self._radius, max_rank)

    def _measure(self, *, rescaled: bool) -> Geometry:
        self._require_memory(LEARNER_COPIES)
        return super()._measure(rescaled=rescaled)

    def _evident_violation(self, x: Array) -> str | None:
        least = _least_nuclear_norm(self._offset(x) / self._radius) * self._radius
        if least > self._radius * (1 + 1e-7) + self._rounding:
            length = f"its {self._length_name} is at least {least:.9g}"
            return f"{length}, above the radius {self._radius:.9g}"
        return None


def _least_nuclear_norm(x: Array) -> float:
    """Bound the norm from below without an SVD. It is exact if the matrix or its rank is small."""
    x = x.T if len(x) > x.shape[1] else x
    whole = np.vdot(x, x)
    if len(x) > _SKETCH:
        # Any rotation of the rows has the same norm, and some of its rows have no more.
        mixed = x @ np.random.default_rng(0).standard_normal((x.shape[1], _SKETCH))
        x = np.linalg.qr(mixed)[0].T @ x
    squares = np.linalg.eigvalsh(x @ x.T)
    return float(max(np.sqrt(squares[squares > 1e-14 * whole]).sum(), np.sqrt(whole)))


@part
class NuclearOracle(NamedTuple):
    n_rows: int
    n_columns: int
    radius: float
    residual: float

    def vertex(self, direction: Array, out: Array) -> None:
        _rank_one_vertex(self, direction, out)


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


@compiled
def _add_four(out: Array, vector: Array, p: Array, q: Array, r: Array, s: Array) -> None:
    """Four rows at a time keep the memory busy, which takes a third off the time."""
    a, b, c, d = dot(p, vector), dot(q, vector), dot(r, vector), dot(s, vector)
    for j in range(out.size):
        out[j] += a * p[j] + b * q[j] + c * r[j] + d * s[j]


@compiled(allocates=True)
def _rank_one_vertex(oracle: NuclearOracle, direction: Array, out: Array) -> None:
    rows, columns, radius, residual = oracle
    matrix = direction.reshape(rows, columns)
    steps = min(rows + 1, columns)
    left = np.empty(rows)
    right = leading_eigenvector(DenseGram(matrix), columns, steps, residual, seed_of(direction))
    for i in range(rows):
        left[i] = dot(matrix[i], right)
    _outer_product(-radius, left, right, out)


@compiled
def _outer_product(factor: float, left: Array, right: Array, out: Array) -> None:
    normalise(left)
    for i in range(left.size):
        assign(out[i * right.size : (i + 1) * right.size], factor * left[i], right)


@part
class SinglePrecisionOracle(NamedTuple):
    n_rows: int
    n_columns: int
    radius: float
    residual: float

    def vertex(self, direction: Array, out: Array) -> None:
        _single_precision_vertex(self, direction, out)


@part
class SingleGram(NamedTuple):
    """A'A in single precision. The vectors err by 1e-7, and so their value by its square."""

    matrix: Any
    image: Any  # A vector, from the last pass
    scratch: Any

    def apply(self, vector: Array, out: Array) -> None:
        given, total, rows = self.scratch[0], self.scratch[1], self.matrix
        for j in range(out.size):
            given[j], total[j] = vector[j], 0
        for i in range(0, len(rows), 4):
            _add_four_singles(total, given, rows[i : i + 4], self.image[i : i + 4])
        for j in range(out.size):
            out[j] = total[j]


@compiled(reassociates=True)
def _add_four_singles(total: Any, vector: Any, rows: Any, image: Any) -> None:
    a = b = c = d = np.float32(0)
    p, q, r, s = rows[0], rows[1], rows[2], rows[3]
    for j in range(total.size):
        a += p[j] * vector[j]
        b += q[j] * vector[j]
        c += r[j] * vector[j]
        d += s[j] * vector[j]
    for j in range(total.size):
        total[j] += a * p[j] + b * q[j] + c * r[j] + d * s[j]
    image[0], image[1], image[2], image[3] = a, b, c, d


@compiled(allocates=True, eager=True)
def _single_precision_vertex(oracle: SinglePrecisionOracle, direction: Array, out: Array) -> None:
    rows, columns, radius, residual = oracle
    padded, left = np.empty((rows + -rows % 4, columns), np.float32), np.empty(rows)
    padded[rows:] = 0
    singles = padded.reshape(-1)
    per_size = 1 / max(norm(direction), 1e-300)
    for k in range(direction.size):
        singles[k] = per_size * direction[k]
    gram = SingleGram(padded, np.empty(len(padded), np.float32), np.empty((2, columns), np.float32))
    right = leading_eigenvector(gram, columns, min(rows + 1, columns), residual, seed_of(direction))
    gram.apply(right, np.empty(columns))
    for i in range(rows):
        left[i] = gram.image[i]
    _outer_product(-radius, left, right, out)
