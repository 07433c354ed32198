"""The default learner on a model's weights, as offsets from where they began.

It is the rule and the estimate of `AdaptiveFrankWolfe`, without tickets or a set, whose arrays
would triple the memory. No regret is counted, so probes may be wide.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from banditfw._core.jit.marks import Kernel, arrays_in, part
from banditfw._core.randomness import make_stream
from banditfw._core.types import Array, Indices, Seed
from banditfw._core.vectors import combine, norm, scale
from banditfw.online import tuning
from banditfw.online.centred_set import CentredSet
from banditfw.online.dual_averaging import make_rule
from banditfw.online.feedback.guards import make_guard
from banditfw.online.feedback.kinds import TwoPoint
from banditfw.online.feedback.prober import make_schedule
from banditfw.online.remembering import RememberingEstimator, make_remembering
from banditfw.online.step_size import make_step_size
from banditfw.sets.geometry import Geometry, WholeSpace, make_chart


@part
class Balls(NamedTuple):
    """A ball about 0 for each group of weights. A radius may be infinite."""

    ends: Indices
    radii: Array
    x: Array  # the rule's decision

    def project(self, x: Array) -> None:
        for k in range(self.radii.size):
            if self.radii[k] < math.inf:
                group = x[self.ends[k] : self.ends[k + 1]]
                length = norm(group)
                if length > self.radii[k]:
                    scale(group, self.radii[k] / length)

    def vertex(self, direction: Array, out: Array) -> None:
        """Give the point nearest to the rule's target, since an unbounded group has no vertex."""
        combine(out, 1.0, self.x, -1.0, direction)
        self.project(out)


class OffsetLearner:
    """Takes steps from pairs of values.

    Args:
        sizes: The number of weights in each group.
        radii: How far each group may move.
        typical: The root mean square of the weights, which sets the width of the first probes.
    """

    def __init__(
        self, sizes: Sequence[int], radii: Sequence[float], typical: float, seed: Seed
    ) -> None:
        size, self._tuned = sum(sizes), tuning.ADAPTIVE
        self.radii = list(radii)
        inner, outer = min(radii), math.hypot(*radii)
        first = min(self._tuned.weights_probe * typical * math.sqrt(size), outer / 2)
        # The rounds so far, the least width, the width that resolves a slope, and the noise.
        self.progress = np.array([0.0, first, first, 0.0])
        # In a network, a step that is as long as the line search allows may leave lasting noise.
        trust = self._tuned.trust
        longest = min(trust * typical * math.sqrt(size), tuning.STEP.longest_step * outer)
        step = make_step_size(tuning.STEP.first_step * first, longest, size, trust=trust)
        step = step._replace(tuned=step.tuned._replace(path_window=self._tuned.weights_window))
        schedule, guard = make_schedule(TwoPoint()), make_guard(active=True)
        self.rule = make_rule(np.zeros(size), step, schedule, guard)
        self._estimator = make_remembering(self.rule, make_stream(seed), 1)
        balls = Balls(np.cumsum([0, *sizes]), np.array(radii, float), self.rule.x)
        # These two arrays serve in turn for the probes, the estimate and the Frank-Wolfe step.
        direction, self.scratch = np.zeros(size), np.zeros(size)
        none = np.zeros(0)
        chart = make_chart(none, none, none, rescaled=False)._replace(identity=True)
        geometry = Geometry(chart, WholeSpace(size), size, inner, outer)
        calls = np.zeros(1, np.int64)
        region = CentredSet(balls, geometry, 1.0, calls, none, self.scratch, none, direction)
        self._draw = Kernel(_draw, self._estimator, region)
        self._place = Kernel(_place, region)
        self._learn = Kernel(_learn, self._estimator, region)

    def step(self, read: Callable[[Array], float]) -> None:
        """Read the loss at two offsets, which `read` may overwrite, and learn from the values."""
        rounds, least, resolving, noise = self.progress.tolist()
        t, tuned = int(rounds) + 1, self._tuned
        width = float(max(resolving, self.rule.step.typical_step()))
        reach, values = width / self._draw(), np.empty(2)
        for k, sign in enumerate((1.0, -1.0)):
            self._place(sign * reach)
            values[k] = read(self.scratch)
        if t.bit_count() == 1 or (noise and t % 16 == 0):  # a second reading reveals any noise
            self._place(-reach)
            noise += (abs(read(self.scratch) - values[1]) - noise) / min(t.bit_length(), 4)
        if not self._learn(t, width, values):
            raise ValueError("the losses are so large that their gradient overflows")
        # Noise, rounding or a score that moves in steps hides the slope until probes are wider.
        difference = abs(values[0] - values[1])
        if noise and difference:
            resolving *= tuned.noise_widening ** ((difference < noise) - tuned.noise_share)
        else:
            resolving *= tuned.tie_widening ** ((difference == 0) - tuned.tie_share)
        self.progress[:] = t, least, min(max(resolving, least), least / tuned.weights_probe), noise

    def shift(self, first: int, change: Array) -> None:
        """Take over a move of some weights that someone else has made."""
        for point in (self.rule.x, self.rule.target, self.rule.average):
            point[first : first + change.size] += change

    def memory(self) -> dict[str, Array]:
        """Return all that changes from step to step."""
        estimator = self._estimator
        own = {"remembered": estimator.remembered, "signs": estimator.signs, "fit": estimator.fit}
        counters = {"random": estimator.stream.counter, "progress": self.progress}
        return arrays_in(self.rule) | own | counters


def _draw(estimator: RememberingEstimator, region: CentredSet) -> float:
    return estimator.draw(region.geometry, region.corner[None], 0)


def _place(region: CentredSet, reach: float) -> None:
    combine(region.direction, 1.0, region.oracle.x, reach, region.corner)
    region.oracle.project(region.direction)


def _learn(
    estimator: RememberingEstimator,
    region: CentredSet,
    t: int,
    width: float,
    values: Array,
) -> bool:
    rule, geometry, gradient = estimator.rule, region.geometry, region.direction
    directions = region.corner[None]
    error = estimator.estimate(geometry, width, directions, values, gradient)
    length = norm(gradient)
    if not math.isfinite(length):
        return False
    kept = rule.guard.admit(length, True, error < math.inf)
    if kept != 1:
        scale(gradient, kept)
    estimator.remember(geometry, directions, values, kept)
    rule.update(region, t, rule.x, gradient)
    return True
