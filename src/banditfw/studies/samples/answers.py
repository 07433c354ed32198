"""A report's question, put to the library's estimators."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from banditfw._core import checks
from banditfw._core.messages import keyword, nearest, quoted
from banditfw.reports.sample import Answer, GroupAnswer, figures_of
from banditfw.sampling.estimate.comparisons import rank_outcomes, score_classifier
from banditfw.sampling.estimate.quantity import Bounds, bounds_of, check_bounds
from banditfw.sampling.estimate.results import Inquiry, Results
from banditfw.sampling.estimate.sample import TooFewValues
from banditfw.sampling.population import SubGroup
from banditfw.studies.questions import Question
from banditfw.tables.spelling import fold, is_number, parse_number, split_names

MAX_GROUPS = 500  # of a report


def inquiry_of(question: Question, outcomes: Sequence[str], columns: Sequence[str]) -> Inquiry:
    asked: dict[str, Any] = {}
    for field, n_names in (("outcome", 1), ("difference", 2), ("ratio", 2)):
        if (typed := getattr(question, field)) is None:
            continue
        names = spelt(split_names(checks.names(keyword(field), typed), outcomes), outcomes)
        if len(names) != n_names:
            wanted = "two outcomes, such as a,b" if n_names > 1 else "one outcome"
            raise ValueError(f"{keyword(field)} takes {wanted}")
        asked[field] = names if n_names > 1 else names[0]
    if question.maximize is not None and not question.rank:
        raise ValueError(
            f"{keyword('maximize', question.maximize)} goes with {keyword('rank', True)}"
        )
    for table in ("rank", "classifier"):
        others = "difference", "ratio", "quantile", "outcome" if table == "rank" else "rank"
        if getattr(question, table) and (clash := [x for x in others if getattr(question, x)]):
            raise ValueError(f"{keyword(table)} does not go with {keyword(clash[0])}")
    adjust = split_names(checks.names(keyword("adjust"), question.adjust), columns)
    return Inquiry(
        **asked, quantile=question.quantile, adjust=adjust, anytime=bool(question.anytime)
    )


def spelt(typed: Sequence[str], outcomes: Sequence[str]) -> list[str]:
    """Return the typed names of outcomes in the study's own spelling."""
    known = {fold(name): name for name in outcomes}
    if unknown := [name for name in typed if fold(name) not in known]:
        raise ValueError(
            f"there is no outcome {quoted(unknown[0])}: {nearest(unknown[0], outcomes)}"
        )
    return [known[fold(name)] for name in typed]


def bounds_for(given: Any, standing: Bounds, outcomes: Sequence[str], inquiry: Inquiry) -> Bounds:
    """Merge given bounds with the study's. One pair applies to the outcomes asked about, or all."""
    if isinstance(bounds := check_bounds(given), Mapping):
        bounds = dict(zip(spelt(list(bounds), outcomes), bounds.values(), strict=True))
    elif bounds is not None:
        is_about = inquiry.outcome or inquiry.difference or inquiry.ratio
        bounds = dict.fromkeys(inquiry.names(outcomes) if is_about else outcomes, bounds)
    merged = {name: bounds_of(bounds, name) or bounds_of(standing, name) for name in outcomes}
    return {name: pair for name, pair in merged.items() if pair} or None


def groups_of(name: str, texts: list[str]) -> Iterator[tuple[str, SubGroup]]:
    codes, labels = pd.factorize(np.array(texts, object), sort=True)
    if labels.size > MAX_GROUPS:
        most = f"{keyword('by')} takes up to {MAX_GROUPS}"
        raise ValueError(f"{quoted(name)} has {labels.size} values, and {most}")
    order: Any = range(labels.size)
    if all(map(is_number, labels)):
        order = sorted(order, key=lambda k: parse_number(labels[k], "."))
    return ((labels[k], SubGroup(f"{name} {quoted(labels[k])}", codes == k)) for k in order)


class Answers:
    """The estimates that a report asks for. With too few values, `warnings` says so instead."""

    def __init__(self, results: Results, question: Question, inquiry: Inquiry) -> None:
        self._results, self._question, self._inquiry = results, question, inquiry
        self.warnings: list[str] = []

    def figures(self, inquiry: Inquiry) -> dict[str, Any]:
        try:
            estimate = self._results.estimate(self._question.level, inquiry)
        except TooFewValues as reason:
            self.warnings.append(str(reason))
            return figures_of(None)
        self._note(estimate.warnings, inquiry.group)
        return figures_of(estimate)

    def outcomes(self) -> dict[str, Answer]:
        plain = self._inquiry._replace(difference=None, ratio=None)
        return {
            x: Answer(**self.figures(plain._replace(outcome=x))) for x in self._results.outcomes
        }

    def group(self, label: str, group: SubGroup, n_groups: int) -> GroupAnswer:
        inquiry = self._inquiry._replace(group=group, n_verdicts=n_groups)
        respondents = self._results.respondents(inquiry.names(self._results.outcomes))
        counts: dict[str, Any] = {
            "size": int(group.members.sum()),
            "told": int(respondents.members_of(group.members).sum()),
        }
        return GroupAnswer(group=label, **counts, **self.figures(inquiry), **self.tables(inquiry))

    def tables(self, inquiry: Inquiry) -> dict[str, Any]:
        """Return the `ranking` and the `scores`, each None unless it is asked for and known."""
        question, results, found = self._question, self._results, dict[str, Any]()
        try:
            if question.rank:
                highest = question.maximize is None or question.maximize
                found["ranking"] = rank_outcomes(
                    results, results.outcomes, question.level, inquiry, maximize=highest
                )
            if question.classifier is not None:
                found["scores"] = score_classifier(
                    results, question.classifier, question.level, inquiry
                )
        except TooFewValues as reason:
            self.warnings.append(str(reason))
        for _, warnings in found.values():
            self._note(warnings, inquiry.group)
        rows = {key: x.table.reset_index().to_dict("records") for key, x in found.items()}
        return {"ranking": None, "scores": None} | rows

    def shares(self) -> list[str]:
        """Name the outcomes that lie within 0 and 1, of which a total would say little."""
        values = self._results.values(self._results.respondents())
        return [
            name
            for name, x in values.items()
            if _is_share(x, bounds_of(self._results.bounds, name))
        ]

    def _note(self, warnings: Sequence[str], group: SubGroup | None) -> None:
        where = "" if group is None else f"for {group.name}: "
        self.warnings.extend(where + text for text in warnings if text not in self.warnings)


def _is_share(values: Any, bounds: Any) -> bool:
    least, most = bounds or (np.nanmin(values, initial=0), np.nanmax(values, initial=0))
    return bool(least == 0 and 0 < most <= 1)
