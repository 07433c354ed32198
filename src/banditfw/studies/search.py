"""A study's stored set-up and flags, as a search and its constraints."""

from typing import Any

from banditfw._core.messages import quoted, warn
from banditfw.search.setup import Setup, make_setup
from banditfw.search.space.layout import Layout
from banditfw.search.space.parsing import Comparison, Constraint
from banditfw.search.space.space import Space
from banditfw.studies.variables import make_variable

_OPTIONS = (
    "budget",
    "noise",
    "max_step",
    "tol",
    "drifting",
    "method",
    "maximize",
    "limits",
    "seed",
)


def search_setup(stored: dict[str, Any]) -> Setup:
    variables = {described["name"]: make_variable(described) for described in stored["variables"]}
    constraints = list(stored["constraints"])
    if stored["total"] is not None:
        constraints.append(_total(numeric_names(stored), stored["total"]))
    space = Space(variables, constraints=constraints, candidates=stored["candidates"])
    current = stored["current"] and dict(zip(variables, stored["current"], strict=True))
    setup = make_setup(space, x0=current, **{name: stored[name] for name in _OPTIONS})
    return setup.resumed(stored.get("opening", setup.opening), wary=stored["wary"])


def numeric_names(stored: dict[str, Any]) -> list[str]:
    return [described["name"] for described in stored["variables"] if "options" not in described]


def round_total(stored: dict[str, Any], layout: Layout, total: float) -> Comparison:
    """Take the variables of the study's one plain sum, or else all that are numbers."""
    sums = [
        c
        for c in layout.system.constraints
        if isinstance(c, Comparison) and len(c.weights) > 1 and len(set(c.weights.values())) == 1
    ]
    found = {frozenset(c.weights) for c in [c for c in sums if c.least == c.most] or sums}
    if stored["total"] is not None or not found:
        return _total(numeric_names(stored), total)
    if len(found) > 1:
        raise ValueError("this study has several sums: give the total of one with --where")
    return _total(sorted(found.pop()), total)


def within_change(setting: dict[str, float], share: float, source: str) -> list[Constraint]:
    """Keep each number within this share of its own value."""
    if stuck := [quoted(name) for name, value in setting.items() if value == 0]:
        warn(f"--max-change is a share of each value, so it holds {', '.join(stuck)} at 0")
    text = f"--max-change {100 * share:g}% from {source}"
    return [
        Comparison(text, {name: 1.0}, value - share * abs(value), value + share * abs(value))
        for name, value in setting.items()
    ]


def _total(names: list[str], total: float) -> Comparison:
    if not names:
        raise ValueError("--total needs variables that are numbers")
    return Comparison(f"--total {total:.12g}", dict.fromkeys(names, 1.0), total, total)
