"""The nuclear ball's oracle, for a direction that is sparse plus low-rank."""

from typing import Any

import numpy as np

from banditfw._core.jit.marks import reduction
from banditfw._core.lanczos import RESIDUAL, leading_eigenvector
from banditfw._core.types import Array
from banditfw._core.vectors import fill, normalise
from banditfw.completion.factors import Factors, RankOne

# Lanczos is slow only where the leading values are close, and any of them then serves a step.
_MAX_STEPS = 24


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
