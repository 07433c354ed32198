"""Which unit is drawn next. The library and studies share these, and differ only in storage."""

import heapq
from collections.abc import Callable
from typing import Protocol

import numpy as np

from banditfw._core.compiled import Kernel
from banditfw._core.types import Array, Indices
from banditfw.allocation.moments import Moments
from banditfw.allocation.sampling.betting import ConfidenceSequence
from banditfw.allocation.sampling.draws import UNKNOWN, Draws, Row
from banditfw.allocation.sampling.plan import USUAL_BUDGET, Plan
from banditfw.allocation.sampling.rule import StratumRule
from banditfw.allocation.sampling.sample import Sample
from banditfw.allocation.sampling.urn import Urn

Seen = Callable[[], tuple[Sample, Array]]  # gives the told draws, and their first outcome


class Dealer(Protocol):
    @property
    def is_spent(self) -> bool:
        """Whether the budget or the frame is used up."""

    def deal(self, id: int) -> Row:
        """Return the next draw, unless it `is_spent`."""

    def close(self, row: Row) -> None:
        """Take in a draw that is now told, missing or discarded."""


class StratumDealer:
    """Draws without replacement: the rule picks a stratum, and the urn one of its units.

    Without an urn, the sources are endless and draws have no unit.
    """

    def __init__(self, plan: Plan, rule: StratumRule, urn: Urn | None, seen: Seen) -> None:
        self._plan, self._rule, self._urn, self._seen = plan, rule, urn, seen
        if urn is not None:
            rule.capacity[:] = urn.sizes
        self._left = min(plan.budget or np.inf, rule.capacity.sum()) - rule.issued.sum()
        self._is_planned = self._stale = bool(len(plan.allocations))
        choose = StratumRule.next_as_planned if self._is_planned else StratumRule.next_stratum
        self._next_stratum = Kernel(choose, rule)
        self._include = Kernel(Moments.include, rule.moments)

    @property
    def is_spent(self) -> bool:
        return bool(self._left <= 0)

    def deal(self, id: int) -> Row:
        if self._stale:
            self._rule.rates[:], self._stale = _planned_rates(self._plan, self._seen), False
        (stratum, weight, uniform), unit = self._next_stratum(), UNKNOWN
        if self._urn is not None:
            unit = self._urn.take(stratum, self._undrawn(stratum) + 1, uniform)
        self._left -= 1
        return Row(id, stratum, weight, unit)

    def close(self, row: Row) -> None:
        if row.status == "told":
            self._include(row.stratum, row.values[0])
            self._stale = self._is_planned
        elif row.status == "discarded":
            if self._urn is not None:
                self._urn.put_back(row.stratum, self._undrawn(row.stratum), row.unit)
            self._rule.cancel(row.stratum, row.weight)
            self._left += 1

    def forget_values(self) -> None:
        """Before all told draws are closed again, after a correction."""
        for tally in self._rule.moments:
            tally[:] = 0

    def _undrawn(self, stratum: int) -> int:
        return int(self._rule.capacity[stratum]) - int(self._rule.issued[stratum])


def _planned_rates(plan: Plan, seen: Seen) -> Array:
    """After a third of the draws, take the planned allocation that the residuals favour.

    That is one choice among a few, so unlike free adaptation it leaves next to no bias.
    """
    sampled = np.arange(plan.sizes.size) != plan.whole
    shares, chosen = plan.allocations[:, sampled], 0
    if len(shares) > 1:
        sample, values = seen()
        if (
            values.size >= (plan.budget or USUAL_BUDGET) / 3
            and (sample.n >= np.minimum(plan.sizes, 2)).all()
        ):
            spreads = sample.total(sample.residuals(values) ** 2) / np.maximum(sample.n - 1, 1)
            chosen = int(np.argmin(((plan.sizes**2 * spreads)[sampled] / shares).sum(axis=1)))
    rates = np.full(sampled.size, np.inf)
    rates[sampled] = shares[chosen] / np.sqrt(plan.costs[sampled] / plan.costs.min())
    return rates


class BettingDealer:
    """Draws strata at random, and units with replacement, as a confidence sequence needs."""

    is_spent = False

    def __init__(self, sequence: ConfidenceSequence, rule: StratumRule, urn: Urn | None) -> None:
        self._sequence, self._rule, self._urn = sequence, rule, urn
        self._include = Kernel(Moments.include, rule.moments)

    def deal(self, id: int) -> Row:
        bet, urn, unit = self._sequence.place(self._rule, id), self._urn, UNKNOWN
        if urn is not None:
            unit = urn.look(bet.stratum, int(urn.sizes[bet.stratum]), self._rule.stream.uniform())
        return Row(id, bet.stratum, bet.weight, unit)

    def close(self, row: Row) -> None:
        if row.status == "told":
            self._sequence.settle(row.id, row.values[0])
            self._include(row.stratum, row.values[0])
        else:
            self._sequence.withdraw(row.id)


class QueueDealer:
    """Hands out units that were all chosen at the start, so a discarded one comes again."""

    def __init__(self, units: Indices, strata: Indices, draws: Draws) -> None:
        taken = {row.unit for row in draws.rows.values() if row.status != "discarded"}
        self._units, self._strata = units.tolist(), strata.tolist()
        self._place = {unit: place for place, unit in enumerate(self._units)}
        self._waiting = [place for unit, place in self._place.items() if unit not in taken]

    @property
    def is_spent(self) -> bool:
        return not self._waiting

    def deal(self, id: int) -> Row:
        place = heapq.heappop(self._waiting)
        return Row(id, self._strata[place], 1.0, self._units[place])

    def close(self, row: Row) -> None:
        if row.status == "discarded":
            heapq.heappush(self._waiting, self._place[row.unit])
