"""Keep one wild reading from setting the scale of the gradients for the rest of a run.

The default learner divides its steps by the root of the sum of squared gradients. So a single
gradient that is a thousand times too long would all but stop it.
"""

from typing import NamedTuple

import numpy as np

from banditfw._core.jit.marks import part
from banditfw._core.types import Array

_COUNT, _LONGEST, _SECOND, _GAIN, _WAS_CUT, _LAST_VALUE = range(6)
_RISE = 3.0  # a gradient is cut back to this multiple of the longest so far
_OPENING = 8  # the first gradients have too little to be compared with, and pass whole
_OUTLIER = 5.0  # one of those is wild if it turns out this much longer than all the others
_STEEPEST = 10.0  # a true loss may be this much steeper than its change since the last round shows


@part
class GradientGuard(NamedTuple):
    state: Array
    active: bool

    def is_credible(self, readings: Array, share: float) -> bool:
        """Tell a loss that is steep today from a slip in one of a round's values.

        Probes lie a small share of the set apart. So a steep loss moves all their values far more
        than it separates them, and a slip does not.
        """
        low = high = readings[0]
        for k in range(1, readings.size):
            low, high = min(low, readings[k]), max(high, readings[k])
        middle, before = (low + high) / 2, self.state[_LAST_VALUE]
        self.state[_LAST_VALUE] = middle
        return bool(high - low <= min(_STEEPEST * share, 1.0) * abs(middle - before))

    def admit(self, length: float, is_credible: bool) -> float:
        """Return the factor for a gradient of this length, which is 1 until something is wild."""
        state, kept = self.state, length
        if length == 0:
            return 1.0
        state[_COUNT] += 1
        was_cut = state[_WAS_CUT] > 0
        state[_WAS_CUT] = 0
        if state[_COUNT] > _OPENING and length > _RISE * state[_LONGEST]:
            state[_WAS_CUT] = 1
            kept = _RISE * state[_LONGEST]
            if not is_credible:
                # Several in a row may be true, so they count. They may also be an outage, so they
                # do not raise the scale.
                return state[_GAIN] * (kept / length) if was_cut else 0.0
        state[_SECOND] = max(state[_SECOND], min(state[_LONGEST], kept))
        state[_LONGEST] = max(state[_LONGEST], kept)
        # The rule has taken in a wild gradient of the opening whole. Since it ignores the scale,
        # lengthening all later ones makes that an ordinary one. Gradients that are falling fast
        # show convergence instead.
        is_level = state[_COUNT] >= _OPENING / 2 and _RISE * kept >= state[_SECOND]
        if is_level and state[_LONGEST] > _OUTLIER * state[_SECOND] and kept < state[_LONGEST]:
            state[_GAIN] *= state[_LONGEST] / state[_SECOND]
            state[_LONGEST] = state[_SECOND]
        return state[_GAIN] * (kept / length)


def make_guard(*, active: bool) -> GradientGuard:
    state = np.zeros(_LAST_VALUE + 1)
    state[_GAIN] = 1.0
    return GradientGuard(state, active)
