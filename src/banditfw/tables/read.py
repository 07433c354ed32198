"""The one reader behind every command."""

import csv
import io
import itertools
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from bs4 import UnicodeDammit

from banditfw._core import checks
from banditfw._core.messages import warn
from banditfw._core.types import Mask
from banditfw.tables.frames import table_of
from banditfw.tables.headings import headings_for, renamed
from banditfw.tables.layout import HEAD, find_separator, find_start, split
from banditfw.tables.options import ReadOptions
from banditfw.tables.spelling import Notation, fold, is_total
from banditfw.tables.table import Column, Table, make_column
from banditfw.tables.workbook import Tab, is_workbook, read_tab

MAX_TEXT_BYTES = 500 * 10**6
MAX_WORKBOOK_BYTES = 50 * 10**6


def table_from(
    given: Any, what: str, options: ReadOptions, names: Sequence[str], enough: int | None = None
) -> Table:
    """Take a DataFrame, or the path of a file."""
    if isinstance(given, str | os.PathLike):
        return renamed(read_table(Path(given), options, names, enough), options)
    checks.instance(what, given, pd.DataFrame, "a DataFrame or the path of a file")
    names = [*names, *headings_for(names, options)]
    indexed = [x for x in given.index.names if x in names and x not in given.columns]
    frame = given.reset_index(indexed) if indexed else given
    return renamed(table_of(frame, f"the {what}", options), options)


def read_table(
    path: Path,
    options: ReadOptions,
    names: Sequence[str] = (),
    enough: int | None = None,
    *,
    may_have_sum: bool = True,
) -> Table:
    """Read a text table or a workbook, without its title and its empty rows.

    Args:
        path: The file.
        options: What the user has said of it.
        names: Columns that the header should have, which then show where it is.
        enough: How many of them make a tab such a table; by default all. If it is given, fewer
            do not mark a header either.
        may_have_sum: Whether a last row named Total is one.
    """
    limit = MAX_WORKBOOK_BYTES if is_workbook(path) else MAX_TEXT_BYTES
    if not (size := path.stat().st_size):
        raise ValueError(f"{path} is empty")
    if size > limit:
        raise ValueError(f"{path} is over the limit of {limit // 10**6} MB for such a file")
    n_names, names = len(names), [*names, *headings_for(names, options)]
    if is_workbook(path):
        separator, widths = "", list[int]()
        tab = read_tab(path, names, enough or n_names, options.tabs)
    else:
        separator, widths, cells = read_text(path, names)
        tab = Tab(cells, frozenset(), {}, alone=True)
    cells = tab.cells
    head = [[cell.strip() for cell in row] for row in cells.head(HEAD).to_numpy().tolist()]
    if not any(map(any, head)):
        raise ValueError(f"{path} is empty")
    try:
        start, has_header = find_start(head, names, enough or 1, options.header)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None

    first = start + has_header
    titles = head[start] if has_header else [""] * len(head[start])
    columns = [make_column(title, cells[j].to_numpy()[first:]) for j, title in enumerate(titles)]
    filled = np.logical_or.reduce([(column.texts != "")[column.codes] for column in columns])
    if may_have_sum:
        _drop_total(path, columns, filled, first)
    if not filled.all():
        columns = [column.take(filled) for column in columns]
    used = ((j, column) for j, column in enumerate(columns, 1) if column.name or any(column.texts))
    kept = [column._replace(name=column.name or f"column {j}") for j, column in used]
    notation = Notation(separator, options, tab.fractions, tab.unsaved)
    row_numbers = np.flatnonzero(filled) + first + 1
    table = Table(str(path), kept, row_numbers, has_header, notation, tab.alone)
    if has_header:
        _refuse_repeated_header(table, [column for column in columns if column.name])
    if separator and has_header:
        named = max(j for j, title in enumerate(titles) if title) + 1
        strict_from = widths[start] if separator in ", " else len(columns)
        _refuse_overflow(table, columns[named:], strict_from - named)
    if separator:
        _refuse_swallowed_rows(table, separator)
    return table


def _drop_total(path: Path, columns: list[Column], filled: Mask, first: int) -> None:
    if filled.sum() > 1:
        last = np.flatnonzero(filled)[-1]
        label = next(text for column in columns if (text := column.texts[column.codes[last]]))
        if is_total(label):
            filled[last] = False
            warn(f"{path}, row {last + first + 1}: {label!r} is taken for a sum and left out")


def _refuse_repeated_header(table: Table, named: list[Column]) -> None:
    rows = np.arange(len(table))
    for column in sorted(named, key=lambda column: column.texts.size):
        codes = np.unique(column.codes[rows])
        same = [code for code in codes if fold(column.texts[code]) == fold(column.name)]
        rows = rows[np.isin(column.codes[rows], same)]
    if rows.size:
        raise table.error(rows[0], "it repeats the header: remove it")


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


def read_text(path: Path, names: Sequence[str]) -> tuple[str, list[int], pd.DataFrame]:
    """Return the separator, the number of cells in each of the first rows, and all cells."""
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup
    # As UTF-8 again, since a stream of text would take four bytes for each character.
    file, text = io.TextIOWrapper(io.BytesIO((text or "").encode()), "utf-8"), None
    try:
        lines = list(itertools.islice(file, HEAD))
        if any("\0" in line for line in lines):
            raise ValueError(f"{path} is not text: save it as CSV or as .xlsx")
        separator = find_separator(lines or [""], names)
        head = split(lines, separator)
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
    except (csv.Error, pd.errors.ParserError) as error:
        cause = str(error).rpartition("error: ")[2].strip()
        raise ValueError(f"{path} is not a regular table: {cause}") from None
    return separator, list(map(len, head)), cells
