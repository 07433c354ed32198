"""Decide whether a new sheet may overwrite an existing file."""

import contextlib
from pathlib import Path

from banditfw.studies.open_study import OpenStudy
from banditfw.studies.records import ENTRY_COLUMNS, MARK_HEADING, Records
from banditfw.studies.sheet import OWN_COLUMNS, Intent, Sheet
from banditfw.tables.options import ReadOptions
from banditfw.tables.read import format_of
from banditfw.tables.workbook import holds_more_than_values
from banditfw.tables.write import as_text, has_columns


def is_sheet(path: Path, study: Records) -> bool:
    """Tell whether a file has a sheet's columns. An export has, since it can be told."""
    headings = {study.results[0], as_text(study.results[0]), "value"}
    return any(has_columns(path, "ticket", heading) for heading in headings)


def is_fully_stored(path: Path, study: OpenStudy) -> bool:
    """Tell whether overwriting a sheet loses nothing. Refuse one that has results still to tell."""
    sheet = Sheet(path, ReadOptions(keep_totals=True))
    columns = {column.name for column in sheet.table.columns}
    if columns | {"details"} == set(ENTRY_COLUMNS):
        return False
    is_untold, has_nothing_else = study.answers_open_tickets(sheet), False
    with contextlib.suppress(ValueError):  # another study's, perhaps
        changes = study.check(sheet, Intent())
        is_untold, has_nothing_else = bool(changes.entries), not (changes.notes or sheet.unfinished)
    if is_untold:
        raise ValueError(f"{path} has values that are not told: tell it, or use another name")
    known = {*OWN_COLUMNS, *study.headings_on(sheet), MARK_HEADING} - {"status"}  # as an export has
    is_plain = columns <= {*known, *map(as_text, known)}
    has_title = sheet.table.row_numbers[:1].tolist() != [2]
    has_formatting = format_of(path) == "workbook" and holds_more_than_values(path)
    return has_nothing_else and is_plain and not (has_title or has_formatting)
