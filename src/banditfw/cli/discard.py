"""banditfw discard"""

from typing import Annotated

from typer import Argument

from banditfw.cli.options import StudyFile
from banditfw.cli.terminal import counted, say


def discard(
    study: StudyFile, tickets: Annotated[list[int], Argument(help="The tickets' numbers.")]
) -> None:
    """Give up tickets that were never tried. They use up no budget."""
    from banditfw.studies.opening import open_study

    with open_study(study, writing=True) as opened:
        n_discarded = opened.discard(tickets)
    say(f"Discarded {counted(n_discarded, 'ticket')}.")
