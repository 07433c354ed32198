"""banditfw ask"""

from typing import Annotated

from typer import Option

from banditfw.cli.options import Out, StudyFile
from banditfw.cli.sheets import sheet_from
from banditfw.cli.terminal import counted, note

MAX_WAVE = 1_000_000


def ask(
    study: StudyFile,
    n: Annotated[int, Option("-n", min=1, max=MAX_WAVE, help="The most tickets to open.")] = 1,
    out: Out = None,
) -> None:
    """Open tickets, and write their sheet."""
    with sheet_from(study, out, writing=True) as (opened, write):
        sheet = opened.ask(n)
        write(sheet)
        n_opened, n_pending = len(sheet) - 1, opened.n_pending
    if out is not None or n_opened < n:
        note(f"Opened {counted(n_opened, 'ticket')}{f' in {out}' if out else ''}.")
    if n_opened < n:
        waiting = (
            f"No more can be asked while {counted(n_pending, 'ticket is', 'tickets are')} pending."
        )
        note(waiting if n_pending else "The study is finished: nothing is left to ask.")
