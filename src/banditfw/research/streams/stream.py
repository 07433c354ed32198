"""What every stream of losses offers."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.alignment import Axis, labels_of, reordering
from banditfw._core.factors import Matrix
from banditfw._core.jit.marks import Kernel, is_numeric
from banditfw._core.low_rank import LowRank
from banditfw._core.types import Array, FlatMap, Shape
from banditfw.sets.domain import ConvexSet


class Rounds(Protocol):
    """The numeric side of a stream, on flat points. Rounds count from 0."""

    def value(self, t: int, x: Array) -> float: ...
    def derivative(self, t: int, x: Array, out: Array) -> None: ...


class Stream(ABC):
    """A loss function for each round, fixed in advance."""

    horizon: int
    """The number of rounds."""

    @abstractmethod
    def _on(self, domain: ConvexSet) -> "BoundStream":
        """Bind the stream to a set, or say why they do not fit."""

    def _on_factors(self, domain: ConvexSet) -> "FactoredStream":
        """Bind it to a factored set. A stream that holds dense matrices may as well form one."""
        stream = self._on(domain)
        return FactoredStream(
            self.horizon,
            lambda t, x: stream.value(t, np.asarray(x).ravel()),
            lambda t, x: stream.gradient(t, np.asarray(x).ravel()).reshape(domain.shape),
        )

    def _natural_shape(self) -> Shape:
        if not hasattr(self, "shape"):
            raise ValueError(f"{type(self).__name__} has no shape, so pass the domain too")
        return checks.dimensions(self.shape)


class BoundStream:
    """A stream that is bound to a set, on flat points, for callers in Python.

    `total_gradient(first, stop)` gives the gradient of the sum of those rounds, if it is known.
    """

    def __init__(
        self, rounds: Rounds, horizon: int, total_gradient: Callable[[int, int], FlatMap] | None
    ) -> None:
        self.rounds, self.horizon, self.total_gradient = rounds, horizon, total_gradient
        self.is_smooth = is_numeric(rounds)  # the built-in streams are, and a user's may not be
        self.factored: FactoredStream | None = None  # the same losses, if they are quicker so
        self.value = Kernel(_value, rounds)
        self._derivative, self._values = Kernel(_derivative, rounds), Kernel(_values, rounds)

    def gradient(self, t: int, x: Array) -> Array:
        out = np.empty(x.size)
        self._derivative(t, x, out)
        return out

    def values(self, x: Array, first: int, stop: int) -> Array:
        """Return the loss of one point in each of these rounds."""
        out = np.empty(stop - first)
        self._values(x, first, out)
        return out


class FactoredStream(NamedTuple):
    """A stream on `LowRank` points. A gradient may be sparse, dense or a `LowRank`."""

    horizon: int
    value: Callable[[int, LowRank], float]
    gradient: Callable[[int, LowRank], Matrix]
    has_gradient: bool = True

    def values(self, x: LowRank, first: int, stop: int) -> Array:
        return np.array([self.value(t, x) for t in range(first, stop)])


class TabulatedLosses(Stream):
    """A stream with one row of numbers for each round, in the shape of a point."""

    def __init__(self, name: str, table: ArrayLike, labels: Axis = None) -> None:
        self._labels = labels or labels_of(table, axis="columns")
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
    def _total_gradient(self, first: int, stop: int) -> FlatMap: ...

    def _on(self, domain: ConvexSet) -> BoundStream:
        require_shape(self, self._shape, domain)
        order = reordering("the stream", self._labels, domain._labels, "the set")
        if order is None:
            return BoundStream(self._rounds(), self.horizon, self._total_gradient)
        ordered = copy.copy(self)
        vars(ordered).update(_table=self._table[:, order].copy(), _labels=None)
        return ordered._on(domain)

    def _natural_shape(self) -> Shape:
        return self._shape


def checked_stream(losses: Any) -> Stream:
    checks.instance("losses", losses, Stream, "a stream such as LinearLosses(coefficients)")
    return losses


def bind_stream(losses: Stream, domain: ConvexSet) -> BoundStream | FactoredStream:
    """Bind a stream to a set, for points in the set's own form."""
    return losses._on_factors(domain) if domain._factored else losses._on(domain)


def require_shape(losses: Stream, shape: Any, domain: ConvexSet) -> None:
    if checks.dimensions(shape) != domain.shape:
        raise ValueError(
            f"the {type(losses).__name__} are for points of shape {shape}, "
            f"but the {type(domain).__name__} has shape {domain.shape}"
        )


def _value(rounds: Rounds, t: int, x: Array) -> float:
    return rounds.value(t, x)


def _derivative(rounds: Rounds, t: int, x: Array, out: Array) -> None:
    rounds.derivative(t, x, out)


def _values(rounds: Rounds, x: Array, first: int, out: Array) -> None:
    for i in range(out.size):
        out[i] = rounds.value(first + i, x)
