"""Judge a file that one of a study's sheets would replace."""

import contextlib
from pathlib import Path

from banditfw.studies.conduct import OpenStudy
from banditfw.studies.marks import HEADING
from banditfw.studies.records import ENTRY_COLUMNS, Records
from banditfw.studies.sheet import OWN_COLUMNS, Intent, Sheet
from banditfw.tables.options import ReadOptions
from banditfw.tables.read import format_of
from banditfw.tables.workbook import holds_more_than_values
from banditfw.tables.write import as_text, has_columns


def is_sheet(path: Path, study: Records) -> bool:
    """An export is one too, since it can be told."""
    headings = {study.results[0], as_text(study.results[0]), "value"}
    return any(has_columns(path, "ticket", heading) for heading in headings)


def is_spent(path: Path, study: OpenStudy) -> bool:
    """Tell whether the study has all that a sheet holds, and refuse one with results to tell."""
    sheet = Sheet(path, ReadOptions(keep_totals=True))
    columns = {column.name for column in sheet.table.columns}
    if columns | {"details"} == set(ENTRY_COLUMNS):
        return False
    is_untold, is_spare = study.answers_open_tickets(sheet), False
    with contextlib.suppress(ValueError):  # another study's, perhaps
        telling = study.check(sheet, Intent())
        is_untold, is_spare = bool(telling.changes), not (telling.notes or sheet.unfinished)
    if is_untold:
        raise ValueError(f"{path} has values that are not told: tell it, or use another name")
    known = {*OWN_COLUMNS, *study.headings_on(sheet), HEADING} - {"status"}  # as an export has
    is_plain = columns <= {*known, *map(as_text, known)}
    has_title = sheet.table.row_numbers[:1].tolist() != [2]
    is_marked = format_of(path) == "workbook" and holds_more_than_values(path)
    return is_spare and is_plain and not (has_title or is_marked)
