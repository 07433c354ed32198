"""Play a whole stream."""

import math

import numpy as np

from banditfw._core import checks
from banditfw._core.compiled import Kernel, is_numeric, shared
from banditfw._core.randomness import RandomStream, make_stream
from banditfw._core.types import Array, Indices, Seed, Shape
from banditfw._core.vectors import add
from banditfw.feedback.prober import Prober
from banditfw.feedback.watch import next_check
from banditfw.online.learner import Learner, Rule
from banditfw.online.region import Region
from banditfw.simulation.stream import Game, Losses, Rounds, check_losses
from banditfw.simulation.trace import Comparator, Trace

_SHORT = 256  # so few rounds never repay compiling a loop for this set, feedback, rule and loss
_BLOCK_SECONDS = 0.05  # compiled code cannot see Ctrl-C, so it returns about this often


def simulate(learner: Learner, losses: Losses, *, noise: float = 0.0, seed: Seed = None) -> Trace:
    """Play every round of a stream, and leave the learner at its end.

    The rounds run in one compiled loop, unless they are few, or the oracle or the loss is Python
    code. Either way the result is that of asking and telling by hand.

    Args:
        learner: Any online learner.
        losses: A stream such as `LinearLosses`.
        noise: The standard deviation of the Gaussian error on each reading, or on each entry of
            a gradient. It never enters the trace.
        seed: The seed of that noise. The learner has its own.

    Examples:
        >>> targets = np.random.default_rng(0).normal([0.5, 0.3, 0.2], 0.1, (2000, 3))
        >>> learner = bfw.AdaptiveFrankWolfe(bfw.Simplex(3), seed=0)
        >>> bfw.simulate(learner, bfw.QuadraticLosses(targets)).regret < 5
        True
    """
    run = Run(learner, losses, noise, seed)
    run.finish()
    return Trace(run.losses, Comparator(run.game, learner._domain))


class Run:
    """A learner on its way through a stream."""

    def __init__(self, learner: Learner, losses: Losses, noise: float, seed: Seed) -> None:
        checks.instance("learner", learner, Learner, "a learner such as AdaptiveFrankWolfe(domain)")
        check_losses(losses)
        self.noise = checks.non_negative("noise", noise)
        self.errors = make_stream(seed, purpose=1)  # callers often give the learner this seed too
        self.learner = learner
        self.game: Game = losses._on(learner._domain)
        learner._require_rounds(losses.horizon)
        self.losses = np.empty(losses.horizon)
        self.played = 0
        self.seconds = 0.0  # spent playing, without compiling
        parts = (learner._rule, learner._region, learner._prober, self.game.rounds)
        fused = is_numeric(parts) and losses.horizon > _SHORT
        self._loop = Kernel(_play, *parts, self.errors) if fused else None

    def finish(self) -> None:
        size = 1
        while self.played < self.losses.size:
            began = Kernel.clock()
            self._play_until(min(self.played + size, self.losses.size))
            spent = Kernel.clock() - began
            self.seconds += spent
            if spent < _BLOCK_SECONDS / 2:
                size *= 2

    def _play_until(self, stop: int) -> None:
        learner = self.learner
        while self.played < stop:
            ticket = learner._ledger.next_id
            before_check = next_check(ticket) - ticket
            if self._loop is None or (before_check == 0 and learner._repeats_points):
                self._ask_and_tell()
            elif before_check == 0:
                self._play_compiled(self._loop, 1)
                learner._prober.watch.check(None)
            else:
                self._play_compiled(self._loop, min(before_check, stop - self.played))

    def _play_compiled(self, loop: Kernel, n_rounds: int) -> None:
        learner, done = self.learner, np.zeros(1, np.int64)
        losses = self.losses[self.played : self.played + n_rounds]
        size, estimator = learner._rule.x.size, learner._prober.estimator
        exact, n_points = learner._takes_gradients, estimator.n_points
        read = size if exact else n_points
        rows = estimator.n_directions
        shapes: list[Shape] = [(size,), (size,), (read,), (read,), (rows, size), (n_points, size)]
        scratch = tuple(np.empty(shape) for shape in shapes)
        try:
            loop(exact, self.noise, learner._rounds, self.played, losses, done, scratch)
        finally:  # Ctrl-C surfaces here, and the learner must know how far it got
            self.played += int(done[0])
            learner._count_rounds(int(done[0]))
        if done[0] < n_rounds:
            raise _not_finite(self.played)

    def _ask_and_tell(self) -> None:
        learner, t = self.learner, self.played
        query = learner.ask()
        try:
            readings = np.array([self.game.value(t, point) for point in query._points])
            self.losses[t] = readings.sum() / readings.size
            if learner._takes_gradients:
                readings = self.game.gradient(t, query._points[0]).reshape(learner._domain.shape)
            if not math.isfinite(self.losses[t] + readings.sum()):
                raise _not_finite(t)
            if self.noise:
                error = np.empty(readings.shape)
                self.errors.fill_normal(error.ravel())
                readings += self.noise * error
            learner.tell(query, readings)
        finally:
            learner._ledger.open.pop(query.id, None)
        self.played += 1


def _not_finite(t: int) -> ValueError:
    return ValueError(
        f"the loss of round {t} (from 0), or its gradient, is not finite at a point of the set"
    )


@shared
def _play(
    rule: Rule,
    region: Region,
    prober: Prober,
    rounds: Rounds,
    errors: RandomStream,
    takes_gradients: bool,
    noise: float,
    told: int,
    first: int,
    losses: Array,
    done: Indices,
    scratch: tuple[Array, ...],
) -> None:
    """Fill `losses`, counting the rounds in `done`. Stop at a reading that is not finite."""
    anchor, gradient, readings, error, directions, points = scratch
    n_points = len(points)
    for i in range(losses.size):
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
