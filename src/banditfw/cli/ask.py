"""banditfw ask"""

from typing import Annotated

from typer import Option

from banditfw.cli.options import MaxChange, Out, Show, StudyFile, Total, Where, round_from
from banditfw.cli.sheets import sheet_from
from banditfw.cli.terminal import counted, note

MAX_WAVE = 1_000_000


def ask(
    study: StudyFile,
    n: Annotated[int, Option("-n", min=1, max=MAX_WAVE, help="The most tickets to open.")] = 1,
    out: Out = None,
    show: Show = None,
    where: Where = None,
    total: Total = None,
    max_change: MaxChange = None,
) -> None:
    """Open tickets, and write their sheet."""
    this_round = round_from(where, total, max_change)
    with sheet_from(study, out, writing=True) as (opened, write):
        opened.show(show or [])
        sheet = opened.ask(n, this_round)
        write(sheet)
        n_opened, n_pending = len(sheet) - 1, opened.n_pending
    if out is not None or n_opened < n:
        note(f"Opened {counted(n_opened, 'ticket')}{f' in {out}' if out else ''}.")
    if n_opened < n:
        waiting = (
            f"No more can be asked while {counted(n_pending, 'ticket is', 'tickets are')} pending."
        )
        note(
            waiting
            if n_pending
            else f"{'Nothing' if this_round else 'The study is finished: nothing'} is left to ask."
        )
