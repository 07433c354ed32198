"""Open a study of either kind."""

import itertools
import shutil
import sqlite3
from pathlib import Path
from typing import Any

from banditfw._core.messages import warn
from banditfw.studies.conduct import OpenStudy
from banditfw.studies.records import ENTRY_COLUMNS
from banditfw.studies.sheet import OWN_COLUMNS, Sheet
from banditfw.tables.options import ReadOptions
from banditfw.tables.write import as_text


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


def protect(path: Path, study: OpenStudy) -> None:
    """Make sure that nothing is lost when a sheet replaces this file."""
    if not path.is_file() or not path.stat().st_size:
        return
    try:
        sheet = Sheet(path, ReadOptions())
        sheet.table.column("ticket")
        sheet.table.column(study.results[0], as_text(study.results[0]), "value")
    except ValueError:
        raise ValueError(f"{path} is not a sheet: remove it, or use another name") from None
    columns = {column.name for column in sheet.table.columns}
    if columns | {"details"} == set(ENTRY_COLUMNS):
        return
    known = [*OWN_COLUMNS, *study.headings]
    spare = sheet.table.alone and columns <= {*known, *map(as_text, known)}
    try:
        telling = study.check(sheet, correct=False)
        untold, spare = telling.changes, spare and not sheet.unfinished
    except ValueError:  # another study's, perhaps
        untold, spare = [], False
    if untold:
        raise ValueError(f"{path} has values that are not told: tell it, or use another name")
    if not spare:
        copies = (path.with_stem(f"{path.stem}.old{n}") for n in itertools.count(1))
        copy = shutil.copy(path, next(copy for copy in copies if not copy.exists()))
        warn(f"{path} holds more than this study has, so it is kept as {copy}")
