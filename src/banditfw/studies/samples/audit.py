"""A study that bounds a ledger's overstatement, as `MonetaryUnitSampler` does."""

import contextlib
import math
import sqlite3
from typing import Any

import numpy as np

from banditfw._core import checks
from banditfw._core.messages import keyword
from banditfw.reports.sample import AuditFindings, figures_of
from banditfw.sampling.audit import Audit, Examination
from banditfw.sampling.draws import Draws
from banditfw.sampling.sample import TooFewValues
from banditfw.sampling.selection import QueueSelector
from banditfw.storage.checkpoint.schema import AUDIT
from banditfw.studies.questions import Question
from banditfw.studies.samples.units import UnitStudy, refuse_round
from banditfw.tables.spelling import MARKS, parse_number


class AuditStudy(UnitStudy):
    """A unit's place is its row, and its book value is on every sheet."""

    def __init__(self, db: sqlite3.Connection, setup: dict[str, Any]) -> None:
        super().__init__(db, setup)
        audit = Audit(**{field: setup["audit"][name] for name, field in AUDIT.items()})
        self._audit = audit._replace(units=np.array(audit.units), books=np.array(audit.books))

    def findings(self, question: Question) -> AuditFindings:
        refuse_round(question.round)
        question.allow_only("tolerable", kind="an audit")
        audit, examined, estimate = self._audit, Examination(self._audit, self._draws()), None
        with contextlib.suppress(TooFewValues):
            estimate = examined.estimate(question.level)
        book_total = audit.rest_book + math.fsum(audit.books[: audit.n_whole])
        bound = examined.upper_bound(question.level)
        tolerable = _amount(question.tolerable, book_total)
        return AuditFindings(
            **figures_of(estimate),
            **self._common_findings(question, examined.strata().reset_index(), examined.warnings()),
            upper_bound=bound,
            tolerable=tolerable,
            within_tolerable=None if tolerable is None else bound <= tolerable,
            book_total=book_total,
            errors=examined.n_errors,
            understatement=examined.projected(-1),
            excluded=audit.n_excluded,
            budget=audit.units.size,
        )

    def details(self, found: Any, question: Question, half_width: float | None) -> dict[str, Any]:
        from banditfw.reports.sample_page import Misstated, audit_details  # it loads matplotlib

        books = dict(zip(self._audit.units.tolist(), self._audit.books.tolist(), strict=True))
        items = [
            Misstated(self._unit(x.unit)[0], books[x.unit], x.values[0] if x.values else None)
            for x in self._records("value != 0 OR status = 'missing'")
        ]
        columns = self.setup["id_column"], self.setup["book_column"]
        return audit_details(found, self._audit, items, columns)

    def _set_budget(self, budget: int) -> list[str]:
        if budget != self._audit.units.size:
            raise ValueError(
                f"an audit's {self._audit.units.size} items were all drawn at its start, and its "
                "bound rests on that number: start another audit for another budget"
            )
        return []

    def _weights(self, draws: Draws) -> dict[int, float]:
        weights = Examination(self._audit, draws).weights()
        by_unit = dict(zip(self._audit.units.tolist(), weights.tolist(), strict=True))
        return {row.id: by_unit[row.unit] for row in draws.rows.values()}

    def _selecting(self) -> contextlib.nullcontext[QueueSelector]:
        selector = QueueSelector(self._audit.units, self._audit.strata, self._draws())
        return contextlib.nullcontext(selector)


def _amount(given: str | float | None, book_total: float) -> float | None:
    if given is None:
        return None
    text = given if isinstance(given, str) else f"{checks.finite('tolerable', given):f}"
    is_share = "%" in text
    typed = text.strip().replace(",", ".") if is_share else text.strip()
    readings = {x for mark in ("." if is_share else MARKS) if (x := parse_number(typed, mark)) > 0}
    if len(readings) != 1 or (min(readings) < 1 and not is_share):
        wanted = "one plain amount or share, such as 50000 or 2%"
        raise ValueError(f"{keyword('tolerable')} takes {wanted}, not {text!r}")
    return readings.pop() * (book_total if is_share else 1)
