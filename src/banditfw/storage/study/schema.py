"""Every table of a study. To change one, raise `VERSION` and add a migration."""

import json
import sqlite3
from typing import Any

VERSION = 10

_COMMON = """
CREATE TABLE setup (name TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE entries (  -- every result and note as it was typed; rows are only ever added
    entry INTEGER PRIMARY KEY,
    ticket INTEGER NOT NULL REFERENCES tickets,
    typed TEXT NOT NULL,
    status TEXT NOT NULL,
    value REAL,
    source TEXT NOT NULL,
    entered TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    details TEXT,  -- JSON: further "outcomes", the setting as "made", the "date", "notes", and
    -- "new" for a row without a ticket that was declared a new run
    sheet INTEGER  -- the same for the entries that came in together
);
CREATE TABLE revisions (  -- one for each amendment
    revision INTEGER PRIMARY KEY,
    problem TEXT NOT NULL,  -- JSON: what it replaced
    next_ticket INTEGER NOT NULL,  -- the first that came after it
    changes TEXT NOT NULL,  -- JSON: sentences
    last_entry INTEGER NOT NULL,  -- the latest that came before it
    entered TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
);
"""

_SAMPLE = """
CREATE TABLE tickets (
    ticket INTEGER PRIMARY KEY,
    status TEXT NOT NULL DEFAULT 'pending',  -- or told, missing or discarded
    value REAL,
    place INTEGER NOT NULL,  -- of its unit in `frame`
    weight REAL,  -- of a draw, fixed when it was asked; 0 if it was not chosen at random
    asked TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    details TEXT,  -- JSON: further "outcomes", by name
    wave INTEGER  -- which `ask` it came from, from 1; 0 for a result that was there before
);
CREATE TABLE strata (stratum INTEGER PRIMARY KEY, label NOT NULL, size INTEGER NOT NULL);
CREATE TABLE frame (  -- grouped by stratum; unit is the row in the user's file, from 0
    place INTEGER PRIMARY KEY, unit INTEGER NOT NULL, id TEXT NOT NULL, stratum INTEGER NOT NULL,
    cells TEXT NOT NULL DEFAULT '[]',  -- JSON: its texts under the set-up's columns
    predictors TEXT NOT NULL DEFAULT '[]'  -- JSON: as numbers without blanks, or its book value
);
-- The last two tables are the rule's working memory, under the names that checkpoints use.
CREATE TABLE urn (slot INTEGER PRIMARY KEY, place INTEGER NOT NULL);  -- where the two differ
CREATE TABLE rule (name TEXT PRIMARY KEY, json TEXT NOT NULL);
"""

_OPTIMIZE = """
CREATE TABLE tickets (
    ticket INTEGER PRIMARY KEY,
    status TEXT NOT NULL,  -- pending, told, failed or discarded
    record TEXT NOT NULL,  -- JSON: the rest of `TrialRecord.stored`
    asked TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
);
"""

_SPLIT = """
CREATE TABLE tickets (  -- one for each wave
    ticket INTEGER PRIMARY KEY,
    status TEXT NOT NULL,  -- pending, told or discarded
    record TEXT NOT NULL,  -- JSON: the shares as "asked", and once "told" the "shares" as used and
    -- the "days", each with the arms' counts, means and squares; the day is "" if it has no date
    asked TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP
);
"""

_INDEX = "CREATE INDEX open_tickets ON tickets (ticket) WHERE status = 'pending';"

_OWN = {"sample": _SAMPLE, "optimize": _OPTIMIZE, "split": _SPLIT}
TABLES = {kind: _COMMON + own + _INDEX for kind, own in _OWN.items()}

SETUP = {
    "sample": (
        "mark",  # by which its sheets say whose they are
        "seed",
        "cuts",
        "id_column",
        "columns",  # the frame's others
        "types",  # of the ids and of those: "int", "float", "bool", "date", "date ZONE", or null
        "outcomes",  # the first is in `value`, and the rest in `details`
        "bounds",
        "plan",  # this and the next have the fields that checkpoints give them
        "audit",
        "book_column",
        "tolerable",  # this and the next are amounts, as planned
        "expected",
        "strata_by",  # the columns whose values the strata's labels begin with
        "notation",  # the separator of the frame's file, and its decimal mark if that was given
        "match_case",  # whether labels that differ in letter case alone are different
    ),
    # The problem is as `Problem.stored` gives it. The labels are absent or null, or else the cells
    # of the candidates' "variables" and of their further "columns", each by name.
    "optimize": ("mark", "seed", "problem", "labels"),
    # The arms are all that it has had, in order. A bound is null, a number, or numbers by arm.
    "split": ("mark", "seed", "arms", "retired", "lower", "upper", "visitors", "maximize"),
}


def read_setup(db: sqlite3.Connection) -> dict[str, Any]:
    return {name: json.loads(text) for name, text in db.execute("SELECT name, json FROM setup")}


def write_setup(db: sqlite3.Connection, setup: dict[str, Any]) -> None:
    rows = [
        (name, json.dumps(x, default=lambda array: array.tolist())) for name, x in setup.items()
    ]
    db.executemany("REPLACE INTO setup VALUES (?, ?)", rows)
