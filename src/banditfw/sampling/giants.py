"""The allowance for a giant beyond the largest value. The runs that miss are those that met none.

One more unit is imagined, and the arm comes from a Bayesian bootstrap with it, through the gamma
distribution that has the same moments.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import exp1, gammainccinv

from banditfw._core.types import Array, Mask
from banditfw.sampling.linearised import Linearised
from banditfw.sampling.sample import Sample
from banditfw.sampling.spread import Spread

_BEYOND = 12.0  # the imagined unit is the largest value to expect in so many times the draws
# It counts in part, and in full, from a tail index of so many times an exponential tail's.
_HEAVY = 1.12, 1.62
_MAX_INDEX = 0.6
_DOMINANT = 0.35, 0.6  # likewise, the shares of the variance at which one stratum's own tail counts


class Tail(NamedTuple):
    """Rows that may show a heavy tail."""

    rows: Mask
    terms: Array  # what each row would add to the error
    weight: float  # how far its giant counts


def arms_for_giants(sample: Sample, evidence: Linearised, spread: Spread) -> Array:
    shares = abs(evidence.influence) * sample.doubt
    ends = evidence.bounds if evidence.bounds and evidence.is_firm else (-np.inf, np.inf)
    arms = spread.arms.copy()
    for side, sign in enumerate((-1, 1)):
        for rows, terms, weight in _tails(sample, evidence.values, shares, spread, sign):
            if not (weight and rows.any() and spread.error):
                continue
            room = shares[rows].max() * sign * (ends[side] - evidence.mean)
            is_varied, errors = _are_varied(evidence.values[rows]), sign * spread.terms[rows]
            heaviness, longer = _with_a_giant(sign * terms[rows], errors, is_varied, room, spread)
            own = spread.arms[side]
            arms[side] = max(arms[side], own + weight * heaviness * (longer - own))
    return arms


def _tails(
    sample: Sample, values: Array, shares: Array, spread: Spread, sign: int
) -> Iterator[Tail]:
    counted, widest = shares > 0, spread.variances.argmax()
    yield Tail(counted, spread.terms, 1.0)

    # Among all rows, the tail of one small stratum would hide behind the others' values.
    alone = counted & (sample.codes == widest)
    part = spread.variances[widest] / (spread.variances.sum() or 1)
    dominance = float(np.interp(part, _DOMINANT, (0, 1)))
    yield Tail(alone, spread.terms, dominance)

    # Strata that are cut by size share one tail, and the last may have too few draws to show it.
    is_last = alone[np.where(counted, sign * values, -np.inf).argmax()]
    if is_last and alone.sum() ** 2 <= counted.sum() and not sample.predictors.size:
        yield Tail(counted, shares[alone].mean() * (values - values[alone].mean()), dominance)


def _are_varied(values: Array) -> Mask:
    """A heap of zeros is no part of a tail."""
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[place] <= max(0.1 * place.size, 1)


def _with_a_giant(
    terms: Array, errors: Array, is_varied: Mask, room: float, spread: Spread
) -> tuple[float, float]:
    """Return from 0 to 1 how heavy the upper tail of `terms` is by Hill's index, and the upper arm.

    `errors` are what the rows do add to the error, and `room` the most that one unit could.
    """
    heights = np.sort(terms[is_varied] - terms.min())[::-1]
    k = math.isqrt(heights.size) + 1
    if heights.size <= k + 1 or heights[k] <= 0:
        return 0.0, 0.0
    index = float(np.mean(np.log(heights[:k] / heights[k])))
    beyond = heights[k] * (k * _BEYOND) ** min(index, _MAX_INDEX)
    giant = min(terms.min() + max(heights[0], beyond), room)
    if giant <= 0:
        return 0.0, 0.0
    sd = math.hypot(spread.error, giant)
    shape = 4 / min(max(2 * np.sum((np.append(errors, giant) / sd) ** 3), 0.01), 2) ** 2
    arm = giant + sd * (gammainccinv(shape, spread.tail) - shape) / math.sqrt(shape)
    depth = math.log(heights.size / k)
    exponential = math.exp(depth) * exp1(depth)  # the index that such a tail shows in so few values
    return float(np.interp(index / exponential, _HEAVY, (0, 1))), float(arm)
