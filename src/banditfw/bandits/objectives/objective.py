"""What every objective offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, Protocol

from banditfw._core.settings import Configured
from banditfw._core.types import Array
from banditfw.bandits.evidence import Evidence
from banditfw.sets.simplex import Simplex
from banditfw.solvers.blended_pairwise import BlendedPairwise


class GradientBounds(Protocol):
    """The numeric side of an objective: a compiled part, or any Python object."""

    def score(self, evidence: Evidence, out: Array) -> None:
        """Write a lower confidence bound on each partial derivative, or anything in their order."""


class Truth(NamedTuple):
    means: Array
    sds: Array


class Objective(Configured, ABC):
    """A loss L(p) of the proportions p of draws, with parameters that the draws reveal."""

    _n_arms: int
    _bounds: GradientBounds
    _values_needed = 1  # from each arm, before it can be scored
    _has_own_units = False  # whether its bounds already scale the confidence width

    @abstractmethod
    def _loss(self, truth: Truth, p: Array) -> Array:
        """Return L for each row of p."""

    @abstractmethod
    def _optimum(self, truth: Truth) -> Array: ...

    def _goal(self) -> "ObjectiveView":
        needs = self._values_needed, self._has_own_units
        return ObjectiveView(self._n_arms, self._bounds, *needs, self._loss, self._optimum)


class SmoothObjective(Objective):
    """An objective whose optimum has no closed form."""

    @abstractmethod
    def _gradient(self, truth: Truth, p: Array) -> Array: ...

    def _optimum(self, truth: Truth) -> Array:
        simplex = Simplex(self._n_arms)
        solver = BlendedPairwise(lambda p: self._gradient(truth, p), simplex.lmo, simplex.center)
        solver.solve(1e-12, 5000)
        return solver.x


class ObjectiveView(NamedTuple):
    """What an allocator knows of an objective."""

    n_arms: int
    bounds: GradientBounds
    values_needed: int
    has_own_units: bool
    loss: Callable[[Truth, Array], Array]
    optimum: Callable[[Truth], Array]


def goal_of(objective: Objective) -> ObjectiveView:
    return objective._goal()  # noqa: SLF001, kept off the public classes
