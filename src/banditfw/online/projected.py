"""Baseline: the method that needs a projection."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core.jit.marks import part
from banditfw._core.types import Array, Seed
from banditfw._core.vectors import add, norm
from banditfw.online.centred_set import CentredSet
from banditfw.online.dense_player import Rule
from banditfw.online.feedback.kind import Feedback
from banditfw.online.feedback.prober import ProbeSchedule, make_schedule
from banditfw.online.learner import OnlineLearner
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
        if self._set.projector is None:
            raise ValueError(
                f"ProjectedGradient needs a projection, which {self.domain!r} does not have"
            )
        return self._set.projector

    def _make_rule(self, start: Array) -> Rule:
        schedule = make_schedule(self._probing)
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
