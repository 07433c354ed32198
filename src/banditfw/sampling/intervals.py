"""One interval for every kind of value, which moves smoothly from one kind to another.

It is Satterthwaite's t interval, lengthened on the skewed side. The more the values sit at their
two extremes, the more it becomes Clopper and Pearson's. Each arm is then made long enough for the
units that the draws may have missed.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, stdtrit

from banditfw._core.types import Array
from banditfw.sampling import unseen
from banditfw.sampling.linearised import Linearised, Pair, ramp
from banditfw.sampling.plan import probabilities
from banditfw.sampling.sample import Sample

_OF_LABELS_ALONE = 0.95  # the share of their width that the allowance for exceptions may reach


class Interval(NamedTuple):
    mean: float
    low: float
    high: float
    std_error: float

    def clipped(self, least: float, most: float) -> "Interval":
        mean, low, high = (float(min(max(x, least), most)) for x in self[:3])
        return Interval(mean, low, high, self.std_error)


def interval(sample: Sample, evidence: Linearised, level: float) -> Interval:
    mean, tail, std_error = evidence.mean, (1 - level) / 2, sample.std_error(evidence.residuals)
    if not (evidence.reach * sample.doubt).any():
        return Interval(mean, mean, mean, std_error)
    seen = evidence.values[evidence.influence != 0]
    ends = evidence.bounds or (seen.min(), seen.max())
    spread, binary = _spread(sample, evidence, tail), _two_pointedness(evidence, seen, *ends)
    arms = spread.arms if binary == 1 else _with_giants(sample, evidence, spread)
    if binary:
        arms = arms + binary * (_clopper_pearson(evidence, spread, ends) - arms)
    extra = np.maximum(_for_exceptions(sample, evidence, spread, ends) - arms, 0)
    if binary == 1 and evidence.is_assisted:
        # Predictors do not leave a sub-group less certain than its labels would alone.
        alone = _exact_arms(np.mean(seen == ends[1]), seen.size, tail).sum() * np.ptp(ends)
        extra = np.minimum(extra, np.maximum(abs(np.subtract(ends, mean)) - arms, 0))
        extra *= np.clip((_OF_LABELS_ALONE * alone - arms.sum()) / (extra.sum() or 1), 0, 1)
    low, high = mean + (arms + extra) * [-1, 1]
    found = Interval(mean, float(low), float(high), std_error)
    return found.clipped(*ends) if binary == 1 else found


class _Spread(NamedTuple):
    """What the residuals themselves say of the error."""

    tail: float  # the risk on each side
    terms: Array  # what each row adds to it
    variance: float
    error: float  # its root, with what a few heavy rows hide
    arms: Array
    doubt: float  # how many times as large the variance of a share may be


def _spread(sample: Sample, evidence: Linearised, tail: float) -> _Spread:
    residuals, values = evidence.residuals / sample.shrinkage, evidence.values
    terms = sample.design_weights * sample.doubt * residuals / sample.plan.sizes.sum()
    variances, seen = sample.variances(residuals), values[evidence.influence != 0]
    freedom, inflation = _freedom(sample, evidence, variances)
    if sample.predictors.size:
        # A regression's residuals are often large in a few rows, so their variance is less certain.
        freedom = min(freedom, _freedom_of_tails(sample, terms) / max(_variety(seen), 1e-9))
    t, variance = float(-stdtrit(freedom, tail)), float(variances.sum())
    # A few large units may all happen to lie near the line, which the many others would belie.
    by_size = math.sqrt(sample.variances(sample.expected_residuals(residuals)).sum())
    error = max(math.sqrt(variance) * inflation, by_size)
    lean = _skew(sample, residuals, variance, t)
    arms = error * np.array([t - min(lean, 0), t + max(lean, 0)])
    if by_size and seen.min() >= 0 < evidence.mean:
        arms[1] /= 1 - min(arms[1] / evidence.mean, 0.5)  # a low estimate has small residuals too
    # As Korn and Graubard do, count only what unequal weights add to the doubt of so few rows.
    n, doubt = np.count_nonzero(evidence.influence * sample.doubt), 1.0
    if evidence.is_ratio and not evidence.is_assisted and n > 1:
        doubt = max(t / -stdtrit(n - 1, tail) * inflation * (1 - 1 / n), 1) ** 2
    return _Spread(tail, terms, variance, error, arms, doubt)


def _with_giants(sample: Sample, evidence: Linearised, spread: _Spread) -> Array:
    shares = abs(evidence.influence) * sample.doubt
    if not (rows := shares > 0).any():
        return spread.arms
    _, place, counts = np.unique(evidence.values[rows], return_inverse=True, return_counts=True)
    is_varied = counts[place] <= max(0.1 * place.size, 1)  # a heap of zeros is no part of a tail
    ends = evidence.bounds if evidence.bounds and evidence.is_firm else (-np.inf, np.inf)
    arms = []
    for sign, end, arm in zip((-1, 1), ends, spread.arms, strict=True):
        terms, room = sign * spread.terms[rows], shares.max() * sign * (end - evidence.mean)
        arms.append(unseen.arm_for_giants(terms, is_varied, room, arm, spread.error, spread.tail))
    return np.array(arms)


def _for_exceptions(sample: Sample, evidence: Linearised, spread: _Spread, ends: Pair) -> Array:
    """Unless the ends are firm, an exception moves the estimate no more than some row has."""
    reach = abs(evidence.reach) * sample.doubt
    rows = reach.any(axis=0)
    values, strata = evidence.values[rows], sample.codes[rows]
    usual, calm = unseen.usual_values(strata, values)
    largest = np.inf if evidence.is_firm or not spread.error else abs(spread.terms).max()
    arms, plausible = [], np.ones(usual.size)
    is_predicted = ends == (0, 1) and np.isin(values, ends).all() and not evidence.is_ratio
    if is_predicted and (chances := probabilities(sample.predictors[rows])) is not None:
        plausible = unseen.plausibility(chances, values == 1, usual, strata)
    for sign, end, shares in zip((-1, 1), ends, reach[:, rows], strict=True):
        seen = shares * np.maximum(sign * (values - usual), 0)
        possible = np.clip(shares * sign * (end - usual), 0, largest) * plausible
        arm = unseen.arm_for_exceptions(seen, possible, calm, spread.error, spread.tail)
        if (room := sign * (end - evidence.mean)) > 0 and evidence.is_ratio:
            arm /= 1 + arm / room  # such a unit would add to the denominator too
        arms.append(arm)
    return np.array(arms)


def _freedom(sample: Sample, evidence: Linearised, variances: Array) -> tuple[float, float]:
    """Return the degrees of freedom, and the factor by which the standard error runs short."""
    variance_shares = variances / (variances.sum() or 1)
    satterthwaite = (variance_shares**2 / np.maximum(sample.n - 1, 1)).sum()
    freedom, shares = (
        1 / (satterthwaite or 1 / sample.codes.size),
        abs(evidence.influence) * sample.doubt,
    )
    if not evidence.is_ratio or not shares.any():
        return freedom, 1.0
    # A few heavy rows pull a ratio towards themselves, which hides their residuals.
    squares = (shares / shares.max()) ** 2
    effective = squares.sum() ** 2 / (squares @ squares)
    leverage = min(float(squares @ shares / squares.sum()), 0.9)
    return min(freedom, max(effective - 1, 1)), 1 / (1 - leverage)


def _freedom_of_tails(sample: Sample, terms: Array) -> float:
    shares = terms**2 / (terms @ terms or 1)
    return 2 / (float(np.sum(sample.centred(shares) ** 2)) or 1e-300)


def _variety(values: Array) -> float:
    """Return 1 for values that vary freely, and 0 for those that are nearly all repeats."""
    counts = np.unique(values, return_counts=True)[1]
    return ramp(np.sort(counts)[-3:].sum() / values.size, 1, 0.9)


def _skew(sample: Sample, residuals: Array, variance: float, t: float) -> float:
    """Return how far to lengthen one arm, in standard errors."""
    if not variance:
        return 0.0
    n, deviations = sample.n, sample.centred(residuals) / math.sqrt(variance)
    cumulant = (n > 2) * n * sample.total(deviations**3) / np.maximum((n - 1) * (n - 2), 1)
    reach = sample.plan.sizes / sample.plan.sizes.sum() * (1 - sample.taken)
    of_mean = np.clip((reach**3 * sample.total(sample.within**3)) @ cumulant, -1, 1)
    return float(of_mean * (2 * t**2 + 1) / 6)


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
    credible = 1.0 if evidence.bounds else ramp(counts[counts > 1].sum() / seen.size, 0.5, 0.75)
    return ramp(at_extremes, 0.5, 1) * credible


def _clopper_pearson(evidence: Linearised, spread: _Spread, ends: Pair) -> Array:
    """Return both arms, for as many trials as would give this variance.

    However doubtful that is, it is no larger than the weights alone would make it.
    """
    width, by_weights = ends[1] - ends[0], 1 / float(evidence.influence @ evidence.influence)
    share, variance = (
        min(max((evidence.mean - ends[0]) / width, 0.0), 1.0),
        spread.variance / width**2,
    )
    trials = share * (1 - share) / variance if variance > 1e-24 else 0.0
    if not trials and (0 < share < 1 or evidence.is_assisted):
        return np.zeros(2)  # each stratum is all alike, which the allowance for exceptions is for
    trials = max(trials / spread.doubt, min(trials, by_weights)) or by_weights
    return width * _exact_arms(share, trials, spread.tail)


def _exact_arms(share: float, trials: float, tail: float) -> Array:
    ones = share * trials
    low = betaincinv(ones, trials - ones + 1, tail) if ones > 0 else 0.0
    high = 1 - betaincinv(trials - ones, ones + 1, tail) if ones < trials else 1.0
    return np.array([share - low, high - share])
