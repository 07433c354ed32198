"""Wild readings: a few come from a far wider distribution than the rest, and say next to nothing.

Each reading is wild or not, at a rate with a beta prior. Values here are standardised.
"""

import numpy as np
from numpy.random import Generator
from scipy.special import betaln

from banditfw._core.types import Array, Mask

RATE = 1.0, 20.0  # as if one reading in 21 had been wild before
SPREAD = 3.0  # the least standard deviation of a wild reading; a further one has its own size
REACH = 30.0  # a wild reading counts as no further off than this, which keeps rounding small
EXTREME = 6.0  # standard deviations from the median, past which a value stands apart from all
_MAD = 0.6745  # the median size of a standard normal
_AGREEMENT = 0.25  # of their distance from the median: two readings this near bear each other out


def with_wild(values: Array, wild: Mask) -> tuple[Array, Array]:
    """Return the values, and the variance that each has from being wild."""
    values = np.where(wild, np.clip(values, -REACH, REACH), values)
    return values, wild * _variances(values)


def log_prior(values: Array, wild: Mask) -> float:
    """Return that of these readings being the wild ones, and of their lying as far past REACH."""
    count, beyond = wild.sum(), np.maximum(abs(values[wild]) / REACH, 1)
    return float(betaln(RATE[0] + count, RATE[1] + wild.size - count) - np.log(beyond).sum())


def far_off(errors: Array, sds: float) -> Mask:
    """Mark errors past this many standard deviations, by a measure that they cannot inflate."""
    sizes = abs(errors - np.median(errors))
    return sizes > sds * np.median(sizes) / _MAD


def common_value(values: Array) -> float | None:
    """Return the value that half of the readings or more have, if there is one."""
    distinct, counts = np.unique(values, return_counts=True)
    return float(distinct[counts.argmax()]) if 2 * counts.max() >= max(values.size, 3) else None


def doubtable(points: Array, values: Array) -> Mask:
    """Mark the readings that could be wild.

    None could where most are equal, as with yields of 0: the others are then the signal. Nor could
    the middle one of the readings at a setting, where another bears it out. If those two are
    extreme, neither could.
    """
    n, departures = values.size, values - np.median(values)
    if n < 5 or common_value(values) is not None:
        return np.zeros(n, bool)
    found, settings = np.ones(n, bool), np.unique(points, axis=0, return_inverse=True)[1].ravel()
    is_extreme = far_off(values, EXTREME)
    for setting in np.flatnonzero(np.bincount(settings) > 1):
        rows = np.flatnonzero(settings == setting)
        middle = rows[np.argsort(abs(departures[rows]))[(rows.size - 1) // 2]]
        alike = abs(values[rows] - values[middle]) <= _AGREEMENT * abs(departures[middle])
        if alike.sum() > 1:
            found[rows[alike] if is_extreme[middle] else middle] = False
    return found


def judged(
    precision: Array, values: Array, wild: Mask, doubted: Mask, rng: Generator | None = None
) -> Mask:
    """Judge each reading by what the others predict of it, and return which are wild then.

    With `rng` this is a sweep of Gibbs's sampler. Without, the likeliest change is made for as long
    as there is one. `precision` is that of the readings as `wild` has them, and is overwritten.
    """
    wild, extra, n = wild.copy(), _variances(values), values.size
    bars = np.zeros(n) if rng is None else rng.logistic(size=n)
    unvisited, alpha = doubted.copy(), precision @ values
    for _ in range(n):
        variance = 1 / precision.diagonal()
        tame, squares = np.maximum(variance - wild * extra, 1e-9), (alpha * variance) ** 2
        others = wild.sum() - wild
        odds = np.log((RATE[0] + others) / (RATE[1] + n - 1 - others))
        odds += (squares * extra / (tame * (tame + extra)) - np.log1p(extra / tame)) / 2
        regret = np.where(wild, bars - odds, odds - bars) * unvisited
        i = int((regret if rng is None else regret > 0).argmax())
        if regret[i] <= 0:
            break
        unvisited[: i + 1] &= rng is None
        change, column = -extra[i] if wild[i] else extra[i], precision[i].copy()
        shrunk = column * (variance[i] * change / (tame[i] + extra[i] * ~wild[i]))
        alpha -= shrunk * alpha[i]
        precision -= shrunk[:, None] * column
        wild[i] = not wild[i]
    return wild


def _variances(values: Array) -> Array:
    return SPREAD**2 + np.minimum(abs(values), REACH) ** 2
