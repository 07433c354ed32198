"""Answer a question from the table of draws: a mean, a difference or a ratio, perhaps in part."""

from typing import Any, NamedTuple

import numpy as np

from banditfw._core import checks
from banditfw._core.messages import quoted
from banditfw._core.types import Array, Mask
from banditfw.sampling.draws import VALUE, Draws, ToldDraws
from banditfw.sampling.estimate import Estimate
from banditfw.sampling.intervals import FEW, Interval, interval, n_unusual
from banditfw.sampling.plan import Plan
from banditfw.sampling.quantity import Bounds, Pair, Quantity, read_quantity
from banditfw.sampling.sample import Sample, TooFewValues, pooled

_HEAVY = (
    "rare huge values within a stratum make this interval unsafe: it may well miss. "
    "Give a measure of size that goes with them, or cut the strata more finely"
)
_NO_WIDTH = "no stratum's values vary, so the interval has no width. Unseen units may differ"


class SubGroup(NamedTuple):
    name: str
    members: Mask  # among the told draws
    size: int  # in the frame


class Results:
    """The told draws of a plan. `predictors` has a row for each.

    With `lone`, no more will come, so a stratum with one value has to do.

    Attributes:
        drawn: The draws in the plan's own strata.
        sample: The same, in the strata that estimates use.
    """

    def __init__(
        self,
        plan: Plan,
        draws: Draws,
        told: ToldDraws,
        predictors: Array,
        bounds: Bounds,
        *,
        lone: bool = False,
    ) -> None:
        self._columns = dict(zip(draws.outcomes or (VALUE,), told.values.T, strict=True))
        self._least = 1 if lone and told.strata.size > 1 else 2  # values in a stratum
        self._pending = draws.count("pending", plan.sizes.size)
        self._missing = draws.count("missing", plan.sizes.size)
        self._bounds, self.drawn = bounds, Sample(plan, told.strata, told.weights, predictors)
        self._emptied = (self.drawn.n < 2) & (self._missing > 0) & (self._pending == 0)
        self.sample = pooled(self.drawn, self._emptied)

    def strata(self, outcome: Any = None, difference: Any = None, ratio: Any = None) -> Any:
        """Describe the values in each stratum; of a ratio, its first outcome."""
        values = read_quantity(self._columns, self._bounds, outcome, difference, ratio).over
        return self.drawn.describe(values, self._pending, self._missing)

    def estimate(self, level: float, group: SubGroup | None = None, **question: Any) -> Estimate:
        """`question` has one of `outcome`, `difference` and `ratio`, or none."""
        level, sample = checks.probability("level", level), self.sample
        sample.require_enough(self._least)
        quantity = read_quantity(self._columns, self._bounds, **question)
        overall = self._interval(quantity, None, level)
        found = overall if group is None else self._of_group(quantity, group, level)
        doubtful = sample.taken[sample.codes] < 1
        if group is not None:
            doubtful &= group.members & (group.members.sum() < group.size)
        warnings = self._of_the_plan()
        if doubtful.any():
            if overall.heavy_tailed:  # not the sub-group's own tail: few draws always look skewed
                warnings.append(_HEAVY)
            warnings += _doubts(quantity, doubtful, found)
        totals = self._totals(quantity, found, group, level)
        strata, ends = self.strata(**question), (found.low, found.high)
        return Estimate(found.mean, found.std_error, ends, strata, *totals, tuple(warnings))

    def _interval(self, quantity: Quantity, members: Mask | None, level: float) -> Interval:
        found = interval(self.sample, quantity.evidence(self.sample, members), level)
        return found.clipped(*quantity.limits) if quantity.limits else found

    def _of_group(self, quantity: Quantity, group: SubGroup, level: float) -> Interval:
        members, sample = group.members, self.sample
        if not members.any():
            raise TooFewValues(f"the sub-group {group.name} has no draws")
        if members.sum() == group.size:
            under = np.ones(members.size) if quantity.under is None else quantity.under
            if under[members].sum():
                exact = float(quantity.over[members].sum() / under[members].sum())
                return Interval(exact, exact, exact, 0.0, False)
        elif np.sum(members & (sample.taken[sample.codes] < 1)) < 2:
            raise TooFewValues(
                f"the sub-group {group.name} needs two draws besides those taken whole"
            )
        found = self._interval(quantity, members, level)
        positive = quantity.under is None and quantity.extremes is None and quantity.over.min() >= 0
        return found.clipped(0, np.inf) if positive else found

    def _totals(
        self, quantity: Quantity, found: Interval, group: SubGroup | None, level: float
    ) -> tuple[float | None, Pair | None]:
        plan = self.sample.plan
        if not plan.finite or quantity.under is not None:
            return None, None
        size = float(plan.sizes.sum() if group is None else group.size)
        if group is not None and plan.by_size and group.members.sum() < group.size:
            # Where units differ in size, their count is too weak a guide to scale by.
            size, part = float(plan.sizes.sum()), quantity.zero_outside(group.members)
            seen = part.over.sum() / size if found.low >= 0 <= quantity.over.min() else -np.inf
            found = self._interval(part._replace(limits=None), None, level).clipped(seen, np.inf)
        return found.mean * size, (found.low * size, found.high * size)

    def _of_the_plan(self) -> list[str]:
        plan, warnings = self.drawn.plan, []
        unseen = 0 if plan.whole is None else plan.sizes[plan.whole] - self.drawn.n[plan.whole]
        if unseen:
            warnings.append(
                f"{unseen:.0f} of the largest units, which were to be taken whole, have no value. "
                "The interval assumes that they are like the other large ones"
            )
        if lone := [quoted(self.sample.plan.labels[k]) for k in np.flatnonzero(self.sample.lone)]:
            warnings.append(
                f"one value cannot show the spread of {_some(lone)}. It is taken to be the widest "
                "that the sample shows, which is no guarantee"
            )
        if emptied := [quoted(plan.labels[k]) for k in np.flatnonzero(self._emptied)]:
            warnings.append(
                f"non-response left {_some(emptied)} with under two values. "
                "Each is pooled with a like stratum, which may bias the estimate"
            )
        return warnings


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + (" and more" if len(names) > 5 else "")


def _doubts(quantity: Quantity, rows: Mask, found: Interval) -> list[str]:
    if found.low == found.high:
        return [_NO_WIDTH]
    doubts = []
    for name, column in quantity.undeclared.items():
        values = column[rows]
        if (unusual := n_unusual(values)) is not None and unusual < FEW:
            least, most = (column.min(), column.max()) if np.ptp(column) else (0, 1)
            share = f"all but {unusual} of the" if unusual else "all"
            doubts.append(
                f"{quoted(name)} is {np.median(values):g} in {share} {values.size} draws, so the "
                f"interval cannot be trusted if other units lie outside {least:g} to {most:g}. "
                "Declare its bounds, such as 0 and 1, or for errors in amounts take an audit sample"
            )
    return doubts
