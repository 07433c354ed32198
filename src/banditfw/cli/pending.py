"""banditfw pending"""

from banditfw.cli.options import Out, StudyFile
from banditfw.cli.sheets import sheet_from


def pending(study: StudyFile, out: Out = None) -> None:
    """Write the open tickets as a sheet again."""
    with sheet_from(study, out) as (opened, write):
        write(opened.pending())
