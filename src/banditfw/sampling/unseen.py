"""Allowances for units unlike any that were drawn. The runs that miss are those that met none.

Each imagines one more unit, and takes the arm of the interval from a Bayesian bootstrap with it,
through the gamma distribution that has the same moments. Both work on the upper side; the lower one
is the upper side of the values' negatives.
"""

import math

import numpy as np
from scipy.special import gammainccinv, logit, ndtri

from banditfw._core.types import Array, Indices, Mask
from banditfw.sampling.linearised import ramp
from banditfw.sampling.logistic import fitted_chances

FEW = 10  # with fewer unusual values than this, the largest is no guide to those not seen
_PLENTY = 30  # so many exceptions need no allowance
# With this part of an exception imagined, a sample that shows none gets the rule of three.
_IMAGINED = 0.75
_CALM = 0.7, 0.9  # the shares of one value from which a stratum is in part, and fully, all alike
_BEYOND = 12.0  # the imagined giant is the largest value to expect in so many times the draws
_LIGHT, _HEAVY = 0.32, 0.47  # the tail indices from which it counts in part, and in full
_MAX_INDEX = 0.68
_UNFORESEEN = np.array(
    [0, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5]
)  # equally likely at first
_DISTRUST = 0.5  # a stratum that should show 1 / this many exceptions gets the whole allowance


def usual_values(strata: Indices, values: Array) -> tuple[Array, Array]:
    """Return each row's stratum's commonest value, and from 0 to 1 how alike its values are."""
    pairs, counts = np.unique(strata + 1j * values, return_counts=True)
    order = np.lexsort((counts, pairs.real))
    commonest = order[np.append(np.diff(pairs.real[order]) > 0, True)]
    place = np.searchsorted(pairs.real[commonest], strata)
    usual, share = (
        pairs.imag[commonest][place],
        counts[commonest][place] / np.bincount(place)[place],
    )
    distinct, repeats = np.unique(values, return_counts=True)
    is_repeated = repeats[np.searchsorted(distinct, usual)] > 1
    return usual, np.interp(share, _CALM, (0, 1)) * is_repeated


def plausibility(chances: Array, is_one: Mask, usual: Array, strata: Indices) -> Array:
    """Return for each row how far its stratum could hide exceptions, given predicted probabilities.

    They are believed as far as the draws bear them out. The rate of the errors that they do not
    foresee is a posterior mean, so one confident mistake ends the belief.
    """
    chances = fitted_chances(logit(np.clip(chances, 1e-12, 1 - 1e-12))[:, None], is_one)
    mistaken = np.where(is_one, 1 - chances, chances)
    likelihoods = np.log1p(-np.outer(mistaken, 1 - 2 * _UNFORESEEN) - _UNFORESEEN + 1e-12).sum(
        axis=0
    )
    unforeseen = np.average(_UNFORESEEN, weights=np.exp(likelihoods - likelihoods.max()))
    expected = np.bincount(strata, abs(usual - chances) + unforeseen)[strata]
    return np.minimum(_DISTRUST * expected, 1)


def arm_for_exceptions(
    seen: Array, possible: Array, calm: Array, error: float, tail: float
) -> float:
    """Allow for rare exceptions in the strata whose values are nearly all alike.

    `seen` is what each row adds to the estimate by lying above its stratum's usual value, and
    `possible` what it would add at the upper bound.
    """
    if not (calm @ possible > 0 and tail < 0.5):
        return 0.0
    step = calm @ possible**2 / (calm @ possible)
    mass, variance, z = calm @ seen, calm @ seen**2, -ndtri(tail)
    mean, spread = mass + _IMAGINED * step, variance + _IMAGINED * step**2
    limit = gammainccinv(mean**2 / spread, tail) * spread / mean
    allowance = max(limit - mass - z * math.sqrt(variance), 0) * calm[possible > 0].max()
    allowance *= ramp(float(variance / step**2), _PLENTY, FEW)
    own = min(math.sqrt(variance), error)
    return math.hypot(z * math.sqrt(error**2 - own**2), z * own + allowance)


def arm_for_giants(
    terms: Array, is_varied: Mask, room: float, arm: float, error: float, tail: float
) -> float:
    """Lengthen an arm for a unit beyond the largest, if the tail is heavy by Hill's index.

    `terms` are what the rows add to the estimate's error, and `room` is the most that one could.
    """
    heights = np.sort(terms[is_varied] - terms.min())[::-1]
    k = math.isqrt(heights.size) + 1
    if heights.size <= k + 1 or heights[k] <= 0 or not error:
        return arm
    index = min(float(np.mean(np.log(heights[:k] / heights[k]))), _MAX_INDEX)
    top = max(heights[0], heights[k] * (k * _BEYOND) ** index)
    giant = min(terms.min() + top, room)
    if not (weight := ramp(index, _LIGHT, _HEAVY)) or giant <= 0:
        return arm
    sd = math.hypot(error, giant)
    skewness = min(max(2 * np.sum((np.append(terms, giant) / sd) ** 3), 0.01), 2)
    shape = 4 / skewness**2
    longer = giant + sd * (gammainccinv(shape, tail) - shape) / math.sqrt(shape)
    return float(arm + weight * max(longer - arm, 0))
