"""The first half of a round: from a decision to points, and from readings to a gradient."""

import math
from typing import NamedTuple

from banditfw._core.jit.marks import part
from banditfw._core.randomness import RandomStream
from banditfw._core.types import Array
from banditfw._core.vectors import assign, norm, scale
from banditfw.online import tuning
from banditfw.online.certificate import Certificate
from banditfw.online.feedback.guards import GradientGuard, ReadingMonitor
from banditfw.online.feedback.kinds import Estimator, Feedback
from banditfw.sets.geometry import Geometry

LEAST_SHARE = 1e-6  # narrower probes would drown in rounding errors


@part
class Prober(NamedTuple):
    estimator: Estimator
    geometry: Geometry
    monitor: ReadingMonitor
    guard: GradientGuard
    certificate: Certificate
    stream: RandomStream
    shrink: float  # the decision already lies in the set scaled by this

    def ask(self, x: Array, share: float, directions: Array, anchor: Array, points: Array) -> None:
        """Probe at a share of the inner radius, about x drawn in far enough to make room."""
        for k in range(self.estimator.n_normals):
            self.stream.fill_normal(directions[k])
        assign(anchor, (1 - share) / self.shrink, x)
        radius = share * self.geometry.inner_radius
        self.estimator.probe(self.geometry, anchor, radius, directions, points)

    def read(
        self, share: float, anchor: Array, directions: Array, readings: Array, gradient: Array
    ) -> bool:
        """Write the gradient estimate. If it is not finite, change nothing and return False."""
        estimator, geometry = self.estimator, self.geometry
        radius = share * geometry.inner_radius
        error = estimator.estimate(geometry, radius, directions, readings, gradient)
        length = norm(gradient)
        if not (math.isfinite(readings[0]) and math.isfinite(length)):
            return False
        self.monitor.record(readings)
        factor = 1.0
        if self.guard.active:
            is_credible = estimator.n_points == 1 or self.guard.is_credible(readings, share)
            factor = self.guard.admit(length, is_credible, error < math.inf)
        if factor == 0:  # an error in a reading says nothing about the loss
            self.certificate.skip()
        else:
            self.certificate.record_estimate(anchor, gradient, length, error, radius, geometry.dim)
        if factor != 1:
            scale(gradient, factor)
        estimator.remember(geometry, directions, readings, factor)
        return True


@part
class ProbeSchedule(NamedTuple):
    """What the feedback needs to know of a rule: its iterate, and how far to probe."""

    fixed: float  # NaN unless the feedback sets the radius
    noisy: bool
    memory: float  # the half-life: probes narrow no further than the data that is kept allows
    widest: float  # exact probes lie at most this share of the inner radius away,
    narrowing: float  # and at most this over the round's number

    def share_at(self, t: int, gradient_sum: Array, root_sum_squares: float) -> float:
        if not math.isnan(self.fixed):
            return self.fixed
        if not self.noisy:
            return max(min(self.widest, self.narrowing / t), LEAST_SHARE)
        share, drift = min(t, self.memory) ** -0.25, norm(gradient_sum)
        if root_sum_squares > 0 and drift > 0:  # gradients that agree need no wide probes
            share = min(share, 0.25 * root_sum_squares / drift)
        return float(min(max(share, LEAST_SHARE), 1.0))


def make_schedule(
    feedback: Feedback, half_life: float | None = None, *, narrow: bool = False
) -> ProbeSchedule:
    """With `narrow`, exact probes cost little even in a set that is far too large."""
    fixed = math.nan if feedback._probe_share is None else feedback._probe_share
    tuned = tuning.ADAPTIVE
    exact = (tuned.widest_probe, tuned.probe_narrowing) if narrow else (0.5, 0.5)
    return ProbeSchedule(fixed, feedback._noisy, half_life or math.inf, *exact)
