"""The file that lists the variables of an optimisation, and columns that hold their values."""

import math
import unicodedata
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from banditfw._core.messages import nearest, quoted, warn
from banditfw._core.settings import settings_of
from banditfw.search.space.space import MAX_VARIABLES, Space, layout_of
from banditfw.search.space.variables import Choice, Range
from banditfw.studies.sheet import refuse_own_name
from banditfw.tables.frames import as_cell
from banditfw.tables.options import ReadOptions
from banditfw.tables.read import table_from
from banditfw.tables.spelling import MARKS, fold, parse_number
from banditfw.tables.table import Column, Table
from banditfw.tables.write import as_text

_COLUMNS = {
    "name": ("name", "variable", "parameter"),
    "lower": ("lower", "lower bound", "low", "min", "minimum", "lb"),
    "upper": ("upper", "upper bound", "high", "max", "maximum", "ub"),
    "current": ("current", "current value", "start", "initial", "x0", "value"),
    "step": ("step", "step size", "increment"),
    "choices": ("choices", "options"),
}

Description = dict[str, Any]  # of a variable, as a study stores it


class Variables(NamedTuple):
    described: list[Description]
    current: list[Any] | None


def make_variable(described: Description) -> Range | Choice:
    if "options" in described:
        return Choice(described["options"])
    return Range(described["lower"], described["upper"], step=described["step"])


def describe(space: Space, x0: Any) -> Variables:
    """Return a space's variables as a study stores them."""
    variables, layout = settings_of(space)["variables"], layout_of(space)
    for name, variable in variables.items():
        refuse_own_name(name, "variables")
        texts = [as_cell(option).strip() for option in getattr(variable, "options", ())]
        if "" in texts or len(set(texts)) < len(texts):
            raise ValueError(f"a sheet cannot show each option of {quoted(name)} by its own text")
    described = [{"name": name} | settings_of(variable) for name, variable in variables.items()]
    return Variables(described, None if x0 is None else layout.cells(layout.start(x0)))


def read_variables(given: Any, options: ReadOptions) -> Variables:
    headings = (*_COLUMNS["lower"], *_COLUMNS["upper"], "choices")
    options = options._replace(percent=options.percent or "marked")  # each row has its own unit
    table = table_from(given, "variables", options, headings, enough=1)
    table.require_rows()
    if len(table) > MAX_VARIABLES:
        raise ValueError(
            f"{table.source} has {len(table)} variables, over the limit of {MAX_VARIABLES}"
        )
    columns = _find_columns(table)
    table.require_distinct(columns["name"], key=fold)
    cells = {role: column.cells() for role, column in columns.items()}
    is_choice = cells.get("choices", np.full(len(table), "")) != ""
    numbers = _read_numbers(table, columns, np.flatnonzero(~is_choice))
    described, current = [], []
    for row, name in enumerate(cells["name"]):
        refuse_own_name(name, table.source)
        typed = {role: column[row] for role, column in cells.items()}
        try:
            description, now = _choice(typed) if is_choice[row] else _range(numbers[row])
        except ValueError as error:
            raise table.error(row, str(error)) from None
        described.append({"name": name} | description)
        current.append(now)
    return Variables(described, current if "current" in columns else None)


def read_settings(table: Table, columns: list[Column], described: list[Description]) -> list[Any]:
    """Return each row's value of each variable."""
    numeric = [c for c, x in zip(columns, described, strict=True) if "options" not in x]
    numbers, settings = iter(table.numbers(numeric).T.tolist()), []
    for column, variable in zip(columns, described, strict=True):
        if "options" not in variable:
            settings.append(next(numbers))
            continue
        table.text(column)
        options = np.empty(column.texts.size, object)
        for code, text in enumerate(column.texts):
            try:
                options[code] = _option(column.name, text, variable["options"])
            except ValueError as error:
                raise table.error((column.codes == code).argmax(), str(error)) from None
        settings.append(options[column.codes].tolist())
    return [list(row) for row in zip(*settings, strict=True)]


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


def _read_numbers(table: Table, columns: dict[str, Column], rows: Any) -> dict[int, Description]:
    if not rows.size:
        return {}
    for role in ("lower", "upper"):
        columns.get(role) or table.column(*_COLUMNS[role])
    roles = [role for role in ("lower", "upper", "current", "step") if role in columns]
    part, given = table.take(rows), [columns[role].take(rows) for role in roles]
    for role, column in zip(roles, given, strict=True):
        if role != "step":
            part.text(column)
    numbers = part.numbers(given, skip=("",)).tolist()
    return {row: dict(zip(roles, x, strict=True)) for row, x in zip(rows, numbers, strict=True)}


def _range(numbers: Description) -> tuple[Description, Any]:
    step, now = numbers.get("step", math.nan), numbers.get("current")
    description = {key: numbers[key] for key in ("lower", "upper")}
    description["step"] = None if math.isnan(step) else step
    make_variable(description)
    if now is not None and not numbers["lower"] <= now <= numbers["upper"]:
        raise ValueError(f"the current value {now:g} is outside its bounds")
    return description, now


def _choice(typed: dict[str, str]) -> tuple[Description, Any]:
    for role in ("lower", "upper", "step"):
        if typed.get(role):
            raise ValueError(f"{quoted(typed['name'])} has choices, so leave its {role} empty")
    options = [text for option in typed["choices"].split(",") if (text := option.strip())]
    if len(options) == 1 and any(mark in options[0] for mark in ";|"):
        raise ValueError(f"separate the choices {quoted(options[0])} by commas")
    make_variable({"options": options})
    if typed.get("current") == "":
        raise ValueError("current is empty")
    now = _option(typed["name"], typed["current"], options) if "current" in typed else None
    return {"options": options}, now


def _option(name: str, text: str, options: list[Any]) -> Any:
    """Allow for what people and spreadsheets do to a text, unless that makes it ambiguous."""
    numbers = {parse_number(text, mark) for mark in MARKS}
    tests: tuple[Callable[[str], bool], ...] = (
        lambda option: text in (option, as_text(option)),
        lambda option: _plain(text) in (_plain(option), _plain(as_text(option))),
        lambda option: not math.isnan(x := parse_number(option, ".")) and x in numbers,
    )
    for same in tests:
        if len(found := [option for option in options if same(as_cell(option).strip())]) == 1:
            return found[0]
    raise ValueError(f"{quoted(name)} has no option {quoted(text)}: {nearest(text, options)}")


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
