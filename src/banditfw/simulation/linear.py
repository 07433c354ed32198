"""Linear losses."""

from typing import NamedTuple

from numpy.typing import ArrayLike

from banditfw._core.compiled import part
from banditfw._core.types import Array, FlatMap
from banditfw._core.vectors import assign, dot
from banditfw.simulation.stream import TabulatedLosses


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
