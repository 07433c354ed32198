"""A round's total and largest change, as constraints, its context and its weights."""

from typing import Any

from banditfw._core.messages import keyword, quoted, warn
from banditfw._core.types import Array
from banditfw.search.campaign import Campaign
from banditfw.search.current import in_force
from banditfw.search.goals import Goal, goal_named, read_weights
from banditfw.search.problem import Problem
from banditfw.search.space.constraints import Comparison, Constraint, plain_sums, total_of
from banditfw.search.space.variables import numbers_among
from banditfw.studies.questions import Round
from banditfw.studies.searches.variables import read_number, read_pairs
from banditfw.tables.spelling import fold


def constraints_of(round: Round, campaign: Campaign) -> list[Constraint]:
    found = campaign.problem.parse(round.where)
    if round.total is not None:
        found.append(total_of(_summed(campaign.problem), round.total))
    if round.max_change is not None:
        found += _within_change(campaign, round.max_change)
    return found


def context_of(round: Round, campaign: Campaign) -> dict[str, Any]:
    problem = campaign.problem
    return read_pairs("context", dict(round.context), problem.context_variables | problem.variables)


def weights_of(round: Round, campaign: Campaign) -> Array | None:
    goals = campaign.problem.outcomes.goals
    weights = {
        goal_typed(name, campaign).outcome: read_number("weights", name, weight)
        for name, weight in round.weights
    }
    return read_weights(goals, weights or None)


def goal_typed(outcome: str | None, campaign: Campaign) -> Goal:
    """As in a sheet's heading, the letter case is no matter."""
    goals = campaign.problem.outcomes.goals
    spellings = {fold(goal.outcome): goal.outcome for goal in goals}
    return goal_named(goals, outcome and spellings.get(fold(outcome.strip("`")), outcome))


def _summed(problem: Problem) -> list[str]:
    """Return the variables of the study's one plain sum, or else all that are numbers."""
    sums = plain_sums(problem.layout.system.constraints)
    found = {frozenset(c.weights) for c in [c for c in sums if c.least == c.most] or sums}
    if problem.options.total is not None or not found:
        return numbers_among(problem.variables)
    if len(found) > 1:
        advice = f"give the total of one with {keyword('where')}"
        raise ValueError(f"this study has several sums: {advice}")
    return sorted(found.pop())


def _within_change(campaign: Campaign, share: float) -> list[Constraint]:
    """Keep each number within this share of its own value."""
    problem, (source, point) = campaign.problem, _in_force(campaign)
    setting = problem.layout.decode(point)
    values = {name: setting[name] for name in numbers_among(problem.variables)}
    if stuck := ", ".join(quoted(name) for name, value in values.items() if value == 0):
        warn(f"{keyword('max_change')} is a share of each value, so it holds {stuck} at 0")
    text = f"{keyword('max_change', f'{100 * share:g}%')} from {source}"
    ends = {name: (x - share * abs(x), x + share * abs(x)) for name, x in values.items()}
    return [Comparison(text, {name: 1.0}, least, most) for name, (least, most) in ends.items()]


def _in_force(campaign: Campaign) -> tuple[str, Array]:
    problem = campaign.problem
    if latest := in_force(problem, campaign.trials):
        return f"ticket {latest.id}", latest.point
    return "the current setting", problem.start if problem.current is None else problem.current
