"""What the results can tell of a total other than their own."""

import numpy as np
from scipy.special import ndtri

from banditfw._core.types import Array, Indices, Mask
from banditfw.search.model.beliefs import Beliefs
from banditfw.search.model.prediction import Prediction
from banditfw.search.space.parsing import plain_sums
from banditfw.search.space.system import System

_VARIED = 0.05  # of the total: less says nothing of what more of it would bring
_ELASTICITY = 0.6  # the sd of an outcome's relative change, over that of the total


def totals_vary(beliefs: Beliefs, shares: Indices | Mask) -> bool:
    totals = _totals(beliefs, shares)
    return bool(np.ptp(totals) > _VARIED * abs(totals).max())


def at_any_total(
    found: Prediction, system: System, beliefs: Beliefs, points: Array, level: float
) -> Prediction:
    """Widen the intervals at a total that no result had, to allow for a change in proportion.

    The model sees only how the shares differ in worth, and not the worth that they have in common.
    """
    change = np.zeros(len(points))
    for blend in plain_sums(system.constraints):
        shares = np.array([system.place[name] for name in blend.weights])
        if (seen := _totals(beliefs, shares)).any() and not totals_vary(beliefs, shares):
            totals = points[:, shares].sum(axis=1)
            change += abs(totals - np.clip(totals, seen.min(), seen.max())) / abs(seen).max()
    mean, low, high = found
    doubt = ndtri((1 + level) / 2) * _ELASTICITY * change * abs(mean)
    widened = mean - np.hypot(mean - low, doubt), mean + np.hypot(high - mean, doubt)
    return Prediction(mean, *np.where(change > 1e-6, widened, [low, high]))


def _totals(beliefs: Beliefs, shares: Indices | Mask) -> Array:
    return beliefs.points[beliefs.told][:, shares].sum(axis=1)
