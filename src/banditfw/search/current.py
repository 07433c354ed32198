"""The setting that a gain is counted from, and the one that a step is counted from."""

import math
from collections.abc import Sequence

import numpy as np

from banditfw._core.messages import keyword
from banditfw._core.types import Array
from banditfw.search.problem import Problem
from banditfw.search.space.constraints import Constraint, plain_sums
from banditfw.search.trials import HISTORY, TrialRecord, Trials


def like_for_like(problem: Problem, where: Sequence[Constraint]) -> Array | None:
    """Return the current setting, scaled to each total that is now required.

    What a larger budget brings is then no gain of the mix. It is rounded to any steps.
    """
    if problem.current is None:
        return None
    point, system = problem.current.copy(), problem.layout.system
    for blend in plain_sums(problem.layout.constraints_with(where)):
        shares = [system.place[name] for name in blend.weights]
        total, spent = blend.most / next(iter(blend.weights.values())), point[shares].sum()
        if blend.least == blend.most and total * spent > 0 and not math.isclose(total, spent):
            point[shares] *= total / spent
    if (point == problem.current).all() or not system.step.any():
        return point
    rounded = problem.layout.region(where).settle(point)
    is_near = rounded is not None and (abs(rounded - point) <= system.step + system.slack).all()
    return rounded if is_near else point


def require_current(problem: Problem, where: Sequence[Constraint]) -> Array:
    if (current := like_for_like(problem, where)) is None:
        advice = f"amend {keyword('x0')}, which is the column current in a table of variables"
        raise ValueError(f"there is no current setting to compare with: {advice}")
    return current


def allowed_current(problem: Problem, where: Sequence[Constraint]) -> Array | None:
    """Return the same if it may be run."""
    if (point := like_for_like(problem, where)) is None:
        return None
    is_own = np.array_equal(point, problem.start) and problem.allows_current
    if not (is_own or problem.is_as_held(problem.options.x0)):
        return None
    return point if problem.layout.region(where).contains(point[None], is_own)[0] else None


def in_force(problem: Problem, trials: Trials) -> TrialRecord | None:
    """Return the latest run, unless the current setting was stated after it."""
    latest, has_current = None, problem.current is not None
    told = [row for row in trials.rows.values() if row.status == "told"]
    since = [row for row in told if row.role != HISTORY and row.id >= trials.current_since]
    for row in since or ([] if has_current else told):
        if not (latest and latest.date and row.date and row.date < latest.date):
            latest = row
    return latest
