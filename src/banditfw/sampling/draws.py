"""The table of draws, of which every estimate is a function."""

import math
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
        self.outcomes, values = tuple(state["outcomes"]), map(tuple, state["values"].tolist())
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
