"""Huge values that were told in place of a failure, such as 1e30 or 99999."""

import numpy as np

from banditfw._core.checks import MAX_VALUE
from banditfw._core.types import Array, Mask

_LONE = 1e6  # times the size of every lesser loss
_RECURRING = 50.0  # the same, for the worst loss if it was told at several settings


def stand_ins(losses: Array, points: Array) -> Mask:
    """Mark losses that are out of all proportion to three or more lesser ones.

    A loss that is too large for the model to take needs only one lesser.
    """
    distinct = np.unique(losses[~np.isnan(losses)])
    if distinct.size < 2:
        return np.zeros(losses.size, bool)
    worse, sizes = distinct[1:], np.maximum.accumulate(abs(distinct))[:-1]
    apart = worse / _LONE >= sizes
    if len(np.unique(points[losses == worse[-1]], axis=0)) > 1:
        apart[-1] = worse[-1] / _RECURRING >= sizes[-1]
    apart[:2] = False
    # Many different values beyond a gap are a loss that is nearly 0 in places, and no code.
    apart[:-3] = False
    return losses >= worse[apart | (worse >= MAX_VALUE)].min(initial=np.inf)
