"""Learn from the entries of sparse gradients, by the filter.

The filter wants a value for each entry, and a learner is told only a slope. Where the loss has the
curvature c, the value at which that slope would vanish is x - g / c.
"""

import math
from dataclasses import astuple
from typing import Any

import numpy as np

from banditfw._core.low_rank import LowRank, assembled
from banditfw._core.randomness import RandomStream
from banditfw._core.types import Array, Indices
from banditfw.online.factored.filter import FactorFilter
from banditfw.online.factored.step_size import StepSize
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
        self._start = self._before = start  # and the point that was played in the last block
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
