"""The setting that a gain is counted from, and the one that a step is counted from."""

import math
from collections.abc import Sequence

import numpy as np

from banditfw._core.types import Array
from banditfw.search.problem import Problem
from banditfw.search.space.parsing import Constraint, plain_sums
from banditfw.search.trials import HISTORY, TrialRecord, Trials


def like_for_like(problem: Problem, where: Sequence[Constraint]) -> Array | None:
    """Return the current setting, scaled to each total that is now required.

    What a larger budget brings is then no gain of the mix.
    """
    if problem.current is None:
        return None
    point, system = problem.current.copy(), problem.layout.system
    for blend in plain_sums(problem.layout.constraints_with(where)):
        shares = [system.place[name] for name in blend.weights]
        total, spent = blend.most / next(iter(blend.weights.values())), point[shares].sum()
        if blend.least == blend.most and total * spent > 0 and not math.isclose(total, spent):
            point[shares] *= total / spent
    return point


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
