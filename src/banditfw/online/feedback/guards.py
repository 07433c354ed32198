"""Guards on the readings: against outliers, and against undeclared noise or rounding."""

import math
from typing import NamedTuple

import numpy as np

from banditfw._core.jit.marks import part, shared
from banditfw._core.messages import warn
from banditfw._core.types import Array
from banditfw.online import tuning

_COUNT, _LONGEST, _SECOND, _GAIN, _WAS_CUT, _LAST_VALUE = range(6)
_PAIRS, _SPREAD, _ROUNDED_TIES, _FIRST_VALUE, _VARIED, _WARNED = range(6)
_FIRST_CHECK = 16


@part
class GradientGuard(NamedTuple):
    """Keeps one outlier from setting the scale of the gradients for the rest of a run.

    The default learner divides its steps by the root of the sum of squared gradients. So a single
    gradient that is a thousand times too long would all but stop it.
    """

    state: Array
    active: bool
    clip: float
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

    def admit(self, length: float, is_credible: bool) -> float:
        """Return the factor for a gradient of this length, which is 1 unless there are outliers."""
        state, kept = self.state, length
        if length == 0:
            return 1.0
        state[_COUNT] += 1
        was_cut = state[_WAS_CUT] > 0
        state[_WAS_CUT] = 0
        if state[_COUNT] > self.n_warm_up and length > self.clip * state[_LONGEST]:
            state[_WAS_CUT] = 1
            kept = self.clip * state[_LONGEST]
            if not is_credible:
                # A lone one is dropped. Several in a row may be true, so they count, but they may
                # also be an outage, so they do not raise the scale.
                return state[_GAIN] * (kept / length) if was_cut else 0.0
        state[_SECOND] = max(state[_SECOND], min(state[_LONGEST], kept))
        state[_LONGEST] = max(state[_LONGEST], kept)
        # The rule may have taken in an outlier among the first gradients. It ignores their scale,
        # so lengthening all later ones makes that an ordinary one. But gradients that are falling
        # fast show convergence instead.
        is_level = state[_COUNT] >= self.n_warm_up / 2 and self.clip * kept >= state[_SECOND]
        if (
            is_level
            and state[_LONGEST] > self.outlier_ratio * state[_SECOND]
            and kept < state[_LONGEST]
        ):
            state[_GAIN] *= state[_LONGEST] / state[_SECOND]
            state[_LONGEST] = state[_SECOND]
        return state[_GAIN] * (kept / length)


def make_guard(*, active: bool) -> GradientGuard:
    state = np.zeros(_LAST_VALUE + 1)
    state[_GAIN] = 1.0
    tuned = tuning.ADAPTIVE
    limits = tuned.clip, tuned.n_warm_up, tuned.outlier_ratio, tuned.steepest
    return GradientGuard(state, active, *limits)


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

    def record(self, readings: Array) -> None:
        if not self.active:
            return
        tally, value = self.tally, readings[0]
        tally[_PAIRS] += 1
        tally[_SPREAD] += abs(value - readings[1])
        if value == readings[1] and _looks_rounded(value):
            tally[_ROUNDED_TIES] += 1
        if math.isnan(tally[_FIRST_VALUE]):
            tally[_FIRST_VALUE] = value
        elif abs(value - tally[_FIRST_VALUE]) > 1e-9 * abs(value):
            tally[_VARIED] = 1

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


def make_monitor(*, active: bool) -> ReadingMonitor:
    tally = np.zeros(_WARNED + 1)
    tally[_FIRST_VALUE] = math.nan
    return ReadingMonitor(tally, active)


@shared
def _looks_rounded(value: float) -> bool:
    """Tell a tie from rounding from one at a symmetric minimum, or where the loss is flat at 0."""
    short_decimal = np.rint(value * 1e8) / 1e8 == value
    return value != 0 and bool(np.float32(value) == value or short_decimal)
