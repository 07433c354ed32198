"""Read an amendment's tables and texts, in the names and the types that the study has."""

from collections.abc import Mapping
from typing import Any

from banditfw._core.settings import settings_of
from banditfw.search.problem import Problem
from banditfw.search.space.space import Space, check_variables
from banditfw.search.space.variables import with_retired
from banditfw.sets.domain import ConvexSet
from banditfw.studies.searches.variables import read_candidates, read_pairs, read_variables
from banditfw.tables.headings import require_headings_found
from banditfw.tables.options import ReadOptions, pairs_in


def read_amendment(old: Problem, given: dict[str, Any], reading: ReadOptions) -> dict[str, Any]:
    changes, domain = dict(given), given.get("domain")
    changes["rename"] = names = pairs_in("rename", given.get("rename"), "temp=temperature")
    present = {names.get(name, name): variable for name, variable in old.variables.items()}
    retired = {names.get(name, name): variable for name, variable in old.retired.variables.items()}
    context = {names.get(name, name): x for name, x in old.context_variables.items()}
    known = with_retired(present | context, retired)
    if isinstance(domain, ConvexSet):
        raise TypeError("a study needs names for its variables: give a Space")
    if domain is not None and not isinstance(domain, Space | Mapping):
        domain, changes["context"], current = read_variables(domain, reading, known)
        changes["domain"] = domain
        if current and given.get("x0") is None:
            changes["x0"] = current
    listed = settings_of(domain)["variables"] if isinstance(domain, Space) else domain
    check_variables(variables := present if listed is None else listed)
    if given.get("candidates") is not None:
        changes["candidates"] = read_candidates(given["candidates"], variables, reading)
    require_headings_found(reading)
    if given.get("fill") is not None:
        context = settings_of(domain)["context"] if isinstance(domain, Space) else {}
        recorded = with_retired({**variables, **(changes.get("context") or context or {})}, known)
        pairs = pairs_in("fill", given["fill"], "wax=0")
        changes["fill"] = read_pairs("fill", pairs, recorded, reading.decimal)
    return changes
