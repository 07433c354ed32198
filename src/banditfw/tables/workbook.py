"""Excel workbooks."""

import datetime
import warnings
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from banditfw.tables.layout import named_header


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
