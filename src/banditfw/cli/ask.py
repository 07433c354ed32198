"""banditfw ask"""

from typing import Annotated

from typer import Option

from banditfw.cli.options import Out, StudyFile, Total, Where
from banditfw.cli.sheets import sheet_from
from banditfw.cli.terminal import counted, note

MAX_WAVE = 1_000_000


def ask(
    study: StudyFile,
    n: Annotated[int, Option("-n", min=1, max=MAX_WAVE, help="The most tickets to open.")] = 1,
    out: Out = None,
    where: Where = None,
    total: Total = None,
    max_change: Annotated[
        str | None,
        Option(
            help="Keep each number within this share, such as 20%, of its current value; "
            "once trials are told, of its recommended one."
        ),
    ] = None,
) -> None:
    """Open tickets, and write their sheet."""
    from banditfw.studies.study import Round

    this_round = Round(
        tuple(where or ()), total, None if max_change is None else _share(max_change)
    )
    with sheet_from(study, out, writing=True) as (opened, write):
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


def _share(text: str) -> float:
    from banditfw.tables.spelling import parse_number

    share = parse_number(text.strip().replace(",", "."), ".")
    if not 0 < share < (100 if "%" in text else 1):
        raise ValueError(f"--max-change takes a share such as 20% or 0.2, not {text!r}")
    return share
