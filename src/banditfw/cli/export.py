"""banditfw export"""

from typing import Annotated

from typer import Option

from banditfw.cli.options import Out, StudyFile
from banditfw.cli.sheets import sheet_from


def export(
    study: StudyFile,
    out: Out = None,
    history: Annotated[
        bool, Option("--history", help="List every entry as typed, corrected ones included.")
    ] = False,
) -> None:
    """Write every result; for a sample, with the number of units that it stands for."""
    with sheet_from(study, out) as (opened, write):
        write(opened.history() if history else opened.export())
