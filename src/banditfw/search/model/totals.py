"""What the results can tell of a total other than their own."""

import numpy as np

from banditfw._core.types import Array, Indices, Mask
from banditfw.search.model.beliefs import Beliefs
from banditfw.search.space.constraints import plain_sums

_VARIED = 0.05  # of the total: less says nothing of what more of it would bring


def totals_vary(beliefs: Beliefs, shares: Indices | Mask) -> bool:
    totals = _totals(beliefs, shares)
    return bool(np.ptp(totals) > _VARIED * abs(totals).max())


def change_of_total(beliefs: Beliefs, points: Array) -> Array:
    """Return the share by which each point's totals differ from one that all results had."""
    change, system = np.zeros(len(points)), beliefs.layout.system
    for blend in plain_sums(system.constraints):
        shares = np.array([system.place[name] for name in blend.weights])
        if (seen := _totals(beliefs, shares)).any() and not totals_vary(beliefs, shares):
            totals = points[:, shares].sum(axis=1)
            change += abs(totals - np.clip(totals, seen.min(), seen.max())) / abs(seen).max()
    return change


def _totals(beliefs: Beliefs, shares: Indices | Mask) -> Array:
    return beliefs.points[beliefs.told][:, shares].sum(axis=1)
