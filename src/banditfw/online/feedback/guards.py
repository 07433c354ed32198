"""Guards on the readings: against outliers, and against undeclared noise or rounding."""

import math
from typing import NamedTuple

import numpy as np

from banditfw._core.jit.marks import part, shared
from banditfw._core.messages import warn
from banditfw._core.types import Array
from banditfw.online import tuning

_COUNT, _WAS_CUT, _LAST_VALUE, _LONGEST = range(4)
_N_LONGEST = 5  # the state ends with so many of the longest lengths, in order
_PAIRS, _SPREAD, _ROUNDED_TIES, _FIRST_VALUE, _VARIED, _WARNED, _ROUNDED = range(7)
_FIRST_CHECK = 16
_LEAST_INEXACT_SHARE = 1e-3  # it leaves a difference about four of the seven digits of float32


@part
class GradientGuard(NamedTuple):
    """Keeps an outlier out of the step, and out of the remembered gradient.

    Two readings lie so close together that an error in one makes a slope of any size.
    """

    state: Array
    active: bool
    clip: float
    rise: float
    n_warm_up: int
    outlier_ratio: float
    steepest: float

    def is_credible(self, readings: Array, share: float) -> bool:
        """Tell a loss that is steep today from an error in one of a round's values.

        Probes lie a small share of the set apart. So a steep loss moves all their values far more
        than it separates them, and a wrong value does not.
        """
        low = high = readings[0]
        for k in range(1, readings.size):
            low, high = min(low, readings[k]), max(high, readings[k])
        middle, before = (low + high) / 2, self.state[_LAST_VALUE]
        self.state[_LAST_VALUE] = middle
        return bool(high - low <= min(self.steepest * share, 1.0) * abs(middle - before))

    def admit(self, length: float, is_credible: bool, is_typical: bool) -> float:
        """Return the factor for a gradient of this length, which is 1 unless it is an outlier.

        One from a probe along the path is shorter than is typical, so it does not set the limit.
        """
        state, kept = self.state, length
        if length == 0:
            return 1.0
        state[_COUNT] += is_typical
        was_cut = state[_WAS_CUT] > 0
        state[_WAS_CUT] = length > self.limit()
        if state[_WAS_CUT]:
            kept = self.limit()
            if not is_credible:
                # A lone one is dropped. Several in a row may be true, so they count, but they may
                # also be an outage, so they do not raise the limit.
                return kept / length if was_cut else 0.0
        if is_typical:
            self.rank(min(kept, self.rise * state[_LONGEST]) if self.limit() < math.inf else kept)
        return kept / length

    def rank(self, length: float) -> None:
        """Keep the longest lengths. When the warm-up ends, cut any that tower over the rest."""
        longest = self.state[_LONGEST:]
        for k in range(_N_LONGEST):
            longest[k], length = max(longest[k], length), min(longest[k], length)
        if self.state[_COUNT] == self.n_warm_up:
            for k in range(_N_LONGEST - 2, -1, -1):
                if longest[k] > self.outlier_ratio * longest[k + 1]:
                    longest[k] = longest[k + 1]

    def limit(self) -> float:
        """Return the longest gradient that is let through."""
        return self.clip * self.state[_LONGEST] if self.state[_COUNT] > self.n_warm_up else math.inf


def make_guard(*, active: bool) -> GradientGuard:
    tuned = tuning.ADAPTIVE
    limits = tuned.clip, tuned.rise, tuned.n_warm_up, tuned.outlier_ratio, tuned.steepest
    return GradientGuard(np.zeros(_LONGEST + _N_LONGEST), active, *limits)


def next_check(ticket_id: int) -> int:
    """Return the first of the tickets 16, 64, 256, ... that is not before this one."""
    check = _FIRST_CHECK
    while check < ticket_id:
        check *= 4
    return check


def is_check(ticket_id: int) -> bool:
    return ticket_id & (ticket_id - 1) == 0 and ticket_id == next_check(ticket_id)


@part
class ReadingMonitor(NamedTuple):
    """Tallies of the first two readings of each round, since the last check."""

    tally: Array
    active: bool  # whether the feedback takes differences of values that it trusts
    widens: bool  # whether it may widen the probes

    def record(self, readings: Array) -> None:
        if not self.active:
            return
        tally, value = self.tally, readings[0]
        tally[_PAIRS] += 1
        tally[_SPREAD] += abs(value - readings[1])
        tally[_ROUNDED] = _looks_rounded(value) and _looks_rounded(readings[1])
        if value == readings[1]:
            tally[_ROUNDED_TIES] += tally[_ROUNDED]
        if math.isnan(tally[_FIRST_VALUE]):
            tally[_FIRST_VALUE] = value
        elif abs(value - tally[_FIRST_VALUE]) > 1e-9 * abs(value):
            tally[_VARIED] = 1

    def widened(self, share: float, t: int) -> float:
        """Return a wider share of the inner radius if the readings have proved inexact."""
        if self.widens and (self.tally[_ROUNDED] or self.tally[_WARNED]):
            return max(0.5 / t, _LEAST_INEXACT_SHARE)
        return share

    def check(self, repeats: Array | None) -> None:
        """Warn, once in a run. `repeats` are readings of one and the same point."""
        tally = self.tally
        complaint = None
        if repeats is not None and tally[_PAIRS]:
            explained = 1e-12 * abs(repeats[0]) + 0.1 * tally[_SPREAD] / tally[_PAIRS]
            if abs(repeats[0] - repeats[1]) > explained:
                complaint = (
                    f"two readings of one point differ ({repeats[0]:.9g} and {repeats[1]:.9g}), "
                    "so the loss is noisy: pass feedback=TwoPoint(noisy=True)"
                )
        if tally[_VARIED] and tally[_ROUNDED_TIES] > tally[_PAIRS] / 2:
            complaint = (
                "the differences between readings vanish. If the loss is rounded or float32, "
                "widen the probes: give the feedback a probe_radius such as 0.05"
            )
        tally[[_PAIRS, _SPREAD, _ROUNDED_TIES]] = 0
        if complaint and not tally[_WARNED]:
            tally[_WARNED] = 1
            warn(complaint)


def make_monitor(*, active: bool, widens: bool) -> ReadingMonitor:
    tally = np.zeros(_ROUNDED + 1)
    tally[_FIRST_VALUE] = math.nan
    return ReadingMonitor(tally, active, widens)


@shared
def _looks_rounded(value: float) -> bool:
    """Tell a tie from rounding from one at a symmetric minimum, or where the loss is flat at 0."""
    short_decimal = np.rint(value * 1e8) / 1e8 == value
    return value != 0 and bool(np.float32(value) == value or short_decimal)
