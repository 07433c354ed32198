"""A learner whose update rule is a user's NumPy."""

from abc import abstractmethod
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.low_rank import LowRank
from banditfw._core.types import Array, Seed
from banditfw._core.vectors import norm
from banditfw.online.factored.player import FactoredRule
from banditfw.online.feedback.kinds import Feedback
from banditfw.online.feedback.prober import ProbeSchedule, make_schedule
from banditfw.online.learner import OnlineLearner
from banditfw.online.player import Query, Rule, check_values
from banditfw.sets.domain import ConvexSet
from banditfw.sets.factored.base import FactoredSet


class _Decision:
    """Unlike a property, it gives way to a rule that keeps an `x` of its own."""

    def __get__(self, instance: Any, owner: type) -> Any:
        return self if instance is None else instance._player.decision


class Learner(OnlineLearner):
    """Subclass it, and write `start` and `update`. Tickets, probes and estimates are done for you.

    A decision outside `self.domain` is refused, so it is never played. For constants of your own,
    add an `__init__` that passes the other arguments on. On a factored set, decisions are
    `LowRank`, and a gradient comes in the form in which it was told.

    To see the losses, write `observe_values` too. To probe where you like, write `choose_probes`.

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

    _can_factor = True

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
    def start(self, x0: Any) -> Any:
        """Set up your state, and return the first decision. It is called on first use."""

    @abstractmethod
    def update(self, gradient: Any) -> Any:
        """Take a gradient or its estimate, in the shape of a point; return the next decision."""

    def choose_probes(self) -> Any:
        """Return a list of feasible points for the next ticket, or None for the feedback's own.

        No gradient is estimated from points of your own, so `update` gets None unless
        `observe_values` returns one. With `Gradient()` and several points, `tell` takes a gradient
        for each, and `update` gets them in that order along the first axis.
        """
        return None

    def observe_values(self, points: Any, values: Array) -> Any:
        """See a ticket's points and their losses, just before `update`.

        Return a gradient for `update` to get in place of the library's estimate, or else None.
        """
        return None

    def ask(self) -> Query:
        """Open a ticket with the points to evaluate. Several tickets may be open at once."""
        self._user_rule.begin()
        chosen = self.choose_probes()
        return self._player.ask(None if chosen is None else self._checked_probes(chosen))

    def tell(self, ticket: Query | int, value: Any) -> None:
        """Close a ticket with its readings, and call `update`."""
        query = self._ledger.find(ticket)
        if not self._feedback._gradients:
            self._user_rule.told = query.points, check_values(value, len(query)).copy()
        super().tell(query, value)

    def _checked_probes(self, chosen: Any) -> Any:
        name = f"each point in the list from {type(self).__name__}.choose_probes"
        points = [self._user_rule.checked(name, point) for point in chosen]
        if not points:
            raise ValueError("choose_probes must return one or more points, not 0")
        return points if self.domain._factored else np.array(points)

    def _make_rule(self, start: Any) -> Rule:
        self._user_rule = UserRule(self, self.domain, start, make_schedule(self._feedback))
        return self._user_rule

    def _make_factored_rule(self, region: FactoredSet, start: LowRank) -> FactoredRule:
        return cast(FactoredRule, self._make_rule(start))


class UserRule:
    """Translates between a user's points and a player's, which are flat and centred if dense."""

    def __init__(self, owner: Learner, domain: ConvexSet, x0: Any, schedule: ProbeSchedule) -> None:
        self._owner, self.domain, self._schedule = owner, domain, schedule
        self._x, self._started = x0, False
        self._gradient_sum = np.zeros(0 if domain._factored else x0.size)
        self._root_sum_squares = 0.0
        self.told: tuple[Any, Array] | None = None  # the points and the values that are being told

    @property
    def x(self) -> Any:
        self.begin()
        return self._x

    def begin(self) -> None:
        """Call `start` on first use, and not before: a subclass's __init__ may still be running."""
        if self._started:
            return
        domain, self._started = self.domain, True
        x0 = (
            self._x
            if domain._factored
            else domain._euclidean.chart.point(self._x).reshape(domain.shape)
        )
        try:
            self._decide("start", self._owner.start(x0))
        except BaseException:
            self._started = False
            raise

    def probe_share(self, t: int) -> float:
        return self._schedule.share_at(t, self._gradient_sum, self._root_sum_squares)

    def update(self, region: Any, t: int, anchor: Any, gradient: Any) -> None:
        is_flat = gradient is not None and not self.domain._factored
        given = None if self.told is None else self._owner.observe_values(*self.told)
        if given is None:
            shape = (*gradient.shape[:-1], *self.domain.shape) if is_flat else None
            given = gradient.reshape(shape).copy() if is_flat else gradient
        self._decide("update", self._owner.update(given))
        if is_flat and self._schedule.noisy:
            self._gradient_sum += gradient
            self._root_sum_squares = np.hypot(self._root_sum_squares, norm(gradient))

    def checked(self, name: str, given: Any) -> Any:
        domain = self.domain
        point: Any
        if domain._factored:
            point = domain._factored.read(name, given)
        else:
            point = checks.finite_array(name, given, domain.shape)
        domain._require_inside(name, point, quickly=True)
        return point

    def _decide(self, method: str, decision: Any) -> None:
        domain = self.domain
        point = self.checked(f"the decision from {type(self._owner).__name__}.{method}", decision)
        self._x = point if domain._factored else domain._euclidean.chart.coordinates(point.ravel())
