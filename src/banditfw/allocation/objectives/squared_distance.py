"""The distance to unknown proportions."""

from typing import NamedTuple

from banditfw._core import checks
from banditfw._core.compiled import part
from banditfw._core.types import Array
from banditfw._core.vectors import add, combine
from banditfw.allocation.evidence import Evidence
from banditfw.allocation.objectives.objective import SmoothObjective, Truth


class SquaredDistance(SmoothObjective):
    """L(p) = |p - theta|^2 / 2, where arm k returns theta_k plus noise.

    Examples:
        >>> allocator = bfw.UCBFrankWolfe(bfw.objectives.SquaredDistance(2), noise_scale=0)
        >>> bfw.simulate_allocation(allocator, [[0.7], [0.3]], horizon=100).counts
        array([70, 30])
    """

    def __init__(self, n_arms: int) -> None:
        self._n_arms = checks.count("n_arms", n_arms)
        self._settings = {"n_arms": self._n_arms}
        self._bounds = DistanceBounds(self._n_arms)

    def _loss(self, truth: Truth, p: Array) -> Array:
        return ((p - truth.means) ** 2).sum(axis=-1) / 2

    def _gradient(self, truth: Truth, p: Array) -> Array:
        return p - truth.means


@part
class DistanceBounds(NamedTuple):
    n_arms: int

    def score(self, evidence: Evidence, out: Array) -> None:
        combine(out, -1.0, evidence.means, -evidence.common_width(), evidence.narrowing)
        add(out, 1 / evidence.draws[0], evidence.counts)
