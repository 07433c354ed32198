"""Streams with a row of a table for each round: linear costs, and squared distances."""

from typing import NamedTuple

from numpy.typing import ArrayLike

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
