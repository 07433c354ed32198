"""The rows that the model takes, and their points."""

from collections.abc import Iterable

import numpy as np

from banditfw._core.types import Array
from banditfw.search.problem.problem import Problem
from banditfw.search.trials import MAX_ROWS, TrialRecord, column_of

_BEST_KEPT = 250  # the best rows, which stay if there are more than the model takes


def stacked(rows: list[TrialRecord], problem: Problem) -> Array:
    return np.array([row.point for row in rows]).reshape(-1, len(problem.layout.names))


def far_outside(
    rows: list[TrialRecord], problem: Problem, others: Iterable[TrialRecord] = ()
) -> list[int]:
    """Return the tickets whose typed setting lies far from both the space and nearly all rows.

    Such a row is likely a typo, and has so much leverage that it would decide its variable's slope.
    Far is more than the whole span of the declared range, the current setting and the bulk of the
    rows, the `others` included.
    """
    ranges, typed = problem.layout.ranges, [row for row in rows if row.made is not None]
    shares = ranges.design_coordinates(stacked(typed, problem)) * ~ranges.unordered
    if (abs(shares - 0.5) <= 1.5).all():
        return []
    ordered = np.sort(ranges.design_coordinates(stacked([*rows, *others], problem)), axis=0)
    n_trimmed = (len(ordered) + 7) // 10  # a tenth at each end, and one from three rows on
    declared = np.array([problem.layout.system.lower, problem.start, problem.layout.system.upper])
    declared = ranges.design_coordinates(np.where(np.isinf(declared), problem.start, declared))
    usual = np.vstack([declared, ordered[[n_trimmed, -1 - n_trimmed]]])
    low, high = usual.min(axis=0, initial=0), usual.max(axis=0, initial=1)
    is_far = np.maximum(low - shares, shares - high) > high - low
    return [typed[k].id for k in np.flatnonzero(is_far.any(axis=1))]


def best_and_latest(rows: list[TrialRecord], problem: Problem) -> list[TrialRecord]:
    """Return all rows, unless there are more than the model takes."""
    if len(rows) <= MAX_ROWS:
        return rows
    priority, goals = np.arange(len(rows)), problem.outcomes.goals
    for goal in goals:
        losses = goal.losses(column_of(problem.outcomes, goal.outcome, rows))
        priority[np.argsort(losses)[: _BEST_KEPT // len(goals)]] += len(rows)
    return [rows[k] for k in np.sort(np.argsort(priority)[-MAX_ROWS:])]


def settings_of(rows: list[TrialRecord], problem: Problem) -> Array:
    """Return the rows' points. Those that are the same setting become equal, bit for bit.

    The current setting stands for its like, and otherwise a feasible point where there is one.
    """
    current = [] if problem.current is None else [problem.current]
    points, ranges = np.vstack([*current, stacked(rows, problem)]) + 0.0, problem.layout.ranges
    order = np.argsort(~ranges.contains(points), kind="stable")
    points[order] = points[order[ranges.first_of_same(points[order])]]
    return points[len(current) :]
