"""banditfw pending"""

import sys

import banditfw
from banditfw.cli.options import Out, Show, StudyFile


def pending(study: StudyFile, out: Out = None, show: Show = None) -> None:
    """Write the open tickets as a sheet again."""
    banditfw.Study.open(study).pending(show=show or (), out=out or sys.stdout)
