"""Outliers, as a mixture: a few readings come from a far wider distribution than the rest.

Each reading is an outlier or not, at a rate with a beta prior. Values here are standardised.
"""

import numpy as np
from numpy.random import Generator
from scipy.special import betaln

from banditfw._core.types import Array, Mask
from banditfw.search import tuning

MAX_DISTANCE = 30.0  # an outlier is clipped to so many sds, which keeps rounding errors small
_LEAST_READINGS = 5  # among fewer, none is an outlier


def outlier_variances(values: Array) -> Array:
    """Return the extra variance that each reading would have as an outlier."""
    return tuning.GP.outlier_sd**2 + np.minimum(abs(values), MAX_DISTANCE) ** 2


def log_prior(outliers: Mask) -> float:
    (a, b), count = tuning.GP.typo_rate, outliers.sum()
    return float(betaln(a + count, b + outliers.size - count))


def common_value(values: Array) -> float | None:
    """Return the value that half of the readings or more have, if there is one."""
    distinct, counts = np.unique(values, return_counts=True)
    return float(distinct[counts.argmax()]) if 2 * counts.max() >= max(values.size, 3) else None


def could_be_outliers(points: Array, values: Array) -> Mask:
    """Mark the readings that may be outliers.

    A typo does not repeat. So no reading may if most of its replicates lie nearer to it than the
    median does, nor if half of all readings have its very value, as with yields of 0.
    """
    distinct, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    found = (2 * counts[places] < values.size) & (distinct.size >= _LEAST_READINGS)
    departures = values - np.median(values)
    settings = np.unique(points, axis=0, return_inverse=True)[1].ravel()
    for setting in np.flatnonzero(np.bincount(settings) > 1):
        rows = np.flatnonzero(settings == setting)
        middle = rows[np.argsort(abs(departures[rows]))[(rows.size - 1) // 2]]
        alike = abs(values[rows] - values[middle]) <= abs(departures[middle])
        found[rows[alike]] &= alike.sum() < 2
    return found


def log_odds_of_outlier(errors: Array, variances: Array, extra: Array, outliers: Mask) -> Array:
    """Return each reading's, from its leave-one-out error and variance under these labels."""
    regular = np.maximum(variances - outliers * extra, 1e-9)
    (a, b), others = tuning.GP.typo_rate, outliers.sum() - outliers
    evidence = errors**2 * extra / (regular * (regular + extra)) - np.log1p(extra / regular)
    return np.log((a + others) / (b + outliers.size - 1 - others)) + evidence / 2


def sample_outliers(
    precision: Array, values: Array, outliers: Mask, eligible: Mask, rng: Generator
) -> Mask:
    """Return which readings are outliers, after one sweep of a Gibbs sampler.

    `precision` is that of the readings under the given labels, and each flip updates it in place by
    the Sherman-Morrison formula.
    """
    outliers, unvisited, extra = outliers.copy(), eligible.copy(), outlier_variances(values)
    thresholds = rng.logistic(size=values.size)
    while True:
        variances = 1 / precision.diagonal()
        log_odds = log_odds_of_outlier(precision @ values * variances, variances, extra, outliers)
        if not (flips := ((log_odds > thresholds) != outliers) & unvisited).any():
            return outliers
        i = int(flips.argmax())
        unvisited[: i + 1] = False
        change = -extra[i] if outliers[i] else extra[i]
        after = max(variances[i] + change, 1e-9)
        precision -= np.outer(precision[i], precision[i]) * (variances[i] * change / after)
        outliers[i] = not outliers[i]
