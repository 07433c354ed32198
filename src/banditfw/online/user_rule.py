"""A learner whose update rule is a user's NumPy."""

from abc import abstractmethod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.types import Array, Seed
from banditfw._core.vectors import norm
from banditfw.online.centred_set import CentredSet
from banditfw.online.feedback.kind import Feedback
from banditfw.online.feedback.prober import ProbeSchedule, make_schedule
from banditfw.online.learner import OnlineLearner, player_of
from banditfw.online.player import Rule
from banditfw.sets.domain import ConvexSet
from banditfw.sets.view import SetView


class _Decision:
    """Unlike a property, it gives way to a rule that keeps an `x` of its own."""

    def __get__(self, instance: Any, owner: type) -> Any:
        return self if instance is None else player_of(instance).decision


class Learner(OnlineLearner):
    """Subclass it, and write `start` and `update`. Tickets, probes and estimates are done for you.

    A decision outside `self.domain` is refused, so it is never played. For constants of your own,
    add an `__init__` that passes the other arguments on.

    Args:
        domain: The feasible set.
        feedback: `TwoPoint()` by default. Probes narrow as those of `AdaptiveFrankWolfe` do.
        x0: What `start` gets; by default the centre.
        seed: The seed of the probes, and of `self.rng`.

    Examples:
        >>> class FollowTheLeader(bfw.extend.Learner):
        ...     def start(self, x0):
        ...         self.total = np.zeros(x0.shape)
        ...         return x0
        ...     def update(self, gradient):
        ...         self.total += gradient
        ...         return self.domain.lmo(self.total)
        >>> rule = FollowTheLeader(bfw.Simplex(2), feedback=bfw.Gradient())
        >>> bfw.simulate(rule, bfw.LinearLosses([[1, 0]] * 9)).regret
        0.5
    """

    x = _Decision()
    """The current decision, unless your rule sets `self.x`."""
    rng: np.random.Generator
    """For a rule that needs random numbers."""

    def __init__(
        self,
        domain: ConvexSet,
        *,
        feedback: Feedback | None = None,
        x0: ArrayLike | None = None,
        seed: Seed = None,
    ) -> None:
        self.rng = np.random.default_rng(seed)
        super().__init__(domain, feedback, x0, self.rng)

    @abstractmethod
    def start(self, x0: Array) -> ArrayLike:
        """Set up your state, and return the first decision. It is called on first use."""

    @abstractmethod
    def update(self, gradient: Array) -> ArrayLike:
        """Take a gradient or its estimate, in the shape of a point; return the next decision."""

    def _make_rule(self, start: Array) -> Rule:
        return UserRule(self, self._set, start, make_schedule(self._probing))


class UserRule:
    def __init__(self, owner: Learner, view: SetView, x0: Array, schedule: ProbeSchedule) -> None:
        self._owner, self._set, self._schedule = owner, view, schedule
        self._x, self._started = x0, False
        self._gradient_sum, self._root_sum_squares = np.zeros(x0.size), 0.0

    @property
    def x(self) -> Array:
        if not self._started:  # not before, since a subclass's __init__ may still be running
            x0 = self._set.euclidean.chart.point(self._x).reshape(self._set.domain.shape)
            self._started = True
            try:
                self._x = self._checked("start", self._owner.start(x0))
            except BaseException:
                self._started = False
                raise
        return self._x

    def probe_share(self, t: int) -> float:
        return self._schedule.share_at(t, self._gradient_sum, self._root_sum_squares)

    def update(self, region: CentredSet, t: int, anchor: Array, gradient: Array) -> None:
        shaped = gradient.reshape(self._set.domain.shape).copy()
        self._x = self._checked("update", self._owner.update(shaped))
        self._gradient_sum += gradient
        self._root_sum_squares = np.hypot(self._root_sum_squares, norm(gradient))

    def _checked(self, method: str, decision: ArrayLike) -> Array:
        name = f"the decision from {type(self._owner).__name__}.{method}"
        point = checks.finite_array(name, decision, self._set.domain.shape)
        self._set.require_inside(name, point)
        return self._set.euclidean.chart.coordinates(point.ravel())
