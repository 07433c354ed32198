"""Baselines: projected gradient, scheduled Frank-Wolfe steps, and blocks of them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.jit.marks import part
from banditfw._core.types import Array, Seed
from banditfw._core.vectors import add, blend, combine, norm
from banditfw.online.centred_set import CentredSet
from banditfw.online.feedback.kinds import Feedback, OnePoint
from banditfw.online.feedback.prober import ProbeSchedule, make_schedule
from banditfw.online.learner import FixedHorizonLearner, OnlineLearner
from banditfw.online.player import Rule
from banditfw.sets.domain import ConvexSet, Projector


class ProjectedGradient(OnlineLearner):
    """Projected gradient descent with steps R g / (2 sqrt(sum |g|^2)).

    It works on `Simplex`, `Box`, `Spectrahedron` and the norm balls; a `GroupBall` must have
    `within=2`.

    Args:
        domain: A set that can project.
        feedback: `TwoPoint()` by default.
        x0: Where to start; by default the centre.
        seed: What `numpy.random.default_rng` takes.

    Examples:
        >>> from banditfw.baselines import ProjectedGradient
        >>> learner = ProjectedGradient(bfw.LpBall(2), feedback=bfw.Gradient())
        >>> learner.tell(learner.ask(), [-3.0, -4.0])
        >>> learner.x
        array([0.3, 0.4])
    """

    def __init__(
        self,
        domain: ConvexSet,
        *,
        feedback: Feedback | None = None,
        x0: ArrayLike | None = None,
        seed: Seed = None,
    ) -> None:
        super().__init__(domain, feedback, x0, seed)

    def _choose_oracle(self) -> Projector:
        if self.domain._projector is None:
            raise ValueError(
                f"ProjectedGradient needs a projection, which {self.domain!r} does not have"
            )
        return self.domain._projector

    def _make_rule(self, start: Array) -> Rule:
        schedule = make_schedule(self._feedback)
        return ProjectedSteps(start, np.zeros(start.size), np.zeros(1), schedule)


@part
class ProjectedSteps(NamedTuple):
    x: Array
    gradient_sum: Array
    root_sum_squares: Array
    schedule: ProbeSchedule

    def probe_share(self, t: int) -> float:
        return self.schedule.share_at(t, self.gradient_sum, self.root_sum_squares[0])

    def update(self, region: CentredSet, t: int, anchor: Array, gradient: Array) -> None:
        add(self.gradient_sum, 1.0, gradient)
        self.root_sum_squares[0] = np.hypot(self.root_sum_squares[0], norm(gradient))
        if self.root_sum_squares[0] > 0:
            add(self.x, -0.5 * region.geometry.outer_radius / self.root_sum_squares[0], gradient)
            region.project(self.x)


class ScheduledFrankWolfe(FixedHorizonLearner):
    """Steps of a set length towards lmo(eta G + 2 (x - x_1)).

    With `Gradient()` this is Hazan and Kale's online Frank-Wolfe. With values it is Chen, Zhang
    and Karbasi's PFBCO.

    Args:
        domain: The feasible set.
        horizon: The number of rounds, T.
        lipschitz: A bound on the norm of the gradients; needed with `Gradient()`.
        loss_bound: A bound on the size of the losses; needed with any other feedback.
        feedback: `TwoPoint()` by default.
        x0: Where to start; by default the centre.
        seed: What `numpy.random.default_rng` takes.

    Examples:
        >>> from banditfw.baselines import ScheduledFrankWolfe
        >>> pfbco = ScheduledFrankWolfe(bfw.Simplex(3), horizon=100, loss_bound=1.0)
        >>> pfbco.ask().points.shape
        (2, 3)
    """

    _handles_noise = True

    def __init__(
        self,
        domain: ConvexSet,
        *,
        horizon: int,
        lipschitz: float | None = None,
        loss_bound: float | None = None,
        feedback: Feedback | None = None,
        x0: ArrayLike | None = None,
        seed: Seed = None,
    ) -> None:
        self._horizon = checks.count("horizon", horizon)
        bounds = {
            name: None if bound is None else checks.positive(name, bound)
            for name, bound in (("lipschitz", lipschitz), ("loss_bound", loss_bound))
        }
        super().__init__(domain, feedback, x0, seed, horizon=self._horizon, **bounds)

    def _natural_share(self) -> float:
        return self._horizon ** (-1 / 5)

    def _make_rule(self, start: Array) -> Rule:
        needed = "lipschitz" if self._feedback._gradients else "loss_bound"
        bound, diameter = self._settings[needed], 2 * self._geometry.outer_radius
        if bound is None:
            raise ValueError(f"ScheduledFrankWolfe with {self._feedback!r} needs {needed}=")
        if self._feedback._gradients:
            step_size = diameter / (2 * bound * self._horizon ** (3 / 4))
            first_step, decay = 2.0, 1 / 2
        else:
            step_size = diameter / (math.sqrt(2) * self._dim * bound * self._horizon ** (4 / 5))
            first_step, decay = 1.0, 2 / 5
        return ScheduledSteps(
            start.copy(), start, np.zeros(start.size), step_size, first_step, decay, self._share
        )


@part
class ScheduledSteps(NamedTuple):
    x: Array
    start: Array
    gradient_sum: Array
    step_size: float
    first_step: float
    decay: float
    share: float

    def probe_share(self, t: int) -> float:
        return self.share

    def update(self, region: CentredSet, t: int, anchor: Array, gradient: Array) -> None:
        add(self.gradient_sum, 1.0, gradient)
        combine(region.direction, 2.0, self.x, -2.0, self.start)
        add(region.direction, self.step_size, self.gradient_sum)
        length = min(1.0, self.first_step / t**self.decay)
        region.lmo(region.direction, region.corner)
        blend(self.x, 1 - length, length, region.corner)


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
            half_step = self.step_size / 2
            # The region's objective is half of ours. Frank-Wolfe's rate needs under 4 sqrt(T)
            # steps; the limit ends the loop when a far too small loss_bound leaves only rounding.
            for _ in range(10 * self.block):
                region.set_direction(self.x, 1.0, self.start, -half_step, self.gradient_sum)
                region.lmo(region.direction, region.corner)
                if region.line_search(self.x, self.tolerance / 2) <= self.tolerance / 2:
                    break
