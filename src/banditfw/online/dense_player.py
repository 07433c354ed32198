"""Rounds on flat arrays, whose parts `simulate` can also run in one compiled loop."""

from typing import Any, Protocol

import numpy as np

from banditfw._core import checks
from banditfw._core.alignment import matched
from banditfw._core.jit.marks import Kernel, arrays_in, is_numeric, refill
from banditfw._core.types import Array
from banditfw.online.centred_set import CentredSet
from banditfw.online.feedback.prober import Prober
from banditfw.online.player import Player, Terms, unusable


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
    rule: Rule
    region: CentredSet

    def __init__(self, rule: Rule, region: CentredSet, prober: Prober, terms: Terms) -> None:
        super().__init__(rule, region, prober, terms)
        size, estimator = prober.geometry.chart.center.size, prober.estimator
        self._points_shape = estimator.n_points, size
        self._frame_shape = 1 + estimator.n_directions, size
        self._gradient = np.zeros(size)
        self._place = Kernel(_probe, prober)
        self._read = Kernel(_read, prober, self._gradient)
        self._update = Kernel(_update, rule, region, self._gradient)
        self._can_fail_halfway = not is_numeric(region)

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

    def _gradient_from(self, value: Any) -> Array:
        if self.terms.labels:
            value = matched("the gradient", value, self.terms.labels, "the set")
        gradient, shape = checks.numbers("value", value), self.terms.shape
        if gradient.shape not in (shape, (1, *shape)):
            raise ValueError(f"the gradient must have shape {shape}, not {gradient.shape}")
        return gradient.ravel()

    def _learn(self, share: float, frame: Array, readings: Array) -> None:
        # An oracle in Python can fail halfway through an update.
        before = self._can_fail_halfway and {name: x.copy() for name, x in self._memory().items()}
        try:
            if not self._read.call(share, frame, readings):
                raise unusable(readings)
            self._update.call(self.rounds + 1, frame)
        except BaseException:
            if before:
                self._recall(before)
            raise

    def _memory(self) -> dict[str, Any]:
        return arrays_in(self.rule) | self._probers_memory()

    def _recall(self, memory: dict[str, Any]) -> None:
        refill(self._memory(), memory)


def _probe(prober: Prober, x: Array, share: float, frame: Array, points: Array) -> None:
    prober.ask(x, share, frame[1:], frame[0], points)


def _read(prober: Prober, gradient: Array, share: float, frame: Array, readings: Array) -> bool:
    return prober.read(share, frame[1:], readings, gradient)


def _update(rule: Rule, region: CentredSet, gradient: Array, t: int, frame: Array) -> None:
    rule.update(region, t, frame[0], gradient)
