"""Text files, as cells."""

import csv
import io
import itertools
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from bs4 import UnicodeDammit

from banditfw.tables.layout import HEAD, find_separator, split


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
