"""A study that bounds a ledger's overstatement, as `MonetaryUnitSampler` does."""

import contextlib
import math
import sqlite3
from typing import Any

import numpy as np

from banditfw._core import checks
from banditfw.sampling.audit import Audit, Examination
from banditfw.sampling.draws import Draws
from banditfw.sampling.sample import TooFewValues
from banditfw.sampling.selection import QueueSelector
from banditfw.storage.checkpoint.schema import AUDIT
from banditfw.studies.conduct import Question, Round, Telling
from banditfw.studies.units import UnitStudy, figures, records, refuse_round
from banditfw.tables.spelling import MARKS, parse_number


class AuditStudy(UnitStudy):
    """A unit's place is its row, and its book value is on every sheet."""

    def __init__(self, db: sqlite3.Connection, setup: dict[str, Any]) -> None:
        super().__init__(db, setup)
        audit = Audit(**{field: setup["audit"][name] for name, field in AUDIT.items()})
        self._audit = audit._replace(units=np.array(audit.units), books=np.array(audit.books))

    def report(self, level: float, round: Round, question: Question) -> dict[str, Any]:
        refuse_round(round)
        question.allow_only("tolerable", kind="an audit")
        audit, findings, estimate = self._audit, Examination(self._audit, self._draws()), None
        with contextlib.suppress(TooFewValues):
            estimate = findings.estimate(level)
        book_total = audit.rest_book + math.fsum(audit.books[: audit.n_whole])
        bound, tolerable = findings.upper_bound(level), _amount(question.tolerable, book_total)
        return (
            figures(estimate)
            | self.counts()
            | {
                "upper_bound": bound,
                "tolerable": tolerable,
                "within_tolerable": None if tolerable is None else bound <= tolerable,
                "book_total": book_total,
                "errors": findings.n_errors,
                "understatement": findings.projected(-1),
                "excluded": audit.n_excluded,
                "budget": audit.units.size,
                "level": level,
                "population": sum(self._sizes) + audit.n_excluded,
                "strata": records(findings.strata().reset_index()),
                "warnings": list(findings.warnings()),
            }
        )

    def misstated(self) -> list[dict[str, Any]]:
        """Return the items with an error, and those that could not be examined, largest first."""
        books = dict(zip(self._audit.units.tolist(), self._audit.books.tolist(), strict=True))
        items = [
            {"id": self._unit(x.place)[0], "book": books[x.place], "error": x.value}
            for x in self.tickets("value != 0 OR status = 'missing'")
        ]
        return sorted(items, key=lambda item: -abs(item["error"] or item["book"]))

    def _weights(self, draws: Draws) -> dict[int, float]:
        weights = Examination(self._audit, draws).weights()
        by_unit = dict(zip(self._audit.units.tolist(), weights.tolist(), strict=True))
        return {row.id: by_unit[row.unit] for row in draws.rows.values()}

    def _learn(self, telling: Telling) -> None:
        """The draws do not depend on the results."""

    def _selecting(self) -> contextlib.nullcontext[QueueSelector]:
        return contextlib.nullcontext(
            QueueSelector(self._audit.units, self._audit.strata, self._draws())
        )


def _amount(given: str | float | None, book_total: float) -> float | None:
    if given is None:
        return None
    text = given if isinstance(given, str) else f"{checks.finite('tolerable', given):f}"
    is_share = "%" in text
    typed = text.strip().replace(",", ".") if is_share else text.strip()
    readings = {x for mark in ("." if is_share else MARKS) if (x := parse_number(typed, mark)) > 0}
    if len(readings) != 1 or (min(readings) < 1 and not is_share):
        raise ValueError(
            f"--tolerable takes one plain amount or share, such as 50000 or 2%, not {text!r}"
        )
    return readings.pop() * (book_total if is_share else 1)
