"""What the told waves of a split test say: who is ruled out, the lifts, and the next shares."""

import math
from functools import cached_property

import numpy as np

from banditfw._core.types import Array, Mask
from banditfw.bandits import tuning
from banditfw.bandits.comparison import Cells, WaveComparison, values_of, wave_terms

_GROWTHS = np.geomspace(1, 1e6, 600)  # of a comparison's weight, among which a decision is sought


class Standing:
    """All comparisons, at the end of each told wave.

    Args:
        cells: By wave and arm. There is at least one wave, which may be empty.
        n_arms: How many arms the test had ever had, by wave.
        is_active: Which arms are not retired.
        sign: 1 if higher values are better, and else -1.
        visitors: The planned total, if there is one.
        level: The chance that all intervals hold at all times.
    """

    def __init__(
        self,
        cells: Cells,
        n_arms: Array,
        is_active: Mask,
        sign: int,
        visitors: int | None,
        level: float,
    ) -> None:
        self._cells, self._is_active, self._sign = cells, is_active, sign
        degrees = np.maximum(cells.n - 1, 0).sum(axis=1).cumsum()
        pooled = cells.squares.sum(axis=1).cumsum() / np.maximum(degrees, 1)
        self._values = values_of(cells, pooled[:, None])
        n_claims = np.maximum(n_arms - 1, tuning.SPLIT.least_claims)
        self._risk = (1 - level) / n_claims[:, None]  # Bonferroni's, for the lifts
        sizes = cells.n.sum(axis=1)
        planned = visitors or tuning.SPLIT.planned_waves * max(sizes[(sizes > 0).argmax()], 1)
        self._prior = tuning.SPLIT.prior_share * planned / (2 * n_arms[0])

    def against(self, arm: int, waves: int | slice = -1) -> WaveComparison:
        """Compare all arms with this one, as things stood after these waves."""
        sums = wave_terms(self._cells, self._cells.at(np.s_[:, [arm]])).cumsum(axis=1)
        values = self._values._replace(variance=self._values.variance[waves])
        return WaveComparison(
            sums[:, waves], values, self._risk[waves], self._prior, moment=tuning.SPLIT.moment_prior
        )

    @cached_property
    def _leads(self) -> tuple[Array, Array]:
        """The latest and the greatest lead in margins, of the column's arm over the row's."""
        leads = (self._sign * self.against(k, np.s_[:]).lead for k in range(self._is_active.size))
        latest, greatest = zip(*((x[-1], x.max(axis=0)) for x in leads), strict=True)
        return np.array(latest), np.array(greatest)

    @cached_property
    def is_beaten_by(self) -> Mask:
        """A verdict outlasts the wobbles of later waves, but not evidence that undoes it."""
        latest, greatest = self._leads
        return (greatest > 1) & (latest > tuning.SPLIT.release)

    @cached_property
    def could_be_best(self) -> Mask:
        left = self._is_active & ~(self.is_beaten_by & self._is_active).any(axis=1)
        # Arms can beat each other in a circle only if their lifts have changed with time.
        return left if left.any() else self._is_active

    @property
    def winner(self) -> int | None:
        """An arm that is left only since the others were retired has not won."""
        first, *others = np.flatnonzero(self.could_be_best).tolist()
        return first if not others and self.is_beaten_by[:, first].any() else None

    def estimates(self, *, relative: bool) -> tuple[Array, Array, Array]:
        """Return each arm's lift over the control, and the ends of its interval."""
        comparison = self.against(0, np.s_[:])
        lifts, lows, highs = comparison.lifts() if relative else comparison.differences()
        # While a verdict stands, an interval keeps the weakest end with which it has excluded 0.
        higher, lower = (self.is_beaten_by[0], self.is_beaten_by[:, 0])[:: self._sign]
        lift = lifts[-1]
        low = _above_zero(lift, lows, higher)
        high = -_above_zero(-lift, -highs, lower)
        lift[0] = low[0] = high[0] = 0
        return lift, low, high

    def shares(self, lower: Array, upper: Array, n_open: int) -> Array:
        """An arm's share falls exponentially as it nears being ruled out."""
        tuned, n_told, is_out = tuning.SPLIT, len(self._risk), ~self.could_be_best
        if tuned.keeps_control and self.winner is None:
            is_out[0] = False  # the others' lifts are measured against it
        behind = (self._leads[0] * self.could_be_best).max(axis=1)
        if tuned.anticipates:  # a true lead grows with the root of the waves
            behind *= math.sqrt(1 + n_open / n_told)
        weights = tuned.last_share ** np.minimum(behind, np.where(is_out, 10, 1))
        # Arms that are ruled out get only what the bounds force on them.
        needed = np.where(is_out, lower, upper)
        bounds = (lower, needed) if needed.sum() >= 1 else (needed, upper)
        return within_bounds(weights, *bounds)

    def visitors_needed(self, shares: Array) -> float:
        """Return the visitors that would rule out all but the leader, if the gaps stay as seen."""
        left = np.flatnonzero(self.could_be_best)
        leader = left[self._leads[0][np.ix_(left, left)].max(axis=1).argmin()]
        comparison, rivals = self.against(leader), left[left != leader]
        margins = comparison.margins_after(_GROWTHS[:, None])
        is_decided = (-self._sign * comparison.difference > margins)[:, rivals]
        rates = (shares * shares[leader] / np.maximum(shares + shares[leader], 1e-300))[rivals]
        if not (rivals.size and is_decided[-1].all() and rates.all()):
            return math.inf
        weights = comparison.weight[rivals] * (_GROWTHS[is_decided.argmax(axis=0)] - 1)
        return float((weights / rates).max())


def _above_zero(lift: Array, lows: Array, is_higher: Mask) -> Array:
    weakest = np.where(lows > 0, lows, np.inf).min(axis=0)
    is_kept = is_higher & np.isfinite(weakest) & (lift > 0)
    return np.where(is_kept, np.maximum(lows[-1], np.minimum(weakest, lift)), lows[-1])


def within_bounds(weights: Array, lower: Array, upper: Array) -> Array:
    """Return shares that are proportional to the weights, where no bound holds them."""
    scales = np.sort(np.concatenate([lower / weights, upper / weights]))
    totals = np.clip(np.outer(scales, weights), lower, upper).sum(axis=1)
    return np.clip(np.interp(1, totals, scales) * weights, lower, upper)
