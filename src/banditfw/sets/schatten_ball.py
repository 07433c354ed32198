"""The ball of a norm of singular values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from banditfw._core import checks
from banditfw._core.types import Array, Shape
from banditfw.sets.lp_norms import check_exponent, lp_norm, lp_vertex
from banditfw.sets.norm_balls import NormBall
from banditfw.sets.projections import project_to_lp_ball


class SchattenBall(NormBall):
    """The matrices whose singular values have lp norm at most `radius`.

    It is strongly convex for p in (1, 2]. Its oracle takes a full SVD, so for p = 1 use
    `NuclearBall`.

    Args:
        shape: Rows and columns.
        p: From 1 to infinity; 2 gives the Frobenius norm.
        radius: The largest norm.

    Examples:
        >>> bfw.SchattenBall((2, 2), p=2).lmo([[-3, 0], [0, -4]]) + 0.0
        array([[0.6, 0. ],
               [0. , 0.8]])
    """

    def __init__(self, shape: Sequence[int], *, p: float, radius: float = 1.0) -> None:
        shape, self._p = checks.dimensions(shape, 2), check_exponent("p", p)
        super().__init__(shape, radius, (min(shape), self._p))
        self._settings = {"shape": shape, "p": self._p, "radius": self._radius}
        self._oracle = self._projector = SingularValueOracle(shape, self._p, self._radius)

    def _norm(self, x: Array) -> float:
        return lp_norm(np.linalg.svd(x, compute_uv=False).astype(float), self._p)


@dataclass(frozen=True)
class SingularValueOracle:
    """The lp ball's oracle and projection, applied to singular values. LAPACK does the work."""

    shape: Shape
    p: float
    radius: float

    def vertex(self, direction: Array, out: Array) -> None:
        left, values, right = np.linalg.svd(direction.reshape(self.shape), full_matrices=False)
        best = np.empty(values.size)
        lp_vertex(values, self.p, self.radius, best)
        out[:] = (left * best @ right).ravel()

    def project(self, x: Array) -> None:
        left, values, right = np.linalg.svd(x.reshape(self.shape), full_matrices=False)
        project_to_lp_ball(values, self.p, self.radius)
        x[:] = (left * values @ right).ravel()
