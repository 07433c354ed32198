"""Find a table's separator and its header from its first rows, by the rules in the manual."""

import csv
import statistics
from collections import Counter
from collections.abc import Sequence

from banditfw._core.messages import keyword
from banditfw.tables.spelling import DATE_NAMES, NO_VALUE, fold, is_number

HEAD = 200  # rows that decide the layout

Rows = list[list[str]]


def split(lines: list[str], separator: str) -> Rows:
    if separator == " ":
        lines = [line.strip().replace("\t", " ") for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in reader]


def find_separator(lines: list[str], names: Sequence[str]) -> str:
    """Pick the separator that reveals the wanted names, or else gives most rows one width."""
    if lines[0].rstrip()[:-1].lower() == "sep=":
        return lines[0].rstrip()[-1]

    def score(separator: str) -> tuple[int, bool, int]:
        rows = [row for row in split(lines, separator) if any(row)]
        even = max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)
        found = max((names_in(row, names) for row in rows if len(row) > 1), default=0)
        return found, separator != " " and 4 * even > 3 * len(rows), even

    double_colon = ":" if "::" in "".join(lines).rstrip().rpartition("\n")[2] else ""
    present = [mark for mark in "\t;|," + double_colon + " " if any(mark in x for x in lines)]
    best = max(present, key=score, default=",")
    has_lone_name = any(names_in([line.strip('"\n ')], names) for line in lines)
    is_one_column = has_lone_name and not score(best)[0]
    return "," if is_one_column else best


def names_in(row: list[str], names: Sequence[str]) -> int:
    return len({fold(name) for name in names} & set(map(fold, row))) if names else 0


def find_start(
    rows: Rows, names: Sequence[str], enough: int, header: bool | None
) -> tuple[int, bool]:
    """Return the row at which the table starts, below any title, and whether it is a header."""
    found = [(names_in(row, names), sum(map(bool, row)) > 1) for row in rows]
    if max(found)[0] >= enough:
        return found.index(max(found)), True

    filled = [i for i, row in enumerate(rows) if any(row)]
    body = [rows[i] for i in filled[len(filled) // 2 :][:20]]
    columns = [[cell for cell in cells if cell] for cells in zip(*body, strict=True)]
    used = [j for j, cells in enumerate(columns) if 2 * len(cells) > len(body)]
    numeric = [j for j in used if 2 * sum(map(is_number, columns[j])) > len(columns[j])]
    width = statistics.median_low(sum(map(bool, row)) for row in body)
    # A title is narrower than the table. A header may leave the first column without a name.
    wide = [i for i in filled if sum(map(bool, rows[i])) + _lacks_corner(rows[i], used) >= width]
    first_data = next((i for i in wide if not _is_words(rows[i], numeric)), len(rows))
    if first_data == wide[0] or not numeric or header is False:
        if header is None:
            header = not numeric or _numbers_are_names(rows, wide, numeric)
        return wide[0], header
    start = max(i for i in wide if i < first_data)
    while start - 1 in wide and start - 1 != first_data:  # the top of the block above the data
        start -= 1
    return start, True


def _lacks_corner(row: list[str], used: list[int]) -> bool:
    return len(used) > 1 and not row[used[0]]


def _is_words(row: list[str], numeric: list[int]) -> bool:
    words = sum(row[j].casefold() not in NO_VALUE and not is_number(row[j]) for j in numeric)
    return 2 * words > sum(bool(row[j]) for j in numeric)


def _numbers_are_names(rows: Rows, wide: list[int], numeric: list[int]) -> bool:
    """Tell whether a first row of distinct whole numbers, above fractions, names the columns."""
    first, body = rows[wide[0]], [rows[i] for i in wide[1:]]
    names = [first[j] for j in numeric if first[j]]
    whole = any(all(row[j].lstrip("-").isdigit() for row in body) for j in numeric if first[j])
    if whole or len(set(names)) < max(len(names), 2) or not all(map(str.isdigit, names)):
        return False
    counted = len(names) > 2 and list(map(int, names)) == list(range(len(names)))
    if counted or not first[0] or fold(first[0]) in DATE_NAMES:
        return True
    if len(body) >= 10 or min(map(len, names)) >= 4 or numeric[0] > 0:
        advice = f"pass {keyword('header', True)} or {keyword('header', False)}"
        raise ValueError(f"row {wide[0] + 1} could be data or names: {advice}")
    return False
