"""banditfw export"""

from typing import Annotated

from typer import Option

from banditfw.cli.options import Out, StudyFile, refuse_overwrite


def export(
    study: StudyFile,
    out: Out = None,
    history: Annotated[
        bool, Option("--history", help="List every entry as typed, corrected ones included.")
    ] = False,
) -> None:
    """Write every result; for a sample, with the number of units that it stands for."""
    from banditfw.studies.opening import open_study, protect
    from banditfw.tables.write import drafting

    refuse_overwrite(out, study)
    with drafting(out) as write, open_study(study) as opened:
        protect(out, opened)
        write(opened.history() if history else opened.export())
