"""The table of trials, which is all the state that a search has."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from banditfw._core.types import Array

VALUE = "value"  # the outcome that is optimised
MAX_ROWS = 5000  # that the model takes, since it holds square matrices of this side


class Slot(NamedTuple):
    """A trial's place in a batch of the local rules."""

    batch: int
    position: int
    size: int


@dataclass(slots=True)
class TrialRecord:
    id: int
    asked: Array | None  # flat; None for a result that was never asked for
    status: str = "pending"  # or told, failed or discarded
    outcomes: dict[str, float] = field(default_factory=dict)  # in the user's sign
    made: Array | None = None  # where that is not what was asked
    slot: Slot | None = None
    where: tuple[str, ...] = ()  # the further constraints that it was asked under

    @property
    def point(self) -> Array:
        point = self.asked if self.made is None else self.made
        assert point is not None
        return point

    @property
    def value(self) -> float:
        return self.outcomes.get(VALUE, math.nan)

    @property
    def was_run(self) -> bool:
        return self.status in ("told", "failed")


class Trials:
    """Rows by id, with the tallies that would otherwise take a pass over them at every trial.

    Attributes:
        batches: The rows of each batch of the local rules.
        n_outside_batches: The number of the other rows that were asked.
        counts: The number of asked rows with each status.
        needs_model: Whether a row holds what the local rules cannot use.
    """

    def __init__(self, rows: Iterable[TrialRecord] = (), next_id: int = 1) -> None:
        self.rows: dict[int, TrialRecord] = {}
        self.batches: list[list[TrialRecord]] = []
        self.counts = Counter[str]()
        self.next_id, self.n_outside_batches, self.needs_model = next_id, 0, False
        for row in rows:
            self.append(row)

    def append(self, row: TrialRecord) -> TrialRecord:
        self.rows[row.id] = row
        self.next_id = max(self.next_id, row.id + 1)
        self.counts[row.status] += row.asked is not None
        self.needs_model |= row.made is not None or bool(row.where)
        if row.slot is None:
            self.n_outside_batches += row.asked is not None
        elif row.slot.batch < len(self.batches):
            self.batches[row.slot.batch].append(row)
        else:
            self.batches.append([row])
        return row

    def close(self, id: int, status: str, outcomes: dict[str, float], made: Array | None) -> None:
        row = self.rows[id]
        self.counts[row.status] -= 1
        self.counts[status] += 1
        self.needs_model |= made is not None
        row.status, row.outcomes, row.made = status, outcomes, made

    def snapshot(self) -> dict[str, Any]:
        """Return the table by columns. A point that is absent is left out of its matrix."""
        rows = self.rows.values()
        return {
            "facts": [
                [
                    r.id,
                    r.status,
                    r.outcomes,
                    r.slot,
                    r.where,
                    r.asked is not None,
                    r.made is not None,
                ]
                for r in rows
            ],
            "asked": np.array([row.asked for row in rows if row.asked is not None]),
            "made": np.array([row.made for row in rows if row.made is not None]),
        }

    @classmethod
    def resumed(cls, state: dict[str, Any], next_id: int) -> Self:
        table, asked, made = cls(next_id=next_id), iter(state["asked"]), iter(state["made"])
        for id, status, outcomes, slot, where, was_asked, was_made in state["facts"]:
            points = next(asked) if was_asked else None, next(made) if was_made else None
            table.append(
                TrialRecord(id, points[0], status, outcomes, points[1], slot and Slot(*slot), where)
            )
        return table

    @property
    def n_run(self) -> int:
        """The budget that is spent."""
        return self.counts["told"] + self.counts["failed"]

    @property
    def n_pending(self) -> int:
        return self.counts["pending"]


def status_of(outcomes: dict[str, float]) -> str:
    return "failed" if math.isnan(outcomes[VALUE]) else "told"
