"""A study that estimates means and totals, as `StratifiedSampler` does.

Asking and telling touch only the strata and their own tickets, so their cost does not grow with the
study, unless a plan by sizes or probabilities has to look at the values.
"""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import numpy as np

from banditfw._core.jit.marks import arrays_in, refill
from banditfw._core.messages import counted, keyword, nearest, quoted
from banditfw._core.types import Array
from banditfw.reports.sample import Answer, GroupAnswer, SampleFindings, figures_of
from banditfw.sampling.allocation import Allocation, make_allocation
from banditfw.sampling.draws import Draws
from banditfw.sampling.plan import Plan, plain_plan
from banditfw.sampling.planning import require_budget
from banditfw.sampling.quantity import Bounds, check_bounds, require_within
from banditfw.sampling.questions import Results, SubGroup
from banditfw.sampling.sample import Sample, TooFewValues
from banditfw.sampling.selection import StratumSelector, Undrawn, first_slots
from banditfw.storage.checkpoint.schema import PLAN, STRATUM_ALLOCATION, to_stored
from banditfw.studies.conduct import Telling
from banditfw.studies.questions import Question
from banditfw.studies.samples.units import UnitStudy, refuse_round
from banditfw.tables.spelling import fold, is_number, parse_number

MAX_GROUPS = 500  # of a report


class SampleStudy(UnitStudy):
    def findings(self, question: Question) -> SampleFindings:
        refuse_round(question.round)
        allowed = "by", "outcome", "difference", "ratio", "bounds"
        question.allow_only(*allowed, kind="a sample that is no audit")
        draws, bounds, warnings = self._draws(), self._bounds(question), list[str]()
        require_within(bounds, dict(zip(self.results, draws.told().values.T, strict=True)))
        results, asked = self._estimator(draws, bounds), self._quantity(question)

        def answer(**options: Any) -> dict[str, Any]:
            try:
                estimate = results.estimate(question.level, **options)
            except TooFewValues as reason:
                warnings.append(str(reason))
                return figures_of(None)
            where = f"for {options['group'].name}: " if "group" in options else ""
            warnings.extend(where + text for text in estimate.warnings if text not in warnings)
            return figures_of(estimate)

        overall, groups = answer(**asked), None
        outcomes = {name: Answer(**answer(outcome=name)) for name in self.results}
        if question.by is not None:
            groups = []
            for label, part in self._groups(question.by, draws):
                figures, n_told = answer(**asked, group=part), int(part.members.sum())
                groups.append(GroupAnswer(group=label, size=part.size, told=n_told, **figures))
        strata = results.strata(**asked).reset_index()
        if self.setup["cuts"] is not None:
            strata.insert(1, "from", self.setup["cuts"])
        common = overall | self._common_findings(question, strata, warnings)
        return SampleFindings(**common, question=asked, outcomes=outcomes, groups=groups)

    def details(self, found: Any, question: Question, half_width: float | None) -> dict[str, Any]:
        from banditfw.reports.sample_page import sample_details  # it loads matplotlib

        widths = self._widths_by_wave(question)
        return sample_details(found, question.by, widths, self._plan.budget, half_width)

    def _set_budget(self, budget: int) -> list[str]:
        """The strata stay as they were planned, so the draws so far keep their chances."""
        before, plan, counts = self._plan.budget, self._plan._replace(budget=budget), self.counts()
        if budget == before:
            return []
        if budget < (n_closed := counts["told"] + counts["missing"]) + counts["pending"]:
            spent = f"{counted(n_closed, 'draw')} made and {counts['pending']} pending"
            raise ValueError(f"a budget of {budget} is below what is spent: {spent}")
        require_budget(plan)
        sentences = [f"The budget is now {budget}{f'; it was {before}' if before else ''}."]
        self._revise({"budget": before}, sentences, plan=stored_plan(plan))
        return sentences

    def _bounds(self, question: Question) -> Bounds:
        return check_bounds(question.bounds) or self.setup["bounds"]

    def _quantity(self, question: Question) -> dict[str, Any]:
        """Return the arguments of `estimate`."""
        known, asked = {fold(name): name for name in self.results}, dict[str, Any]()
        for field, n_names in (("outcome", 1), ("difference", 2), ("ratio", 2)):
            if (typed := getattr(question, field)) is None:
                continue
            if isinstance(typed, str):
                typed = [typed] if n_names == 1 and fold(typed) in known else typed.split(",")
            if len(typed) != n_names:
                wanted = "two outcomes, such as a,b" if n_names > 1 else "one outcome"
                raise ValueError(f"{keyword(field)} takes {wanted}")
            for name in typed:
                if fold(name) not in known:
                    hint = nearest(name, self.results)
                    raise ValueError(f"there is no outcome {quoted(name)}: {hint}")
            names = [known[fold(name)] for name in typed]
            asked[field] = names if n_names > 1 else names[0]
        return asked

    def _groups(self, name: str, draws: Draws) -> Iterator[tuple[str, SubGroup]]:
        j = self._column(name)
        query = "SELECT json_extract(cells, ?), count(*) FROM frame GROUP BY 1 ORDER BY 1"
        sizes = self.db.execute(query, [f"$[{j}]"]).fetchall()
        if len(sizes) > MAX_GROUPS:
            most = f"{keyword('by')} takes up to {MAX_GROUPS}"
            raise ValueError(f"{quoted(name)} has {len(sizes)} values, and {most}")
        labels = np.array([self._unit(row.unit)[1][j] for row in draws.having("told")], object)
        if all(is_number(label) for label, _ in sizes):
            sizes.sort(key=lambda group: parse_number(group[0], "."))
        for label, size in sizes:
            yield label, SubGroup(f"{name} {quoted(label)}", labels == label, size)

    def _weights(self, draws: Draws) -> dict[int, float]:
        weights = self._estimator(draws, None).sample.unit_weights.tolist()
        return {row.id: weight for row, weight in zip(draws.having("told"), weights, strict=True)}

    def _store(self, telling: Telling) -> None:
        super()._store(telling)
        with self._selecting() as selector:
            records = self._having([entry.id for entry in telling.new])
            if telling.revised:
                selector.forget_values()
                records = self._records("status = 'told'")
            for record in records:
                selector.close(record)

    def _reopen(self, tickets: list[int]) -> None:
        super()._reopen(tickets)
        with self._selecting() as selector:
            for record in self._having(tickets):
                if selector.is_spent:
                    advice = "discard a pending ticket first"
                    raise ValueError(f"the budget has no room for that: {advice}")
                selector.draw_again(record)

    def _widths_by_wave(self, question: Question) -> list[tuple[int, float]]:
        """Return the number of values and the interval's width, after each of up to 20 waves."""
        closed, widths = "status IN ('told', 'missing')", []
        query = f"SELECT DISTINCT wave FROM tickets WHERE {closed} ORDER BY wave DESC"
        waves = [wave for (wave,) in self.db.execute(query)]
        for last in reversed(waves[:: len(waves) // 20 + 1]):
            draws = self._draws(f"{closed} AND wave <= ?", last)
            with suppress(TooFewValues):
                results = self._estimator(draws, self._bounds(question))
                low, high = results.estimate(question.level, **self._quantity(question)).interval
                widths.append((len(draws.having("told")), high - low))
        return widths

    @cached_property
    def _plan(self) -> Plan:
        sizes = np.array(self._sizes, float)
        plan = plain_plan(self._labels, sizes, True, np.ones(sizes.size))
        if self.setup["plan"] is None:
            return plan
        plan = plan._replace(**{field: self.setup["plan"][name] for name, field in PLAN.items()})
        allocations = np.reshape(plan.allocations, (-1, sizes.size))
        return plan._replace(centres=np.array(plan.centres), allocations=allocations)

    def _estimator(self, draws: Draws, bounds: Bounds) -> Results:
        told = draws.told()
        rows = [json.loads(self._look_up("predictors", place)[0]) for place in told.units.tolist()]
        known = np.array(rows, float).reshape(len(rows), self._plan.centres.shape[1])
        return Results(self._plan, draws, told, known, bounds)

    def _seen(self) -> tuple[Sample, Array]:
        draws = self._draws()
        return self._estimator(draws, None).drawn, draws.told().values[:, 0]

    @contextmanager
    def _selecting(self) -> Iterator[StratumSelector]:
        plan, sizes = self._plan, np.array(self._sizes)
        allocation = make_allocation(plan.sizes, plan.costs, 0)
        arrays, stored = _stored_arrays(allocation), self.db.execute("SELECT name, json FROM rule")
        refill(arrays, {name: np.array(json.loads(x), arrays[name].dtype) for name, x in stored})
        undrawn = Undrawn(_StoredSlots(self.db), sizes, first_slots(sizes))
        yield StratumSelector(plan, allocation, undrawn, self._seen)
        store_allocation(self.db, allocation)


class _StoredSlots:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def __getitem__(self, slot: int) -> int:
        moved = self._db.execute("SELECT place FROM urn WHERE slot = ?", (slot,)).fetchone()
        return moved[0] if moved else slot

    def index(self, place: int, first: int, stop: int) -> int:
        query = "SELECT slot FROM urn WHERE place = ? AND slot >= ? AND slot < ?"
        return (self._db.execute(query, (place, first, stop)).fetchone() or [place])[0]

    def __setitem__(self, slot: int, place: int) -> None:
        self._db.execute("REPLACE INTO urn VALUES (?, ?)", (slot, place))


def stored_plan(plan: Plan) -> dict[str, Any]:
    return {name: getattr(plan, field) for name, field in PLAN.items()}


def _stored_arrays(allocation: Allocation) -> dict[str, Any]:
    return to_stored(STRATUM_ALLOCATION, {"memory": arrays_in(allocation)})


def store_allocation(db: sqlite3.Connection, allocation: Allocation) -> None:
    rows = [(name, json.dumps(x.tolist())) for name, x in _stored_arrays(allocation).items()]
    db.executemany("REPLACE INTO rule VALUES (?, ?)", rows)
