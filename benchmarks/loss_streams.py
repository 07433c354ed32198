"""Streams of convex losses, drawn at random.

Each stretch is built around its own best point, at which the expected loss is 0. So the sum of the
expected losses of the points played is the dynamic regret.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import banditfw as bfw
from banditfw._core.jit.marks import part
from banditfw._core.vectors import add, combine, dot
from banditfw.research.simulate import start_run
from banditfw.research.streams.stream import BoundStream, Stream


@part
class GeneratedRounds(NamedTuple):
    """Compiled, so that thousands of runs take minutes. It adds up the expected losses it gives."""

    axes: np.ndarray
    optima: np.ndarray
    slopes: np.ndarray
    errors: np.ndarray
    units: np.ndarray  # of each round's loss
    size: float
    smooth: bool
    offset: np.ndarray  # scratch space
    expected: np.ndarray

    def value(self, t, x):
        stretch, z = t * len(self.optima) // len(self.errors), self.offset
        combine(z, 1 / self.size, x, -1 / self.size, self.optima[stretch])
        loss = dot(z, self.slopes[stretch])
        for k in range(z.size):
            turned = dot(z, self.axes[k])
            loss += turned * turned / 2 if self.smooth else abs(turned) / np.sqrt(z.size)
        self.expected[t] += loss
        return self.units[t] * (5 + loss + dot(z, self.errors[t]))

    def derivative(self, t, x, out):
        stretch, z = t * len(self.optima) // len(self.errors), self.offset
        factor = self.units[t] / self.size
        combine(z, 1 / self.size, x, -1 / self.size, self.optima[stretch])
        combine(out, factor, self.slopes[stretch], factor, self.errors[t])
        for k in range(z.size):
            turned = dot(z, self.axes[k])
            slope = turned if self.smooth else np.sign(turned) / np.sqrt(z.size)
            add(out, factor * slope, self.axes[k])


@dataclass
class Job(Stream):
    kind: str  # of set
    d: int
    on_boundary: bool  # where the best point lies
    slack: float  # how many times too large the set is
    condition: float
    scatter: float  # of each round's gradient about the expected one; a round's readings share it
    stretches: int
    smooth: bool
    seed: int
    horizon: int = 6000
    in_cents: range = range(0)  # the rounds whose losses are logged 100 times too large

    def __post_init__(self):
        rng, d = np.random.default_rng([self.seed, 9]), self.d
        self.domain = {
            "l2": bfw.LpBall(d),
            "l1": bfw.LpBall(d, p=1),
            "simplex": bfw.Simplex(d),
            "box": bfw.Box(np.full(d, -(d**-0.5)), d**-0.5),
        }[self.kind]
        axes = np.linalg.qr(rng.normal(size=(d, d)))[0]
        axes = (axes * np.geomspace(1, 1 / self.condition, d) ** 0.5).T.copy()
        optima, slopes = zip(*(self._optimum(rng) for _ in range(self.stretches)), strict=True)
        errors = rng.normal(size=(self.horizon, d)) * self.scatter / d**0.5
        units = np.ones(self.horizon)
        units[self.in_cents] = 100
        tables = axes, np.array(optima), np.array(slopes), errors, units
        state = np.empty(d), np.zeros(self.horizon)
        self.rounds = GeneratedRounds(*tables, 1 / self.slack, self.smooth, *state)

    def _optimum(self, rng):
        """Return the best point, and a slope that holds it there."""
        d, signs = self.d, rng.choice([-1.0, 1.0], self.d)
        chosen = rng.permutation(d) < rng.integers(1, max(d // 3, 2) + 1)
        push, weights = rng.uniform(0.2, 1, d), rng.exponential(size=d) * chosen
        weights /= weights.sum()
        u = rng.normal(size=d)
        point, slope = {
            "l2": (u / np.linalg.norm(u), -u),
            "l1": (signs * weights, -signs * np.where(chosen, 1, 1 - push)),
            "simplex": (weights, np.where(chosen, 0, push)),
            "box": (signs * np.where(chosen, push, 1) / d**0.5, -signs * np.where(chosen, 0, push)),
        }[self.kind]
        if self.on_boundary:
            return point, slope / np.linalg.norm(slope) * rng.uniform(0.2, 1)
        centre = self.domain.center
        return centre + 0.6 / self.slack * (point - centre), np.zeros(d)

    def _on(self, domain):
        return BoundStream(self.rounds, self.horizon, None)

    def regrets(self, learner, noise=0.0):
        """Play the stream, and return each round's dynamic regret."""
        self.rounds.expected[:] = 0
        run = start_run(learner, self, None, noise, self.seed, keep_points=False)
        run.finish()
        return self.rounds.expected / run.evaluations

    def regret_with_delay(self, learner, delay):
        """Tell each ticket only after `delay` more have been asked."""
        self.rounds.expected[:] = 0
        stream, waiting = self._on(self.domain), []
        for t in range(self.horizon):
            query = learner.ask()
            values = [stream.value(t, point) for point in query.points]
            takes_gradients = isinstance(learner._feedback, bfw.Gradient)
            told = stream.gradient(t, query.points[0]) if takes_gradients else values
            waiting.append((query, told))
            if len(waiting) > delay:
                learner.tell(*waiting.pop(0))
        return self.rounds.expected.sum() / len(query)


def draw(seed):
    rng = np.random.default_rng([seed, 10])
    kind = str(rng.choice(["l2", "l1", "simplex", "box"]))
    d = int(np.exp(rng.uniform(np.log(5), np.log(100))))
    place = rng.choice(4)  # half of the best points are on the boundary
    return Job(
        kind,
        d,
        on_boundary=bool(place < 2),
        slack=30.0 if place == 3 else 1.0,
        condition=float(np.exp(rng.uniform(0, np.log(100)))),
        scatter=float(rng.choice([0, 0, 0.1, 0.5])),
        stretches=int(rng.choice([1, 1, 3])),
        smooth=bool(rng.random() < 0.8),
        seed=seed,
    )
