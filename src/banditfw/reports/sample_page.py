"""What the pages of a sample and of an audit show besides their summaries."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from banditfw._core import checks
from banditfw._core.messages import keyword
from banditfw.reports import charts
from banditfw.reports.drawing import MAX_BARS
from banditfw.reports.sample import AuditFindings, SampleFindings
from banditfw.sampling.audit import Audit

_SHARES = (0.75, 0.5, 0.25)  # of the present margin


class Misstated(NamedTuple):
    id: str
    book: float
    error: float | None  # None for an item that could not be examined


def sample_details(
    found: SampleFindings,
    by: str | None,
    widths: list[tuple[int, float]],
    budget: int | None,
    half_width: float | None,
) -> dict[str, Any]:
    wanted = [] if half_width is None else [checks.positive(keyword("half_width"), half_width)]
    groups = [group for group in found.groups or () if group.interval]
    return {
        "budget": budget,
        "by": by,
        "groups_chart": 0 < len(groups) <= MAX_BARS and charts.intervals(groups, found.what),
        "narrowing": widths and charts.narrowing(widths),
        "needed": list(_needed(found, wanted)),
    }


def audit_details(
    found: AuditFindings, audit: Audit, items: list[Misstated], columns: tuple[str, str]
) -> dict[str, Any]:
    n_sampled = found.budget - audit.n_whole
    return {
        "chart_address": charts.bound(found.total, found.upper_bound, found.tolerable),
        "misstated": sorted(items, key=lambda item: -abs(item.error or item.book)),
        "id_column": columns[0],
        "book_column": columns[1],
        "n_whole": audit.n_whole,
        "n_sampled": n_sampled,
        "sampling_interval": audit.rest_book / n_sampled if n_sampled else None,
    }


def _needed(found: SampleFindings, wanted: list[float]) -> Iterator[tuple[float, int | None]]:
    """Yield margins, and the further draws that each takes, or None if non-response bars it.

    The variance is taken to fall as 1/n - 1/N over the strata that are not yet known in full.
    """
    unfinished = [stratum for stratum in found.strata if stratum["told"] < stratum["size"]]
    n, size, lost = (sum(x[name] for x in unfinished) for name in ("told", "size", "missing"))
    margin = 0 if found.interval is None else (found.interval[1] - found.interval[0]) / 2
    if not (margin and n):
        return
    for target in [*wanted, *(share * margin for share in _SHARES)]:
        values = 1 / ((target / margin) ** 2 * (1 / n - 1 / size) + 1 / size)
        draws = max(math.ceil((values - n) * (n + lost) / n), 0)
        yield target, draws if draws <= size - n - lost else None
