"""Say in sentences how two problems differ, and what follows for the trials."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from banditfw._core.messages import counted, keyword, listing, quoted
from banditfw.search.problem.goals import read_limits
from banditfw.search.problem.problem import Problem
from banditfw.search.space.constraints import Comparison
from banditfw.search.space.space import Space
from banditfw.search.space.variables import Choice, Range, Variable, descriptors_of
from banditfw.search.trials import TrialRecord


def changes_between(
    old: Problem, new: Problem, fills: Mapping[str, Any], ignoring: Collection[str] = ()
) -> list[str]:
    """Return a sentence for each change.

    `fills` says what the variables that come were before. `ignoring` names options.
    """
    changes = list(_variables(old, new, fills))
    changes += _texts("constraint", old.constraints, new.constraints)
    changes += _candidates(old, new)
    if not isinstance(old.domain, Space) and new.domain is not old.domain:
        changes.append(f"The domain is now {new.domain!r}.")
    for name in vars(new.options):
        if name not in ignoring:
            changes += _option(name, old, new, fills)
    return changes


def _variables(old: Problem, new: Problem, fills: Mapping[str, Any]) -> Iterator[str]:
    were = old.variables | old.context_variables
    for name, variable in (new.variables | new.context_variables).items():
        before, is_context = were.get(name), name in new.context_variables
        if before is not None and is_context != (name in old.context_variables):
            yield f"{quoted(name)} is now {'context' if is_context else 'chosen'}."
        if before is not None and before.per_batch != variable.per_batch:
            shared = "now" if variable.per_batch else "no longer"
            yield f"The trials of a batch {shared} share {quoted(name)}."
        if before is None:
            when = "while it was dropped" if name in old.retired.held else "so far"
            so_far = f"; {when} it was {_value(fills[name])}" if name in fills else ""
            shared = ", which a batch shares" if variable.per_batch else ""
            added = "Added the context" if is_context else "Added"
            yield f"{added} {quoted(name)}, {_allowed(variable)}{shared}{so_far}."
        elif isinstance(before, Choice) and isinstance(variable, Choice):
            for verb, some, others in (("Added", variable, before), ("Retired", before, variable)):
                if options := _without(some.options, others.options):
                    yield f"{verb} {listing(map(quoted, options))} as a choice of {quoted(name)}."
            if (table := descriptors_of(variable)) != descriptors_of(before):
                n = counted(len(table["columns"]), "descriptor") if table else "no descriptors"
                yield f"The options of {quoted(name)} now have {n}."
        elif _allowed(before) != _allowed(variable):
            was = f"it was {_allowed(before)}"
            yield f"The range of {quoted(name)} is now {_allowed(variable)}; {was}."
    for name, held in new.retired.held.items():
        if name in were:
            yield f"Dropped {quoted(name)}, which is taken to stay at {_value(held)}."
        elif held != (wrong := old.retired.held[name]):
            yield f"Since it was dropped, {quoted(name)} is {_value(held)}, not {_value(wrong)}."


def _texts(kind: str, before: Sequence[str], after: Sequence[str]) -> Iterator[str]:
    yield from (f"Dropped the {kind} {quoted(text)}." for text in _without(before, after))
    yield from (f"Added the {kind} {quoted(text)}." for text in _without(after, before))


def _candidates(old: Problem, new: Problem) -> Iterator[str]:
    before, after = ({frozenset(x.items()) for x in p.candidates or ()} for p in (old, new))
    if before != after:
        yield f"The candidates now number {len(after)}." if after else "Dropped the candidates."


def _option(name: str, old: Problem, new: Problem, fills: Mapping[str, Any]) -> Iterator[str]:
    before, after = getattr(old.options, name), getattr(new.options, name)
    if name == "limits":
        yield from _texts("limit", before, after)
    elif name == "outcomes":
        yield from _texts("outcome", old.outcomes.measured, new.outcomes.measured)
    elif name == "formulas":
        yield from _texts(
            "formula", *([f"{k} = {x}" for k, x in y.items()] for y in (before, after))
        )
    elif name in ("goals", "maximize") and (old.options.goals or new.options.goals):
        texts = ([goal.text for goal in problem.outcomes.goals] for problem in (old, new))
        yield from _texts("goal", *texts) if name == "goals" else ()
    elif name == "x0":
        yield from _current(old, new, fills)
    elif name == "ingredients":
        if new.ingredients and (before != after or not old.ingredients):
            yield f"The total adds up {listing(map(quoted, new.ingredients), 30)}."
    elif before == after:
        return
    elif name == "maximize":
        yield f"{'Higher' if after else 'Lower'} values are now better."
    elif name == "drifting":
        yield f"Results are {'now' if after else 'no longer'} taken to drift."
    elif after is None:
        yield f"Dropped the {name} of {_value(before)}."
    else:
        was = "" if before is None else f"; it was {_value(before)}"
        yield f"The {name} is now {_value(after)}{was}."


def _current(old: Problem, new: Problem, fills: Mapping[str, Any]) -> Iterator[str]:
    if new.current is None:
        return
    before = {} if old.current is None else {**fills, **_by_name(old)}
    after = _by_name(new)
    if moved := [name for name, value in after.items() if (name, value) not in before.items()]:
        values = (f"{quoted(name)} at {_value(after[name])}" for name in moved)
        yield f"The current setting now has {listing(values)}."


def _by_name(problem: Problem) -> dict[str, Any]:
    assert problem.current is not None
    if isinstance(problem.domain, Space):
        return problem.options.x0
    return dict(zip(problem.layout.names, problem.current.tolist(), strict=True))


def consequences(old: Problem, new: Problem, rows: Sequence[TrialRecord]) -> list[str]:
    """Return what a user might not expect of the changes. The rows are in the new layout."""
    found = [*_sums(old, new), *_outdone_limits(old, new)]
    told = {name for row in rows for name, x in row.outcomes.items() if not math.isnan(x)}
    for name in _without(old.outcomes.essential, new.outcomes.essential):
        if told and name not in told:
            found.append(f"No result has {quoted(name)} yet: add it to those where it is known.")
    shut_out = _shut_out(old, new, rows)
    if n_results := sum(row.was_run for row in shut_out):
        results = counted(n_results, "result")
        found.append(f"This puts {results} outside the space; the model still learns from all.")
    if tickets := [str(row.id) for row in shut_out if row.status == "pending"]:
        advice = "tell what was run, and discard the rest"
        found.append(f"Open tickets now outside the space: {listing(tickets)}; {advice}.")
    was_outside = old.current is not None and not old.allows_current
    if new.current is not None and not new.allows_current and not was_outside:
        found.append("The current setting is outside the space: it is compared with, never asked.")
    return found


def _sums(old: Problem, new: Problem) -> Iterator[str]:
    """Point out a new ingredient that an old sum leaves out, or holds at one value."""
    constraints = new.layout.system.constraints
    sums = [x for x in constraints if isinstance(x, Comparison) and x.least == x.most]
    for name in _without(old.variables, new.variables):
        if new.options.total is not None and name in old.ingredients:
            yield f"The other variables now make up the total of {_value(new.options.total)}."
    for j, (name, variable) in enumerate(new.variables.items()):
        if name in old.variables or not isinstance(variable, Range):
            continue
        values = new.layout.whole.pool[:, j]
        if np.ptp(values) < 1e-6 * (variable.upper - variable.lower):
            held = f"{quoted(name)} at {_value(round(float(values[0]), 6) + 0.0)}"
            yield f"The constraints hold {held}: remove an earlier sum with {keyword('drop')}."
        elif name in new.ingredients:
            if not new.options.ingredients:
                yield f"{quoted(name)} counts towards the total of {_value(new.options.total)}."
        elif sums and not any(name in x.weights for x in sums):
            whole = "the total" if new.ingredients else quoted(sums[0].text)
            advice = f"if it is an ingredient, add it with {keyword('add_ingredients', [name])}"
            yield f"{quoted(name)} is no part of {whole}: {advice}."


def _outdone_limits(old: Problem, new: Problem) -> Iterator[str]:
    """Yield a remark for each new limit that is looser than one which still holds."""
    bounds = {x.outcome: x for x in read_limits(new.options.limits)}
    for text in _without(new.options.limits, old.options.limits):
        for added in read_limits(text):
            joint = bounds[added.outcome]
            if -math.inf < added.least < joint.least or joint.most < added.most < math.inf:
                advice = f"remove that one with {keyword('drop')}"
                yield f"A tighter limit than {quoted(text)} still holds: {advice}."


def _shut_out(old: Problem, new: Problem, rows: Sequence[TrialRecord]) -> list[TrialRecord]:
    """Return the trials that the old problem allowed, and the new one does not."""
    if not rows:
        return []
    was_inside = old.layout.whole.contains(np.array([old.layout.encode(x.setting) for x in rows]))
    is_inside = new.layout.whole.contains(np.array([row.point for row in rows]))
    pairs = zip(rows, was_inside, is_inside, strict=True)
    return [
        row
        for row, was, still in pairs
        if was
        and old.matches_dropped(row.setting)
        and not (still and new.matches_dropped(row.setting))
    ]


def _without(some: Iterable[Any], others: Iterable[Any]) -> list[Any]:
    unwanted = set(others)
    return [x for x in some if x not in unwanted]


def _allowed(variable: Variable) -> str:
    if isinstance(variable, Choice):
        return f"with the choices {listing(map(quoted, variable.options))}"
    assert isinstance(variable, Range)
    steps = f" in steps of {_value(variable.step)}" if variable.step else ""
    scale = {None: "", True: " on a log scale", False: " on a linear scale"}[variable.log]
    return f"from {_value(variable.lower)} to {_value(variable.upper)}{steps}{scale}"


def _value(value: Any) -> str:
    return f"{value:.12g}" if isinstance(value, float) else quoted(value)
