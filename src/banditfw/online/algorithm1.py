"""Ding and Lavaei's Algorithm 1."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.factors import Sum
from banditfw._core.jit.marks import part
from banditfw._core.low_rank import LowRank
from banditfw._core.types import Array, Seed
from banditfw.online.factored.player import Cell, FactoredRule, OnFactors
from banditfw.online.feedback.kinds import Feedback
from banditfw.online.learner import FixedHorizonLearner
from banditfw.online.player import Rule
from banditfw.sets.domain import ConvexSet
from banditfw.sets.factored.base import FactoredSet


class OnlineFrankWolfe(FixedHorizonLearner):
    """Algorithm 1: one Frank-Wolfe step a round on eta <G, x> + |x - x_1|^2.

    G is the sum of the gradient estimates. On a strongly convex set the regret is O(T^(2/3))
    (Theorems 1 and 2). With `Gradient()` this is OFW.

    Args:
        domain: The feasible set.
        horizon: The number of rounds, T.
        lipschitz: A bound L on the norm of the gradients.
        step_size: eta. The default is the theorem's R / (L m (T + 2)^(2/3)), without the
            dimension m for exact gradients.
        feedback: `TwoPoint()` by default. Noisy feedback is refused.
        x0: Where to start; by default the centre.
        seed: What `numpy.random.default_rng` takes.

    Examples:
        >>> learner = bfw.OnlineFrankWolfe(bfw.LpBall(2), horizon=1000, lipschitz=1.0, seed=0)
        >>> trace = bfw.simulate(learner, bfw.LinearLosses(np.tile([0.6, 0.8], (1000, 1))))
        >>> trace.regret < bfw.regret_bound(learner)
        True
    """

    _can_factor = True

    def __init__(
        self,
        domain: ConvexSet,
        *,
        horizon: int,
        lipschitz: float,
        step_size: float | None = None,
        feedback: Feedback | None = None,
        x0: ArrayLike | None = None,
        seed: Seed = None,
    ) -> None:
        self._horizon = checks.count("horizon", horizon)
        self._lipschitz = checks.positive("lipschitz", lipschitz)
        self._step_size = None if step_size is None else checks.positive("step_size", step_size)
        constants = {"lipschitz": self._lipschitz, "step_size": self._step_size}
        super().__init__(domain, feedback, x0, seed, horizon=self._horizon, **constants)

    @property
    def _eta(self) -> float:
        estimate_bound = self._lipschitz * (1 if self._feedback._gradients else self._dim)
        theorem = self._geometry.outer_radius / (estimate_bound * (self._horizon + 2) ** (2 / 3))
        return float(self._step_size or theorem)

    def _make_rule(self, start: Array) -> Rule:
        return Algorithm1(start.copy(), start, np.zeros(start.size), self._eta, self._share)

    def _make_factored_rule(self, region: FactoredSet, start: LowRank) -> FactoredRule:
        cells = Cell(start), Cell(start), Cell(Sum.empty(region.shape))
        return OnFactors(Algorithm1(*cells, self._eta, self._share), region)


@part
class Algorithm1(NamedTuple):
    """The state and the update. Points are arrays, or cells of a `FactoredRegion`."""

    x: Any
    start: Any
    gradient_sum: Any
    eta: float
    share: float

    def probe_share(self, t: int) -> float:
        return self.share

    def update(self, region: Any, t: int, anchor: Any, gradient: Any) -> None:
        # The surrogate is F_t(x) = eta <g_1 + ... + g_t, x> + |x - x_1|^2.
        region.accumulate(self.gradient_sum, gradient)
        # Half its gradient at x_t is x_t - (x_1 - eta G_t / 2).
        region.set_direction(self.x, 1.0, self.start, -self.eta / 2, self.gradient_sum)
        # v_t minimises <grad F_t(x_t), v> over the shrunk set.
        region.lmo(region.direction, region.corner)
        # x_{t+1} = x_t + sigma_t (v_t - x_t), with the sigma_t in [0, 1] that minimises F_t.
        region.line_search(self.x, 0.0)
