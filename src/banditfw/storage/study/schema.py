"""Every table of a study. To change one, raise `VERSION` and add a migration."""

import json
import sqlite3
from typing import Any

VERSION = 4

_COMMON = """
CREATE TABLE setup (name TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE tickets (
    ticket INTEGER PRIMARY KEY,
    status TEXT NOT NULL DEFAULT 'pending',  -- or told, missing, failed or discarded
    value REAL,
    place INTEGER NOT NULL,  -- of its unit in `frame`, or of its point in `points`
    weight REAL,  -- of a draw, fixed when it was asked
    asked TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    details TEXT,  -- JSON: further "outcomes", and the setting as "made", each by name
    wave INTEGER  -- which `ask` it came from, from 1
);
CREATE INDEX open_tickets ON tickets (ticket) WHERE status = 'pending';
CREATE TABLE entries (  -- every result as it was typed; rows are only ever added
    entry INTEGER PRIMARY KEY,
    ticket INTEGER NOT NULL REFERENCES tickets,
    typed TEXT NOT NULL,
    status TEXT NOT NULL,
    value REAL,
    source TEXT NOT NULL,
    entered TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    details TEXT  -- the same, with the sheet's other cells as "notes"
);
"""

_SAMPLE = """
CREATE TABLE strata (stratum INTEGER PRIMARY KEY, label NOT NULL, size INTEGER NOT NULL);
CREATE TABLE frame (  -- grouped by stratum; unit is the row in the user's file, from 0
    place INTEGER PRIMARY KEY, unit INTEGER NOT NULL, id TEXT NOT NULL, stratum INTEGER NOT NULL,
    cells TEXT NOT NULL DEFAULT '[]',  -- JSON: its texts under the set-up's columns
    predictors TEXT NOT NULL DEFAULT '[]'  -- JSON: as numbers, with blanks filled in
);
-- The last two tables are the rule's working memory, under the names that checkpoints use.
CREATE TABLE urn (slot INTEGER PRIMARY KEY, place INTEGER NOT NULL);  -- where the two differ
CREATE TABLE rule (name TEXT PRIMARY KEY, json TEXT NOT NULL);
"""

_OPTIMIZE = """
CREATE TABLE points (
    place INTEGER PRIMARY KEY,
    json TEXT,  -- each variable's value as asked; NULL for a result that was never asked for
    batch INTEGER,  -- of the local rules, with the point's position in it and its size
    position INTEGER,
    size INTEGER,
    constraints TEXT NOT NULL DEFAULT '[]'  -- JSON: those of that round alone
);
"""

TABLES = {"sample": _COMMON + _SAMPLE, "optimize": _COMMON + _OPTIMIZE}

SETUP = {
    "sample": (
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
    ),
    "optimize": (
        "seed",
        "variables",  # each has a name, and either lower, upper and step, or options
        "current",
        "candidates",
        "total",
        "constraints",
        "limits",
        "outcomes",
        "maximize",
        "budget",
        "noise",
        "max_step",
        "tol",
        "drifting",
        "method",
        "opening",  # the rule that the method chose, which a later release must not choose anew
        "wary",  # whether the local rules look out for flat steps and penalties
    ),
}


def read_setup(db: sqlite3.Connection) -> dict[str, Any]:
    return {name: json.loads(text) for name, text in db.execute("SELECT name, json FROM setup")}


def write_setup(db: sqlite3.Connection, setup: dict[str, Any]) -> None:
    rows = [
        (name, json.dumps(x, default=lambda array: array.tolist())) for name, x in setup.items()
    ]
    db.executemany("INSERT INTO setup VALUES (?, ?)", rows)
