"""The front as users see it: a row for each setting, and names for a few."""

import itertools
from typing import Any

import numpy as np

from banditfw._core.types import Array
from banditfw.search.model.beliefs import Beliefs
from banditfw.search.model.front import spread_out
from banditfw.search.model.prediction import at_any_total, expected_losses

_N_CHOICES = 5


def distinct_choices(beliefs: Beliefs, front: Array, best: Array) -> dict[str, int]:
    """Name a few rows of the front: the recommendation, the best in each goal, and others."""
    losses, first = expected_losses(beliefs, front), int((front == best).all(axis=1).argmax())
    names = {first: "recommended"}
    for goal, row in zip(beliefs.outcomes.goals, losses.argmin(axis=0).tolist(), strict=True):
        names.setdefault(row, f"best {goal.outcome}")
    rows, others = (
        spread_out(losses, max(_N_CHOICES, len(names)), first).tolist(),
        itertools.count(1),
    )
    return {names.get(row) or f"between {next(others)}": row for row in rows}


def front_rows(beliefs: Beliefs, front: Array, level: float) -> list[dict[str, Any]]:
    """Return the variables, and then each outcome with the ends of its interval."""
    columns: dict[str, list[float]] = {}
    for name in beliefs.predictable:
        found = at_any_total(beliefs, front, name, level)
        columns |= dict(zip(front_columns(name), np.array(found).tolist(), strict=True))
    settings = (beliefs.layout.named(point) | dict(beliefs.context) for point in front)
    return [
        setting | {name: cells[k] for name, cells in columns.items() if name not in setting}
        for k, setting in enumerate(settings)
    ]


def front_columns(outcome: str) -> tuple[str, str, str]:
    return outcome, f"{outcome} low", f"{outcome} high"
