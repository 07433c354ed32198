"""Start an optimisation study."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from banditfw._core import checks
from banditfw._core.checks import rounding_error
from banditfw._core.messages import nearest, quoted, warn
from banditfw._core.settings import settings_of
from banditfw.search.setup import Setup, check_outcome_name, default_local_budget
from banditfw.search.space.parsing import listed
from banditfw.search.space.space import MAX_CANDIDATES, Space
from banditfw.search.trials import VALUE
from banditfw.sets.domain import ConvexSet
from banditfw.storage.study.database import creating, refuse_existing
from banditfw.storage.study.schema import read_setup
from banditfw.studies.optimize import OptimizeStudy
from banditfw.studies.search import search_setup
from banditfw.studies.sheet import Sheet, refuse_own_name, require_distinct_headings
from banditfw.studies.variables import Variables, describe, read_settings, read_variables
from banditfw.tables.options import ReadOptions
from banditfw.tables.read import table_from


def create_optimization(
    path: Path, space: Any, x0: Any, data: Any, reading: ReadOptions, **options: Any
) -> None:
    """`options` are the rest of the set-up, under their stored names."""
    refuse_existing(path)
    if isinstance(space, Space):
        if options["constraints"] or options["candidates"] is not None:
            raise ValueError("a Space has its own constraints and candidates: give them to it")
        variables = describe(space, x0)
        options |= {name: settings_of(space)[name] for name in ("constraints", "candidates")}
    else:
        if isinstance(space, ConvexSet):
            raise TypeError("a study needs names for its variables: give a Space")
        if x0 is not None:
            raise ValueError("a table of variables gives x0 in its column current")
        variables = read_variables(space, reading)
        if options["candidates"] is not None:
            options["candidates"] = _read_candidates(options["candidates"], variables, reading)
    past = None if data is None else Sheet(data, reading, past=True)
    stored = options | {"variables": variables.described, "current": variables.current}
    stored |= {
        "kind": "optimize",
        "wary": True,
        "constraints": listed(options["constraints"], "constraint"),
    }
    stored["limits"] = listed(options["limits"], "limit")
    _check_total(stored)
    setup = search_setup(stored)
    stored["outcomes"] = _outcomes(options["outcomes"], setup)
    stored["opening"] = setup.opening
    stored["budget"] = setup.budget if options["budget"] else default_local_budget(setup.layout)
    with creating(path, stored) as db:
        if past and not OptimizeStudy(db, read_setup(db)).tell(past, correct=False).added:
            raise ValueError(f"{past.table.source} has no row with a value")


def _read_candidates(given: Any, variables: Variables, reading: ReadOptions) -> list[Any]:
    names = [described["name"] for described in variables.described]
    table = table_from(given, "candidates", reading, names)
    table.require_rows()
    if len(table) > MAX_CANDIDATES:
        raise ValueError(
            f"{table.source} has {len(table)} rows, over the limit of {MAX_CANDIDATES}"
        )
    return read_settings(table, [table.column(name) for name in names], variables.described)


def _check_total(stored: dict[str, Any]) -> None:
    if stored["total"] is not None:
        total = checks.finite("--total", stored["total"])
        numbers = [x for x in stored["current"] or () if not isinstance(x, str)]
        slack = rounding_error(np.array(numbers, float), abs(total)).sum() + 1e-12
        if numbers and not math.isclose(spent := math.fsum(numbers), total, abs_tol=slack):
            raise ValueError(f"the current values add up to {spent:.12g}, not to {total:.12g}")


def _outcomes(wanted: list[str], setup: Setup) -> list[str]:
    """Return the further outcomes: those that are listed, and those with a limit."""
    limited = [limit.outcome for limit in setup.limits]
    for name in limited:
        hint = nearest(name, wanted)
        if name not in [VALUE, *wanted] and hint.startswith("did"):
            warn(f"{quoted(name)} has a limit, but is not among --outcomes: {hint}")
    outcomes = [name for name in dict.fromkeys([*wanted, *limited]) if name != VALUE]
    for name in outcomes:
        check_outcome_name(name, setup.layout)
        refuse_own_name(name, "outcomes")
    require_distinct_headings([*setup.layout.names, *outcomes])
    return outcomes
