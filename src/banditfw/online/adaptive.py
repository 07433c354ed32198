"""The default learner, which needs no constants and no horizon."""

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.types import Array, Seed
from banditfw.online.feedback.kind import Feedback
from banditfw.online.feedback.prober import make_schedule
from banditfw.online.feedback.two_point import TwoPoint
from banditfw.online.learner import OnlineLearner
from banditfw.online.player import Rule
from banditfw.online.recentred import RecentredLeader, make_regulariser
from banditfw.online.trackers import make_trackers
from banditfw.sets.domain import ConvexSet
from banditfw.sets.geometry import Geometry


class AdaptiveFrankWolfe(OnlineLearner):
    """The learner to try first. It is a heuristic: no regret bound is proved for it.

    Two trackers each take one Frank-Wolfe step a round towards a regularised leader. One is
    steady and the other follows a moving optimum, and the learner learns how to mix them. The
    regulariser's weight is 2 sqrt(sum |g|^2) / R, so the scale of the loss does not matter. Nor do
    units: each coordinate is measured by its range over the set, so set realistic bounds.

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
        return isinstance(self._feedback, TwoPoint) and not self._probing.noisy

    def _choose_geometry(self) -> Geometry:
        return self._set.rescaled

    def _make_rule(self, start: Array) -> Rule:
        if self._half_life is None:
            return make_trackers(start, make_schedule(self._probing))
        return RecentredLeader(
            x=start,
            gradient_sum=np.zeros(start.size),
            centre_sum=np.zeros(start.size),
            regulariser=make_regulariser(self._half_life),
            schedule=make_schedule(self._probing, self._half_life),
        )
