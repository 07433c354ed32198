"""Open a study of either kind, and judge a file that one of its sheets would replace."""

import contextlib
import sqlite3
from pathlib import Path
from typing import Any

from banditfw.studies.conduct import OpenStudy
from banditfw.studies.marks import HEADING
from banditfw.studies.records import ENTRY_COLUMNS, Records
from banditfw.studies.sheet import OWN_COLUMNS, Intent, Sheet
from banditfw.tables.options import ReadOptions
from banditfw.tables.read import format_of
from banditfw.tables.workbook import holds_more_than_values
from banditfw.tables.write import as_text, has_columns


def conducted(db: sqlite3.Connection, setup: dict[str, Any]) -> OpenStudy:
    """Each kind loads its own part of SciPy, which takes longer than most commands."""
    if setup["kind"] == "optimize":
        from banditfw.studies.searches.conduct import SearchStudy

        return SearchStudy(db, setup)
    if setup["audit"]:
        from banditfw.studies.samples.audit import AuditStudy

        return AuditStudy(db, setup)
    from banditfw.studies.samples.sample import SampleStudy

    return SampleStudy(db, setup)


def is_sheet(path: Path, study: Records) -> bool:
    """An export is one too, since it can be told."""
    return any(
        has_columns(path, "ticket", x)
        for x in (study.results[0], as_text(study.results[0]), "value")
    )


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
