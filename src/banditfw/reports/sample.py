"""What a sample or an audit has found."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from banditfw._core.display import figure, span
from banditfw.reports.summary import Findings, Listing, Summary
from banditfw.sampling.estimate import Estimate


@dataclass(frozen=True, kw_only=True)
class Answer:
    """An estimate's figures, all of which are None while there are too few values."""

    mean: float | None
    std_error: float | None
    interval: Sequence[float] | None
    total: float | None
    total_interval: Sequence[float] | None

    def cells(self, *, with_total: bool) -> list[str]:
        pairs, cells = [(self.mean, self.interval), (self.total, self.total_interval)], []
        for value, ends in pairs if with_total else pairs[:1]:
            cells += [figure(value, *ends), span(ends)] if ends else ["", ""]
        return [*cells, figure(self.std_error, digits=3)]


@dataclass(frozen=True, kw_only=True)
class GroupAnswer(Answer):
    group: str
    size: int
    told: int


def figures_of(estimate: Estimate | None) -> dict[str, Any]:
    return {field.name: getattr(estimate, field.name, None) for field in fields(Answer)}


@dataclass(frozen=True, kw_only=True)
class FrameFindings(Answer, Findings):
    kind: str = "sample"
    missing: int
    population: int
    strata: list[dict[str, Any]]
    warnings: list[str]

    def _summary(self, lead: list[str], tables: list[Listing], notes: list[str]) -> Summary:
        counts = f"{self.told} told, {self.missing} missing and {self.pending} pending"
        strata = Listing("Strata", list(self.strata[0]), [list(x.values()) for x in self.strata])
        tables = [*tables, strata, *self._amendments()]
        return Summary(f"{counts}, of {self.population} units", lead, tables, notes, self.warnings)


@dataclass(frozen=True, kw_only=True)
class SampleFindings(FrameFindings):
    template = "sample"

    question: dict[str, Any]  # an outcome, a difference or a ratio; empty for the first outcome
    outcomes: dict[str, Answer]
    groups: list[GroupAnswer] | None

    @property
    def what(self) -> str:
        return "ratio" if "ratio" in self.question else "mean"

    def as_json(self) -> dict[str, Any]:
        return {key: x for key, x in super().as_json().items() if key != "groups" or x is not None}

    def summary(self) -> Summary:
        answers, with_total = self._answers(), self.what == "mean"
        subject = next(iter(answers))
        lead = "There is no estimate yet."
        if self.mean is not None and self.interval is not None:
            of = "" if subject == "value" else f" of {subject}"
            estimate = self._estimate(self.mean, self.interval)
            lead = f"The {self.what}{of} is estimated at {estimate}."
        header = [self.what, f"{self.confidence} interval"]
        of_total = ["total", "its interval", "standard error of the mean"]
        header += of_total if with_total else ["standard error"]
        rows = [[name, *x.cells(with_total=with_total)] for name, x in answers.items()]
        tables = [Listing("Estimates", ["outcome", *header], rows)]
        if self.groups:
            parts = [
                [x.group or "(blank)", x.size, x.told, *x.cells(with_total=with_total)]
                for x in self.groups
            ]
            tables.append(Listing("Sub-groups", ["group", "units", "told", *header], parts))
        return self._summary([lead], tables, self._non_response())

    def _answers(self) -> dict[str, Answer]:
        """Return each estimate under the words for what it estimates."""
        if pair := self.question.get("difference") or self.question.get("ratio"):
            return {f"{pair[0]} {'over' if self.what == 'ratio' else 'less'} {pair[1]}": self}
        return {self.question["outcome"]: self} if "outcome" in self.question else self.outcomes

    def _non_response(self) -> list[str]:
        if not self.missing:
            return []
        tried = self.told + self.missing
        return [
            f"{self.missing} of the {tried} units that were tried gave no value "
            f"({self.missing / tried:.0%}). They are taken to be missing at random within their "
            "stratum. If they differ, the estimate is biased, and its interval does not show that."
        ]


@dataclass(frozen=True, kw_only=True)
class AuditFindings(FrameFindings):
    template = "audit"

    budget: int
    upper_bound: float
    tolerable: float | None
    within_tolerable: bool | None
    book_total: float  # of the positive items
    errors: int
    understatement: float
    excluded: int

    def summary(self) -> Summary:
        bound, left = f"{self.upper_bound:,.2f}", self.budget - self.told - self.missing
        opening = "So far, with" if left else "With"
        claim = f"the ledger is overstated by at most {bound}"
        lead = [f"{opening} {self.confidence} confidence, {claim}."]
        if self.tolerable is not None:
            limit = f"the tolerable {self.tolerable:,.2f}"
            within = f"The overstatement is within {limit}."
            beyond = f"That exceeds {limit}, so the overstatement may exceed it too."
            lead.append(within if self.within_tolerable else beyond)
        if left:
            warning = "Stopping as soon as the bound looks good weakens it."
            lead.append(f"Items still to examine: {left}. {warning}")
        notes = [f"Overstated items found: {self.errors}"]
        if self.total is not None:
            notes.append(f"Most likely overstatement: {self.total:,.2f}")
        share = f"{self.upper_bound / self.book_total:.2%} of the positive book total"
        total = f"{self.book_total:,.2f}"
        notes.append(f"Upper bound at {self.confidence} confidence: {bound} ({share}, {total})")
        return self._summary(lead, [], notes)
