"""Adaptive stratified sampling with an honest interval."""

from collections.abc import Mapping, Sequence
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.alignment import joined_rows
from banditfw._core.jit.marks import arrays_in, refill
from banditfw._core.labels import encode, storable
from banditfw._core.messages import beside, quoted
from banditfw._core.types import Array, Indices, Seed
from banditfw.bandits.evidence import Draw
from banditfw.sampling.allocation import make_allocation
from banditfw.sampling.betting import ConfidenceSequence
from banditfw.sampling.conversation import Sampler
from banditfw.sampling.draws import VALUE, ToldDraws, require_units
from banditfw.sampling.estimate import Estimate, announced
from banditfw.sampling.plan import Plan, align_costs, in_order, plain_plan, split_mapping
from banditfw.sampling.planning import plan_frame
from banditfw.sampling.quantity import Bounds, check_bounds, require_within
from banditfw.sampling.questions import Results, SubGroup
from banditfw.sampling.sample import Sample
from banditfw.sampling.selection import BettingSelector, StratumSelector, Undrawn, all_undrawn

ByStratum: TypeAlias = Mapping[Any, float] | ArrayLike


class StratifiedSampler(Sampler):
    """Estimate a mean from few draws, by drawing more where values vary more.

    Each draw's weight is fixed before its value is seen, which removes most of the bias that
    adapting causes. The allocation has no proof, and is nearly, not exactly, unbiased.

    This constructor is for endless sources; for a list of units, use `from_frame`.

    Args:
        weights: Each stratum's share of the population, at any scale: a mapping from labels, or a
            sequence, whose labels are 0, 1, ...
        costs: The cost of a draw from each stratum, in the same form.
        seed: What `numpy.random.default_rng` takes.
        bounds: The least and the greatest possible value, such as (0, 1), or a mapping to such a
            pair from some outcomes. With them, values that are nearly all alike need no warning.
        half_width: With `bounds`, makes the interval valid at any stopping time, and `done` true
            once it is this narrow. Strata are then drawn at random, and units with replacement.
        level: The confidence level that `estimate` and `done` use.

    Examples:
        >>> rng = np.random.default_rng(0)
        >>> sampler = bfw.StratifiedSampler({"calm": 0.9, "wild": 0.1}, seed=0)
        >>> for _ in range(10):
        ...     for draw in sampler.ask_many(50):
        ...         sampler.tell(draw, rng.normal(5, {"calm": 1, "wild": 30}[draw.arm]))
        >>> low, high = sampler.estimate().interval
        >>> low < 5 < high
        True
    """

    def __init__(
        self,
        weights: ByStratum,
        *,
        costs: ByStratum | None = None,
        seed: Seed = None,
        bounds: Bounds = None,
        half_width: float | None = None,
        level: float = 0.95,
    ) -> None:
        super().__init__()
        self._labels, sizes = split_mapping("weights", weights)
        costs = align_costs(costs, self._labels, self._labels)
        self._level, self._bounds = checks.probability("level", level), check_bounds(bounds)
        self._sequence: ConfidenceSequence | None = None
        if half_width is not None:
            self._sequence = ConfidenceSequence(bounds, half_width, self._level)
        self._frame: pd.DataFrame | None = None
        self._predictors: Array | None = None
        self._allocation = make_allocation(sizes, costs, seed)
        self._follow(plain_plan(self._labels, sizes, False, costs), None)

    @classmethod
    def from_labels(
        cls,
        labels: Any,
        *,
        costs: ByStratum | None = None,
        seed: Seed = None,
        bounds: Bounds = None,
        half_width: float | None = None,
        level: float = 0.95,
    ) -> Self:
        """Sample a finite frame without replacement. A draw's `unit` is a position in `labels`.

        Args:
            labels: Each unit's stratum: strings, numbers or categories, with none missing.
            costs: A mapping from labels, or a sequence in the order of the sorted labels.
            seed: What `numpy.random.default_rng` takes.
            bounds: As for the constructor.
            half_width: As for the constructor.
            level: As for the constructor.
        """
        codes, names = encode(labels)
        sizes = np.bincount(codes)
        sampler = cls(
            dict(zip(names, sizes, strict=True)),
            costs=align_costs(costs, names, in_order(names)),
            seed=seed,
            bounds=bounds,
            half_width=half_width,
            level=level,
        )
        plan = sampler._plan._replace(finite=half_width is None)
        sampler._follow(plan, all_undrawn(codes, sizes))
        return sampler

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        *,
        budget: int | None = None,
        strata: str | Sequence[str] | None = None,
        predict: str | Sequence[str] | None = None,
        size: str | None = None,
        costs: ByStratum | str | None = None,
        bounds: Bounds = None,
        seed: Seed = None,
    ) -> Self:
        """Sample a table's rows, guided by what its columns already say.

        A draw's `unit` is a row's position. With no column named, the sample is simple random.
        Poor or biased predictions cost a little precision, and do not bias the estimate.

        Args:
            frame: A row for each unit.
            budget: The most draws to make.
            strata: Columns of groups, which are crossed.
            predict: Columns of cheap predictions of the outcome, such as a judge's verdict, a
                probability or last year's value. They may have blanks. A skewed one that is
                never negative serves as the size, if none is given.
            size: A column to which the outcome is roughly proportional. It needs `budget`. The
                largest units are taken with certainty, and go out first.
            costs: A column, or as for `from_labels`, with tuples for crossed strata.
            bounds: As for the constructor.
            seed: What `numpy.random.default_rng` takes.
        """
        plan, codes, predictors = plan_frame(
            frame, budget=budget, strata=strata, predict=predict, size=size, costs=costs
        )
        weights = dict(zip(plan.labels, plan.sizes, strict=True))
        sampler = cls(weights, costs=plan.costs, bounds=bounds, seed=seed)
        sampler._frame, sampler._predictors = frame.copy(), predictors
        sampler._follow(plan, all_undrawn(codes, plan.sizes.astype(np.int64)))
        return sampler

    @property
    def done(self) -> bool:
        """Whether the interval is as narrow as was asked, or the budget or frame is used up."""
        return super().done if self._sequence is None else self._sequence.done

    def tell(self, ticket: Draw | int, value: float | Mapping[str, float]) -> None:
        """Close a draw, or the draw with this id.

        Args:
            ticket: The draw.
            value: Its value, or a mapping from outcomes to values. Every draw must give the same
                outcomes, and the first one steers the draws.
        """
        draw, values = self._ledger.find(ticket), self._draws.read(value)
        if self._bounds:
            require_within(self._bounds, {name: [x] for name, x in values.items()})
        self._close(draw, "told", values)

    def discard(self, ticket: Draw | int, *, missing: bool = False) -> None:
        """Give up an open draw.

        Args:
            ticket: The draw, or its id.
            missing: False if it was never tried, so that its unit can be drawn again. True for
                non-response: the unit stays out, and is assumed to be missing at random within
                its stratum.
        """
        self._close(self._ledger.find(ticket), "missing" if missing else "discarded")

    def estimate(
        self,
        level: float | None = None,
        *,
        outcome: str | None = None,
        difference: tuple[str, str] | None = None,
        ratio: tuple[str, str] | None = None,
        where: ArrayLike | None = None,
    ) -> Estimate:
        """Estimate a mean and a total from the values told so far.

        It warns when the interval is unsafe. Unless the sampler has a `half_width`, do not stop
        because the interval looks narrow: it would miss too often.

        Args:
            level: The confidence level; by default the sampler's, which is 0.95 unless it was set.
            outcome: Which one; by default the first.
            difference: Two outcomes, for the first less the second.
            ratio: Two outcomes, for the first's total over the second's.
            where: True or False for each unit of the frame, to estimate for a sub-group.
        """
        told, level = self._draws.told(), self._level if level is None else level
        if self._sequence is not None:
            first = (None, *self._draws.outcomes[:1])
            asks_more = outcome not in first or difference or ratio or where is not None
            if level != self._level or asks_more:
                keeps = f"keeps its level, {self._level}, and estimates its first outcome alone"
                raise ValueError(f"a sampler with a half_width {keeps}")
            return self._sequential_estimate(self._sequence, told)
        group = None if where is None else self._sub_group(where, told.units)
        question = {"outcome": outcome, "difference": difference, "ratio": ratio}
        return announced(self._results(told).estimate(level, group, **question))

    def to_frame(self) -> pd.DataFrame:
        """Return the frame's told rows, with outcomes, `stratum`, `stratum size` and `weight`.

        A weight is the number of units that a row stands for, so weighted sums are the estimates.
        A column of the frame with one of these names gets " (frame)" after it.
        """
        told, plan = self._draws.told(), self._plan
        sample = self._results(told).sample
        rows = pd.DataFrame(index=range(told.units.size))
        if self._frame is not None:
            rows = self._frame.iloc[told.units]
        elif self._undrawn is not None:
            rows.index = pd.Index(require_units(told.units), name="unit")
        design = {
            "stratum": [plan.labels[k] for k in told.strata],
            "stratum size": plan.sizes[told.strata],
            "weight": sample.unit_weights,
        }
        outcomes = zip(self._draws.outcomes or [VALUE], told.values.T, strict=True)
        return with_results(rows, dict(outcomes) | design)

    def __repr__(self) -> str:
        counts = f"told={len(self._draws.having('told'))}, pending={len(self._ledger.open)}"
        return f"StratifiedSampler(strata={len(self._labels)}, {counts})"

    def _follow(self, plan: Plan, undrawn: Undrawn | None) -> None:
        self._plan, self._undrawn = plan, undrawn
        if self._sequence is None:
            self._selector = StratumSelector(plan, self._allocation, undrawn, self._seen)
        else:
            self._selector = BettingSelector(self._sequence, self._allocation, undrawn)

    def _results(self, told: ToldDraws) -> Results:
        plan, known = self._plan, np.empty((told.units.size, 0))
        if not plan.finite:
            plan = plan._replace(sizes=self._allocation.shares)
        if self._predictors is not None:
            known = self._predictors[told.units]
        return Results(plan, self._draws, told, known, self._bounds)

    def _seen(self) -> tuple[Sample, Array]:
        told = self._draws.told()
        return self._results(told).drawn, told.values[:, 0]

    def _sequential_estimate(self, sequence: ConfidenceSequence, told: ToldDraws) -> Estimate:
        (mean, error), (low, high) = sequence.mean_and_error(), sequence.interval
        size = float(self._plan.sizes.sum())
        totals = (None, None) if self._undrawn is None else (mean * size, (low * size, high * size))
        return Estimate(mean, error, (low, high), self._results(told).strata(), *totals)

    def _sub_group(self, where: Any, units: Indices) -> SubGroup:
        if self._undrawn is None:
            raise ValueError("where needs a frame, and these sources are endless")
        name, size = getattr(where, "name", None), len(self._undrawn.slots)
        if isinstance(where, pd.Series) and self._frame is not None:
            wider = where[where.index.isin(self._frame.index)]  # it may come from a larger table
            where = joined_rows("where", wider, self._frame, "the frame")
        mask = np.asarray(where)
        if mask.dtype != bool or mask.shape != (size,):
            raise ValueError(f"where must be True or False for each of the frame's {size} units")
        marked = "that where marks" if name is None else f"by {quoted(name)}"
        described = f"{marked} ({mask.sum()} units)"
        return SubGroup(described, mask[require_units(units)], int(mask.sum()))

    @property
    def _settings(self) -> dict[str, Any]:
        return {
            "weights": dict(zip(storable("stratum", self._labels), self._plan.sizes, strict=True)),
            "costs": self._plan.costs,
            "bounds": self._bounds,
            "half_width": self._sequence and self._sequence.half_width,
            "level": self._level,
        }

    def _snapshot(self) -> dict[str, Any]:
        plan = self._plan
        return super()._snapshot() | {
            "memory": arrays_in(self._allocation),
            "undrawn": self._undrawn,
            "plan": (plan.centres, plan.allocations, plan.whole, plan.by_size, plan.budget),
            "frame": self._frame,
            "predictors": self._predictors,
            "sequence": self._sequence and self._sequence.snapshot(),
        }

    def _resume(self, state: dict[str, Any]) -> None:
        super()._resume(state)
        refill(arrays_in(self._allocation), state["memory"])
        self._frame, self._predictors = state["frame"], state["predictors"]
        undrawn, plan = state["undrawn"] and Undrawn(*state["undrawn"]), self._plan
        finite = undrawn is not None and self._sequence is None
        self._follow(Plan(plan.labels, plan.sizes, finite, plan.costs, *state["plan"]), undrawn)
        if self._sequence is not None:
            self._sequence.resume(state["sequence"])


def with_results(rows: pd.DataFrame, results: dict[str, Any]) -> pd.DataFrame:
    return rows.rename(columns=lambda name: beside(name, results)).assign(**results)
