"""The Pareto front by the models' predictions, and the choice of one setting from it."""

import moocore
import numpy as np
from scipy.spatial.distance import cdist

from banditfw._core.types import Array, Indices, Mask
from banditfw.search.model.beliefs import Beliefs
from banditfw.search.model.prediction import expected_losses, loss_draws

MAX_UNMEASURED = 30  # settings on a front that were never run
_N_WORST = 3


def front_among(beliefs: Beliefs, points: Array, confidence: float) -> tuple[Array, Array]:
    """Return the points that no other beats in every goal, in order, and their losses.

    Nothing is given up for a goal whose differences may be mere noise: its losses count as 0.
    """
    points = np.unique(points, axis=0)
    losses = expected_losses(beliefs, points)
    points, losses = (x[np.isfinite(losses).all(axis=1)] for x in (points, losses))
    kept = np.flatnonzero(moocore.is_nondominated(losses))
    was_run = cdist(points[kept], beliefs.points).min(axis=1) == 0
    others = kept[~was_run]
    kept = np.append(kept[was_run], others[spread_out(losses[others], MAX_UNMEASURED)])
    kept = kept[_order(losses[kept])]
    front, losses = points[kept], losses[kept]
    if (differs := _differs_along(beliefs, front, losses, confidence)).any():
        losses = losses * differs
    is_unbeaten = moocore.is_nondominated(losses)
    return front[is_unbeaten], losses[is_unbeaten]


def joined(beliefs: Beliefs, front: Array, point: Array) -> Array:
    """Return the front with this point in its place."""
    points = np.unique(np.vstack([front, point]), axis=0)
    return points[_order(expected_losses(beliefs, points))]


def shortfalls(losses: Array, weights: Array | None) -> Array:
    """Return each point's worst weighted shortfall, with every goal measured across the front.

    A little of the mean is added, to decide between points whose worst is the same.
    """
    weighted = _across(losses) * (1.0 if weights is None else weights / weights.max())
    return weighted.max(axis=1) + 1e-3 * weighted.mean(axis=1)


def spread_out(losses: Array, n: int, first: int | None = None) -> Indices:
    """Pick up to n points that differ: the best in each goal, and then the farthest from those."""
    if len(losses) <= n:
        return np.arange(len(losses))
    picked = list(dict.fromkeys([*([] if first is None else [first]), *losses.argmin(axis=0)]))
    shares = _across(losses)
    while len(picked) < n:
        picked.append(cdist(shares, shares[picked]).min(axis=1).argmax())
    return np.sort(picked)


def _order(losses: Array) -> Indices:
    """From the best in the first goal to the worst."""
    return np.lexsort(losses.T[::-1])


def _differs_along(beliefs: Beliefs, front: Array, losses: Array, confidence: float) -> Mask:
    """Tell of each goal whether the front's best in it is likely to beat one of its worst."""
    found = []
    for goal, column in zip(beliefs.outcomes.goals, losses.T, strict=True):
        ends = np.append(column.argmin(), column.argsort()[1:][-_N_WORST:])
        draws = loss_draws(beliefs, goal, front[ends])
        found.append(((draws > draws[:, :1]).mean(axis=0) >= confidence).any())
    return np.array(found)


def _across(losses: Array) -> Array:
    width = np.ptp(losses, axis=0)
    return (losses - losses.min(axis=0)) / np.where(width > 0, width, 1)
