"""Notice readings that narrow probes cannot learn from: noisy ones, and rounded ones."""

import math
from typing import NamedTuple

import numpy as np

from banditfw._core.jit.marks import part, shared
from banditfw._core.messages import warn
from banditfw._core.types import Array

_PAIRS, _SPREAD, _ROUNDED_TIES, _FIRST_VALUE, _VARIED, _WARNED = range(6)
_FIRST_CHECK = 16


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
