"""The default learner's step size: AdaGrad's, times a gain that a line search learns."""

import math
from typing import NamedTuple

import numpy as np

from banditfw._core.jit.marks import part
from banditfw._core.types import Array
from banditfw._core.vectors import hypot
from banditfw.online import tuning
from banditfw.online.tuning import StepTuning

(
    _GAIN,
    _GRADIENTS,  # the root sum of squares of all gradients
    _RECENT,  # the root mean square of the last few
    _SLOPES,  # the root sum of squares of the slopes along the path, which forgets
    _SEARCHED,  # the round of the last search
    _BRACKETING,  # 1 until the first slope that is not downhill
    _RATE,  # the share of tickets that should probe the path
    _DUE,  # the sum of those rates since the last one did
    _PROBED,  # the slope along the path that the ticket being told has found, or NaN
    _DELAY,  # the tickets that were asked while that one was open
) = range(10)


@part
class AdaGradStep(NamedTuple):
    """eta = gain / sqrt(sum |g|^2), where the gain is a distance.

    If the loss still falls along the recent path, the steps that made it were too short, and if it
    rises they were too long. So a search stretches the path and the gain by one factor. Slopes
    count relative to the recent gradients, so a change in the loss's units is soon forgotten.
    """

    state: Array
    longest: float  # the most that a typical step may be,
    trust: float  # and the share of the distance from the centre that adds to it
    largest_gain: float
    search_step: float
    least_rate: float
    half_life: float
    probes_path: bool  # whether some tickets probe the path; or else each gradient gives its slope
    tuned: StepTuning

    def absorb(self, t: int, length: float, limit: float) -> None:
        """Take in a gradient's length. Any earlier one above the guard's limit was an outlier."""
        state, share = self.state, 1 / min(t, self.tuned.recent_rounds)
        keep = 1.0 if self.half_life == math.inf else 0.5 ** (1 / self.half_life)
        state[_GRADIENTS] = min(hypot(keep * state[_GRADIENTS], length), limit * math.sqrt(t))
        recent = hypot(math.sqrt(1 - share) * state[_RECENT], math.sqrt(share) * length)
        state[_RECENT] = min(recent, limit)

    def search(self, t: int, slope: float, longest: float) -> float:
        """Return the factor for the path, along which the loss changes by `slope`."""
        state, tuned = self.state, self.tuned
        slope = slope / state[_RECENT] if state[_RECENT] > 0 else 0.0
        if slope == 0:  # two values that tie say nothing
            return 1.0
        forgotten = min((t - state[_SEARCHED]) / self.window(t, tuned.slopes_window), 1.0)
        state[_SLOPES] = hypot(math.sqrt(1 - forgotten) * state[_SLOPES], slope)
        score = slope / state[_SLOPES]
        # Under delay other searches are under way, and will all make the same correction.
        searches = 1 + state[_DELAY] * (self.least_rate if self.probes_path else 1.0)
        state[_BRACKETING] *= slope < 0
        if state[_BRACKETING]:
            change, state[_RATE] = 1 / searches, 1.0
        else:
            change = -self.search_step * score / math.sqrt(searches)
            # A slope that stands out is followed up soon, above all if the optimum may have moved.
            urgency = tuned.downhill_urgency if slope < 0 else 1.0
            state[_RATE] = max(urgency * score * score, self.least_rate)
        # The path is stretched no further than the gain may follow.
        room = min(longest / self.typical_step(), self.largest_gain / state[_GAIN])
        factor = min(math.exp(change), max(room, 1.0))
        state[_GAIN] *= factor
        state[_SEARCHED], state[_DELAY] = t, 0
        return factor

    def eta(self, longest: float) -> float:
        """Return the step size, once the gain is cut to what the set has room for."""
        state = self.state
        if state[_GRADIENTS] < 1e-300:  # no gradient yet: the step would overflow
            return 0.0
        if self.typical_step() > longest:
            state[_GAIN] *= longest / self.typical_step()
            state[_BRACKETING] = 0
        return state[_GAIN] / state[_GRADIENTS]

    def typical_step(self) -> float:
        state = self.state
        return state[_GAIN] * (state[_RECENT] / state[_GRADIENTS] if state[_GRADIENTS] else 1.0)

    def root_sum_squares(self) -> float:
        return self.state[_GRADIENTS]

    def window(self, t: int, share: float) -> float:
        """Return the number of rounds that an average over this share of the run spans."""
        return min(share * t, self.half_life) + 1

    def wants_probe(self) -> bool:
        """Count a ticket, and tell whether it should probe the path."""
        state = self.state
        state[_DUE] += state[_RATE]
        if state[_DUE] < 1 or state[_GRADIENTS] == 0:
            return False
        state[_DUE], state[_RATE] = 0.0, self.least_rate
        return True

    def note_probe(self, slope: float) -> None:
        self.state[_PROBED] = slope

    def probed_slope(self) -> float:
        return self.state[_PROBED]

    def note_delay(self, tickets: int) -> None:
        self.state[_DELAY] = tickets

    def is_late(self) -> bool:
        return self.state[_DELAY] > 0

    def is_bracketing(self) -> bool:
        return self.state[_BRACKETING] > 0


def make_step_size(
    first: float,
    longest: float,
    dim: int,
    *,
    trust: float = 0.0,
    largest_gain: float = math.inf,
    noisy: bool = False,
    half_life: float | None = None,
    probes_path: bool = True,
) -> AdaGradStep:
    state, tuned = np.zeros(_DELAY + 1), tuning.STEP
    state[[_GAIN, _BRACKETING, _RATE]] = first, not noisy, 1.0
    search_step = tuned.noisy_search_step if noisy else tuned.search_step
    # A move of the optimum takes about m rounds to follow, so in few dimensions look more often.
    least_rate = max(tuned.least_rate, 1 / (2 * dim + 2))
    limits = longest, trust, largest_gain, search_step, least_rate, half_life or math.inf
    return AdaGradStep(state, *limits, probes_path, tuned)
