"""Files that describe the options of a choice."""

import re
from collections.abc import Mapping
from typing import Any

import pandas as pd

from banditfw._core.messages import keyword, nearest, quoted
from banditfw.search.space.descriptors import require_size
from banditfw.search.space.variables import Choice, Variable, choices_among, descriptors_of
from banditfw.studies.searches.variables import matching
from banditfw.tables.frames import as_cell
from banditfw.tables.options import ReadOptions, pairs_in
from banditfw.tables.read import table_from
from banditfw.tables.spelling import NO_VALUE, fold, is_number
from banditfw.tables.summaries import without_last_total
from banditfw.tables.table import Column

_COUNTER = re.compile(r"(?i)column \d+|unnamed: \d+|n[or]\.?|number|#|id|index|row|entry")


class DescriptorTables:
    """The tables that are given for some choices, each indexed by its options' texts."""

    def __init__(self, given: Any, reading: ReadOptions) -> None:
        if not isinstance(given, Mapping):  # a path may have an equals sign too
            texts = [given] if isinstance(given, str) else given or ()
            pairs_in("descriptors", texts, "ligand=ligands.csv")
            given = dict(text.split("=", 1) for text in texts)
        names = (str(name).strip().strip("`") for name in given)
        self._tables = {
            fold(name): (name, _read(name, table, reading))
            for name, table in zip(names, given.values(), strict=True)
        }

    def __bool__(self) -> bool:
        return bool(self._tables)

    def options(self, earlier: Mapping[str, Variable]) -> dict[str, list[str]]:
        """Return by folded name the options that a table of variables need not list."""
        found = {
            fold(name): [*map(as_cell, x.options)]
            for name, x in earlier.items()
            if isinstance(x, Choice) and descriptors_of(x)
        }
        for key, (_, frame) in self._tables.items():
            has_numbers = frame.select_dtypes(float).notna().any(axis=1)  # unlike a footnote
            found[key] = frame.index[has_numbers | ~has_numbers.any()].tolist()
        return found

    def require_choices(self, variables: Mapping[str, Variable]) -> None:
        choices = choices_among(variables)
        for key, (name, _) in self._tables.items():
            if key not in map(fold, choices):
                hint = nearest(name, choices) if choices else "no variable has choices"
                raise ValueError(f"{keyword('descriptors')}: {quoted(name)} is no choice: {hint}")

    def added_to(
        self, variables: Mapping[str, Variable], earlier: Mapping[str, Variable]
    ) -> dict[str, Variable]:
        """Give each choice its table, or else the descriptors that it had `earlier`."""
        found = dict(variables)
        for name, x in variables.items():
            if not isinstance(x, Choice):
                continue
            table = descriptors_of(x) or descriptors_of(earlier.get(name))
            if fold(name) in self._tables:
                table = _by_option(self._tables[fold(name)][1], x)
            try:
                found[name] = Choice(x.options, descriptors=table, per_batch=x.per_batch)
            except ValueError as error:
                raise ValueError(f"for {quoted(name)}, {error}") from None
        return found


def _read(name: str, given: Any, reading: ReadOptions) -> pd.DataFrame:
    if isinstance(given, pd.DataFrame) and fold(name) not in (fold(str(x)) for x in given):
        is_indexed = not isinstance(given.index, pd.RangeIndex)
        given = given.rename_axis(name).reset_index() if is_indexed else given
    given = given.strip() if isinstance(given, str) else given
    table = table_from(given, "descriptors", reading, [name])
    table.require_rows()
    require_size(len(table) * len(table.columns))
    texts = (column for column in table.columns if not _is_numbers(column) and any(column.texts))
    heading = (table.find(name, "name", "option") or next(texts, table.columns[0])).name
    with table.checked():
        table = without_last_total(table)
        labels = next(column for column in table.columns if column.name == heading)
        table.require_distinct(labels)
        others = [column for column in table.columns if column is not labels]
        others = [column for column in others if not _counts_rows(column)]
        numeric = [column for column in others if _is_numbers(column)]
        numbers = iter(table.numbers(numeric, skip=NO_VALUE).T)
    columns = [next(numbers) if _is_numbers(x) else x.cells() for x in others]
    frame = pd.DataFrame(dict(enumerate(columns)), labels.cells())
    return frame.set_axis([column.name for column in others], axis=1)


def _is_numbers(column: Column) -> bool:
    """Tell whether most of its cells are, so that a stray text among them is refused."""
    filled = [text for text in column.cells() if text.casefold() not in NO_VALUE]
    return 2 * sum(map(is_number, filled)) > len(filled)


def _counts_rows(column: Column) -> bool:
    """Tell whether it only numbers the rows. The name must say so too: a chain length counts up."""
    cells = column.cells().tolist()
    is_counting = any(cells == [str(k + first) for k in range(len(cells))] for first in (0, 1))
    return is_counting and bool(_COUNTER.fullmatch(column.name))


def _by_option(frame: pd.DataFrame, choice: Choice) -> pd.DataFrame:
    """Index the rows by the options that they name. Other rows keep their texts."""
    texts, names = frame.index.tolist(), dict[str, Any]()
    for option in choice.options:
        text = as_cell(option).strip()
        names |= dict.fromkeys([text] if text in frame.index else matching(text, texts), option)
    return frame.set_axis(pd.Index([names.get(text, text) for text in texts], object))
