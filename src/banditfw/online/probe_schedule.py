"""How wide a learner without a horizon probes."""

import math
from typing import NamedTuple

from banditfw._core.compiled import part
from banditfw._core.types import Array
from banditfw._core.vectors import norm
from banditfw.feedback.kind import Probing

LEAST_SHARE = 1e-6  # narrower probes would drown in rounding errors


@part
class ProbeSchedule(NamedTuple):
    fixed: float  # NaN unless the feedback sets the radius
    noisy: bool
    memory: float  # the half-life: probes narrow no further than the data that is kept allows

    def share_at(self, t: int, gradient_sum: Array, root_sum_squares: float) -> float:
        if not math.isnan(self.fixed):
            return self.fixed
        if not self.noisy:
            return max(0.5 / t, LEAST_SHARE)
        share, drift = min(t, self.memory) ** -0.25, norm(gradient_sum)
        if root_sum_squares > 0 and drift > 0:  # gradients that agree need no wide probes
            share = min(share, 0.25 * root_sum_squares / drift)
        return float(min(max(share, LEAST_SHARE), 1.0))


def make_schedule(probing: Probing, half_life: float | None = None) -> ProbeSchedule:
    fixed = math.nan if probing.share is None else probing.share
    return ProbeSchedule(fixed, probing.noisy, half_life or math.inf)
