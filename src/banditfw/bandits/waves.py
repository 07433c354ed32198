"""An allocator's values by wave and arm, from which its arms are compared."""

import array
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from banditfw._core.types import Array, Indices
from banditfw.bandits import tuning
from banditfw.bandits.comparison import (
    Cells,
    WaveComparison,
    cells_of,
    merged,
    values_of,
    wave_terms,
)

_MAX_RECENT = 3 * 2**16  # numbers that wait to be summed up
_MAX_RIVALS = 16  # only the arms with the most values rule others out, which keeps many arms quick


class WaveCells(NamedTuple):
    """A cell for each arm that has values in a wave, sorted by wave."""

    waves: Indices
    arms: Indices
    cells: Cells

    def at(self, index: Any) -> "WaveCells":
        return WaveCells(self.waves[index], self.arms[index], self.cells.at(index))

    def comparisons(self, n_arms: int, risk: float) -> Iterator[tuple[int, WaveComparison]]:
        """Yield each of the most drawn arms, and how all arms compare with it."""
        waves, arms, cells = self
        values = values_of(cells, cells.squares.sum() / max((cells.n - 1).sum(), 1))
        for rival in np.argsort(-np.bincount(arms, cells.n, n_arms), kind="stable")[:_MAX_RIVALS]:
            rivals = self.at(arms == rival)
            shared = self.at(np.isin(waves, rivals.waves))
            beside = rivals.cells.at(np.searchsorted(rivals.waves, shared.waves))
            sums = [np.bincount(shared.arms, x, n_arms) for x in wave_terms(shared.cells, beside)]
            yield (
                rival,
                WaveComparison(np.array(sums), values, risk, tuning.COMPARISON.prior_weight),
            )


class WaveLog:
    """A call of `ask_many` is a wave, and so is a run of single draws.

    The first kind is numbered by minus its first ticket, and the second from 0. The runs grow with
    the root of the draws, so they stay few, and each is ever shorter beside the whole.
    """

    def __init__(self, n_arms: int) -> None:
        self._n_arms = n_arms
        self._edges: list[int] = []  # each call's first ticket, and the one after its last
        self._recent = array.array("d")  # a ticket, an arm and a value, for each
        self._parts = [np.zeros((5, 0))]  # the rows of `WaveCells`, in which a cell may recur

    def open_wave(self, first: int, n_draws: int) -> None:
        self._edges += first, first + n_draws

    def include(self, ticket: int, arm: int, value: float) -> None:
        self._recent.extend((ticket, arm, value))
        if len(self._recent) >= _MAX_RECENT:
            self._sum_up()

    def include_run(self, first: int, arms: Indices, values: Array) -> None:
        """Take single draws with consecutive tickets, all at once."""
        runs = self._run_of(np.arange(first, first + arms.size))
        groups = (runs - runs[0]) * self._n_arms + arms
        cells = cells_of(groups, values, groups.max() + 1)
        (filled,) = cells.n.nonzero()
        waves, arms = np.divmod(filled, self._n_arms)
        self._parts.append(np.array([runs[0] + waves, arms, *cells.at(filled)]))

    def closed(self, open_tickets: Sequence[int]) -> WaveCells:
        """Leave out the waves with open draws, since the values that come first may differ."""
        waves, arms, *cells = self._sum_up()
        found = WaveCells(waves.astype(np.int64), arms.astype(np.int64), Cells(*cells))
        return found.at(~np.isin(found.waves, self._wave_of(np.array(open_tickets, np.int64))))

    def snapshot(self) -> dict[str, Any]:
        return {"edges": np.array(self._edges, np.int64), "cells": self._sum_up()}

    def resume(self, state: dict[str, Any]) -> None:
        self._edges, self._parts = state["edges"].tolist(), [state["cells"]]

    def _run_of(self, tickets: Any) -> Indices:
        scale = self._n_arms * tuning.COMPARISON.wave_length**2 / 4
        return np.sqrt(tickets / scale).astype(np.int64)

    def _wave_of(self, tickets: Any) -> Indices:
        n_passed = np.searchsorted(self._edges, tickets, side="right")
        return np.where(n_passed % 2, -np.array([0, *self._edges])[n_passed], self._run_of(tickets))

    def _sum_up(self) -> Array:
        tickets, arms, values = np.array(self._recent).reshape(-1, 3).T
        recent = [self._wave_of(tickets), arms, np.ones_like(values), values, 0 * values]
        waves, arms, *cells = np.hstack([*self._parts, recent])
        keys, groups = np.unique(waves * self._n_arms + arms, return_inverse=True)
        summed = np.array(
            [*np.divmod(keys, self._n_arms), *merged(groups, Cells(*cells), keys.size)]
        )
        self._parts, self._recent = [summed], array.array("d")
        return summed
