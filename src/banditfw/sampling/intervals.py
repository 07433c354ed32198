"""One interval for every kind of value, which moves smoothly from one kind to another.

It is Satterthwaite's t interval, lengthened on the skewed side. The more the values sit at their
two extremes, the more it becomes Clopper and Pearson's. Where nearly all are alike, it allows for
one more value at either extreme, since such a sample has often missed the rare ones.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

from banditfw._core.types import Array, Indices
from banditfw.sampling.sample import Sample

FEW = 10  # with fewer unusual values than this, the largest is no guide to those not seen
_PLENTY = 30  # with this many unusual values, the interval makes no allowance for unseen ones
# The interval allows for this many unseen unusual values. A sample that shows none then gets
# Clopper and Pearson's limit.
_IMAGINED = 1.25
_MAX_SKEWNESS = 2.0


class Linearised(NamedTuple):
    """An estimate, as a weighted mean of some of a sample's values."""

    mean: float
    residuals: Array  # their stratified mean is the estimate's error, to first order
    values: Array
    influence: Array  # each value's share in the estimate; 0 outside a sub-group
    bounds: tuple[float, float] | None  # declared or implied; None to take the values' own range
    is_ratio: bool  # whether the weights' sum is itself estimated


class Interval(NamedTuple):
    mean: float
    low: float
    high: float
    std_error: float
    heavy_tailed: bool

    def clipped(self, least: float, most: float) -> "Interval":
        mean, low, high = (float(min(max(x, least), most)) for x in self[:3])
        return Interval(mean, low, high, self.std_error, self.heavy_tailed)


def interval(sample: Sample, evidence: Linearised, level: float) -> Interval:
    mean, tail = evidence.mean, (1 - level) / 2
    variances = sample.variances(evidence.residuals)
    error = math.sqrt(variances.sum())
    doubtful = evidence.influence * np.sqrt(1 - sample.taken[sample.codes])
    rows = np.flatnonzero(doubtful)
    if not rows.size:
        return Interval(mean, mean, mean, error, False)
    values, shares = evidence.values[rows], abs(doubtful[rows])
    seen = evidence.values[evidence.influence != 0]
    least, most = evidence.bounds or (seen.min(), seen.max())

    freedom, inflation = _freedom(sample, evidence, variances, shares)
    rarity = _rarity(sample.codes[rows], values)
    if sample.predictors.size:
        # A regression's residuals are often large in a few rows, so their variance is less certain.
        freedom = min(freedom, _freedom_of_tails(sample, evidence) / max(1 - rarity, 1e-9))
    t = float(stdtrit(freedom, 1 - tail))
    skew_shift, skewness = _skew(sample, evidence.residuals, variances, t)
    plain = error * inflation * np.array([t - min(skew_shift, 0), t + max(skew_shift, 0)])
    # One more value at either extreme would move the estimate by this much.
    moves = shares * np.array([values - least, most - values])
    steps = _IMAGINED * np.array([np.average(x, weights=abs(x)) if x.any() else 0 for x in moves])
    arms = _lengthened(plain, rarity * steps, tail)

    if binary := _two_pointedness(evidence, seen, least, most):
        widened = (error * inflation * (t / ndtri(1 - tail) if evidence.is_ratio else 1)) ** 2
        exact = _clopper_pearson(evidence, widened, least, most, tail)
        # Clopper and Pearson's interval ignores strata, so add the rarity that only they reveal.
        unheeded = max(rarity - _rarity(np.zeros(rows.size, np.int64), values), 0)
        arms = (1 - binary) * arms + binary * _lengthened(exact, unheeded * steps, tail)
    lone = np.sum(abs(values - mean) == abs(values - mean).max()) < 3
    allowed_for = binary > 0.5 or (rarity > 0.5 and evidence.bounds is not None)
    heavy = bool(skewness > _MAX_SKEWNESS and lone and not allowed_for)
    found = Interval(mean, mean - float(arms[0]), mean + float(arms[1]), error, heavy)
    return found.clipped(least, most) if binary == 1 else found


def n_unusual(values: Array) -> int | None:
    """Return how many values differ from the commonest, if that one is most of them."""
    commonest = int(np.unique(values, return_counts=True)[1].max(initial=0))
    return values.size - commonest if commonest > max(values.size / 2, 1) else None


def _freedom(
    sample: Sample, evidence: Linearised, variances: Array, shares: Array
) -> tuple[float, float]:
    """Return the degrees of freedom, and the factor by which the standard error runs short."""
    variance_shares = variances / (variances.sum() or 1)
    satterthwaite = (variance_shares**2 / np.maximum(sample.n - 1, 1)).sum()
    freedom = 1 / (satterthwaite or 1 / sample.codes.size)
    if not evidence.is_ratio:
        return freedom, 1.0
    # A few heavy rows pull a ratio towards themselves, which hides their residuals.
    squares = (shares / shares.max()) ** 2
    effective = squares.sum() ** 2 / (squares @ squares)
    leverage = min(float(squares @ shares / squares.sum()), 0.9)
    return min(freedom, max(effective - 1, 1)), 1 / (1 - leverage)


def _freedom_of_tails(sample: Sample, evidence: Linearised) -> float:
    terms = (sample.design_weights * evidence.residuals) ** 2 * (1 - sample.taken[sample.codes])
    shares = terms / (terms.sum() or 1)
    return 2 / (float(np.sum(sample.centred(shares) ** 2)) or 1e-300)


def _skew(sample: Sample, residuals: Array, variances: Array, t: float) -> tuple[float, float]:
    """Return how far to lengthen one arm, in standard errors, and the strata's mean skewness."""
    if not (variance := variances.sum()):
        return 0.0, 0.0
    n, deviations = sample.n, sample.centred(residuals) / math.sqrt(variance)
    second, third = (sample.total(deviations**power) / n for power in (2, 3))
    cumulant = np.where(n > 2, n**2 * third / np.maximum((n - 1) * (n - 2), 1), 0.0)
    reach = sample.plan.sizes / sample.plan.sizes.sum() * (1 - sample.taken)
    of_mean = np.clip((reach**3 * sample.total(sample.within**3)) @ cumulant, -1, 1)
    of_values = variances / variance @ (abs(third) / np.maximum(second**1.5, 1e-300))
    return float(of_mean * (2 * t**2 + 1) / 6), float(of_values)


def _rarity(strata: Indices, values: Array) -> float:
    """Return 1 where each stratum's values are all alike, falling to 0 as others get common."""
    pairs, counts = np.unique(strata + 1j * values, return_counts=True)
    commonest = np.zeros(int(strata.max()) + 1)
    np.maximum.at(commonest, pairs.real.astype(int), counts * (counts > 1))
    usual = commonest.sum()
    return _ramp(values.size - usual, _PLENTY, 0) * _ramp(usual / values.size, 0.5, 0.75)


def _two_pointedness(evidence: Linearised, seen: Array, least: float, most: float) -> float:
    """Return 1 for values that are all at the two extremes, falling to 0 as others matter."""
    if least == most:
        return 0.0
    place = (seen - least) / (most - least)
    weights = abs(evidence.influence[evidence.influence != 0])
    mean = np.average(place, weights=weights)
    between = np.average(place * (1 - place), weights=weights)
    at_extremes = 1 - between / (mean * (1 - mean)) if between else 1.0
    counts = np.unique(seen, return_counts=True)[1]
    credible = 1.0 if evidence.bounds else _ramp(counts[counts > 1].sum() / seen.size, 0.5, 0.75)
    return _ramp(at_extremes, 0.5, 1) * credible


def _clopper_pearson(
    evidence: Linearised, variance: float, least: float, most: float, tail: float
) -> Array:
    """Return both arms, for as many trials as would give this variance."""
    width = most - least
    share = min(max((evidence.mean - least) / width, 0.0), 1.0)
    trials = share * (1 - share) * width**2 / variance if variance else 0.0
    trials = trials or 1 / float(evidence.influence @ evidence.influence)
    ones = share * trials
    low = betaincinv(ones, trials - ones + 1, tail) if ones > 0 else 0.0
    high = betaincinv(ones + 1, trials - ones, 1 - tail) if ones < trials else 1.0
    return width * np.array([share - low, high - share])


def _lengthened(arms: Array, steps: Array, tail: float) -> Array:
    return steps + np.hypot(arms, ndtri(1 - tail) * steps)


def _ramp(x: float, zero: float, one: float) -> float:
    return float(min(max((x - zero) / (one - zero), 0), 1))
