"""The one reader behind every command."""

import csv
import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from banditfw._core.errors import warn
from banditfw._core.types import Mask
from banditfw.tables.layout import Rows, find_separator, find_start, named_header, split
from banditfw.tables.spelling import Notation, fold
from banditfw.tables.table import Column, Table
from banditfw.tables.workbook import Tab, is_workbook, read_tab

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
    if is_workbook(path):
        separator, widths, tab = "", list[int](), read_tab(path, names)
    else:
        separator, widths, cells = _read(path, names)
        tab = Tab(cells, frozenset(), alone=True)
    cells = tab.cells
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
    _drop_total(path, columns, filled)
    if not filled.all():
        columns = [column.take(filled) for column in columns]
    kept = [
        column._replace(name=column.name or f"column {j + 1}")
        for j, column in enumerate(columns)
        if column.name or any(column.texts)
    ]
    rows = np.flatnonzero(filled) + first + 1
    notation = Notation(decimal, separator not in (";", ""), tab.fractions)
    table = Table(str(path), kept, rows, has_header, notation, tab.alone)
    if separator and has_header:
        named = max(j for j, title in enumerate(titles) if title) + 1
        strict_from = widths[start] if separator == "," else len(columns)
        _refuse_overflow(table, columns[named:], strict_from - named)
    if separator:
        _refuse_swallowed_rows(table, separator)
    return table


def _read(path: Path, names: Sequence[str]) -> tuple[str, list[int], pd.DataFrame]:
    """Return the separator, the number of cells in each of the first rows, and all cells."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = list(itertools.islice(file, _HEAD))
            separator = find_separator(lines or [""], names)
            head: Rows = split(lines, separator)
            if not any(map(any, head)):
                return separator, [], pd.DataFrame()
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
    return separator, list(map(len, head)), cells


def _column(name: str, cells: Any) -> Column:
    codes, raw = pd.factorize(cells.to_numpy())
    merged, texts = pd.factorize(np.array([text.strip() for text in raw], object))
    return Column(name, merged[codes], texts)


def _drop_total(path: Path, columns: list[Column], filled: Mask) -> None:
    for last in np.flatnonzero(filled)[1:][-1:]:
        label = next(text for column in columns if (text := column.texts[column.codes[last]]))
        if fold(label).rstrip(":") in ("total", "totals", "grandtotal", "sum"):
            filled[last] = False
            warn(f"{path}: the last row, {label!r}, is taken for a sum and left out")


def _refuse_overflow(table: Table, unnamed: list[Column], n_padded: int) -> None:
    """Refuse cells to the right of the header that a comma in a number may have pushed there.

    A spreadsheet pads the header above a column of notes, so words are allowed there.
    """
    for place, column in enumerate(unnamed):
        pattern = re.compile(r"[-+]?[\d.,]+\s*\S?\Z" if place < n_padded else r".")
        stray = np.array([bool(pattern.match(text)) for text in column.texts], bool)
        if stray.any():
            raise table.error(stray[column.codes].argmax(), "it has more cells than the header")


def _refuse_swallowed_rows(table: Table, separator: str) -> None:
    """Refuse a cell that runs from one stray quotation mark to the next, over whole rows."""
    for place, column in enumerate(table.columns):
        if "\n" in "".join(column.texts):
            for row, text in enumerate(column.cells()):
                if any(line.count(separator) >= max(place, 2) for line in text.split("\n")[1:]):
                    raise table.error(row, "a quotation mark opens here and takes in later rows")
