"""The interval of a mean or a ratio, and from it that of a quantile.

The margins start from Student's t, and are lengthened where a tail is heavy. As the values come to
lie at two extremes, they move smoothly to Clopper and Pearson's. Last comes the allowance for rare
exceptions.
"""

import bisect
import math
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, stdtrit

from banditfw._core.types import Array, Mask
from banditfw.sampling import tuning
from banditfw.sampling.estimate.quantity import SHARE, Linearised, Pair, Quantity
from banditfw.sampling.estimate.sample import Sample
from banditfw.sampling.intervals.allowances import heavy_tail_margins, rare_value_margins
from banditfw.sampling.intervals.student import StudentMargins, student_margins


class Interval(NamedTuple):
    mean: float
    low: float
    high: float
    std_error: float

    def clipped(self, least: float, most: float) -> "Interval":
        mean, low, high = (
            float(min(max(x, least), most)) for x in (self.mean, self.low, self.high)
        )
        return Interval(mean, low, high, self.std_error)


def interval(sample: Sample, estimate: Linearised, level: float) -> Interval:
    mean, std_error = estimate.mean, sample.std_error(estimate.residuals)
    if not (estimate.potential * sample.root_fpc).any():
        return Interval(mean, mean, mean, std_error)
    seen, tuned = estimate.seen, tuning.INTERVALS
    ends = estimate.bounds or (seen.min(), seen.max())
    binary = _two_pointedness(estimate, *ends) * tuned.clopper_pearson

    student = student_margins(sample, estimate, tail=(1 - level) / 2)
    margins = student.margins
    if tuned.heavy_tails and binary < 1:
        margins = heavy_tail_margins(sample, estimate, student)
    if binary:
        margins = margins + binary * (_clopper_pearson(estimate, student, ends) - margins)
    if tuned.rare_values:
        extra = np.maximum(rare_value_margins(sample, estimate, student, ends) - margins, 0)
        if binary == 1 and estimate.is_assisted:
            extra = _within_unassisted(extra, margins, estimate, student.tail, ends)
        margins = margins + extra

    low, high = mean + margins * [-1, 1]
    if not np.ptp(seen):  # then all units may agree with the draws, whatever the predictors say
        low, high = min(low, seen[0]), max(high, seen[0])
    found = Interval(mean, float(low), float(high), std_error)
    return found.clipped(*ends) if binary == 1 else found


def _within_unassisted(
    extra: Array, margins: Array, estimate: Linearised, tail: float, ends: Pair
) -> Array:
    """Cut an allowance back, so that predictors never widen the interval of a sub-group's share."""
    seen = estimate.seen
    unassisted = _exact_margins(np.mean(seen == ends[1]), seen.size, tail).sum() * np.ptp(ends)
    extra = np.minimum(extra, np.maximum(abs(np.subtract(ends, estimate.mean)) - margins, 0))
    room = tuning.INTERVALS.max_group_width * unassisted - margins.sum()
    return extra * np.clip(room / (extra.sum() or 1), 0, 1)


def _two_pointedness(estimate: Linearised, least: float, most: float) -> float:
    """Return 1 for values that are all at the two extremes, falling to 0 as others matter."""
    if least == most:
        return 0.0
    place = (estimate.seen - least) / (most - least)
    weights = abs(estimate.influence[estimate.influence != 0])
    mean = np.average(place, weights=weights)
    between = np.average(place * (1 - place), weights=weights)
    at_extremes = 1 - between / (mean * (1 - mean)) if between else 1.0
    counts = np.unique(place, return_counts=True)[1]
    repeated = 1 if estimate.bounds else counts[counts > 1].sum() / place.size
    return float(
        np.interp(at_extremes, (0.5, 1), (0, 1)) * np.interp(repeated, (0.5, 0.75), (0, 1))
    )


def _clopper_pearson(estimate: Linearised, student: StudentMargins, ends: Pair) -> Array:
    """Return the binomial margins, for the effective sample size that gives the same variance.

    The degrees of freedom lower that size, but not below Kish's, which the weights alone give.
    """
    width, by_weights = ends[1] - ends[0], 1 / float(estimate.influence @ estimate.influence)
    share = min(max((estimate.mean - ends[0]) / width, 0.0), 1.0)
    variance = float(student.variances.sum()) / width**2
    trials = share * (1 - share) / variance if variance > 1e-24 else 0.0
    if not trials and (0 < share < 1 or estimate.is_assisted):
        return np.zeros(2)  # each stratum is all alike, which the allowance for exceptions is for
    trials = max(trials / student.excess, min(trials, by_weights)) or by_weights
    return width * _exact_margins(share, trials, student.tail)


def _exact_margins(share: float, trials: float, tail: float) -> Array:
    ones = share * trials
    low = betaincinv(ones, trials - ones + 1, tail) if ones > 0 else 0.0
    high = 1 - betaincinv(trials - ones, ones + 1, tail) if ones < trials else 1.0
    return np.array([share - low, high - share])


def quantile_of(
    sample: Sample, values: Array, members: Mask | None, p: float, level: float
) -> Interval:
    """Invert the intervals of the distribution function, as Francisco and Fuller do.

    A value is kept if the share of units up to it could be p. An end is infinite where it may lie
    beyond all the values that were drawn.
    """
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
        estimate = below.linearise(sample, members)._replace(has_firm_bounds=distinct.size <= 2)
        return interval(sample, estimate, level)

    at, places = place_of(p), range(len(candidates))
    low = bisect.bisect_left(places, True, 0, at, key=lambda k: share_up_to(k).high >= p)
    high = bisect.bisect_left(
        places, True, at, places[-1], key=lambda k: share_up_to(k).low >= p * (1 - 1e-12)
    )
    # The standard error is Woodruff's, always at 95% and as R's survey has it.
    sampled = np.unique(sample.codes[inside]).size
    t = stdtrit(max(place.size - sampled, 1), 0.975)
    share = share_up_to(at)
    ends = [candidates[place_of(share.mean + sign * t * share.std_error)] for sign in (-1, 1)]
    return Interval(
        candidates[at], candidates[low], candidates[high], float(np.ptp(ends) / (2 * t))
    )
