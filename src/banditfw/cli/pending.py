"""banditfw pending"""

from banditfw.cli.options import Out, Show, StudyFile
from banditfw.cli.sheets import sheet_from


def pending(study: StudyFile, out: Out = None, show: Show = None) -> None:
    """Write the open tickets as a sheet again."""
    with sheet_from(study, out) as (opened, write):
        opened.show(show or [])
        write(opened.pending())
