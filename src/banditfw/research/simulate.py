"""Play a whole stream, round by round or in compiled stretches."""

import math
from typing import Any

import numpy as np

from banditfw._core import checks
from banditfw._core.jit.marks import Kernel, is_numeric, shared
from banditfw._core.jit.tiers import clock
from banditfw._core.messages import warn
from banditfw._core.randomness import RandomStream, make_stream
from banditfw._core.tickets import Asker
from banditfw._core.types import Array, Indices, Seed, Shape
from banditfw._core.vectors import add
from banditfw.online.centred_set import CentredSet
from banditfw.online.dense_player import Rule
from banditfw.online.feedback.monitor import next_check
from banditfw.online.feedback.prober import Prober
from banditfw.online.learner import OnlineLearner, player_of
from banditfw.research.comparator import Comparator
from banditfw.research.streams.stream import Rounds, Stream, game_of
from banditfw.research.trace import Trace
from banditfw.sets.domain import ConvexSet
from banditfw.sets.view import SetView

_BLOCK_SECONDS = 0.05  # compiled code cannot see Ctrl-C, so it returns about this often


def simulate(
    learner: Any,
    losses: Stream,
    *,
    noise: float = 0.0,
    seed: Seed = None,
    keep_points: bool = False,
    domain: ConvexSet | None = None,
) -> Trace:
    """Play every round of a stream, and leave the learner at its end.

    The rounds run in one compiled loop, unless the rule, the oracle or the loss is Python code.
    Either way the result is that of asking and telling by hand.

    Args:
        learner: Any online learner, or any object with `ask()` and `tell(ticket, value)`. Its
            ticket is a point, or has the point as `x` or `value`, and is told the loss; or it has
            `points`, and is told an array of losses.
        losses: A stream such as `LinearLosses`.
        noise: The standard deviation of the Gaussian error on each reading, or on each entry of
            a gradient. It never enters the trace.
        seed: The seed of that noise. The learner has its own.
        keep_points: Keep the decision of each round, as `trace.points`.
        domain: The set, for a learner that has no attribute `domain`.

    Examples:
        >>> targets = np.random.default_rng(0).normal([0.5, 0.3, 0.2], 0.1, (2000, 3))
        >>> learner = bfw.AdaptiveFrankWolfe(bfw.Simplex(3), seed=0)
        >>> bfw.simulate(learner, bfw.QuadraticLosses(targets)).regret < 5
        True
    """
    run = start_run(learner, losses, domain, noise, seed, keep_points=bool(keep_points))
    run.finish()
    return Trace(run.losses, Comparator(run.game, run.view), run.points if keep_points else None)


def start_run(
    learner: Any,
    losses: Stream,
    domain: ConvexSet | None,
    noise: float,
    seed: Seed,
    *,
    keep_points: bool,
) -> "Run":
    if not (hasattr(learner, "ask") and hasattr(learner, "tell")) or isinstance(learner, type):
        expected = "a learner such as AdaptiveFrankWolfe(domain)"
        checks.instance("learner", learner, OnlineLearner, expected)
    own = getattr(learner, "domain", None)
    where = own if isinstance(own, ConvexSet) else domain
    if where is None:
        raise ValueError(
            f"regret needs the set, but {type(learner).__name__} has none: pass domain="
        )
    kind = PlayerRun if isinstance(learner, OnlineLearner) else Run
    view, noise = SetView(where), checks.non_negative("noise", noise)
    return kind(learner, losses, view, noise, seed, keep_points)


class Run:
    """Plays anything that asks and is told."""

    def __init__(
        self, learner: Any, losses: Stream, view: SetView, noise: float, seed: Seed, keep: bool
    ) -> None:
        self.learner, self.view, self.noise = learner, view, noise
        self.errors = make_stream(seed, purpose=1)  # callers often give the learner this seed too
        self.game = game_of(losses, view.domain)
        self.losses = np.empty(self.game.horizon)
        self.evaluations = np.ones(self.game.horizon, np.int32)
        self.points = np.empty((self.game.horizon * keep, math.prod(view.domain.shape)))
        self.played = 0
        self.seconds = 0.0  # spent playing, without compiling
        self._next_inspection = 0.0

    def finish(self) -> None:
        size = 1
        while self.played < self.losses.size:
            began = clock()
            self._play_until(min(self.played + size, self.losses.size))
            spent = clock() - began
            self.seconds += spent
            if spent < _BLOCK_SECONDS / 2:
                size *= 2

    def _play_until(self, stop: int) -> None:
        while self.played < stop:
            self._ask_and_tell()

    def _ask_and_tell(self) -> None:
        t, ticket = self.played, self.learner.ask()
        try:
            points, is_single = _points_of(ticket, self.view.domain.shape)
            values = np.array([self.game.value(t, point) for point in points])
            self.losses[t], self.evaluations[t] = values.sum() / values.size, values.size
            readings = self._readings(points, values)
            if not math.isfinite(self.losses[t] + readings.sum()):
                raise _not_finite(t)
            if self.noise:
                error = np.empty(readings.shape)
                self.errors.fill_normal(error.ravel())
                readings += self.noise * error
            if len(self.points):
                self.points[t] = self._decision(points)
            self.learner.tell(ticket, float(readings[0]) if is_single else readings)
        except BaseException:
            if isinstance(self.learner, Asker) and ticket in self.learner.pending:
                self.learner.discard(ticket)
            raise
        self.played += 1

    def _readings(self, points: Array, values: Array) -> Array:
        # Testing feasibility can cost a linear programme, so it is done ever more rarely.
        if self.played >= self._next_inspection:
            self._next_inspection = 1.1 * self.played
            if violation := next(filter(None, map(self.view.violation, points)), None):
                warn(f"round {self.played} plays outside the set, so regret misleads: {violation}")
                self._next_inspection = math.inf
        return values

    def _decision(self, points: Array) -> Array:
        return points.mean(axis=0)


class PlayerRun(Run):
    """Plays one of the library's gradient learners, in a compiled loop where it can."""

    def __init__(self, learner: OnlineLearner, *others: Any) -> None:
        super().__init__(learner, *others)
        self._player = player = player_of(learner)
        player.require_rounds(self.game.horizon)
        self.evaluations[:] = player.prober.estimator.n_points
        parts = (player.rule, player.region, player.prober, self.game.rounds)
        self._loop = Kernel(_play, *parts, self.errors) if is_numeric(parts) else None

    def _play_until(self, stop: int) -> None:
        player = self._player
        while self.played < stop:
            ticket = player.ledger.next_id
            before_check = next_check(ticket) - ticket
            if self._loop is None or (before_check == 0 and player.terms.repeats_points):
                self._ask_and_tell()
            elif before_check == 0:
                self._play_compiled(self._loop, 1)
                player.prober.monitor.check(None)
            else:
                self._play_compiled(self._loop, min(before_check, stop - self.played))

    def _play_compiled(self, loop: Kernel, n_rounds: int) -> None:
        player, done = self._player, np.zeros(1, np.int64)
        rounds = slice(self.played, self.played + n_rounds)
        size, estimator = player.rule.x.size, player.prober.estimator
        exact, n_points = player.terms.takes_gradients, estimator.n_points
        read = size if exact else n_points
        rows = estimator.n_directions
        shapes: list[Shape] = [(size,), (size,), (read,), (read,), (rows, size), (n_points, size)]
        scratch = tuple(np.empty(shape) for shape in shapes)
        record = self.losses[rounds], self.points[rounds], done
        try:
            loop(exact, self.noise, player.rounds, self.played, record, scratch)
        finally:  # Ctrl-C surfaces here, and the learner must know how far it got
            self.played += int(done[0])
            player.count_rounds(int(done[0]))
        if done[0] < n_rounds:
            raise _not_finite(self.played)

    def _readings(self, points: Array, values: Array) -> Array:
        if not self._player.terms.takes_gradients:
            return values
        return self.game.gradient(self.played, points[0]).reshape(self.view.domain.shape)

    def _decision(self, points: Array) -> Array:
        return self._player.decision.ravel()


def _points_of(ticket: Any, shape: Shape) -> tuple[Array, bool]:
    """Return a ticket's points, flat, and whether it wants a lone number for them."""
    name = next((name for name in ("points", "x", "value") if hasattr(ticket, name)), None)
    held = ticket if name is None else getattr(ticket, name)
    points = checks.numbers("what ask() gave", held)
    if shape not in (points.shape, points.shape[1:]):
        raise ValueError(f"ask() gave points of shape {points.shape}, but the set has {shape}")
    return points.reshape(-1, math.prod(shape)), points.shape == shape


def _not_finite(t: int) -> ValueError:
    return ValueError(
        f"the loss of round {t} (from 0), or its gradient, is not finite at a point of the set"
    )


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
