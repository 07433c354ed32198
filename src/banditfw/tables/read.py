"""Read a file or a DataFrame as a table, under the headings that the user has mapped."""

import io
import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from banditfw._core import checks
from banditfw._core.messages import keyword, nearest, quoted
from banditfw.tables.frames import table_of
from banditfw.tables.layout import HEAD, find_start
from banditfw.tables.options import ReadOptions
from banditfw.tables.spelling import Notation, fold
from banditfw.tables.table import Column, Table, make_column
from banditfw.tables.text import MAX_TEXT_BYTES, read_bytes, read_cells, read_text
from banditfw.tables.workbook import MAX_WORKBOOK_BYTES, Tab, read_tab

_FORMATS = {  # by the name's ending; any other is text with a separator
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "workbook"),
    **dict.fromkeys((".parquet", ".pq"), "Parquet"),
    **dict.fromkeys((".jsonl", ".ndjson"), "JSON Lines"),
    ".json": "JSON",
}


def format_of(path: Path) -> str:
    return _FORMATS.get(Path(path.name.lower().removesuffix(".gz")).suffix, "text")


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
    path: Path, options: ReadOptions, names: Sequence[str] = (), enough: int | None = None
) -> Table:
    """Read a file's table, without its title and its empty rows.

    Args:
        path: The file.
        options: What the user has said of it.
        names: Columns that the header should have, which then show where it is.
        enough: How many of them make a tab such a table; by default all. If it is given, fewer
            do not mark a header either.
    """
    format = format_of(path)
    limit = MAX_WORKBOOK_BYTES if format == "workbook" else MAX_TEXT_BYTES
    if not (size := path.stat().st_size):
        raise ValueError(f"{path} is empty")
    if size > limit:
        raise ValueError(f"{path} is over the limit of {limit // 10**6} MB for such a file")
    n_names = len(names)
    names = [*names, *headings_for(names, options)]
    if format == "workbook":
        separator, widths = "", list[int]()
        tab = read_tab(path, names, enough or n_names, options.tabs)
    elif format == "text":
        separator, widths, cells = read_cells(path, options.encoding, names)
        tab = Tab(cells, frozenset(), {})
    else:
        return table_of(_read_records(path, format, options), str(path), options)
    head = [[cell.strip() for cell in row] for row in tab.cells.head(HEAD).to_numpy().tolist()]
    if not any(map(any, head)):
        raise ValueError(f"{path} is empty")
    try:
        start, has_header = find_start(head, names, enough or 1, options.header)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None

    first = start + has_header
    titles = head[start] if has_header else [""] * len(head[start])
    bodies = (cells.to_numpy()[first:] for _, cells in tab.cells.items())
    columns = [make_column(*column) for column in zip(titles, bodies, strict=True)]
    filled = np.logical_or.reduce([(column.texts != "")[column.codes] for column in columns])
    if not filled.all():
        columns = [column.take(filled) for column in columns]
    used = ((j, x) for j, x in zip(tab.cells, columns, strict=True) if x.name or any(x.texts))
    kept = [column._replace(name=column.name or f"column {j + 1}") for j, column in used]
    notation = Notation(separator, options, tab.fractions, tab.unsaved)
    table = Table(str(path), kept, np.flatnonzero(filled) + first + 1, has_header, notation)
    if has_header:
        _refuse_repeated_header(table, [column for column in columns if column.name])
    if separator and has_header:
        named = max(j for j, title in enumerate(titles) if title) + 1
        strict_from = widths[start] if separator in ", " else len(columns)
        _refuse_overflow(table, columns[named:], strict_from - named)
    if separator:
        _refuse_swallowed_rows(table, separator)
    return table.without_refused_rows()


def _read_records(path: Path, format: str, options: ReadOptions) -> pd.DataFrame:
    """Read a format whose cells have types, with its rows numbered from 1."""
    text = "" if format == "Parquet" else read_text(path, options.encoding)
    try:
        if format == "Parquet":
            frame = pd.read_parquet(io.BytesIO(read_bytes(path)), dtype_backend="numpy_nullable")
        elif format == "JSON":  # pandas' own reader would turn some ids into numbers or dates
            frame = pd.DataFrame(json.loads(text), dtype=object)
        else:
            frame = pd.DataFrame(_json_lines(text), dtype=object)
    except ImportError:
        raise ValueError(f"{path} is Parquet, which needs the extra banditfw[parquet]") from None
    except (ValueError, TypeError, OSError, RecursionError) as error:
        hint = ". JSON Lines must end in .jsonl" if "Extra data" in str(error) else ""
        raise ValueError(f"{path} is not a table in {format}: {error}{hint}") from None
    frame = frame.reset_index(drop=not any(frame.index.names))
    return frame.set_axis(frame.index + 1)


def _json_lines(text: str) -> Iterator[dict[str, Any]]:
    for number, line in enumerate(text.split("\n"), 1):
        try:
            yield from [dict(json.loads(line))] if line.strip() else []
        except (ValueError, TypeError):
            raise ValueError(f"line {number} is not one whole object") from None


def _refuse_repeated_header(table: Table, named: list[Column]) -> None:
    rows = np.arange(len(table))
    for column in sorted(named, key=lambda column: column.texts.size):
        codes = np.unique(column.codes[rows])
        same = [code for code in codes if fold(column.texts[code]) == fold(column.name)]
        rows = rows[np.isin(column.codes[rows], same)]
    table.refuse(rows, "it repeats the header: remove it")


def _refuse_overflow(table: Table, unnamed: list[Column], n_padded: int) -> None:
    """Refuse cells to the right of the header that a comma in a number may have pushed there.

    A spreadsheet pads the header above a column of notes, so words are allowed there.
    """
    for place, column in enumerate(unnamed):
        pattern = re.compile(r"[-+]?[\d.,]+\s*\S?\Z" if place < n_padded else r".")
        stray = np.array([bool(pattern.match(text)) for text in column.texts], bool)
        table.refuse(stray[column.codes], "it has more cells than the header")


def _refuse_swallowed_rows(table: Table, separator: str) -> None:
    """Refuse a cell in which an unclosed quotation mark has taken in the following rows."""
    for place, column in enumerate(table.columns):
        if re.search("[\r\n]", "".join(column.texts)):
            for row, text in enumerate(column.cells()):
                if any(line.count(separator) >= max(place, 2) for line in text.splitlines()[1:]):
                    table.refuse(row, "a quotation mark opens here and takes in later rows")


def name_for(heading: str, options: ReadOptions) -> str:
    names = options.headings.names if options.headings else {}
    folded = {fold(other): name for other, name in names.items()}
    return names.get(heading) or folded.get(fold(heading), heading)


def headings_for(names: Sequence[str], options: ReadOptions) -> list[str]:
    """Return the headings that stand for any of these names."""
    wanted = set(map(fold, names))
    given = options.headings.names if options.headings else {}
    return [heading for heading, name in given.items() if fold(name) in wanted]


def renamed(table: Table, options: ReadOptions) -> Table:
    """Apply `columns=`. An empty column that already has the new name is dropped."""
    if options.headings is None or not table.has_header:
        return table
    options.headings.seen += [column.name for column in table.columns]
    taken: dict[str, str] = {}
    for heading, name in options.headings.names.items():
        if table.find(heading) and taken.setdefault(fold(name), heading) != heading:
            both = f"{quoted(taken[fold(name)])} and {quoted(heading)}"
            raise ValueError(f"{table.source}: {both} cannot both stand for {quoted(name)}")
    mapped, columns = set(map(fold, options.headings.names)), []
    for column in table.columns:
        if fold(column.name) in mapped or fold(column.name) not in taken:
            columns.append(column._replace(name=name_for(column.name, options)))
        elif any(column.texts):
            both = f"{quoted(column.name)} and {quoted(taken[fold(column.name)])}"
            raise ValueError(f"{table.source} has values under both {both}: rename one")
    return replace(table, columns=columns)


def require_headings_found(options: ReadOptions) -> None:
    """Call this once every table is read, since a heading may be in any of them."""
    if options.headings is None:
        return
    seen = options.headings.seen
    for heading in options.headings.names:
        if fold(heading) not in map(fold, seen):
            hint = nearest(heading, seen) if seen else "no table with a header was given"
            raise ValueError(f"{keyword('columns')}: there is no column {quoted(heading)}: {hint}")
