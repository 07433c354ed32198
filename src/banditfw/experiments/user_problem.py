"""An online problem from a user's table."""

import math

import numpy as np

from banditfw._core.types import Array, Mask
from banditfw.experiments.problems import Problem, from_costs, from_relatives, from_targets
from banditfw.sets.domain import Domain
from banditfw.sets.lp_ball import LpBall
from banditfw.sets.simplex import Simplex
from banditfw.simulation.portfolio import sign_of_prices
from banditfw.tables.series import Series

_EXPONENTS = {"l1": 1.0, "l2": 2.0, "box": math.inf}


def user_problem(
    series: Series, kind: str | None, domain: str | None, radius: float | None
) -> Problem:
    """Read the rows as prices, relatives, costs or targets; with no kind, as checked relatives."""
    rows = series.values[::-1] if series.newest_first else series.values
    if kind == "costs":
        return from_costs(_domain(domain or "simplex", rows, radius or 1.0), rows)
    if kind == "targets":
        return from_targets(_domain(domain or "l2", rows, radius), rows)
    if domain not in (None, "simplex") or radius is not None:
        raise ValueError("a portfolio lies on the simplex: --domain and --radius do not apply")
    if rows.shape[1] < 2:
        raise ValueError(f"{series.table.source} has one column of numbers; a portfolio needs two")
    if kind == "prices":
        _require(series, series.values > 0, "a price must be positive")
        if len(rows) < 2:
            raise ValueError(f"{series.table.source} has one row of prices, and a round takes two")
        return from_relatives(rows[1:] / rows[:-1])
    hint = "to a return add 1, and for other data pass --costs or --targets"
    _require(series, series.values >= 0, f"a price relative cannot be negative: {hint}")
    _require(series, series.values.max(axis=1)[:, None] > 0, "not every relative can be 0")
    if kind is None and (sign := sign_of_prices(rows)):
        raise ValueError(
            f"{series.table.source} looks like prices, not price relatives ({sign}): "
            "pass --prices, or else --relatives, --costs or --targets"
        )
    return from_relatives(rows)


def _domain(name: str, rows: Array, radius: float | None) -> Domain:
    """Without a radius, a ball is just large enough to hold every row."""
    if name == "simplex":
        return Simplex(rows.shape[1], total=radius or 1.0)
    p = _EXPONENTS[name]
    return LpBall(rows.shape[1], p=p, radius=radius or np.linalg.norm(rows, p, axis=1).max() or 1.0)


def _require(series: Series, holds: Mask, requirement: str) -> None:
    if not holds.all():
        row, j = np.argwhere(~holds)[0]
        value = series.values[row, j]
        raise series.table.error(row, f"{series.columns[j].name} is {value:g}, but {requirement}")
