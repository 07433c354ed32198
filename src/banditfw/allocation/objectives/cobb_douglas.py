"""A Cobb-Douglas utility."""

from typing import NamedTuple

from scipy.special import xlogy

from banditfw._core import checks
from banditfw._core.compiled import part
from banditfw._core.types import Array
from banditfw.allocation.evidence import Evidence
from banditfw.allocation.objectives.objective import Objective, Truth


class CobbDouglas(Objective):
    """L(p) = -sum beta_k log p_k, where arm k returns beta_k plus noise. p tends to beta's shares.

    Examples:
        >>> allocator = bfw.UCBFrankWolfe(bfw.objectives.CobbDouglas(2), noise_scale=0)
        >>> bfw.simulate_allocation(allocator, [[0.75], [0.25]], horizon=100).counts
        array([75, 25])
    """

    def __init__(self, n_arms: int) -> None:
        self._n_arms = checks.count("n_arms", n_arms)
        self._settings = {"n_arms": self._n_arms}
        self._bounds = CobbDouglasBounds(self._n_arms)

    def _loss(self, truth: Truth, p: Array) -> Array:
        return -xlogy(truth.means, p).sum(axis=-1)

    def _optimum(self, truth: Truth) -> Array:
        if truth.means.min() < 0 or not truth.means.any():
            raise ValueError(f"CobbDouglas needs sources with positive means, not {truth.means}")
        return truth.means / truth.means.sum()


@part
class CobbDouglasBounds(NamedTuple):
    n_arms: int

    def score(self, evidence: Evidence, out: Array) -> None:
        width = evidence.common_width()
        for k in range(out.size):
            beta = max(evidence.means[k] + width * evidence.narrowing[k], 0.0)
            out[k] = -beta / evidence.counts[k]
