"""Results that were there before the study, from a table of ids and outcomes."""

from typing import NamedTuple

import numpy as np

from banditfw._core.messages import quoted
from banditfw._core.types import Indices
from banditfw.sampling.arguments import require_complete
from banditfw.studies.samples.units import UnitStudy, bare_id
from banditfw.studies.sheet import Entry, Sheet


class Existing(NamedTuple):
    places: Indices
    entries: list[Entry]  # without tickets


def read_existing(study: UnitStudy, sheet: Sheet, *, random: bool) -> Existing:
    """Rows without a value are passed over, so the table may list the whole frame."""
    table, column = sheet.table, sheet.column(study.setup["id_column"])
    entries = [x for x in study.read_outcomes(sheet) if x.result.status == "told"]
    if not entries:
        raise ValueError(f"{table.source} has no value under {quoted(study.results[0])}")
    exact = dict(study.db.execute("SELECT id, place FROM frame"))
    loose: dict[str, list[int]] = {}
    ids, rows = column.cells(), dict[int, int]()
    if any(ids[entry.row] not in exact for entry in entries):  # a spreadsheet may have changed them
        for id, place in exact.items():
            loose.setdefault(bare_id(id), []).append(place)
    for entry in entries:
        id = ids[entry.row]
        places = [exact[id]] if id in exact else loose.get(bare_id(id), []) if id else []
        if len(places) != 1:
            raise table.error(entry.row, f"the frame has no {column.name} {id!r}")
        if (first := rows.setdefault(places[0], entry.row)) != entry.row:
            above = table.row_numbers[first]
            raise table.error(entry.row, f"{column.name} {id!r} is also in row {above}")
        try:
            given = entry.result.outcomes
            require_complete({x: given.get(x, np.nan) for x in study.results}, random=random)
        except ValueError as error:
            raise table.error(entry.row, str(error)) from None
    return Existing(np.array(list(rows), np.int64), entries)
