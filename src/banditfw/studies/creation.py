"""Start an optimisation study."""

import math
from pathlib import Path
from typing import Any

from banditfw._core import checks
from banditfw._core.errors import warn
from banditfw._core.naming import nearest, quoted
from banditfw.blackbox.setup import Setup, check_outcome_name, default_local_budget
from banditfw.blackbox.table import VALUE
from banditfw.spaces.space import MAX_CANDIDATES
from banditfw.studies.optimize import OptimizeStudy
from banditfw.studies.search import search_setup
from banditfw.studies.sheet import Sheet, refuse_own_name, require_distinct_headings
from banditfw.studies.store import creating
from banditfw.studies.variables import Variables, read_settings
from banditfw.tables.read import read_table


def read_candidates(path: Path, variables: Variables, decimal: str | None) -> list[Any]:
    names = [described["name"] for described in variables.described]
    table = read_table(path, names=names, decimal=decimal)
    table.require_rows()
    if len(table) > MAX_CANDIDATES:
        raise ValueError(f"{path} has {len(table)} rows, over the limit of {MAX_CANDIDATES}")
    return read_settings(table, [table.column(name) for name in names], variables.described)


def create_optimization(
    path: Path, variables: Variables, past: Sheet | None, **options: Any
) -> tuple[dict[str, Any], int]:
    """Create the study. Return its set-up, and the number of past results that it took in."""
    stored = options | {"variables": variables.described, "current": variables.current}
    stored["kind"] = "optimize"
    _check_total(stored)
    setup = search_setup(stored)
    stored["outcomes"] = _outcomes(options["outcomes"], setup)
    stored["opening"] = setup.opening
    stored["budget"] = options["budget"] or default_local_budget(setup.layout)
    with creating(path, stored) as db:
        if past is None:
            return stored, 0
        n_added = len(OptimizeStudy(db, stored).tell(past, correct=False).added)
        if not n_added:
            raise ValueError(f"{past.table.source} has no row with a value")
        return stored, n_added


def _check_total(stored: dict[str, Any]) -> None:
    if stored["total"] is not None:
        total = checks.finite("--total", stored["total"])
        numbers = [x for x in stored["current"] or () if not isinstance(x, str)]
        if numbers and not math.isclose(spent := math.fsum(numbers), total, abs_tol=1e-12):
            raise ValueError(f"the current values add up to {spent:.12g}, not to {total:.12g}")


def _outcomes(listed: list[str], setup: Setup) -> list[str]:
    """Return the further outcomes: those that are listed, and those with a limit."""
    limited = [limit.outcome for limit in setup.limits]
    for name in limited:
        hint = nearest(name, listed)
        if name not in [VALUE, *listed] and hint.startswith("did"):
            warn(f"{quoted(name)} has a limit, but is not among --outcomes: {hint}")
    outcomes = [name for name in dict.fromkeys([*listed, *limited]) if name != VALUE]
    for name in outcomes:
        check_outcome_name(name, setup.layout)
        refuse_own_name(name, "outcomes")
    require_distinct_headings([*setup.layout.names, *outcomes])
    return outcomes
