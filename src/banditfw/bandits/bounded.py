"""UCB Frank-Wolfe over a set of shares that is smaller than the simplex."""

import math
from typing import Any, NamedTuple

import numpy as np

from banditfw._core import checks
from banditfw._core.jit.marks import part
from banditfw._core.types import Array, Indices
from banditfw._core.vectors import add, assign, combine
from banditfw.bandits import tuning
from banditfw.bandits.evidence import Evidence
from banditfw.bandits.objectives.objective import GradientBounds
from banditfw.bandits.rules import (
    PublishedRule,
    lacks_values,
    least_among,
    mark_underexplored,
    measure_noise,
)
from banditfw.sets.polytope import Polytope
from banditfw.sets.simplex import Simplex

_ROUNDING = 1e-8


@part
class BoundedRule(NamedTuple):
    """A vertex of such a set mixes several arms, while a draw has only one.

    So the Frank-Wolfe iterate is the mean of the vertices, and each draw goes to the arm that is
    furthest behind it. The draws that an arm is owed for its noise go through the oracle too.
    """

    evidence: Evidence
    bounds: GradientBounds
    scores: Array
    n_short: Indices
    values_needed: int
    next_measurement: Array  # infinite if the noise is known
    growth: float
    oracle: Any
    vertex: Array
    vertex_sum: Array
    next_vertex: Array  # its t, in one entry
    vertex_growth: float

    def choose(self, offered: Indices) -> int:
        t = self.evidence.draws[0]
        if t >= self.next_vertex[0]:
            if not self.score_arms(offered):
                assign(self.scores, 1.0, self.evidence.counts)
            self.oracle.vertex(self.scores, self.vertex)
            self.next_vertex[0] = self.vertex_growth * t
        add(self.vertex_sum, 1.0, self.vertex)
        n_steps = 0.0  # more than t + 1, once draws were discarded
        for k in range(self.vertex_sum.size):
            n_steps += self.vertex_sum[k]
        combine(self.scores, 1.0, self.evidence.counts, -(t + 1) / n_steps, self.vertex_sum)
        return least_among(self.scores, offered)

    def score_arms(self, offered: Indices) -> bool:
        """Write the optimistic gradient, or tell that the values are still too few for one."""
        t = self.evidence.draws[0]
        if lacks_values(self, offered):
            return False
        if t >= self.next_measurement[0]:
            if not measure_noise(self.evidence):
                return False
            self.next_measurement[0] = self.growth * t
        self.bounds.score(self.evidence, self.scores)
        if self.next_measurement[0] < math.inf:
            least, most = math.inf, -math.inf
            for k in range(self.scores.size):
                least, most = min(least, self.scores[k]), max(most, self.scores[k])
            mark_underexplored(self.evidence, self.vertex)  # the oracle overwrites it next
            for k in range(self.scores.size):
                if self.vertex[k] < math.inf:
                    self.scores[k] = least - (most - least)
        return True


def make_bounded_rule(rule: PublishedRule, shares: Any, *, measures_noise: bool) -> BoundedRule:
    n_arms, tuned = rule.scores.size, tuning.BANDIT
    _check_shares(shares, n_arms)
    measurements = np.full(1, 0.0 if measures_noise else np.inf), tuned.remeasure_growth
    steps = np.zeros(n_arms), np.zeros(n_arms), np.zeros(1)
    # A linear programme takes milliseconds, so its vertex serves for a run of draws.
    growth = tuned.programme_growth if isinstance(shares, Polytope) else 0.0
    return BoundedRule(*rule, *measurements, shares._oracle, *steps, growth)


def _check_shares(shares: Any, n_arms: int) -> None:
    checks.instance("shares", shares, Simplex | Polytope, "a Simplex or a Polytope")  # type: ignore[arg-type]
    if shares.shape != (n_arms,):
        raise ValueError(f"shares has {shares.shape[0]} coordinates, but there are {n_arms} arms")
    for side in (1, -1):
        if abs((total := shares.lmo(np.full(n_arms, side)).sum()) - 1) > _ROUNDING:
            raise ValueError(f"the shares must add up to 1, but the set allows {total:.10g}")
    for arm in range(n_arms):
        least, most = (shares.lmo(side * (np.arange(n_arms) == arm))[arm] for side in (1, -1))
        if least < -_ROUNDING:
            raise ValueError(f"the set allows arm {arm} a negative share, of {least:g}")
        if most < _ROUNDING:
            raise ValueError(f"the set leaves arm {arm} no share, so leave that arm out")
