"""What callers give for many units at once: a sub-group, or results that they have already."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from banditfw._core.alignment import joined_rows
from banditfw._core.messages import quoted
from banditfw._core.types import Indices
from banditfw.sampling.draws import Draws, require_units
from banditfw.sampling.population import SubGroup


def read_sub_group(where: Any, frame: pd.DataFrame | None, size: int) -> SubGroup:
    name = getattr(where, "name", None)
    if isinstance(where, pd.Series) and frame is not None:
        wider = where[where.index.isin(frame.index)]  # it may come from a larger table
        where = joined_rows("where", wider, frame, "the frame")
    mask = np.asarray(where)
    if mask.dtype != bool or mask.shape != (size,):
        raise ValueError(f"where must be True or False for each of the frame's {size} units")
    marked = "that where marks" if name is None else f"by {quoted(name)}"
    return SubGroup(f"{marked} ({mask.sum()} units)", mask)


def read_added(
    draws: Draws, units: Any, values: Any, labels: pd.Index, *, random: bool
) -> tuple[Indices, list[dict[str, float]]]:
    """Return the units' positions, and the outcomes of each. `labels` are those of all units."""
    places, size = np.asarray(units), labels.size
    if places.ndim != 1 or (places.size and places.dtype.kind not in "iu"):
        raise ValueError("units must be a list of positions in the frame, counted from 0")
    places = places.astype(np.int64)
    if (outside := places[(places < 0) | (places >= size)]).size:
        raise ValueError(f"there is no unit {outside[0]}: the positions run from 0 to {size - 1}")
    if (repeats := places[pd.Index(places).duplicated()]).size:
        raise ValueError(f"unit {repeats[0]} is given twice")
    drawn = np.array([row.unit for row in draws.rows.values() if row.status != "discarded"])
    if (taken := places[np.isin(places, require_units(drawn))]).size:
        raise ValueError(f"unit {taken[0]} has been drawn or added already: leave it out")
    if isinstance(values, Mapping):
        values = {name: _in_order(x, units, labels[places]) for name, x in values.items()}
    values = _in_order(values, units, labels[places])
    if isinstance(values, Mapping | pd.DataFrame):
        values = pd.DataFrame({name: list(x) for name, x in values.items()}).to_dict("records")
    if len(values) != places.size:
        raise ValueError(f"there are {places.size} units, but {len(values)} values")
    checker, rows = Draws(draws.outcomes), []
    for unit, given in zip(places.tolist(), values, strict=True):
        try:
            rows.append(row := checker.read(given))
            require_complete(row, random=random)
        except (TypeError, ValueError) as error:
            raise type(error)(f"unit {unit}: {error}") from None
        checker.outcomes = tuple(row)
    return places, rows


def _in_order(values: Any, units: Any, labels: pd.Index) -> Any:
    """Values go by label if they have those of `units`, or of the frame, and otherwise by place."""
    if not hasattr(values, "iloc"):
        return values
    for own in [units.index, labels] if isinstance(units, pd.Series) else [labels]:
        is_meant = own.is_unique and not isinstance(values.index, pd.RangeIndex)
        if is_meant and len(values) == len(own) and own.isin(values.index).all():
            return values.loc[own]
    return values


def require_complete(values: Mapping[str, float], *, random: bool) -> None:
    """A known unit is never drawn, so no draw could stand for an outcome that it lacks."""
    if not random and (gaps := [name for name, x in values.items() if math.isnan(x)]):
        rule = "a unit that was not chosen at random needs every outcome"
        raise ValueError(f"{quoted(gaps[0])} has no value, and {rule}")
