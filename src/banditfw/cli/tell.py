"""banditfw tell"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import banditfw
from banditfw.cli.options import Decimal, Percent, StudyFile, Tab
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
    percent: Percent = None,
    tab: Tab = None,
) -> None:
    """Enter a sheet's results, all of them or none.

    An empty value stays pending. Write `missing` for non-response in a sample, and `failed` for a
    failed trial. In an optimisation, a row without a ticket adds a result that was not asked for.
    """
    told = banditfw.Study.open(study).tell(
        file, correct=correct, as_made=as_made, decimal=decimal, percent=percent, tab=tab or ()
    )
    more = {
        "added without a ticket": told.added,
        "corrected": told.corrected,
        "already told": told.repeated,
    }
    besides = "".join(f", {n} {what}" for what, n in more.items() if n)
    say(f"Told {counted(told.new, 'result')}{besides}; {told.pending} pending.")
