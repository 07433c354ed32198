"""The prior. Each hyperparameter is a function of a standard normal of its own.

The functions are tables over `GRID`, so one sampler serves variances, switches and choices alike.
"""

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


def tables(
    noise: float | None, warps: tuple[int, int], terms: Mask, n_decays: int, coordinates: Mask
) -> Array:
    """Return a row for each hyperparameter, in the order of `likelihood.py`.

    `noise` is the variance, if it is declared, and `warps` has the number of output warps and the
    place of the linear one. The baseline may have the marked `terms`. Three rows mark the
    `coordinates` that vary, that may carry over, and that decide on an input warp.
    """
    gp, zero, (varies, carries, switches) = tuning.GP, 0 * GRID, coordinates[..., None]
    # The data cannot tell Mundlak terms from the season behind them, so those are left free. And a
    # trend is hard to tell from progress, so one is always allowed for.
    own = {"mundlak": zero + _FREE, "trend": _log_normal(gp.baseline._replace(chance=1))}
    baseline = [own.get(name, _log_normal(gp.baseline)) for name in TERMS]
    rows = [
        _log_normal(gp.noise) if noise is None else zero + noise,
        _log_normal(gp.nugget),
        _choice(*warps, 0.5),
        *np.where(terms[:, None], baseline, 0),
        _log_normal(gp.signal),
        gp.sparsity[0] + gp.sparsity[1] * GRID,
        *map(_log_normal, kernel_priors().values()),
        *np.where(varies, GRID, -1e9),
        *np.where(carries, _choice(n_decays, 0, 1 - gp.carry_over), 0),
        *np.where(switches, _choice(2, 0, 0.5), 0),
    ]
    return np.array(rows)


def kernel_priors() -> dict[str, LogNormal]:
    return {x: tuning.GP.rate if x.endswith("rate") else tuning.GP.variance for x in kernel.NAMES}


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
