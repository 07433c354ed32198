"""The step size 1 / c for a loss of curvature c, from the slopes that a learner is told.

It is a secant: how far the entries have moved, over how much their slopes have changed. While the
slopes do not respond, it therefore grows with the moves, and so geometrically. A secant from the
start is too long where the loss bends more sharply near its optimum, so it has a ceiling, which
falls whenever the last move is seen to have gone too far.
"""

import math
from dataclasses import dataclass, field
from statistics import median

import numpy as np

from banditfw._core.jit.marks import inlined
from banditfw._core.types import Array

_FIRST_MOVE = 1e-5  # as a share of the entries that the radius allows
_LEAST_CHANGE = 0.25  # of the first slopes; a smaller one cannot be told from noise
_BLOCK = 64  # the least number of entries that are judged together


@dataclass
class StepSize:
    """The latest block counts at once. It may be wild, so for good only as the median of three."""

    sums: Array = field(default_factory=lambda: np.zeros(6))  # over the current block
    first_slopes: list[float] = field(default_factory=list)  # mean sizes, in up to three blocks
    slopes: list[float] = field(default_factory=list)
    distances: list[float] = field(default_factory=list)
    farthest: float = _FIRST_MOVE
    change: float = 0.0  # the largest so far
    ceiling: float = math.inf
    overshot: bool = False  # in the last block
    has_exploded: bool = False

    def observe(self, slopes: Array, played: Array, start: Array, before: Array) -> bool:
        """Take in some entries, as they are now and were. Tell whether a block is full."""
        _add_up(self.sums, slopes, played, start, before)
        return bool(self.sums[0] >= _BLOCK and (self.slopes or self.sums[1]))

    def close_block(self, step_size: float) -> bool:
        """Tell whether the last move was so bad that it must be taken back."""
        n, slope, distance, along, squares, length = self.sums.tolist()
        self.sums[:] = 0
        # The slope along the last move is 0 after an exact step, and positive after a longer one.
        error = math.sqrt(squares)
        # Over the move's length it bounds the curvature from below, and so the step from above.
        is_too_long = along * step_size > 0.75 * length
        # Slopes that blow up are the move's fault if they oppose it, or lie where it was longest.
        is_to_blame = along > 3 * error or along > 2 * slope * math.sqrt(length / n)
        if is_too_long and is_to_blame and self.slopes and slope / n > 2 * median(self.slopes):
            self.ceiling, self.overshot = step_size / 4, True
            self.has_exploded |= slope / n > 10 * max(*self.slopes, *self.first_slopes)
            return True
        if along < -3 * error and not self.overshot:
            self.ceiling *= 2
        self.overshot = (along - 3 * error) * step_size > 0.75 * length
        if self.overshot:
            self.ceiling = step_size / 2
        self.slopes = [*self.slopes[-2:], slope / n]
        self.distances = [*self.distances[-2:], distance / n]
        if len(self.first_slopes) < 3:
            self.first_slopes = self.slopes
        self.farthest = max(self.farthest, median(self.distances))
        self.change = max(self.change, self._change(median(self.slopes)))
        return False

    def value(self, guess: float) -> float:
        """The guess holds until the entries have moved far enough to test it, if they can."""
        first = median(self.first_slopes or [float(self.sums[1] / max(self.sums[0], 1))])
        change = max(self.change, _LEAST_CHANGE * first, *map(self._change, self.slopes[-1:]))
        farthest = max([self.farthest, *self.distances[-1:]])
        is_untested = farthest < _LEAST_CHANGE * guess * first and guess * change < 1
        return min(max(farthest / change if change else 0.0, guess * is_untested), self.ceiling)

    def moves(self, step_size: float, slopes: Array) -> Array:
        """Once slopes have exploded, as exponential ones do, no move may far exceed the usual."""
        moves = step_size * slopes
        if not self.has_exploded:
            return moves
        farthest = 3 * max(self.farthest, step_size * median(self.first_slopes))
        return moves.clip(-farthest, farthest)

    def _change(self, slope: float) -> float:
        """The squares of the slopes differ by that of c times the move, whatever the noise."""
        first = median(self.first_slopes)
        return math.sqrt(abs(first - slope)) * math.sqrt(first + slope)


@inlined
def _add_up(sums: Array, slopes: Array, played: Array, start: Array, before: Array) -> None:
    slope = distance = along = squares = length = 0.0
    for k in range(slopes.size):
        move = played[k] - before[k]
        slope, distance = slope + abs(slopes[k]), distance + abs(played[k] - start[k])
        along, length = along + move * slopes[k], length + move * move
        squares += move * slopes[k] * move * slopes[k]
    for k, term in enumerate((float(slopes.size), slope, distance, along, squares, length)):
        sums[k] += term
