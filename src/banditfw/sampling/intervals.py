"""One interval for every kind of value, which moves smoothly from one kind to another.

values that vary      the t interval of `spread`, with the allowance of `giants`
values at two ends    Clopper and Pearson's, on as many trials as give the same variance
either                each arm is at least that of `rare`
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from banditfw._core.types import Array
from banditfw.sampling.giants import arms_for_giants
from banditfw.sampling.linearised import Linearised, Pair
from banditfw.sampling.rare import arms_for_exceptions
from banditfw.sampling.sample import Sample
from banditfw.sampling.spread import Spread, spread_of

_OF_LABELS_ALONE = 0.95  # the share of their width that a sub-group's exceptions may reach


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


def interval(sample: Sample, evidence: Linearised, level: float) -> Interval:
    mean, tail, std_error = evidence.mean, (1 - level) / 2, sample.std_error(evidence.residuals)
    if not (evidence.reach * sample.doubt).any():
        return Interval(mean, mean, mean, std_error)
    seen = evidence.seen
    ends = evidence.bounds or (seen.min(), seen.max())
    spread, binary = spread_of(sample, evidence, tail), _two_pointedness(evidence, *ends)
    arms = spread.arms if binary == 1 else arms_for_giants(sample, evidence, spread)
    if binary:
        arms = arms + binary * (_clopper_pearson(evidence, spread, ends) - arms)
    extra = np.maximum(arms_for_exceptions(sample, evidence, spread, ends) - arms, 0)
    if binary == 1 and evidence.is_assisted:
        # Predictors do not leave a sub-group less certain than its labels would alone.
        alone = _exact_arms(np.mean(seen == ends[1]), seen.size, tail).sum() * np.ptp(ends)
        extra = np.minimum(extra, np.maximum(abs(np.subtract(ends, mean)) - arms, 0))
        extra *= np.clip((_OF_LABELS_ALONE * alone - arms.sum()) / (extra.sum() or 1), 0, 1)
    low, high = mean + (arms + extra) * [-1, 1]
    if not np.ptp(seen):  # then all units may agree with the draws, whatever the predictors say
        low, high = min(low, seen[0]), max(high, seen[0])
    found = Interval(mean, float(low), float(high), std_error)
    return found.clipped(*ends) if binary == 1 else found


def _two_pointedness(evidence: Linearised, least: float, most: float) -> float:
    """Return 1 for values that are all at the two extremes, falling to 0 as others matter."""
    if least == most:
        return 0.0
    place = (evidence.seen - least) / (most - least)
    weights = abs(evidence.influence[evidence.influence != 0])
    mean = np.average(place, weights=weights)
    between = np.average(place * (1 - place), weights=weights)
    at_extremes = 1 - between / (mean * (1 - mean)) if between else 1.0
    counts = np.unique(place, return_counts=True)[1]
    repeated = 1 if evidence.bounds else counts[counts > 1].sum() / place.size
    return float(
        np.interp(at_extremes, (0.5, 1), (0, 1)) * np.interp(repeated, (0.5, 0.75), (0, 1))
    )


def _clopper_pearson(evidence: Linearised, spread: Spread, ends: Pair) -> Array:
    """However doubtful the variance, it is no larger than the weights alone would make it."""
    width, by_weights = ends[1] - ends[0], 1 / float(evidence.influence @ evidence.influence)
    share = min(max((evidence.mean - ends[0]) / width, 0.0), 1.0)
    variance = float(spread.variances.sum()) / width**2
    trials = share * (1 - share) / variance if variance > 1e-24 else 0.0
    if not trials and (0 < share < 1 or evidence.is_assisted):
        return np.zeros(2)  # each stratum is all alike, which the allowance for exceptions is for
    trials = max(trials / spread.excess, min(trials, by_weights)) or by_weights
    return width * _exact_arms(share, trials, spread.tail)


def _exact_arms(share: float, trials: float, tail: float) -> Array:
    ones = share * trials
    low = betaincinv(ones, trials - ones + 1, tail) if ones > 0 else 0.0
    high = 1 - betaincinv(trials - ones, ones + 1, tail) if ones < trials else 1.0
    return np.array([share - low, high - share])
