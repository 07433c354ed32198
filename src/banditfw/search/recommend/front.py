"""The Pareto front by the predictions of the model, and a balanced choice from it."""

import itertools
from collections.abc import Sequence
from typing import Any

import moocore
import numpy as np
from scipy.spatial.distance import cdist

from banditfw._core.types import Array, Indices, Mask
from banditfw.search.model.posterior import Posterior
from banditfw.search.model.prediction import at_any_total, expected_losses, loss_draws
from banditfw.search.problem.goals import Goal

_N_CHOICES = 5  # rows of the front that a report names


def front_among(posterior: Posterior, points: Array, confidence: float) -> tuple[Array, Array]:
    """Return the points that no other beats in every goal, in order, and their losses.

    Nothing is given up for a goal whose differences may be mere noise: its losses count as 0.
    """
    points = np.unique(points, axis=0)
    losses = expected_losses(posterior, points)
    points, losses = (x[np.isfinite(losses).all(axis=1)] for x in (points, losses))
    kept = np.flatnonzero(moocore.is_nondominated(losses))
    kept = kept[_order(losses[kept])]
    front, losses = points[kept], losses[kept]
    if (differs := _differs_along(posterior, front, losses, confidence)).any():
        losses = losses * differs
    is_unbeaten = moocore.is_nondominated(losses)
    return front[is_unbeaten], losses[is_unbeaten]


def joined(posterior: Posterior, front: Array, point: Array) -> Array:
    """Return the front with this point in its place."""
    points = np.unique(np.vstack([front, point]), axis=0)
    return points[_order(expected_losses(posterior, points))]


def in_place_of(posterior: Posterior, front: Array, old: Array, new: Array) -> Array:
    """Return the front with a new point for an old one, and for any that beats or loses to it."""
    if np.array_equal(old, new):
        return front
    others = front[(front != old).any(axis=1)]
    own, *losses = expected_losses(posterior, np.vstack([new, others]))
    is_trade_off = [(x < own).any() and (x > own).any() for x in losses]
    return joined(posterior, others[np.array(is_trade_off, bool)], new)


def shortfalls(shares: Array, goals: Sequence[Goal], weights: Array | None) -> Array:
    """Return each point's augmented Chebyshev distance from the ideal point, which lies at 0.

    The small share of the mean breaks ties. A miss of a target counts besides, so it is mended
    wherever that gains more than it costs, and not only while it is the worst shortfall.
    """
    weighted = shares * (1.0 if weights is None else weights / weights.max())
    misses = weighted @ [goal.target is not None for goal in goals]
    return weighted.max(axis=1) + 1e-3 * weighted.mean(axis=1) + misses


def spread_out(losses: Array, n: int, first: int | None = None) -> Indices:
    """Pick up to n points that differ: the best in each goal, and then the farthest from those."""
    if len(losses) <= n:
        return np.arange(len(losses))
    picked = list(dict.fromkeys([*([] if first is None else [first]), *losses.argmin(axis=0)]))
    shares = across(losses)
    while len(picked) < n:
        picked.append(cdist(shares, shares[picked]).min(axis=1).argmax())
    return np.sort(picked)


def _order(losses: Array) -> Indices:
    """From the best in the first goal to the worst."""
    return np.lexsort(losses.T[::-1])


def _differs_along(posterior: Posterior, front: Array, losses: Array, confidence: float) -> Mask:
    """Tell of each goal whether the front's best in it is likely to beat another part of it."""
    found, others = [], front[spread_out(losses, _N_CHOICES)]
    for goal, best in zip(posterior.outcomes.goals, front[losses.argmin(axis=0)], strict=True):
        draws = loss_draws(posterior, goal, np.vstack([best, others]))
        found.append(((draws > draws[:, :1]).mean(axis=0) >= confidence).any())
    return np.array(found)


def across(losses: Array) -> Array:
    """Return losses as shares of the front's range in each goal."""
    width = np.ptp(losses, axis=0)
    return (losses - losses.min(axis=0)) / np.where(width > 0, width, 1)


def distinct_choices(posterior: Posterior, front: Array, best: Array) -> dict[str, int]:
    """Name a few rows of the front: the recommendation, the best in each goal, and others."""
    losses = expected_losses(posterior, front)
    first = int((front == best).all(axis=1).argmax())
    names = {first: "recommended"}
    for goal, row in zip(posterior.outcomes.goals, losses.argmin(axis=0).tolist(), strict=True):
        names.setdefault(row, f"best {goal.outcome}")
    rows = spread_out(losses, max(_N_CHOICES, len(names)), first).tolist()
    others = itertools.count(1)
    return {names.get(row) or f"between {next(others)}": row for row in rows}


def front_rows(posterior: Posterior, front: Array, level: float) -> list[dict[str, Any]]:
    """Return the variables, and then each outcome with the ends of its interval."""
    columns: dict[str, list[float]] = {}
    for name in posterior.predictable:
        found = at_any_total(posterior, front, name, level)
        columns |= dict(zip(front_columns(name), np.array(found).tolist(), strict=True))
    settings = (posterior.layout.named(point) | dict(posterior.context) for point in front)
    return [
        setting | {name: cells[k] for name, cells in columns.items() if name not in setting}
        for k, setting in enumerate(settings)
    ]


def front_columns(outcome: str) -> tuple[str, str, str]:
    return outcome, f"{outcome} low", f"{outcome} high"
