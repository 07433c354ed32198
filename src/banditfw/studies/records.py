"""A study's tickets and sheets. Reading them needs no search or sampler, so this loads quickly."""

import json
import re
import secrets
import sqlite3
import string
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from banditfw._core.messages import beside, keyword, nearest, quoted
from banditfw.reports.summary import Amended
from banditfw.tables.spelling import fold, split_names

Rows = list[Sequence[Any]]
ENTRY_COLUMNS = ("ticket", "typed", "status", "value", "source", "entered", "details")
DESIGN = ("stratum", "status", "weight", "stratum size")
SPLIT_FIGURES = ("visitors", "conversions", "mean", "sd")
MARK_HEADING = "study"
_SHEET_WORDS = ("ticket", "value", "status", "batch", "date")
MARK = re.compile(r"\w[\w-]*#[a-z]{8}", re.IGNORECASE)


class Records(ABC):
    """The stored tickets of a study, read within one transaction."""

    no_value: ClassVar[str]  # the word for a result without a number

    def __init__(self, db: sqlite3.Connection, setup: dict[str, Any]) -> None:
        self.db, self.setup = db, setup

    @property
    @abstractmethod
    def results(self) -> list[str]:
        """The names of the columns to fill in. The first is the value."""

    @property
    def types(self) -> dict[str, str]:
        """For the columns that are stored as text but were not, what they were."""
        return {}

    @abstractmethod
    def show(self, names: list[str]) -> None:
        """Put these further columns on the sheets."""

    @abstractmethod
    def _describe(self, first: int) -> tuple[list[str], Rows]:
        """Return the columns that say what a ticket is, and each pending one from the first on."""

    def sheet(self, first: int = 1) -> Rows:
        """Return the pending tickets from the first on, with empty cells for their results."""
        (columns, rows) = self._describe(first)
        empty = [None] * len(self.results)
        return [["ticket", *columns, *self.results], *([*row, *empty] for row in rows)]

    def marked(self, rows: Rows) -> Rows:
        """Add the column that names the study, to a sheet that is about to be written out."""
        header, *body = rows
        is_taken = MARK_HEADING in map(fold, header)
        heading = f"{MARK_HEADING} (mark)" if is_taken else MARK_HEADING
        return [[*header, heading], *([*row, self.setup["mark"]] for row in body)]

    def entries(self) -> Rows:
        """Return every result as it was typed, and every amendment, in the order of time."""
        query = f"""SELECT {", ".join(ENTRY_COLUMNS)}, entry, 0, 0 FROM entries UNION ALL
            SELECT NULL, change.value, 'amended', NULL, '', entered, NULL, last_entry, revision,
            change.key FROM revisions, json_each(changes) AS change ORDER BY 8, 9, 10"""
        return [ENTRY_COLUMNS, *(row[:-3] for row in self.db.execute(query))]

    def amendments(self) -> list[Amended]:
        query = "SELECT entered, next_ticket, changes FROM revisions ORDER BY revision"
        rows = self.db.execute(query)
        return [Amended(when, ticket, json.loads(changes)) for when, ticket, changes in rows]

    @property
    def next_id(self) -> int:
        return self.db.execute("SELECT ifnull(max(ticket), 0) + 1 FROM tickets").fetchone()[0]

    @property
    def n_pending(self) -> int:
        query = "SELECT count(*) FROM tickets WHERE status = 'pending'"
        return self.db.execute(query).fetchone()[0]

    def counts(self) -> dict[str, int]:
        found = Counter(dict(self.db.execute("SELECT status, count(*) FROM tickets GROUP BY 1")))
        return {status: found[status] for status in ("told", "pending", self.no_value, "discarded")}

    def _pending(self, field: str, first: int) -> list[Any]:
        query = f"SELECT ticket, {field} FROM tickets WHERE status = 'pending' AND ticket >= ?"
        return self.db.execute(f"{query} ORDER BY ticket", [first]).fetchall()


class SettingRecords(Records):
    """The records of a search, whose tickets stand for settings of the variables."""

    no_value = "failed"

    @property
    def results(self) -> list[str]:
        options = self.setup["problem"]["options"]
        has_value = not (options["goals"] or "value" in options["formulas"])
        return ["value"] * has_value + list(options["outcomes"])

    def show(self, names: list[str]) -> None:
        if names:
            raise ValueError(f"{keyword('show')} is for a sample, not for an optimisation")

    def _describe(self, first: int) -> tuple[list[str], Rows]:
        """Include a dropped variable if a pending ticket was asked with it."""
        asked = {id: json.loads(record)["asked"] for id, record in self._pending("record", first)}
        problem = self.setup["problem"]
        names = [variable["name"] for variable in problem["variables"] + problem["context"]]
        names = list(dict.fromkeys([*names, *(name for x in asked.values() for name in x)]))
        rows: Rows = [
            [id, *self.labels_of(setting).values(), *map(setting.get, names)]
            for id, setting in asked.items()
        ]
        return [*self.label_headings, *names], rows

    @property
    def labels(self) -> Any:
        return self.setup.get("labels")

    @cached_property
    def label_headings(self) -> list[str]:
        """Those of the candidates' further columns, apart from all that a sheet gives a meaning."""
        problem, columns = self.setup["problem"], (self.labels or {}).get("columns", ())
        names = [variable["name"] for variable in problem["variables"] + problem["context"]]
        names += [*self.results, *problem["options"]["formulas"], *_SHEET_WORDS]
        taken = [name for name in columns if fold(name) in map(fold, names)]
        return [beside(name, taken, "candidates") for name in columns]

    def labels_of(self, setting: Mapping[str, Any]) -> dict[str, str]:
        """Return what the candidates' further columns say of a setting, by their headings."""
        if not (labels := self.labels):
            return {}
        row = self._candidate_rows.get(tuple(map(setting.get, self._candidate_keys)))
        cells = ("" if row is None else column[row] for column in labels["columns"].values())
        return dict(zip(self.label_headings, cells, strict=True))

    @cached_property
    def _candidate_keys(self) -> list[str]:
        present = [variable["name"] for variable in self.setup["problem"]["variables"]]
        return [name for name in self.labels["variables"] if name in present]

    @cached_property
    def _candidate_rows(self) -> dict[tuple[Any, ...], int]:
        """Of rows with one setting, the first stands."""
        keys = zip(*map(self.labels["variables"].get, self._candidate_keys), strict=True)
        return {key: row for row, key in reversed(list(enumerate(keys)))}


class UnitRecords(Records):
    """The records of a sample, whose tickets stand for the units of a frame.

    A unit's place is its position in the stored frame, which is sorted by stratum.
    """

    no_value = "missing"

    def __init__(self, db: sqlite3.Connection, setup: dict[str, Any]) -> None:
        super().__init__(db, setup)
        strata = db.execute("SELECT label, size FROM strata ORDER BY stratum").fetchall()
        self._labels, self._sizes = [label for label, _ in strata], [size for _, size in strata]
        taken = {fold(name) for name in ("ticket", "value", *DESIGN, *self.results)}
        clashing = [name for name in setup["columns"] if fold(name) in taken]
        self._headings = [beside(name, clashing) for name in setup["columns"]]
        self._shown: list[int] = []
        self.show([setup["book_column"]] if setup["book_column"] else [])

    @property
    def results(self) -> list[str]:
        return self.setup["outcomes"]

    @property
    def types(self) -> dict[str, str]:
        names = [self.setup["id_column"], *self._headings]
        return {name: kind for name, kind in zip(names, self.setup["types"], strict=False) if kind}

    def show(self, names: list[str]) -> None:
        names = split_names(names, self.setup["columns"])
        others = (name for name in names if fold(name) != fold(self.setup["id_column"]))
        self._shown = list(dict.fromkeys([*self._shown, *map(self._column, others)]))

    def _describe(self, first: int) -> tuple[list[str], Rows]:
        units = ((ticket, *self._unit(place)) for ticket, place in self._pending("place", first))
        rows: Rows = [[ticket, id, *(cells[j] for j in self._shown)] for ticket, id, cells in units]
        return [self.setup["id_column"], *(self._headings[j] for j in self._shown)], rows

    def _unit(self, place: int) -> tuple[str, list[str]]:
        id, cells = self._look_up("id, cells", place)
        return id, json.loads(cells)

    def _look_up(self, fields: str, place: int) -> Any:
        return self.db.execute(f"SELECT {fields} FROM frame WHERE place = ?", (place,)).fetchone()

    def _column(self, name: str) -> int:
        columns = self.setup["columns"]
        for spelt, wanted in ((columns, name), (list(map(fold, columns)), fold(name))):
            if wanted in spelt:
                return spelt.index(wanted)
        hint = nearest(name, columns) if columns else "the study kept none but its ids"
        raise ValueError(f"the frame has no column {quoted(name)}: {hint}")


class WaveRecords(Records):
    """The records of a split test, whose tickets are waves with a row for each arm."""

    no_value = "missing"

    @property
    def results(self) -> list[str]:
        return list(SPLIT_FIGURES)

    def show(self, names: list[str]) -> None:
        if names:
            raise ValueError(f"{keyword('show')} is for a sample, not for a split test")

    def _describe(self, first: int) -> tuple[list[str], Rows]:
        return ["arm", "share"], [
            [id, *row]
            for id, record in self._pending("record", first)
            for row in zip(self.setup["arms"], json.loads(record)["asked"], strict=False)
        ]


def records_of(db: sqlite3.Connection, setup: dict[str, Any]) -> Records:
    kinds: dict[str, Any] = {
        "sample": UnitRecords,
        "optimize": SettingRecords,
        "split": WaveRecords,
    }
    return kinds[setup["kind"]](db, setup)


def new_mark(path: Path) -> str:
    """Return the mark by which sheets name their study, such as cream#kdpabfme.

    It ends in letters, because a spreadsheet counts digits up when it fills a column. It is random
    and not seeded, since two studies may share a seed.
    """
    name = "-".join(re.findall(r"[A-Za-z0-9]+", path.stem))[:24] or MARK_HEADING
    return f"{name}#{''.join(secrets.choice(string.ascii_lowercase) for _ in range(8))}"
