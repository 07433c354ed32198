"""Start a study that looks for the best setting."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from banditfw._core import checks
from banditfw._core.messages import counted, keyword, listing, quoted
from banditfw._core.randomness import whole_seed
from banditfw._core.types import Seed
from banditfw.search.problem import Problem
from banditfw.search.space.space import Space
from banditfw.sets.domain import ConvexSet
from banditfw.storage.study.database import creating, refuse_existing
from banditfw.studies.marks import new_mark
from banditfw.studies.searches.conduct import SearchStudy
from banditfw.studies.searches.past import PastResults
from banditfw.studies.searches.variables import (
    read_candidates,
    read_variables,
    require_sheet_names,
)
from banditfw.tables.headings import require_headings_found
from banditfw.tables.options import ReadOptions


def start_search(
    path: Path,
    space: Any,
    reading: ReadOptions,
    *,
    seed: Seed,
    data: Any = None,
    date: Any = None,
    fill: Any = None,
    constraints: Any = (),
    candidates: Any = None,
    **options: Any,
) -> list[str]:
    """Return sentences that say what was made."""
    seed = whole_seed(seed)
    refuse_existing(path)
    if isinstance(space, ConvexSet):
        raise TypeError("a study needs names for its variables: give a Space")
    if not isinstance(space, Space):
        if options.get("x0") is not None:
            raise ValueError("a table of variables has the current setting in its column current")
        variables, context, options["x0"] = read_variables(space, reading)
        _check_total(options["x0"] or {}, options.get("total"))
        rows = None if candidates is None else read_candidates(candidates, variables, reading)
        space = Space(variables, constraints=constraints, candidates=rows, context=context)
    elif constraints or candidates is not None:
        raise ValueError("a Space has its own constraints and candidates: give them to it")
    problem = Problem.new(space, options, seed)
    require_sheet_names(problem)
    for name, given in (("date", date), ("fill", fill)):
        if data is None and given is not None:
            raise ValueError(f"{keyword(name)} goes with {keyword('data')}")
    past = None if data is None else PastResults(data, reading, problem, date, fill)
    problem = past.problem if past else problem
    require_headings_found(reading)
    setup = {"kind": "optimize", "mark": new_mark(path), "seed": seed, "problem": problem.stored()}
    with creating(path, setup) as db:
        n_past = past.tell(SearchStudy(db, setup)) if past else 0
    dated_by = past.sheet.dated_by if past else []
    dating = [f"The past results take their dates from the column {quoted(x)}." for x in dated_by]
    return _described(path, problem, n_past) + dating


def _check_total(current: dict[str, Any], total: Any) -> None:
    if total is not None and (numbers := [x for x in current.values() if not isinstance(x, str)]):
        total, spent = checks.finite(keyword("total"), total), math.fsum(numbers)
        slack = checks.rounding_error(np.array(numbers, float), abs(total)).sum() + 1e-12
        if not math.isclose(spent, total, abs_tol=slack):
            raise ValueError(f"the current values add up to {spent:.12g}, not to {total:.12g}")


def _described(path: Path, problem: Problem, n_past: int) -> list[str]:
    past = f", {counted(n_past, 'past result')}" if n_past else ""
    size = counted(len(problem.variables), "variable")
    sentences = [f"Created {path}: {size}{past}, up to {problem.budget} trials."]
    if context := ", ".join(problem.context_variables):
        sentences.append(f"Sheets record the context: {context}.")
    if shared := [name for name, variable in problem.variables.items() if variable.per_batch]:
        sentences.append(f"The trials of each sheet share {listing(shared)}.")
    if problem.options.goals or problem.options.formulas:
        goals, measured = [x.text for x in problem.outcomes.goals], problem.outcomes.measured
        sentences.append(f"Goals: {'; '.join(goals)}. Sheets ask for {listing(measured, 30)}.")
    elif further := ", ".join(problem.options.outcomes):
        goal = "maximise" if problem.options.maximize else "minimise"
        sentences.append(f"Sheets ask for value, the outcome to {goal}, and for {further}.")
    return sentences
