"""Give variables other names, in the problem and in every trial."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from banditfw._core import checks
from banditfw._core.messages import keyword, nearest, quoted
from banditfw.search.campaign import Campaign
from banditfw.search.formulas import with_names_in_formula
from banditfw.search.problem import Problem, Retired
from banditfw.search.space.arithmetic import spelt
from banditfw.search.space.parsing import with_names
from banditfw.search.space.space import Space
from banditfw.search.space.variables import choices_among


def renamed(campaign: Campaign, given: Any) -> tuple[Campaign, list[str]]:
    """Return the same search under the new names, and a sentence for each."""
    old = campaign.problem
    if not (names := _checked(given, campaign)):
        return campaign, []

    def keys(mapping: Any) -> Any:
        return mapping and {names.get(name, name): value for name, value in mapping.items()}

    choices = choices_among(old.variables)
    constraints = [with_names(text, names, choices) for text in old.constraints]
    candidates = old.candidates and list(map(keys, old.candidates))
    rules: Any = {"constraints": constraints, "candidates": candidates}
    space = Space(keys(old.variables), **rules, context=keys(old.context_variables))
    formulas = {name: with_names_in_formula(x, names) for name, x in old.options.formulas.items()}
    goals = [
        goal._replace(outcome=spelt(names[goal.outcome])).text if goal.outcome in names else text
        for text, goal in zip(old.options.goals, old.outcomes.goals, strict=False)
    ]
    options = replace(old.options, x0=keys(old.options.x0), formulas=formulas, goals=tuple(goals))
    retired = Retired(keys(old.retired.variables), old.retired.held)
    rows = campaign.trials.rows.values()
    revisions = []
    for revision in campaign.revisions:  # they say which variables each ticket was asked with
        then = {
            kind: [x | {"name": names.get(x["name"], x["name"])} for x in revision.problem[kind]]
            for kind in ("variables", "context")
        }
        revisions.append(revision._replace(problem=revision.problem | then))
    same = Campaign(
        Problem(space, options, old.entropy, retired=retired),
        (replace(row, asked=keys(row.asked), made=keys(row.made)) for row in rows),
        revisions,
        campaign.trials.next_id,
    )
    return same, [f"Renamed {quoted(name)} to {quoted(new)}." for name, new in names.items()]


def _checked(given: Any, campaign: Campaign) -> dict[str, str]:
    checks.instance(keyword("rename"), given, Mapping, "a mapping such as {'temp': 'heat'}")
    problem = campaign.problem
    taken = {*problem.layout.recorded, *campaign.outcome_names()} if given else set()
    variables = problem.variables | problem.context_variables
    for name, new in given.items():
        if name not in variables:
            hint = nearest(name, variables) if variables else "a set has none"
            raise ValueError(f"there is no variable {quoted(name)} to rename: {hint}")
        checks.instance("a variable's name", new, str, "a text")
        if new in taken - {name}:
            raise ValueError(f"{quoted(name)} cannot be renamed {quoted(new)}, which is taken")
        taken.add(new)
    return {name: new for name, new in given.items() if name != new}
