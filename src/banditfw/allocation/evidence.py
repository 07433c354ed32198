"""What upper-confidence Frank-Wolfe knows about its arms."""

import math
from typing import NamedTuple

import numpy as np

from banditfw._core.compiled import part, shared
from banditfw._core.types import Array
from banditfw.allocation.moments import Moments, make_moments


@part
class Evidence(NamedTuple):
    """Arm k's confidence width C' (2 log t / n_k)^beta is `common_width() * narrowing[k]`."""

    draws: Array  # t, in one entry; open draws count, here and below
    counts: Array  # n_k
    narrowing: Array
    sums: Array
    means: Array  # from the sums, so that arms with the same values in any order tie exactly
    moments: Moments
    noise_scale: float
    exponent: float

    def common_width(self) -> float:
        return self.noise_scale * _power(2 * math.log(self.draws[0]), self.exponent)

    def add_draws(self, arm: int, change: float) -> None:
        self.draws[0] += change
        self.counts[arm] += change
        self.narrowing[arm] = 1 / _power(max(self.counts[arm], 1.0), self.exponent)

    def include(self, arm: int, value: float) -> None:
        self.moments.include(arm, value)
        self.sums[arm] += value
        self.means[arm] = self.sums[arm] / self.moments.n[arm]


def make_evidence(n_arms: int, noise_scale: float, exponent: float) -> Evidence:
    counts, narrowing, sums, means = (np.zeros(n_arms) for _ in range(4))
    moments = make_moments(n_arms)
    return Evidence(np.zeros(1), counts, narrowing, sums, means, moments, noise_scale, exponent)


@shared
def _power(base: float, exponent: float) -> float:
    return math.sqrt(base) if exponent == 0.5 else base**exponent
