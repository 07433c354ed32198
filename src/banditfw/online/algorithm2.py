"""Ding and Lavaei's Algorithm 2."""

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


class StronglyConvexFrankWolfe(FixedHorizonLearner):
    """Algorithm 2: one Frank-Wolfe step a round on sum_s <g_s, x> + lambda/2 |x - x_s|^2.

    For strongly convex losses on a strongly convex set the regret is O(sqrt T) (Theorems 3 and 4).

    Args:
        domain: The feasible set.
        horizon: The number of rounds, T.
        strong_convexity: lambda, a lower bound on the curvature of every loss.
        feedback: `TwoPoint()` by default. Noisy feedback is refused.
        x0: Where to start; by default the centre.
        seed: What `numpy.random.default_rng` takes.

    Examples:
        >>> ball = bfw.LpBall(2)
        >>> learner = bfw.StronglyConvexFrankWolfe(ball, horizon=5000, strong_convexity=1, seed=0)
        >>> trace = bfw.simulate(learner, bfw.QuadraticLosses(np.tile([0.3, 0.4], (5000, 1))))
        >>> learner.x.round(2)
        array([0.3, 0.4])
    """

    _can_factor = True

    def __init__(
        self,
        domain: ConvexSet,
        *,
        horizon: int,
        strong_convexity: float,
        feedback: Feedback | None = None,
        x0: ArrayLike | None = None,
        seed: Seed = None,
    ) -> None:
        self._horizon = checks.count("horizon", horizon)
        self._curvature = checks.positive("strong_convexity", strong_convexity)
        super().__init__(
            domain, feedback, x0, seed, horizon=self._horizon, strong_convexity=self._curvature
        )

    def _make_rule(self, start: Array) -> Rule:
        anchor_sum, gradient_sum = np.zeros(start.size), np.zeros(start.size)
        return Algorithm2(start, anchor_sum, gradient_sum, self._curvature, self._share)

    def _make_factored_rule(self, region: FactoredSet, start: LowRank) -> FactoredRule:
        cells = Cell(start), Cell(Sum.empty(region.shape)), Cell(Sum.empty(region.shape))
        return OnFactors(Algorithm2(*cells, self._curvature, self._share), region)


@part
class Algorithm2(NamedTuple):
    """The state and the update. Points are arrays, or cells of a `FactoredRegion`."""

    x: Any
    anchor_sum: Any  # of the x_s at which the gradients were estimated
    gradient_sum: Any
    curvature: float  # lambda
    share: float

    def probe_share(self, t: int) -> float:
        return self.share

    def update(self, region: Any, t: int, anchor: Any, gradient: Any) -> None:
        # The surrogate is F_t(x) = sum over s <= t of <g_s, x> + lambda / 2 |x - x_s|^2.
        region.accumulate(self.anchor_sum, anchor)
        region.accumulate(self.gradient_sum, gradient)
        # Its gradient at x_t, over lambda t, is x_t - (mean of x_s - G_t / (lambda t)).
        step = 1 / (self.curvature * t)
        region.set_direction(self.x, 1 / t, self.anchor_sum, -step, self.gradient_sum)
        # v_t minimises <grad F_t(x_t), v> over the shrunk set.
        region.lmo(region.direction, region.corner)
        # x_{t+1} = x_t + sigma_t (v_t - x_t), with the sigma_t in [0, 1] that minimises F_t.
        region.line_search(self.x, 0.0)
