"""The rounds of a learner that estimates gradients: probe, read, update."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.alignment import Axis, matched
from banditfw._core.jit.marks import Kernel, arrays_in, is_numeric, refill, shared
from banditfw._core.tickets import Ledger, require_room
from banditfw._core.types import Array, Shape
from banditfw.online.centred_set import CentredSet
from banditfw.online.feedback.monitor import is_check
from banditfw.online.feedback.prober import Prober
from banditfw.online.query import Query, check_values


class Rule(Protocol):
    """The numeric side of a learner. Rounds count from 1.

    With a Python oracle `update` runs uncompiled, so it leaves loops over coordinates to
    compiled helpers.
    """

    @property
    def x(self) -> Array: ...

    def probe_share(self, t: int) -> float:
        """Return the probe radius of round t, as a share of the inner radius."""

    def update(self, region: CentredSet, t: int, anchor: Array, gradient: Array) -> None:
        """Learn from the gradient of round t, which was estimated at the anchor."""


class Terms(NamedTuple):
    shape: Shape
    labels: Axis
    takes_gradients: bool
    horizon: int | None
    repeats_points: bool  # whether check tickets hold one point twice, to reveal noise


class Player:
    """Holds a learner's parts and tickets. `simulate` runs the same parts in one loop."""

    def __init__(self, rule: Rule, region: CentredSet, prober: Prober, terms: Terms) -> None:
        self.rule, self.region, self.prober, self.terms = rule, region, prober, terms
        self.ledger = Ledger(Query)
        self.rounds = 0
        # For each open ticket: the probe radius, and the anchor with the directions below it.
        self._probes: dict[int, tuple[float, Array]] = {}
        size, estimator = prober.geometry.chart.center.size, prober.estimator
        self._points_shape = estimator.n_points, size
        self._frame_shape = 1 + estimator.n_directions, size
        self._gradient = np.zeros(size)
        self._probe = Kernel(_probe, prober)
        self._read = Kernel(_read, prober, self._gradient)
        self._update = Kernel(_update, rule, region, self._gradient)
        self._can_fail_halfway = not is_numeric(region)

    @property
    def decision(self) -> Array:
        return self.prober.geometry.chart.point(self.rule.x).reshape(self.terms.shape)

    def ask(self) -> Query:
        self.require_rounds(1)
        ticket_id, share = self.ledger.next_id, self.rule.probe_share(self.rounds + 1)
        frame, points = np.empty(self._frame_shape), np.empty(self._points_shape)
        self._probe.call(self.rule.x, share, frame, points)
        if self.terms.repeats_points and is_check(ticket_id):
            points[1:] = points[0]
        self._probes[ticket_id] = share, frame
        return self.ledger.issue(Query(ticket_id, points, self.terms.shape))

    def tell(self, ticket: Query | int, value: ArrayLike) -> None:
        ticket_id = self.ledger.find(ticket).id
        readings, checking = self._readings(value), is_check(ticket_id)
        repeated = checking and self.terms.repeats_points
        if repeated:
            checks.require_finite("value", readings)
        elif self._can_fail_halfway:
            self._learn_or_undo(ticket_id, readings)
        else:
            self._learn(ticket_id, readings)
        self.rounds += 1
        del self.ledger.open[ticket_id], self._probes[ticket_id]
        if checking:
            self.prober.monitor.check(readings if repeated else None)

    def discard(self, ticket: Query | int) -> None:
        ticket_id = self.ledger.find(ticket).id
        del self.ledger.open[ticket_id], self._probes[ticket_id]

    def require_rounds(self, wanted: int) -> None:
        if self.terms.horizon is not None:
            require_room(self.terms.horizon, self.rounds, len(self.ledger.open), wanted)

    def count_rounds(self, played: int) -> None:
        """Account for rounds that were played without tickets."""
        self.rounds += played
        self.ledger.next_id += played

    def snapshot(self) -> dict[str, Any]:
        tickets = []
        for id, query in self.ledger.open.items():
            (share, frame), points = self._probes[id], query.points.reshape(self._points_shape)
            tickets.append([id, self.terms.shape, points, frame[0], frame[1:], share])
        ledger = {"next_id": self.ledger.next_id, "open": tickets}
        return {"memory": self._memory(), "rounds": self.rounds, "tickets": ledger}

    def resume(self, state: dict[str, Any]) -> None:
        refill(self._memory(), state["memory"])
        self.rounds = state["rounds"]
        for id, shape, points, anchor, directions, share in state["tickets"]["open"]:
            self.ledger.issue(Query(id, points, shape))
            self._probes[id] = share, np.vstack([anchor, directions])
        self.ledger.next_id = state["tickets"]["next_id"]

    def _learn(self, ticket_id: int, readings: Array) -> None:
        share, frame = self._probes[ticket_id]
        if not self._read.call(share, frame, readings):
            checks.require_finite("value", readings)
            raise ValueError("the readings are so large that their gradient overflows")
        self._update.call(self.rounds + 1, frame)

    def _learn_or_undo(self, ticket_id: int, readings: Array) -> None:
        """An oracle in Python can fail halfway through an update."""
        before = {name: array.copy() for name, array in self._memory().items()}
        try:
            self._learn(ticket_id, readings)
        except BaseException:
            refill(self._memory(), before)
            raise

    def _memory(self) -> dict[str, Any]:
        """Return the arrays that change from round to round."""
        prober = self.prober
        level = {"level": prober.estimator.level} if hasattr(prober.estimator, "level") else {}
        tallies = {"monitor": prober.monitor.tally, "random": prober.stream.counter}
        return arrays_in(self.rule) | level | tallies

    def _readings(self, value: ArrayLike) -> Array:
        if not self.terms.takes_gradients:
            return check_values(value, self._points_shape[0])
        if self.terms.labels:
            value = matched("the gradient", value, self.terms.labels, "the set")
        gradient, shape = checks.numbers("value", value), self.terms.shape
        if gradient.shape not in (shape, (1, *shape)):
            raise ValueError(f"the gradient must have shape {shape}, not {gradient.shape}")
        return gradient.ravel()


@shared
def _probe(prober: Prober, x: Array, share: float, frame: Array, points: Array) -> None:
    prober.ask(x, share, frame[1:], frame[0], points)


@shared
def _read(prober: Prober, gradient: Array, share: float, frame: Array, readings: Array) -> bool:
    return prober.read(share, frame[1:], readings, gradient)


@shared
def _update(rule: Rule, region: CentredSet, gradient: Array, t: int, frame: Array) -> None:
    rule.update(region, t, frame[0], gradient)
