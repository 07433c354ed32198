"""What a sample has found."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeAlias

from banditfw._core.messages import figure, keyword, listing, span
from banditfw.reports.summary import Findings, Listing, Summary
from banditfw.sampling.estimate.estimate import Estimate

Records: TypeAlias = list[dict[str, Any]]

_MOST_CONTRASTS = 12


@dataclass(frozen=True, kw_only=True)
class Answer:
    """An estimate's figures, all of which are None while there are too few values."""

    mean: float | None
    std_error: float | None
    interval: Sequence[float] | None
    total: float | None
    total_interval: Sequence[float] | None
    verdict: str | None

    def cells(self, *, with_total: bool, is_share: bool, with_verdict: bool) -> list[str]:
        total = (None, None) if is_share else (self.total, self.total_interval)
        cells = []
        for value, ends in [(self.mean, self.interval), total][: 1 + with_total]:
            cells += [figure(value, *ends), span(ends)] if ends else ["", ""]
        return [*cells, figure(self.std_error, digits=3), *[self.verdict or ""] * with_verdict]


@dataclass(frozen=True, kw_only=True)
class GroupAnswer(Answer):
    group: str
    size: int
    told: int
    ranking: Records | None
    scores: Records | None


def figures_of(estimate: Estimate | None) -> dict[str, Any]:
    return {field.name: getattr(estimate, field.name, None) for field in fields(Answer)}


@dataclass(frozen=True, kw_only=True)
class FrameFindings(Answer, Findings):
    kind: str = "sample"
    missing: int
    added: int
    population: int
    strata: Records
    warnings: list[str]

    def _strata(self) -> Listing:
        return Listing("Strata", list(self.strata[0]), [list(x.values()) for x in self.strata])

    def _summary(self, lead: list[str], tables: list[Listing], notes: list[str]) -> Summary:
        counts = f"{self.told} told, {self.missing} missing and {self.pending} pending"
        added = f", and {self.added} results that were there before" if self.added else ""
        tables = [*tables, self._strata(), *self._amendments()]
        return Summary(
            f"{counts}, of {self.population} units{added}", lead, tables, notes, self.warnings
        )


@dataclass(frozen=True, kw_only=True)
class SampleFindings(FrameFindings):
    template = "sample"

    question: dict[str, Any]  # those of the arguments of `estimate` that were given
    outcomes: dict[str, Answer]
    shares: list[str]  # the outcomes within 0 and 1, whose totals are not shown
    groups: list[GroupAnswer] | None
    ranking: Records | None
    scores: Records | None
    unanswered: dict[str, int]  # by outcome, among the units that gave some value
    non_response: Records  # how those who answered differ from the others
    strata_by: list[str]  # the columns whose values the strata's labels begin with

    @property
    def what(self) -> str:
        if (p := self.question.get("quantile")) is not None:
            return "median" if p == 0.5 else f"{p:g} quantile"
        return "ratio" if "ratio" in self.question else "mean"

    def as_json(self) -> dict[str, Any]:
        return {key: x for key, x in super().as_json().items() if key != "groups" or x is not None}

    def summary(self) -> Summary:
        tables = self._comparisons() or self._estimates()
        lead = self._of_ranking() or self._of_scores() or self._of_estimate()
        return self._summary(lead, [*tables, *self._contrasts()], self._notes())

    def _of_estimate(self) -> list[str]:
        if self.mean is None or self.interval is None:
            return ["There is no estimate yet."]
        subject = next(iter(self._answers()))
        of = "" if subject == "value" else f" of {subject}"
        lead = [f"The {self.what}{of} is estimated at {self._estimate(self.mean, self.interval)}."]
        if self.verdict is None:
            return lead
        first, second = self.question["difference"]
        if self.verdict != "undecided":
            return [
                *lead,
                f"So {first} is {self.verdict} than {second}, however often you have looked.",
            ]
        lead.append(f"Whether {first} is higher or lower than {second} is undecided.")
        if self.interval[0] > 0 or self.interval[1] < 0:
            lead.append(
                "The interval is for one look, and a verdict that allows for many needs more."
            )
        return lead

    def _of_ranking(self) -> list[str]:
        best = [row["outcome"] for row in self.ranking or () if row["could_be_best"]]
        if len(best) == 1:
            return [f"The best is {best[0]}, however often you have looked."]
        return [f"Any of {listing(best, 20)} could be the best."] if best else []

    def _of_scores(self) -> list[str]:
        rows = (x for x in self.scores or () if not math.isnan(x["mean"]))
        return [
            f"The {x['score']} is estimated at {self._estimate(x['mean'], (x['low'], x['high']))}."
            for x in rows
        ]

    def _answers(self) -> dict[str, Answer]:
        """Return each estimate under the words for what it estimates."""
        if pair := self.question.get("difference") or self.question.get("ratio"):
            return {f"{pair[0]} {'over' if 'ratio' in self.question else 'less'} {pair[1]}": self}
        return {self.question["outcome"]: self} if "outcome" in self.question else self.outcomes

    def _estimates(self) -> list[Listing]:
        answers = self._answers()
        pair = self.question.get("difference")
        shares = {name: {*(pair or [name])} <= {*self.shares} for name in answers}
        with_verdict = bool(pair) and self.what == "mean"

        def listed(
            title: str, header: list[str], rows: list[tuple[list[Any], Answer, bool]]
        ) -> Listing:
            with_total = self.what == "mean" and not all(is_share for *_, is_share in rows)
            totals = ["total", "its interval", "standard error of the mean"]
            header += [self.what, f"{self.confidence} interval"]
            header += (totals if with_total else ["standard error"]) + ["verdict"] * with_verdict
            shown = {"with_total": with_total, "with_verdict": with_verdict}
            return Listing(title, header, [[*x, *y.cells(is_share=z, **shown)] for x, y, z in rows])

        tables = [
            listed("Estimates", ["outcome"], [([k], x, shares[k]) for k, x in answers.items()])
        ]
        if self.groups:
            is_share = next(iter(shares.values()))
            parts: Any = [
                ([x.group or "(blank)", x.size, x.told], x, is_share) for x in self.groups
            ]
            tables.append(listed("Sub-groups", ["group", "units", "told"], parts))
        return tables

    def _comparisons(self) -> list[Listing]:
        if not (own := self.ranking or self.scores):
            return []
        header = ["outcome" if self.ranking else "score", "estimate", f"{self.confidence} interval"]
        header += ["could be best"] * bool(self.ranking)
        tables = [Listing("Ranking" if self.ranking else "Scores", header, [*map(_cells, own)])]
        if self.groups:
            parts = [
                [x.group or "(blank)", x.told, *cells]
                for x in self.groups
                for cells in [*map(_cells, x.ranking or x.scores or ())] or [[""] * len(header)]
            ]
            tables.append(Listing("Sub-groups", ["group", "told", *header], parts))
        return tables

    def _contrasts(self) -> list[Listing]:
        header = ["column", "measure", "those who answered", "the others", "beyond chance"]
        rows = [
            [
                x["column"],
                x["measure"],
                *(figure(x[k], digits=3) for k in ("answered", "missing")),
                _yes(x["differs"]),
            ]
            for x in self.non_response[:_MOST_CONTRASTS]
        ]
        return [Listing("Who answered", header, rows)] if rows else []

    def _strata(self) -> Listing:
        title, header, rows, _ = super()._strata()
        if "from" in header:  # cut from a column of numbers
            named = ([f"{self.strata_by[0]} from {figure(x)}", *cells] for _, x, *cells in rows)
            return Listing(title, [header[0], *header[2:]], list(named))
        by = f" ({', '.join(self.strata_by)})" if self.strata_by else ""
        return Listing(title, [header[0] + by, *header[1:]], rows)

    def _notes(self) -> list[str]:
        notes = ["The intervals hold however often you have looked."] * ("anytime" in self.question)
        tried, lost = self.told + self.missing, []
        if self.missing:
            share = f"{self.missing / tried:.0%}"
            lost.append(
                f"{self.missing} of the {tried} units that were tried gave no value ({share})."
            )
        lost += [f"{n} that answered left out {name}." for name, n in self.unanswered.items() if n]
        bias = "the estimate is biased, and its interval does not show that."
        if columns := self.question.get("adjust"):
            lost.append(f"Non-response is adjusted for {listing(columns)}.")
            lost.append(f"If those who gave no value differ in other ways, {bias}")
        elif lost:
            lost.append("They are taken to be missing at random within their stratum.")
            lost.append(
                f"If they differ, {bias} Name what they differ in with {keyword('adjust')}."
            )
        return [*notes, " ".join(lost)] if lost else notes


def _cells(row: dict[str, Any]) -> list[str]:
    mean, low, high = row["mean"], row["low"], row["high"]
    shown = "" if math.isnan(mean) else figure(mean, low, high, digits=3)
    if "score" in row:
        return [row["score"], shown, span((low, high), 3)]
    return [row["outcome"], shown, span((low, high), 3), _yes(row["could_be_best"])]


def _yes(truth: bool) -> str:
    return "yes" if truth else "no"
