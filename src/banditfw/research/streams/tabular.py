"""Streams with a row of a table for each round: linear costs, distances and portfolios."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.alignment import labels_of
from banditfw._core.jit.marks import part
from banditfw._core.types import Array, FlatMap
from banditfw._core.vectors import assign, combine, dot, squared_distance
from banditfw.research.streams.stream import TabulatedLosses


class LinearLosses(TabulatedLosses):
    """The losses <c_t, x>.

    Args:
        coefficients: c_t for each round, along the first axis.

    Examples:
        >>> losses = bfw.LinearLosses([[1, 0], [1, 0], [0, 1]])
        >>> bfw.simulate(bfw.AdaptiveFrankWolfe(bfw.Simplex(2)), losses).best_point
        array([0., 1.])
    """

    def __init__(self, coefficients: ArrayLike) -> None:
        super().__init__("coefficients", coefficients)

    def _rounds(self) -> "LinearRounds":
        return LinearRounds(self._table)

    def _total_gradient(self, first: int, stop: int) -> FlatMap:
        total = self._table[first:stop].sum(axis=0)
        return lambda x: total


@part
class LinearRounds(NamedTuple):
    coefficients: Array

    def value(self, t: int, x: Array) -> float:
        return dot(self.coefficients[t], x)

    def derivative(self, t: int, x: Array, out: Array) -> None:
        assign(out, 1.0, self.coefficients[t])


class QuadraticLosses(TabulatedLosses):
    """The losses |x - z_t|^2 / 2, which are strongly convex with lambda = 1.

    Args:
        targets: z_t for each round, along the first axis.

    Examples:
        >>> losses = bfw.QuadraticLosses([[0.2, 0.0], [0.4, 0.2]])
        >>> bfw.simulate(bfw.AdaptiveFrankWolfe(bfw.LpBall(2)), losses).best_point.round(6)
        array([0.3, 0.1])
    """

    def __init__(self, targets: ArrayLike) -> None:
        super().__init__("targets", targets)

    def _rounds(self) -> "QuadraticRounds":
        return QuadraticRounds(self._table)

    def _total_gradient(self, first: int, stop: int) -> FlatMap:
        mean = self._table[first:stop].mean(axis=0)
        return lambda x: (stop - first) * (x - mean)


@part
class QuadraticRounds(NamedTuple):
    targets: Array

    def value(self, t: int, x: Array) -> float:
        return squared_distance(x, self.targets[t]) / 2

    def derivative(self, t: int, x: Array, out: Array) -> None:
        combine(out, 1.0, x, -1.0, self.targets[t])


class PortfolioLosses(TabulatedLosses):
    """The losses -log <r_t, x>. A portfolio's wealth is exp(-total loss).

    Args:
        relatives: For each period and asset, the price divided by the one before.
        prices: True if the table holds prices, which gives one round fewer than it has rows.
            False if it holds relatives, whatever they look like. By default a table that looks
            like prices is refused.

    Examples:
        >>> losses = bfw.PortfolioLosses([[10, 4], [10, 8], [10, 4]], prices=True)
        >>> bfw.simulate(bfw.AdaptiveFrankWolfe(bfw.Simplex(2)), losses).best_point.round(3)
        array([0.5, 0.5])
    """

    def __init__(self, relatives: ArrayLike, *, prices: bool | None = None) -> None:
        name = "prices" if prices else "relatives"
        table = checks.finite_array(name, relatives)
        if table.ndim != 2 or len(table) < (2 if prices else 1):
            raise ValueError(
                f"{name} must have a row for each period and a column for each asset, "
                f"but has shape {table.shape}"
            )
        if prices:
            checks.require(name, table, table > 0, "be positive")
            table = table[1:] / table[:-1]
        checks.require(name, table, table >= 0, "not be negative (to a return, add 1)")
        if prices is None and (sign := sign_of_prices(table)):
            raise ValueError(
                f"these look like prices, not price relatives: {sign}. "
                "Pass prices=True to convert them, or prices=False to take them as they are"
            )
        super().__init__(name, table, labels_of(relatives, axis="columns"))

    def _rounds(self) -> "PortfolioRounds":
        return PortfolioRounds(self._table)

    def _total_gradient(self, first: int, stop: int) -> FlatMap:
        relatives = self._table[first:stop]

        def gradient(x: Array) -> Array:
            growth = relatives @ x
            return -(1 / growth) @ relatives if growth.min() > 0 else np.full(x.size, np.nan)

        return gradient


def sign_of_prices(table: Array) -> str | None:
    """Say what marks a table as prices. Relatives scatter about 1, afresh in each period."""
    logs = np.log(table[:, (table > 0).all(axis=0)])
    if logs.size == 0:
        return None
    level = logs.mean(axis=0)
    if abs(level).max() > math.log(2.001):
        return f"a column stays near {math.exp(level[abs(level).argmax()]):.3g}, not near 1"
    steps, spread = (np.diff(logs, axis=0) ** 2).sum(axis=0), ((logs - level) ** 2).sum(axis=0)
    varies = np.ptp(logs, axis=0) > 0
    wanders = (steps < 0.6 * spread)[varies]  # independent rows give about 2
    if len(table) >= 10 and wanders.sum() > wanders.size / 2:
        return "each row is close to the one before"
    distant = (abs(level) > np.maximum(6 * logs.std(axis=0), 0.05))[varies]
    if len(table) >= 4 and distant.sum() > distant.size / 2:
        return "the columns keep well away from 1"
    return None


@part
class PortfolioRounds(NamedTuple):
    relatives: Array

    def value(self, t: int, x: Array) -> float:
        growth = dot(self.relatives[t], x)
        return -math.log(growth) if growth > 0 else math.inf

    def derivative(self, t: int, x: Array, out: Array) -> None:
        assign(out, -1 / dot(self.relatives[t], x), self.relatives[t])
