"""Write a table in which users' text stays text."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from banditfw._core.files import replacing

Rows = Iterable[Sequence[Any]]

_SEPARATORS = {".csv": ",", ".tsv": "\t"}
_FORMULA = re.compile(r"(?![-+]?\d*\.?\d+\Z)'*[-+=@\t\r]")


def as_text(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would take for a formula."""
    return "'" + text if _FORMULA.match(text) else text


@contextmanager
def drafting(out: Path | TextIO | None) -> Iterator[Any]:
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
        with replacing(out) as draft:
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
    csv.writer(file, delimiter=separator, lineterminator="\n").writerows(safe)
