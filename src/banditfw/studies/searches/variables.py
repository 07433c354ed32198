"""The file that lists the variables of an optimisation, and columns that hold their values."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from banditfw._core import checks
from banditfw._core.messages import keyword, nearest, quoted, warn
from banditfw.search.problem.goals import VALUE
from banditfw.search.problem.problem import Problem
from banditfw.search.space.space import MAX_VARIABLES
from banditfw.search.space.variables import Choice, Range, Variable
from banditfw.studies.sheet import Sheet, refuse_own_name, require_distinct_headings
from banditfw.tables.frames import as_cell
from banditfw.tables.labels import label_key
from banditfw.tables.options import ReadOptions
from banditfw.tables.read import table_from
from banditfw.tables.spelling import MARKS, fold, parse_number
from banditfw.tables.summaries import without_last_total, without_summaries
from banditfw.tables.table import Column, Table
from banditfw.tables.write import as_text, escaped

_COLUMNS = {
    "name": ("name", "variable", "parameter"),
    "lower": ("lower", "lower bound", "low", "min", "minimum", "lb"),
    "upper": ("upper", "upper bound", "high", "max", "maximum", "ub"),
    "current": ("current", "current value", "start", "initial", "x0", "value"),
    "step": ("step", "step size", "increment"),
    "choices": ("choices", "options"),
    "scale": ("scale",),
    "role": ("role",),
}
_WORDS: dict[str, dict[str, Any]] = {  # what a cell of these columns may say, and what that means
    "scale": {"": None, "auto": None, "log": True, "logarithmic": True, "linear": False},
    "role": {"": None, "variable": None, "context": "context", "batch": "batch"},
}
# 1,4-dioxane, N,N-dimethylformamide and 0,5 M
_WITHIN_A_NAME = re.compile(r"\b(\d+|[NOS])['\u2032]*,(\d+|[NOS])['\u2032]*-|\d,\d+ ?[^\d\s,.]")


class Variables(NamedTuple):
    chosen: dict[str, Variable]
    context: dict[str, Variable]
    current: dict[str, Any] | None


def read_variables(
    given: Any,
    options: ReadOptions,
    described: Mapping[str, list[str]],
    known: Mapping[str, Variable] | None = None,
) -> Variables:
    """Read a table of variables.

    `described` has the options of some choices by folded name, for a row that lists none.
    When a study is amended, `known` has its variables. Their names and options then keep their
    spelling, and a current value may be empty or out of range.
    """
    headings = (*_COLUMNS["lower"], *_COLUMNS["upper"], "choices")
    options = options._replace(percent=options.percent or "marked")  # each row has its own unit
    table = table_from(given, "variables", options, headings, enough=1)
    with table.checked():
        return _read_variables(without_last_total(table), described, known)


def _read_variables(
    table: Table, described: Mapping[str, list[str]], known: Mapping[str, Variable] | None
) -> Variables:
    require_size(table, "variables", MAX_VARIABLES)
    columns = _find_columns(table)
    table.require_distinct(columns["name"], key=fold)
    cells = {role: column.cells() for role, column in columns.items()}
    empty = np.full(len(table), "")
    is_described = np.isin([*map(fold, cells["name"])], [*described])
    is_choice = (cells.get("choices", empty) != "") | is_described & (
        cells.get("lower", empty) == ""
    )
    numbers = _read_numbers(table, columns, np.flatnonzero(~is_choice))
    variables, context, current = dict[str, Variable](), dict[str, Variable](), dict[str, Any]()
    spellings = {fold(name): name for name in known or ()}
    for row, name in enumerate(cells["name"]):
        refuse_own_name(name, table.source)
        name = spellings.get(fold(name), name)
        typed = {role: column[row] for role, column in cells.items()}
        earlier = getattr((known or {}).get(name), "options", ())
        with table.reading_row(row):
            if is_choice[row]:
                variable: Variable = _choice(typed, earlier, described.get(fold(name), []))
            else:
                variable = _range(numbers[row], typed)
            if _meaning(typed, "role") == "context":
                context[name] = variable
                continue
            variables[name] = variable
            if typed.get("current"):
                ever = dict.fromkeys([*getattr(variables[name], "options", ()), *earlier])
                current[name] = (
                    read_option(name, typed["current"], list(ever))
                    if is_choice[row]
                    else numbers[row]["current"]
                )
            if known is None and "current" in typed:
                _require_within(variables[name], current.get(name))
    return Variables(variables, context, current or None)


def drop_summaries(sheet: Sheet, variables: Mapping[str, Variable]) -> None:
    options = [
        as_cell(x) for variable in variables.values() for x in getattr(variable, "options", ())
    ]
    sheet.narrow(without_summaries(sheet.table, options=options))


def read_settings(table: Table, variables: Mapping[str, Variable]) -> list[dict[str, Any]]:
    """Return each row's value of each variable that has a column, and a cell that is not empty."""
    columns = {name: c for name in variables if (c := table.find(name, as_text(name)))}
    numeric = [name for name in columns if isinstance(variables[name], Range)]
    numbers = table.numbers([columns[name] for name in numeric], skip=("",))
    values = dict(zip(numeric, numbers.T.tolist(), strict=True))
    settings: list[dict[str, Any]] = [{} for _ in range(len(table))]
    for name, column in columns.items():
        if isinstance(variable := variables[name], Choice):
            values[name] = _read_options(table, column, variable)
        elif isinstance(variable, Range):
            _refuse_ambiguous_percentages(table, column, variable, values[name])
        for setting, text, value in zip(settings, column.cells(), values[name], strict=True):
            if text and value == value and value is not None:  # or else it was refused
                setting[name] = value
    return settings


def read_pairs(
    what: str, pairs: Mapping[str, Any], variables: Mapping[str, Variable], decimal: Any = None
) -> dict[str, Any]:
    """Read the names and the values of an argument such as `--fill wax=0`."""
    spellings, found = {fold(name): name for name in variables}, {}
    for typed, value in pairs.items():
        if (name := spellings.get(fold(typed.strip("`")))) is None:
            hint = nearest(typed, variables)
            raise ValueError(f"{keyword(what)}: there is no variable {quoted(typed)}: {hint}")
        if isinstance(value, str) and isinstance(variable := variables[name], Choice):
            found[name] = read_option(name, value, variable.options)
        else:
            found[name] = read_number(what, name, value, decimal)
    return found


def spelt_as(variables: Iterable[str], typed: Any) -> Any:
    """Return some names as the variables spell them, whatever their letter case."""
    if typed is None:
        return None
    spellings = {fold(name): name for name in variables}
    return [spellings.get(fold(name), name) for name in checks.names("ingredients", typed)]


def read_number(what: str, name: str, value: Any, decimal: Any = None) -> Any:
    if not isinstance(value, str):
        return value
    marks = decimal or ("." if "," not in value else MARKS)
    if len(numbers := {x for mark in marks if (x := parse_number(value, mark)) == x}) != 1:
        wanted = f"{quoted(name)} takes a plain number such as 1234.5"
        raise ValueError(f"{keyword(what)}: {wanted}, not {quoted(value)}")
    return numbers.pop()


def require_sheet_names(problem: Problem) -> None:
    """Refuse names and options that a sheet could not tell apart."""
    outcomes = [*problem.outcomes.measured, *problem.outcomes.formulas]
    for name, variable in (problem.variables | problem.context_variables).items():
        refuse_own_name(name, "variables")
        texts = [as_cell(option).strip() for option in getattr(variable, "options", ())]
        if "" in texts or len(set(texts)) < len(texts):
            raise ValueError(f"a sheet cannot show each option of {quoted(name)} by its own text")
    for name in (name for name in outcomes if name != VALUE):
        refuse_own_name(name, "outcomes")
    require_distinct_headings([*problem.layout.recorded, *outcomes])


def require_size(table: Table, what: str, most: int) -> None:
    table.require_rows()
    if len(table) > most:
        raise ValueError(f"{table.source} has {len(table)} {what}, over the limit of {most}")


def _refuse_ambiguous_percentages(
    table: Table, column: Column, variable: Range, values: Any
) -> None:
    """Refuse 25% where the range is 0 to 40: it reads as 0.25, but probably means 25."""
    for row, (text, value) in enumerate(zip(column.cells(), values, strict=True)):
        if "%" in text and variable.upper > 2 and 0 < 100 * value <= 2 * variable.upper:
            problem = f"{column.name} is {text!r}, which is {value:.12g}"
            span = f"its range is {variable.lower:.12g} to {variable.upper:.12g}"
            table.refuse(row, f"{problem}, but {span}: write the numbers without the sign")


def _read_options(table: Table, column: Column, choice: Choice) -> list[Any]:
    options = np.empty(column.texts.size, object)
    for code, text in enumerate(column.texts):
        try:
            options[code] = text and read_option(column.name, text, choice.options)
        except ValueError as error:
            table.refuse(column.codes == code, str(error))
    return options[column.codes].tolist()


def _find_columns(table: Table) -> dict[str, Column]:
    """Return the columns by their roles, without those that may be empty and are."""
    if table.has_header:
        found = {role: column for role, x in _COLUMNS.items() if (column := table.find(*x))}
        if "name" not in found:
            taken = any(table.columns[0] is column for column in found.values())
            found["name"] = table.column(*_COLUMNS["name"]) if taken else table.columns[0]
    elif len(table.columns) in (3, 4):
        found = dict(zip(_COLUMNS, table.columns, strict=False))
    else:
        raise ValueError(f"{table.source} needs the columns name, lower, upper and perhaps current")
    for column in table.columns:
        if not any(column is used for used in found.values()):
            warn(f"{table.source}: the column {column.name!r} is not used")
    needed = ("name", "lower", "upper")
    return {role: x for role, x in found.items() if role in needed or any(x.texts)}


def _read_numbers(
    table: Table, columns: dict[str, Column], rows: Any
) -> dict[int, dict[str, float]]:
    if not rows.size:
        return {}
    for role in ("lower", "upper"):
        if role not in columns:
            raise table.lacks(role)
    roles = [role for role in ("lower", "upper", "current", "step") if role in columns]
    part = table.take(rows)
    given = [columns[role].take(rows) for role in roles]
    for role, column in zip(roles, given, strict=True):
        if role in ("lower", "upper"):
            part.text(column)
    numbers = part.numbers(given, skip=("",)).tolist()
    return {row: dict(zip(roles, x, strict=True)) for row, x in zip(rows, numbers, strict=True)}


def _meaning(typed: dict[str, str], column: str) -> Any:
    meanings, text = _WORDS[column], typed.get(column, "")
    if (word := text.casefold()) not in meanings:
        allowed = ", ".join(filter(None, meanings))
        raise ValueError(f"the {column} {quoted(text)} is unknown: write {allowed} or nothing")
    return meanings[word]


def _range(numbers: dict[str, float], typed: dict[str, str]) -> Range:
    step = None if math.isnan(numbers.get("step", math.nan)) else numbers["step"]
    log, is_shared = _meaning(typed, "scale"), _meaning(typed, "role") == "batch"
    return Range(numbers["lower"], numbers["upper"], step=step, log=log, per_batch=is_shared)


def _choice(typed: dict[str, str], earlier: Sequence[Any], described: list[str]) -> Choice:
    for role in ("lower", "upper", "step", "scale"):
        if typed.get(role):
            raise ValueError(f"{quoted(typed['name'])} has choices, so leave its {role} empty")
    options = split_choices(typed.get("choices", "")) or described
    spelt = {as_cell(option).strip(): option for option in earlier}
    others = [option for text, option in spelt.items() if text not in options]
    options = [spelt[x] if x in spelt else (matching(x, others) or [x])[0] for x in options]
    return Choice(options, per_batch=_meaning(typed, "role") == "batch")


def _require_within(variable: Variable, current: Any) -> None:
    if current is None:
        raise ValueError("current is empty")
    if isinstance(variable, Range) and not variable.lower <= current <= variable.upper:
        raise ValueError(f"the current value {current:g} is outside its bounds")


def split_choices(text: str) -> list[str]:
    """Split at semicolons or bars if there are any, or else at commas, unless that is ambiguous."""
    mark = next((mark for mark in ";|" if mark in text), ",")
    options = [option for part in text.split(mark) if (option := part.strip())]
    if mark == "," and _may_split_a_name(text, options):
        advice = "put semicolons between them, as in '1,4-dioxane; THF'"
        raise ValueError(f"a comma in the choices {quoted(text)} may be part of a name: {advice}")
    return options


def _may_split_a_name(text: str, options: list[str]) -> bool:
    is_mixed = re.search(r",\s", text) and re.search(r"\w,\w", text)
    is_torn = any(option.count(a) != option.count(b) for option in options for a, b in ("()", "[]"))
    all_have_digits = all(re.match(r"\d+\D", option) for option in options)  # as 8GB,16GB
    is_name = _WITHIN_A_NAME.search(text) and not all_have_digits
    return bool(is_mixed or is_name or (is_torn and len(options) > 1))


def read_option(name: str, text: str, options: Sequence[Any]) -> Any:
    if found := matching(text, options):
        return found[0]
    raise ValueError(f"{quoted(name)} has no option {quoted(text)}: {nearest(text, options)}")


def matching(text: str, options: Sequence[Any]) -> list[Any]:
    """Return the one option that people or spreadsheets have turned into this text, or none."""
    numbers = {parse_number(text, mark) for mark in MARKS}
    tests: tuple[Callable[[str], bool], ...] = (
        lambda option: text in (option, as_text(option)),
        lambda option: _plain(text) in map(_plain, (option, as_text(option), escaped(option))),
        lambda option: not math.isnan(x := parse_number(option, ".")) and x in numbers,
    )
    for same in tests:
        if len(found := [option for option in options if same(as_cell(option).strip())]) == 1:
            return found
    return []


def _plain(text: str) -> str:
    return label_key(unicodedata.normalize("NFKC", text))
