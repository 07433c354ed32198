"""The present state of things: the current setting, which gains count from, and the context."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from banditfw._core import checks
from banditfw._core.messages import keyword, nearest, quoted
from banditfw._core.types import Array
from banditfw.search.model.inputs import in_order
from banditfw.search.problem.problem import Problem
from banditfw.search.space.constraints import Constraint, plain_sums
from banditfw.search.space.layout import Setting
from banditfw.search.space.variables import Range, checked_value
from banditfw.search.trials import HISTORY, TrialRecord, Trials


def rescaled_current(problem: Problem, where: Sequence[Constraint]) -> Array | None:
    """Return the current setting, scaled to each total that is now required.

    What a larger budget brings then does not count as a gain of the mix.
    """
    if problem.current is None:
        return None
    point, system = problem.current.copy(), problem.layout.system
    for blend in plain_sums(problem.layout.constraints_with(where)):
        shares = [system.place[name] for name in blend.weights]
        total = blend.most / next(iter(blend.weights.values()))
        spent = point[shares].sum()
        if blend.least == blend.most and total * spent > 0 and not math.isclose(total, spent):
            point[shares] *= total / spent
    if (point == problem.current).all() or not system.step.any():
        return point
    rounded = problem.layout.region(where).repair(point)
    is_near = rounded is not None and (abs(rounded - point) <= system.step + system.slack).all()
    return rounded if is_near else point


def require_current(problem: Problem, where: Sequence[Constraint]) -> Array:
    if (current := rescaled_current(problem, where)) is None:
        advice = f"amend {keyword('x0')}, which is the column current in a table of variables"
        raise ValueError(f"there is no current setting to compare with: {advice}")
    return current


def allowed_current(problem: Problem, where: Sequence[Constraint]) -> Array | None:
    """Return the same if it may be run."""
    if (point := rescaled_current(problem, where)) is None:
        return None
    is_own = np.array_equal(point, problem.start) and problem.allows_current
    if not (is_own or problem.matches_dropped(problem.options.x0)):
        return None
    return point if problem.layout.region(where).contains(point[None], is_own)[0] else None


def latest_run(problem: Problem, trials: Trials) -> TrialRecord | None:
    """Return the latest run, unless the current setting was stated after it."""
    latest, has_current = None, problem.current is not None
    told = [row for row in trials.rows.values() if row.status == "told"]
    since = [row for row in told if row.role != HISTORY and row.id >= trials.current_since]
    for row in since or ([] if has_current else told):
        if not (latest and latest.date and row.date and row.date < latest.date):
            latest = row
    return latest


def present_context(problem: Problem, trials: Trials, given: Any) -> dict[str, Any]:
    """Return what is given, and for the rest what the latest trial has, if any has."""
    variables = problem.context_variables
    found = _checked_context(problem, {} if given is None else given)
    if len(found) < len(variables):
        rows = [row for row in trials.rows.values() if row.status != "discarded"]
        for row in reversed(in_order(rows, drifting=True)[0]):
            found = {name: row.setting[name] for name in variables if name in row.setting} | found
    return {name: found[name] for name in variables if name in found}


def absent_context(problem: Problem, setting: Setting) -> str | None:
    """Name a variable of the context that a setting lacks."""
    return next((name for name in problem.context_variables if name not in setting), None)


def _checked_context(problem: Problem, given: Any) -> dict[str, Any]:
    checks.instance(keyword("context"), given, Mapping, "a mapping such as {'humidity': 40}")
    variables, found = problem.context_variables, {}
    for name, value in given.items():
        if name not in variables:
            hint = nearest(name, variables) if variables else "this search has none"
            if name in problem.variables:
                hint = f"it is chosen, so fix it with {keyword('where')}"
            raise ValueError(f"{quoted(name)} is no variable of the context: {hint}")
        found[name] = value = checked_value(name, value, variables, variables)
        if isinstance(x := variables[name], Range) and not x.lower <= value <= x.upper:
            span = f"its range is {x.lower:.12g} to {x.upper:.12g}"
            raise ValueError(f"the context {quoted(name)} is {value:.12g}, but {span}")
    return found
