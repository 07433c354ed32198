"""The default learner, which needs no constants and no horizon."""

import math
from typing import Any

from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.low_rank import LowRank
from banditfw._core.types import Array, Seed
from banditfw.online import tuning
from banditfw.online.dual_averaging import DualAveraging, make_rule
from banditfw.online.factored.default import FactoredDefault
from banditfw.online.factored.player import FactoredRule
from banditfw.online.feedback.kinds import (
    Estimator,
    Feedback,
    OnePoint,
    TwoPoint,
    TwoPointEstimator,
)
from banditfw.online.feedback.prober import make_schedule
from banditfw.online.learner import OnlineLearner
from banditfw.online.player import Rule
from banditfw.online.remembering import make_remembering
from banditfw.online.step_size import make_step_size
from banditfw.sets.domain import ConvexSet
from banditfw.sets.factored.base import FactoredSet
from banditfw.sets.geometry import Geometry


class AdaptiveFrankWolfe(OnlineLearner):
    """The learner to try first. No regret bound is proved for it, but it has a `certificate`.

    Gradient steps move a target, and one or two Frank-Wolfe steps a round follow it. A line search
    along the recent path sets their length. So the scale of the loss does not matter, a set that is
    far too large costs little, and a moving optimum is followed. Each coordinate is measured by its
    range over the set. With `TwoPoint()` it remembers the gradient, and spends each probe on what
    has changed.

    A gradient is clipped to three times the longest so far, and a lone outlier is ignored.

    On a factored set it calls no oracle. It learns from a sparse gradient's entries by a Kalman
    filter on thin factors, and from any other gradient by a projected step. It finds the rank.

    With `TwoPoint(noisy=False)`, tickets 16, 64, 256, ... hold one point twice. They teach
    nothing, but a warning follows if the two readings reveal noise.

    Args:
        domain: The feasible set.
        half_life: The rounds after which a gradient counts half. Drift needs no such setting.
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
        radius, tuned = self._geometry.outer_radius, tuning.STEP
        first = tuned.first_noisy_step if self._feedback._noisy else tuned.first_step
        longest = tuned.longest_step * radius
        step = make_step_size(
            first * radius,
            longest,
            self._geometry.dim,
            # A lone value also shows the learner's own last move, which longer steps would amplify.
            largest_gain=longest if isinstance(self._feedback, OnePoint) else math.inf,
            noisy=self._feedback._noisy,
            half_life=self._half_life,
            probes_path=isinstance(self._feedback, TwoPoint),
        )
        schedule = make_schedule(self._feedback, self._half_life, narrow=True)
        return make_rule(start, step, schedule, self._guard)

    def _make_estimator(self, rule: Any) -> Estimator:
        plain = super()._make_estimator(rule)
        if isinstance(rule, DualAveraging) and isinstance(plain, TwoPointEstimator):
            return make_remembering(rule, self._stream, plain.n_directions)
        return plain

    def _make_factored_rule(self, region: FactoredSet, start: LowRank) -> FactoredRule:
        schedule = make_schedule(self._feedback, self._half_life)
        keep = 0.5 ** (1 / (self._half_life or math.inf))
        return FactoredDefault(schedule, region, start, self._stream, keep, self._guard)
