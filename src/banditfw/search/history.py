"""The table of trials, in the user's names."""

from typing import Any

from banditfw.search.space.layout import Layout
from banditfw.search.trials import VALUE, TrialRecord


def history(layout: Layout, rows: list[TrialRecord], outcomes: Any = ()) -> list[list[Any]]:
    """Return a header and the rows. What was asked has columns once something else was run."""
    outcomes = list(
        dict.fromkeys([VALUE, *outcomes, *(name for row in rows for name in row.outcomes)])
    )
    asked = [asked_column(name) for name in layout.names] * any(
        row.made is not None for row in rows
    )
    table: list[list[Any]] = [["ticket", *layout.names, "status", *outcomes, *asked]]
    for row in rows:
        results = (row.outcomes.get(name) for name in outcomes)
        before = [None] * len(asked) if row.asked is None else layout.cells(row.asked)[: len(asked)]
        cells = [row.id, *layout.cells(row.point), row.status, *results, *before]
        table.append([cell if cell == cell else None for cell in cells])
    return table


def asked_column(name: str) -> str:
    return f"asked {name}"
