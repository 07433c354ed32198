"""The classical bandit."""

from typing import NamedTuple

import numpy as np

from banditfw._core import checks
from banditfw._core.compiled import part
from banditfw._core.types import Array
from banditfw._core.vectors import combine
from banditfw.allocation.evidence import Evidence
from banditfw.allocation.objectives.objective import Objective, Truth


class Linear(Objective):
    """L(p) = mu'p, where arm k returns the loss mu_k plus noise. This gives UCB1.

    Examples:
        >>> allocator = bfw.UCBFrankWolfe(bfw.objectives.Linear(2))
        >>> bfw.simulate_allocation(allocator, [[0.0], [1.0]], horizon=1000).counts
        array([988,  12])
    """

    def __init__(self, n_arms: int) -> None:
        self._n_arms = checks.count("n_arms", n_arms)
        self._settings = {"n_arms": self._n_arms}
        self._bounds = LinearBounds(self._n_arms)

    def _loss(self, truth: Truth, p: Array) -> Array:
        return p @ truth.means

    def _optimum(self, truth: Truth) -> Array:
        return (np.arange(self._n_arms) == truth.means.argmin()).astype(float)


@part
class LinearBounds(NamedTuple):
    n_arms: int

    def score(self, evidence: Evidence, out: Array) -> None:
        combine(out, 1.0, evidence.means, -evidence.common_width(), evidence.narrowing)
