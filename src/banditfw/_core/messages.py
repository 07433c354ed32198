"""Text for people: the words of errors and warnings, and numbers, tables and progress."""

import difflib
import html
import inspect
import math
import reprlib
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_QUOTER = reprlib.Repr()
_QUOTER.maxstring = 100
_IS_QUIET = ContextVar("is quiet", default=False)
ALIKE = 0.6  # the likeness from which `nearest` suggests a name


def _as_python(name: str, value: Any) -> str:
    return name if value is None else f"{name}={value!r}"


# The command line sets its own, so that the same message names a flag there.
SPELLING = ContextVar[Callable[[str, Any], str]]("spelling", default=_as_python)


def keyword(name: str, value: Any = None) -> str:
    """Name an argument, perhaps with a value, as the caller would type it."""
    return SPELLING.get()(name, value)


def counted(n: int, one: str, many: str | None = None) -> str:
    return f"{n} {one if n == 1 else many or one + 's'}"


def listing(texts: Iterable[str], most: int = 8) -> str:
    """Join the first few as a sentence does."""
    shown = list(texts)
    if len(shown) > most:
        shown[most:] = [f"{len(shown) - most} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def quoted(text: Any) -> str:
    return _QUOTER.repr(text)


def nearest(name: Any, known: Iterable[Any]) -> str:
    """Return the end of a message: the known name that was probably meant, or the first few."""
    folded = {str(other).casefold(): other for other in known}
    if (meant := misspelt(str(name), folded, ALIKE)) is not None:
        return f"did you mean {quoted(folded[meant])}?"
    listed = ", ".join(map(quoted, list(folded.values())[:8]))
    return f"choose from {listed}{', ...' if len(folded) > 8 else ''}"


def misspelt(name: str, known: Iterable[str], likeness: float = 0.8) -> str | None:
    """Return a known name that is so like this one that one of the two may be a typo."""
    folded = {other.casefold(): other for other in known}
    close = difflib.get_close_matches(name.casefold()[:200], folded, 1, cutoff=likeness)
    return folded[close[0]] if close else None


def beside(name: Any, taken: Collection[Any], owner: str = "frame") -> Any:
    """Return a column's name, with its owner added if another column has that name."""
    return f"{name} ({owner})" if name in taken else name


@contextmanager
def quietly() -> Iterator[None]:
    """Drop our own warnings, in this thread alone."""
    before = _IS_QUIET.set(True)
    try:
        yield
    finally:
        _IS_QUIET.reset(before)


def warn(message: str) -> None:
    """Warn at the user's line, however deep in the library the cause was found."""
    if _IS_QUIET.get():
        return
    level, frame = 1, inspect.currentframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith("banditfw."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, stacklevel=level)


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
