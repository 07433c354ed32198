"""Draws, and what their values say of each arm."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from banditfw._core import checks
from banditfw._core.jit.marks import part, shared
from banditfw._core.types import Array
from banditfw._core.vectors import norm


@dataclass(frozen=True, slots=True)
class Draw:
    """A request for one value. It comes from `ask` or `ask_many`.

    Examples:
        >>> bfw.StratifiedSampler({"north": 0.7, "south": 0.3}).ask()
        Draw(id=1, arm='north', unit=None)
    """

    id: int
    """The ticket's number, which `tell` and `discard` take in its place."""
    arm: Any
    """The arm's index, or the stratum's label."""
    unit: int | None = None
    """The unit's position in the frame, from 0, if there is a frame."""


def check_value(value: Any, name: str = "value") -> float:
    number = checks.real(name, value)
    if not abs(number) <= checks.MAX_VALUE:
        raise ValueError(
            f"{name} must be finite and at most {checks.MAX_VALUE:g} in size, not {number}"
        )
    return number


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


@part
class Evidence(NamedTuple):
    """Arm k's confidence width C' (2 log t / n_k)^beta is `common_width() * narrowing[k]`.

    Where C' comes from the data it differs by arm: `noise` holds it, and `narrowing` includes it.
    """

    draws: Array  # t, in one entry; open draws count, here and below
    counts: Array  # n_k
    narrowing: Array
    noise: Array  # each arm's measured C', or ones
    sums: Array
    means: Array  # from the sums, so that arms with the same values in any order tie exactly
    moments: Moments
    cubes: Array  # about the average
    noise_scale: float
    exponent: float
    measures_noise: bool

    def measure_noise(self) -> bool:
        """Take each arm's C' from the values, if none was given. Tell whether they show any yet.

        It is the arm's own standard deviation, but no less than that of a typical arm: a few equal
        values prove little. If no arm has varied, it is the range of their values.
        """
        if not self.measures_noise:
            return True
        sd, n = self.moments.sd, self.moments.n
        n_seen, low, high = 0, math.inf, -math.inf
        for k in range(n.size):
            if n[k] > 0:
                n_seen, low, high = n_seen + 1, min(low, self.means[k]), max(high, self.means[k])
        pooled = norm(sd) / math.sqrt(max(n_seen, 1))
        floor = pooled if pooled > 0 else high - low
        for k in range(n.size):
            self.noise[k] = max(sd[k], floor)
            self.narrow(k)
        return floor > 0

    def mark_neglected(self, out: Array) -> bool:
        """Tell whether any arm is due a draw, since its noise may not have shown yet.

        If so, `out` has the counts of such arms, and is infinite for the others. Where values are
        skewed or all alike, rare ones may matter, so each arm is owed more.
        """
        if not self.measures_noise:
            return False
        t, n, sd = self.draws[0], self.moments.n, self.moments.sd
        is_skewed = has_varied = False
        for k in range(n.size):
            chance = 1 + 2 * math.sqrt(6 / max(n[k], 1.0))  # beyond a Gaussian sample's skewness
            is_skewed |= n[k] > 0 and abs(self.cubes[k]) >= chance * n[k] * sd[k] * sd[k] * sd[k]
            has_varied |= sd[k] > 0
        share, is_any_due = t / n.size, False
        owed = math.sqrt(share) if is_skewed else min(math.sqrt(share), math.log(t))
        for k in range(n.size):
            count = self.counts[k]
            is_blank = has_varied and sd[k] == 0 and count * count * count < share * share
            out[k] = count if count < owed or is_blank else math.inf
            is_any_due |= out[k] < math.inf
        return is_any_due

    def common_width(self) -> float:
        return self.noise_scale * _power(2 * math.log(self.draws[0]), self.exponent)

    def add_draws(self, arm: int, change: float) -> None:
        self.draws[0] += change
        self.counts[arm] += change
        self.narrow(arm)

    def narrow(self, arm: int) -> None:
        self.narrowing[arm] = self.noise[arm] / _power(max(self.counts[arm], 1.0), self.exponent)

    def include(self, arm: int, value: float) -> None:
        n = self.moments.n[arm]
        step = (value - self.moments.average[arm]) / (n + 1)
        self.cubes[arm] += step * (
            step * step * (n + 1) * n * (n - 1) - 3 * self.moments.squares[arm]
        )
        self.moments.include(arm, value)
        self.sums[arm] += value
        self.means[arm] = self.sums[arm] / self.moments.n[arm]


def make_evidence(n_arms: int, noise_scale: float | None, exponent: float) -> Evidence:
    counts, narrowing, sums, means, cubes = (np.zeros(n_arms) for _ in range(5))
    tallies = counts, narrowing, np.ones(n_arms), sums, means, make_moments(n_arms), cubes
    factor = 1.0 if noise_scale is None else noise_scale
    return Evidence(np.zeros(1), *tallies, factor, exponent, noise_scale is None)


@shared
def _power(base: float, exponent: float) -> float:
    return math.sqrt(base) if exponent == 0.5 else base**exponent
