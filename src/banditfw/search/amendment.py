"""Change a search's problem, and keep every trial."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from banditfw._core import checks
from banditfw._core.messages import counted, keyword, nearest, quoted, warn
from banditfw._core.settings import require_fields, settings_of
from banditfw.search.campaign import Campaign, Revision
from banditfw.search.changes import changes_between, consequences
from banditfw.search.options import Options, check_options
from banditfw.search.problem import Problem
from banditfw.search.revised_space import RevisedSpace
from banditfw.search.space.parsing import listed
from banditfw.search.space.set_layout import SetLayout
from banditfw.search.space.space import Space
from banditfw.search.trials import TrialRecord
from banditfw.sets.domain import ConvexSet
from banditfw.sets.view import SetView

_REMOVABLE = ("total", "max_step", "candidates")
_HARMLESS = ("budget", "tol", "outcomes", "method")  # the local rules can go on when these change


@dataclass(frozen=True, kw_only=True)
class Amendment:
    """What may change besides the options. `Optimizer.amend` describes each field."""

    domain: Any = None
    fill: Mapping[str, Any] | None = None
    constraints: Sequence[str] | None = None
    candidates: Any = None
    add_constraints: Sequence[str] | None = None
    add_limits: Sequence[str] | None = None
    drop: Sequence[str] | None = None


def amended(campaign: Campaign, keywords: Mapping[str, Any]) -> tuple[Campaign, list[str]]:
    """Return another campaign and what changed, in sentences. The given one is left as it is."""
    require_fields(keywords, Amendment, Options)
    given = {name: value for name, value in keywords.items() if value is not None}
    amendment = Amendment(**{x: given.pop(x) for x in list(given) if hasattr(Amendment, x)})
    old, rows = campaign.problem, list(campaign.trials.rows.values())
    dropping = _Dropping(amendment.drop)
    options = _options(old.options, given, amendment, dropping)
    if isinstance(old.domain, Space):
        space = _revised_space(old, amendment, dropping, rows)
        dropping.require_all_found()
        options = replace(options, x0=space.current(given.get("x0")))
        problem = Problem(space.built(), options, old.entropy, retired=space.retired)
        rows = [replace(x, asked=space.filled(x.asked), made=space.filled(x.made)) for x in rows]
        fills = space.fills
    else:
        dropping.require_all_found()
        problem, fills = Problem(_revised_set(old.domain, amendment), options, old.entropy), {}
    _require_budget(problem, campaign)
    problem = _with_method(problem, campaign)
    if not (changes := changes_between(old, problem, fills)):
        return campaign, []
    if isinstance(old.layout, SetLayout) and isinstance(problem.layout, SetLayout):
        problem.layout.convex.labels = old.layout.convex.labels  # perhaps learnt from a DataFrame
    rows = [replace(row, point=problem.layout.encode(row.setting)) for row in rows]
    changes += consequences(old, problem, rows)
    next_id = campaign.trials.next_id
    revisions = [*campaign.revisions, Revision(old.stored(), next_id, changes)]
    return Campaign(problem, rows, revisions, next_id), changes


class _Dropping:
    """The texts to drop. Spaces, backticks and the spelling of == do not matter."""

    def __init__(self, texts: Any) -> None:
        self._wanted = {_bare(text): text for text in listed(texts, "text to drop")}
        self._seen: dict[str, str] = {}

    def kept(self, texts: Iterable[str]) -> tuple[str, ...]:
        return tuple(text for text in texts if not self.takes(text))

    def takes(self, text: str) -> bool:
        self._seen[_bare(text)] = text
        return _bare(text) in self._wanted

    def require_all_found(self) -> None:
        for bare, text in self._wanted.items():
            if bare not in self._seen:
                hint = nearest(text, self._seen.values()) if self._seen else "it has none"
                raise ValueError(f"there is no constraint or limit {quoted(text)} to drop: {hint}")


def _bare(text: str) -> str:
    bare = re.sub(r"[\s`]", "", text).replace("==", "=")
    return spelt if (spelt := bare.replace("-", "_")) in _REMOVABLE else bare


def _joined(texts: Iterable[str], more: Any, what: str) -> tuple[str, ...]:
    distinct: dict[str, str] = {}
    for text in (*texts, *listed(more, what)):
        distinct.setdefault(_bare(text), text)
    return tuple(distinct.values())


def _options(
    old: Options, given: dict[str, Any], amendment: Amendment, dropping: _Dropping
) -> Options:
    """Outcomes are only ever added, since earlier trials hold them."""
    checked = check_options(given)
    new = {name: getattr(checked, name) for name in given}
    for name in ("total", "max_step"):
        if getattr(old, name) is not None and dropping.takes(name):
            new.setdefault(name, None)
    limits = dropping.kept(new.get("limits", old.limits))
    new["limits"] = _joined(limits, amendment.add_limits, "limit")
    new["outcomes"] = tuple(dict.fromkeys([*old.outcomes, *checked.outcomes]))
    return replace(old, **new)


def _revised_space(
    old: Problem, amendment: Amendment, dropping: _Dropping, rows: list[TrialRecord]
) -> RevisedSpace:
    _, constraints, candidates = settings_of(old.domain).values()
    variables = old.variables if amendment.domain is None else amendment.domain
    keeps_candidates = candidates is not None and not dropping.takes("candidates")
    candidates = None
    if isinstance(variables, Space):
        if constraints and not settings_of(variables)["constraints"] and not amendment.drop:
            advice = f"to keep them, give {keyword('domain')} the variables alone"
            warn(f"the new Space has no constraints, so the earlier ones are dropped: {advice}")
        dropping.kept(constraints)
        variables, constraints, candidates = settings_of(variables).values()
        keeps_candidates = False
    checks.instance(keyword("domain"), variables, Mapping, "a Space, or its variables by name")
    if amendment.constraints is not None:
        constraints = listed(amendment.constraints, "constraint")
    constraints = _joined(dropping.kept(constraints), amendment.add_constraints, "constraint")
    space = RevisedSpace(old, dict(variables), constraints, amendment.fill or {}, rows)
    if amendment.candidates is not None:
        space.candidates = amendment.candidates
    else:
        space.candidates = space.earlier_candidates() if keeps_candidates else candidates
    return space


def _revised_set(old: ConvexSet, amendment: Amendment) -> ConvexSet:
    for name in ("fill", "constraints", "candidates", "add_constraints"):
        if getattr(amendment, name) is not None:
            raise ValueError(f"{keyword(name)} is for a Space: give another set as the domain")
    if (new := amendment.domain) is None:
        return old
    checks.instance("domain", new, ConvexSet, "a set, since this search began on one")
    if new.shape != old.shape or SetView(new).labels != SetView(old).labels:
        raise ValueError(
            f"the new set must have the shape {old.shape} and the labels of the old one: only a "
            "Space can gain or lose variables"
        )
    is_same = type(new) is type(old) and all(
        np.array_equal(*pair)
        for pair in zip(settings_of(new).values(), settings_of(old).values(), strict=True)
    )
    return old if is_same else new


def _require_budget(problem: Problem, campaign: Campaign) -> None:
    n_run, n_pending = campaign.trials.n_run, campaign.trials.n_pending
    if problem.budget < n_run + n_pending:
        spent = f"{counted(n_run, 'trial')} run and {n_pending} pending"
        raise ValueError(f"a budget of {problem.budget} is below what is spent: {spent}")


def _with_method(problem: Problem, campaign: Campaign) -> Problem:
    """The local rules follow one descent from its start, so they cannot join or change course."""
    old, trials = campaign.problem, campaign.trials
    if not trials.rows:
        return problem
    same_course = not changes_between(old, problem, {}, ignoring=_HARMLESS)
    method = problem.methods.in_charge(trials)
    if method == campaign.method and method != "model" and same_course:
        return problem
    if problem.options.method == "local":
        advice = f"pass {keyword('method', 'model')}"
        raise ValueError(f"the local method cannot go on after such a change: {advice}")
    if method == "model":
        return problem
    options = replace(problem.options, method="model")
    return Problem(problem.domain, options, problem.entropy, retired=problem.retired)
