"""banditfw discard"""

from typing import Annotated

from typer import Argument, Option

import banditfw
from banditfw.cli.options import StudyFile
from banditfw.cli.terminal import counted, say


def discard(
    study: StudyFile,
    tickets: Annotated[list[int], Argument(help="The tickets' numbers.")],
    undo: Annotated[bool, Option("--undo", help="Open discarded tickets again.")] = False,
) -> None:
    """Give up tickets that were never tried. They use up no budget."""
    n_tickets = banditfw.Study.open(study).discard(tickets, undo=undo)
    say(f"{'Reopened' if undo else 'Discarded'} {counted(n_tickets, 'ticket')}.")
