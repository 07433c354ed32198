"""Excel workbooks."""

import io
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from banditfw._core.messages import keyword, nearest, quoted
from banditfw.tables.frames import as_cell
from banditfw.tables.layout import HEAD, Rows, names_in
from banditfw.tables.spelling import fold, is_number

_MAX_ROWS = 2**20
_MAX_LENGTH = 32_767  # of a cell
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in (".xlsx", ".xlsm")


class Tab(NamedTuple):
    cells: pd.DataFrame  # as text
    fractions: frozenset[str]  # the texts of numeric cells, to which no decimal mark applies
    unsaved: Mapping[str, str]  # the formulas that have no value, each with its cell
    alone: bool  # whether all other tabs are empty


def read_tab(path: Path, names: Sequence[str], enough: int, wanted: Sequence[str]) -> Tab:
    """Return the one tab that has a table with enough of these names, among those wanted."""
    fractions, unsaved = set[str](), dict[str, str]()
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # about styles
        try:
            tabs = dict(_tabs(file, fractions, unsaved))
        except MemoryError:
            raise
        except Exception as error:  # openpyxl passes on whatever zip, zlib and XML raise
            raise ValueError(f"{path} is not a readable workbook: {error}") from None
    chosen = [title for title in tabs if fold(title) in map(fold, wanted)]
    if wanted and not chosen and len(tabs) > 1:
        raise ValueError(f"{path} has no tab {quoted(wanted[0])}: {nearest(wanted[0], tabs)}")
    merits = {title: _merit(tabs[title][:HEAD], names, enough) for title in chosen or tabs}
    best = [title for title in merits if merits[title] == max(merits.values())]
    if len(best) > 1:
        problem = f"{path} has a table on each of the tabs {' and '.join(map(quoted, best))}"
        raise ValueError(f"{problem}: name one with {keyword('tab')}")
    rows = tabs[best[0]] if best else []
    width = max(map(len, rows), default=0)
    cells = pd.DataFrame([row + [""] * (width - len(row)) for row in rows], dtype=object)
    return Tab(cells, frozenset(fractions), unsaved, len(tabs) < 2)


def _merit(rows: Rows, names: Sequence[str], enough: int) -> tuple[int, bool]:
    """Names count first. A tab of notes has no two rows with a number beside another cell."""
    found = min(max(names_in(row, names) for row in rows), enough)
    n_rows = sum(sum(map(bool, row)) > 1 and any(map(is_number, row[:50])) for row in rows)
    return found, n_rows > 1 or found == enough > 0


def _tabs(file: Any, fractions: set[str], unsaved: dict[str, str]) -> Iterator[tuple[str, Rows]]:
    import openpyxl

    values = openpyxl.load_workbook(file, read_only=True, data_only=True)
    for tab in openpyxl.load_workbook(file, read_only=True).worksheets:
        tab.reset_dimensions()  # some programs record a wrong size
        typed = list(tab.iter_rows())
        if any(cell.data_type == "f" for row in typed for cell in row):
            values[tab.title].reset_dimensions()
            pairs = zip(typed, values[tab.title].iter_rows(), strict=True)
            typed = [[_shown(*cells, unsaved) for cells in zip(*x, strict=True)] for x in pairs]
        rows = [[_text(cell, fractions) for cell in row] for row in typed]
        if any(map(any, rows)):
            yield tab.title, rows


def _shown(typed: Any, saved: Any, unsaved: dict[str, str]) -> Any:
    if typed.data_type == "f" and saved.value is None and saved.data_type == "n":
        unsaved.setdefault(str(typed.value), typed.coordinate)
        return typed
    return saved


def _text(cell: Any, fractions: set[str]) -> str:
    text = as_cell(cell.value)
    if type(cell.value) in (int, float) and text.isdigit():
        padded = set(cell.number_format or "") == {"0"}  # an id that is shown with leading zeros
        return text.zfill(len(cell.number_format) if padded else 0)
    if type(cell.value) is float:
        fractions.add(text)
    return text


def write_sheet(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    import openpyxl

    book = openpyxl.Workbook()
    sheet = book.active
    for number, row in enumerate(rows, 1):
        if number > _MAX_ROWS:
            raise ValueError(f"a workbook holds {_MAX_ROWS:,} rows at most: write a .csv")
        for place, value in enumerate(row, 1):
            if isinstance(value, str) and (len(value) > _MAX_LENGTH or _NOT_XML.search(value)):
                raise ValueError(f"a workbook cannot hold the text {quoted(value)}: write a .csv")
            cell = sheet.cell(number, place, value)
            if isinstance(value, str):
                cell.data_type, cell.number_format = "s", "@"  # text, also once it is edited
            if number == 1:
                sheet.column_dimensions[cell.column_letter].width = 18
    sheet.freeze_panes = "A2"
    packed = io.BytesIO()  # openpyxl does not clean up after a write that fails
    book.save(packed)
    path.write_bytes(packed.getvalue())
