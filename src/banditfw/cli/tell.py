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
    as_made: Annotated[
        bool, Option("--as-made", help="Take the sheet's settings as what was really run.")
    ] = False,
    decimal: Decimal = None,
) -> None:
    """Enter a sheet's results, all of them or none.

    An empty value stays pending. Write `missing` for non-response in a sample, and `failed` for a
    failed trial. In an optimisation, a row without a ticket adds a result that was not asked for.
    """
    from banditfw.studies.opening import open_study
    from banditfw.studies.sheet import Sheet

    sheet = Sheet(file, mark(decimal))
    with open_study(study, writing=True) as opened:
        new, corrected, added, n_repeated = opened.tell(sheet, correct=correct, as_made=as_made)
        n_pending = opened.n_pending
    more = {
        "added without a ticket": len(added),
        "corrected": len(corrected),
        "already told": n_repeated,
    }
    besides = "".join(f", {n} {what}" for what, n in more.items() if n)
    say(f"Told {counted(len(new), 'result')}{besides}; {n_pending} pending.")
