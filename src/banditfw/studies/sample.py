"""A study that estimates a mean, with the draws of `StratifiedSampler`.

A command reads only the strata and its own tickets, so its cost does not grow with the study.
"""

import json
import sqlite3
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from banditfw._core.compiled import arrays_in, refill
from banditfw.allocation.sampling.dealer import Dealer
from banditfw.allocation.sampling.estimate import Sample, TooFewValues, estimate_from
from banditfw.allocation.sampling.rule import StratumRule, make_rule
from banditfw.allocation.sampling.urn import Urn, fill_urn, first_slots
from banditfw.checkpoint.schema import SAMPLING_RULE, to_stored
from banditfw.studies.frame import Frame
from banditfw.studies.sheet import Result, Sheet
from banditfw.studies.store import creating
from banditfw.studies.study import Round, Rows, Study, Telling, Ticket
from banditfw.tables.write import as_text

_ROUNDED_ID = "; a spreadsheet has rounded the ids, so delete that column, and use .xlsx next time"


def create_sample(path: Path, frame: Frame, seed: int) -> None:
    (codes, labels), sizes = frame.strata, np.bincount(frame.strata.codes)
    names = {"id_column": frame.id_column, "strata_column": frame.strata_column}
    with creating(path, {"kind": "sample", "seed": seed, "cuts": frame.cuts} | names) as db:
        strata = zip(range(sizes.size), labels, sizes.tolist(), strict=True)
        db.executemany("INSERT INTO strata VALUES (?, ?, ?)", strata)
        units = fill_urn(codes, sizes).slots
        rows = zip(
            range(units.size), units.tolist(), frame.ids[units], codes[units].tolist(), strict=True
        )
        db.executemany("INSERT INTO frame VALUES (?, ?, ?, ?)", rows)
        _store_rule(db, make_rule(sizes.astype(float), np.ones(sizes.size), seed))


class SampleStudy(Study):
    no_value = "missing"

    def __init__(self, db: sqlite3.Connection, setup: dict[str, Any]) -> None:
        super().__init__(db, setup)
        strata = db.execute("SELECT label, size FROM strata ORDER BY stratum").fetchall()
        self._labels, self._sizes = [label for label, _ in strata], np.array([n for _, n in strata])
        self._starts = first_slots(self._sizes)

    @property
    def columns(self) -> list[str]:
        return [self.setup["id_column"]]

    @property
    def exported(self) -> list[str]:
        return ["stratum", "status", "weight"]

    def cells(self, place: int) -> Sequence[Any]:
        return self.db.execute("SELECT id FROM frame WHERE place = ?", (place,)).fetchone()

    def report(self, level: float, round: Round) -> dict[str, Any]:
        _refuse_round(round)
        sample, population = self._sample(self.tickets("status = 'told'")), int(self._sizes.sum())
        others = (self._strata(self.tickets("status = ?", s)) for s in ("pending", "missing"))
        counts = [np.bincount(strata, minlength=self._sizes.size) for strata in others]
        found = dict.fromkeys(("mean", "std_error", "interval", "total", "total_interval"), None)
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                estimate = estimate_from(sample, level, *counts)
                mean, interval = estimate.mean, np.array(estimate.interval)
                totals = mean * population, (interval * population).tolist()
                figures = mean, estimate.std_error, interval.tolist(), *totals
                found = dict(zip(found, figures, strict=True))
            except TooFewValues as reason:
                warnings.warn(str(reason), stacklevel=1)
        strata = sample.describe(*counts).reset_index()
        if self.setup["cuts"] is not None:
            strata.insert(1, "from", self.setup["cuts"])
        return (
            found
            | self.counts()
            | {
                "level": level,
                "population": population,
                "strata": strata.astype(object).where(strata.notna(), None).to_dict("records"),
                "warnings": [str(warning.message) for warning in caught or []],
            }
        )

    def export(self) -> Rows:
        tickets = self.tickets("status IN ('told', 'missing')")
        told = [ticket for ticket in tickets if ticket.status == "told"]
        pairs = zip(told, self._sample(told).unit_weights.tolist(), strict=True)
        weights = {ticket.id: weight for ticket, weight in pairs}
        rows = (
            [
                t.id,
                *self.cells(t.place),
                self._labels[stratum],
                t.status,
                t.value,
                weights.get(t.id),
            ]
            for t, stratum in zip(tickets, self._strata(tickets), strict=True)
        )
        return [["ticket", *self.columns, "stratum", "status", "value", "weight"], *rows]

    def _choose(self, n: int, round: Round) -> list[tuple[int, float | None]]:
        _refuse_round(round)
        chosen: list[Any] = []
        with self._dealing() as (dealer, _):
            while len(chosen) < n and (dealt := dealer.deal()):
                chosen.append((dealt[2], dealt[1]))
        return chosen

    def _learn(self, telling: Telling) -> None:
        with self._dealing() as (dealer, rule):
            if telling.corrected:
                for tally in rule.moments:
                    tally[:] = 0
                told = self.tickets("status = 'told'")
            else:
                found = (self.find(result.ticket) for result in telling.new)
                told = [ticket for ticket in found if ticket and ticket.status == "told"]
            for stratum, ticket in zip(self._strata(told).tolist(), told, strict=True):
                dealer.include(stratum, ticket.value)

    def _take_back(self, tickets: list[Ticket]) -> None:
        with self._dealing() as (dealer, _):
            for stratum, ticket in zip(self._strata(tickets).tolist(), tickets, strict=True):
                dealer.take_back(stratum, ticket.weight or 0.0, ticket.place)

    def _results(self, sheet: Sheet, tickets: list[Ticket | None], as_made: bool) -> list[Result]:
        if as_made:
            raise ValueError("--as-made is for an optimisation, and this study is a sample")
        sheet.require_tickets()
        self._check_cells(sheet, [ticket for ticket in tickets if ticket])
        return sheet.results(self.no_value)

    def _check_cells(self, sheet: Sheet, tickets: list[Ticket]) -> None:
        """Allow for what spreadsheets do to an id, unless that makes it another unit's."""
        for column in sheet.described_by(self.columns):
            altered = {}
            for row, (shown, ticket) in enumerate(zip(column.cells(), tickets, strict=True)):
                (own,) = self.cells(ticket.place)
                if shown not in (own, as_text(own)):
                    hint = _ROUNDED_ID * ("E+" in shown)
                    problem = (
                        f"ticket {ticket.id} is for {column.name} {own!r}, not {shown!r}{hint}"
                    )
                    altered[shown] = sheet.table.error(row, problem)
                    if not shown or _bare(shown) != _bare(own):
                        raise altered[shown]
            if altered:
                query = "SELECT id FROM frame WHERE id IN (SELECT value FROM json_each(?))"
                for (taken,) in self.db.execute(query, (json.dumps(list(altered)),)):
                    raise altered[taken]

    def _strata(self, tickets: list[Ticket]) -> Any:
        return np.searchsorted(self._starts, [ticket.place for ticket in tickets], "right") - 1

    def _sample(self, told: list[Ticket]) -> Sample:
        values, weights = np.array([(t.value, t.weight) for t in told], float).reshape(-1, 2).T
        sizes = self._sizes.astype(float)
        return Sample(self._labels, sizes, True, self._strata(told), values, weights)

    @contextmanager
    def _dealing(self) -> Iterator[tuple[Dealer, StratumRule]]:
        rule = make_rule(self._sizes, np.ones(self._sizes.size), 0)
        arrays, stored = _stored_arrays(rule), self.db.execute("SELECT name, json FROM rule")
        refill(arrays, {name: np.array(json.loads(x), arrays[name].dtype) for name, x in stored})
        yield Dealer(rule, Urn(_StoredSlots(self.db), self._sizes, self._starts)), rule
        _store_rule(self.db, rule)


class _StoredSlots:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def __getitem__(self, slot: int) -> int:
        moved = self._db.execute("SELECT place FROM urn WHERE slot = ?", (slot,)).fetchone()
        return moved[0] if moved else slot

    def __setitem__(self, slot: int, place: int) -> None:
        self._db.execute("REPLACE INTO urn VALUES (?, ?)", (slot, place))


def _stored_arrays(rule: StratumRule) -> dict[str, Any]:
    return to_stored(SAMPLING_RULE, {"memory": arrays_in(rule)})


def _store_rule(db: sqlite3.Connection, rule: StratumRule) -> None:
    rows = [(name, json.dumps(array.tolist())) for name, array in _stored_arrays(rule).items()]
    db.executemany("REPLACE INTO rule VALUES (?, ?)", rows)


def _refuse_round(round: Round) -> None:
    if round:
        raise ValueError("constraints are for an optimisation, and this study is a sample")


def _bare(text: str) -> str:
    return text.casefold().removesuffix(".0").lstrip("'+0")
