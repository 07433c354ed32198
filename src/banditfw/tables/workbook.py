"""Workbooks.

calamine reads every format, but sees neither a formula that lacks its value nor the zeros with
which an id is shown. So openpyxl, which also writes, reads .xlsx.
"""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from banditfw._core.messages import keyword, nearest, quoted
from banditfw.tables.frames import as_cell
from banditfw.tables.layout import HEAD, names_in
from banditfw.tables.spelling import fold, is_number
from banditfw.tables.text import read_bytes

MAX_WORKBOOK_BYTES = 50 * 10**6
_MAX_ROWS = 2**20
_MAX_LENGTH = 32_767  # of a cell
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_FURTHER_PARTS = re.compile(r"comment|drawing|chart|pivot|worksheets/(?!sheet1\.|_rels|$)", re.I)
_FORMULA_OR_COLOUR = re.compile(rb'<f[ >]|patternType="solid"')

Cells = Iterator[tuple[int, int, Any]]  # the row, the column and the value of those that have one


class Tab(NamedTuple):
    cells: pd.DataFrame  # as text, under the places of the columns
    fractions: frozenset[str]  # the texts of numeric cells, to which no decimal mark applies
    unsaved: Mapping[str, str]  # the formulas that have no value, each with its cell


def read_tab(path: Path, names: Sequence[str], enough: int, wanted: Sequence[str]) -> Tab:
    """Return the one tab that has a table with enough of these names, among those wanted."""
    file, unsaved = io.BytesIO(read_bytes(path)), dict[str, str]()
    is_xlsx = bool({".xlsx", ".xlsm"} & set(map(str.lower, path.suffixes)))
    try:
        found = _xlsx_tabs(file, unsaved) if is_xlsx else _other_tabs(file)
        tabs = {title: tab for title, cells in found if (tab := _as_text(cells, unsaved))}
    except MemoryError:
        raise
    except Exception as error:  # openpyxl passes on whatever zip, zlib and XML raise
        raise ValueError(f"{path} is not a readable workbook: {error}") from None
    if not tabs:
        raise ValueError(f"{path} is empty")
    chosen = [title for title in tabs if fold(title) in map(fold, wanted)]
    if wanted and not chosen and len(tabs) > 1:
        raise ValueError(f"{path} has no tab {quoted(wanted[0])}: {nearest(wanted[0], tabs)}")
    scores = {title: _score(tabs[title], names, enough) for title in chosen or tabs}
    best = [title for title in scores if scores[title] == max(scores.values())]
    if len(best) > 1:
        problem = f"{path} has a table on each of the tabs {' and '.join(map(quoted, best))}"
        raise ValueError(f"{problem}: name one with {keyword('tab')}")
    return tabs[best[0]]


def holds_more_than_values(path: Path) -> bool:
    """Tell whether an .xlsx file has further tabs, comments, pictures, formulas or colours."""
    with zipfile.ZipFile(path) as book:
        parts = book.namelist()
        is_marked = (_FORMULA_OR_COLOUR.search(book.read(part)) for part in parts)
        return any(map(_FURTHER_PARTS.search, parts)) or any(is_marked)


def _score(tab: Tab, names: Sequence[str], enough: int) -> tuple[int, bool]:
    """Rank a tab by the wanted names in it, and then by whether it has rows of numbers."""
    rows = tab.cells.head(HEAD).to_numpy().tolist()
    found = min(max(names_in(row, names) for row in rows), enough)
    n_rows = sum(sum(map(bool, row)) > 1 and any(map(is_number, row[:50])) for row in rows)
    return found, n_rows > 1 or (found > 0 and found == enough)


def _as_text(cells: Cells, unsaved: Mapping[str, str]) -> Tab | None:
    """Return a tab's cells as text, keeping only the columns that have a value."""
    columns, fractions = dict[int, dict[int, str]](), set[str]()
    for row, place, value in cells:
        columns.setdefault(place, {})[row] = text = as_cell(value)
        if type(value) is float:
            fractions.add(text)
    if not columns:
        return None
    rows = range(max(map(max, columns.values())) + 1)
    texts = {j: [columns[j].get(row, "") for row in rows] for j in sorted(columns)}
    return Tab(pd.DataFrame(texts, dtype=object), frozenset(fractions), unsaved)


def _other_tabs(file: io.BytesIO) -> Iterator[tuple[str, Cells]]:
    from python_calamine import CellError, load_workbook

    book = load_workbook(file)
    for title in book.sheet_names:
        rows: Any = book.get_sheet_by_name(title).to_python(False, preserve_errors=True)
        cells = ((i, j, x) for i, row in enumerate(rows) for j, x in enumerate(row) if x != "")
        yield title, ((i, j, x.value if isinstance(x, CellError) else x) for i, j, x in cells)


def _xlsx_tabs(file: io.BytesIO, unsaved: dict[str, str]) -> Iterator[tuple[str, Cells]]:
    from openpyxl import load_workbook

    saved = load_workbook(file, read_only=True, data_only=True)
    for tab in load_workbook(file, read_only=True).worksheets:
        yield tab.title, _xlsx_cells(tab, saved[tab.title], unsaved)


def _xlsx_cells(typed: Any, saved: Any, unsaved: dict[str, str]) -> Cells:
    """Yield a tab's cells. `typed` is the tab with its formulas, and `saved` with their values."""
    typed.reset_dimensions(), saved.reset_dimensions()  # some programs record a wrong size
    results = enumerate(saved.iter_rows())  # which is read only as far as formulas call for
    for i, row in enumerate(typed.iter_rows()):
        has_formula = any(cell.data_type == "f" for cell in row)
        shown = next(x for k, x in results if k == i) if has_formula else row
        for j, (cell, result) in enumerate(zip(row, shown, strict=True)):
            if cell.data_type == "f" and result.value is None and result.data_type == "n":
                unsaved.setdefault(str(cell.value), cell.coordinate)
                yield i, j, cell.value
            elif type(result.value) is int and set(cell.number_format or "") == {"0"}:
                yield i, j, str(result.value).zfill(len(cell.number_format))
            elif result.value not in (None, ""):
                yield i, j, result.value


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
