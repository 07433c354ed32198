"""A study that estimates means and totals, as `StratifiedSampler` does.

Asking and telling touch only the strata and their own tickets, so their cost does not grow with the
study, unless a plan by sizes or probabilities has to look at the values.
"""

import json
import math
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import numpy as np

from banditfw._core.jit.marks import arrays_in, refill
from banditfw._core.types import Array
from banditfw.reports.sample import SampleFindings
from banditfw.sampling.base import budget_change
from banditfw.sampling.design.allocation import Allocation, make_allocation
from banditfw.sampling.design.plan import Plan, plain_plan
from banditfw.sampling.design.selection import StratumSelector, Undrawn, first_slots, take_in
from banditfw.sampling.draws import DrawColumns, Draws
from banditfw.sampling.estimate.quantity import require_within
from banditfw.sampling.estimate.results import Inquiry, Results, design_columns
from banditfw.sampling.estimate.sample import TooFewValues
from banditfw.storage.checkpoint.schema import PLAN, STRATUM_ALLOCATION, to_stored
from banditfw.storage.study.schema import write_setup
from banditfw.studies.open_study import Changes
from banditfw.studies.questions import Question
from banditfw.studies.samples.answers import Answers, bounds_for, groups_of, inquiry_of
from banditfw.studies.samples.frame import StoredPopulation
from banditfw.studies.samples.units import UnitStudy, read_existing, refuse_round
from banditfw.studies.sheet import Sheet
from banditfw.tables.options import read_options
from banditfw.tables.spelling import Notation

_ASKED = "outcome", "difference", "ratio", "quantile", "adjust", "anytime"
_ALLOWED = *_ASKED, "by", "rank", "maximize", "classifier", "bounds", "decimal"


class SampleStudy(UnitStudy):
    def findings(self, question: Question) -> SampleFindings:
        refuse_round(question.round)
        question.allow_only(*_ALLOWED, kind="a sample that is no audit")
        inquiry = self._inquiry(question)
        population = self._population(question.decimal)
        results = self._estimator(self._draws(), population, question)
        require_within(results.bounds, results.values(results.respondents()))
        answers, groups = Answers(results, question, inquiry), None
        overall = answers.figures(inquiry) | answers.tables(inquiry)
        outcomes = answers.outcomes()
        if question.by is not None:
            labels = population.labels(question.by)
            n_groups = len(set(labels))
            groups = [answers.group(*x, n_groups) for x in groups_of(question.by, labels)]
        strata = results.strata(inquiry).reset_index()
        if self.setup["cuts"] is not None:
            strata.insert(1, "from", self.setup["cuts"])
        contrasts = results.respondents(inquiry.names(self.results)).contrasts
        return SampleFindings(
            **overall,
            **self._common_findings(question, strata, answers.warnings),
            question={name: x for name in _ASKED if (x := getattr(inquiry, name))},
            outcomes=outcomes,
            shares=answers.shares(),
            groups=groups,
            unanswered={
                x: int(np.isnan(y).sum()) for x, y in results.values(results.respondents()).items()
            },
            non_response=[contrast._asdict() for contrast in contrasts],
            strata_by=self.setup["strata_by"],
        )

    def details(self, found: Any, question: Question, half_width: float | None) -> dict[str, Any]:
        from banditfw.reports.sample_page import sample_details  # it loads matplotlib

        widths = self._widths_by_wave(question)
        return sample_details(found, question.by, widths, self._plan.budget, half_width)

    def add_existing(self, sheet: Sheet, *, random: bool) -> int:
        """Enter results before the first draw, as wave 0, and return their number."""
        with sheet.table.checked():
            places, entries = read_existing(self, sheet, random=random)
            notes = self.notes_on(sheet)
        sizes = np.array(self._sizes)
        undrawn = Undrawn(np.arange(sizes.sum()), sizes, first_slots(sizes))
        strata = self._population().strata
        with self._allocating() as allocation:
            self._plan, weights = take_in(
                self._plan, allocation, undrawn, strata[places], places, random=random
            )
        write_setup(self.db, {"plan": stored_plan(self._plan)})
        moved = np.flatnonzero(undrawn.slots != np.arange(undrawn.slots.size))
        self.db.executemany(
            "INSERT INTO urn VALUES (?, ?)", np.column_stack([moved, undrawn.slots[moved]]).tolist()
        )
        rows = zip(places.tolist(), weights.tolist(), strict=True)
        self.db.executemany("INSERT INTO tickets (place, weight, wave) VALUES (?, ?, 0)", rows)
        entries = [entry._replace(ticket=id) for id, entry in enumerate(entries, 1)]
        self._store(Changes(entries, [], [], 0))
        self._log(entries, sheet.name, notes)
        return len(entries)

    def _set_budget(self, budget: int) -> list[str]:
        before, counts = self._plan.budget, self.counts()
        plan = self._plan.with_budget(budget, counts["told"] + counts["missing"], counts["pending"])
        if sentences := budget_change(before, budget):
            self._log_amendment({"budget": before}, sentences, plan=stored_plan(plan))
        return sentences

    def _inquiry(self, question: Question) -> Inquiry:
        return inquiry_of(question, self.results, self.setup["columns"])

    def _population(self, decimal: str | None = None) -> StoredPopulation:
        separator, mark = self.setup["notation"]
        options = read_options(
            decimal=decimal, percent="marked", match_case=self.setup["match_case"]
        )
        notation = Notation(
            separator, options._replace(decimal=options.decimal or mark), frozenset(), {}
        )
        return StoredPopulation(self.db, self.setup["columns"], self._column, notation)

    def _estimator(self, draws: Draws, population: StoredPopulation, question: Question) -> Results:
        bounds = bounds_for(
            question.bounds, self.setup["bounds"], self.results, self._inquiry(question)
        )
        return Results(self._plan, draws, population, bounds)

    def _design(self, draws: Draws) -> dict[int, dict[str, Any]]:
        columns = design_columns(self._estimator(self._draws(), self._population(), Question()))
        rows = zip(*(np.array(x, object).tolist() for x in columns.values()), strict=True)
        tickets = (row.id for row in draws.having("told"))
        return {id: dict(zip(columns, x, strict=True)) for id, x in zip(tickets, rows, strict=True)}

    def _store(self, changes: Changes) -> None:
        super()._store(changes)
        with self._selecting() as selector:
            records = self._having([entry.id for entry in changes.new])
            if changes.revised:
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
        inquiry = self._inquiry(question)
        population = self._population(question.decimal)
        for last in reversed(waves[:: len(waves) // 20 + 1]):
            draws = self._draws(f"{closed} AND wave <= ?", last)
            with suppress(TooFewValues):
                results = self._estimator(draws, population, question)
                _, low, high, _ = results.interval(*results.read(inquiry), question.level, inquiry)
                widths.append((len(draws.having("told")), high - low))
        return [(n, width) for n, width in widths if math.isfinite(width)]

    @cached_property
    def _plan(self) -> Plan:
        sizes = np.array(self._sizes, float)
        plan = plain_plan(self._labels, sizes, True, np.ones(sizes.size))
        if self.setup["plan"] is None:
            return plan
        plan = plan._replace(**{field: self.setup["plan"][name] for name, field in PLAN.items()})
        allocations = np.reshape(plan.allocations, (-1, sizes.size))
        return plan._replace(centres=np.array(plan.centres), allocations=allocations)

    def _seen(self) -> tuple[DrawColumns, Array]:
        told = self._draws().columns()
        return told, self._population().predictors_of(told.units)

    @contextmanager
    def _allocating(self) -> Iterator[Allocation]:
        allocation = make_allocation(self._plan.sizes, self._plan.costs, 0)
        arrays = _stored_arrays(allocation)
        stored = self.db.execute("SELECT name, json FROM rule")
        refill(arrays, {name: np.array(json.loads(x), arrays[name].dtype) for name, x in stored})
        yield allocation
        store_allocation(self.db, allocation)

    @contextmanager
    def _selecting(self) -> Iterator[StratumSelector]:
        sizes = np.array(self._sizes)
        undrawn = Undrawn(_StoredSlots(self.db), sizes, first_slots(sizes))
        with self._allocating() as allocation:
            yield StratumSelector(self._plan, allocation, undrawn, self._seen)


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
