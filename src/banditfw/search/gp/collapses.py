"""Collapses: outliers that recur. Unlike typos they are real, and so belong in the mean."""

import numpy as np
from scipy.special import betaln, expit, softmax

from banditfw._core.types import Array, Mask
from banditfw.search import tuning
from banditfw.search.gp import kernel
from banditfw.search.gp.prior import median_kernel
from banditfw.search.gp.process import Process, conditioned, prior_covariances
from banditfw.search.gp.warps import OutputWarp

_LEVEL = 9.0  # the prior variance of the mean cost, in its squares: the readings decide on it


def collapses_among(outliers: Mask, errors: Array, points: Array, is_loss: bool) -> Mask:
    """Draw for each sample, a row each, whether its outliers on one side are collapses.

    For a loss that is the high side, since a rare success is run again instead. For any other
    outcome it is the side with more of them.
    """
    side = 1 if is_loss or np.sum(outliers * np.sign(errors)) >= 0 else -1
    marked = outliers & (side * errors > 0)
    chances = np.array([_chance_of_collapses(x, points) for x in marked])
    return marked & (chances > (np.arange(chances.size) + 0.5) / chances.size)[:, None]


def _chance_of_collapses(marked: Mask, points: Array) -> float:
    """Typos are rare, fall on either side, and do not come twice at one setting."""
    if (k := int(marked.sum())) < 2:
        return 0.0
    if len(np.unique(points[marked], axis=0)) < k:
        return 1.0
    (a, b), rate = tuning.GP.typo_rate, tuning.GP.collapse_rate
    priors = (a, 2 * b), rate
    typos, collapses = (betaln(x + k, y + marked.size - k) - betaln(x, y) for x, y in priors)
    return float(expit(collapses - typos))


def costs_of(collapses: Mask, values: Array, regular: Array, warp: OutputWarp) -> Array:
    """Return what each run lost by collapsing, given what it would have read in warped units.

    The costs are warped too, and scaled so that their mean is right in the outcome's own units.
    """
    costs = collapses * (values - warp.inverse(regular))
    if not (mean := costs.mean()):
        return 0 * costs
    return costs / mean * np.median(warp(warp.inverse(regular) + mean) - regular)


def cost_process(
    costs: Array, points: Array, unordered: Mask, shares: Array, n_inducing: int
) -> Process:
    """Regress each sample's costs on the settings.

    A few collapses cannot rule out that they depend on the setting. So the prior always lets their
    mean cost vary by about its own size. Each variable's share in that is half the probability
    that it is the one behind them. Beforehand, those with `shares` in the outcome are likelier.
    """
    cost, spreads = costs.mean(axis=0), points.std(axis=0)
    covariances = (cost - cost.mean()) @ points / len(points)
    log_odds = len(points) * (covariances / np.maximum(cost.std() * spreads, 1e-9)) ** 2 / 2
    prior = (shares + 0.5 / shares.size) / (shares.sum() + 0.5)
    unit = np.r_[median_kernel(), softmax(log_odds + np.log(prior)) + prior]
    cross, own = (x + _LEVEL for x in prior_covariances(unit, unordered, points, n_inducing))
    sizes = costs.mean(axis=1, keepdims=True) ** 2
    fits = [
        conditioned(size * cross, size * own, x, np.full(x.size, x.var()))
        for size, x in zip(sizes, costs, strict=True)
    ]
    kernels = unit * np.where(np.arange(unit.size) < kernel.RATE, sizes, 1)
    levels = np.tile(_LEVEL * sizes, (2, 1, n_inducing + 1))
    return Process.of(kernels, unordered, [points] * len(fits), fits, levels)
