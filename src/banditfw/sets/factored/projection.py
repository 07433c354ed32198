"""A step of projected gradient on thin factors, for a gradient that is given as a whole matrix.

The exact projection needs a full SVD. Here it is taken within the span of the point's factors and
of the gradient's products with them, which is one pass of subspace iteration. A few spare factors,
whose values may be 0, carry that iteration from step to step and so find what the point lacks.
"""

import numpy as np

from banditfw._core.factors import Matrix
from banditfw._core.low_rank import LowRank, assembled
from banditfw._core.randomness import RandomStream
from banditfw.sets.factored.base import FactoredSet

_SPARE = 8


class ProjectedStep:
    """The point and the gradient as small matrices, in orthonormal bases of that span."""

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
