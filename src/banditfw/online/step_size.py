"""The default learner's step size: AdaGrad's, times a gain that a line search learns."""

import math
from typing import NamedTuple

import numpy as np

from banditfw._core.jit.marks import part
from banditfw._core.types import Array
from banditfw._core.vectors import hypot
from banditfw.online import tuning

(
    _GAIN,
    _GRADIENTS,  # the root sum of squares of all gradients
    _RECENT,  # the root mean square of the last few
    _SLOPES,  # the root sum of squares of the slopes along the path, which forgets
    _SEARCHED,  # the round of the last search
    _BRACKETING,  # 1 until the first slope that is not downhill
    _RATE,  # of searches, for each round
    _DUE,  # the sum of those rates since the last search
    _PROBED,  # the slope along the path that the ticket being told has found, or NaN
    _DELAY,  # the tickets that were asked while it was open
) = range(10)


@part
class StepSize(NamedTuple):
    """eta = gain / sqrt(sum |g|^2), where the gain is a distance.

    If the loss still falls along the recent path, the steps that made it were too short, and if it
    rises they were too long. So a search stretches the path and the gain by one factor. Slopes
    count relative to the recent gradients, so a change in the loss's units is soon forgotten.
    """

    state: Array
    longest: float  # the most that a typical step may be
    largest_gain: float
    half_life: float
    probes_path: bool  # whether some tickets probe the path; else each gradient gives its slope
    tuned: tuning.StepTuning

    def absorb(self, t: int, length: float) -> None:
        """Take in the length of a gradient."""
        state, share = self.state, 1 / min(t, self.tuned.recent_rounds)
        keep = 1.0 if self.half_life == math.inf else 0.5 ** (1 / self.half_life)
        state[_GRADIENTS] = hypot(keep * state[_GRADIENTS], length)
        state[_RECENT] = hypot(math.sqrt(1 - share) * state[_RECENT], math.sqrt(share) * length)

    def search(self, t: int, slope: float) -> float:
        """Return the factor for the path, along which the loss changes by `slope`."""
        state, tuned = self.state, self.tuned
        slope = slope / state[_RECENT] if state[_RECENT] > 0 else 0.0
        forgotten = min((t - state[_SEARCHED]) / self.window(t, tuned.slopes_window), 1.0)
        state[_SLOPES] = hypot(math.sqrt(1 - forgotten) * state[_SLOPES], slope)
        state[_SEARCHED] = t
        score = slope / state[_SLOPES] if slope != 0 else 0.0
        change = -tuned.search_step * score
        state[_BRACKETING] *= slope < 0
        if state[_BRACKETING]:
            score = change = 1.0
        # A slope that stands out from the earlier ones is followed up at once.
        state[_RATE] = max(score * score, tuned.least_rate)
        # Under delay other searches are under way, and will all make the same correction.
        others = state[_DELAY] * (tuned.least_rate if self.probes_path else 1.0)
        change /= 1 + others if state[_BRACKETING] else math.sqrt(1 + others)
        factor, state[_DELAY] = min(math.exp(change), self.largest_gain / state[_GAIN]), 0
        state[_GAIN] *= factor
        return factor

    def eta(self) -> float:
        state = self.state
        if state[_GRADIENTS] < 1e-300:  # no gradient yet: the step would overflow
            return 0.0
        if state[_GAIN] * (state[_RECENT] / state[_GRADIENTS]) > self.longest:
            state[_GAIN] = self.longest * (state[_GRADIENTS] / state[_RECENT])
            state[_BRACKETING] = 0
        return state[_GAIN] / state[_GRADIENTS]

    def wants_search(self) -> bool:
        """Count a ticket, and tell whether it should probe along the path."""
        state = self.state
        state[_DUE] += state[_RATE]
        if state[_DUE] < 1 or state[_GRADIENTS] == 0:
            return False
        state[_DUE], state[_RATE] = 0.0, self.tuned.least_rate
        return True

    def note_probe(self, slope: float) -> None:
        self.state[_PROBED] = slope

    def probed_slope(self) -> float:
        return self.state[_PROBED]

    def is_late(self) -> bool:
        return self.state[_DELAY] > 0 and not self.state[_BRACKETING]

    def note_delay(self, tickets: int) -> None:
        self.state[_DELAY] = tickets

    def knows_slope(self) -> bool:
        return not (self.probes_path and math.isnan(self.state[_PROBED]))

    def holds_path(self) -> bool:
        """Tell whether the path's start must stay put, as it does during a line search."""
        return self.knows_slope() if self.probes_path else bool(self.state[_BRACKETING])

    def window(self, t: int, share: float) -> float:
        """Return the number of rounds that an average over this share of the run spans."""
        return min(share * t, self.half_life) + 1

    def root_sum_squares(self) -> float:
        return self.state[_GRADIENTS]

    def typical(self) -> float:
        """Return the length of a typical step."""
        return self.eta() * self.state[_RECENT]


def make_step_size(
    first: float,
    longest: float,
    *,
    largest_gain: float = math.inf,
    half_life: float | None = None,
    probes_path: bool = True,
) -> StepSize:
    state = np.zeros(_DELAY + 1)
    state[[_GAIN, _BRACKETING, _RATE]] = first, 1.0, 1.0
    return StepSize(state, longest, largest_gain, half_life or math.inf, probes_path, tuning.STEP)
