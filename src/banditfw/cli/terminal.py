"""Printing. Users' text is never read as markup or as control codes."""

import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from banditfw._core.messages import figures

if TYPE_CHECKING:
    from banditfw.reports.summary import Summary

_FLAGS = {  # where a flag is not its keyword
    "tab": "sheet",
    "columns": "column",
    "domain": "variables",
    "add_constraints": "constraint",
    "add_limits": "limit",
    "limits": "limit",
    "add_goals": "goal",
    "add_ingredients": "ingredient",
    "formulas": "formula",
    "weights": "weight",
}
_OPPOSITES = {"day-first": "month-first", "maximize": "minimize", "relative": "absolute"}


def plain(text: object) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", str(text))


def say(line: str) -> None:
    print(plain(line))


def note(line: str) -> None:
    """Print to standard error, which leaves standard output to results."""
    print(plain(line), file=sys.stderr)


def as_flag(name: str, value: Any) -> str:
    """Spell a keyword of the library as the command line does."""
    if name == "x0":
        return "the current setting"  # it has no flag
    if name == "ingredients":
        return "--total, as in --total 'oil + wax = 100'"
    flag = _FLAGS.get(name, name.replace("_", "-"))
    if isinstance(value, dict):
        return " ".join(f"--{flag} {shlex.quote(f'{key}={x}')}" for key, x in value.items())
    if isinstance(value, list):
        return " ".join(f"--{flag} {shlex.quote(str(x))}" for x in value)
    if isinstance(value, bool):
        return f"--{flag}" if value else f"--{_OPPOSITES.get(flag, f'no-{flag}')}"
    return f"--{flag}" if value is None else f"--{flag} {value}"


def print_summary(summary: "Summary") -> None:
    for sentence in filter(None, (summary.status, *summary.lead, *summary.notes)):
        say(sentence)
    for _, header, rows, remarks in summary.tables:
        say("")
        if header:
            print_table(header, rows)
        for sentence in remarks:
            say(sentence)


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
