"""Open a study of either kind."""

import sqlite3
from typing import Any

from banditfw.studies.conduct import OpenStudy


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
