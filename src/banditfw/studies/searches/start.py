"""Start a study that looks for the best setting."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from banditfw._core import checks
from banditfw._core.messages import counted, keyword, listing, misspelt, quoted, warn
from banditfw._core.randomness import whole_seed
from banditfw._core.types import Seed
from banditfw.search.problem import Problem, Retired
from banditfw.search.space.space import Space
from banditfw.search.space.variables import Choice, Variable
from banditfw.sets.domain import ConvexSet
from banditfw.storage.study.database import creating, refuse_existing
from banditfw.studies.marks import new_mark
from banditfw.studies.searches.choices import matching
from banditfw.studies.searches.conduct import SearchStudy
from banditfw.studies.searches.variables import (
    drop_summaries,
    read_candidates,
    read_pairs,
    read_variables,
    require_sheet_names,
)
from banditfw.studies.sheet import Intent, Sheet
from banditfw.tables.headings import require_headings_found
from banditfw.tables.options import ReadOptions, pairs_in
from banditfw.tables.spelling import NO_VALUE
from banditfw.tables.table import Table
from banditfw.tables.write import as_text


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
    past, strays = None, list[str]()
    if data is not None:
        past = Sheet(data, reading, past=True, date=date, results=problem.outcomes.measured)
        drop_summaries(past, problem.recorded)
        retired, strays = _retired_options(past.table, problem)
        problem = (
            Problem(space, problem.options, problem.entropy, retired=retired) if strays else problem
        )
    require_headings_found(reading)
    setup = {"kind": "optimize", "mark": new_mark(path), "seed": seed, "problem": problem.stored()}
    with creating(path, setup) as db:
        n_past = 0
        if past is not None:
            pairs = pairs_in("fill", fill, "wax=0")
            intent = Intent(fill=read_pairs("fill", pairs, problem.recorded, reading.decimal))
            n_past = _tell_past(SearchStudy(db, setup), past, intent, strays)
    dated_by = past.dated_by if past else []
    dating = [f"The past results take their dates from the column {quoted(x)}." for x in dated_by]
    return _described(path, problem, n_past) + dating


def _retired_options(table: Table, problem: Problem) -> tuple[Retired, list[str]]:
    """Past runs with an option that is no longer on offer still say much of the other variables.

    Also return a sentence on each such option.
    """
    retired, sentences = dict[str, Variable](), []
    for name, variable in problem.recorded.items():
        if not (isinstance(variable, Choice) and (column := table.find(name, as_text(name)))):
            continue
        options, gone = variable.options, list[str]()
        for code, text in enumerate(column.texts):
            is_known = matching(text, options) or matching(text, gone)
            if not is_known and text.casefold() not in NO_VALUE:
                gone.append(text)
                hint = (
                    f" (did you mean {quoted(x)}?)"
                    if (x := misspelt(text, map(str, options)))
                    else ""
                )
                row = table.row_numbers[(column.codes == code).argmax()]
                sentences.append(
                    f"in row {row}, {quoted(text)} is no option of {quoted(name)}{hint}"
                )
        if gone:
            retired[name] = Choice(gone)
    return Retired(retired), sentences


def _tell_past(study: SearchStudy, past: Sheet, intent: Intent, strays: list[str]) -> int:
    aside = f"{listing(strays)}: such rows inform the model, but that is never asked for"
    try:
        n_past = len(study.tell(past, intent).added)
    except ValueError as error:
        raise ValueError(f"{error}. Also, {aside}" if strays else str(error)) from None
    if not n_past:
        raise ValueError(f"{past.table.source} has no row with a value")
    if strays:
        warn(f"{past.table.source}: {aside}")
    return n_past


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
