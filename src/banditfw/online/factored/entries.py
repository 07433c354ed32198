"""Learn from the entries of sparse gradients, by the filter.

The filter wants a value for each entry, and a learner is told only a slope. Where the loss has the
curvature c, the value at which that slope would vanish is x - g / c.
"""

import math
from dataclasses import astuple, dataclass, field
from statistics import median
from typing import Any

import numpy as np

from banditfw._core.jit.marks import compiled
from banditfw._core.low_rank import LowRank, assembled
from banditfw._core.randomness import RandomStream
from banditfw._core.types import Array, Indices
from banditfw.online import tuning
from banditfw.online.factored.filter import FactorFilter
from banditfw.sets.factored.base import DEFAULT_MAX_RANK, FactoredSet

# Copying so many rows takes about as long as a round without entries does, and as one entry does.
_ROWS_FOR_A_ROUND, _ROWS_FOR_AN_ENTRY = 8000, 8


class EntrySteps:
    """The filter works in units of the entries that the radius allows."""

    def __init__(
        self, region: FactoredSet, start: LowRank, stream: RandomStream, keep: float
    ) -> None:
        self._region, self._stream, self._keep = region, stream, keep
        self._unit = region.max_norm / math.sqrt(math.prod(region.shape))
        self._start = self._before = start  # `_before` is the point of the last block
        self._filter, self._steps = self._filter_at(start), StepSize()
        self._step_size = self._longest = 0.0  # now, and when the filter last forgot
        self._diagonal = 0.0  # the mean slope there
        self._n_rounds = self._n_entries = 0  # since the last point

    def learn(
        self, anchor: LowRank, rows: Indices, columns: Indices, slopes: Array
    ) -> LowRank | None:
        """Return a new point, once the rounds since the last one pay for copying the factors."""
        if self._region.is_symmetric:
            rows, columns, slopes = self._on_one_factor(rows, columns, slopes)
        played, start = self._at(anchor, rows, columns), self._at(self._start, rows, columns)
        before = played if self._before is anchor else self._at(self._before, rows, columns)
        if self._steps.observe(slopes, played, start, before):
            if self._steps.close_block(self._step_size):
                self._filter = self._filter_at(self._before)
                self._step_size = self._longest = self._steps.ceiling
                return self._next_point()
            self._before = anchor
        self._step_size = self._steps.value(guess=1 / self._unit)  # that of the squared error
        if self._step_size > 1.5 * self._longest:
            # Earlier values fell short, and looked the more precise for it.
            if self._longest:
                self._filter.forget(max(self._longest / self._step_size, 1e-6) ** 2)
            self._longest = self._step_size
        values = played - self._steps.moves(self._step_size, slopes)
        self._filter.learn(rows.astype("i4"), columns.astype("i4"), values)
        self._n_rounds, self._n_entries = self._n_rounds + 1, self._n_entries + slopes.size
        paid = _ROWS_FOR_A_ROUND * self._n_rounds + _ROWS_FOR_AN_ENTRY * self._n_entries
        return self._next_point() if paid >= sum(anchor.shape) else None

    def _filter_at(self, point: LowRank) -> FactorFilter:
        region, x = self._region, self._region.diagonal(point)
        x = assembled(x.left, x.values.clip(0) / self._unit, x.right)
        max_rank = region.max_rank or DEFAULT_MAX_RANK
        return FactorFilter(x, self._stream, max_rank, symmetric=region.is_symmetric)

    def _at(self, x: LowRank, rows: Indices, columns: Indices) -> Any:
        """Return its entries without the shift."""
        if not x.rank:
            return np.zeros(rows.size)
        return assembled(x.left, x.values / self._unit, x.right)[rows, columns]

    def _on_one_factor(self, rows: Indices, columns: Indices, slopes: Array) -> tuple[Any, ...]:
        """Adapt the entries to a symmetric matrix, whose rows and columns share their factors.

        An entry on the diagonal has one row for both its sides, so it is learnt twice. The trace is
        fixed, so a slope that would shrink all of the diagonal is taken off. One that would stretch
        it is met by the radius.
        """
        diagonal = np.flatnonzero(rows == columns)
        self._diagonal += (slopes[diagonal] - self._diagonal).sum() / (diagonal.size + 8)
        slopes = slopes - max(self._diagonal, 0.0) * (rows == columns)
        return tuple(np.append(x, x[diagonal]) for x in (rows, columns, slopes))

    def _next_point(self) -> LowRank:
        if self._keep < 1:
            self._filter.forget(max(self._keep**self._n_rounds, 1e-12))
        self._n_rounds = self._n_entries = 0
        region, radius = self._region, self._region.max_norm / self._unit
        x, norm = self._filter.confine(radius)
        values = x.values * (region.max_norm / max(norm, radius))
        left_over = max(region.max_norm - values.sum(), 0.0) if region.is_symmetric else 0.0
        return assembled(x.left, values, x.right, left_over / region.shape[0])

    def snapshot(self) -> dict[str, Any]:
        own = (
            self._before,
            self._step_size,
            self._longest,
            self._diagonal,
            self._n_rounds,
            self._n_entries,
        )
        return {"filter": self._filter.snapshot(), "steps": astuple(self._steps), "own": own}

    def resume(self, saved: dict[str, Any]) -> None:
        self._filter = self._filter_at(self._region.center)
        self._filter.resume(saved["filter"], self._region.shape)
        sums, *others = saved["steps"]
        self._steps = StepSize(np.array(sums, float).reshape(self._steps.sums.shape), *others)
        self._before, self._step_size, self._longest, self._diagonal, *paid = saved["own"]
        self._n_rounds, self._n_entries = paid


@dataclass
class StepSize:
    """The step size 1 / c, from the slopes that a learner is told.

    It is a secant: how far the entries have moved, over how much their slopes have changed. While
    the slopes do not respond, it therefore grows with the moves, and so geometrically. A secant
    from the start is too long where the loss bends more sharply near its optimum, so it has a
    ceiling, which falls whenever the last move is seen to have gone too far.

    The latest block of entries counts at once. It may hold outliers, so it counts for good only
    through the median of three blocks.
    """

    sums: Array = field(default_factory=lambda: np.zeros(6))  # over the current block
    first_slopes: list[float] = field(default_factory=list)  # mean sizes, in up to three blocks
    slopes: list[float] = field(default_factory=list)
    distances: list[float] = field(default_factory=list)
    farthest: float = field(default_factory=lambda: tuning.ADAPTIVE.first_move)
    change: float = 0.0  # the largest so far
    ceiling: float = math.inf
    overshot: bool = False  # in the last block
    has_exploded: bool = False

    def observe(self, slopes: Array, played: Array, start: Array, before: Array) -> bool:
        """Take in some entries, as they are now and were. Tell whether a block is full."""
        _add_up(self.sums, slopes, played, start, before)
        return bool(self.sums[0] >= tuning.ADAPTIVE.secant_block and (self.slopes or self.sums[1]))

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
        """Return the secant step size, or the guess until the entries have moved enough."""
        tuned = tuning.ADAPTIVE
        first = median(self.first_slopes or [float(self.sums[1] / max(self.sums[0], 1))])
        change = max(self.change, tuned.min_change * first, *map(self._change, self.slopes[-1:]))
        farthest = max([self.farthest, *self.distances[-1:]])
        is_untested = farthest < tuned.min_change * guess * first and guess * change < 1
        return min(max(farthest / change if change else 0.0, guess * is_untested), self.ceiling)

    def moves(self, step_size: float, slopes: Array) -> Array:
        """Clip the moves once gradients have exploded, as those of exponential losses do."""
        moves = step_size * slopes
        if not self.has_exploded:
            return moves
        farthest = 3 * max(self.farthest, step_size * median(self.first_slopes))
        return moves.clip(-farthest, farthest)

    def _change(self, slope: float) -> float:
        """Estimate the change in the mean slope that is due to the move.

        The squares of the slopes differ by that of c times the move, whatever the noise.
        """
        first = median(self.first_slopes)
        return math.sqrt(abs(first - slope)) * math.sqrt(first + slope)


@compiled
def _add_up(sums: Array, slopes: Array, played: Array, start: Array, before: Array) -> None:
    slope = distance = along = squares = length = 0.0
    for k in range(slopes.size):
        move = played[k] - before[k]
        slope = slope + abs(slopes[k])
        distance = distance + abs(played[k] - start[k])
        along, length = along + move * slopes[k], length + move * move
        squares += move * slopes[k] * move * slopes[k]
    for k, term in enumerate((float(slopes.size), slope, distance, along, squares, length)):
        sums[k] += term
