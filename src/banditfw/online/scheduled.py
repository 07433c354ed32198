"""Baseline: online Frank-Wolfe with a fixed schedule of steps."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.jit.marks import part
from banditfw._core.types import Array, Seed
from banditfw._core.vectors import add, blend, combine
from banditfw.online.centred_set import CentredSet
from banditfw.online.dense_player import Rule
from banditfw.online.feedback.kind import Feedback
from banditfw.online.learner import FixedHorizonLearner
from banditfw.sets.domain import ConvexSet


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
        needed = "lipschitz" if self._probing.gradients else "loss_bound"
        bound, diameter = self._settings[needed], 2 * self._geometry.outer_radius
        if bound is None:
            raise ValueError(f"ScheduledFrankWolfe with {self._feedback!r} needs {needed}=")
        if self._probing.gradients:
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
