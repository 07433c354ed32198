"""Results that were there before the study, from a table of ids and outcomes."""

from typing import NamedTuple

import numpy as np

from banditfw._core.messages import quoted
from banditfw._core.types import Indices
from banditfw.sampling.arguments import require_complete
from banditfw.studies.samples.units import UnitStudy, bare_id
from banditfw.studies.sheet import Entry, Sheet
from banditfw.studies.statuses import apply_statuses
from banditfw.tables.summaries import without_last_total


class Existing(NamedTuple):
    places: Indices
    entries: list[Entry]  # without tickets


def read_existing(study: UnitStudy, sheet: Sheet, *, random: bool) -> Existing:
    """Rows without a value are passed over, so the table may list the whole frame."""
    exact, name = dict(study.db.execute("SELECT id, place FROM frame")), study.setup["id_column"]
    if len(sheet.table) and sheet.column(name).cells()[-1] not in exact:
        sheet.narrow(without_last_total(sheet.table))
    apply_statuses(sheet, study.no_value, study.results, study.setup["columns"])
    table, column = sheet.table, sheet.column(name)
    entries = [x for x in study.read_outcomes(sheet) if x.result.status == "told"]
    if not entries:
        raise ValueError(f"{table.source} has no value under {quoted(study.results[0])}")
    loose: dict[str, list[int]] = {}
    ids, rows = column.cells(), dict[int, int]()
    if any(ids[entry.row] not in exact for entry in entries):  # a spreadsheet may have changed them
        for id, place in exact.items():
            loose.setdefault(bare_id(id), []).append(place)
    for entry in entries:
        id = ids[entry.row]
        places = [exact[id]] if id in exact else loose.get(bare_id(id), []) if id else []
        with table.reading_row(entry.row):
            if len(places) != 1:
                raise ValueError(f"the frame has no {column.name} {id!r}")
            if (first := rows.setdefault(places[0], entry.row)) != entry.row:
                raise ValueError(f"{column.name} {id!r} is also in row {table.row_numbers[first]}")
            given = entry.result.outcomes
            require_complete({x: given.get(x, np.nan) for x in study.results}, random=random)
    return Existing(np.array(list(rows), np.int64), entries)
