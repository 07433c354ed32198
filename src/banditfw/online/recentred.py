"""One Frank-Wolfe step a round towards the regularised leader, which may forget."""

from typing import NamedTuple

import numpy as np

from banditfw._core.jit.marks import part
from banditfw._core.types import Array
from banditfw._core.vectors import blend, combine, norm
from banditfw.online.centred_set import CentredSet
from banditfw.online.feedback.prober import ProbeSchedule


@part
class Regulariser(NamedTuple):
    """The scalars of the rule, which hold however its vectors are stored."""

    root_sum_squares: Array  # sqrt(S)
    weight: Array  # beta
    keep: float  # k

    def absorb(self, gradient_norm: float, radius: float) -> float:
        """Take in a gradient, and return the weight that the current decision gets as a centre."""
        self.root_sum_squares[0] = np.hypot(self.keep * self.root_sum_squares[0], gradient_norm)
        kept = self.keep * self.weight[0]
        self.weight[0] = 2 * self.root_sum_squares[0] / radius
        return self.weight[0] - kept


def make_regulariser(half_life: float | None = None) -> Regulariser:
    keep = 1.0 if half_life is None else 0.5 ** (1 / half_life)
    return Regulariser(np.zeros(1), np.zeros(1), keep)


@part
class RecentredLeader(NamedTuple):
    x: Array
    gradient_sum: Array  # G
    centre_sum: Array  # A
    regulariser: Regulariser
    schedule: ProbeSchedule

    def probe_share(self, t: int) -> float:
        return self.schedule.share_at(t, self.gradient_sum, self.regulariser.root_sum_squares[0])

    def update(self, region: CentredSet, t: int, anchor: Array, gradient: Array) -> None:
        keep = self.regulariser.keep
        pull = self.regulariser.absorb(norm(gradient), region.geometry.outer_radius)
        blend(self.gradient_sum, keep, 1.0, gradient)
        blend(self.centre_sum, keep, pull, self.x)
        weight = self.regulariser.weight[0]
        if weight > 1e-300:  # no gradient yet, or all forgotten: 1/weight would overflow
            combine(region.target, 1 / weight, self.centre_sum, -1 / weight, self.gradient_sum)
            region.step(self.x, region.target)
