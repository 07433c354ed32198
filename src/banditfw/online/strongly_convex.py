"""Ding and Lavaei's Algorithm 2."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.factors import Matrix, Sum
from banditfw._core.jit.marks import part
from banditfw._core.low_rank import LowRank
from banditfw._core.types import Array, Seed
from banditfw._core.vectors import add, combine
from banditfw.online.centred_set import CentredSet
from banditfw.online.dense_player import Rule
from banditfw.online.factored.player import FactoredRule
from banditfw.online.factored.region import accumulated, step
from banditfw.online.feedback.kind import Feedback
from banditfw.online.learner import FixedHorizonLearner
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
        return ApproximateLeader(start, anchor_sum, gradient_sum, self._curvature, self._share)

    def _make_factored_rule(self, region: FactoredSet, start: LowRank) -> FactoredRule:
        none = Sum.empty(region.shape)
        return FactoredApproximateLeader(start, none, none, self._curvature, self._share)


@part
class ApproximateLeader(NamedTuple):
    x: Array
    anchor_sum: Array
    gradient_sum: Array
    curvature: float
    share: float

    def probe_share(self, t: int) -> float:
        return self.share

    def update(self, region: CentredSet, t: int, anchor: Array, gradient: Array) -> None:
        add(self.anchor_sum, 1.0, anchor)
        add(self.gradient_sum, 1.0, gradient)
        combine(region.target, 1 / t, self.anchor_sum, -1 / (self.curvature * t), self.gradient_sum)
        region.step(self.x, region.target)


@dataclass
class FactoredApproximateLeader:
    x: LowRank
    anchor_sum: Sum
    gradient_sum: Sum
    curvature: float
    share: float

    stored = ("x", "anchor_sum", "gradient_sum")

    def probe_share(self, t: int) -> float:
        return self.share

    def update(self, region: FactoredSet, t: int, anchor: LowRank, gradient: Matrix) -> None:
        self.anchor_sum = accumulated(region, self.anchor_sum, anchor)
        self.gradient_sum = accumulated(region, self.gradient_sum, gradient)
        target = self.gradient_sum * (-1 / (self.curvature * t)) + self.anchor_sum.low_rank / t
        self.x = step(region, 1 - self.share, self.x, target)
