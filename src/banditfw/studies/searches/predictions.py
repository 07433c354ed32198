"""Predict the outcomes of the settings on a sheet."""

from typing import Any

from banditfw._core.messages import beside, figure, listing, quoted
from banditfw.search.campaign import Campaign
from banditfw.search.current import present_context
from banditfw.search.decisions.what_if import what_if
from banditfw.search.problem.problem import Problem
from banditfw.search.space.named_layout import NamedLayout
from banditfw.studies.records import MARK_HEADING, Rows
from banditfw.studies.searches.variables import read_settings, require_size
from banditfw.tables.options import ReadOptions
from banditfw.tables.read import require_headings_found, table_from
from banditfw.tables.spelling import fold
from banditfw.tables.summaries import without_last_total
from banditfw.tables.write import as_text

MAX_ROWS = 5000  # each takes its own draws of the gain


def predictions(campaign: Campaign, given: Any, reading: ReadOptions, level: float) -> Rows:
    """Return the sheet's own columns, then the predictions, and what each row breaks."""
    problem, layout = campaign.problem, campaign.problem.layout
    assert isinstance(layout, NamedLayout)
    table = table_from(given, "sheet", reading, layout.names)
    require_headings_found(reading)
    require_size(table, "rows", MAX_ROWS)
    named = {x: layout.recorded[x] for x in (*layout.names, *layout.context)}
    with table.checked():
        table = without_last_total(table)
        columns = {name: x for name in named if (x := table.find(name, as_text(name)))}
        if absent := [name for name in layout.names if name not in columns]:
            raise table.lacks(*absent)
        for name in layout.names:
            table.text(columns[name])
        cells = read_settings(table, named)
    latest = present_context(problem, campaign.trials, None)
    settings = [latest | {name: layout.checked(name, x) for name, x in y.items()} for y in cells]
    found = what_if(campaign, settings, level)
    remarks = [_remark(problem, x, found, k) for k, x in enumerate(settings)]
    found = {name: _rounded(column) for name, column in found.items()}
    found["remark"] = remarks
    others = (x for x in table.columns if all(x is not column for column in columns.values()))
    own = {x.name: x.cells().tolist() for x in others if any(x.texts)}
    taken = [name for name in own if fold(name) in map(fold, found)]
    own = {beside(x, taken, "sheet"): own[x] for x in own if fold(x) != MARK_HEADING}
    own |= {name: [setting.get(name) for setting in settings] for name in named}
    own |= {beside(name, named, "prediction"): x for name, x in found.items()}
    return [list(own), *zip(*own.values(), strict=True)]


def _rounded(column: list[float]) -> list[float]:
    ends = min(column), max(column)
    return [float(figure(x, *ends)) for x in column]


def _remark(
    problem: Problem, setting: dict[str, Any], found: dict[str, list[Any]], row: int
) -> str:
    """Say why the search would not recommend a setting."""
    layout, misses = problem.layout, []
    assert isinstance(layout, NamedLayout)
    for text, outcome, least, most in problem.outcomes.limits:
        if outcome in found and not least <= found[outcome][row] <= most:
            misses.append(text)
    for goal in problem.outcomes.goals:
        if goal.tolerance and goal.outcome in found and goal.losses(found[goal.outcome][row]) > 0:
            misses.append(goal.text)
    expected = [f"it is expected to miss {listing(map(quoted, misses))}"] * bool(misses)
    return "; ".join([*layout.violations(layout.encode(setting)), *expected])
