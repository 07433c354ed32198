"""The allowance for rare exceptions, of which the draws may have met none.

Part of one more unit is imagined at a bound, and the arm comes from a Bayesian bootstrap with it,
through the gamma distribution that has the same moments.
"""

import math

import numpy as np
from scipy.special import gammainccinv, logit, ndtri

from banditfw._core.types import Array, Indices, Mask
from banditfw.sampling.linearised import SHARE, Linearised, Pair
from banditfw.sampling.logistic import fitted_chances
from banditfw.sampling.plan import probabilities
from banditfw.sampling.sample import Sample
from banditfw.sampling.spread import Spread

FEW = 10  # with fewer unusual values than this, the largest is no guide to those not seen
_PLENTY = 30  # so many exceptions need no allowance
_IMAGINED = 0.75  # with this part of a unit, a sample without exceptions gets the rule of three
_CALM = 0.7, 0.9  # the shares of one value from which a stratum is in part, and fully, all alike
_LOOSE = 50, 200  # likewise, the standard deviations from which a bound says nothing of the values
# Rates of errors that predicted probabilities do not foresee, which are equally likely at first.
_UNFORESEEN = np.array([0, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5])
_DISTRUST = 0.5  # a stratum that should show 1 / this many exceptions gets the whole allowance


def arms_for_exceptions(sample: Sample, evidence: Linearised, spread: Spread, ends: Pair) -> Array:
    """Unless the ends are firm, an exception moves the estimate no more than some row has."""
    reach = abs(evidence.reach) * sample.doubt
    rows = reach.any(axis=0)
    values, strata = evidence.values[rows], sample.codes[rows]
    usual, calm = _usual_values(strata, values)
    largest = np.inf if evidence.is_firm or not spread.error else abs(spread.terms).max()
    plausible = np.ones(usual.size)
    if ends == SHARE and np.isin(values, ends).all() and not evidence.divides_by_weights:
        plausible = _plausibility(sample.predictors[rows], values == 1, usual, strata)
    # Under a size, a bound on an amount says nothing of the small units, whose weights are large.
    may_jump = evidence.is_firm and evidence.bounds is not None and not sample.plan.by_size
    arms = np.zeros(2)
    for side, sign in enumerate((-1, 1)):
        shares, room = reach[side, rows], sign * (ends[side] - evidence.mean)
        seen = shares * np.maximum(sign * (values - usual), 0)
        possible = np.clip(shares * sign * (ends[side] - usual), 0, largest)
        arms[side] = _beside_the_noise(seen, possible * plausible, calm, spread)
        # Whatever a judge or the other values say, a unit of average weight could be an exception.
        step = shares.mean() * room
        if may_jump and step > 0 and (sd := values.std()):
            alone = _poisson_arm(seen * (plausible < 1), calm, step, spread.tail)
            arms[side] = max(arms[side], alone * np.interp(room / sd, _LOOSE, (1, 0)))
        if room > 0 and evidence.divides_by_weights:
            arms[side] /= 1 + arms[side] / room  # such a unit would add to the denominator too
    return arms


def _usual_values(strata: Indices, values: Array) -> tuple[Array, Array]:
    """Return each row's stratum's commonest value, and from 0 to 1 how alike its values are."""
    pairs, counts = np.unique(strata + 1j * values, return_counts=True)
    order = np.lexsort((counts, pairs.real))
    commonest = order[np.append(np.diff(pairs.real[order]) > 0, True)]
    place = np.searchsorted(pairs.real[commonest], strata)
    usual, share = pairs.imag[commonest][place], (counts[commonest] / np.bincount(place))[place]
    distinct, repeats = np.unique(values, return_counts=True)
    is_repeated = repeats[np.searchsorted(distinct, usual)] > 1
    return usual, np.interp(share, _CALM, (0, 1)) * is_repeated


def _plausibility(predictors: Array, is_one: Mask, usual: Array, strata: Indices) -> Array:
    """Return for each row how far its stratum could hide exceptions, given any probabilities.

    They are believed as far as the draws bear them out, and never taken for surer than they claim.
    The rate of the errors that they do not foresee is a posterior mean.
    """
    if (claimed := probabilities(predictors)) is None:
        return np.ones(usual.size)
    chances = fitted_chances(logit(np.clip(claimed, 1e-12, 1 - 1e-12))[:, None], is_one)
    mistaken = np.outer(np.where(is_one, 1 - chances, chances), 1 - 2 * _UNFORESEEN) + _UNFORESEEN
    likelihoods = np.log1p(1e-12 - mistaken).sum(axis=0)
    unforeseen = np.average(_UNFORESEEN, weights=np.exp(likelihoods - likelihoods.max()))
    rates = np.maximum(abs(usual - chances), abs(usual - claimed)) + unforeseen
    return np.minimum(_DISTRUST * np.bincount(strata, rates)[strata], 1)


def _beside_the_noise(seen: Array, possible: Array, calm: Array, spread: Spread) -> float:
    """Return the upper arm, with an exception in a stratum that is nearly all alike.

    `seen` is what each row adds to the estimate by lying above its stratum's usual value, and
    `possible` what it would add at the upper bound.
    """
    if not calm @ possible > 0:
        return 0.0
    step, sd = float(calm @ possible**2 / (calm @ possible)), math.sqrt(calm @ seen**2)
    z, own = -ndtri(spread.tail), min(sd, spread.error)
    allowance = (
        max(_poisson_arm(seen, calm, step, spread.tail) - z * sd, 0) * calm[possible > 0].max()
    )
    allowance *= np.interp((sd / step) ** 2, (FEW, _PLENTY), (1, 0))
    return math.hypot(z * math.sqrt(spread.error**2 - own**2), z * own + allowance)


def _poisson_arm(seen: Array, calm: Array, step: float, tail: float) -> float:
    mass = calm @ seen
    mean, variance = mass + _IMAGINED * step, calm @ seen**2 + _IMAGINED * step**2
    return float(gammainccinv(mean**2 / variance, tail) * variance / mean - mass)
