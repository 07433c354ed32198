"""The rounds of a learner that estimates gradients: its tickets, and probe, read, update."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.alignment import Axis, matched
from banditfw._core.jit.marks import Kernel, arrays_in, is_numeric, refill
from banditfw._core.low_rank import have_same_factors
from banditfw._core.tickets import Ledger, require_room
from banditfw._core.types import Array, Shape
from banditfw.online.centred_set import CentredSet
from banditfw.online.feedback.guards import is_check
from banditfw.online.feedback.prober import Prober

_ESTIMATORS_STATE = "level", "recent", "remembered", "signs", "fit"


class Query:
    """The points at which a learner wants this round's loss. It comes from `ask`.

    Examples:
        >>> query = bfw.AdaptiveFrankWolfe(bfw.Simplex(3)).ask()
        >>> query.id, query.points.shape
        (1, (2, 3))
    """

    __slots__ = ("_id", "_points")

    def __init__(self, id: int, points: Any, shape: Shape) -> None:
        self._id = id
        self._points = (
            points if len(shape) == 1 or isinstance(points, list) else points.reshape(-1, *shape)
        )

    @property
    def id(self) -> int:
        """The ticket's number, which `tell` and `discard` take in its place."""
        return self._id

    @property
    def points(self) -> Any:
        """The feasible points, along the first axis; on a factored set, a list of `LowRank`.

        Each access gives a copy to keep or change.
        """
        return self._points.copy()

    def __len__(self) -> int:
        return len(self._points)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Query):
            return NotImplemented
        mine, theirs = self._points, other.points
        if self._id != other.id or len(mine) != len(theirs) or type(mine) is not type(theirs):
            return False
        if isinstance(mine, list):
            return all(map(have_same_factors, mine, theirs))
        return np.array_equal(mine, theirs)

    def __hash__(self) -> int:
        return hash(self._id)

    def __repr__(self) -> str:
        return f"Query(id={self._id}, points={self._points!r})"


def check_values(value: ArrayLike, n_points: int) -> Array:
    """Return one reading for each point of a ticket."""
    shape = getattr(value, "shape", ())
    if len(shape) == 2 and min(shape) > 1:  # it may be too large to form
        raise ValueError(
            f"value must hold a loss for each of the ticket's points, not have shape {shape}: "
            "to tell a gradient, pass feedback=Gradient()"
        )
    readings = checks.numbers("value", value)
    if readings.size != n_points or (readings.ndim > 1 and len(readings) != n_points):
        raise ValueError(
            f"the ticket has {n_points} points, so value must have that length, "
            f"not shape {readings.shape}"
        )
    return readings.ravel()


class Terms(NamedTuple):
    shape: Shape
    labels: Axis
    takes_gradients: bool
    horizon: int | None
    repeats_points: bool  # whether check tickets hold one point twice, to reveal noise


class Player(ABC):
    """Holds a learner's parts and tickets. Its subclasses know how points are stored."""

    def __init__(self, rule: Any, region: Any, prober: Prober, terms: Terms) -> None:
        self.rule, self.region, self.prober, self.terms = rule, region, prober, terms
        self.ledger = Ledger(Query)
        self.rounds = 0
        # For each open ticket: the probe radius, and the anchor and directions of its points.
        self._probes: dict[int, tuple[float, Any]] = {}

    @property
    @abstractmethod
    def decision(self) -> Any: ...

    @property
    @abstractmethod
    def oracle_calls(self) -> int: ...

    def ask(self, chosen: Any = None) -> Query:
        """Open a ticket. Points that a user's rule has chosen take the place of the probes."""
        self.require_rounds(1)
        ticket_id, t = self.ledger.next_id, self.rounds + 1
        share = self.prober.monitor.widened(self.rule.probe_share(t), t)
        frame, points = self._probe(share)
        if chosen is not None:
            points, frame = chosen, self._anchors(chosen) if self.terms.takes_gradients else None
        elif self.terms.repeats_points and is_check(ticket_id):
            points[1:] = [points[0]] * (len(points) - 1)
        self._probes[ticket_id] = share, frame
        return self.ledger.issue(Query(ticket_id, points, self.terms.shape))

    def tell(self, ticket: Query | int, value: Any) -> None:
        query = self.ledger.find(ticket)
        ticket_id, terms = query.id, self.terms
        (share, frame), checking = self._probes[ticket_id], is_check(ticket_id)
        repeated = checking and terms.repeats_points
        has_several = terms.takes_gradients and len(query) > 1
        if has_several:
            readings: Any = [self._gradient_from(x) for x in _one_for_each(value, len(query))]
        elif terms.takes_gradients:
            readings = self._gradient_from(value)
        else:
            readings = check_values(value, len(query))
        if repeated or frame is None:
            checks.require_finite("value", readings)
        if frame is None:
            self.rule.update(self.region, self.rounds + 1, None, None)
            self.prober.certificate.forfeit()
        elif repeated:
            self.prober.certificate.skip()
        elif has_several:
            self._learn_several(frame, readings)
        else:
            self._learn(share, frame, readings, self.ledger.next_id - 1 - ticket_id)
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

    def snapshot(self) -> dict[str, Any]:
        tickets = []
        for id, query in self.ledger.open.items():
            share, frame = self._probes[id]
            tickets.append([id, self.terms.shape, query.points, frame[0], frame[1:], share])
        ledger = {"next_id": self.ledger.next_id, "open": tickets}
        return {"memory": self._memory(), "rounds": self.rounds, "tickets": ledger}

    def resume(self, state: dict[str, Any]) -> None:
        self._recall(state["memory"])
        self.rounds = state["rounds"]
        for id, shape, points, anchor, directions, share in state["tickets"]["open"]:
            self.ledger.issue(Query(id, points, shape))
            self._probes[id] = share, self._frame(anchor, directions)
        self.ledger.next_id = state["tickets"]["next_id"]

    @abstractmethod
    def _probe(self, share: float) -> tuple[Any, Any]:
        """Return a frame, which is the anchor and then the directions, and the points."""

    @abstractmethod
    def _frame(self, anchor: Any, directions: Any) -> Any: ...

    @abstractmethod
    def _anchors(self, points: Any) -> Any:
        """Return the frame of points at which a user's rule asks for gradients."""

    @abstractmethod
    def _learn_several(self, anchors: Any, gradients: list[Any]) -> None: ...

    @abstractmethod
    def _gradient_from(self, value: Any) -> Any: ...

    @abstractmethod
    def _learn(self, share: float, frame: Any, readings: Any, delay: int) -> None:
        """Learn from a ticket, during whose life `delay` others were asked."""

    @abstractmethod
    def _memory(self) -> dict[str, Any]:
        """Return all that changes from round to round."""

    @abstractmethod
    def _recall(self, memory: dict[str, Any]) -> None: ...

    def _probers_memory(self) -> dict[str, Array]:
        prober = self.prober
        arrays: dict[str, Any] = {"monitor": prober.monitor.tally, "random": prober.stream.counter}
        if prober.guard.active:
            arrays["guard.state"] = prober.guard.state
        names = (name for name in _ESTIMATORS_STATE if hasattr(prober.estimator, name))
        return arrays | {name: getattr(prober.estimator, name) for name in names}


def _one_for_each(value: Any, n_points: int) -> Any:
    if not isinstance(value, list | tuple | np.ndarray):
        raise TypeError(f"the ticket has {n_points} points, so value must be a list of gradients")
    if len(value) != n_points:
        raise ValueError(f"the ticket has {n_points} points, but value has {len(value)} gradients")
    return value


def unusable(readings: Array) -> ValueError:
    checks.require_finite("value", readings)
    return ValueError("the readings are so large that their gradient overflows")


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


class DensePlayer(Player):
    """Rounds on flat arrays, whose parts `simulate` can also run in one compiled loop."""

    rule: Rule
    region: CentredSet

    def __init__(self, rule: Rule, region: CentredSet, prober: Prober, terms: Terms) -> None:
        super().__init__(rule, region, prober, terms)
        size, estimator = prober.geometry.chart.center.size, prober.estimator
        self._points_shape = estimator.n_points, size
        self._frame_shape = 1 + estimator.n_directions, size
        self.estimate = np.zeros(size)
        self._place = Kernel(_probe, prober)
        self._read = Kernel(_read, prober, self.estimate)
        self._update = Kernel(_update, rule, region, self.estimate)
        self._step = getattr(rule, "step", None)
        self._can_fail_halfway = not is_numeric((rule, region))

    @property
    def decision(self) -> Array:
        return self.prober.geometry.chart.point(self.rule.x).reshape(self.terms.shape)

    @property
    def oracle_calls(self) -> int:
        return int(self.region.calls[0])

    def count_rounds(self, played: int) -> None:
        """Account for rounds that were played without tickets."""
        self.rounds += played
        self.ledger.next_id += played

    def _probe(self, share: float) -> tuple[Array, Array]:
        frame, points = np.empty(self._frame_shape), np.empty(self._points_shape)
        self._place.call(self.rule.x, share, frame, points)
        return frame, points

    def _frame(self, anchor: Array, directions: Array) -> Array:
        return np.vstack([anchor, directions])

    def _anchors(self, points: Array) -> Array:
        return self.prober.geometry.chart.coordinates(points.reshape(len(points), -1))

    def _learn_several(self, anchors: Array, gradients: list[Array]) -> None:
        tangents = np.array(gradients)
        checks.require_finite("value", tangents)
        for tangent in tangents:
            self.prober.geometry.hull.tangent(tangent)
        self.rule.update(self.region, self.rounds + 1, anchors, tangents)
        for anchor, tangent in zip(anchors, tangents, strict=True):
            self.prober.certificate.record_gradient(anchor, tangent, 1 / len(anchors))

    def _gradient_from(self, value: Any) -> Array:
        if self.terms.labels:
            value = matched("the gradient", value, self.terms.labels, "the set")
        gradient, shape = checks.numbers("value", value), self.terms.shape
        if gradient.shape not in (shape, (1, *shape)):
            raise ValueError(f"the gradient must have shape {shape}, not {gradient.shape}")
        return gradient.ravel()

    def _learn(self, share: float, frame: Array, readings: Array, delay: int) -> None:
        # An oracle or a rule in Python can fail halfway through an update.
        before = self._can_fail_halfway and {name: x.copy() for name, x in self._memory().items()}
        try:
            if not self._read.call(share, frame, readings):
                raise unusable(readings)
            if delay and self._step is not None:
                self._step.note_delay(delay)
            self._update.call(self.rounds + 1, frame)
        except BaseException:
            if before:
                self._recall(before)
            raise

    def _memory(self) -> dict[str, Any]:
        return (
            arrays_in(self.rule)
            | arrays_in(self.prober.certificate, "certificate")
            | self._probers_memory()
        )

    def _recall(self, memory: dict[str, Any]) -> None:
        refill(self._memory(), memory)


def _probe(prober: Prober, x: Array, share: float, frame: Array, points: Array) -> None:
    prober.ask(x, share, frame[1:], frame[0], points)


def _read(prober: Prober, gradient: Array, share: float, frame: Array, readings: Array) -> bool:
    return prober.read(share, frame[0], frame[1:], readings, gradient)


def _update(rule: Rule, region: CentredSet, gradient: Array, t: int, frame: Array) -> None:
    rule.update(region, t, frame[0], gradient)
