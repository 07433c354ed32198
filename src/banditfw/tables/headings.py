"""Columns that a user's file has under other headings."""

from collections.abc import Sequence
from dataclasses import replace

from banditfw._core.messages import keyword, nearest, quoted
from banditfw.tables.options import ReadOptions
from banditfw.tables.spelling import fold
from banditfw.tables.table import Table


def name_for(heading: str, options: ReadOptions) -> str:
    names = options.headings.names if options.headings else {}
    folded = {fold(other): name for other, name in names.items()}
    return names.get(heading) or folded.get(fold(heading), heading)


def headings_for(names: Sequence[str], options: ReadOptions) -> list[str]:
    """Return the headings that stand for any of these names."""
    wanted, given = set(map(fold, names)), options.headings.names if options.headings else {}
    return [heading for heading, name in given.items() if fold(name) in wanted]


def renamed(table: Table, options: ReadOptions) -> Table:
    """A column that already has the name gives way if it is empty, as on a sheet that was asked."""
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
