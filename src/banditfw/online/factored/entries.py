"""Learn from the entries of sparse gradients, by the filter.

The filter wants a value for each entry, and a learner is told only a slope. Where the loss has the
curvature c, the value at which that slope would vanish is x - g / c. So 1 / c is the step size, and
it is measured as a secant: how far the entries have moved, over how much their slopes have changed.
"""

import math
from dataclasses import astuple, dataclass, field
from statistics import median
from typing import Any

import numpy as np

from banditfw._core.low_rank import LowRank, assembled
from banditfw._core.randomness import RandomStream
from banditfw._core.types import Array, Indices
from banditfw.online.factored.filter import FactorFilter
from banditfw.sets.factored.base import DEFAULT_MAX_RANK, FactoredSet

_FIRST_MOVE = 1e-5  # as a share of the entries that the radius allows
_LEAST_CHANGE = 0.25  # of the first slopes; a smaller one cannot be told from noise
_BLOCK = 64  # the least number of entries that are averaged
# Copying so many rows takes about as long as a round without entries does, and as one entry does.
_ROWS_FOR_A_ROUND, _ROWS_FOR_AN_ENTRY = 8000, 8


@dataclass
class Secant:
    """While the slopes do not respond, the step size grows with the moves, and so geometrically.

    The latest block counts at once. It counts for good only as the median of three, since it may be
    wild.
    """

    n_entries: int = 0  # in the current block, with the sums of their absolute slopes and moves
    slope_sum: float = 0.0
    move_sum: float = 0.0
    first_slopes: list[float] = field(default_factory=list)  # means of up to three blocks
    slopes: list[float] = field(default_factory=list)
    moves: list[float] = field(default_factory=list)
    farthest: float = _FIRST_MOVE
    change: float = 0.0  # the largest so far

    def step_size(self, slopes: Array, moves: Array) -> float:
        self.n_entries += slopes.size
        self.slope_sum += float(abs(slopes).sum())
        self.move_sum += float(abs(moves).sum())
        if not self.slopes and (self.n_entries < _BLOCK or not self.slope_sum):
            return _FIRST_MOVE * self.n_entries / self.slope_sum if self.slope_sum else 0.0
        if self.n_entries >= _BLOCK:
            self._close_block()
        least = _LEAST_CHANGE * median(self.first_slopes)
        change = max(self.change, self._change(self.slopes[-1]), least)
        return max(self.farthest, self.moves[-1]) / change if change else 0.0

    def _close_block(self) -> None:
        self.slopes = [*self.slopes[-2:], self.slope_sum / self.n_entries]
        self.moves = [*self.moves[-2:], self.move_sum / self.n_entries]
        self.n_entries, self.slope_sum, self.move_sum = 0, 0.0, 0.0
        if len(self.first_slopes) < 3:
            self.first_slopes = self.slopes
        self.farthest = max(self.farthest, median(self.moves))
        self.change = max(self.change, self._change(median(self.slopes)))

    def _change(self, slope: float) -> float:
        """The squares of the slopes differ by that of c times the move, whatever the noise."""
        first = median(self.first_slopes)
        return math.sqrt(abs(first - slope)) * math.sqrt(first + slope)


class EntrySteps:
    """The filter works in units of the entries that the radius allows."""

    def __init__(
        self, region: FactoredSet, start: LowRank, stream: RandomStream, keep: float
    ) -> None:
        self._region, self._keep, self._secant = region, keep, Secant()
        self._unit = region.max_norm / math.sqrt(math.prod(region.shape))
        x = region.diagonal(start)
        self._start = assembled(x.left, x.values.clip(0) / self._unit, x.right)
        max_rank = region.max_rank or DEFAULT_MAX_RANK
        self._filter = FactorFilter(self._start, stream, max_rank, symmetric=region.is_symmetric)
        self._step_size = 0.0  # when the filter last forgot
        self._diagonal = 0.0  # the mean slope there
        self._n_rounds = self._n_entries = 0  # since the last point

    def learn(
        self, anchor: LowRank, rows: Indices, columns: Indices, slopes: Array
    ) -> LowRank | None:
        """Return a new point, once the rounds since the last one pay for copying the factors."""
        if self._region.is_symmetric:
            rows, columns, slopes = self._on_one_factor(rows, columns, slopes)
        played = assembled(anchor.left, anchor.values / self._unit, anchor.right)[rows, columns]
        moves = played - self._start[rows, columns] if self._start.rank else played
        step_size = self._secant.step_size(slopes, moves)
        if step_size > 1.5 * self._step_size:
            # Earlier values fell short, and looked the more precise for it.
            if self._step_size:
                self._filter.forget(max(self._step_size / step_size, 1e-6) ** 2)
            self._step_size = step_size
        self._filter.learn(rows.astype("i4"), columns.astype("i4"), played - step_size * slopes)
        self._n_rounds, self._n_entries = self._n_rounds + 1, self._n_entries + slopes.size
        paid = _ROWS_FOR_A_ROUND * self._n_rounds + _ROWS_FOR_AN_ENTRY * self._n_entries
        return self._next_point() if paid >= sum(anchor.shape) else None

    def _on_one_factor(self, rows: Indices, columns: Indices, slopes: Array) -> tuple[Any, ...]:
        """An entry on the diagonal has one row for both its sides, so it is learnt twice.

        The trace is fixed, so a slope that would shrink all of the diagonal is taken off. One that
        would stretch it is met by the radius.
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
        own = self._step_size, self._diagonal, self._n_rounds, self._n_entries
        return {"filter": self._filter.snapshot(), "secant": astuple(self._secant), "own": own}

    def resume(self, saved: dict[str, Any]) -> None:
        self._filter.resume(saved["filter"], self._region.shape)
        self._secant = Secant(*saved["secant"])
        self._step_size, self._diagonal, self._n_rounds, self._n_entries = saved["own"]
