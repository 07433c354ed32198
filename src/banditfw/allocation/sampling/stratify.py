"""Cut a measure of size into strata."""

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.types import Array, Indices

_BINS = 2000


def stratify(values: ArrayLike, n_strata: int) -> Indices:
    """Label each value with a stratum, from 0 for the smallest values.

    The cuts lie at equal steps of the cumulative square root of a histogram (Dalenius and
    Hodges), which gives rare large units strata of their own. No stratum is empty, so fewer
    distinct values than `n_strata` give fewer strata.

    Args:
        values: A number that is known for every unit and goes with the outcome, such as its size.
        n_strata: The number of strata.

    Examples:
        >>> turnover = np.random.default_rng(0).lognormal(0, 1.5, 10_000)
        >>> sizes = np.bincount(bfw.stratify(turnover, 4))
        >>> bool(sizes[0] > 10 * sizes[3])
        True
    """
    numbers, wanted = checks.vector("values", values), checks.count("n_strata", n_strata)
    strata = [np.sort(numbers)]
    while len(strata) < wanted:
        # Few full bins give too few cuts; bin again within the stratum that adds most error.
        error = [part.size * part.std() if part[0] < part[-1] else -1 for part in strata]
        worst = int(np.argmax(error))
        if error[worst] < 0:
            break
        strata[worst : worst + 1] = _cut(strata[worst], wanted - len(strata) + 1)
    return np.searchsorted([part[0] for part in strata[1:]], numbers, side="right")


def _cut(ordered: Array, n_parts: int) -> list[Array]:
    """Split sorted values that are not all equal into at least 2 parts and at most `n_parts`."""
    position = (ordered - ordered[0]) / (ordered[-1] - ordered[0])
    counts = np.bincount(np.minimum(position * _BINS, _BINS - 1).astype(np.int64))
    counts = counts[counts > 0]
    mass, n_parts = np.sqrt(counts).cumsum(), min(n_parts, _BINS)
    steps = mass[-1] * np.arange(1, n_parts) / n_parts
    nearest = np.unique(abs(mass[:-1] - steps[:, None]).argmin(axis=1))
    return np.split(ordered, counts.cumsum()[nearest])
