"""Excel workbooks."""

import datetime
import io
import warnings
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from banditfw.tables.layout import named_header

_MAX_ROWS = 2**20


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in (".xlsx", ".xlsm")


def read_sheet(path: Path, names: Sequence[str]) -> pd.DataFrame:
    """Return as text the first sheet that has one of these names, or else the fullest."""
    import openpyxl

    sheets = []
    try:
        with warnings.catch_warnings(action="ignore"), path.open("rb") as file:  # about styles
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # some programs record a wrong size
                rows = [[_text(cell) for cell in row] for row in sheet.iter_rows()]
                sheets.append(rows)
                if named_header(rows[:200], names) is not None:
                    sheets = [rows]
                    break
    except (zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise ValueError(f"{path} is not a readable workbook: {error}") from None
    rows = max(sheets, key=len, default=[])
    width = max(map(len, rows), default=0)
    return pd.DataFrame([row + [""] * (width - len(row)) for row in rows], dtype=object)


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return str(value.date())
    if type(value) in (int, float) and float(value).is_integer() and abs(value) < 1e18:
        padded = set(cell.number_format or "") == {"0"}  # an id that is shown with leading zeros
        return str(int(value)).zfill(len(cell.number_format) if padded else 0)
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
