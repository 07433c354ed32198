"""Rows that sum up other rows. One would pass for a run, or double a ledger's total."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from banditfw._core.messages import keyword, quoted, warn
from banditfw._core.types import Array, Mask
from banditfw.tables.labels import label_key
from banditfw.tables.spelling import NO_VALUE, is_number
from banditfw.tables.table import Column, Problems, Table

Amounts = list[tuple[str, Array]]  # the columns of numbers, with their names

_SUM = r"totals?|totale|totaal|sum|summe|gesamt\w*|somme|suma|итого|合計|合计"
_TOTAL = rf"(grand |sub-?|zwischen)?({_SUM})"
_MEAN = r"(averages?|avg|mean|median|mittelwert|durchschnitt|moyenne|promedio)"
_SPREAD = r"(st|std|standard)\.? ?dev(iation)?"
_JUST_TOTAL = re.compile(rf"{_TOTAL}\s*(:|\(.*\):?)?", re.IGNORECASE)
_WITH_TOTAL = re.compile(rf"^{_TOTAL}\b|\b{_TOTAL}:?$", re.IGNORECASE | re.MULTILINE)
_JUST_MEAN = re.compile(rf"^{_MEAN}:?$", re.IGNORECASE | re.MULTILINE)
_NO_RECORD = re.compile(  # wherever it stands; a spreadsheet calls a subtotal "North Total"
    r"^(sub-? ?total|zwischensumme|übertrag|(balance )?(carried|brought) forward)\b| total:?$",
    re.IGNORECASE | re.MULTILINE,
)
_FOOTER = re.compile(rf"({_TOTAL}|{_MEAN}|{_SPREAD})\b.*|.*\b({_TOTAL}|{_MEAN}):?", re.IGNORECASE)
_STATISTIC = re.compile(r"((min|max)(imum)?|count|n|r?sd|sem?|cv|var\w*|range)\.?:?", re.IGNORECASE)
_MIN_TERMS = 4  # the fewest terms of an unlabelled sum; fewer add up by chance
_ENOUGH = 50  # subtotals to name
_LAST = 8  # rows in which to look for a footer


def without_summaries(
    table: Table, ids: Column | None = None, options: Collection[str] = ()
) -> Table:
    """Drop a last row that is named Total and is one, and refuse any other summary row.

    A row's label is its id, or else its first text. A cell that is one of the `options` is data,
    even if it reads like Total.
    """
    if table.notation.options.keep_totals or len(table) < 2:
        return table
    words = table.columns if ids is None else [ids, *(x for x in table.columns if x is not ids)]
    words = [_masked(column, options) for column in words] if options else words
    amounts = [
        (x.name, _values(table, x)) for x in table.columns if x is not ids and _has_amounts(x)
    ]
    sums, last = dict(_sums(amounts, words)), len(table) - 1
    named = dict(_footer(words, last, _LAST if amounts else 1))
    if {*sums} == {*named} == {last} and _JUST_TOTAL.fullmatch(named[last]):
        table, sums, named = _without_last(table, named[last]), {}, {}
    subtotals = _matching(words, _NO_RECORD)[: len(table)] & bool(amounts)
    for row in np.flatnonzero(subtotals).tolist():
        if _NO_RECORD.search(label := _label(words, row)):
            named[row] = label
    advice = f"remove the row, or keep it with {keyword('keep_totals', True)}"
    for row, name in sums.items():
        side = "above" if row else "below"
        table.refuse(row, f"its {name} is the sum of the rows {side}: {advice}")
    for row in named.keys() - sums.keys():
        table.refuse(row, f"{quoted(named[row])} may sum up the other rows: {advice}")
    for row in {*_means(amounts, words)} - named.keys():
        table.refuse(row, f"it is the mean of the rows above: {advice}")
    return table.without_refused_rows()


def without_last_total(table: Table) -> Table:
    """Drop a last row named Total. Use it where no record can have that name, as with tickets."""
    if table.notation.options.keep_totals or len(table) < 2:
        return table
    label = _label(table.columns, len(table) - 1)
    return _without_last(table, label) if _JUST_TOTAL.fullmatch(label) else table


def _without_last(table: Table, label: str) -> Table:
    advice = f"to keep it, pass {keyword('keep_totals', True)}"
    warn(f"{table.place(-1)}: {label!r} is taken for a sum and left out; {advice}")
    return table.take(slice(-1))


def _label(columns: Sequence[Column], row: int) -> str:
    return next((text for column in columns if (text := column.texts[column.codes[row]])), "")


def _footer(words: Sequence[Column], last: int, depth: int) -> Iterator[tuple[int, str]]:
    """Yield the last rows that have a unique label such as Average or Total.

    Max may be a person's name, so it counts only beside a clearer label, or beside Min.
    """
    labels = {row: _label(words, row) for row in range(last, max(last - depth, 0), -1)}
    found = {row for row, x in labels.items() if _FOOTER.fullmatch(x) or _STATISTIC.fullmatch(x)}
    is_footer = any(_FOOTER.fullmatch(x) for x in labels.values())
    is_footer |= {"min", "max"} <= {labels[row][:3].lower() for row in found}
    for row, label in labels.items():
        if row not in found and any(_numbers_in(words, row)):
            return
        if row in found and (is_footer or _FOOTER.fullmatch(label)):
            column = next(x for x in words if x.texts[x.codes[row]])
            if (column.codes == column.codes[row]).sum() == 1:
                yield row, label


def _numbers_in(columns: Sequence[Column], row: int) -> Iterator[bool]:
    return (is_number(column.texts[column.codes[row]]) for column in columns)


def _masked(column: Column, options: Collection[str]) -> Column:
    keys = {*map(label_key, options)}
    texts = ["option" if label_key(x) in keys and not is_number(x) else x for x in column.texts]
    return column._replace(texts=np.array(texts, object))


def _matching(words: Sequence[Column], name: re.Pattern[str]) -> Mask:
    rows = np.zeros(words[0].codes.size, bool)
    for column in words:
        if name.search("\n".join(column.texts)):
            rows |= np.array([bool(name.search(text)) for text in column.texts])[column.codes]
    return rows


def _has_amounts(column: Column) -> bool:
    texts = [text for text in column.texts[:20] if text.casefold() not in NO_VALUE]
    return 2 * sum(map(is_number, texts)) > len(texts) > 1


def _values(table: Table, column: Column) -> Array:
    """Read numbers without recording problems: the code that uses the column reports those."""
    return replace(table, problems=Problems()).numbers([column])[:, 0]


def _means(amounts: Amounts, words: Sequence[Column]) -> Iterator[int]:
    """Yield a lone row named Average that is the mean in every column. It could be a grade too."""
    rows = np.flatnonzero(_matching(words, _JUST_MEAN))
    if rows.size == 1 and (row := int(rows[0])) > 1:
        above = [(x[:row][~np.isnan(x[:row])], x[row]) for _, x in amounts if not np.isnan(x[row])]
        if above and all(x.size and np.isclose(x.mean(), own, rtol=0.02) for x, own in above):
            yield row


def _sums(amounts: Amounts, words: Sequence[Column]) -> Iterator[tuple[int, str]]:
    """Yield each row that adds up others, with the column that shows it.

    A row of numbers alone must do so in all its columns, as doses of 1, 1, 2, 4 and 8 add up too.
    """
    named, bare = _matching(words, _WITH_TOTAL), list[set[int]]()
    for name, values in amounts:
        yield from ((row, name) for row in _named_sums(np.nan_to_num(values), named))
        rows = _unnamed_sums(np.nan_to_num(values))
        if rows and not any(is_number(_label(words, row)) for row in rows):
            yield from ((row, name) for row in rows)
        elif not np.isnan(values[-1]):
            bare.append({*rows})
    if bare and all(rows == {named.size - 1} for rows in bare):
        yield named.size - 1, amounts[0][0]


def _named_sums(values: Array, named: Mask) -> Iterator[int]:
    """Yield the named rows that, but for rounding, add up all others or those since the latest."""
    reached, after = np.append(0, np.cumsum(np.where(named, 0, values))), 0
    for row in np.flatnonzero(named & (values != 0)).tolist():
        since = [reached[row] - reached[after]] if row > after + 1 else []
        slack = max(1e-3 * abs(values[row]), 0.5 * values[row].is_integer())
        if any(abs(values[row] - total) <= slack for total in (*since, reached[-1])):
            yield row
        after = row + 1


def _unnamed_sums(values: Array) -> list[int]:
    """Return rows that each add up a group, if such groups make up the whole table."""
    if rows := _closing_groups(values):
        return rows
    if values[-1] and len(rows := _closing_groups(values[:-1])) > 1:  # above a grand total
        return [*rows, values.size - 1]
    heads = [values.size - 1 - row for row in _closing_groups(values[::-1])]
    return heads if len(heads) > 1 else []


def _closing_groups(values: Array) -> list[int]:
    """Return rows that each sum the rows just above, if such groups make up the whole column."""
    reached = np.append(0, np.cumsum(values))
    rows = list[int]()
    end = values.size - 1
    counted = np.append(0, np.cumsum(values != 0))
    n_added = 0  # of the terms in groups of two or more
    while end > 0 and len(rows) < _ENOUGH:
        slack = max(
            1e-9 * abs(reached[end]), 0.51 * (abs(values[end]) > 200 and values[end] % 1 == 0)
        )
        (starts,) = np.nonzero(abs(reached[end] - reached[:end] - values[end]) <= slack)
        if not values[end] or not starts.size:
            return []
        n_terms = counted[end] - counted[starts[0]]
        n_added += n_terms if n_terms > 1 else -1
        rows.append(end)
        end = int(starts[0]) - 1
    return rows if end != 0 and n_added >= _MIN_TERMS else []
