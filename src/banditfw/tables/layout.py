"""Find a table's separator and its header from its first rows."""

import csv
import re
import statistics
from collections import Counter
from collections.abc import Sequence

from banditfw.tables.spelling import NO_VALUE, fold, is_number

Rows = list[list[str]]


def split(lines: list[str], separator: str) -> Rows:
    if separator == " ":
        lines = [line.strip().replace("\t", " ") for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in reader]


def find_separator(lines: list[str], names: Sequence[str]) -> str:
    """Prefer the separator that shows the wanted names, then the most numbers in even rows."""

    def merit(separator: str) -> tuple[int, bool, int, bool, int]:
        rows = [row for row in split(lines, separator) if any(row)]
        widths = Counter(len(row) for row in rows[len(rows) // 2 :])
        width = max(widths, key=widths.__getitem__, default=0)
        even = [row for row in rows if len(row) == width > 1]
        numbers = sum(is_number(cell) for row in even[-20:] for cell in row[:50])
        found = max((names_in(row, names) for row in rows if len(row) > 1), default=0)
        return found, bool(even), numbers, separator != " ", len(even)

    double_colon = ":" if "::" in lines[-1] else ""
    present = [mark for mark in "\t;|," + double_colon + " " if any(mark in x for x in lines)]
    return max(present, key=merit, default=",")


def named_header(rows: Rows, names: Sequence[str]) -> int | None:
    """Return the first row that holds the most of these names, if any row has one."""
    found = [(names_in(row, names), sum(map(bool, row)) > 1) for row in rows]
    return found.index(max(found)) if found and max(found)[0] else None


def names_in(row: list[str], names: Sequence[str]) -> int:
    return len({fold(name) for name in names} & set(map(fold, row))) if names else 0


def find_start(rows: Rows, header: bool | None) -> tuple[int, bool]:
    """Return the row at which the table starts, below any title, and whether it is a header."""
    filled = {i: sum(map(bool, row)) for i, row in enumerate(rows) if any(row)}
    sample = [rows[i] for i in list(filled)[len(filled) // 2 :][:20]]
    width = max(map(len, rows))
    rows, sample = ([row + [""] * (width - len(row)) for row in part] for part in (rows, sample))
    numeric = [j for j in range(width) if 2 * sum(is_number(r[j]) for r in sample) > len(sample)]
    full = statistics.median_low(sum(map(bool, row)) for row in sample)

    def words(i: int) -> int:
        cells = (rows[i][j] for j in numeric)
        return sum(cell.casefold() not in NO_VALUE and not is_number(cell) for cell in cells)

    def is_data(i: int) -> bool:
        has_number = any(is_number(rows[i][j]) for j in numeric)
        return has_number and not words(i) and filled[i] >= full

    first_data = next((i for i in filled if is_data(i)), len(rows))
    wide = [i for i in filled if 2 * filled[i] > full and filled[i] >= min(full, 2)]
    headers = [i for i in wide if i < first_data and 2 * words(i) > len(numeric)]
    if headers and header is not False:
        return max(headers, key=lambda i: (words(i), -_digit_cells(rows[i]), i)), True
    if header is not None:
        return wide[0], header
    return wide[0], not numeric or _numbers_are_names(rows, wide, numeric)


def _digit_cells(row: list[str]) -> int:
    return sum(bool(re.match(r"\w?\d", cell)) for cell in row)


def _numbers_are_names(rows: Rows, wide: list[int], numeric: list[int]) -> bool:
    """Tell whether a first row of whole numbers, above fractions, names the columns."""
    first, body = rows[wide[0]], [rows[i] for i in wide[1:]]
    if not first[0] and 0 in numeric and all(row[0] for row in body):
        numeric = numeric[1:]  # an index column, which pandas leaves unnamed
    names = [first[j] for j in numeric]
    if len(set(names)) < max(len(names), 2) or not all(map(str.isdigit, names)):
        return False
    if any(all(row[j].lstrip("-").isdigit() for row in body) for j in numeric):
        return False
    labelled = numeric[0] > 0 and _digit_cells(first[:1]) < _digit_cells(body[0][:1])
    counted = len(names) > 2 and list(map(int, names)) == list(range(len(names)))
    doubtful = len(body) >= 10 or min(map(len, names)) >= 4
    if doubtful and not (labelled or counted):
        raise ValueError(f"row {wide[0] + 1} could be data or names: pass --header or --no-header")
    return labelled or counted
