"""What the residuals themselves say of an estimate's error: Satterthwaite's t, with a skew."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from banditfw._core.types import Array
from banditfw.sampling.linearised import Linearised
from banditfw.sampling.sample import Sample

_POWERS = np.linspace(0, 1.2, 13)  # of a unit's size, which its residual may follow
# A stratum counts as wild in part, and in full, from so many times the others' variance a draw.
_WILD = 15, 30


class Spread(NamedTuple):
    tail: float  # the risk on each side
    terms: Array  # what each row adds to the error
    variances: Array  # what each stratum adds to its variance
    error: float  # the root of their sum, with what a few heavy rows hide
    arms: Array  # below and above the estimate
    excess: float  # how many times as large the variance of a share may be


def spread_of(sample: Sample, evidence: Linearised, tail: float) -> Spread:
    residuals, seen = evidence.residuals / sample.shrinkage, evidence.seen
    terms = sample.design_weights * sample.doubt * residuals / sample.plan.sizes.sum()
    variances, shares = sample.variances(residuals), abs(evidence.influence) * sample.doubt
    satterthwaite = ((variances / (variances.sum() or 1)) ** 2 / np.maximum(sample.n - 1, 1)).sum()
    freedom, inflation = 1 / (satterthwaite or 1 / sample.codes.size), 1.0
    if evidence.divides_by_weights and shares.any():
        # A few heavy rows pull a ratio towards themselves, which hides their residuals.
        squares = (shares / shares.max()) ** 2
        freedom = min(freedom, max(squares.sum() ** 2 / (squares @ squares) - 1, 1))
        inflation = 1 / (1 - min(float(squares @ shares / squares.sum()), 0.9))
    if sample.predictors.size:
        # A regression's residuals are often large in a few rows, so their variance is less certain.
        freedom = min(freedom, _freedom_of_tails(sample, terms) / max(_variety(seen), 1e-9))

    t = max(float(-stdtrit(freedom, tail)), _t_for_a_wild_stratum(sample, variances, tail))
    # A few draws may all happen to lie near the line, which the many others would belie.
    expected = max(_error_by_size(sample, residuals), evidence.least_error)
    error = max(math.sqrt(variances.sum()) * inflation, expected)
    lean = _skew(sample, residuals, variances.sum(), t)
    arms = error * np.array([t - min(lean, 0), t + max(lean, 0)])
    if expected and seen.min() >= 0 < evidence.mean:
        arms[1] /= 1 - min(arms[1] / evidence.mean, 0.5)  # a low estimate has small residuals too

    # As Korn and Graubard do, count only what unequal weights add to the doubt of so few rows.
    n, excess = np.count_nonzero(shares), 1.0
    if evidence.divides_by_weights and not evidence.is_assisted and n > 1:
        excess = max(t / -stdtrit(n - 1, tail) * inflation * (1 - 1 / n), 1) ** 2
    return Spread(tail, terms, variances, error, arms, excess)


def _t_for_a_wild_stratum(sample: Sample, variances: Array, tail: float) -> float:
    """Return Banerjee's multiplier if one stratum varies far more than the rest, or else 0.

    When its few draws happen to agree, Satterthwaite's rule takes it for a minor one.
    """
    each = variances / np.maximum(sample.n, 1)
    wild = each.argmax()
    rest, n = variances.sum() - variances[wild], sample.n[wild]
    if n < 2 or rest <= 0:
        return 0.0
    weight = np.interp(each[wild] * (sample.n.sum() - n) / rest, _WILD, (0, 1))
    share = weight * variances[wild] / variances.sum()
    return math.sqrt(share * stdtrit(n - 1, tail) ** 2 + (1 - share) * ndtri(tail) ** 2)


def _freedom_of_tails(sample: Sample, terms: Array) -> float:
    shares = terms**2 / (terms @ terms or 1)
    return 2 / (float(np.sum(sample.centred(shares) ** 2)) or 1e-300)


def _variety(values: Array) -> float:
    """Return 1 for values that vary freely, and 0 for those that are nearly all repeats."""
    counts = np.unique(values, return_counts=True)[1]
    return float(np.interp(np.sort(counts)[-3:].sum() / values.size, (0.9, 1), (1, 0)))


def _error_by_size(sample: Sample, residuals: Array) -> float:
    """Return the standard error if residuals follow a power of the units' sizes, or else 0."""
    sizes, calibration = sample.relative_sizes, sample.unit_weights / sample.design_weights
    if not np.ptp(sizes):
        return 0.0
    large = sizes >= np.median(sizes)  # the others' residuals are mostly the line's own error
    own = residuals / calibration / sample.shrinkage  # as if the line were fitted without each
    shapes = sizes ** _POWERS[:, None]
    scales = np.sqrt(np.mean((own / shapes)[:, large] ** 2, axis=1))
    likeliest = np.argmin(np.log(scales + 1e-300) + np.log(shapes[:, large]).mean(axis=1))
    return math.sqrt(sample.variances(scales[likeliest] * shapes[likeliest] * calibration).sum())


def _skew(sample: Sample, residuals: Array, variance: float, t: float) -> float:
    """Return how far to lengthen one arm, in standard errors."""
    if not variance:
        return 0.0
    n, deviations = sample.n, sample.centred(residuals) / math.sqrt(variance)
    cumulant = (n > 2) * n * sample.total(deviations**3) / np.maximum((n - 1) * (n - 2), 1)
    reach = sample.plan.sizes / sample.plan.sizes.sum() * (1 - sample.taken)
    of_mean = np.clip((reach**3 * sample.total(sample.within**3)) @ cumulant, -1, 1)
    return float(of_mean * (2 * t**2 + 1) / 6)
