"""Write a table in which users' text stays text."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TextIO

from banditfw._core.files import Output, writing

Rows = Iterable[Sequence[Any]]

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_FORMULA = re.compile(r"(?![-+]?\d*\.?\d+\Z)'*[-+=@\t\r]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def as_text(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would take for a formula."""
    return "'" + text if _FORMULA.match(text) else text


def escaped(text: str) -> str:
    """Spell out what a terminal would obey."""
    return _CONTROL.sub(lambda code: f"\\x{ord(code[0]):02x}", text)


def has_columns(path: Path, *names: str) -> bool:
    from banditfw.tables.options import ReadOptions
    from banditfw.tables.read import read_table  # it loads pandas

    try:
        table = read_table(path, ReadOptions(), names)
        return all(table.find(name) for name in names)
    except ValueError:
        return False


@contextmanager
def drafting(out: Path | TextIO | None, output: Output) -> Iterator[Any]:
    """Yield a function that writes rows, the header first, to a file, to a stream or to nowhere.

    They appear only if the block ends well.
    """
    if not isinstance(out, Path):
        held: list[Rows] = []
        yield held.append
        if out is not None:
            for rows in held:
                _write_text(out, ",", rows)
            out.flush()
    elif out.suffix.lower() in (*_SEPARATORS, ".xlsx"):
        with writing(out, output) as draft:
            yield lambda rows: _write_file(draft, out.suffix.lower(), rows)
    else:
        raise ValueError(f"{out} must end in .csv, .tsv or .xlsx")


def _write_file(path: Path, suffix: str, rows: Rows) -> None:
    if suffix == ".xlsx":
        from banditfw.tables.workbook import write_sheet  # it loads pandas

        write_sheet(path, rows)
    else:
        with path.open("w", encoding="utf-8", newline="") as file:
            _write_text(file, _SEPARATORS[suffix], rows)


def _write_text(file: TextIO, separator: str, rows: Rows) -> None:
    safe = ([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    shown = escaped if file.isatty() else str
    # Before Python 3.13, a carriage return gets quotation marks only if it also ends the lines.
    lines = SimpleNamespace(write=lambda line: file.write(shown(line[:-2]) + "\n"))
    csv.writer(lines, delimiter=separator, lineterminator="\r\n").writerows(safe)
