"""banditfw tell"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from banditfw.cli.options import Decimal, StudyFile, mark
from banditfw.cli.terminal import counted, say


def tell(
    study: StudyFile,
    file: Annotated[Path, Argument(help="A sheet with its value column filled in.")],
    correct: Annotated[
        bool, Option("--correct", help="Amend told values. The old ones stay in the history.")
    ] = False,
    decimal: Decimal = None,
) -> None:
    """Enter a sheet's results, all of them or none.

    An empty value stays pending. Write `missing` for non-response in a sample, and `failed` for a
    failed trial.
    """
    from banditfw.studies.opening import open_study
    from banditfw.studies.sheet import Sheet

    sheet = Sheet(file, mark(decimal))
    with open_study(study, writing=True) as opened:
        new, corrected, n_repeated = opened.tell(sheet, correct=correct)
        n_pending = opened.n_pending
    more = {"corrected": len(corrected), "already told": n_repeated}
    besides = "".join(f", {n} {what}" for what, n in more.items() if n)
    say(f"Told {counted(len(new), 'result')}{besides}; {n_pending} pending.")
