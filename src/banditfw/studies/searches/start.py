"""Start a study that looks for the best setting, perhaps from past results."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from banditfw._core import checks
from banditfw._core.messages import counted, keyword, listing, misspelt, quoted, warn
from banditfw._core.randomness import whole_seed
from banditfw._core.types import Seed
from banditfw.search.problem.options import Options, check_options
from banditfw.search.problem.problem import Problem, Retired, ingredients_among
from banditfw.search.space.space import Space
from banditfw.search.space.variables import Choice, Variable, descriptors_of
from banditfw.sets.domain import ConvexSet
from banditfw.storage.study.database import creating, refuse_existing
from banditfw.studies.records import new_mark
from banditfw.studies.searches.candidates import read_candidates
from banditfw.studies.searches.descriptors import DescriptorTables
from banditfw.studies.searches.search import SearchStudy
from banditfw.studies.searches.variables import (
    drop_summaries,
    matching,
    read_pairs,
    read_variables,
    require_sheet_names,
    spelt_as,
)
from banditfw.studies.sheet import Intent, Sheet
from banditfw.tables.options import ReadOptions, pairs_in
from banditfw.tables.read import require_headings_found
from banditfw.tables.spelling import NO_VALUE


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
    descriptors: Any = None,
    **options: Any,
) -> list[str]:
    """Return sentences that say what was made."""
    seed = whole_seed(seed)
    refuse_existing(path)
    if isinstance(space, ConvexSet):
        raise TypeError("a study needs names for its variables: give a Space")
    rows = labels = None
    if not isinstance(space, Space):
        if options.get("x0") is not None:
            raise ValueError("a table of variables has the current setting in its column current")
        tables = DescriptorTables(descriptors, reading)
        variables, context, options["x0"] = read_variables(space, reading, tables.options({}))
        tables.require_choices(variables | context)
        variables, context = tables.added_to(variables, {}), tables.added_to(context, {})
        options["ingredients"] = spelt_as(variables, options.get("ingredients"))
        _check_total(variables, check_options(options))
        if candidates is not None:
            rows, labels = read_candidates(candidates, variables, reading)
        space = Space(variables, constraints=constraints, candidates=rows, context=context)
    elif constraints or candidates is not None or descriptors is not None:
        own = "its own constraints and candidates, and a Choice its descriptors"
        raise ValueError(f"a Space has {own}: give them to it")
    problem = Problem.new(space, options, seed)
    require_sheet_names(problem)
    for name, given in (("date", date), ("fill", fill)):
        if data is None and given is not None:
            raise ValueError(f"{keyword(name)} goes with {keyword('data')}")
    past = None if data is None else PastResults(data, reading, problem, date, fill)
    problem = past.problem if past else problem
    require_headings_found(reading)
    setup: dict[str, Any] = {"kind": "optimize", "mark": new_mark(path), "seed": seed}
    setup |= {"problem": problem.stored(), "labels": labels}
    with creating(path, setup) as db:
        n_past = past.tell(SearchStudy(db, setup)) if past else 0
    dated_by = past.sheet.dated_by if past else []
    dating = [f"The past results take their dates from the column {quoted(x)}." for x in dated_by]
    shown = [f"Sheets show {listing(labels['columns'])} from the candidates."] if labels else []
    return _described(path, problem, n_past) + shown + dating


def _check_total(variables: dict[str, Variable], options: Options) -> None:
    if (total := options.total) is None or not options.x0:
        return
    names = ingredients_among(variables, options)
    numbers = np.array([options.x0[name] for name in names], float)
    spent, slack = math.fsum(numbers), checks.rounding_error(numbers, abs(total)).sum() + 1e-12
    if names and not math.isclose(spent, total, abs_tol=slack):
        problem = f"the current values add up to {spent:.12g}, not to {total:.12g}"
        advice = f"If {listing(names, 30)} are not all ingredients, name those that are"
        raise ValueError(f"{problem}. {advice} with {keyword('ingredients')}")


def _described(path: Path, problem: Problem, n_past: int) -> list[str]:
    past = f", {counted(n_past, 'past result')}" if n_past else ""
    size = counted(len(problem.variables), "variable")
    sentences = [f"Created {path}: {size}{past}, up to {problem.budget} trials."]
    if problem.ingredients:
        sentences.append(
            f"The total of {problem.options.total:.12g} adds up {listing(problem.ingredients, 30)}."
        )
    for name, variable in (problem.variables | problem.context_variables).items():
        if isinstance(variable, Choice) and (table := descriptors_of(variable)):
            has = (
                counted(len(variable.options), "option"),
                counted(len(table["columns"]), "descriptor"),
            )
            sentences.append(
                f"{quoted(name)} has {has[0]} with {has[1]}: {listing(table['columns'])}."
            )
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


class PastResults:
    """The results that a search starts from.

    A run with an option that is no longer offered still informs the model about other variables.

    Attributes:
        problem: The given one, with such options as retired ones.
    """

    def __init__(
        self, data: Any, reading: ReadOptions, problem: Problem, date: Any, fill: Any
    ) -> None:
        self.sheet = Sheet(data, reading, past=True, date=date, results=problem.outcomes.measured)
        drop_summaries(self.sheet, problem.recorded)
        self.problem, self._remarks, retired = problem, list[str](), {}
        for name, variable in problem.recorded.items():
            if isinstance(variable, Choice) and (options := self._unlisted(name, variable)):
                retired[name] = Choice(options)
        if retired:
            given = problem.domain, problem.options, problem.entropy
            self.problem = Problem(*given, retired=Retired(retired))
        pairs = pairs_in("fill", fill, "wax=0")
        self._fill = read_pairs("fill", pairs, self.problem.recorded, reading.decimal)

    def tell(self, study: SearchStudy) -> int:
        """Enter the results, and return their number."""
        effect = "such rows inform the model, and no trial is given such an option"
        remark = f"{listing(self._remarks)}: {effect}"
        try:
            n_added = len(study.tell(self.sheet, Intent(fill=self._fill)).added)
        except ValueError as error:
            raise ValueError(f"{error}. Also, {remark}" if self._remarks else str(error)) from None
        if not n_added:
            raise ValueError(f"{self.sheet.table.source} has no row with a value")
        if self._remarks:
            warn(f"{self.sheet.table.source}: {remark}")
        return n_added

    def _unlisted(self, name: str, choice: Choice) -> list[str]:
        if not self.sheet.has(name):
            return []
        column, found = self.sheet.column(name), list[str]()
        for code, text in enumerate(column.texts):
            if text.casefold() in NO_VALUE or any(
                matching(text, x) for x in (choice.options, found)
            ):
                continue
            found.append(text)
            meant = misspelt(text, map(str, choice.options))
            hint = f" (did you mean {quoted(meant)}?)" if meant else ""
            row = self.sheet.table.row_numbers[(column.codes == code).argmax()]
            self._remarks.append(
                f"in row {row}, {quoted(text)} is no option of {quoted(name)}{hint}"
            )
        return found
