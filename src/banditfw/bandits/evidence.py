"""Draws, and what their values say of each arm."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from banditfw._core import checks
from banditfw._core.jit.marks import part, shared
from banditfw._core.types import Array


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
    """What the draws have shown of each arm.

    Arm k's confidence width C' (2 log t / n_k)^beta is `width_factor() * widths[k]`. Where C' is
    measured it differs by arm: `noise` holds it, and `widths` includes it.
    """

    draws: Array  # t, in one entry; open draws count, here and below
    counts: Array  # n_k
    widths: Array  # noise / n_k^beta
    noise: Array  # each arm's measured C', or ones
    sums: Array
    means: Array  # from the sums, so that arms with the same values in any order tie exactly
    moments: Moments
    cubes: Array  # summed about the average
    noise_scale: float  # C', or 1 where it is measured
    exponent: float  # beta

    def width_factor(self) -> float:
        return self.noise_scale * _power(2 * math.log(self.draws[0]), self.exponent)

    def add_draws(self, arm: int, change: float) -> None:
        self.draws[0] += change
        self.counts[arm] += change
        self.update_width(arm)

    def update_width(self, arm: int) -> None:
        self.widths[arm] = self.noise[arm] / _power(max(self.counts[arm], 1.0), self.exponent)

    def include(self, arm: int, value: float) -> None:
        n = self.moments.n[arm]
        step = (value - self.moments.average[arm]) / (n + 1)
        self.cubes[arm] += step * (
            step * step * (n + 1) * n * (n - 1) - 3 * self.moments.squares[arm]
        )
        self.moments.include(arm, value)
        self.sums[arm] += value
        self.means[arm] = self.sums[arm] / self.moments.n[arm]


def make_evidence(n_arms: int, noise_scale: float, exponent: float) -> Evidence:
    counts, widths, sums, means, cubes = (np.zeros(n_arms) for _ in range(5))
    tallies = counts, widths, np.ones(n_arms), sums, means, make_moments(n_arms), cubes
    return Evidence(np.zeros(1), *tallies, noise_scale, exponent)


@shared
def _power(base: float, exponent: float) -> float:
    return math.sqrt(base) if exponent == 0.5 else base**exponent
