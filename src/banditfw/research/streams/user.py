"""Streams that a user writes, as a function or as a class."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.factors import Matrix, read_matrix
from banditfw._core.low_rank import LowRank
from banditfw._core.types import Array, FlatMap, Shape
from banditfw.research.streams.stream import (
    BoundStream,
    FactoredStream,
    Stream,
    require_shape,
)
from banditfw.sets.domain import ConvexSet

_NO_GRADIENT = "Gradient() feedback needs FunctionLosses with gradient="


class FunctionLosses(Stream):
    """Any losses, as a Python function of the round and the point.

    On a factored set the point is a `LowRank`, and a gradient may be sparse or a `LowRank` too.

    Args:
        value: `value(t, x)` is the loss of round t, from 0 to `horizon - 1`. Finding the regret
            calls it again for each round, so it must give the same answer each time.
        horizon: The number of rounds.
        gradient: `gradient(t, x)`, in the shape of x. `Gradient()` feedback needs it, and it
            makes the regret certified and far quicker to find.

    Examples:
        >>> losses = bfw.FunctionLosses(lambda t, x: abs(x[0] - 0.25), horizon=200)
        >>> learner = bfw.AdaptiveFrankWolfe(bfw.Box([0], [1]), seed=0)
        >>> bfw.simulate(learner, losses).losses.shape
        (200,)
    """

    def __init__(
        self,
        value: Callable[[int, Any], float],
        *,
        horizon: int,
        gradient: Callable[[int, Any], Any] | None = None,
    ) -> None:
        checks.function("value", value)
        if gradient is not None:
            checks.function("gradient", gradient)
        self.horizon = checks.count("horizon", horizon)
        self._value, self._gradient = value, gradient

    def _on(self, domain: ConvexSet) -> BoundStream:
        rounds = FunctionRounds(self._value, self._gradient, domain.shape)
        return BoundStream(
            rounds, self.horizon, None if self._gradient is None else rounds.total_gradient
        )

    def _on_factors(self, domain: ConvexSet) -> FactoredStream:
        def value(t: int, x: LowRank) -> float:
            return checks.real("the loss", self._value(t, x))

        def gradient(t: int, x: LowRank) -> Matrix:
            if self._gradient is None:
                raise ValueError(_NO_GRADIENT)
            return read_matrix("the gradient", self._gradient(t, x), domain.shape)

        return FactoredStream(self.horizon, value, gradient, self._gradient is not None)


@dataclass(frozen=True)
class FunctionRounds:
    loss: Callable[[int, Array], float]
    gradient: Callable[[int, Array], ArrayLike] | None
    shape: Shape

    def value(self, t: int, x: Array) -> float:
        return checks.real("the loss", self.loss(t, x.reshape(self.shape).copy()))

    def derivative(self, t: int, x: Array, out: Array) -> None:
        if self.gradient is None:
            raise ValueError(_NO_GRADIENT)
        answer = self.gradient(t, x.reshape(self.shape).copy())
        out[:] = checks.numbers("the gradient", answer, self.shape).ravel()

    def total_gradient(self, first: int, stop: int) -> FlatMap:
        return partial(self._sum_gradients, range(first, stop))

    def _sum_gradients(self, rounds: range, x: Array) -> Array:
        total, term = np.zeros(x.size), np.empty(x.size)
        for t in rounds:
            self.derivative(t, x, term)
            total += term
        return total


class Losses(Stream):
    """Subclass it, set `horizon` and write `value`.

    A method `gradient(t, x)` allows `Gradient()` feedback, and makes the regret certified and far
    quicker to find. An attribute `shape` has the stream refuse sets of another shape.

    Examples:
        >>> class Drift(bfw.extend.Losses):
        ...     horizon = 100
        ...     def value(self, t, x):
        ...         return (x[0] - t / 99) ** 2
        >>> bfw.simulate(bfw.AdaptiveFrankWolfe(bfw.Box([0], [1])), Drift()).best_point.round(4)
        array([0.5])
    """

    @abstractmethod
    def value(self, t: int, x: Any) -> float:
        """Return the loss of round t, from 0. It must give the same answer each time."""

    def _on(self, domain: ConvexSet) -> BoundStream:
        return self._as_functions(domain)._on(domain)

    def _on_factors(self, domain: ConvexSet) -> FactoredStream:
        return self._as_functions(domain)._on_factors(domain)

    def _as_functions(self, domain: ConvexSet) -> FunctionLosses:
        if not hasattr(self, "horizon"):
            raise TypeError(
                f"{type(self).__name__} needs an attribute horizon, its number of rounds"
            )
        require_shape(self, getattr(self, "shape", domain.shape), domain)
        gradient = getattr(self, "gradient", None)
        return FunctionLosses(self.value, horizon=self.horizon, gradient=gradient)
