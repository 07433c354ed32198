"""What both factored sets offer.

Both depend only on a matrix's singular values, or its eigenvalues. So all that they do to a point
is to write it in orthonormal bases, diagonalise the small core, and change the values.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from banditfw._core import checks
from banditfw._core.factors import Matrix, Sum, read_matrix
from banditfw._core.lanczos import SEED_ENTRIES
from banditfw._core.low_rank import LowRank, assembled, from_array
from banditfw._core.randomness import RandomStream
from banditfw._core.types import Array, Indices, Shape

MAX_STEPS = 200  # the most Lanczos steps, each of which keeps a vector
DEFAULT_MAX_RANK = 100
_SPARE = 8  # factors beyond the rank, as randomised SVDs oversample


class FactoredSet(ABC):
    shape: Shape
    center: LowRank
    dim: int
    inner_radius: float  # how far it reaches from the centre along a `direction`
    outer_radius: float
    max_rank: int | None
    max_norm: float  # the largest nuclear norm, which on the spectrahedron is the trace
    is_symmetric = False
    oracle_calls = 0

    def vertex(self, direction: Sum) -> LowRank:
        """Return the point with the least inner product, from the dense oracle's Lanczos steps."""
        self.oracle_calls += 1
        return self._vertex(direction)

    @abstractmethod
    def _vertex(self, direction: Sum) -> LowRank: ...

    @abstractmethod
    def direction(self, stream: RandomStream) -> LowRank:
        """Draw a unit tangent of low rank, with the covariance of a uniform one."""

    @abstractmethod
    def diagonal(self, x: LowRank, max_rank: int | None = None) -> LowRank:
        """Write x in orthonormal factors, and cut it to a rank. A point of the set stays one."""

    @abstractmethod
    def violation(self, x: LowRank, tol: float) -> str | None: ...

    @abstractmethod
    def bases(self, left: Array, right: Array, gradient: Matrix) -> tuple[Array, Array]:
        """Return orthonormal bases for these factors and the gradient's products with them."""

    @abstractmethod
    def in_bases(self, matrix: Matrix, left: Array, right: Array, rank: int) -> Array:
        """Return the part of a matrix that scales or rotates the bases' first so many columns."""

    @abstractmethod
    def spectrum(self, core: Array) -> tuple[Array, Array, Array]:
        """Return p, values and q, with core = p diag(values) q'."""

    @abstractmethod
    def nearest(self, values: Array) -> tuple[Array, float]:
        """Return the values and the shift of the set's point that is nearest to these values."""

    def read(self, name: str, given: Any) -> LowRank:
        """Read a point, feasible or not."""
        matrix = read_matrix(name, given, self.shape)
        return matrix if isinstance(matrix, LowRank) else from_array(checks.numbers(name, matrix))

    def seed_places(self) -> tuple[Indices, Indices]:
        """Return the entries from which the dense oracle takes the start of Lanczos."""
        size = self.shape[0] * self.shape[1]
        count = min(size, SEED_ENTRIES)
        return np.divmod(np.arange(count) * size // count, self.shape[1])


def water_level(values: Array, total: float, n_zeros: int = 0) -> float:
    """Return the level above which these values, and so many zeros, hold the total."""
    counts = np.append(np.ones(values.size), n_zeros)
    values = np.append(values, 0.0)
    order = np.argsort(-values)
    order = order[counts[order] > 0]
    return float((((counts * values)[order].cumsum() - total) / counts[order].cumsum()).max())


class ProjectedStep:
    """A step of projected gradient, for a gradient that is given as a whole matrix.

    The exact projection needs a full SVD. Here it is taken within the span of the point's factors
    and of the gradient's products with them, which is one pass of subspace iteration. A few spare
    factors, whose values may be 0, carry that iteration from step to step and so find what the
    point lacks.
    """

    def __init__(
        self, region: FactoredSet, x: LowRank, gradient: Matrix, stream: RandomStream
    ) -> None:
        missing = max(_SPARE - x.rank, 0)
        left, right = (
            np.hstack([side, stream.normals(len(side) * missing).reshape(len(side), missing)])
            for side in (x.left, x.right)
        )
        self._region, (self._left, self._right) = region, region.bases(left, right, gradient)
        self._point, self.gradient = (
            region.in_bases(matrix, self._left, self._right, left.shape[1])
            for matrix in (x, gradient)
        )

    def take(self, step_size: float, max_rank: int, noise: float = 0.0) -> LowRank:
        """Keep the factors whose values are above the noise, and the spare ones."""
        p, values, q = self._region.spectrum(self._point - step_size * self.gradient)
        sizes = abs(self._region.nearest(values)[0])
        rank = min(np.count_nonzero(sizes > noise) + _SPARE, max_rank)
        kept = np.lexsort((-values, -sizes))[:rank]
        left = self._left @ p[:, kept]
        right = left if q is p else self._right @ q[:, kept]
        values, shift = self._region.nearest(values[kept])
        return assembled(left, values, right, shift)
