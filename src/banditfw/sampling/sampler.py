"""Adaptive stratified sampling with an honest interval."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from banditfw._core import checks
from banditfw._core.jit.marks import arrays_in, refill
from banditfw._core.labels import encode, storable
from banditfw._core.messages import beside, warn
from banditfw._core.types import Array, Indices, Seed
from banditfw.bandits.evidence import Draw
from banditfw.sampling.base import Sampler, budget_change
from banditfw.sampling.design.allocation import make_allocation
from banditfw.sampling.design.plan import Plan, align_costs, in_order, plain_plan, split_mapping
from banditfw.sampling.design.selection import (
    BettingSelector,
    StratumSelector,
    Undrawn,
    all_undrawn,
    take_in,
)
from banditfw.sampling.design.strata import plan_frame
from banditfw.sampling.draws import VALUE, DrawColumns, DrawRecord, read_added, require_units
from banditfw.sampling.estimate.comparisons import Compared, rank_outcomes, score_classifier
from banditfw.sampling.estimate.estimate import Estimate, announced
from banditfw.sampling.estimate.quantity import Bounds, check_bounds, require_within
from banditfw.sampling.estimate.results import Inquiry, Results, design_columns
from banditfw.sampling.intervals.sequential import BettingSequence
from banditfw.sampling.population import FramePopulation, SubGroup, read_sub_group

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
        >>> sampler = bfw.StratifiedSampler({"calm": 0.9, "noisy": 0.1}, seed=0)
        >>> for _ in range(10):
        ...     for draw in sampler.ask_many(50):
        ...         sampler.tell(draw, rng.normal(5, {"calm": 1, "noisy": 30}[draw.arm]))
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
        self._level = checks.probability("level", level)
        self._bounds = check_bounds(bounds)
        self._sequence: BettingSequence | None = None
        if half_width is not None:
            self._sequence = BettingSequence(bounds, half_width, self._level)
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

    def tell(self, ticket: Draw | int, value: float | Mapping[str, float | None]) -> None:
        """Close a draw, or the draw with this id.

        Args:
            ticket: The draw.
            value: Its value, or a mapping from outcomes to values. Every draw must name the same
                outcomes, and the first one steers the draws. None or NaN stands for no answer.
        """
        draw = self._ledger.find(ticket)
        values = self._draws.read(value)
        if self._bounds:
            require_within(self._bounds, {name: [x] for name, x in values.items()})
        if self._sequence is not None and np.isnan(next(iter(values.values()))):
            raise ValueError("a sampler with a half_width needs the first outcome of every draw")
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

    def add(self, units: ArrayLike, values: Any, *, random: bool = False) -> None:
        """Enter results that were never asked for. They use up no budget, and are not drawn again.

        Args:
            units: Their positions in the frame. None may have been drawn.
            values: One for each, or a DataFrame or a mapping with a column for each outcome.
            random: True if they are a simple random sample of the frame: they then count as draws.
                Otherwise each stands only for itself, so it does not matter how they were picked.
                Add those first, since they help only the draws that come after them.
        """
        if self._undrawn is None or self._sequence is not None:
            raise ValueError("add needs a frame, and a sampler without a half_width")
        labels = (
            pd.RangeIndex(len(self._undrawn.slots)) if self._frame is None else self._frame.index
        )
        places, rows = read_added(self._draws, units, values, labels, random=random)
        if not rows:
            return
        require_within(self._bounds, {name: [row[name] for row in rows] for name in rows[0]})
        strata = self._population.strata[places]
        plan, weights = take_in(
            self._plan, self._allocation, self._undrawn, strata, places, random=random
        )
        self._follow(plan, self._undrawn)
        for stratum, weight, unit, row in zip(
            strata.tolist(), weights.tolist(), places.tolist(), rows, strict=True
        ):
            record = DrawRecord(self._ledger.next_id, stratum, weight, unit)
            self._draws.rows[record.id] = record
            self._close(self._issue(record), "told", row)

    def amend(self, *, budget: int | None = None) -> list[str]:
        """Change the budget, and return what changed. Every result and open draw stays.

        Estimates stay valid. A verdict needs more evidence at each later end than at the first.
        """
        if budget is None:
            return []
        if self._sequence is not None:
            raise ValueError("a sampler with a half_width has no budget: it ends when it is done")
        before, budget = self._plan.budget, checks.count("budget", budget, least=2)
        n_closed = sum(len(self._draws.having(status)) for status in ("told", "missing"))
        self._follow(
            self._plan.with_budget(budget, n_closed, len(self._ledger.open)), self._undrawn
        )
        return budget_change(before, budget)

    def estimate(
        self,
        level: float | None = None,
        *,
        outcome: str | None = None,
        difference: tuple[str, str] | None = None,
        ratio: tuple[str, str] | None = None,
        quantile: float | None = None,
        where: ArrayLike | None = None,
        adjust: str | Sequence[str] | None = None,
        anytime: bool = False,
    ) -> Estimate:
        """Estimate a mean and a total from the values told so far.

        The ordinary interval is for one look. To act on whichever look pleases you, read the
        `verdict` of a difference, or pass `anytime=True`.

        Args:
            level: The confidence level; by default the sampler's, which is 0.95 unless it was set.
            outcome: Which one; by default the first.
            difference: Two outcomes, for the first less the second.
            ratio: Two outcomes, for the first's total over the second's.
            quantile: Estimate this quantile in place of the mean, such as 0.5 for the median.
            where: True or False for each unit of the frame, to estimate for a sub-group.
            adjust: Columns of the frame that non-response goes with, to correct for it.
            anytime: Give a wider interval, which holds however often one has looked.
        """
        level = self._level if level is None else level
        if self._sequence is not None:
            asks_more = [x for x in (difference, ratio, quantile, where, adjust) if x is not None]
            if (
                level != self._level
                or asks_more
                or outcome not in (None, *self._draws.outcomes[:1])
            ):
                raise ValueError(self._keeps)
            return self._sequential_estimate(self._sequence)
        inquiry = Inquiry(outcome, difference, ratio, quantile, adjust, anytime, self._group(where))
        return announced(self._results.estimate(level, inquiry))

    def rank(
        self,
        outcomes: Sequence[str] | None = None,
        *,
        maximize: bool = True,
        level: float | None = None,
        where: ArrayLike | None = None,
        adjust: str | Sequence[str] | None = None,
        anytime: bool = False,
    ) -> pd.DataFrame:
        """Return the outcomes, the best first, with `mean`, `low`, `high` and `could_be_best`.

        An outcome stops being a possible best once another has beaten it. That holds for all of
        them together, and however often one has looked.

        Args:
            outcomes: Those to compare; by default all.
            maximize: Whether the highest mean is the best.
            level: As for `estimate`, and so are the others.
        """
        names = self._draws.outcomes if outcomes is None else checks.names("outcomes", outcomes)
        inquiry = Inquiry(adjust=adjust, anytime=anytime, group=self._group(where))
        ranked = partial(rank_outcomes, maximize=bool(maximize))
        return self._compared(ranked, list(dict.fromkeys(names)), level, inquiry)

    def scores(
        self,
        predicted: str,
        *,
        outcome: str | None = None,
        level: float | None = None,
        where: ArrayLike | None = None,
        adjust: str | Sequence[str] | None = None,
        anytime: bool = False,
    ) -> pd.DataFrame:
        """Return a classifier's precision, recall, F1 and accuracy, with `mean`, `low` and `high`.

        Args:
            predicted: The frame's column of its verdicts, which are 0 or 1.
            outcome: The one that holds the true labels; by default the first.
            level: As for `estimate`, and so are the others.
        """
        inquiry = Inquiry(outcome, adjust=adjust, anytime=anytime, group=self._group(where))
        return self._compared(score_classifier, predicted, level, inquiry)

    def to_frame(self, *, adjust: str | Sequence[str] | None = None) -> pd.DataFrame:
        """Return the frame's told rows, with outcomes, `stratum`, `stratum size` and `weight`.

        A weight is the number of units that a row stands for, so weighted sums are the estimates.
        An outcome with gaps has its own, as in `weight for sales`. What the weights are calibrated
        on follows as `regressor 1` and so on. A column of the frame with one of these names gets
        " (frame)" after it.

        Args:
            adjust: As for `estimate`.
        """
        told = self._draws.columns()
        rows = pd.DataFrame(index=range(told.units.size))
        if self._frame is not None:
            rows = self._frame.iloc[told.units]
        elif self._undrawn is not None:
            rows.index = pd.Index(require_units(told.units), name="unit")
        outcomes = zip(self._draws.outcomes or [VALUE], told.values.T, strict=True)
        added = dict(outcomes) | design_columns(self._results, adjust)
        return rows.rename(columns=lambda name: beside(name, added)).assign(**added)

    def __repr__(self) -> str:
        counts = f"told={len(self._draws.having('told'))}, pending={len(self._ledger.open)}"
        return f"StratifiedSampler(strata={len(self._labels)}, {counts})"

    def _follow(self, plan: Plan, undrawn: Undrawn | None) -> None:
        self._plan, self._undrawn = plan, undrawn
        if self._sequence is None:
            self._selector = StratumSelector(plan, self._allocation, undrawn, self._seen)
        else:
            self._selector = BettingSelector(self._sequence, self._allocation, undrawn)

    @property
    def _budget(self) -> int | None:
        return self._plan.budget

    @property
    def _keeps(self) -> str:
        keeps = f"keeps its level, {self._level}, and estimates its first outcome alone"
        return f"a sampler with a half_width {keeps}"

    @property
    def _population(self) -> FramePopulation:
        return FramePopulation(self._frame, self._predictors, self._strata_of_units)

    @property
    def _results(self) -> Results:
        plan = self._plan
        if not plan.finite:
            plan = plan._replace(sizes=self._allocation.shares)
        return Results(plan, self._draws, self._population, self._bounds)

    def _strata_of_units(self) -> Indices:
        assert self._undrawn is not None
        told, missing, pending = map(self._draws.columns, ("told", "missing", "pending"))
        left = self._allocation.capacity.astype(np.int64) - self._allocation.issued
        return self._undrawn.strata(left, told.joined(missing).joined(pending))

    def _seen(self) -> tuple[DrawColumns, Array]:
        told = self._draws.columns()
        return told, self._population.predictors_of(told.units)

    def _compared(
        self, compare: Callable[..., Compared], what: Any, level: float | None, inquiry: Inquiry
    ) -> pd.DataFrame:
        if self._sequence is not None:
            raise ValueError(self._keeps)
        table, warnings = compare(
            self._results, what, self._level if level is None else level, inquiry
        )
        for warning in warnings:
            warn(warning)
        return table

    def _sequential_estimate(self, sequence: BettingSequence) -> Estimate:
        (mean, error), (low, high) = sequence.mean_and_error(), sequence.interval
        size = float(self._plan.sizes.sum())
        totals = (None, None) if self._undrawn is None else (mean * size, (low * size, high * size))
        return Estimate(mean, error, (low, high), self._results.strata(Inquiry()), *totals)

    def _group(self, where: Any) -> SubGroup | None:
        if where is None:
            return None
        if self._undrawn is None:
            raise ValueError("where needs a frame, and these sources are endless")
        return read_sub_group(where, self._frame, len(self._undrawn.slots))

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
        return super()._snapshot() | {
            "memory": arrays_in(self._allocation),
            "undrawn": self._undrawn,
            "plan": self._plan[Plan._fields.index("centres") :],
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
