"""The default learner's estimate from two points, which remembers what earlier probes have shown.

The paper's estimate has a variance of m |g|^2, which never falls at an optimum on the boundary.
This one has a control variate, as in Hanzely, Mishchenko and Richtarik's SEGA:

    g = w h + m (s - w <h, u>) u

Here s is the slope along u, h is the remembered gradient, and w is the weight with which h has
best predicted the recent slopes. Directions come in cycles that cover the whole space, so the
errors within a cycle largely cancel.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from banditfw._core.jit.marks import compiled, part
from banditfw._core.randomness import RandomStream
from banditfw._core.types import Array
from banditfw._core.vectors import add, assign, dot, fill, hypot, norm, scale
from banditfw.online import tuning
from banditfw.online.dual_averaging import DualAveraging
from banditfw.online.feedback.kinds import standard_error
from banditfw.sets.geometry import Geometry

_WEIGHT, _PREDICTIONS, _ROW = range(3)
# A direction's squared length is its weight in the estimate, and is m on average. No random one is
# shorter than the first length here, so the second can mark the path.
_SHORTEST, _PATH = 1e-2, 1e-3


@part
class RememberingEstimator(NamedTuple):
    rule: DualAveraging  # which says when to probe its path
    stream: RandomStream
    remembered: Array
    signs: Any  # of the coordinates, drawn afresh for each cycle
    fit: Array  # the memory's weight, the root sum of squares of its predictions, and the next row
    seen: Array  # for each direction just estimated: its length, its slope and the prediction
    cycle: int
    remembers: bool
    memory_step: float
    memory_cycles: float
    n_points: int
    n_directions: int
    n_normals: int = 0

    def probe(
        self, geometry: Geometry, anchor: Array, radius: float, directions: Array, points: Array
    ) -> None:
        for k in range(self.n_directions):
            u, length = directions[k], self.draw(geometry, directions, k)
            geometry.chart.place(points[2 * k], anchor, radius / length, u)
            geometry.chart.place(points[2 * k + 1], anchor, -radius / length, u)

    def draw(self, geometry: Geometry, directions: Array, k: int) -> float:
        """Write a ticket's direction k, orthogonal to those before it, and return its length."""
        u, rule = directions[k], self.rule
        if k == 0 and rule.step.wants_probe() and rule.write_path(geometry.hull, u):
            scale(u, _PATH / norm(u))
            return _PATH
        while geometry.dim > k:
            self.next_row(u)
            geometry.hull.tangent(u)
            whole = left = math.sqrt(dot(u, u))
            for j in range(k):
                add(u, -dot(u, directions[j]) / dot(directions[j], directions[j]), directions[j])
                left = math.sqrt(dot(u, u))
            if left > _SHORTEST:
                if k > 0:
                    scale(u, whole / left)
                return whole
        fill(u, 0.0)  # the set is one point
        return 1.0

    def next_row(self, out: Array) -> None:
        row = int(self.fit[_ROW])
        if row == 0:
            self.stream.fill_signs(self.signs)
        _hadamard_row(row, self.signs, out)
        self.fit[_ROW] = (row + 1) % self.cycle

    def estimate(
        self, geometry: Geometry, radius: float, directions: Array, readings: Array, out: Array
    ) -> float:
        # Until the guard knows the scale, the memory may hold an outlier.
        is_trusted = self.remembers and self.rule.guard.limit() < math.inf
        weight, surprise = min(max(self.fit[_WEIGHT], 0.0), 1.0) * is_trusted, 0.0
        assign(out, weight, self.remembered)
        for k in range(self.n_directions):
            u, seen = directions[k], self.seen[k]
            length = math.sqrt(dot(u, u)) or 1.0
            slope = (readings[2 * k] - readings[2 * k + 1]) / (2 * radius)
            seen[0], seen[1], seen[2] = length, slope, dot(self.remembered, u) / length
            count = 1.0 if length < _SHORTEST else length * length / self.n_directions
            change = count * (slope - weight * seen[2])
            add(out, change / length, u)
            surprise = hypot(surprise, change)
        return math.inf if self.seen[0, 0] < _SHORTEST else standard_error(surprise, geometry.dim)

    def remember(self, geometry: Geometry, directions: Array, readings: Array, kept: float) -> None:
        fit, seen = self.fit, self.seen
        self.rule.step.note_probe(kept * seen[0, 1] if seen[0, 0] < _SHORTEST else math.nan)
        limit = self.rule.guard.limit()
        if (kept < 1 or abs(seen[0, 2]) > limit) and norm(self.remembered) > limit:
            # An outlier among the first gradients has got in.
            fill(self.remembered, 0.0)
            fit[_WEIGHT] = fit[_PREDICTIONS] = 0
        keep = math.sqrt(1 - 1 / (self.memory_cycles * max(geometry.dim, 1)))
        for k in range(self.n_directions if kept > 0 else 0):
            length, slope, predicted = seen[k, 0], kept * seen[k, 1], seen[k, 2]
            add(self.remembered, self.memory_step * (slope - predicted) / length, directions[k])
            if length >= _SHORTEST and predicted != 0:  # recursive least squares
                root = fit[_PREDICTIONS] = hypot(keep * fit[_PREDICTIONS], predicted)
                fit[_WEIGHT] += predicted / root * ((slope - fit[_WEIGHT] * predicted) / root)


def make_remembering(
    rule: DualAveraging, stream: RandomStream, n_directions: int
) -> RememberingEstimator:
    size, tuned = rule.x.size, tuning.ADAPTIVE
    return RememberingEstimator(
        rule,
        stream,
        remembered=np.zeros(size),
        signs=np.ones(size, np.int8),
        fit=np.zeros(_ROW + 1),
        seen=np.zeros((n_directions, 3)),
        cycle=1 << (size - 1).bit_length(),
        remembers=tuned.remembers,
        memory_step=tuned.memory_step,
        memory_cycles=tuned.memory_cycles,
        n_points=2 * n_directions,
        n_directions=n_directions,
    )


@compiled
def _hadamard_row(row: int, signs: Any, out: Array) -> None:
    """Write a row of Sylvester's Hadamard matrix, cut to length, times the signs.

    The outer products of all the rows add up to a multiple of the identity, however they are cut.
    """
    out[0], filled = 1.0, 1
    while filled < out.size:
        assign(out[filled : 2 * filled], -1.0 if row & filled else 1.0, out[:filled])
        filled *= 2
    for i in range(out.size):
        out[i] *= signs[i]
