"""The file that lists the variables of an optimisation."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from banditfw._core.errors import warn
from banditfw.studies.sheet import refuse_own_name
from banditfw.tables.read import read_table
from banditfw.tables.spelling import fold

_NAMES = ("name", "variable", "parameter")
_LOWER = ("lower", "lower bound", "low", "min", "minimum", "lb")
_UPPER = ("upper", "upper bound", "high", "max", "maximum", "ub")
_CURRENT = ("current", "current value", "start", "initial", "x0", "value")


class Variables(NamedTuple):
    names: list[str]
    lower: list[float]
    upper: list[float]
    current: list[float] | None


def read_variables(path: Path, decimal: str | None) -> Variables:
    table = read_table(path, names=(*_LOWER[:2], *_UPPER[:2]), decimal=decimal)
    table.require_rows()
    if table.has_header:
        lower, upper = table.column(*_LOWER), table.column(*_UPPER)
        names, current = table.find(*_NAMES) or table.columns[0], table.find(*_CURRENT)
        if names is lower or names is upper or names is current:
            table.column(*_NAMES)
    elif len(table.columns) in (3, 4):
        names, lower, upper = table.columns[:3]
        current = table.columns[3] if len(table.columns) == 4 else None
    else:
        raise ValueError(f"{path} needs the columns name, lower, upper and perhaps current")
    for column in table.columns:
        if not any(column is used for used in (names, lower, upper, current)):
            warn(f"{path}: the column {column.name!r} is not used")

    table.require_distinct(names, key=fold)
    for name in names.texts:
        refuse_own_name(name, str(path))
    given = [current] if current is not None and any(current.texts) else []
    low, high, *start = table.numbers([lower, upper, *given]).T
    for row in np.flatnonzero(low > high):
        raise table.error(row, f"the lower bound {low[row]:g} is above the upper, {high[row]:g}")
    for x in start:
        for row in np.flatnonzero((x < low) | (x > high)):
            raise table.error(row, f"the current value {x[row]:g} is outside its bounds")
    now = start[0].tolist() if start else None
    return Variables(names.cells().tolist(), low.tolist(), high.tolist(), now)
