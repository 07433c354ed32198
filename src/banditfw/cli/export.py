"""banditfw export"""

import sys
from typing import Annotated

from typer import Option

import banditfw
from banditfw.cli.options import Out, StudyFile


def export(
    study: StudyFile,
    out: Out = None,
    history: Annotated[
        bool, Option("--history", help="List every entry as typed, corrected ones included.")
    ] = False,
) -> None:
    """Write every result; for a sample, with the number of units that it stands for."""
    banditfw.Study.open(study).history(entries=history, out=out or sys.stdout)
