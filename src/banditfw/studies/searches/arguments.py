"""Read the arguments of `ask`, `report` and `amend` in terms of the study's variables."""

from collections.abc import Mapping
from typing import Any

from banditfw._core.messages import keyword, quoted, warn
from banditfw._core.types import Array
from banditfw.search.campaign import Campaign
from banditfw.search.current import latest_run
from banditfw.search.problem.goals import Goal, goal_named, read_weights
from banditfw.search.problem.problem import Problem
from banditfw.search.space.constraints import Comparison, Constraint, plain_sums, total_of
from banditfw.search.space.space import Space, check_variables
from banditfw.search.space.variables import numbers_among, with_retired
from banditfw.sets.domain import ConvexSet
from banditfw.studies.questions import Round
from banditfw.studies.searches.candidates import read_candidates
from banditfw.studies.searches.descriptors import DescriptorTables
from banditfw.studies.searches.variables import (
    read_number,
    read_pairs,
    read_variables,
    spelt_as,
)
from banditfw.tables.options import ReadOptions, pairs_in
from banditfw.tables.read import require_headings_found
from banditfw.tables.spelling import fold


def constraints_of(round: Round, campaign: Campaign) -> list[Constraint]:
    found = campaign.problem.parse(round.where)
    if round.total is not None:
        found.append(total_of(_summed_variables(campaign.problem), round.total))
    if round.max_change is not None:
        found += _within_change(campaign, round.max_change)
    return found


def context_of(round: Round, campaign: Campaign) -> dict[str, Any]:
    problem = campaign.problem
    return read_pairs("context", dict(round.context), problem.context_variables | problem.variables)


def weights_of(round: Round, campaign: Campaign) -> Array | None:
    goals = campaign.problem.outcomes.goals
    weights = {
        read_goal(name, campaign).outcome: read_number("weights", name, weight)
        for name, weight in round.weights
    }
    return read_weights(goals, weights or None)


def read_goal(outcome: str | None, campaign: Campaign) -> Goal:
    """Return the goal of an outcome, whatever the letter case of its name."""
    goals = campaign.problem.outcomes.goals
    spellings = {fold(goal.outcome): goal.outcome for goal in goals}
    return goal_named(goals, outcome and spellings.get(fold(outcome.strip("`")), outcome))


def _summed_variables(problem: Problem) -> list[str]:
    """Return the variables of the study's one plain sum, or else all that are numbers."""
    sums = plain_sums(problem.layout.system.constraints)
    found = {frozenset(c.weights) for c in [c for c in sums if c.least == c.most] or sums}
    if problem.ingredients or not found:
        return problem.ingredients or numbers_among(problem.variables)
    if len(found) > 1:
        advice = f"give the total of one with {keyword('where')}"
        raise ValueError(f"this study has several sums: {advice}")
    return sorted(found.pop())


def _within_change(campaign: Campaign, share: float) -> list[Constraint]:
    """Keep each number within this share of its own value."""
    problem, (source, point) = campaign.problem, _starting_point(campaign)
    setting = problem.layout.decode(point)
    values = {name: setting[name] for name in numbers_among(problem.variables)}
    if stuck := ", ".join(quoted(name) for name, value in values.items() if value == 0):
        warn(f"{keyword('max_change')} is a share of each value, so it holds {stuck} at 0")
    text = f"{keyword('max_change', f'{100 * share:g}%')} from {source}"
    ends = {name: (x - share * abs(x), x + share * abs(x)) for name, x in values.items()}
    return [Comparison(text, {name: 1.0}, least, most) for name, (least, most) in ends.items()]


def _starting_point(campaign: Campaign) -> tuple[str, Array]:
    """Return what `max_change` is measured from, in words and as a point."""
    problem = campaign.problem
    if latest := latest_run(problem, campaign.trials):
        return f"ticket {latest.id}", latest.point
    return "the current setting", problem.start if problem.current is None else problem.current


def read_amendment(old: Problem, given: dict[str, Any], reading: ReadOptions) -> dict[str, Any]:
    """Turn an amendment's tables and texts into the keywords of `Optimizer.amend`.

    With new candidates there is a further key, for their `labels`.
    """
    changes, domain = dict(given), given.get("domain")
    tables = DescriptorTables(changes.pop("descriptors", None), reading)
    changes["rename"] = names = pairs_in("rename", given.get("rename"), "temp=temperature")
    present = {names.get(name, name): variable for name, variable in old.variables.items()}
    retired = {names.get(name, name): variable for name, variable in old.retired.variables.items()}
    context = {names.get(name, name): x for name, x in old.context_variables.items()}
    known = with_retired(present | context, retired)
    if isinstance(domain, ConvexSet):
        raise TypeError("a study needs names for its variables: give a Space")
    if domain is not None and not isinstance(domain, Space | Mapping):
        earlier = present | context
        domain, recorded, current = read_variables(domain, reading, tables.options(earlier), known)
        tables.require_choices(domain | recorded)
        changes["domain"] = domain = tables.added_to(domain, earlier)
        changes["context"] = tables.added_to(recorded, earlier)
        if current and given.get("x0") is None:
            changes["x0"] = current
    elif tables and domain is None:
        tables.require_choices(present | context)
        changes["domain"], changes["context"] = (tables.added_to(x, {}) for x in (present, context))
    elif tables:
        raise ValueError("a Choice has its own descriptors: give them to it")
    listed = domain._settings["variables"] if isinstance(domain, Space) else domain
    check_variables(variables := present if listed is None else listed)
    if given.get("candidates") is not None:
        read = read_candidates(given["candidates"], variables, reading)
        changes["candidates"], changes["labels"] = read
    for name in ("ingredients", "add_ingredients"):
        changes[name] = spelt_as(variables, given.get(name))
    require_headings_found(reading)
    if given.get("fill") is not None:
        context = domain._settings["context"] if isinstance(domain, Space) else {}
        recorded = with_retired({**variables, **(changes.get("context") or context or {})}, known)
        pairs = pairs_in("fill", given["fill"], "wax=0")
        changes["fill"] = read_pairs("fill", pairs, recorded, reading.decimal)
    return changes
