"""Running means and standard deviations."""

import math
from typing import NamedTuple

import numpy as np

from banditfw._core.compiled import part
from banditfw._core.types import Array


@part
class Moments(NamedTuple):
    """Welford's recurrence for each arm, which a large common offset does not disturb."""

    n: Array
    average: Array
    squares: Array  # about the average
    sd: Array  # 0 below two values

    def include(self, arm: int, value: float) -> None:
        self.n[arm] += 1
        deviation = value - self.average[arm]
        self.average[arm] += deviation / self.n[arm]
        self.squares[arm] += deviation * (value - self.average[arm])
        self.sd[arm] = math.sqrt(self.squares[arm] / max(self.n[arm] - 1, 1))

    def pooled_sd(self, shares: Array) -> float:
        total = 0.0
        for k in range(shares.size):
            total += shares[k] * (self.sd[k] * self.sd[k])
        return math.sqrt(total)


def make_moments(n_arms: int) -> Moments:
    return Moments(*(np.zeros(n_arms) for _ in Moments._fields))
