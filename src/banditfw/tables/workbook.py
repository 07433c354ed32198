"""Excel workbooks."""

import datetime
import io
import warnings
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from banditfw.tables.layout import names_in

_MAX_ROWS = 2**20


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in (".xlsx", ".xlsm")


class Tab(NamedTuple):
    cells: pd.DataFrame  # as text
    fractions: frozenset[str]  # the texts of numeric cells, to which no decimal mark applies
    alone: bool  # whether all other tabs are empty


def read_tab(path: Path, names: Sequence[str]) -> Tab:
    """Return the tab that has these names, or else the fullest."""
    import openpyxl

    tabs, fractions = {}, set[str]()
    try:
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:  # about styles
            for tab in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                tab.reset_dimensions()  # some programs record a wrong size
                rows = [[_text(cell, fractions) for cell in row] for row in tab.iter_rows()]
                if any(map(any, rows)):
                    tabs[tab.title] = rows
    except (zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise ValueError(f"{path} is not a readable workbook: {error}") from None
    found = {tab: max(names_in(row, names) for row in rows[:200]) for tab, rows in tabs.items()}
    best = [tab for tab in tabs if found[tab] == max(found.values())]
    if len(best) > 1 and found[best[0]] == len(names) > 0:
        raise ValueError(
            f"{path} has such a table on the tabs {best[0]!r} and {best[1]!r}: "
            "join them, or save each as its own file"
        )
    rows = max((tabs[tab] for tab in best), key=len, default=[])
    width = max(map(len, rows), default=0)
    cells = pd.DataFrame([row + [""] * (width - len(row)) for row in rows], dtype=object)
    return Tab(cells, frozenset(fractions), len(tabs) < 2)


def _text(cell: Any, fractions: set[str]) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    if type(value) in (int, float) and float(value).is_integer() and abs(value) < 1e18:
        padded = set(cell.number_format or "") == {"0"}  # an id that is shown with leading zeros
        return str(int(value)).zfill(len(cell.number_format) if padded else 0)
    if type(value) is float:
        fractions.add(str(value))
    return str(value)


def write_sheet(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    book = openpyxl.Workbook()
    sheet = book.active
    for number, row in enumerate(rows, 1):
        if number > _MAX_ROWS:
            raise ValueError(f"a workbook holds {_MAX_ROWS:,} rows at most: write a .csv")
        for place, value in enumerate(row, 1):
            if isinstance(value, str) and ILLEGAL_CHARACTERS_RE.search(value):
                raise ValueError(f"a workbook cannot hold the text {value!r}: write a .csv")
            cell = sheet.cell(number, place, value)
            if isinstance(value, str):
                cell.data_type, cell.number_format = "s", "@"  # text, also once it is edited
            if number == 1:
                sheet.column_dimensions[cell.column_letter].width = 18
    sheet.freeze_panes = "A2"
    packed = io.BytesIO()  # openpyxl does not clean up after a write that fails
    book.save(packed)
    path.write_bytes(packed.getvalue())
