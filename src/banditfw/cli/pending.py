"""banditfw pending"""

from banditfw.cli.options import Out, StudyFile, refuse_overwrite


def pending(study: StudyFile, out: Out = None) -> None:
    """Write the open tickets as a sheet again."""
    from banditfw.studies.opening import open_study, protect
    from banditfw.tables.write import drafting

    refuse_overwrite(out, study)
    with drafting(out) as write, open_study(study) as opened:
        protect(out, opened)
        write(opened.pending())
