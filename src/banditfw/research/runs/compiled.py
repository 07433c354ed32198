"""Play a library learner on a built-in stream, in compiled stretches."""

import math
from typing import Any

import numpy as np

from banditfw._core.jit.marks import Kernel, is_numeric, shared
from banditfw._core.randomness import RandomStream
from banditfw._core.types import Array, Indices, Shape
from banditfw._core.vectors import add
from banditfw.online.centred_set import CentredSet
from banditfw.online.dense_player import DensePlayer, Rule
from banditfw.online.feedback.monitor import next_check
from banditfw.online.feedback.prober import Prober
from banditfw.online.learner import OnlineLearner, player_of
from banditfw.research.runs.run import Run, not_finite
from banditfw.research.streams.stream import Rounds


def can_compile(learner: Any, game: Any) -> bool:
    player = player_of(learner) if isinstance(learner, OnlineLearner) else None
    return isinstance(player, DensePlayer) and is_numeric(_parts(player, game))


def _parts(player: DensePlayer, game: Any) -> tuple[Any, ...]:
    return player.rule, player.region, player.prober, game.rounds


class CompiledRun(Run):
    """Its result is that of asking and telling by hand."""

    _player: DensePlayer

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        player = self._player
        self.evaluations[:] = player.prober.estimator.n_points
        self._loop = Kernel(_play, *_parts(player, self.game), self.errors)
        size, estimator = player.rule.x.size, player.prober.estimator
        n_points, rows = estimator.n_points, estimator.n_directions
        read = size if player.terms.takes_gradients else n_points
        shapes: list[Shape] = [(size,), (size,), (read,), (read,), (rows, size), (n_points, size)]
        self._scratch = tuple(np.empty(shape) for shape in shapes)

    def _play_until(self, stop: int) -> None:
        player = self._player
        self._loop.expect(self.seconds, self.played / self.losses.size)
        while self.played < stop:
            ticket = player.ledger.next_id
            before_check = next_check(ticket) - ticket
            if before_check > 0:
                self._play_compiled(min(before_check, stop - self.played))
            elif player.terms.repeats_points:
                self._ask_and_tell()
            else:
                self._play_compiled(1)
                player.prober.monitor.check(None)

    def _play_compiled(self, n_rounds: int) -> None:
        player, done = self._player, np.zeros(1, np.int64)
        rounds, exact = slice(self.played, self.played + n_rounds), player.terms.takes_gradients
        record = self.losses[rounds], self.points[rounds], done
        try:
            self._loop(exact, self.noise, player.rounds, self.played, record, self._scratch)
        finally:  # Ctrl-C surfaces here, and the learner must know how far it got
            self.played += int(done[0])
            player.count_rounds(int(done[0]))
        if done[0] < n_rounds:
            raise not_finite(self.played)


@shared
def _play(
    rule: Rule,
    region: CentredSet,
    prober: Prober,
    rounds: Rounds,
    errors: RandomStream,
    takes_gradients: bool,
    noise: float,
    told: int,
    first: int,
    record: tuple[Array, Array, Indices],
    scratch: tuple[Array, ...],
) -> None:
    """Fill `losses`, counting the rounds in `done`. Stop at a reading that is not finite."""
    losses, decisions, done = record
    anchor, gradient, readings, error, directions, points = scratch
    n_points = len(points)
    for i in range(losses.size):
        if len(decisions):
            prober.geometry.chart.place(decisions[i], rule.x, 0.0, rule.x)
        share = rule.probe_share(told + i + 1)
        prober.ask(rule.x, share, directions, anchor, points)
        total = 0.0
        for k in range(n_points):
            readings[k] = rounds.value(first + i, points[k])
            total += readings[k]
        losses[i] = total / n_points
        if takes_gradients:
            rounds.derivative(first + i, points[0], readings)
        if noise > 0:
            errors.fill_normal(error)
            add(readings, noise, error)
        if not (math.isfinite(total) and prober.read(share, directions, readings, gradient)):
            return
        rule.update(region, told + i + 1, anchor, gradient)
        done[0] += 1
