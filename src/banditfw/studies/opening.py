"""Open a study of either kind, and judge a file that one of its sheets would replace."""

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
    known = [*OWN_COLUMNS, *study.headings, HEADING]
    try:
        telling = study.check(sheet, Intent())
    except ValueError:  # another study's, perhaps
        return False
    if telling.changes:
        raise ValueError(f"{path} has values that are not told: tell it, or use another name")
    is_plain = columns <= {*known, *map(as_text, known)} and "status" not in columns
    is_alone = sheet.table.row_numbers[:1].tolist() == [2]  # with no title above
    is_marked = format_of(path) == "workbook" and holds_more_than_values(path)
    return is_plain and is_alone and not (is_marked or telling.noted or sheet.unfinished)
