"""Trials: the ticket that a user holds, its record, and the table that is all of the state."""

import datetime
import itertools
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from banditfw._core.messages import beside
from banditfw._core.types import Array
from banditfw.search.problem.goals import VALUE
from banditfw.search.problem.outcomes import Outcomes
from banditfw.search.space.layout import Layout, Setting
from banditfw.tables.spelling import fold, is_blank

if TYPE_CHECKING:
    import pandas as pd

_COPIES_KEPT = 3
MAX_ROWS = 5000  # the most that the model takes, since it holds square matrices of this side
# A record's role, as users' files spell it.
HISTORY = "history"  # a past result that says nothing of which setting is in force
CANDIDATE, CONTROL = "candidate", "control"  # a confirmation's runs; the second is the current one
Label = int | str


class Trial:
    """A point at which an `Optimizer` wants the loss. It comes from `ask` or `ask_many`.

    Examples:
        >>> bfw.Optimizer(bfw.Box([0], [4])).ask()
        Trial(id=1, x=array([2.]))
    """

    __slots__ = ("_copies", "_id", "_x")

    def __init__(self, id: int, x: Any) -> None:
        self._id, self._x = id, x
        # The latest copies of x, to warn a user who changes one and expects that to count.
        self._copies: list[Any] = []

    @property
    def id(self) -> int:
        """The ticket's number, which `tell` and `discard` take in its place."""
        return self._id

    @property
    def x(self) -> Any:
        """The feasible point: a fresh array to keep or change, or a `Space`'s read-only mapping."""
        if not isinstance(self._x, np.ndarray):
            return self._x
        self._copies = [*self._edited()[:1], *self._copies[-_COPIES_KEPT:], self._x.copy()]
        return self._copies[-1]

    def _edited(self) -> list[Any]:
        return [x for x in self._copies if x.tobytes() != self._x.tobytes()]

    def _is_for(self, asked: Any) -> bool:
        """Tell whether it is for this setting, whose variables may have changed since."""
        x = self._x
        if isinstance(x, np.ndarray):
            return np.array_equal(x.ravel(), asked)
        return isinstance(asked, dict) and all(asked.get(name, x[name]) == x[name] for name in x)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Trial):
            return NotImplemented
        if isinstance(self._x, np.ndarray) or isinstance(other._x, np.ndarray):
            return self._id == other._id and np.array_equal(self._x, other._x)
        return (self._id, self._x) == (other._id, other._x)

    def __hash__(self) -> int:
        return hash(self._id)

    def __repr__(self) -> str:
        return f"Trial(id={self._id}, x={self._x!r})"


class Slot(NamedTuple):
    """A trial's place in a batch of the local rules."""

    batch: int
    position: int
    size: int


@dataclass(slots=True)
class TrialRecord:
    """Settings and outcomes go by name, so a record outlives a change of the space."""

    id: int
    point: Array  # `setting`, in the coordinates of today's space; it is never stored
    asked: Setting | None  # None for a result that was never asked for
    made: Setting | None = None  # where that is not what was asked
    status: str = "pending"  # or told, failed or discarded
    outcomes: dict[str, float] = field(default_factory=dict)  # in the user's sign
    batch: Label | None = None  # the number of the call that asked for it, or a user's label
    date: datetime.datetime | None = None  # when it was run, from the user and never the clock
    slot: Slot | None = None
    where: tuple[str, ...] = ()  # the further constraints that it was asked under
    role: str | None = None

    @property
    def setting(self) -> Setting:
        return self.asked if self.made is None else self.made

    @property
    def value(self) -> float:
        """That of a search without goals, which is all that the local rules know."""
        return self.outcomes.get(VALUE, math.nan)

    @property
    def was_run(self) -> bool:
        return self.status in ("told", "failed")

    def stored(self) -> dict[str, Any]:
        """Return the form that checkpoints and studies keep. Its keys are in users' files."""
        return {
            "ticket": self.id,
            "status": self.status,
            "asked": self.asked,
            "made": self.made,
            "outcomes": self.outcomes,
            "batch": self.batch,
            "date": self.date and self.date.isoformat(),
            "slot": self.slot and list(self.slot),
            "where": list(self.where),
            "role": self.role,
        }

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any], layout: Layout) -> Self:
        asked, made, date, slot = (stored[key] for key in ("asked", "made", "date", "slot"))
        point = layout.encode(asked if made is None else made)
        result = stored["status"], stored["outcomes"]
        when = stored["batch"], date and datetime.datetime.fromisoformat(date)
        slot = slot and Slot(*slot)
        where = tuple(stored["where"])
        role = stored["role"]
        return cls(stored["ticket"], point, asked, made, *result, *when, slot, where, role)


class Trials:
    """Records by id, with the tallies that would otherwise take a pass over them at every trial.

    Attributes:
        batches: The records of each batch of the local rules.
        confirming: The records of confirmation runs, which come in pairs.
        n_outside_batches: The number of the other trials that were asked.
        counts: The number of asked trials with each status.
        amended_at: Trials with lower ids were asked under an earlier problem.
        current_since: The first id after the current setting was stated.
    """

    def __init__(
        self,
        rows: Iterable[TrialRecord] = (),
        next_id: int = 1,
        amended_at: int = 0,
        current_since: int = 0,
    ) -> None:
        self.rows: dict[int, TrialRecord] = {}
        self.batches: list[list[TrialRecord]] = []
        self.confirming: list[TrialRecord] = []
        self.counts = Counter[str]()
        self.next_id, self.amended_at, self.current_since = next_id, amended_at, current_since
        self._latest_batch, self._labels = 0, set[Label | None]()
        self.n_outside_batches = self._n_for_model = 0
        for row in rows:
            self.append(row)

    def append(self, row: TrialRecord) -> TrialRecord:
        self.rows[row.id] = row
        self.next_id = max(self.next_id, row.id + 1)
        if row.asked is None:
            self._labels.add(row.batch)
        elif isinstance(row.batch, int):
            self._latest_batch = row.batch
        self._tally(row, 1)
        if row.role in (CANDIDATE, CONTROL):
            self.confirming.append(row)
        elif row.slot is None:
            self.n_outside_batches += row.asked is not None
        elif row.slot.batch < len(self.batches):
            self.batches[row.slot.batch].append(row)
        else:
            self.batches.append([row])
        return row

    def update(self, row: TrialRecord, **fields: Any) -> None:
        self._tally(row, -1)
        for name, value in fields.items():
            setattr(row, name, value)
        self._tally(row, 1)

    @property
    def next_batch(self) -> int:
        """Batches that are asked count from 1, and pass over the labels of past results."""
        return next(n for n in itertools.count(self._latest_batch + 1) if n not in self._labels)

    @property
    def n_run(self) -> int:
        """The budget that is spent."""
        return self.counts["told"] + self.counts["failed"]

    @property
    def n_pending(self) -> int:
        return self.counts["pending"]

    @property
    def needs_model(self) -> bool:
        """Whether a record holds what the local rules cannot use."""
        return self._n_for_model > 0

    def _tally(self, row: TrialRecord, change: int) -> None:
        if row.asked is not None:
            self.counts[row.status] += change
        if row.made is not None or row.where:
            self._n_for_model += change


def column_of(outcomes: Outcomes, name: str, rows: Sequence[TrialRecord]) -> Array:
    return outcomes.column(name, [row.setting for row in rows], [row.outcomes for row in rows])


def asked_column(name: str) -> str:
    return f"asked {name}"


def own_column(name: str, taken: Iterable[str]) -> str:
    """Name the column of batches or of dates, so that a sheet can tell it from the user's."""
    return beside(name, set(map(fold, taken)), "trial")


class History:
    """Records as a table in the user's names. A column that no record needs is left out."""

    def __init__(self, layout: Layout, rows: Sequence[TrialRecord], outcomes: Outcomes) -> None:
        names = layout.recorded
        told = (name for row in rows for name in row.outcomes)
        self._outcomes = list(dict.fromkeys([*outcomes.measured, *told, *outcomes.formulas]))
        table = np.transpose([column_of(outcomes, name, rows) for name in self._outcomes]).tolist()
        taken = [*names, *self._outcomes]
        self._batch, self._date = own_column("batch", taken), own_column("date", taken)
        has_made, has_dates = any(r.made is not None for r in rows), any(r.date for r in rows)
        self.header = ["ticket", *names, "status", *self._outcomes]
        self.header += map(asked_column, names if has_made else ())
        self.header += [self._batch, self._date] if has_dates else [self._batch]
        self.rows: list[list[Any]] = []
        for row, results in zip(rows, table, strict=True):
            cells = [row.id, *layout.recorded_cells(row.setting), row.status]
            cells += [None if math.isnan(result) else result for result in results]
            cells += layout.recorded_cells(row.asked) if has_made else ()
            cells += [row.batch, date_text(row.date)] if has_dates else [row.batch]
            self.rows.append(cells)

    def frame(self) -> "pd.DataFrame":
        import pandas as pd

        frame = pd.DataFrame(self.rows, columns=self.header)
        place = self.header.index(self._batch)
        frame[self._batch] = pd.Series([row[place] for row in self.rows], dtype=object)
        if self._date in frame:
            frame[self._date] = pd.to_datetime(frame[self._date], format="ISO8601")
        return frame.astype(dict.fromkeys(self._outcomes, float))


def label_of(given: Any) -> Label | None:
    """Return a batch's label, in which 3, 3.0 and "3" are the same."""
    if is_blank(given):
        return None
    text = str(given).strip()
    return int(whole[1]) if (whole := re.fullmatch(r"(0|[1-9]\d{0,14})(\.0)?", text)) else text


def date_text(date: datetime.datetime | None) -> str | None:
    return None if date is None else date.isoformat(" ").removesuffix(" 00:00:00")
