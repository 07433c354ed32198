"""What every stream of losses offers."""

from abc import ABC, abstractmethod
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.compiled import Kernel, shared
from banditfw._core.types import Array, FlatMap, Shape
from banditfw.sets.domain import Domain


class Rounds(Protocol):
    """The numeric side of a stream, on flat points. Rounds count from 0."""

    def value(self, t: int, x: Array) -> float: ...
    def derivative(self, t: int, x: Array, out: Array) -> None: ...


class Losses(ABC):
    """A loss function for each round, fixed in advance."""

    horizon: int
    """The number of rounds."""

    @abstractmethod
    def _on(self, domain: Domain) -> "Game":
        """Bind the stream to a set, or say why they do not fit."""


class Game:
    """A stream on flat points, for callers in Python.

    `total_gradient` is the gradient of the sum of all rounds, or None if it is not known.
    """

    def __init__(self, rounds: Rounds, horizon: int, total_gradient: FlatMap | None) -> None:
        self.rounds, self.horizon, self.total_gradient = rounds, horizon, total_gradient
        self.value = Kernel(_value, rounds)
        self._derivative = Kernel(_derivative, rounds)

    def gradient(self, t: int, x: Array) -> Array:
        out = np.empty(x.size)
        self._derivative(t, x, out)
        return out

    def values(self, x: Array) -> Array:
        """Return the loss of one point in every round."""
        out = np.empty(self.horizon)
        Kernel(_values, self.rounds)(x, out)
        return out


class TabulatedLosses(Losses):
    """A stream with one row of numbers for each round, in the shape of a point."""

    def __init__(self, name: str, table: ArrayLike) -> None:
        array = checks.finite_array(name, table)
        if array.ndim < 2 or array.size == 0:
            raise ValueError(
                f"{name} must have a row for each round, in the shape of a point, "
                f"but has shape {array.shape}"
            )
        self.horizon = len(array)
        self._shape: Shape = array.shape[1:]
        self._table = array.reshape(self.horizon, -1)

    @abstractmethod
    def _rounds(self) -> Rounds: ...

    @abstractmethod
    def _total_gradient(self, x: Array) -> Array: ...

    def _on(self, domain: Domain) -> Game:
        if domain.shape != self._shape:
            raise ValueError(
                f"the {type(self).__name__} are for points of shape {self._shape}, "
                f"but the {type(domain).__name__} has shape {domain.shape}"
            )
        return Game(self._rounds(), self.horizon, self._total_gradient)


def check_losses(losses: Any) -> None:
    checks.instance("losses", losses, Losses, "a stream such as LinearLosses(coefficients)")


@shared
def _value(rounds: Rounds, t: int, x: Array) -> float:
    return rounds.value(t, x)


@shared
def _derivative(rounds: Rounds, t: int, x: Array, out: Array) -> None:
    rounds.derivative(t, x, out)


@shared
def _values(rounds: Rounds, x: Array, out: Array) -> None:
    for t in range(out.size):
        out[t] = rounds.value(t, x)
