"""Play a stream: by asking and telling, on factors, or in one compiled loop."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from banditfw._core import checks
from banditfw._core.jit.marks import Kernel, is_numeric
from banditfw._core.jit.tiers import clock
from banditfw._core.low_rank import LowRank
from banditfw._core.messages import warn
from banditfw._core.randomness import RandomStream, make_stream
from banditfw._core.tickets import Asker
from banditfw._core.types import Array, Indices, Seed, Shape
from banditfw._core.vectors import add
from banditfw.online.centred_set import CentredSet
from banditfw.online.feedback.guards import next_check
from banditfw.online.feedback.prober import Prober
from banditfw.online.learner import OnlineLearner
from banditfw.online.player import DensePlayer, Rule
from banditfw.online.user_rule import Learner
from banditfw.research.streams.stream import Rounds
from banditfw.sets.domain import ConvexSet

_BLOCK_SECONDS = 0.05  # compiled code cannot see Ctrl-C, so it returns about this often


class Run:
    """Plays anything that asks and is told, on flat points."""

    def __init__(
        self, learner: Any, stream: Any, domain: ConvexSet, noise: float, seed: Seed, keep: bool
    ) -> None:
        self.learner, self.stream, self.domain, self.noise = learner, stream, domain, noise
        self.errors = make_stream(seed, purpose=1)  # callers often give the learner this seed too
        self.losses = np.empty(stream.horizon)
        self.evaluations = np.ones(stream.horizon, np.int32)
        self.points = self._room_for_points(stream.horizon * keep)
        self.played = 0
        self.seconds = 0.0  # spent playing, without compiling
        self._next_inspection = 0.0
        self._player = learner._player if isinstance(learner, OnlineLearner) else None
        if self._player is not None:
            self._player.require_rounds(stream.horizon)
        self._earlier_calls = self._all_oracle_calls()

    def finish(
        self, stops: Iterable[int] = (), show: Callable[[float], object] = float
    ) -> tuple[Array, Indices]:
        """Play to the end. Return the seconds and the oracle calls spent by each of some rounds."""
        size, seconds, calls = 1, [], []
        for stop in (*stops, self.losses.size):
            while self.played < stop:
                began, end = clock(), min(self.played + size, stop)
                is_whole_block = end - self.played == size
                self._play_until(end)
                spent = clock() - began
                self.seconds += spent
                if is_whole_block and spent < _BLOCK_SECONDS / 2:
                    size *= 2
                show(self.played / self.losses.size)
            seconds.append(self.seconds)
            calls.append(self._all_oracle_calls() - self._earlier_calls)
        return np.array(seconds[:-1]), np.array(calls[:-1], int)

    def _all_oracle_calls(self) -> int:
        # A user's rule calls the set itself, as do learners that are not the library's.
        if self._player is None or isinstance(self.learner, Learner):
            return self.domain._n_calls
        return self._player.oracle_calls

    def _play_until(self, stop: int) -> None:
        while self.played < stop:
            self._ask_and_tell()

    def _ask_and_tell(self) -> None:
        t, ticket = self.played, self.learner.ask()
        try:
            name = next((name for name in ("points", "x", "value") if hasattr(ticket, name)), None)
            points, is_single = self._read_points(ticket if name is None else getattr(ticket, name))
            values = np.array([self.stream.value(t, point) for point in points])
            self.losses[t], self.evaluations[t] = values.sum() / values.size, values.size
            if not math.isfinite(self.losses[t]):
                raise not_finite(t)
            if self._player is None:
                self._inspect(points)
            takes_gradients = self._player is not None and self._player.terms.takes_gradients
            readings = self._gradients(points) if takes_gradients else self._noisy(values)
            if len(self.points):
                self.points[t] = self._decision(points)
            self.learner.tell(ticket, float(readings[0]) if is_single else readings)
        except BaseException:
            if isinstance(self.learner, Asker) and ticket in self.learner.pending:
                self.learner.discard(ticket)
            raise
        self.played += 1

    def _inspect(self, points: Any) -> None:
        # Testing feasibility can cost a linear programme, so it is done ever more rarely.
        if self.played >= self._next_inspection:
            self._next_inspection = 1.1 * self.played
            if violation := next(filter(None, map(self.domain._flat_violation, points)), None):
                warn(f"round {self.played} plays outside the set, so regret misleads: {violation}")
                self._next_inspection = math.inf

    def _noisy(self, readings: Array) -> Array:
        if not self.noise:
            return readings
        return readings + self.noise * self.errors.normals(readings.size).reshape(readings.shape)

    def _room_for_points(self, n: int) -> Any:
        return np.empty((n, math.prod(self.domain.shape)))

    def _read_points(self, held: Any) -> tuple[Any, bool]:
        """Return a ticket's points, and whether it wants a lone number for them."""
        points, shape = checks.numbers("what ask() gave", held), self.domain.shape
        if shape not in (points.shape, points.shape[1:]):
            raise ValueError(f"ask() gave points of shape {points.shape}, but the set has {shape}")
        return points.reshape(-1, math.prod(shape)), points.shape == shape

    def _gradients(self, points: Any) -> Any:
        return [*map(self._gradient, points)] if len(points) > 1 else self._gradient(points[0])

    def _gradient(self, point: Any) -> Any:
        gradient = self.stream.gradient(self.played, point)
        if not math.isfinite(gradient.sum()):
            raise not_finite(self.played)
        return self._noisy(gradient).reshape(self.domain.shape)

    def _decision(self, points: Any) -> Any:
        return points.mean(axis=0) if self._player is None else self._player.decision.ravel()


class FactoredRun(Run):
    """Plays on a factored set."""

    def _room_for_points(self, n: int) -> Any:
        return [None] * n

    def _read_points(self, held: Any) -> tuple[Any, bool]:
        assert self.domain._factored is not None
        is_single = isinstance(held, LowRank) or (isinstance(held, np.ndarray) and held.ndim == 2)
        given = [held] if is_single else held
        return [self.domain._factored.read("what ask() gave", x) for x in given], is_single

    def _gradient(self, point: Any) -> Any:
        gradient = self.stream.gradient(self.played, point)
        if not self.noise or isinstance(gradient, np.ndarray):
            return self._noisy(gradient)
        if isinstance(gradient, LowRank):
            raise ValueError(
                "noise is added to a gradient's entries, which a LowRank does not hold"
            )
        gradient = gradient.copy()
        gradient.data = self._noisy(gradient.data)
        return gradient

    def _decision(self, points: Any) -> Any:
        if self._player is not None:
            return self._player.decision
        return sum(points[1:], points[0]) / len(points)


def not_finite(t: int) -> ValueError:
    return ValueError(
        f"the loss of round {t} (from 0), or its gradient, is not finite at a point of the set"
    )


def can_compile(learner: Any, stream: Any) -> bool:
    player = learner._player if isinstance(learner, OnlineLearner) else None
    return isinstance(player, DensePlayer) and is_numeric(_parts(player, stream))


def _parts(player: DensePlayer, stream: Any) -> tuple[Any, ...]:
    return player.rule, player.region, player.prober, stream.rounds


class CompiledRun(Run):
    """A run in one compiled loop, with the same result as asking and telling by hand."""

    _player: DensePlayer

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        player = self._player
        self.evaluations[:] = player.prober.estimator.n_points
        self._loop = Kernel(_play_compiled_rounds, *_parts(player, self.stream), self.errors)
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


def _play_compiled_rounds(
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
        t = told + i + 1
        share = prober.monitor.widened(rule.probe_share(t), t)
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
        if not math.isfinite(total):
            return
        if not prober.read(share, anchor, directions, readings, gradient):
            return
        rule.update(region, t, anchor, gradient)
        done[0] += 1
