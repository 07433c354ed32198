"""The ask-and-tell conversation that all online learners share."""

from abc import abstractmethod
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.compiled import Kernel, arrays_in, is_numeric, refill, shared
from banditfw._core.randomness import make_stream
from banditfw._core.settings import Configured
from banditfw._core.tickets import Asker, Ledger, require_room
from banditfw._core.types import Array, Seed
from banditfw.feedback.gradient import Gradient
from banditfw.feedback.kind import Feedback
from banditfw.feedback.prober import Prober
from banditfw.feedback.two_point import TwoPoint
from banditfw.feedback.watch import make_watch, next_check
from banditfw.online.query import Query
from banditfw.online.region import Region, make_region
from banditfw.sets.domain import Domain, check_domain
from banditfw.sets.geometry import Geometry


class Rule(Protocol):
    """The numeric side of a learner. Rounds count from 1.

    With a Python oracle `update` runs uncompiled, so it leaves loops over coordinates to
    compiled helpers.
    """

    @property
    def x(self) -> Array: ...

    def probe_share(self, t: int) -> float:
        """Return the probe radius of round t, as a share of the inner radius."""

    def update(self, region: Region, t: int, anchor: Array, gradient: Array) -> None:
        """Learn from the gradient of round t, which was estimated at the anchor."""


class Learner(Configured, Asker[Query]):
    """Decides round after round, and plays only feasible points."""

    _default_feedback: ClassVar[type[Feedback]] = TwoPoint
    _horizon: int | None = None
    _repeats_points = False  # whether check tickets hold one point twice, to reveal noise

    def __init__(
        self,
        domain: Domain,
        feedback: Feedback | None,
        x0: ArrayLike | None,
        seed: Seed,
        **settings: Any,
    ) -> None:
        check_domain(domain)
        if feedback is None:
            feedback = self._default_feedback()
        checks.instance("feedback", feedback, Feedback, "a kind of feedback such as TwoPoint()")
        self._domain, self._feedback = domain, feedback
        self._settings = {"domain": domain, **settings, "feedback": feedback}
        self._takes_gradients = isinstance(feedback, Gradient)
        self._geometry = geometry = self._choose_geometry()

        shrink = self._shrink()
        start = shrink * geometry.chart.coordinates(domain._start(x0))
        estimator = feedback._estimator(geometry, centred=self._horizon is None)
        watch = make_watch(active=estimator.n_points > 1 and not feedback._noisy)
        self._prober = Prober(estimator, geometry, watch, make_stream(seed), shrink)
        self._region = make_region(self._choose_oracle(), geometry, shrink)
        self._rule = self._make_rule(start)

        self._compiled = is_numeric(self._region)
        self._ledger = Ledger(Query)
        self._rounds = 0
        self._gradient = np.zeros(start.size)
        self._probe = Kernel(Prober.ask, self._prober)
        self._read = Kernel(Prober.read, self._prober)
        self._update = Kernel(_update, self._rule, self._region)

    @property
    def x(self) -> Array:
        """The current decision, as a copy.

        Probes are centred on it only after it is drawn in by the probe radius. With wide probes,
        as for noisy feedback, their midpoint is the better estimate of an interior optimum.
        """
        return self._geometry.chart.point(self._rule.x).reshape(self._domain.shape)

    def ask(self) -> Query:
        """Open a ticket with the points to evaluate. Several tickets may be open at once.

        Raises:
            Finished: The horizon is used up.
            Waiting: The open tickets fill what is left of the horizon.
        """
        self._require_rounds(1)
        ticket_id, x, estimator = self._ledger.next_id, self._rule.x, self._prober.estimator
        share = self._rule.probe_share(self._rounds + 1)
        directions = np.empty((estimator.n_directions, x.size))
        anchor, points = np.empty(x.size), np.empty((estimator.n_points, x.size))
        self._probe(x, share, directions, anchor, points)
        if self._repeats_points and ticket_id == next_check(ticket_id):
            points[1:] = points[0]
        query = Query(ticket_id, self._domain.shape, points, anchor, directions, share)
        return self._ledger.issue(query)

    def tell(self, ticket: Query | int, value: ArrayLike) -> None:
        """Close a ticket with its readings, and learn from them.

        Args:
            ticket: An open ticket, or its id.
            value: The loss at each of its points; with `Gradient()`, the gradient at its point.

        Raises:
            ValueError: The ticket is not open, or a reading is not finite, or their number is
                wrong. Nothing has changed.
            TypeError: A reading is not a number. Nothing has changed.
        """
        query = self._ledger.find(ticket)
        readings = self._check_readings(value)
        is_check = query.id == next_check(query.id)
        repeated = is_check and self._repeats_points
        if repeated:
            checks.require_finite("value", readings)
        elif self._compiled:
            self._learn(query, readings)
        else:
            self._learn_or_undo(query, readings)
        self._rounds += 1
        self._ledger.close(query)
        if is_check:
            self._prober.watch.check(readings if repeated else None)

    def discard(self, ticket: Query | int) -> None:
        """Give up an open ticket. It uses up no horizon."""
        self._ledger.close(self._ledger.find(ticket))

    def _learn(self, query: Query, readings: Array) -> None:
        if not self._read(query._share, query._directions, readings, self._gradient):
            checks.require_finite("value", readings)
            raise ValueError("the readings are so large that their gradient overflows")
        self._update(self._rounds + 1, query._anchor, self._gradient)

    def _learn_or_undo(self, query: Query, readings: Array) -> None:
        """An oracle in Python can fail halfway through an update."""
        before = {name: array.copy() for name, array in self._memory.items()}
        try:
            self._learn(query, readings)
        except BaseException:
            refill(self._memory, before)
            raise

    @property
    def _memory(self) -> dict[str, Any]:
        """The arrays that change from round to round."""
        prober = self._prober
        level = {"level": prober.estimator.level} if hasattr(prober.estimator, "level") else {}
        return (
            arrays_in(self._rule)
            | level
            | {"watch": prober.watch.tally, "random": prober.stream.counter}
        )

    def _snapshot(self) -> dict[str, Any]:
        return {
            "landmarks": self._domain._landmarks(),
            "memory": self._memory,
            "rounds": self._rounds,
            "tickets": self._ledger.snapshot(),
        }

    def _resume(self, state: dict[str, Any]) -> None:
        self._domain._require_landmarks(state["landmarks"])
        refill(self._memory, state["memory"])
        self._rounds = state["rounds"]
        self._ledger.resume(state["tickets"])

    def _count_rounds(self, played: int) -> None:
        """Account for rounds that were played without tickets."""
        self._rounds += played
        self._ledger.next_id += played

    @abstractmethod
    def _make_rule(self, start: Array) -> Rule: ...

    def _choose_geometry(self) -> Geometry:
        return self._domain._euclidean

    def _choose_oracle(self) -> Any:
        return self._domain._oracle

    def _shrink(self) -> float:
        """Return the factor by which the set is scaled to hold the decision."""
        return 1.0

    def _require_rounds(self, wanted: int) -> None:
        if self._horizon is not None:
            require_room(self._horizon, self._rounds, len(self._ledger.open), wanted)

    def _check_readings(self, value: ArrayLike) -> Array:
        readings = checks.numbers("value", value)
        shape, n_points = self._domain.shape, self._prober.estimator.n_points
        if self._takes_gradients:
            if readings.shape not in (shape, (1, *shape)):
                raise ValueError(f"the gradient must have shape {shape}, not {readings.shape}")
        elif readings.size != n_points or (readings.ndim > 1 and len(readings) != n_points):
            raise ValueError(
                f"the ticket has {n_points} points, so value must have that length, "
                f"not shape {readings.shape}"
            )
        return readings.ravel()


@shared
def _update(rule: Rule, region: Region, t: int, anchor: Array, gradient: Array) -> None:
    rule.update(region, t, anchor, gradient)
