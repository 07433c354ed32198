"""Two Frank-Wolfe trackers, a slow and a fast one, mixed by online gradient descent.

Each follows a target that the gradients push about. The slow target may wind up far outside the
set, which steadies it on a face. The fast one is held just outside, so that it can turn at once.
"""

from typing import NamedTuple

import numpy as np

from banditfw._core.jit.marks import inlined, part
from banditfw._core.types import Array
from banditfw._core.vectors import add, combine, dot, dot_with_difference, norm
from banditfw.online.centred_set import CentredSet
from banditfw.online.feedback.prober import ProbeSchedule
from banditfw.online.recentred import Regulariser, make_regulariser

LEASH = 0.03  # how far the fast target may lie outside the set, as a share of its radius
MIXING_STEP = 0.25  # times the slope over the root of its sum of squares


@part
class Tracker(NamedTuple):
    iterate: Array  # y
    goal: Array  # z

    def follow(self, region: CentredSet, gradient: Array, kept: float, step: float) -> float:
        """Move the target, step towards it, and return the duality gap before that step."""
        _push(self.goal, region.direction, self.iterate, gradient, kept, step)
        return region.descend(self.iterate, 0.0)


@part
class TwoTrackers(NamedTuple):
    x: Array
    slow: Tracker
    fast: Tracker
    mixture: Array  # lambda, the fast tracker's share; and sqrt(H)
    gradient_sum: Array  # kept only where it narrows noisy probes
    regulariser: Regulariser
    schedule: ProbeSchedule

    def probe_share(self, t: int) -> float:
        return self.schedule.share_at(t, self.gradient_sum, self.regulariser.root_sum_squares[0])

    def update(self, region: CentredSet, t: int, anchor: Array, gradient: Array) -> None:
        self.remix(dot_with_difference(gradient, self.fast.iterate, self.slow.iterate))
        if self.schedule.noisy:
            add(self.gradient_sum, 1.0, gradient)
        radius, before = region.geometry.outer_radius, self.regulariser.weight[0]
        self.regulariser.absorb(norm(gradient), radius)
        weight = self.regulariser.weight[0]
        if weight > 1e-300:  # no gradient yet: 1/weight would overflow
            self.slow.follow(region, gradient, before / weight, 1 / weight)
            gap = self.fast.follow(region, gradient, before / weight, 1 / weight)
            away = region.direction  # y - z, which is normal to the set at the vertex
            square = dot(away, away)
            excess = square - gap - LEASH * radius * np.sqrt(square)
            if excess > 0:
                add(self.fast.goal, excess / square, away)
        share = self.mixture[0]
        combine(self.x, 1 - share, self.slow.iterate, share, self.fast.iterate)

    def remix(self, slope: float) -> None:
        self.mixture[1] = np.hypot(self.mixture[1], slope)
        if self.mixture[1] > 0:
            share = self.mixture[0] - MIXING_STEP * slope / self.mixture[1]
            self.mixture[0] = min(max(share, 0.0), 1.0)


def make_trackers(start: Array, schedule: ProbeSchedule) -> TwoTrackers:
    slow, fast = (Tracker(start.copy(), start.copy()) for _ in range(2))
    mixture, gradient_sum = np.array([0.5, 0.0]), np.zeros(start.size)
    return TwoTrackers(start, slow, fast, mixture, gradient_sum, make_regulariser(), schedule)


@inlined
def _push(goal: Array, away: Array, y: Array, gradient: Array, kept: float, step: float) -> None:
    for i in range(goal.size):
        away[i] = kept * (y[i] - goal[i]) + step * gradient[i]
        goal[i] = y[i] - away[i]
