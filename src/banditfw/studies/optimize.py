"""A study that looks for the best setting, with the trials of `Optimizer`.

Only points and results are stored. Each command feeds them to a fresh search.
"""

import itertools
import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from banditfw._core.types import Array
from banditfw.blackbox.engine import Batch
from banditfw.blackbox.optimizer import Optimizer
from banditfw.sets.box import Box
from banditfw.sets.simplex import Simplex
from banditfw.studies.sheet import Sheet
from banditfw.studies.store import creating
from banditfw.studies.study import Rows, Study, Telling, Ticket
from banditfw.studies.variables import Variables
from banditfw.tables.spelling import MARKS, parse_number

_SCHEMA = """
CREATE TABLE points (place INTEGER PRIMARY KEY, batch INTEGER NOT NULL, json TEXT NOT NULL);
"""


def create_optimization(path: Path, variables: Variables, **options: Any) -> int:
    """Create the study, and return its budget."""
    setup: dict[str, Any] = {"kind": "optimize"} | variables._asdict() | options
    if setup["total"] is not None and variables.current is not None:
        spent, total = math.fsum(variables.current), setup["total"]
        if not math.isclose(spent, total, abs_tol=1e-12):
            raise ValueError(f"the current values add up to {spent:.12g}, not to {total:.12g}")
    setup["budget"] = _fresh_optimizer(setup)._setup.budget
    with creating(path, _SCHEMA, setup):
        return setup["budget"]


def _fresh_optimizer(setup: dict[str, Any]) -> Optimizer:
    lower, upper, total = setup["lower"], setup["upper"], setup["total"]
    domain = (
        Box(lower, upper)
        if total is None
        else Simplex(len(lower), total=total, lower=lower, upper=upper)
    )
    options = {name: setup[name] for name in ("budget", "noise", "max_step", "seed")}
    return Optimizer(domain, x0=setup["current"], **options)


class OptimizeStudy(Study):
    no_value = "failed"

    @property
    def columns(self) -> list[str]:
        return self.setup["names"]

    def cells(self, place: int) -> Sequence[Any]:
        (text,) = self.db.execute("SELECT json FROM points WHERE place = ?", (place,)).fetchone()
        return json.loads(text)

    def report(self, level: float) -> dict[str, Any]:
        optimizer = self._optimizer()
        result, start = optimizer.result(), optimizer._setup.start
        best = None if result.status == 2 else result.x
        before, after = self._mean_at(start), self._mean_at(best)
        latest = optimizer._record[-1].values if optimizer._record else np.empty(0)
        latest = self._sign * latest[np.isfinite(latest)]
        return {
            "goal": "maximize" if self.setup["maximize"] else "minimize",
            "recommended": None if best is None else self._named(best),
            "start": self._named(start),
            "value_at_recommended": after,
            "value_at_start": before,
            "change": None if before is None or after is None else after - before,
            "latest_batch_mean": float(latest.mean()) if latest.size else None,
            "noise": result.noise,
            "readings": self._sign * result.readings,
            "done": optimizer.done,
            "budget": self.setup["budget"],
        } | self.counts()

    def export(self) -> Rows:
        tickets = self.tickets("status IN ('told', 'failed')")
        rows = ([t.id, *self.cells(t.place), t.status, t.value] for t in tickets)
        return [["ticket", *self.columns, "status", "value"], *rows]

    def _choose(self, n: int) -> list[tuple[int, float | None]]:
        if not self._unasked(1) and not self.n_pending:
            optimizer = self._optimizer()
            batch, trials = len(optimizer._record), optimizer.ask_many(self.setup["budget"])
            rows = [(batch, json.dumps(trial.x.tolist())) for trial in trials]
            self.db.executemany("INSERT INTO points (batch, json) VALUES (?, ?)", rows)
        return [(place, None) for (place,) in self._unasked(n)]

    def _unasked(self, n: int) -> list[tuple[int]]:
        taken = "SELECT place FROM tickets WHERE status != 'discarded'"
        query = f"SELECT place FROM points WHERE place NOT IN ({taken}) ORDER BY place LIMIT ?"
        return self.db.execute(query, (n,)).fetchall()

    def _learn(self, telling: Telling) -> None:
        """The search keeps no memory of its own."""

    def _take_back(self, tickets: list[Ticket]) -> None:
        """A point without a live ticket is asked again."""

    def _check_cells(self, sheet: Sheet, tickets: list[Ticket]) -> None:
        columns = sheet.described_by(self.columns)
        widths = np.subtract(self.setup["upper"], self.setup["lower"]).tolist()
        asked = [self.cells(ticket.place) for ticket in tickets]
        for j, column in enumerate(columns):
            for row, shown in enumerate(column.cells()):
                x = asked[row][j]
                if not any(_is_rounding(parse_number(shown, m), x, widths[j]) for m in MARKS):
                    problem = (
                        f"ticket {tickets[row].id} has {column.name} at {x:.12g}, not {shown!r}"
                    )
                    raise sheet.table.error(row, problem)

    def _optimizer(self) -> Optimizer:
        """Return a search that has been told every batch that is complete."""
        optimizer = _fresh_optimizer(self.setup)
        closed = self.tickets("status IN ('told', 'failed')")
        losses = {t.place: math.nan if t.value is None else self._sign * t.value for t in closed}
        stored = self.db.execute("SELECT batch, place, json FROM points ORDER BY place")
        for _, rows in itertools.groupby(stored, lambda row: row[0]):
            points = {place: json.loads(text) for _, place, text in rows}
            values = np.array([losses.get(place, math.inf) for place in points])
            optimizer._take_batch(Batch(np.array(list(points.values())), values))
        return optimizer

    @property
    def _sign(self) -> float:
        return -1.0 if self.setup["maximize"] else 1.0

    def _mean_at(self, point: Array | None) -> float | None:
        query = "SELECT avg(value) FROM tickets JOIN points USING (place) WHERE json = ?"
        text = None if point is None else json.dumps(point.tolist())
        return self.db.execute(query, (text,)).fetchone()[0]

    def _named(self, point: Array) -> dict[str, float]:
        return dict(zip(self.columns, point.tolist(), strict=True))


def _is_rounding(shown: float, asked: float, width: float) -> bool:
    """Spreadsheets save the digits that they show, so allow a rounding that is small."""
    if abs(shown - asked) <= 1e-5 * width + 1e-14 * abs(asked):
        return True
    near = abs(shown - asked) <= 0.05 * (width or abs(asked))
    return near and any(shown == round(asked, digits) for digits in range(16))
