"""Outliers, as a mixture: a few readings come from a far wider distribution than the rest.

Each reading is an outlier or not, at a rate with a beta prior. Values here are standardised.
"""

import numpy as np
from numpy.random import Generator
from scipy.special import betaln

from banditfw._core.types import Array, Mask
from banditfw.search import tuning

MAX_DISTANCE = 30.0  # an outlier is clipped to so many sds, which keeps rounding errors small
_MAD = 0.6745  # the median size of a standard normal


def with_outliers(values: Array, outliers: Mask) -> tuple[Array, Array]:
    """Return the values, and the extra variance that each has as an outlier."""
    values = np.where(outliers, np.clip(values, -MAX_DISTANCE, MAX_DISTANCE), values)
    return values, outliers * _variances(values)


def log_prior(values: Array, outliers: Mask) -> float:
    """Return the log prior of this set of outliers, with a Pareto tail for the clipped ones."""
    count = outliers.sum()
    beyond = np.maximum(abs(values[outliers]) / MAX_DISTANCE, 1)
    a, b = tuning.GP.outlier_prior
    return float(betaln(a + count, b + outliers.size - count) - np.log(beyond).sum())


def beyond_robust_sds(errors: Array, sds: float) -> Mask:
    """Mark errors past so many standard deviations, as the median absolute deviation has them."""
    sizes = abs(errors - np.median(errors))
    return sizes > sds * np.median(sizes) / _MAD


def common_value(values: Array) -> float | None:
    """Return the value that half of the readings or more have, if there is one."""
    distinct, counts = np.unique(values, return_counts=True)
    return float(distinct[counts.argmax()]) if 2 * counts.max() >= max(values.size, 3) else None


def could_be_outliers(points: Array, values: Array) -> Mask:
    """Mark the readings that may be classified as outliers. Replicates share a row of `points`.

    None may where most readings are equal, as with yields of 0, since the others are then the
    signal. Nor may the median of some replicates, if another agrees with it. If the two are
    extreme, neither may.
    """
    n, departures = values.size, values - np.median(values)
    if n < 5 or common_value(values) is not None:
        return np.zeros(n, bool)
    found = np.ones(n, bool)
    settings = np.unique(points, axis=0, return_inverse=True)[1].ravel()
    is_extreme = beyond_robust_sds(values, tuning.GP.extreme_sds)
    for setting in np.flatnonzero(np.bincount(settings) > 1):
        rows = np.flatnonzero(settings == setting)
        middle = rows[np.argsort(abs(departures[rows]))[(rows.size - 1) // 2]]
        alike = abs(values[rows] - values[middle]) <= tuning.GP.agreement * abs(departures[middle])
        if alike.sum() > 1:
            found[rows[alike] if is_extreme[middle] else middle] = False
    return found


def classify_outliers(
    precision: Array, values: Array, outliers: Mask, eligible: Mask, rng: Generator | None = None
) -> Mask:
    """Return which readings are outliers, from the leave-one-out error of each.

    With `rng` this is one sweep of a Gibbs sampler. Without it, the label that is most wrong is
    flipped until none is. `precision` is that of the readings under the given labels, and each flip
    updates it in place by the Sherman-Morrison formula.
    """
    outliers = outliers.copy()
    extra = _variances(values)
    n = values.size
    thresholds = np.zeros(n) if rng is None else rng.logistic(size=n)
    unvisited, alpha = eligible.copy(), precision @ values
    a, b = tuning.GP.outlier_prior
    for _ in range(n):
        variance = 1 / precision.diagonal()
        regular, squares = np.maximum(variance - outliers * extra, 1e-9), (alpha * variance) ** 2
        others = outliers.sum() - outliers
        log_odds = np.log((a + others) / (b + n - 1 - others))
        log_odds += (
            squares * extra / (regular * (regular + extra)) - np.log1p(extra / regular)
        ) / 2
        pressure = np.where(outliers, thresholds - log_odds, log_odds - thresholds) * unvisited
        i = int((pressure if rng is None else pressure > 0).argmax())
        if pressure[i] <= 0:
            break
        unvisited[: i + 1] &= rng is None
        change = -extra[i] if outliers[i] else extra[i]
        column = precision[i].copy()
        shrunk = column * (variance[i] * change / (regular[i] + extra[i] * ~outliers[i]))
        alpha -= shrunk * alpha[i]
        precision -= shrunk[:, None] * column
        outliers[i] = not outliers[i]
    return outliers


def _variances(values: Array) -> Array:
    return tuning.GP.outlier_sd**2 + np.minimum(abs(values), MAX_DISTANCE) ** 2
