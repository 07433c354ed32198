"""A quantile, whose interval holds each value that could have the right share below it."""

import bisect
import math
from functools import cache

import numpy as np
from scipy.special import stdtrit

from banditfw._core.types import Array, Mask
from banditfw.sampling.intervals import Interval, interval
from banditfw.sampling.linearised import SHARE
from banditfw.sampling.quantity import Quantity
from banditfw.sampling.sample import Sample


def quantile_of(
    sample: Sample, values: Array, members: Mask | None, p: float, level: float
) -> Interval:
    """An end is infinite where it may lie beyond all the values that were drawn."""
    inside = slice(None) if members is None else members
    distinct, place = np.unique(values[inside], return_inverse=True)
    reached = np.bincount(place, sample.unit_weights[inside]).cumsum()
    candidates = [-math.inf, *distinct.tolist(), math.inf]

    def place_of(share: float) -> int:
        return 1 + min(
            int(np.searchsorted(reached, share * reached[-1] * (1 - 1e-12))), distinct.size - 1
        )

    @cache
    def share_up_to(k: int) -> Interval:
        below = Quantity((values <= candidates[k]).astype(float), None, SHARE, SHARE, {})
        # A stratum whose varied values all lie on one side is unlikely to hide some on the other.
        evidence = below.evidence(sample, members)._replace(is_firm=distinct.size <= 2)
        return interval(sample, evidence, level)

    at, places = place_of(p), range(len(candidates))
    low = bisect.bisect_left(places, True, 0, at, key=lambda k: share_up_to(k).high >= p)
    high = bisect.bisect_left(
        places, True, at, places[-1], key=lambda k: share_up_to(k).low >= p * (1 - 1e-12)
    )
    # The standard error is Woodruff's, always at 95% and as R's survey has it.
    sampled = np.unique(sample.codes[inside]).size
    t, share = stdtrit(max(place.size - sampled, 1), 0.975), share_up_to(at)
    ends = [candidates[place_of(share.mean + sign * t * share.std_error)] for sign in (-1, 1)]
    return Interval(
        candidates[at], candidates[low], candidates[high], float(np.ptp(ends) / (2 * t))
    )
