"""Margins from the residuals: a t with Satterthwaite's degrees of freedom, and a skew."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from banditfw._core.types import Array
from banditfw.sampling import tuning
from banditfw.sampling.estimate.quantity import Linearised
from banditfw.sampling.estimate.sample import Sample

_POWERS = np.linspace(0, 1.2, 13)  # the powers of a unit's size that its residual may follow


class StudentMargins(NamedTuple):
    """The margins of the t interval, with the figures that the allowances build on."""

    tail: float  # the risk on each side
    terms: Array  # what each row adds to the error
    variances: Array  # what each stratum adds to its variance
    error: float  # the standard error, with its inflation and its floor
    margins: Array  # below and above the estimate
    excess: float  # Korn and Graubard's factor on the variance of a proportion


def student_margins(sample: Sample, estimate: Linearised, tail: float) -> StudentMargins:
    residuals, seen = estimate.residuals / sample.leverage_factors, estimate.seen
    terms = sample.design_weights * sample.root_fpc * residuals / sample.plan.sizes.sum()
    variances = sample.variances(residuals)
    shares = abs(estimate.influence) * sample.root_fpc
    satterthwaite = ((variances / (variances.sum() or 1)) ** 2 / np.maximum(sample.n - 1, 1)).sum()
    degrees, inflation = 1 / (satterthwaite or 1 / sample.codes.size), 1.0
    if estimate.divides_by_weights and shares.any():
        # Rows with large weights pull a ratio towards themselves, which shrinks their residuals.
        squares = (shares / shares.max()) ** 2
        degrees = min(degrees, max(squares.sum() ** 2 / (squares @ squares) - 1, 1))
        inflation = 1 / (1 - min(float(squares @ shares / squares.sum()), 0.9))
    if sample.predictors.size:
        # A regression's residuals are often large in a few rows, so their variance is less certain.
        degrees = min(degrees, _degrees_by_kurtosis(sample, terms) / max(_variety(seen), 1e-9))

    t = max(float(-stdtrit(degrees, tail)), _banerjee_t(sample, variances, tail))
    # A few draws may all happen to lie near the regression line, so a model sets a floor.
    expected = max(_error_by_size(sample, residuals), estimate.least_error)
    error = max(math.sqrt(variances.sum()) * inflation, expected)
    skew = _skew(sample, residuals, variances.sum(), t) * tuning.INTERVALS.skew_correction
    margins = error * np.array([t - min(skew, 0), t + max(skew, 0)])
    if expected and seen.min() >= 0 and estimate.mean > 0:
        margins[1] /= 1 - min(
            margins[1] / estimate.mean, 0.5
        )  # a low estimate has small residuals too

    # As Korn and Graubard do, count only the degrees of freedom that unequal weights cost.
    n, excess = np.count_nonzero(shares), 1.0
    if estimate.divides_by_weights and not estimate.is_assisted and n > 1:
        excess = max(t / -stdtrit(n - 1, tail) * inflation * (1 - 1 / n), 1) ** 2
    return StudentMargins(tail, terms, variances, error, margins, excess)


def _banerjee_t(sample: Sample, variances: Array, tail: float) -> float:
    """Return Banerjee's multiplier if one stratum varies far more than the rest, or else 0.

    When its few draws happen to agree, Satterthwaite's formula gives it too little say.
    """
    each = variances / np.maximum(sample.n, 1)
    noisiest = each.argmax()
    rest, n = variances.sum() - variances[noisiest], sample.n[noisiest]
    if n < 2 or rest <= 0:
        return 0.0
    weight = np.interp(
        each[noisiest] * (sample.n.sum() - n) / rest, tuning.INTERVALS.banerjee, (0, 1)
    )
    share = weight * variances[noisiest] / variances.sum()
    return math.sqrt(share * stdtrit(n - 1, tail) ** 2 + (1 - share) * ndtri(tail) ** 2)


def _degrees_by_kurtosis(sample: Sample, terms: Array) -> float:
    """Return the degrees of freedom that the spread of the squared residuals implies."""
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
    own = (
        residuals / calibration / sample.leverage_factors
    )  # as if the line were fitted without each
    shapes = sizes ** _POWERS[:, None]
    scales = np.sqrt(np.mean((own / shapes)[:, large] ** 2, axis=1))
    best = np.argmin(np.log(scales + 1e-300) + np.log(shapes[:, large]).mean(axis=1))
    return math.sqrt(sample.variances(scales[best] * shapes[best] * calibration).sum())


def _skew(sample: Sample, residuals: Array, variance: float, t: float) -> float:
    """Return how far to lengthen one margin, in standard errors, by Johnson's correction."""
    if not variance:
        return 0.0
    n, deviations = sample.n, sample.centred(residuals) / math.sqrt(variance)
    cumulant = (n > 2) * n * sample.total(deviations**3) / np.maximum((n - 1) * (n - 2), 1)
    weights = sample.plan.sizes / sample.plan.sizes.sum() * (1 - sample.sampling_fractions)
    of_mean = np.clip((weights**3 * sample.total(sample.weight_shares**3)) @ cumulant, -1, 1)
    return float(of_mean * (2 * t**2 + 1) / 6)
