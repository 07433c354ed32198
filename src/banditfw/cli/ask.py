"""banditfw ask"""

import sys
from typing import Annotated

from typer import Option

import banditfw
from banditfw.cli.options import MaxChange, Out, Show, StudyFile, Total, Where
from banditfw.cli.terminal import counted, note


def ask(
    study: StudyFile,
    n: Annotated[int, Option("-n", min=1, help="The most tickets to open.")] = 1,
    out: Out = None,
    show: Show = None,
    where: Where = None,
    total: Total = None,
    max_change: MaxChange = None,
) -> None:
    """Open tickets, and write their sheet."""
    opened, this_round = banditfw.Study.open(study), where or total is not None or max_change
    sheet = opened.ask(
        n,
        show=show or (),
        where=where or (),
        total=total,
        max_change=max_change,
        out=out or sys.stdout,
    )
    n_opened = len(sheet)
    if out is not None or n_opened < n:
        note(f"Opened {counted(n_opened, 'ticket')}{f' in {out}' if out else ''}.")
    if n_opened < n:
        n_pending = len(opened.pending())
        waiting = (
            f"No more can be asked while {counted(n_pending, 'ticket is', 'tickets are')} pending."
        )
        note(
            waiting
            if n_pending
            else f"{'Nothing' if this_round else 'The study is finished: nothing'} is left to ask."
        )
