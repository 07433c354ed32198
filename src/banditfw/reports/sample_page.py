"""What the pages of a sample and of an audit show besides their summaries."""

import math
from collections.abc import Iterator
from typing import Any

from banditfw._core import checks
from banditfw._core.messages import keyword
from banditfw.reports import charts
from banditfw.reports.audit import AuditFindings, Item
from banditfw.reports.drawing import MAX_BARS
from banditfw.reports.sample import SampleFindings
from banditfw.reports.summary import Listing
from banditfw.sampling.audit.selection import LABELS, Audit

_SHARES = (0.75, 0.5, 0.25)  # the margins to plan for, as fractions of the present one


def sample_details(
    found: SampleFindings,
    by: str | None,
    widths: list[tuple[int, float]],
    budget: int | None,
    half_width: float | None,
) -> dict[str, Any]:
    wanted = [] if half_width is None else [checks.positive(keyword("half_width"), half_width)]
    groups = [x for x in found.groups or () if x.interval and math.isfinite(sum(x.interval))]
    if found.ranking or found.scores:  # the rest is of one estimate
        return {"budget": budget, "groups_chart": None, "narrowing": None, "needed": None}
    return {
        "budget": budget,
        "by": by,
        "groups_chart": 0 < len(groups) <= MAX_BARS and charts.intervals(groups, found.what),
        "narrowing": widths and charts.narrowing(widths),
        "needed": list(_needed(found, wanted)),
    }


def audit_details(
    found: AuditFindings, audit: Audit, items: list[Item], columns: tuple[str, str]
) -> dict[str, Any]:
    amounts = {
        "likely overstatement": found.total,
        "bound on it": found.upper_bound,
        "likely understatement": None if found.total is None else found.understatement,
        "bound on that": found.understatement_bound,
    }
    design = {
        "total of the positive items": _money(found.book_total),
        "tolerable misstatement": _money(found.tolerable),
        "expected misstatement": _money(found.expected),
        "items booked at 0 or less, left out": found.excluded,
        "large items, taken whole": audit.n_whole,
        "other items, drawn by book value": found.budget - audit.n_whole,
        "sampling interval": _money(audit.interval),
        "seed": found.seed,
    }
    wrong = sorted((x for x in items if abs(x.error) > 0), key=lambda x: -x.error / x.book)
    errors = [
        [
            x.id,
            _money(x.book),
            _finding(x),
            f"{x.error / x.book:.1%}",
            _selection(x),
            _money(x.added),
        ]
        for x in wrong
    ]
    lines = [
        [
            x.id,
            x.ticket,
            _selection(x),
            _money(x.book),
            _audited(x),
            _finding(x),
            "; ".join(x.notes),
        ]
        for x in items
    ]
    of_errors = [*columns, "overstatement", "share", "selection", "adds to its bound"]
    of_lines = [columns[0], "ticket", "selection", columns[1], "audited", "overstatement", "notes"]
    return {
        "chart_address": charts.bounds(amounts, found.tolerable),
        "errors": Listing("Errors found", of_errors, errors),
        "items": Listing("Every item", of_lines, lines),
        "design": [row for row in design.items() if row[1] != ""],
        "id_column": columns[0],
        "book_column": columns[1],
    }


def _money(amount: float | None) -> str:
    return "" if amount is None else f"{amount:,.2f}"


def _selection(item: Item) -> str:
    return LABELS[not item.is_whole]


def _audited(item: Item) -> str:
    return _money(item.book - item.error if item.status == "told" else None)


def _finding(item: Item) -> str:
    return {"missing": "not examined", "pending": "open"}.get(item.status) or _money(item.error)


def _needed(found: SampleFindings, wanted: list[float]) -> Iterator[tuple[float, int | None]]:
    """Yield margins, each with the further draws that it takes, or None if too few units are left.

    The variance is taken to fall as 1/n - 1/N over the strata that are not yet known in full.
    """
    unfinished = [stratum for stratum in found.strata if stratum["told"] < stratum["size"]]
    n, size, lost = (sum(x[name] for x in unfinished) for name in ("told", "size", "missing"))
    margin = 0 if found.interval is None else (found.interval[1] - found.interval[0]) / 2
    if not (0 < margin < math.inf and n):
        return
    for target in [*wanted, *(share * margin for share in _SHARES)]:
        values = 1 / ((target / margin) ** 2 * (1 / n - 1 / size) + 1 / size)
        draws = max(math.ceil((values - n) * (n + lost) / n), 0)
        yield target, draws if draws <= size - n - lost else None
