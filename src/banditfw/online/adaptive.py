"""The default learner, which needs no constants and no horizon."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.compiled import part
from banditfw._core.types import Array, Seed
from banditfw._core.vectors import blend, combine, norm
from banditfw.feedback.kind import Feedback
from banditfw.feedback.two_point import TwoPoint
from banditfw.online.learner import Learner, Rule
from banditfw.online.probe_schedule import ProbeSchedule, make_schedule
from banditfw.online.region import Region
from banditfw.sets.domain import Domain
from banditfw.sets.geometry import Geometry


class AdaptiveFrankWolfe(Learner):
    """The learner to try first. It is a heuristic: no regret bound is proved for it.

    Each round takes one Frank-Wolfe step towards the regularised leader. The regulariser is
    centred on the past decisions, and its weight is 2 sqrt(sum |g|^2) / R, so the scale of the
    loss does not matter. Nor do units: each coordinate is measured by its range over the set, so
    set realistic bounds.

    With `TwoPoint(noisy=False)`, tickets 16, 64, 256, ... hold one point twice. They teach
    nothing, but a warning follows if the two readings reveal noise.

    Args:
        domain: The feasible set.
        half_life: For losses that drift, the number of rounds after which a gradient counts half.
        feedback: `TwoPoint()` by default.
        x0: Where to start; by default the centre.
        seed: What `numpy.random.default_rng` takes.

    Examples:
        >>> learner = bfw.AdaptiveFrankWolfe(bfw.Simplex(3), seed=0)
        >>> for _ in range(3000):
        ...     query = learner.ask()
        ...     learner.tell(query, [np.sum((p - [0.5, 0.3, 0.2]) ** 2) for p in query.points])
        >>> learner.x.round(2)
        array([0.5, 0.3, 0.2])
    """

    def __init__(
        self,
        domain: Domain,
        *,
        half_life: float | None = None,
        feedback: Feedback | None = None,
        x0: ArrayLike | None = None,
        seed: Seed = None,
    ) -> None:
        self._half_life = None if half_life is None else checks.positive("half_life", half_life)
        super().__init__(domain, feedback, x0, seed, half_life=self._half_life)
        self._repeats_points = isinstance(self._feedback, TwoPoint) and not self._feedback._noisy

    def _choose_geometry(self) -> Geometry:
        return self._domain._rescaled

    def _make_rule(self, start: Array) -> Rule:
        return RecentredLeader(
            x=start,
            gradient_sum=np.zeros(start.size),
            centre_sum=np.zeros(start.size),
            regulariser=make_regulariser(self._half_life),
            schedule=make_schedule(self._feedback, self._half_life),
        )


@part
class Regulariser(NamedTuple):
    """The scalars of the rule, which hold however its vectors are stored."""

    root_sum_squares: Array  # sqrt(S)
    weight: Array  # beta
    keep: float  # k

    def absorb(self, gradient_norm: float, radius: float) -> float:
        """Take in a gradient, and return the weight that the current decision gets as a centre."""
        self.root_sum_squares[0] = math.hypot(self.keep * self.root_sum_squares[0], gradient_norm)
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

    def update(self, region: Region, t: int, anchor: Array, gradient: Array) -> None:
        keep = self.regulariser.keep
        pull = self.regulariser.absorb(norm(gradient), region.geometry.outer_radius)
        blend(self.gradient_sum, keep, 1.0, gradient)
        blend(self.centre_sum, keep, pull, self.x)
        weight = self.regulariser.weight[0]
        if weight > 1e-300:  # no gradient yet, or all forgotten: 1/weight would overflow
            combine(region.target, 1 / weight, self.centre_sum, -1 / weight, self.gradient_sum)
            region.step(self.x, region.target)
