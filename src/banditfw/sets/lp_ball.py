"""The ball of a vector norm."""

from typing import NamedTuple

from banditfw._core import checks
from banditfw._core.compiled import part
from banditfw._core.types import Array
from banditfw.sets.lp_norms import check_exponent, lp_norm, lp_vertex
from banditfw.sets.norm_ball import NormBall
from banditfw.sets.projections import project_to_lp_ball


class LpBall(NormBall):
    """The vectors with lp norm at most `radius`. It is strongly convex for p in (1, 2].

    Args:
        dim: The length of a vector.
        p: From 1, for sparse vertices, to infinity, for a cube.
        radius: The largest norm.

    Examples:
        >>> bfw.LpBall(2, radius=10).lmo([3, -4])
        array([-6.,  8.])
        >>> bfw.LpBall(2, p=1).contains([0.7, 0.7])
        False
    """

    def __init__(self, dim: int, *, p: float = 2.0, radius: float = 1.0) -> None:
        dim, self._p = checks.count("dim", dim), check_exponent("p", p)
        super().__init__((dim,), radius, (dim, self._p))
        self._settings = {"dim": dim, "p": self._p, "radius": self._radius}
        self._oracle = self._projector = LpOracle(self._p, self._radius)

    def _norm(self, x: Array) -> float:
        return lp_norm(x, self._p)


@part
class LpOracle(NamedTuple):
    p: float
    radius: float

    def vertex(self, direction: Array, out: Array) -> None:
        lp_vertex(direction, self.p, self.radius, out)

    def project(self, x: Array) -> None:
        project_to_lp_ball(x, self.p, self.radius)
