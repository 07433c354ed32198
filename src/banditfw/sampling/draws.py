"""The table of draws, of which every estimate is a function."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from banditfw._core import checks
from banditfw._core.messages import nearest, quoted
from banditfw._core.types import Array, Indices, Mask
from banditfw.bandits.evidence import check_value

VALUE = "value"  # the name of an outcome that is told as a bare number
UNKNOWN = -1  # the unit of a draw from an endless source, or from a file that did not keep it
_TAKEN_NAMES = ("ticket", "status", "stratum", "stratum size", "weight")


@dataclass(slots=True)
class DrawRecord:
    id: int
    stratum: int
    weight: float  # fixed when it was asked; 0 for a unit that was not chosen at random
    unit: int
    status: str = "pending"  # or told, missing or discarded
    values: tuple[float, ...] = ()  # NaN for an outcome that was not answered


class DrawColumns(NamedTuple):
    """The rows of one status, in the order in which they were asked or added."""

    strata: Indices
    weights: Array
    units: Indices
    values: Array  # a column for each outcome

    def take(self, rows: Mask) -> "DrawColumns":
        return DrawColumns._make(column[rows] for column in self)

    def joined(self, other: "DrawColumns") -> "DrawColumns":
        return DrawColumns._make(map(np.concatenate, zip(self, other, strict=True)))


@dataclass
class Draws:
    outcomes: tuple[str, ...] = ()  # the first steers the draws
    rows: dict[int, DrawRecord] = field(default_factory=dict)

    def having(self, status: str) -> list[DrawRecord]:
        return [row for row in self.rows.values() if row.status == status]

    def columns(self, status: str = "told") -> DrawColumns:
        rows = self.having(status)
        width = len(self.outcomes) or 1
        values = np.array([row.values or [math.nan] * width for row in rows], float)
        return DrawColumns(
            np.array([row.stratum for row in rows], np.int64),
            np.array([row.weight for row in rows], float),
            np.array([row.unit for row in rows], np.int64),
            values.reshape(len(rows), width),
        )

    def read(self, given: Any) -> dict[str, float]:
        """Check a draw's results against those told so far, and return them in their order."""
        if not hasattr(given, "keys") or (hasattr(given, "iloc") and given.index.dtype.kind == "i"):
            values = {VALUE: check_value(given)}
        else:
            values = {check_name(k): _answer(k, x) for k, x in dict(given).items()}
            if values and all(map(math.isnan, values.values())):
                raise ValueError("no outcome has a value: discard the draw with missing=True")
        outcomes = self.outcomes or tuple(values) or (VALUE,)
        if VALUE not in values and (new := [name for name in values if name not in outcomes]):
            raise ValueError(f"earlier draws have no {quoted(new[0])}: {nearest(new[0], outcomes)}")
        if values.keys() != set(outcomes):
            name = next(x for x in (*outcomes, *values) if (x in values) != (x in outcomes))
            rule = "must be told for every draw, or for none; give None where it was not answered"
            raise ValueError(f"{quoted(name)} {rule}")
        return {name: values[name] for name in outcomes}

    def snapshot(self) -> dict[str, Any]:
        rows = self.rows.values()
        return {
            "outcomes": list(self.outcomes),
            "ids": np.array([row.id for row in rows], np.int64),
            "strata": np.array([row.stratum for row in rows], np.int64),
            "weights": np.array([row.weight for row in rows], float),
            "units": np.array([row.unit for row in rows], np.int64),
            "statuses": [row.status for row in rows],
            "values": self.columns().values,
        }

    def resume(self, state: dict[str, Any]) -> None:
        self.outcomes = tuple(state["outcomes"])
        values = map(tuple, state["values"].tolist())
        numbers = (state[name].tolist() for name in ("ids", "strata", "weights", "units"))
        for id, stratum, weight, unit, status in zip(*numbers, state["statuses"], strict=True):
            told = next(values) if status == "told" else ()
            self.rows[id] = DrawRecord(id, stratum, weight, unit, status, told)


def _answer(name: str, given: Any) -> float:
    if pd.api.types.is_scalar(given) and pd.isna(given):
        return math.nan
    return check_value(given, quoted(name))


def check_name(name: Any) -> str:
    checks.instance("an outcome's name", name, str, "a text")
    if name in _TAKEN_NAMES:
        raise ValueError(f"an outcome cannot be named {name!r}, as a column of the results is")
    return name


def require_units(units: Indices) -> Indices:
    if (units == UNKNOWN).any():
        raise ValueError("this needs each draw's unit, which the file that was loaded did not keep")
    return units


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
    """Align values by label if they have those of `units` or of the frame, or else by position."""
    if not hasattr(values, "iloc"):
        return values
    for own in [units.index, labels] if isinstance(units, pd.Series) else [labels]:
        is_meant = own.is_unique and not isinstance(values.index, pd.RangeIndex)
        if is_meant and len(values) == len(own) and own.isin(values.index).all():
            return values.loc[own]
    return values


def require_complete(values: Mapping[str, float], *, random: bool) -> None:
    """Refuse a non-random result that lacks an outcome.

    A known unit is never drawn, so no draw could stand for an outcome that it lacks.
    """
    if not random and (gaps := [name for name, x in values.items() if math.isnan(x)]):
        rule = "a unit that was not chosen at random needs every outcome"
        raise ValueError(f"{quoted(gaps[0])} has no value, and {rule}")
