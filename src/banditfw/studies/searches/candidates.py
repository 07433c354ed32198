"""A table of the only settings to try, and its further columns, such as each row's name."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from banditfw.search.space.space import MAX_CANDIDATES
from banditfw.search.space.variables import Variable
from banditfw.studies.records import MARK_HEADING
from banditfw.studies.searches.variables import read_settings, require_size
from banditfw.tables.options import ReadOptions
from banditfw.tables.read import table_from
from banditfw.tables.spelling import fold
from banditfw.tables.summaries import without_last_total


class Candidates(NamedTuple):
    settings: list[dict[str, Any]]
    labels: dict[str, Any] | None  # as a study's set-up keeps them


def read_candidates(
    given: Any, variables: Mapping[str, Variable], options: ReadOptions
) -> Candidates:
    table = table_from(given, "candidates", options, list(variables))
    require_size(table, "rows", MAX_CANDIDATES)
    with table.checked():
        table = without_last_total(table)
        taken = [table.column(name) for name in variables]
        for column in taken:
            table.text(column)
        settings = read_settings(table, variables)
    others = (x for x in table.columns if all(x is not column for column in taken))
    shown = {x.name: x.cells().tolist() for x in others if any(x.texts)}
    shown = {name: cells for name, cells in shown.items() if fold(name) != MARK_HEADING}
    keys = {name: [setting[name] for setting in settings] for name in variables}
    return Candidates(settings, {"variables": keys, "columns": shown} if shown else None)


def renamed_labels(labels: Any, names: Mapping[str, str]) -> Any:
    if not labels:
        return None
    return labels | {"variables": {names.get(x, x): v for x, v in labels["variables"].items()}}
