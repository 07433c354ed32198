"""The one reader behind every command."""

import csv
import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from banditfw.tables.layout import Rows, find_separator, find_start, named_header, split
from banditfw.tables.table import Column, Table
from banditfw.tables.workbook import is_workbook, read_sheet

MAX_TEXT_BYTES = 500 * 10**6
MAX_WORKBOOK_BYTES = 50 * 10**6
_HEAD = 200  # rows that decide the layout


def read_table(
    path: Path, *, names: Sequence[str] = (), header: bool | None = None, decimal: str | None = None
) -> Table:
    """Read a UTF-8 text table or a workbook, without its title and its empty rows.

    Args:
        path: The file.
        names: Columns that the header should have, which then show where it is.
        header: Whether there is a header; None lets the cells decide.
        decimal: The decimal mark; None lets each column decide.
    """
    limit = MAX_WORKBOOK_BYTES if is_workbook(path) else MAX_TEXT_BYTES
    if path.stat().st_size > limit:
        raise ValueError(f"{path} is over the limit of {limit // 10**6} MB for such a file")
    separator, cells = ("", read_sheet(path, names)) if is_workbook(path) else _read(path, names)
    head = [[cell.strip() for cell in row] for row in cells.head(_HEAD).to_numpy().tolist()]
    if not any(map(any, head)):
        raise ValueError(f"{path} is empty")
    named = named_header(head, names)
    try:
        start, has_header = (named, True) if named is not None else find_start(head, header)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None

    first = start + has_header
    titles = head[start] if has_header else [""] * len(head[start])
    columns = [_column(title, cells[j].iloc[first:]) for j, title in enumerate(titles)]
    filled = np.logical_or.reduce([(column.texts != "")[column.codes] for column in columns])
    if not filled.all():
        columns = [column.take(filled) for column in columns]
    kept = [
        column._replace(name=column.name or f"column {j + 1}")
        for j, column in enumerate(columns)
        if column.name or any(column.texts)
    ]
    rows = np.flatnonzero(filled) + first + 1
    # A workbook's numbers are not text, so no mark applies to them.
    table = Table(
        str(path), kept, rows, has_header, (separator and decimal) or None, separator != ";"
    )
    if has_header:
        _refuse_overflow(table, columns[max(j for j, title in enumerate(titles) if title) + 1 :])
    return table


def _read(path: Path, names: Sequence[str]) -> tuple[str, pd.DataFrame]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = list(itertools.islice(file, _HEAD))
            separator = find_separator(lines or [""], names)
            head: Rows = split(lines, separator)
            if not any(map(any, head)):
                return separator, pd.DataFrame()
            file.seek(0)
            cells = pd.read_csv(
                file,
                sep=r"\s+" if separator == " " else separator,
                names=range(max(map(len, head)) + 1),  # one spare, for stray trailing separators
                dtype=object,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
            )
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text: save it as CSV UTF-8, or as .xlsx") from None
    except (csv.Error, pd.errors.ParserError) as error:
        cause = str(error).rpartition("error: ")[2].strip()
        raise ValueError(f"{path} is not a regular table: {cause}") from None
    return separator, cells


def _column(name: str, cells: Any) -> Column:
    codes, raw = pd.factorize(cells.to_numpy())
    merged, texts = pd.factorize(np.array([text.strip() for text in raw], object))
    return Column(name, merged[codes], texts)


def _refuse_overflow(table: Table, unnamed: list[Column]) -> None:
    """Refuse digits to the right of the header: a decimal comma may have split a number."""
    for column in unnamed:
        stray = np.array([bool(re.fullmatch(r"[-+]?[\d.,]+", t)) for t in column.texts], bool)
        if stray.any():
            raise table.error(
                int(stray[column.codes].argmax()), "it has more cells than the header"
            )
