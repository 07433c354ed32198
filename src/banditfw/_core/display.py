"""Numbers, tables and progress, for people to read."""

import html
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any


def figure(value: Any, *near: Any, digits: int = 6) -> str:
    """Write a number with digits enough to tell it from those near it. Text stays as it is."""
    if not isinstance(value, float):
        return "" if value is None else str(value)
    gaps = [abs(value - x) for x in near if isinstance(x, float | int) and math.isfinite(x)]
    gap = max(gaps, default=0.0)
    if math.isfinite(value) and value:
        size = math.floor(math.log10(abs(value)))
        needed = size - math.floor(math.log10(gap)) + 2 if gap else 0
        digits = min(max(digits, needed, size + 1 if size < 15 else 0), 15)
    return f"{value + 0.0:.{digits}g}"


def span(ends: Sequence[float], digits: int = 6) -> str:
    low, high = ends
    return f"{figure(low, high, digits=digits)} to {figure(high, low, digits=digits)}"


def figures(rows: Sequence[Sequence[Any]], digits: int = 6) -> list[list[str]]:
    """Write each column with digits enough to show how its numbers differ."""
    numbers = [[x for x in cells if isinstance(x, float)] for cells in zip(*rows, strict=True)]
    ends = [(min(column, default=None), max(column, default=None)) for column in numbers]
    return [
        [figure(x, *near, digits=digits) for x, near in zip(row, ends, strict=True)] for row in rows
    ]


def notebook_table(caption: str, rows: Iterable[Sequence[Any]], header: Sequence[Any] = ()) -> str:
    """Return an HTML table, whose classes keep a notebook from reading $ as mathematics."""

    def line(tag: str, cells: Sequence[Any]) -> str:
        return f"<tr>{''.join(f'<{tag}>{html.escape(str(x))}</{tag}>' for x in cells)}</tr>"

    head = line("th", header) if header else ""
    body = "".join(line("td", row) for row in figures(list(rows)))
    opening = '<table class="tex2jax_ignore mathjax_ignore">'
    return f"{opening}<caption>{html.escape(caption)}</caption>{head}{body}</table>"


@contextmanager
def progress_bar(label: str, *, shown: bool = True) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the share of the work that is done."""
    if not shown:
        yield lambda share: None
        return
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, redirect_stdout=False, transient=console.is_terminal) as bar:
        task = bar.add_task(label, total=1.0)
        try:
            yield lambda share: bar.update(task, completed=share)
        except BaseException:
            bar.live.transient = True  # leave the last word to the error
            raise
        bar.update(task, completed=1.0)
