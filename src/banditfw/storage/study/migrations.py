"""Bring a study from each older version to the next, within the caller's transaction."""

import sqlite3

from banditfw.storage.study.schema import read_setup, write_setup

_RULE_NAMES = {
    "per_cost": "inverse root costs",
    "capacity": "capacities",
    "credit": "weights issued",
    "moments.n": "values by stratum",
    "moments.average": "running means",
    "moments.squares": "sums of squares",
    "moments.sd": "standard deviations",
    "stream.counter": "generator",
}


def migrate(db: sqlite3.Connection, version: int) -> None:
    for step in (_from_version_1, _from_version_2, _from_version_3)[version - 1 :]:
        step(db)
        version += 1
        db.execute(f"PRAGMA user_version = {version}")


def _from_version_1(db: sqlite3.Connection) -> None:
    for table in ("tickets", "entries"):
        db.execute(f"ALTER TABLE {table} ADD COLUMN details TEXT")
    setup = read_setup(db)
    if setup["kind"] == "sample":
        db.executemany("UPDATE rule SET name = ?2 WHERE name = ?1", _RULE_NAMES.items())
        return
    bounds = zip(setup["names"], setup["lower"], setup["upper"], strict=True)
    added = {
        "variables": [{"name": n, "lower": a, "upper": b, "step": None} for n, a, b in bounds],
        "candidates": None,
        "constraints": [],
        "limits": [],
        "outcomes": [],
        "drifting": False,
        "method": "auto",
        "opening": "local",
    }
    db.execute("DELETE FROM setup WHERE name IN ('names', 'lower', 'upper')")
    write_setup(db, added)
    for statement in (
        "ALTER TABLE points RENAME TO batches",
        """CREATE TABLE points (place INTEGER PRIMARY KEY, json TEXT, batch INTEGER,
            position INTEGER, size INTEGER, constraints TEXT NOT NULL DEFAULT '[]')""",
        """INSERT INTO points (place, json, batch, position, size)
            SELECT place, json, batch, place - min(place) OVER same, count(*) OVER same
            FROM batches WINDOW same AS (PARTITION BY batch)""",
        "DROP TABLE batches",
    ):
        db.execute(statement)


def _from_version_2(db: sqlite3.Connection) -> None:
    """Of a frame's columns, only ids and strata were kept."""
    setup = read_setup(db)
    if setup["kind"] != "sample":
        return
    for column in ("cells", "predictors"):
        db.execute(f"ALTER TABLE frame ADD COLUMN {column} TEXT NOT NULL DEFAULT '[]'")
    if grouped := setup["cuts"] is None:
        label = "SELECT json_array(label) FROM strata WHERE strata.stratum = frame.stratum"
        db.execute(f"UPDATE frame SET cells = ({label})")
    db.execute("DELETE FROM setup WHERE name = 'strata_column'")
    added = {"columns": [setup["strata_column"]] * grouped, "outcomes": ["value"]}
    write_setup(db, added | dict.fromkeys(("bounds", "plan", "audit", "book_column")))


def _from_version_3(db: sqlite3.Connection) -> None:
    """Tickets that were asked within one second count as one wave."""
    db.execute("ALTER TABLE tickets ADD COLUMN wave INTEGER")
    times = db.execute("SELECT min(ticket), max(ticket) FROM tickets GROUP BY asked ORDER BY 1")
    waves = [(wave, *ends) for wave, ends in enumerate(times, 1)]
    db.executemany("UPDATE tickets SET wave = ? WHERE ticket BETWEEN ? AND ?", waves)
    write_setup(
        db, {"types": []} if read_setup(db)["kind"] == "sample" else {"tol": None, "wary": False}
    )
