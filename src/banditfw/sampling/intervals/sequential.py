"""Intervals that hold however often one has looked.

Alpha spending gives the ordinary interval a stricter level. For a bounded mean, a betting
confidence sequence has a proof.
"""

import math
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from banditfw._core import checks
from banditfw._core.jit.marks import compiled
from banditfw._core.types import Array
from banditfw.bandits.comparison import confidence_sequence
from banditfw.bandits.evidence import Moments, make_moments
from banditfw.sampling import tuning
from banditfw.sampling.design.allocation import Allocation
from banditfw.sampling.design.plan import Plan

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(96)
_STEPS_IN_HALF_WIDTH = 25  # the points of the grid of candidate means in one half-width
_LEAST_HALF_WIDTH = 1e-4  # as a share of the range; reaching even this would take some 1e8 draws


def safe_level(level: float, plan: Plan, n_closed: int) -> float:
    """Return the level at which to take this look, so that all looks together hold `level`.

    `n_closed` counts the random draws that are told or missing.
    """
    risk, budgets = 1 - level, [*plan.earlier_budgets, plan.budget]
    ends = [math.inf if x is None else _information(plan, x + plan.n_random) for x in budgets]
    now = _information(plan, n_closed)
    if math.isinf(now):
        return level
    if math.isinf(ends[0]):
        z = _sequence(risk, now / tuning.DESIGN.usual_budget)
    else:
        z = _sequence(tuning.INTERVALS.sequence_share * risk, now / ends[0])
        # A budget that was lowered may have been set to wherever the result looked good.
        if math.isfinite(ends[-1]) and ends[-1] == max(ends):
            done = min(now / ends[-1], 1)
            margin = ndtri(tuning.INTERVALS.conditional_power) * math.sqrt(1 - done)
            z = min(z, (_critical_value(risk, ends) + margin) / math.sqrt(done))
    return float(1 - 2 * ndtr(-min(z, 8)))


def _information(plan: Plan, n: int) -> float:
    """Return the draws from an endless population that would say as much as n of these."""
    n_whole = 0 if plan.whole is None else plan.sizes[plan.whole]
    drawn = max(n - n_whole, 1)
    if not plan.finite:
        return drawn
    undrawn = plan.sizes.sum() - plan.n_known - n
    return drawn * (1 + drawn / undrawn) if undrawn > 0 else math.inf


def _sequence(risk: float, progress: float) -> float:
    return math.sqrt(confidence_sequence(tuning.INTERVALS.sequence_scale * progress, risk))


def _critical_value(risk: float, ends: list[float]) -> float:
    """Return the boundary at the last budget, which spends its share of the risk."""
    z, before = float(-ndtri(tuning.INTERVALS.spending[0] * risk / 2)), ends[0]
    for k, end in enumerate(ends[1:], 1):
        if end > before:
            share = tuning.INTERVALS.spending[min(k, 2)] / 2 ** max(k - 2, 0)
            z, before = _next_critical_value(z, math.sqrt(before / end), share * risk), end
    return z


def _next_critical_value(last: float, correlation: float, risk: float) -> float:
    """Return the z that is first crossed with this probability, given the last boundary."""
    earlier, spread = last * _NODES, math.sqrt(1 - correlation**2)
    density = last * _WEIGHTS * np.exp(-(earlier**2) / 2) / math.sqrt(2 * math.pi)

    def excess(z: float) -> float:
        return 2 * density @ ndtr((correlation * earlier - z) / spread) - risk

    return brentq(excess, 0, 40)


@dataclass
class Bet:
    """A draw's outcome Z = offset + gain y is unbiased. Its terms are fixed before y is seen."""

    stratum: int
    weight: float
    offset: float
    gain: float
    least: float  # the lower bound on Z over all strata that could have been drawn
    most: float
    ticket: int | None = None  # None while it waits for a draw that replaces a discarded one
    outcome: float | None = None


class BettingSequence:
    """A confidence sequence for a bounded mean, which stays valid whenever sampling stops.

    A bettor stakes against each candidate mean, once on its being too low and once too high.
    Against the true mean neither capital is expected to grow, so by Ville's inequality each reaches
    2/alpha with probability at most alpha/2. Values are scaled to [0, 1] here.
    """

    def __init__(self, bounds: Any, half_width: Any, level: float) -> None:
        if bounds is None:
            raise ValueError("stopping when precise enough needs both bounds= and half_width=")
        self.low, self.high = checks.bounds(bounds)
        self.half_width, self.level = checks.positive("half_width", half_width), level
        self.target = min(self.half_width / (self.high - self.low), 1.0)
        if self.target < _LEAST_HALF_WIDTH:
            raise ValueError(
                f"half_width must be at least {_LEAST_HALF_WIDTH} of the bounds' range"
            )
        self.steps = math.ceil(_STEPS_IN_HALF_WIDTH / self.target)
        self.capitals = np.ones((self.steps + 1, 2))
        self.first, self.last = 0, self.steps  # candidates outside these are rejected
        self.outcomes = make_moments(1)
        self.unsettled: list[Bet] = []

    def place(self, allocation: Allocation, ticket: int) -> Bet:
        """Draw a stratum at random, unless a discarded draw has to be made up for."""
        bet = next((bet for bet in self.unsettled if bet.ticket is None), None)
        if bet is None:
            allocation.set_rates(False)
            moments = allocation.moments
            guess = np.where(moments.n > 0, self._scaled(moments.average), 0.5)
            gains = allocation.shares / allocation.rates
            offsets = allocation.shares @ guess - gains * guess
            k = int(np.searchsorted(allocation.rates.cumsum()[:-1], allocation.stream.uniform()))
            least, most = float(offsets.min()), float((offsets + gains).max())
            weight = float(1 / allocation.rates[k])
            bet = Bet(k, weight, float(offsets[k]), float(gains[k]), least, most)
            self.unsettled.append(bet)
        bet.ticket = ticket
        return bet

    def withdraw(self, ticket: int) -> None:
        self._bet_of(ticket).ticket = None

    def settle(self, ticket: int, value: float) -> None:
        """Settle bets in the order placed: the order told may depend on strata or on values."""
        told = self._bet_of(ticket)
        told.outcome = told.offset + told.gain * self._scaled(value)
        while self.unsettled and (outcome := self.unsettled[0].outcome) is not None:
            bet = self.unsettled.pop(0)
            variance = (0.25 + self.outcomes.squares[0]) / (self.outcomes.n[0] + 1)
            stake = self.target / (variance + self.target**2)
            standing, z = (self.first, self.last), (bet.least, outcome, bet.most)
            limits = 2 / (1 - self.level), tuning.INTERVALS.max_bet
            self.first, self.last = _play(self.capitals, standing, z, stake, *limits)
            self.outcomes.include(0, outcome)

    @property
    def interval(self) -> tuple[float, float]:
        """The confidence interval, which reaches to the nearest rejected candidates."""
        low = max(self.first - 1, 0)
        high = min(self.last + 1, self.steps)
        return self._unscaled(low / self.steps), self._unscaled(high / self.steps)

    @property
    def done(self) -> bool:
        low, high = self.interval
        return high - low <= 2 * self.half_width and bool(self.outcomes.n[0] >= 2)

    def mean_and_error(self) -> tuple[float, float]:
        n, (low, high) = self.outcomes.n[0], self.interval
        if n < 2:
            raise ValueError("an estimate needs the values of the two oldest draws")
        mean = min(max(self._unscaled(self.outcomes.average[0]), low), high)
        return mean, float(self.outcomes.sd[0]) * (self.high - self.low) / math.sqrt(n)

    def snapshot(self) -> dict[str, Any]:
        return {
            "capitals": self.capitals,
            "standing": [self.first, self.last],
            "outcomes": self.outcomes,
            "unsettled": [astuple(bet) for bet in self.unsettled],
        }

    def resume(self, state: dict[str, Any]) -> None:
        self.capitals, (self.first, self.last) = state["capitals"], state["standing"]
        self.outcomes = Moments(*state["outcomes"])
        self.unsettled = [Bet(*fields) for fields in state["unsettled"]]

    def _bet_of(self, ticket: int) -> Bet:
        return next(bet for bet in self.unsettled if bet.ticket == ticket)

    def _scaled(self, value: Any) -> Any:
        return (value - self.low) / (self.high - self.low)

    def _unscaled(self, share: float) -> float:
        return float(self.low + share * (self.high - self.low))


@compiled(eager=True)
def _play(
    capitals: Array,
    standing: tuple[int, int],
    z: tuple[float, float, float],
    stake: float,
    limit: float,
    max_bet: float,
) -> tuple[int, int]:
    """Update the capitals with an outcome between its two extremes; return what still stands."""
    (first, last), (least, outcome, most) = standing, z
    for i in range(first, last + 1):
        if max(capitals[i, 0], capitals[i, 1]) < limit:
            candidate = i / (len(capitals) - 1)
            up = min(stake, max_bet / max(candidate - least, 1e-12))
            down = min(stake, max_bet / max(most - candidate, 1e-12))
            capitals[i, 0] *= 1 + up * (outcome - candidate)
            capitals[i, 1] *= 1 - down * (outcome - candidate)
    while first < last and max(capitals[first, 0], capitals[first, 1]) >= limit:
        first += 1
    while first < last and max(capitals[last, 0], capitals[last, 1]) >= limit:
        last -= 1
    return first, last
