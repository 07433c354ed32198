"""The prior. Each hyperparameter is a function of a standard normal of its own.

The functions are tables over `GRID`, so one sampler serves variances, switches and choices alike.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from banditfw._core.types import Array, Mask
from banditfw.search import tuning
from banditfw.search.gp import kernel
from banditfw.search.gp.baseline import TERMS
from banditfw.search.gp.likelihood import REACH
from banditfw.search.tuning import LogNormal

_FREE = 30.0  # a variance under which the readings alone decide on a term
GRID = np.linspace(-REACH, REACH, 281)


class PriorOptions(NamedTuple):
    """What the hyperparameters of one model have to choose from."""

    n_output_warps: int
    linear_warp: int
    n_decays: int
    varies: Mask  # for each coordinate
    carries: Mask  # those that may carry over
    warps: Mask  # those that decide on an input warp, for themselves or for their group
    terms: Mask  # those of the baseline that the readings could reveal
    noise: float | None  # the variance, if it is declared


def tables(options: PriorOptions) -> Array:
    """Return a row for each hyperparameter, in the order of `likelihood.py`."""
    gp, zero = tuning.GP, 0 * GRID
    is_declared = options.noise is not None
    # The data cannot tell Mundlak terms from the season behind them, so those are left free.
    own = {"mundlak": zero + _FREE, "trend": _log_normal(gp.trend)}
    baseline = [own.get(name, _log_normal(gp.baseline)) for name in TERMS]
    decay = _choice(options.n_decays, 0, 1 - gp.carry_over)
    rows = [
        zero + (options.noise or 0) if is_declared else _log_normal(gp.noise),
        _log_normal(gp.misfit if is_declared else gp.nugget),
        _choice(options.n_output_warps, options.linear_warp, 0.5),
        *np.where(options.terms[:, None], baseline, 0),
        _log_normal(gp.signal),
        gp.sparsity[0] + gp.sparsity[1] * GRID,
        *map(_log_normal, kernel_priors().values()),
        *np.where(options.varies[:, None], GRID, -1e9),
        *np.where(options.carries[:, None], decay, 0),
        *np.where(options.warps[:, None], _choice(2, 0, 0.5), 0),
    ]
    return np.array(rows)


def kernel_priors() -> dict[str, LogNormal]:
    return {x: tuning.GP.rate if "rate" in x else tuning.GP.variance for x in kernel.NAMES} | {
        "rough": tuning.GP.rough
    }


def median_kernel() -> Array:
    return np.array([prior.median for prior in kernel_priors().values()])


def _log_normal(prior: LogNormal) -> Array:
    above = ndtr(-GRID) / prior.chance
    is_on = above < 1
    return is_on * prior.median * np.exp(-prior.sd * ndtri(np.where(is_on, above, 0.5)))


def _choice(n: int, likeliest: int, chance: float) -> Array:
    """Return the places 0 to n - 1. One has this chance, and the others share the rest."""
    chances = np.where(np.arange(n) == likeliest, chance, (1 - chance) / max(n - 1, 1))
    return np.searchsorted(chances.cumsum()[:-1], ndtr(GRID)).astype(float)
