"""A stream that a user writes as a class."""

from abc import abstractmethod

from banditfw._core.types import Array
from banditfw.sets.domain import Domain
from banditfw.simulation import stream
from banditfw.simulation.function import FunctionLosses


class Losses(stream.Losses):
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
    def value(self, t: int, x: Array) -> float:
        """Return the loss of round t, from 0. It must give the same answer each time."""

    def _on(self, domain: Domain) -> stream.Game:
        if not hasattr(self, "horizon"):
            raise TypeError(
                f"{type(self).__name__} needs an attribute horizon, its number of rounds"
            )
        stream.require_shape(self, getattr(self, "shape", domain.shape), domain)
        gradient = getattr(self, "gradient", None)
        return stream.game_of(
            FunctionLosses(self.value, horizon=self.horizon, gradient=gradient), domain
        )
