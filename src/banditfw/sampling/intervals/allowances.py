"""Allowances for what the draws may have missed: a heavy tail, and rare exceptions.

The intervals that fail are those of the samples which met no such value. So each allowance adds a
pseudo-observation, and takes the margin of a Bayesian bootstrap with it. That is approximated by
the gamma distribution with the same moments.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import exp1, gammainccinv, logit, ndtri

from banditfw._core.types import Array, Indices, Mask
from banditfw.sampling import tuning
from banditfw.sampling.design.plan import probabilities
from banditfw.sampling.estimate.nonresponse import logistic_probabilities
from banditfw.sampling.estimate.quantity import SHARE, Linearised, Pair
from banditfw.sampling.estimate.sample import Sample
from banditfw.sampling.intervals.student import StudentMargins


class Tail(NamedTuple):
    """Rows that may show a heavy tail."""

    rows: Mask
    terms: Array  # what each row would add to the error
    weight: float  # how far the allowance for this tail counts, from 0 to 1


def heavy_tail_margins(sample: Sample, estimate: Linearised, student: StudentMargins) -> Array:
    """Lengthen the margins as if one more value lay beyond the largest, where a tail is heavy."""
    shares = abs(estimate.influence) * sample.root_fpc
    ends = estimate.bounds if estimate.bounds and estimate.has_firm_bounds else (-np.inf, np.inf)
    margins = student.margins.copy()
    for side, sign in enumerate((-1, 1)):
        for rows, terms, weight in _tails(sample, estimate.values, shares, student, sign):
            if not (weight and rows.any() and student.error):
                continue
            room = shares[rows].max() * sign * (ends[side] - estimate.mean)
            is_varied, errors = _are_varied(estimate.values[rows]), sign * student.terms[rows]
            heaviness, longer = _with_extreme_value(
                sign * terms[rows], errors, is_varied, room, student
            )
            own = student.margins[side]
            margins[side] = max(margins[side], own + weight * heaviness * (longer - own))
    return margins


def _tails(
    sample: Sample, values: Array, shares: Array, student: StudentMargins, sign: int
) -> Iterator[Tail]:
    counted, widest = shares > 0, student.variances.argmax()
    yield Tail(counted, student.terms, 1.0)

    # Among all rows, the tail of one small stratum would hide behind the others' values.
    alone = counted & (sample.codes == widest)
    part = student.variances[widest] / (student.variances.sum() or 1)
    dominance = float(np.interp(part, tuning.INTERVALS.dominant_stratum, (0, 1)))
    yield Tail(alone, student.terms, dominance)

    # Strata that are cut by size share one tail, and the last may have too few draws to show it.
    is_last = alone[np.where(counted, sign * values, -np.inf).argmax()]
    if is_last and alone.sum() ** 2 <= counted.sum() and not sample.predictors.size:
        yield Tail(counted, shares[alone].mean() * (values - values[alone].mean()), dominance)


def _are_varied(values: Array) -> Mask:
    """Mark the values that seldom repeat, since a mass of zeros is no part of a tail."""
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[place] <= max(0.1 * place.size, 1)


def _with_extreme_value(
    terms: Array, errors: Array, is_varied: Mask, room: float, student: StudentMargins
) -> tuple[float, float]:
    """Return from 0 to 1 how heavy the upper tail is by Hill's index, and its margin.

    `errors` are what the rows do add to the error, and `room` is the most that one unit could.
    """
    heights = np.sort(terms[is_varied] - terms.min())[::-1]
    k = math.isqrt(heights.size) + 1
    if heights.size <= k + 1 or heights[k] <= 0:
        return 0.0, 0.0
    index = float(np.mean(np.log(heights[:k] / heights[k])))
    beyond = heights[k] * (k * tuning.INTERVALS.return_period) ** min(
        index, tuning.INTERVALS.max_tail_index
    )
    extreme = min(terms.min() + max(heights[0], beyond), room)
    if extreme <= 0:
        return 0.0, 0.0
    sd = math.hypot(student.error, extreme)
    shape = 4 / min(max(2 * np.sum((np.append(errors, extreme) / sd) ** 3), 0.01), 2) ** 2
    margin = extreme + sd * (gammainccinv(shape, student.tail) - shape) / math.sqrt(shape)
    depth = math.log(heights.size / k)
    exponential = math.exp(depth) * exp1(depth)  # the index that such a tail shows in so few values
    return float(np.interp(index / exponential, tuning.INTERVALS.tail_index_ratio, (0, 1))), float(
        margin
    )


def rare_value_margins(
    sample: Sample, estimate: Linearised, student: StudentMargins, ends: Pair
) -> Array:
    """Return the margins if a stratum whose values nearly all tie hid an exception at a bound.

    Unless the bounds are firm, an exception moves the estimate no more than some row has.
    """
    potential = abs(estimate.potential) * sample.root_fpc
    rows = potential.any(axis=0)
    values, strata = estimate.values[rows], sample.codes[rows]
    mode, tied = _modes(strata, values)
    largest = np.inf if estimate.has_firm_bounds or not student.error else abs(student.terms).max()
    plausible = np.ones(mode.size)
    if ends == SHARE and np.isin(values, ends).all() and not estimate.divides_by_weights:
        plausible = _plausibility(sample.predictors[rows], values == 1, mode, strata)
    # Under a size, a bound on an amount says nothing of the small units, whose weights are large.
    may_jump = estimate.has_firm_bounds and estimate.bounds is not None and not sample.plan.by_size
    margins = np.zeros(2)
    for side, sign in enumerate((-1, 1)):
        shares, room = potential[side, rows], sign * (ends[side] - estimate.mean)
        seen = shares * np.maximum(sign * (values - mode), 0)
        possible = np.clip(shares * sign * (ends[side] - mode), 0, largest)
        margins[side] = _combined_margin(seen, possible * plausible, tied, student)
        # Whatever a judge or the other values say, a unit of average weight could be an exception.
        step = shares.mean() * room
        if may_jump and step > 0 and (sd := values.std()):
            alone = _poisson_margin(seen * (plausible < 1), tied, step, student.tail)
            margins[side] = max(
                margins[side], alone * np.interp(room / sd, tuning.INTERVALS.distant_bound, (1, 0))
            )
        if room > 0 and estimate.divides_by_weights:
            margins[side] /= (
                1 + margins[side] / room
            )  # such a unit would add to the denominator too
    return margins


def _modes(strata: Indices, values: Array) -> tuple[Array, Array]:
    """Return the mode of each row's stratum, and from 0 to 1 how fully that stratum is tied."""
    pairs, counts = np.unique(strata + 1j * values, return_counts=True)
    order = np.lexsort((counts, pairs.real))
    commonest = order[np.append(np.diff(pairs.real[order]) > 0, True)]
    place = np.searchsorted(pairs.real[commonest], strata)
    mode, share = pairs.imag[commonest][place], (counts[commonest] / np.bincount(place))[place]
    distinct, repeats = np.unique(values, return_counts=True)
    is_repeated = repeats[np.searchsorted(distinct, mode)] > 1
    return mode, np.interp(share, tuning.INTERVALS.tied_share, (0, 1)) * is_repeated


def _plausibility(predictors: Array, is_one: Mask, mode: Array, strata: Indices) -> Array:
    """Return from 0 to 1 whether each row's stratum could hide exceptions, given probabilities.

    Predicted probabilities are recalibrated on the draws, but never made sharper. To them is added
    the posterior mean of the rate of errors that they do not foresee.
    """
    if (claimed := probabilities(predictors)) is None:
        return np.ones(mode.size)
    chances = logistic_probabilities(logit(np.clip(claimed, 1e-12, 1 - 1e-12))[:, None], is_one)
    prior = np.array(tuning.INTERVALS.unforeseen_rates)
    mistaken = np.outer(np.where(is_one, 1 - chances, chances), 1 - 2 * prior) + prior
    likelihoods = np.log1p(1e-12 - mistaken).sum(axis=0)
    unforeseen = np.average(prior, weights=np.exp(likelihoods - likelihoods.max()))
    rates = np.maximum(abs(mode - chances), abs(mode - claimed)) + unforeseen
    return np.minimum(tuning.INTERVALS.distrust * np.bincount(strata, rates)[strata], 1)


def _combined_margin(seen: Array, possible: Array, tied: Array, student: StudentMargins) -> float:
    """Combine a Poisson bound for tied strata and a normal one for others.

    `seen` is what each row adds to the estimate by lying above its stratum's mode, and `possible`
    is what it would add at the upper bound.
    """
    if not tied @ possible > 0:
        return 0.0
    step = float(tied @ possible**2 / (tied @ possible))
    sd = math.sqrt(tied @ seen**2)
    z, own = -ndtri(student.tail), min(sd, student.error)
    allowance = (
        max(_poisson_margin(seen, tied, step, student.tail) - z * sd, 0) * tied[possible > 0].max()
    )
    allowance *= np.interp((sd / step) ** 2, tuning.INTERVALS.enough_exceptions, (1, 0))
    return math.hypot(z * math.sqrt(student.error**2 - own**2), z * own + allowance)


def _poisson_margin(seen: Array, tied: Array, step: float, tail: float) -> float:
    mass = tied @ seen
    mean = mass + tuning.INTERVALS.pseudo_count * step
    variance = tied @ seen**2 + tuning.INTERVALS.pseudo_count * step**2
    return float(gammainccinv(mean**2 / variance, tail) * variance / mean - mass)
