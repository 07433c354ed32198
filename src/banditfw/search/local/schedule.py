"""Which local rule runs when: the one for exact values, the one for noisy values, or both."""

import contextlib
import math
from typing import NamedTuple

import numpy as np

from banditfw._core.types import Array
from banditfw.search import tuning
from banditfw.search.local.exact import EXTRA_READINGS, exact_rule
from banditfw.search.local.noisy import (
    RESERVE,
    confirm,
    keep_start_unless_worse,
    least_budget,
    noisy_rule,
)
from banditfw.search.local.search import OutOfBudget, Search, Steps
from banditfw.search.strategy import SPENT, Unconverged

CONVERGED = "the model promises no further decrease"
UNFINISHED = "the budget is spent before the descent has converged"
JUMPED = "the descent has stopped at a jump or a kink of the loss, which may not be the optimum"


class Assumptions(NamedTuple):
    """What the user has declared of the noise and of drift."""

    noise: float | None  # 0 for exact values; None if unknown
    detect: bool  # whether values of unknown noise may turn out to be exact
    drifting: bool
    tol: float
    warm: bool  # whether the user gave the start

    @property
    def assumes_noise(self) -> bool:
        return self.noise != 0 and not self.detect

    def least_budget(self, dim: int, n_free: int) -> int:
        exact = 0 if self.assumes_noise or self.drifting else dim + EXTRA_READINGS
        noisy = 0 if self.noise == 0 and not self.drifting else least_budget(n_free)
        return max(exact, noisy) if dim else 1


def schedule(search: Search, assumed: Assumptions) -> Steps[str]:
    """Run a whole search, and return why it ended."""
    search.noise = assumed.noise
    try:
        may_be_exact = search.noise is None and assumed.detect and not assumed.drifting
        undecided = may_be_exact and search.dim > 0
        readings = yield from _find_start(search, 2 if undecided else 1)
        if search.dim == 0:
            return "the set is a single point"
        if undecided and alike(*readings):
            search.noise = 0.0
        if search.noise == 0 and not assumed.drifting:
            return (yield from _exact_then_noisy(search, assumed.tol))
        start, compared = search.best, assumed.warm and search.max_step is None
        kept = RESERVE + compared * ((search.left + 2) // tuning.LOCAL.comparison_parts)
        yield from noisy_rule(search, drifting=assumed.drifting, kept=kept)
        if compared:
            yield from keep_start_unless_worse(search, start)
        yield from confirm(search)
    except OutOfBudget:
        if search.noise == 0 and not assumed.drifting:
            return Unconverged(UNFINISHED)
    return SPENT + _remarks(search)


def _remarks(search: Search) -> str:
    remarks = []
    if flat := ", ".join(map(str, sorted(search.unresponsive)[:10])):
        remarks.append(f"the loss did not respond along the coordinates {flat}, counted from 0")
    if search.n_penalties:
        remarks.append(f"{search.n_penalties} huge values were avoided as penalties")
    return "".join(f"; {remark}" for remark in remarks)


def alike(first: float, second: float) -> bool:
    """Tell whether two readings are equal, but for the last bits of a threaded sum."""
    return abs(first - second) <= 2 * math.ulp(first)


def _find_start(search: Search, times: int) -> Steps[Array]:
    """Read the start. While that fails, try next to it, then the centre, then points at random."""
    start, attempt = search.best, 0
    while True:
        if not search.has_failed(search.best):
            readings = (yield from search.read(np.tile(search.best, (times, 1)))).values
            search.value = float(readings[0])
            if not np.isnan(readings).any():
                return readings
        somewhere = search.lmo(search.tangents(1)[0]) * search.stream.uniform()
        nearby = start + 1e-6 * (somewhere / 2 - start)
        candidate = [nearby, (start + nearby) / 4, nearby - start, somewhere][min(attempt, 3)]
        search.best, attempt = search.pull(candidate, search.best), attempt + 1
        if search.dim == 0:
            raise OutOfBudget


def _exact_then_noisy(search: Search, tol: float) -> Steps[str]:
    """Run the exact rule. If rounding stops it, run the noisy one, and keep the better point."""
    descent, sigma = yield from exact_rule(search, tol)
    if sigma is None or search.left < least_budget(int(np.sum(search.free))):
        if descent.converged and not descent.jumped:
            return CONVERGED + _remarks(search)
        return Unconverged((JUMPED if descent.jumped else UNFINISHED) + _remarks(search))
    best, value, search.noise = search.best, search.value, sigma
    with contextlib.suppress(OutOfBudget):
        yield from noisy_rule(search, drifting=False, kept=RESERVE)
        yield from confirm(search)
    if not search.value <= value or search.has_failed(search.best):
        search.best, search.value = best, value
    return SPENT + _remarks(search)
