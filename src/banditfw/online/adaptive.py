"""The default learner, which needs no constants and no horizon, and its two update rules."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.jit.marks import compiled, part
from banditfw._core.low_rank import LowRank
from banditfw._core.types import Array, Seed
from banditfw._core.vectors import add, blend, combine, dot, dot_with_difference, norm
from banditfw.online import tuning
from banditfw.online.centred_set import CentredSet
from banditfw.online.factored.default import FactoredDefault
from banditfw.online.factored.player import FactoredRule
from banditfw.online.feedback.kinds import Feedback, TwoPoint
from banditfw.online.feedback.prober import ProbeSchedule, make_schedule
from banditfw.online.learner import OnlineLearner
from banditfw.online.player import Rule
from banditfw.sets.domain import ConvexSet
from banditfw.sets.factored.base import FactoredSet
from banditfw.sets.geometry import Geometry


class AdaptiveFrankWolfe(OnlineLearner):
    """The learner to try first. It is a heuristic: no regret bound is proved for it.

    Two trackers each take one Frank-Wolfe step a round towards a regularised leader. One is
    steady and the other follows a moving optimum, and the learner learns how to mix them. The
    regulariser's weight is 2 sqrt(sum |g|^2) / R, so the scale of the loss does not matter. Nor do
    units: each coordinate is measured by its range over the set, so set realistic bounds.

    A gradient is clipped to three times the longest so far, and a lone outlier is ignored.

    On a factored set it calls no oracle. It learns from a sparse gradient's entries by a Kalman
    filter on thin factors, and from any other gradient by a projected step. It finds the rank.

    With `TwoPoint(noisy=False)`, tickets 16, 64, 256, ... hold one point twice. They teach
    nothing, but a warning follows if the two readings reveal noise.

    Args:
        domain: The feasible set.
        half_life: Run one tracker instead, for which a gradient counts half after so many rounds.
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

    _guards_gradients = _can_factor = True

    def __init__(
        self,
        domain: ConvexSet,
        *,
        half_life: float | None = None,
        feedback: Feedback | None = None,
        x0: ArrayLike | None = None,
        seed: Seed = None,
    ) -> None:
        self._half_life = None if half_life is None else checks.positive("half_life", half_life)
        super().__init__(domain, feedback, x0, seed, half_life=self._half_life)

    def _repeats_points(self) -> bool:
        return isinstance(self._feedback, TwoPoint) and not self._feedback._noisy

    def _choose_geometry(self) -> Geometry:
        return self.domain._rescaled

    def _make_rule(self, start: Array) -> Rule:
        if self._half_life is None:
            return make_trackers(start, make_schedule(self._feedback))
        return RecentredLeader(
            x=start,
            gradient_sum=np.zeros(start.size),
            centre_sum=np.zeros(start.size),
            regulariser=make_regulariser(self._half_life),
            schedule=make_schedule(self._feedback, self._half_life),
        )

    def _make_factored_rule(self, region: FactoredSet, start: LowRank) -> FactoredRule:
        schedule = make_schedule(self._feedback, self._half_life)
        return FactoredDefault(schedule, region, start, self._stream, kept_share(self._half_life))


def kept_share(half_life: float | None) -> float:
    """Return the discount by which all earlier gradients are multiplied each round."""
    return 1.0 if half_life is None else float(0.5 ** (1 / half_life))


@part
class Regulariser(NamedTuple):
    """The scalars that both dense rules share."""

    root_sum_squares: Array  # the root of the sum of the gradients' squared norms
    weight: Array  # of the regulariser
    keep: float  # the discount on all earlier rounds

    def absorb(self, gradient_norm: float, radius: float) -> float:
        """Take in a gradient, and return the weight that the current decision gets as a centre."""
        self.root_sum_squares[0] = np.hypot(self.keep * self.root_sum_squares[0], gradient_norm)
        kept = self.keep * self.weight[0]
        self.weight[0] = 2 * self.root_sum_squares[0] / radius
        return self.weight[0] - kept


def make_regulariser(half_life: float | None = None) -> Regulariser:
    return Regulariser(np.zeros(1), np.zeros(1), kept_share(half_life))


@part
class RecentredLeader(NamedTuple):
    """One Frank-Wolfe step a round towards the regularised leader, which may forget."""

    x: Array
    gradient_sum: Array
    centre_sum: Array  # of the earlier decisions, each with the weight that it added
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
            step = 1 / weight
            region.set_direction(self.x, step, self.centre_sum, -step, self.gradient_sum)
            region.lmo(region.direction, region.corner)
            region.line_search(self.x, 0.0)


class Tracker(NamedTuple):
    """One of the default's two iterates, with the point that its Frank-Wolfe steps approach."""

    iterate: Array
    target: Array  # the regularised leader, which may lie outside the set


@part
class TwoTrackers(NamedTuple):
    """Two Frank-Wolfe trackers, a slow and a fast one, mixed by online gradient descent.

    Each steps towards a target that sums the gradients, as in dual averaging. The slow target may
    move far outside the set, which steadies its tracker on a face. The fast one is held just
    outside, so it can turn at once.
    """

    x: Array
    slow: Tracker
    fast: Tracker
    mixture: Array  # the fast tracker's share, and the root sum of squares of its slopes
    gradient_sum: Array  # kept only where it narrows noisy probes
    regulariser: Regulariser
    schedule: ProbeSchedule
    fast_bound: float
    mixing_step: float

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
            direction, gap = region.direction, 0.0
            for y, target in (self.slow, self.fast):
                _push(target, direction, y, gradient, before / weight, 1 / weight)
                region.lmo(direction, region.corner)
                gap = region.line_search(y, 0.0)
            # That last direction is normal to the set at the vertex, so it measures how far the
            # fast target lies outside.
            square = dot(direction, direction)
            excess = square - gap - self.fast_bound * radius * np.sqrt(square)
            if excess > 0:
                add(self.fast.target, excess / square, direction)
        share = self.mixture[0]
        combine(self.x, 1 - share, self.slow.iterate, share, self.fast.iterate)

    def remix(self, slope: float) -> None:
        self.mixture[1] = np.hypot(self.mixture[1], slope)
        if self.mixture[1] > 0:
            share = self.mixture[0] - self.mixing_step * slope / self.mixture[1]
            self.mixture[0] = min(max(share, 0.0), 1.0)


def make_trackers(start: Array, schedule: ProbeSchedule) -> TwoTrackers:
    slow, fast = (Tracker(start.copy(), start.copy()) for _ in range(2))
    mixture, gradient_sum = np.array([0.5, 0.0]), np.zeros(start.size)
    tuned = tuning.ADAPTIVE.fast_bound, tuning.ADAPTIVE.mixing_step
    state = start, slow, fast, mixture, gradient_sum, make_regulariser()
    return TwoTrackers(*state, schedule, *tuned)


@compiled
def _push(
    target: Array, direction: Array, y: Array, gradient: Array, kept: float, step: float
) -> None:
    """Move the target by one gradient, and write the direction from it to y."""
    for i in range(target.size):
        direction[i] = kept * (y[i] - target[i]) + step * gradient[i]
        target[i] = y[i] - direction[i]
