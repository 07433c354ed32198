"""Printing. Users' text is never read as markup or as control codes."""

import re
import sys
from collections.abc import Iterable, Sequence

from banditfw._core.display import figures


def plain(text: object) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", str(text))


def counted(n: int, one: str, many: str | None = None) -> str:
    return f"{n} {one if n == 1 else many or one + 's'}"


def say(line: str) -> None:
    print(plain(line))


def note(line: str) -> None:
    """Print to standard error, which leaves standard output to results."""
    print(plain(line), file=sys.stderr)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for j, name in enumerate(header):
        table.add_column(Text(plain(name)), justify="right" if j else "left", overflow="fold")
    for row in figures(list(rows)):
        table.add_row(*(Text(plain(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)
