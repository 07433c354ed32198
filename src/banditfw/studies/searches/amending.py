"""Read an amendment's tables and texts, in the names and the types that the study has."""

from collections.abc import Mapping
from typing import Any

from banditfw._core.messages import keyword, nearest, quoted
from banditfw._core.settings import settings_of
from banditfw.search.problem import Problem
from banditfw.search.space.space import Space, check_variables
from banditfw.search.space.variables import Choice, Variable, with_retired
from banditfw.sets.domain import ConvexSet
from banditfw.studies.searches.variables import read_candidates, read_option, read_variables
from banditfw.tables.headings import require_headings_found
from banditfw.tables.options import ReadOptions, pairs_in
from banditfw.tables.spelling import MARKS, fold, parse_number


def read_amendment(old: Problem, given: dict[str, Any], reading: ReadOptions) -> dict[str, Any]:
    changes, domain = dict(given), given.get("domain")
    changes["rename"] = names = pairs_in("rename", given.get("rename"), "temp=temperature")
    present = {names.get(name, name): variable for name, variable in old.variables.items()}
    retired = {names.get(name, name): variable for name, variable in old.retired.variables.items()}
    known = with_retired(present, retired)
    if isinstance(domain, ConvexSet):
        raise TypeError("a study needs names for its variables: give a Space")
    if domain is not None and not isinstance(domain, Space | Mapping):
        domain, current = read_variables(domain, reading, known)
        changes["domain"] = domain
        if current and given.get("x0") is None:
            changes["x0"] = current
    variables = settings_of(domain)["variables"] if isinstance(domain, Space) else domain
    check_variables(variables := present if variables is None else variables)
    if given.get("candidates") is not None:
        changes["candidates"] = read_candidates(given["candidates"], variables, reading)
    require_headings_found(reading)
    if given.get("fill") is not None:
        pairs = pairs_in("fill", given["fill"], "wax=0").items()
        recorded = with_retired(variables, known)
        changes["fill"] = dict(_fill(name, value, recorded, reading) for name, value in pairs)
    return changes


def _fill(
    typed: str, value: Any, variables: Mapping[str, Variable], reading: ReadOptions
) -> tuple[str, Any]:
    if (name := {fold(x): x for x in variables}.get(fold(typed.strip("`")))) is None:
        hint = nearest(typed, variables)
        raise ValueError(f"{keyword('fill')}: there is no variable {quoted(typed)}: {hint}")
    if not isinstance(value, str):
        return name, value
    if isinstance(variable := variables[name], Choice):
        return name, read_option(name, value, variable.options)
    marks = reading.decimal or ("." if "," not in value else MARKS)
    numbers = {x for mark in marks if (x := parse_number(value, mark)) == x}
    if len(numbers) != 1:
        wanted = f"{quoted(name)} takes a plain number such as 1234.5"
        raise ValueError(f"{keyword('fill')}: {wanted}, not {quoted(value)}")
    return name, numbers.pop()
