"""Adaptive Neyman allocation: the next stratum, and a weight that is fixed before the value."""

import math
from typing import NamedTuple

import numpy as np

from banditfw._core.jit.marks import part
from banditfw._core.randomness import RandomStream, make_stream
from banditfw._core.types import Array, Indices, Seed
from banditfw.bandits.evidence import Moments, make_moments
from banditfw.sampling import tuning

_TIE = 1e-9  # relative, so that a change of units cannot break a tie another way


@part
class Allocation(NamedTuple):
    """The state of the allocation, whose size depends on the number of strata alone."""

    shares: Array  # of the population
    per_cost: Array  # 1/sqrt(cost)
    capacity: Array  # each stratum's size, or infinity
    issued: Indices
    credit: Array  # the sum of the weights that were issued
    moments: Moments
    rates: Array  # each stratum's share of the next draws
    stream: RandomStream
    optimism: float
    proportional_share: float

    def set_rates(self, opening: bool) -> None:
        """Mix proportional allocation with Neyman's for upper bounds on the sds.

        While `opening`, or until some values differ, an even allocation stands in for Neyman's.
        """
        pooled = 0.0 if opening else self.moments.pooled_sd(self.shares)
        proportional = other = 0.0
        for k in range(self.rates.size):
            self.rates[k] = self.per_cost[k]
            if pooled > 0:
                bonus = self.optimism / math.sqrt(max(self.moments.n[k], 1.0))
                self.rates[k] *= self.shares[k] * (self.moments.sd[k] / pooled + bonus)
            proportional += self.shares[k] * self.per_cost[k]
            other += self.rates[k]
        mix = self.proportional_share if pooled > 0 else 0.5
        for k in range(self.rates.size):
            fixed = self.shares[k] * self.per_cost[k] / proportional
            self.rates[k] = mix * fixed + (1 - mix) * self.rates[k] / other

    def next_stratum(self) -> tuple[int, float, float]:
        """Issue a draw. Return its stratum, or -1; its weight; and a uniform to pick its unit."""
        fewest, total = -1, 0
        for k in range(self.issued.size):
            total += self.issued[k]
            has_units = self.issued[k] < self.capacity[k]
            if has_units and (fewest < 0 or self.issued[k] < self.issued[fewest]):
                fewest = k
        if fewest < 0:
            return -1, 0.0, 0.0
        opening = total < 2 * self.issued.size or self.issued[fewest] < 2
        self.set_rates(opening)
        stratum = fewest if opening else self.most_overdue()
        weight = 1 / self.rates[stratum]
        self.issued[stratum] += 1
        self.credit[stratum] += weight
        return stratum, weight, self.stream.uniform()

    def next_as_planned(self) -> tuple[int, float, float]:
        """Issue a draw by `rates` as they stand. A stratum with an infinite rate goes first."""
        stratum, earliest = -1, math.inf
        for k in range(self.issued.size):
            due = (self.issued[k] + 0.5) / self.rates[k]
            if self.issued[k] < 2 and due > 0:
                due = 0.1 * (self.issued[k] + 1)
            if due < earliest * (1 - _TIE) and self.issued[k] < self.capacity[k]:
                stratum, earliest = k, due
        if stratum < 0:
            return -1, 0.0, 0.0
        self.issued[stratum] += 1
        self.credit[stratum] += 1.0
        return stratum, 1.0, self.stream.uniform()

    def most_overdue(self) -> int:
        """Return the stratum that lags most, as the Sainte-Laguë method apportions seats."""
        stratum, earliest = -1, math.inf
        for k in range(self.issued.size):
            due = self.credit[k] + 0.5 / self.rates[k]
            if due < earliest * (1 - _TIE) and self.issued[k] < self.capacity[k]:
                stratum, earliest = k, due
        return stratum

    def cancel(self, stratum: int, weight: float) -> None:
        self.issued[stratum] -= 1
        self.credit[stratum] -= weight


def make_allocation(sizes: Array, costs: Array, seed: Seed) -> Allocation:
    n = sizes.size
    return Allocation(
        shares=sizes / sizes.sum(),
        per_cost=1 / np.sqrt(costs),
        capacity=np.full(n, np.inf),
        issued=np.zeros(n, np.int64),
        credit=np.zeros(n),
        moments=make_moments(n),
        rates=np.zeros(n),
        stream=make_stream(seed, purpose=2),
        optimism=tuning.DESIGN.optimism,
        proportional_share=tuning.DESIGN.proportional_share,
    )
