"""The Pareto front by the models' predictions, and the choice of one setting from it."""

import itertools
from typing import Any

import moocore
import numpy as np
from scipy.spatial.distance import cdist

from banditfw._core.types import Array, Indices
from banditfw.search.model.beliefs import Beliefs
from banditfw.search.model.prediction import at_any_total, expected_losses

MAX_UNMEASURED = 30  # settings on a front that were never run
_N_CHOICES = 5


def front_among(beliefs: Beliefs, points: Array) -> Array:
    """Return the points that no other beats in every goal, in the order of the first."""
    points = np.unique(points, axis=0)
    losses = expected_losses(beliefs, points)
    points, losses = (x[np.isfinite(losses).all(axis=1)] for x in (points, losses))
    kept = np.flatnonzero(moocore.is_nondominated(losses))
    was_run = cdist(points[kept], beliefs.points).min(axis=1) == 0
    others = kept[~was_run]
    kept = np.append(kept[was_run], others[spread_out(losses[others], MAX_UNMEASURED)])
    return points[kept[np.lexsort(losses[kept].T[::-1])]]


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


def distinct_choices(beliefs: Beliefs, front: Array, best: Array) -> dict[str, int]:
    """Name a few rows of the front: the recommendation, the best in each goal, and others."""
    losses, first = expected_losses(beliefs, front), int((front == best).all(axis=1).argmax())
    names = {first: "recommended"}
    for goal, row in zip(beliefs.outcomes.goals, losses.argmin(axis=0).tolist(), strict=True):
        names.setdefault(row, f"best {goal.outcome}")
    rows, others = (
        spread_out(losses, max(_N_CHOICES, len(names)), first).tolist(),
        itertools.count(1),
    )
    return {names.get(row) or f"between {next(others)}": row for row in rows}


def front_rows(beliefs: Beliefs, front: Array, level: float) -> list[dict[str, Any]]:
    """Return the variables, and then each outcome with the ends of its interval."""
    columns: dict[str, list[float]] = {}
    for name in beliefs.predictable:
        found = at_any_total(beliefs, front, name, level)
        columns |= dict(zip(front_columns(name), np.array(found).tolist(), strict=True))
    settings = (beliefs.layout.named(point) | dict(beliefs.context) for point in front)
    return [
        setting | {name: cells[k] for name, cells in columns.items() if name not in setting}
        for k, setting in enumerate(settings)
    ]


def front_columns(outcome: str) -> tuple[str, str, str]:
    return outcome, f"{outcome} low", f"{outcome} high"


def _across(losses: Array) -> Array:
    width = np.ptp(losses, axis=0)
    return (losses - losses.min(axis=0)) / np.where(width > 0, width, 1)
