"""How the next arm is chosen: Berthet and Perchet's rule, and our variant for unknown noise.

Each picks among the `offered` arms, and returns a place among them.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from banditfw._core.jit.marks import compiled, part, shared
from banditfw._core.types import Array, Indices
from banditfw._core.vectors import norm
from banditfw.bandits.evidence import Evidence
from banditfw.bandits.objectives.objective import GradientBounds


@part
class PublishedRule(NamedTuple):
    """UCB Frank-Wolfe as printed, for a known noise scale."""

    evidence: Evidence
    bounds: GradientBounds
    scores: Array
    n_short: Indices  # the arms with too few values, in one entry
    values_needed: int

    def choose(self, offered: Indices) -> int:
        # Draw each arm first.
        if lacks_values(self, offered):
            return least_among(self.evidence.counts, offered)
        # U_t = the estimated gradient of L at p_t, less each arm's confidence width.
        self.bounds.score(self.evidence, self.scores)
        # The oracle of the simplex is the least coordinate. Drawing that arm is the Frank-Wolfe
        # step p_{t+1} = p_t + (e_k - p_t) / (t + 1).
        return least_among(self.scores, offered)


@part
class MeasuredNoiseRule(NamedTuple):
    """The same with each arm's C' taken from its values, and forced draws. It has no proof."""

    evidence: Evidence
    bounds: GradientBounds
    scores: Array
    n_short: Indices
    values_needed: int
    next_measurement: Array  # its t, in one entry; it costs as much as many draws, so it waits
    growth: float

    def choose(self, offered: Indices) -> int:
        if lacks_values(self, offered):
            return least_among(self.evidence.counts, offered)
        t = self.evidence.draws[0]
        if t >= self.next_measurement[0]:
            mark_underexplored(self.evidence, self.scores)
            place = least_among(self.scores, offered)
            if self.scores[offered[place]] < math.inf:
                return place
            if not measure_noise(self.evidence):
                return least_among(self.evidence.counts, offered)
            self.next_measurement[0] = self.growth * t
        self.bounds.score(self.evidence, self.scores)
        return least_among(self.scores, offered)


@shared
def measure_noise(evidence: Evidence) -> bool:
    """Take each arm's C' from the values, and tell whether they show any noise yet.

    It is the arm's own standard deviation, but no less than that of a typical arm: a few equal
    values prove little. If no arm has varied, it is the range of their values.
    """
    n_seen, low, high = 0, math.inf, -math.inf
    sd, n, means = evidence.moments.sd, evidence.moments.n, evidence.means
    for k in range(n.size):
        if n[k] > 0:
            n_seen += 1
            low = min(low, means[k])
            high = max(high, means[k])
    pooled = norm(sd) / math.sqrt(max(n_seen, 1))
    floor = pooled if pooled > 0 else high - low
    for k in range(n.size):
        evidence.noise[k] = max(sd[k], floor)
        evidence.update_width(k)
    return floor > 0


@shared
def mark_underexplored(evidence: Evidence, scores: Array) -> None:
    """Score the arms whose noise may not have shown yet by their counts, the rest by infinity.

    Where values are skewed or all alike, rare ones may matter, so each arm is owed more draws.
    """
    is_skewed, has_varied = False, False
    t, n, sd, cubes = evidence.draws[0], evidence.moments.n, evidence.moments.sd, evidence.cubes
    for k in range(n.size):
        chance = 1 + 2 * math.sqrt(6 / max(n[k], 1.0))  # beyond a Gaussian sample's skewness
        is_skewed |= n[k] > 0 and abs(cubes[k]) >= chance * n[k] * sd[k] * sd[k] * sd[k]
        has_varied |= sd[k] > 0
    share = t / n.size
    owed = math.sqrt(share) if is_skewed else min(math.sqrt(share), math.log(t))
    for k in range(n.size):
        count = evidence.counts[k]
        is_constant = has_varied and sd[k] == 0 and count * count * count < share * share
        scores[k] = count if count < owed or is_constant else math.inf


class ArmRule(Protocol):
    """What the two rules here and `BoundedRule` share."""

    @property
    def evidence(self) -> Evidence: ...
    @property
    def n_short(self) -> Indices: ...
    @property
    def values_needed(self) -> int: ...
    def choose(self, offered: Indices) -> int: ...


@shared
def draw_arm(rule: ArmRule, offered: Indices) -> int:
    """Choose an arm, and count its draw at once, so that open draws narrow its width too."""
    arm = offered[rule.choose(offered)]
    rule.evidence.add_draws(arm, 1.0)
    return int(arm)


@shared
def learn_value(rule: ArmRule, arm: int, value: float) -> None:
    rule.evidence.include(arm, value)
    if rule.evidence.moments.n[arm] == rule.values_needed:
        rule.n_short[0] -= 1


@shared
def lacks_values(rule: ArmRule, offered: Indices) -> bool:
    if rule.n_short[0] <= 0:
        return False
    n = rule.evidence.moments.n
    return bool(n[offered[least_among(n, offered)]] < rule.values_needed)


@compiled
def least_among(x: Array, among: Indices) -> int:
    place, least = 0, x[among[0]]
    for i in range(1, among.size):
        value = x[np.uint64(among[i])]  # an unsigned index spares a test
        if value < least:
            place, least = i, value
    return place


def make_rule(evidence: Evidence, bounds: GradientBounds, values_needed: int) -> PublishedRule:
    n_arms = evidence.counts.size
    n_short = np.array([n_arms if values_needed else 0])
    return PublishedRule(evidence, bounds, np.zeros(n_arms), n_short, values_needed)
