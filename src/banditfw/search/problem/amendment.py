"""Change a search's problem, and keep every trial."""

import contextlib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from banditfw._core import checks
from banditfw._core.messages import counted, keyword, nearest, quoted
from banditfw._core.settings import require_fields
from banditfw.search.campaign import Campaign, Revision
from banditfw.search.problem.changes import changes_between, consequences
from banditfw.search.problem.formulas import rename_variables, require_finite_formulas
from banditfw.search.problem.goals import Goal, needless_maximize, read_goal
from banditfw.search.problem.options import Options, check_options
from banditfw.search.problem.problem import Problem, Retired, ingredients_among
from banditfw.search.problem.revised_space import RevisedSpace
from banditfw.search.space.arithmetic import spelt
from banditfw.search.space.constraints import plain_sums
from banditfw.search.space.parsing import listed, with_names
from banditfw.search.space.set_layout import SetLayout
from banditfw.search.space.space import Space, check_variables
from banditfw.search.space.variables import choices_among
from banditfw.sets.domain import ConvexSet, checked_set

_KEEP_LOCAL = ("budget", "tol", "outcomes", "method")  # the local rules can go on when these change
_OF_A_SPACE = "fill", "constraints", "candidates", "add_constraints", "add_ingredients", "context"


@dataclass(frozen=True, kw_only=True)
class Amendment:
    """What may change besides the options. `Optimizer.amend` describes each field."""

    domain: Any = None
    fill: Mapping[str, Any] | None = None
    rename: Mapping[str, str] | None = None
    constraints: Sequence[str] | None = None
    candidates: Any = None
    context: Mapping[str, Any] | None = None
    add_constraints: Sequence[str] | None = None
    add_limits: Sequence[str] | None = None
    add_goals: Sequence[str] | None = None
    add_ingredients: Sequence[str] | None = None
    drop: Sequence[str] | None = None


class AmendedSearch(NamedTuple):
    campaign: Campaign
    changes: list[str]  # in sentences, which its latest revision keeps
    consequences: list[str]  # what the user should know of them now


def amended(campaign: Campaign, keywords: Mapping[str, Any]) -> AmendedSearch:
    """Return another campaign, if anything changes. The given one is left as it is."""
    require_fields(keywords, Amendment, Options)
    given = {name: value for name, value in keywords.items() if value is not None}
    amendment = Amendment(**{x: given.pop(x) for x in list(given) if hasattr(Amendment, x)})
    before, changes = renamed(campaign, amendment.rename or {})
    old, rows, fills = before.problem, list(before.trials.rows.values()), {}
    dropped = _texts_to_drop(amendment.drop, before)
    options = _options(before, given, amendment, dropped)
    if isinstance(old.domain, Space):
        revised = RevisedSpace(before, *_variables(old, amendment), amendment.fill or {})
        options = replace(options, x0=revised.current(given.get("x0")))
        options = _with_ingredients(old, options, revised.variables, amendment, dropped)
        space = _space(old, revised, amendment, dropped)
        problem = Problem(space, options, old.entropy, retired=revised.retired)
        rows, fills = list(map(revised.filled, rows)), revised.fills
        changes += revised.corrections
    else:
        problem = Problem(_revised_set(old.domain, amendment), options, old.entropy)
    require_finite_formulas(problem.outcomes.formulas, problem.layout)
    _require_budget(problem, before)
    problem = _with_method(problem, before)
    if not (changes := changes + changes_between(old, problem, fills)):
        return AmendedSearch(campaign, [], [])
    if isinstance(old.layout, SetLayout) and isinstance(problem.layout, SetLayout):
        problem.layout.reader.labels = old.layout.reader.labels  # perhaps learnt from a DataFrame
    rows = [replace(row, point=problem.layout.encode(row.setting)) for row in rows]
    next_id = before.trials.next_id
    revisions = [*before.revisions, Revision(old.stored(), next_id, changes)]
    after = Campaign(problem, rows, revisions, next_id)
    return AmendedSearch(after, changes, consequences(old, problem, rows))


def _bare(text: str) -> str:
    """Spell a constraint or a goal so that spaces, backticks and = for == make no difference."""
    with contextlib.suppress(ValueError):
        text = read_goal(text).text
    return re.sub(r"[\s`]", "", text).replace("==", "=").replace("max-step", "max_step")


def _texts_to_drop(typed: Any, campaign: Campaign) -> set[str]:
    """Return them as `_bare` spells them. An outcome can go only while no trial holds it."""
    problem, options = campaign.problem, campaign.problem.options
    told = {name for row in campaign.trials.rows.values() for name in row.outcomes}
    named = {"total": options.total, "max_step": options.max_step, "candidates": problem.candidates}
    droppable = [*problem.constraints, *options.limits, *_goal_texts(problem), *options.formulas]
    droppable += [name for name in options.outcomes if name not in told]
    droppable += [name for name, value in named.items() if value is not None]
    known = set(map(_bare, droppable))
    texts = listed(typed, "text to drop")
    if unknown := [text for text in texts if _bare(text) not in known]:
        if (text := unknown[0]) in problem.variables:
            raise ValueError(f"{quoted(text)} is a variable: leave it out of {keyword('domain')}")
        hint = nearest(text, droppable) if droppable else "there is none"
        raise ValueError(
            f"{quoted(text)} is no constraint, limit, goal, formula or untold outcome: {hint}"
        )
    return set(map(_bare, texts))


def _edited(texts: Iterable[str], dropped: set[str], added: Any, what: str) -> tuple[str, ...]:
    kept = (text for text in texts if _bare(text) not in dropped)
    return tuple(dict.fromkeys([*kept, *listed(added, what)]))


def _options(
    campaign: Campaign, given: dict[str, Any], amendment: Amendment, dropped: set[str]
) -> Options:
    old, checked = campaign.problem.options, check_options(given)
    new: dict[str, Any] = dict.fromkeys(dropped & {"total", "max_step"})
    new |= {"ingredients": ()} if "total" in dropped else {}
    new |= {name: getattr(checked, name) for name in given}
    limits = checked.limits if "limits" in given else old.limits
    new["limits"] = _edited(limits, dropped, amendment.add_limits, "limit")
    kept = (name for name in old.outcomes if _bare(name) not in dropped)
    new["outcomes"] = tuple(dict.fromkeys([*kept, *checked.outcomes]))
    new["formulas"] = {k: x for k, x in old.formulas.items() if _bare(k) not in dropped}
    new["formulas"] |= checked.formulas
    told = {name for row in campaign.trials.rows.values() for name in row.outcomes}
    if measured := sorted(told & {*checked.formulas}):
        raise ValueError(f"{quoted(measured[0])} has been measured, so it cannot become a formula")
    goals = _goals(campaign.problem, given, checked)
    new["goals"], new["maximize"] = _edited(goals, dropped, amendment.add_goals, "goal"), False
    if not new["goals"]:
        raise ValueError(f"a search needs a goal: give another with {keyword('add_goals')}")
    return replace(old, **new)


def _with_ingredients(
    old: Problem,
    options: Options,
    variables: Mapping[str, Any],
    given: Amendment,
    dropped: set[str],
) -> Options:
    """Add ingredients to the total, and take out those that go. A sum may become the total here."""
    added = checks.names(keyword("add_ingredients"), given.add_ingredients or ())
    if added and options.total is None:
        rules = plain_sums(old.layout.system.constraints)
        sums = [x for x in rules if x.least == x.most and x.text in old.constraints]
        if len(sums) != 1:
            advice = f"name all the ingredients with {keyword('total')}"
            raise ValueError(f"{keyword('add_ingredients')} takes a total, or one sum: {advice}")
        dropped.add(_bare(sums[0].text))
        total = sums[0].most / next(iter(sums[0].weights.values()))
        options = replace(options, total=total, ingredients=tuple(sums[0].weights))
    if not options.ingredients:  # then all numbers count, so the names are only checked
        ingredients_among(variables, replace(options, ingredients=added))
        return options
    kept = (x for x in options.ingredients if x in variables or x not in old.variables)
    if not (ingredients := tuple(dict.fromkeys([*kept, *added]))):
        raise ValueError(f"no ingredient is left: remove the total with {keyword('drop')}")
    return replace(options, ingredients=ingredients)


def _goal_texts(problem: Problem) -> Sequence[str]:
    return problem.options.goals or [goal.text for goal in problem.outcomes.goals]


def _goals(old: Problem, given: dict[str, Any], checked: Options) -> Sequence[str]:
    """Return the amended goals. `maximize` reverses the direction of a single goal."""
    if "maximize" not in given:
        return checked.goals if "goals" in given else _goal_texts(old)
    goal, *others = old.outcomes.goals
    if others or goal.target is not None or "goals" in given:
        raise needless_maximize()
    return [Goal(goal.outcome, -1.0 if checked.maximize else 1.0).text]


def _variables(old: Problem, amendment: Amendment) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return those that are chosen, and the context. A new context may take over a variable."""
    variables, context = amendment.domain, amendment.context
    if isinstance(variables, Space):
        context = variables._settings["context"] if context is None else context
        variables = variables._settings["variables"]
    check_variables({} if context is None else context, keyword("context"))
    if variables is None:
        variables = {name: x for name, x in old.variables.items() if name not in (context or ())}
    checks.instance(keyword("domain"), variables, Mapping, "a Space, or its variables by name")
    if context is None:
        context = {name: x for name, x in old.context_variables.items() if name not in variables}
    return dict(variables), dict(context)


def _space(old: Problem, revised: RevisedSpace, amendment: Amendment, dropped: set[str]) -> Space:
    """Return the amended space. Constraints and candidates stay, unless new ones are given."""
    constraints, candidates = old.constraints, amendment.candidates
    if isinstance(amendment.domain, Space):
        own = amendment.domain._settings
        constraints = own["constraints"] or constraints
        candidates = own["candidates"] if candidates is None else candidates
    if candidates is None and "candidates" not in dropped:
        candidates = revised.earlier_candidates()
    if amendment.constraints is not None:
        constraints = listed(amendment.constraints, "constraint")
    constraints = _edited(constraints, dropped, amendment.add_constraints, "constraint")
    revised.require_names(constraints)
    return Space(
        revised.variables, constraints=constraints, candidates=candidates, context=revised.context
    )


def _revised_set(old: ConvexSet, amendment: Amendment) -> ConvexSet:
    for name in _OF_A_SPACE:
        if getattr(amendment, name) is not None:
            raise ValueError(f"{keyword(name)} is for a Space: give another set as the domain")
    if (new := amendment.domain) is None:
        return old
    checks.instance("domain", new, ConvexSet, "a set, since this search began on one")
    if checked_set(new).shape != old.shape or new._labels != old._labels:
        raise ValueError(
            f"the new set must have the shape {old.shape} and the labels of the old one: only a "
            "Space can gain or lose variables"
        )
    is_same = type(new) is type(old) and all(
        np.array_equal(*pair)
        for pair in zip(new._settings.values(), old._settings.values(), strict=True)
    )
    return old if is_same else new


def _require_budget(problem: Problem, campaign: Campaign) -> None:
    n_run, n_pending = campaign.trials.n_run, campaign.trials.n_pending
    is_lowered = problem.budget < campaign.problem.budget  # confirmation runs may have passed it
    if is_lowered and problem.budget < n_run + n_pending:
        spent = f"{counted(n_run, 'trial')} run and {n_pending} pending"
        raise ValueError(f"a budget of {problem.budget} is below what is spent: {spent}")


def _with_method(problem: Problem, campaign: Campaign) -> Problem:
    """Hand over to the model if need be: a local descent cannot go on under a changed problem."""
    old, trials = campaign.problem, campaign.trials
    if not trials.rows:
        return problem
    is_same_problem = not changes_between(old, problem, {}, ignoring=_KEEP_LOCAL)
    method = problem.methods.in_charge(trials)
    if method == campaign.method and method != "model" and is_same_problem:
        return problem
    if problem.options.method == "local":
        advice = f"pass {keyword('method', 'model')}"
        raise ValueError(f"the local method cannot go on after such a change: {advice}")
    if method == "model":
        return problem
    options = replace(problem.options, method="model")
    return Problem(problem.domain, options, problem.entropy, retired=problem.retired)


def renamed(campaign: Campaign, given: Any) -> tuple[Campaign, list[str]]:
    """Return the same search under the new names, and a sentence for each."""
    old = campaign.problem
    if not (names := _new_names(given, campaign)):
        return campaign, []

    def keys(mapping: Any) -> Any:
        return mapping and {names.get(name, name): value for name, value in mapping.items()}

    choices = choices_among(old.variables)
    constraints = [with_names(text, names, choices) for text in old.constraints]
    candidates = old.candidates and list(map(keys, old.candidates))
    rules: Any = {"constraints": constraints, "candidates": candidates}
    space = Space(keys(old.variables), **rules, context=keys(old.context_variables))
    formulas = {name: rename_variables(x, names) for name, x in old.options.formulas.items()}
    goals = [
        goal._replace(outcome=spelt(names[goal.outcome])).text if goal.outcome in names else text
        for text, goal in zip(old.options.goals, old.outcomes.goals, strict=False)
    ]
    options = replace(old.options, x0=keys(old.options.x0), formulas=formulas, goals=tuple(goals))
    options = replace(options, ingredients=tuple(names.get(x, x) for x in options.ingredients))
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


def _new_names(given: Any, campaign: Campaign) -> dict[str, str]:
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
