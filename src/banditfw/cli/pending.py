"""banditfw pending"""

import sys

from banditfw.cli.options import Out, Show, StudyFile


def pending(study: StudyFile, out: Out = None, show: Show = None) -> None:
    """Write the open tickets as a sheet again."""
    from banditfw.studies.study import Study, write_pending

    write_pending(Study.open(study), show or (), out or sys.stdout)
