"""A study that bounds a ledger's misstatement, as `MonetaryUnitSampler` does."""

import contextlib
import hashlib
import json
import math
import sqlite3
from typing import Any

import numpy as np

from banditfw._core import checks
from banditfw._core.messages import keyword
from banditfw._core.types import Array
from banditfw.reports.audit import AuditFindings, Item
from banditfw.reports.sample import figures_of
from banditfw.sampling.audit.bounds import OVER, UNDER, Examination, difference
from banditfw.sampling.audit.selection import Audit, amend_audit
from banditfw.sampling.base import budget_change
from banditfw.sampling.design.selection import QueueSelector
from banditfw.sampling.draws import VALUE, Draws
from banditfw.sampling.estimate.sample import TooFewValues
from banditfw.storage.checkpoint.schema import AUDIT
from banditfw.studies.questions import Question
from banditfw.studies.samples.units import UnitStudy, refuse_round
from banditfw.studies.sheet import Entry, Result, Sheet
from banditfw.tables.spelling import MARKS, fold, parse_number

AUDITED = "audited"  # the heading for an item's audited amount, where `value` is its overstatement


class AuditStudy(UnitStudy):
    """An audit. A unit's place is its row in the ledger, and every sheet shows its book value.

    Results are stored as the study's own sheets ask for them. A sheet may give the other of `value`
    and `audited`: each is the book value less the other.
    """

    def __init__(self, db: sqlite3.Connection, setup: dict[str, Any]) -> None:
        super().__init__(db, setup)
        audit = Audit(**{field: setup["audit"][name] for name, field in AUDIT.items()})
        self._audit = audit._replace(units=np.array(audit.units), books=np.array(audit.books))
        self._turns = self._audit.turns
        self._other = VALUE if self.results == [AUDITED] else AUDITED

    def findings(self, question: Question) -> AuditFindings:
        refuse_round(question.round)
        question.allow_only("tolerable", "anytime", kind="an audit")
        audit, examined, estimate = self._audit, self._examined(), None
        with contextlib.suppress(TooFewValues):
            estimate = examined.estimate(question.level)
        over, under = (examined.bound(sign, question.level).parts for sign in (OVER, UNDER))
        asked = read_amount("tolerable", question.tolerable, audit.book_total)
        tolerable, is_within, to_pass = asked or self.setup["tolerable"], None, None
        if tolerable is not None:
            is_within = max(over.total, under.total) <= tolerable
            if not is_within and not examined.n_unexamined:
                to_pass = examined.budget_to_pass(tolerable, question.level)
        return AuditFindings(
            **figures_of(estimate),
            **self._common_findings(question, examined.strata().reset_index(), examined.warnings()),
            upper_bound=over.total,
            understatement_bound=under.total,
            build_up={"overstatement": over, "understatement": under},
            tolerable=tolerable,
            expected=self.setup["expected"],
            within_tolerable=is_within,
            budget_to_pass=to_pass,
            book_total=audit.book_total,
            errors=examined.n_errors,
            understatement=examined.projected(UNDER),
            excluded=audit.n_excluded,
            budget=audit.units.size,
            extensions=audit.n_extensions,
            fingerprint=self._fingerprint(),
        )

    def details(self, found: Any, question: Question, half_width: float | None) -> dict[str, Any]:
        from banditfw.reports.sample_page import audit_details  # it loads matplotlib

        audit = self._audit
        examined = self._examined()
        notes = self._notes()
        items = []
        added = np.add(*(examined.bound(sign, question.level).added for sign in (OVER, UNDER)))
        for row in self._records("status != 'discarded'"):
            k, about = self._turns[row.unit], (row.id, self._unit(row.unit)[0], row.status)
            book, error, adds = (float(x[k]) for x in (audit.books, examined.errors, added))
            items.append(Item(*about, k < audit.n_whole, book, error, adds, notes.get(row.id, [])))
        columns = self.setup["id_column"], self.setup["book_column"]
        return audit_details(found, audit, items, columns)

    def read_outcomes(self, sheet: Sheet) -> list[Entry]:
        (name,), is_the_frames = self.results, self._other in map(fold, self._headings)
        if is_the_frames or not sheet.table.find(self._other):
            return super().read_outcomes(sheet)
        entries = {x.row: x for x in super().read_outcomes(sheet)} if sheet.table.find(name) else {}
        places = {x.id: x.unit for x in self._having([ticket or 0 for ticket in sheet.tickets])}
        for entry in sheet.entries(self.no_value, self._other):
            result, book = entry.result, self._book(places[entry.id])
            if result.outcomes:
                result = Result("told", {name: difference(book, result.outcomes[self._other])})
            typed = f"{entry.typed} ({self._other})"
            own = entries.setdefault(entry.row, entry._replace(typed=typed, result=result))
            if not _agree(own.result, result, book):
                both = f"{name} is {own.typed} and {self._other} is {entry.typed}"
                sheet.table.refuse(entry.row, f"{both}, which do not add up to {book:.15g}")
        return list(entries.values())

    @property
    def _sheet_results(self) -> list[str]:
        return [*self.results, self._other]

    def _set_budget(self, budget: int) -> list[str]:
        before, books = self._audit, self._ledger()
        if np.isnan(books).any():
            raise ValueError(
                "this study kept its ledger's amounts only as text: start another audit"
            )
        audit = amend_audit(before, books, budget, self._draws("TRUE"))
        if sentences := budget_change(before.units.size, audit.units.size):
            if audit.n_extensions > before.n_extensions:
                sentences.append("Results have been seen, so from now on the bounds are stricter.")
            self._log_amendment({"budget": before.units.size}, sentences, audit=stored_audit(audit))
            whole = json.dumps(audit.units[: audit.n_whole].tolist())
            self.db.execute(
                "UPDATE frame SET stratum = place NOT IN (SELECT value FROM json_each(?))", [whole]
            )
            sizes = [(audit.n_whole, 0), (audit.n_rest, 1)]
            self.db.executemany("UPDATE strata SET size = ? WHERE stratum = ?", sizes)
        return sentences

    def _design(self, draws: Draws) -> dict[int, dict[str, Any]]:
        examined, design = self._examined(), {}
        weights = examined.weights().tolist()
        errors = examined.errors.tolist()
        for row in draws.rows.values():
            design[row.id] = {"weight": weights[self._turns[row.unit]]}
            if self.results == [AUDITED]:
                design[row.id]["overstatement"] = errors[self._turns[row.unit]]
        return design

    def _selecting(self) -> contextlib.nullcontext[QueueSelector]:
        selector = QueueSelector(self._audit.units, self._audit.strata, self._draws())
        return contextlib.nullcontext(selector)

    def _examined(self) -> Examination:
        draws = self._draws()
        if self.results == [AUDITED]:
            for row in draws.having("told"):
                row.values = (difference(self._book(row.unit), row.values[0]),)
        return Examination(self._audit, draws)

    def _book(self, unit: int) -> float:
        return float(self._audit.books[self._turns[unit]])

    def _ledger(self) -> Array:
        query = "SELECT json_extract(predictors, '$[0]') FROM frame ORDER BY place"
        return np.array([book for (book,) in self.db.execute(query)], float)

    def _fingerprint(self) -> str:
        """Hash the ledger's ids and amounts in order, so that the file's format does not matter."""
        digest, rows = hashlib.sha256(), "SELECT id FROM frame ORDER BY place"
        for (id,), book in zip(self.db.execute(rows), self._ledger().tolist(), strict=True):
            digest.update(f"{id},{book + 0.0:.15g}\n".encode(errors="replace"))
        return digest.hexdigest()

    def _notes(self) -> dict[int, list[str]]:
        notes: dict[int, list[str]] = {}
        query = """SELECT ticket, note.key, note.value
            FROM entries, json_each(details, '$.notes') AS note
            GROUP BY 1, 2, 3 ORDER BY min(entry), min(note.id)"""
        for ticket, heading, text in self.db.execute(query):
            notes.setdefault(ticket, []).append(f"{heading}: {text}")
        return notes


def _agree(one: Result, other: Result, book: float) -> bool:
    """Compare two results, allowing for the rounding of a spreadsheet's own subtraction."""
    pairs = zip(one.outcomes.values(), other.outcomes.values(), strict=False)
    return one.status == other.status and all(math.isclose(*x, abs_tol=1e-12 * book) for x in pairs)


def stored_audit(audit: Audit) -> dict[str, Any]:
    return {name: getattr(audit, field) for name, field in AUDIT.items()}


def read_amount(name: str, given: str | float | None, book_total: float) -> float | None:
    """Read an amount, or a percentage of the book total. Only `expected` may be 0."""
    if given is None:
        return None
    text = given if isinstance(given, str) else f"{checks.finite(name, given):f}"
    is_share = "%" in text
    typed = text.strip().replace(",", ".") if is_share else text.strip()
    readings = {x for mark in ("." if is_share else MARKS) if (x := parse_number(typed, mark)) >= 0}
    if readings == {0} and name == "expected":
        return 0.0
    if len(readings) != 1 or min(readings) < (1e-300 if is_share else 1):
        wanted = "one plain amount or share, such as 50000 or 2%"
        raise ValueError(f"{keyword(name)} takes {wanted}, not {text!r}")
    return readings.pop() * (book_total if is_share else 1)
