"""The evaluator's two tables: which outcomes could be best, and a classifier's scores."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from banditfw._core import checks
from banditfw._core.messages import quoted
from banditfw.sampling import columns
from banditfw.sampling.estimate.estimate import warnings_of_draws
from banditfw.sampling.estimate.quantity import SHARE, Quantity
from banditfw.sampling.estimate.results import Inquiry, Results
from banditfw.sampling.estimate.sample import TooFewValues
from banditfw.sampling.population import SubGroup


class Compared(NamedTuple):
    table: pd.DataFrame
    warnings: list[str]


def rank_outcomes(
    results: Results, names: Sequence[str], level: float, inquiry: Inquiry, *, maximize: bool
) -> Compared:
    """Mark the outcomes that no other beats significantly, with Bonferroni's correction."""
    if len(names) < 2:
        raise ValueError("a ranking needs two outcomes or more")
    found = {name: results.estimate(level, inquiry._replace(outcome=name)) for name in names}
    pairs, beaten = list(itertools.combinations(names, 2)), set()
    for pair in pairs:
        verdict = results.verdict(
            level, inquiry._replace(difference=pair, n_verdicts=inquiry.n_verdicts * len(pairs))
        )
        if verdict != "undecided":
            higher, lower = pair if verdict == "higher" else pair[::-1]
            beaten.add(lower if maximize else higher)
    # Outcomes that were answered by different units can beat each other in a ring.
    beaten = beaten if len(beaten) < len(names) else set()
    rows = {name: [x.mean, *x.interval, name not in beaten] for name, x in found.items()}
    table = _table(rows, "outcome", "could_be_best")
    warnings = [text for x in found.values() for text in x.warnings]
    ordered = table.sort_values("mean", ascending=not maximize, kind="stable")
    return Compared(ordered, list(dict.fromkeys(warnings)))


def score_classifier(results: Results, predicted: Any, level: float, inquiry: Inquiry) -> Compared:
    """Estimate precision, recall and F1. One without data is NaN, in an interval of 0 to 1."""
    level = checks.probability("level", level)
    (name,) = inquiry.names(results.outcomes)
    is_flagged = columns.marks(results.population.column(predicted))
    respondents = results.respondents([name], inquiry.adjust)
    respondents.sample.require_enough(2)
    truth = results.values(respondents)[name]
    flagged = respondents.members_of(is_flagged)
    if (stray := truth[~np.isin(truth, SHARE)]).size:
        raise ValueError(
            f"a classifier is scored against 0 or 1, but {quoted(name)} is {stray[0]:g}"
        )
    group, found = inquiry.group, truth * flagged
    among = is_flagged if group is None else is_flagged & group.members
    warnings = warnings_of_draws(respondents)

    def share(score: str, numerator: Any, denominator: Any, part: SubGroup | None) -> list[float]:
        quantity = Quantity(numerator, denominator, SHARE, SHARE, {}, flagged)
        try:
            return list(
                results.interval(respondents, quantity, level, inquiry._replace(group=part))[:3]
            )
        except TooFewValues:
            which = "" if score == "accuracy" else " that are flagged or positive"
            warnings.append(f"there are too few draws{which} to estimate the {score}")
            return [np.nan, *SHARE]

    # F1 grows with Jaccard's index, which unlike F1 is the share of some units.
    jaccard = share("F1", found, np.maximum(truth, flagged), group)
    rows = {
        "precision": share("precision", found, flagged * 1.0, SubGroup("that is flagged", among)),
        "recall": share("recall", found, truth, group),
        "F1": [2 * x / (1 + x) for x in jaccard],
        "accuracy": share("accuracy", (truth == flagged) * 1.0, None, group),
    }
    return Compared(_table(rows, "score"), warnings)


def _table(rows: dict[str, Any], index: str, *more: str) -> pd.DataFrame:
    table = pd.DataFrame.from_dict(rows, "index", columns=["mean", "low", "high", *more])
    return table.rename_axis(index)
