"""Baseline: Garber and Kretzu's bandit conditional gradient."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.jit.marks import part
from banditfw._core.types import Array, Seed
from banditfw._core.vectors import add, combine
from banditfw.online.centred_set import CentredSet
from banditfw.online.dense_player import Rule
from banditfw.online.feedback.kind import Feedback
from banditfw.online.feedback.one_point import OnePoint
from banditfw.online.learner import FixedHorizonLearner
from banditfw.sets.domain import ConvexSet


class BlockedFrankWolfe(FixedHorizonLearner):
    """Garber and Kretzu's method: stay put for sqrt(T) rounds, then approach the leader.

    After a block it takes Frank-Wolfe steps on eta <G, x> + |x - x_1|^2 until the duality gap is
    at most 16 R^2 / sqrt(T).

    Args:
        domain: The feasible set.
        horizon: The number of rounds, T.
        loss_bound: A bound on the size of the losses.
        feedback: `OnePoint()` by default.
        x0: Where to start; by default the centre.
        seed: What `numpy.random.default_rng` takes.

    Examples:
        >>> from banditfw.baselines import BlockedFrankWolfe
        >>> BlockedFrankWolfe(bfw.Simplex(3), horizon=100, loss_bound=1.0).ask().points.shape
        (1, 3)
    """

    _default_feedback = OnePoint
    _handles_noise = True

    def __init__(
        self,
        domain: ConvexSet,
        *,
        horizon: int,
        loss_bound: float,
        feedback: Feedback | None = None,
        x0: ArrayLike | None = None,
        seed: Seed = None,
    ) -> None:
        self._horizon = checks.count("horizon", horizon)
        self._loss_bound = checks.positive("loss_bound", loss_bound)
        super().__init__(
            domain, feedback, x0, seed, horizon=self._horizon, loss_bound=self._loss_bound
        )

    def _natural_share(self) -> float:
        return self._horizon ** (-1 / 4)

    def _make_rule(self, start: Array) -> Rule:
        r, big_r, horizon = self._geometry.inner_radius, self._geometry.outer_radius, self._horizon
        return BlockedLeader(
            x=start.copy(),
            start=start,
            gradient_sum=np.zeros(start.size),
            block=round(math.sqrt(horizon)),
            step_size=2 * r * big_r / (self._dim * self._loss_bound * horizon ** (3 / 4)),
            tolerance=16 * big_r**2 / math.sqrt(horizon),
            share=self._share,
        )


@part
class BlockedLeader(NamedTuple):
    x: Array
    start: Array
    gradient_sum: Array
    block: int
    step_size: float
    tolerance: float
    share: float

    def probe_share(self, t: int) -> float:
        return self.share

    def update(self, region: CentredSet, t: int, anchor: Array, gradient: Array) -> None:
        add(self.gradient_sum, 1.0, gradient)
        if t % self.block == 0:
            combine(region.target, 1.0, self.start, -self.step_size / 2, self.gradient_sum)
            # The region's objective is half of ours. Frank-Wolfe's rate needs under 4 sqrt(T)
            # steps; the limit ends the loop when a far too small loss_bound leaves only rounding.
            for _ in range(10 * self.block):
                if not region.step_unless_close(self.x, region.target, self.tolerance / 2):
                    break
