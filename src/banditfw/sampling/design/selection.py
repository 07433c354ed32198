"""Which unit is drawn next. The library and studies share these, and differ only in storage."""

import heapq
import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from banditfw._core.jit.marks import Kernel, compiled
from banditfw._core.types import Array, Indices
from banditfw.bandits.evidence import Moments
from banditfw.sampling import tuning
from banditfw.sampling.design.allocation import Allocation
from banditfw.sampling.design.plan import Plan
from banditfw.sampling.draws import UNKNOWN, DrawColumns, DrawRecord, Draws, require_units
from banditfw.sampling.estimate.sample import Sample
from banditfw.sampling.intervals.sequential import BettingSequence

Seen = Callable[[], tuple[DrawColumns, Array]]  # gives the told draws, and their predictors


class Undrawn(NamedTuple):
    """A stratum's undrawn units fill the first of its slots, so a draw touches two slots."""

    slots: Any  # an array, or anything else that maps a slot to a unit
    sizes: Indices
    starts: Indices  # each stratum's first slot

    def look(self, stratum: int, left: int, uniform: float) -> int:
        """Return one of the units that are left, for a uniform in (0, 1]."""
        return int(self.slots[self._slot(stratum, left, uniform)])

    def take(self, stratum: int, left: int, uniform: float) -> int:
        unit = self.look(stratum, left, uniform)
        self.slots[self._slot(stratum, left, uniform)] = self.look(stratum, left, 0.0)
        return unit

    def take_unit(self, stratum: int, left: int, unit: int) -> None:
        first = int(self.starts[stratum])
        self.slots[self.slots.index(unit, first, first + left)] = self.look(stratum, left, 0.0)

    def remove(self, stratum: int, left: int, units: Indices) -> None:
        """Take several out, and move as few others as can be. The slots must be an array."""
        own = self.slots[self.starts[stratum] :][:left]
        is_gone, n_kept = np.isin(own, units), left - units.size
        own[:n_kept][is_gone[:n_kept]] = own[n_kept:][~is_gone[n_kept:]]

    def strata(self, left: Indices, drawn: DrawColumns) -> Indices:
        """Return every unit's stratum. The slots must be an array."""
        codes = np.repeat(np.arange(left.size), self.sizes)
        is_left = np.arange(codes.size) < (self.starts + left)[codes]
        strata = np.empty(codes.size, np.int64)
        strata[self.slots[is_left]] = codes[is_left]
        strata[require_units(drawn.units)] = drawn.strata
        return strata

    def put_back(self, stratum: int, left: int, unit: int) -> None:
        self.slots[int(self.starts[stratum]) + left] = unit

    def _slot(self, stratum: int, left: int, uniform: float) -> int:
        return int(self.starts[stratum]) + left - 1 - min(int(uniform * left), left - 1)


def first_slots(sizes: Any) -> Indices:
    return (np.cumsum(sizes) - sizes).astype(np.int64)


def all_undrawn(codes: Indices, sizes: Indices) -> Undrawn:
    slots = np.empty(codes.size, np.int32 if codes.size < 2**31 else np.int64)
    _group(codes, first_slots(sizes), slots)
    return Undrawn(slots, sizes, first_slots(sizes))


@compiled
def _group(codes: Indices, free: Indices, slots: Any) -> None:
    for unit in range(codes.size):
        slots[free[codes[unit]]] = unit
        free[codes[unit]] += 1


class Selector(Protocol):
    """Chooses the next unit, and hears what became of each."""

    @property
    def is_spent(self) -> bool:
        """Whether the budget or the frame is used up."""

    def select(self, id: int) -> DrawRecord:
        """Return the next draw, unless it `is_spent`."""

    def close(self, row: DrawRecord) -> None:
        """Take in a draw that is now told, missing or discarded."""


class StratumSelector:
    """Draws without replacement: the allocation picks a stratum, and then one of its undrawn units.

    Without a frame, the sources are endless and draws have no unit.
    """

    def __init__(
        self, plan: Plan, allocation: Allocation, undrawn: Undrawn | None, seen: Seen
    ) -> None:
        self._plan, self._allocation, self._undrawn, self._seen = plan, allocation, undrawn, seen
        if undrawn is not None:  # units that are known without a draw have lowered it
            allocation.capacity[:] = np.minimum(allocation.capacity, undrawn.sizes)
        allowed = (plan.budget or np.inf) + plan.n_random
        self._left = min(allowed, allocation.capacity.sum()) - allocation.issued.sum()
        self._is_planned = self._stale = bool(len(plan.allocations))
        choose = Allocation.next_as_planned if self._is_planned else Allocation.next_stratum
        self._next_stratum = Kernel(choose, allocation)
        self._include = Kernel(Moments.include, allocation.moments)

    @property
    def is_spent(self) -> bool:
        return bool(self._left <= 0)

    def select(self, id: int) -> DrawRecord:
        if self._stale:
            unknown = _unknown_shares(self._plan, self._allocation)
            self._allocation.rates[:] = _planned_rates(self._plan, self._seen) * unknown
            self._stale = False
        (stratum, weight, uniform), unit = self._next_stratum(), UNKNOWN
        if self._undrawn is not None:
            unit = self._undrawn.take(stratum, self._n_undrawn(stratum) + 1, uniform)
        self._left -= 1
        return DrawRecord(id, stratum, weight, unit)

    def close(self, row: DrawRecord) -> None:
        if row.status == "told":
            if row.weight and not math.isnan(row.values[0]):
                self._include(row.stratum, row.values[0])
            self._stale = self._is_planned
        elif row.status == "discarded":
            if self._undrawn is not None:
                self._undrawn.put_back(row.stratum, self._n_undrawn(row.stratum), row.unit)
            self._allocation.cancel(row.stratum, row.weight)
            self._left += 1

    def draw_again(self, row: DrawRecord) -> None:
        """Undo the discarding of a draw whose unit is still undrawn."""
        assert self._undrawn is not None
        self._undrawn.take_unit(row.stratum, self._n_undrawn(row.stratum), row.unit)
        self._allocation.issued[row.stratum] += 1
        self._allocation.credit[row.stratum] += row.weight
        self._left -= 1

    def forget_values(self) -> None:
        """Clear the moments, so that all told draws can be closed again after a correction."""
        for tally in self._allocation.moments:
            tally[:] = 0

    def _n_undrawn(self, stratum: int) -> int:
        return int(self._allocation.capacity[stratum]) - int(self._allocation.issued[stratum])


def take_in(
    plan: Plan,
    allocation: Allocation,
    undrawn: Undrawn,
    strata: Indices,
    units: Indices,
    *,
    random: bool,
) -> tuple[Plan, Array]:
    """Remove added units from the frame. Return the new plan, and the weight of each unit.

    Random ones count as draws at the rates of a simple random sample. Others only make their strata
    smaller.
    """
    allocation.capacity[:] = np.minimum(allocation.capacity, undrawn.sizes)
    left = (allocation.capacity - allocation.issued).astype(np.int64)
    for k, own in pd.Series(units).groupby(strata):
        undrawn.remove(k, left[k], own.to_numpy())
    counts = np.bincount(strata, minlength=left.size)
    if random:
        weights = np.ones(left.size) if len(plan.allocations) else 1 / allocation.shares
        allocation.issued[:] += counts
        allocation.credit[:] += counts * weights
        return plan._replace(n_random=plan.n_random + units.size), weights[strata]
    allocation.capacity[:] -= counts
    unknown = plan.sizes * _unknown_shares(plan, allocation)
    allocation.shares[:] = unknown / unknown.sum()
    return plan._replace(n_known=plan.n_known + units.size), np.zeros(units.size)


def _unknown_shares(plan: Plan, allocation: Allocation) -> Array:
    """Return the share of each stratum that was not known without a draw. Rates need it above 0."""
    return np.maximum(allocation.capacity, 0.5) / plan.sizes


def _planned_rates(plan: Plan, seen: Seen) -> Array:
    """After a third of the draws, switch to the planned allocation with the least variance.

    That is one choice among a few, so unlike free adaptation it leaves next to no bias.
    """
    sampled = np.arange(plan.sizes.size) != plan.whole
    shares, chosen = plan.allocations[:, sampled], 0
    if len(shares) > 1:
        told, predictors = seen()
        rows = (told.weights > 0) & ~np.isnan(told.values[:, 0])
        sample = Sample(plan, told.strata[rows], told.weights[rows], predictors[rows])
        values = told.values[rows, 0]
        is_due = values.size >= (plan.budget or tuning.DESIGN.usual_budget) / 3
        if is_due and (sample.n >= np.minimum(plan.sizes, 2)).all():
            residuals = sample.residuals(values) / sample.leverage_factors
            spreads = sample.total(residuals**2) / np.maximum(sample.n - 1, 1)
            chosen = int(np.argmin(((plan.sizes**2 * spreads)[sampled] / shares).sum(axis=1)))
    rates = np.full(sampled.size, np.inf)
    rates[sampled] = shares[chosen] / np.sqrt(plan.costs[sampled] / plan.costs.min())
    return rates


class BettingSelector:
    """Draws strata at random, and units with replacement, as a confidence sequence needs."""

    is_spent = False

    def __init__(
        self, sequence: BettingSequence, allocation: Allocation, undrawn: Undrawn | None
    ) -> None:
        self._sequence, self._allocation, self._undrawn = sequence, allocation, undrawn
        self._include = Kernel(Moments.include, allocation.moments)

    def select(self, id: int) -> DrawRecord:
        bet, undrawn, unit = self._sequence.place(self._allocation, id), self._undrawn, UNKNOWN
        if undrawn is not None:
            size = int(undrawn.sizes[bet.stratum])
            unit = undrawn.look(bet.stratum, size, self._allocation.stream.uniform())
        return DrawRecord(id, bet.stratum, bet.weight, unit)

    def close(self, row: DrawRecord) -> None:
        if row.status == "told":
            self._sequence.settle(row.id, row.values[0])
            self._include(row.stratum, row.values[0])
        else:
            self._sequence.withdraw(row.id)


class QueueSelector:
    """Hands out units that were all chosen at the start, so a discarded one comes again."""

    def __init__(self, units: Indices, strata: Indices, draws: Draws) -> None:
        taken = {row.unit for row in draws.rows.values() if row.status != "discarded"}
        self._units, self._strata = units.tolist(), strata.tolist()
        self._place = {unit: place for place, unit in enumerate(self._units)}
        self._waiting = [place for unit, place in self._place.items() if unit not in taken]

    @property
    def is_spent(self) -> bool:
        return not self._waiting

    def select(self, id: int) -> DrawRecord:
        place = heapq.heappop(self._waiting)
        return DrawRecord(id, self._strata[place], 1.0, self._units[place])

    def close(self, row: DrawRecord) -> None:
        if row.status == "discarded":
            heapq.heappush(self._waiting, self._place[row.unit])
