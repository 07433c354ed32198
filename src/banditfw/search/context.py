"""The context: variables that each trial records, but that the search does not choose."""

from collections.abc import Mapping
from typing import Any

from banditfw._core import checks
from banditfw._core.messages import keyword, nearest, quoted
from banditfw.search.model.timeline import in_order
from banditfw.search.problem import Problem
from banditfw.search.space.layout import Setting
from banditfw.search.space.variables import Range, checked_value
from banditfw.search.trials import Trials


def present_context(problem: Problem, trials: Trials, given: Any) -> dict[str, Any]:
    """Return what is given, and for the rest what the latest trial has, if any has."""
    variables, found = problem.context_variables, _checked(problem, {} if given is None else given)
    if len(found) < len(variables):
        rows = [row for row in trials.rows.values() if row.status != "discarded"]
        for row in reversed(in_order(rows, drifting=True)[0]):
            found = {name: row.setting[name] for name in variables if name in row.setting} | found
    return {name: found[name] for name in variables if name in found}


def absent_context(problem: Problem, setting: Setting) -> str | None:
    """Name a variable of the context that a setting lacks."""
    return next((name for name in problem.context_variables if name not in setting), None)


def _checked(problem: Problem, given: Any) -> dict[str, Any]:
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
