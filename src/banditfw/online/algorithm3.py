"""Ding and Lavaei's Algorithm 3."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.jit.marks import part
from banditfw._core.randomness import RandomStream
from banditfw._core.types import Array, Seed
from banditfw._core.vectors import add, assign, blend, fill
from banditfw.online.centred_set import CentredSet
from banditfw.online.feedback.kinds import Feedback, ForwardDifference
from banditfw.online.learner import FixedHorizonLearner
from banditfw.online.player import Rule
from banditfw.sets.domain import ConvexSet


class PerturbedLeader(FixedHorizonLearner):
    """Algorithm 3: every T^(1/3) rounds, move to the mean of as many perturbed leaders.

    A leader is lmo(G - w/sigma), with G the sum of the gradient estimates and w uniform in the
    unit ball. For smooth losses on any set the regret is O(T^(2/3)) (Theorems 5 and 6). With
    `Gradient()` this is OSPF.

    Args:
        domain: The feasible set.
        horizon: The number of rounds, T.
        lipschitz: A bound L on the norm of the gradients.
        block: The rounds between moves, and the leaders in each mean; by default T^(1/3).
        perturbation: The radius 1/sigma of the perturbations, in the units of G; by default
            L sqrt(m) T^(2/3) / 2.
        feedback: `ForwardDifference()` by default. Noisy feedback is refused.
        x0: Where to start; by default the centre.
        seed: What `numpy.random.default_rng` takes.

    Examples:
        >>> learner = bfw.PerturbedLeader(bfw.Simplex(3), horizon=1000, lipschitz=1.0, seed=0)
        >>> trace = bfw.simulate(learner, bfw.LinearLosses(np.tile([0.7, 0.0, 0.7], (1000, 1))))
        >>> learner.x.round(2)
        array([0., 1., 0.])
    """

    _default_feedback = ForwardDifference

    def __init__(
        self,
        domain: ConvexSet,
        *,
        horizon: int,
        lipschitz: float,
        block: int | None = None,
        perturbation: float | None = None,
        feedback: Feedback | None = None,
        x0: ArrayLike | None = None,
        seed: Seed = None,
    ) -> None:
        self._horizon = checks.count("horizon", horizon)
        lipschitz = checks.positive("lipschitz", lipschitz)
        block = None if block is None else checks.count("block", block)
        if perturbation is not None:
            perturbation = checks.positive("perturbation", perturbation)
        constants = {"lipschitz": lipschitz, "block": block, "perturbation": perturbation}
        super().__init__(domain, feedback, x0, seed, horizon=self._horizon, **constants)

    def _make_rule(self, start: Array) -> Rule:
        given = self._settings
        block = given["block"] or math.ceil(self._horizon ** (1 / 3))
        theorem = given["lipschitz"] * math.sqrt(self._dim) * self._horizon ** (2 / 3) / 2
        sigma = 1 / (given["perturbation"] or theorem)
        return Algorithm3(start, np.zeros(start.size), self._stream, block, sigma, self._share)


@part
class Algorithm3(NamedTuple):
    x: Array
    gradient_sum: Array
    stream: RandomStream
    block: int  # k
    sigma: float
    share: float

    def probe_share(self, t: int) -> float:
        return self.share

    def update(self, region: CentredSet, t: int, anchor: Array, gradient: Array) -> None:
        region.accumulate(self.gradient_sum, gradient)
        # The point of round t + 1 changes only if k divides t + 1.
        if (t + 1) % self.block == 0:
            fill(region.mean, 0.0)
            for _ in range(self.block):
                # A perturbed leader minimises <sigma G_t - w, x>, for w uniform in the unit ball.
                region.draw_from_ball(self.stream, region.direction)
                blend(region.direction, -1.0, self.sigma, self.gradient_sum)
                region.lmo(region.direction, region.corner)
                add(region.mean, 1 / self.block, region.corner)
            # x_{t+1} is the mean of those k leaders.
            assign(self.x, 1.0, region.mean)
