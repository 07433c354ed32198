"""What the report of a sample shows."""

import math
from collections.abc import Iterator
from typing import Any

from banditfw.reports.drawing import MAX_BARS
from banditfw.sampling.quantity import check_bounds
from banditfw.studies.answers import answers
from banditfw.studies.conduct import Question
from banditfw.studies.report import charts
from banditfw.studies.sample import SampleStudy

_SHARES = (0.75, 0.5, 0.25)  # of the present margin


def content(
    study: SampleStudy, found: dict[str, Any], question: Question, half_width: float | None
) -> dict[str, Any]:
    question = question._replace(bounds=check_bounds(question.bounds))
    widths, what = (
        study.widths_by_wave(found["level"], question),
        "ratio" if question.ratio else "mean",
    )
    groups = [group for group in found.get("groups", ()) if group["interval"]]
    names = [group["group"] for group in groups]
    return {
        "answers": answers(found),
        "what": what,
        "planned": (study.setup["plan"] or {}).get("budget"),
        "by": question.by,
        "groups": found.get("groups"),
        "groups_chart": 0 < len(groups) <= MAX_BARS and charts.intervals(names, groups, what),
        "narrowing": widths and charts.narrowing(widths),
        "needed": list(_needed(found, half_width)),
    }


def _needed(found: dict[str, Any], wanted: float | None) -> Iterator[tuple[float, int | None]]:
    """Yield margins, and the further draws that each takes, or None if non-response bars it.

    The variance is taken to fall as 1/n - 1/N over the strata that are not yet known in full.
    """
    unfinished = [stratum for stratum in found["strata"] if stratum["told"] < stratum["size"]]
    if found["interval"] is None or not (
        margin := (found["interval"][1] - found["interval"][0]) / 2
    ):
        return
    n, size, lost = (sum(x[name] for x in unfinished) for name in ("told", "size", "missing"))
    if not n:
        return
    for target in [wanted] * bool(wanted) + [share * margin for share in _SHARES]:
        assert target is not None
        values = 1 / ((target / margin) ** 2 * (1 / n - 1 / size) + 1 / size)
        draws = max(math.ceil((values - n) * (n + lost) / n), 0)
        yield target, draws if draws <= size - n - lost else None
