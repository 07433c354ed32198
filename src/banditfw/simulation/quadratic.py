"""Squared distances to targets."""

from functools import cached_property
from typing import NamedTuple

from numpy.typing import ArrayLike

from banditfw._core.compiled import part, reduction
from banditfw._core.types import Array
from banditfw._core.vectors import combine
from banditfw.simulation.stream import TabulatedLosses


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

    @cached_property
    def _mean(self) -> Array:
        return self._table.mean(axis=0)

    def _total_gradient(self, x: Array) -> Array:
        return self.horizon * (x - self._mean)


@part
class QuadraticRounds(NamedTuple):
    targets: Array

    def value(self, t: int, x: Array) -> float:
        return _squared_distance(x, self.targets[t]) / 2

    def derivative(self, t: int, x: Array, out: Array) -> None:
        combine(out, 1.0, x, -1.0, self.targets[t])


@reduction
def _squared_distance(x: Array, y: Array) -> float:
    total = 0.0
    for i in range(x.size):
        total += (x[i] - y[i]) ** 2
    return total
