"""Bring a study from each older version to the next, within the caller's transaction.

A step maps one stored form to another. It reads nothing of today's classes or tables, so it never
has to change.
"""

import hashlib
import json
import math
import re
import sqlite3
from typing import Any

import numpy as np

from banditfw.storage.checkpoint.migrations import UNAMENDED_PLAN, roles_of, whole_if_counted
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
    steps = (
        _from_version_1,
        _from_version_2,
        _from_version_3,
        _from_version_4,
        _from_version_5,
        _from_version_6,
        _from_version_7,
        _from_version_8,
        lambda db: None,  # version 10 only adds: split tests, descriptors and labels
    )
    for step in steps[version - 1 :]:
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
    added = {"columns": [setup["strata_column"]] if grouped else [], "outcomes": ["value"]}
    write_setup(db, added | dict.fromkeys(("bounds", "plan", "audit", "book_column")))


def _from_version_3(db: sqlite3.Connection) -> None:
    """Tickets that were asked within one second count as one wave."""
    db.execute("ALTER TABLE tickets ADD COLUMN wave INTEGER")
    times = db.execute("SELECT min(ticket), max(ticket) FROM tickets GROUP BY asked ORDER BY 1")
    waves = [(wave, *ends) for wave, ends in enumerate(times, 1)]
    db.executemany("UPDATE tickets SET wave = ? WHERE ticket BETWEEN ? AND ?", waves)
    write_setup(db, {"types": []} if read_setup(db)["kind"] == "sample" else {"tol": None})


def _from_version_4(db: sqlite3.Connection) -> None:
    """A search's set-up becomes one problem, and its tickets and points one record each."""
    db.execute(
        """CREATE TABLE revisions (revision INTEGER PRIMARY KEY, problem TEXT NOT NULL,
        next_ticket INTEGER NOT NULL, changes TEXT NOT NULL, last_entry INTEGER NOT NULL,
        entered TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP)"""
    )
    setup = read_setup(db)
    if setup["kind"] == "sample":
        return
    query = """SELECT ticket, status, asked, value, details, wave, json, constraints, batch,
        position, size FROM tickets JOIN points USING (place)"""
    rows = [(*row[:3], _record(setup["variables"], *row[3:])) for row in db.execute(query)]
    for statement in (
        "DROP TABLE tickets",
        "DROP TABLE points",
        "DELETE FROM setup WHERE name NOT IN ('kind', 'seed')",
        """CREATE TABLE tickets (ticket INTEGER PRIMARY KEY, status TEXT NOT NULL,
            record TEXT NOT NULL, asked TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP)""",
        "CREATE INDEX open_tickets ON tickets (ticket) WHERE status = 'pending'",
    ):
        db.execute(statement)
    db.executemany("INSERT INTO tickets (ticket, status, asked, record) VALUES (?, ?, ?, ?)", rows)
    write_setup(db, {"problem": _problem(setup)})


def _from_version_5(db: sqlite3.Connection) -> None:
    """A search gains a context, and each of its records a role."""
    setup = read_setup(db)
    if setup["kind"] == "sample":
        return
    write_setup(db, {"problem": setup["problem"] | {"context": []}})
    for number, problem in db.execute("SELECT revision, problem FROM revisions").fetchall():
        revised = json.dumps(json.loads(problem) | {"context": []})
        db.execute("UPDATE revisions SET problem = ? WHERE revision = ?", (revised, number))
    query = "SELECT ticket, record FROM tickets ORDER BY ticket"
    records = {ticket: json.loads(record) for ticket, record in db.execute(query)}
    roles = zip(records, roles_of([x["asked"] for x in records.values()]), strict=True)
    rows = [(json.dumps(records[ticket] | {"role": role}), ticket) for ticket, role in roles]
    db.executemany("UPDATE tickets SET record = ? WHERE ticket = ?", rows)


def _from_version_6(db: sqlite3.Connection) -> None:
    """A search gains goals and formulas."""
    setup = read_setup(db)
    if setup["kind"] != "sample":
        options = setup["problem"]["options"] | {"goals": [], "formulas": {}}
        write_setup(db, {"problem": setup["problem"] | {"options": options}})


def _from_version_7(db: sqlite3.Connection) -> None:
    """A sample gains its history of budgets, and an audit its whole ledger as numbers."""
    setup = read_setup(db)
    if setup["kind"] != "sample":
        return
    added: dict[str, Any] = dict.fromkeys(("tolerable", "expected"))
    added |= {"strata_by": ["size"] if setup["cuts"] else [], "notation": [",", None]}
    if setup["plan"]:
        revised = db.execute("SELECT problem FROM revisions WHERE last_entry > 0 ORDER BY revision")
        earlier = [json.loads(problem)["budget"] for (problem,) in revised]
        added["plan"] = setup["plan"] | UNAMENDED_PLAN | {"earlier budgets": earlier}
    if setup["audit"]:
        added["audit"] = setup["audit"] | {"extensions": 0}
        _store_books(db, setup["columns"].index(setup["book_column"]), setup["audit"])
    write_setup(db, added)


def _from_version_8(db: sqlite3.Connection) -> None:
    """A study gains its mark, and each entry its sheet.

    Readers migrate a copy each time, so the mark has to follow from what is stored.
    """
    setup = read_setup(db)
    began = db.execute("SELECT min(asked) FROM tickets").fetchone()
    digest = hashlib.sha256(json.dumps([setup, began], sort_keys=True).encode()).digest()
    added = {"mark": "study#" + "".join(chr(ord("a") + byte % 26) for byte in digest[:8])}
    write_setup(db, added | ({"match_case": True} if setup["kind"] == "sample" else {}))
    db.execute("ALTER TABLE entries ADD COLUMN sheet INTEGER")
    sheets = db.execute("SELECT min(entry) OVER (PARTITION BY source, entered), entry FROM entries")
    db.executemany("UPDATE entries SET sheet = ? WHERE entry = ?", sheets.fetchall())


def _store_books(db: sqlite3.Connection, column: int, audit: dict[str, Any]) -> None:
    """Store a ledger's amounts as numbers.

    Amounts were kept as typed. Their decimal mark is the one that gives the stored total.
    """
    query = f"SELECT json_extract(cells, '$[{column}]') FROM frame ORDER BY place"
    texts = [text for (text,) in db.execute(query)]
    total = audit["rest's book"] + math.fsum(audit["books"][: audit["whole"]])
    for mark in ".,":
        books = [_amount(text, mark) for text in texts]
        if math.isclose(math.fsum(x for x in books if x > 0), total, rel_tol=1e-12):
            rows = ((json.dumps([book]), place) for place, book in enumerate(books))
            db.executemany("UPDATE frame SET predictors = ? WHERE place = ?", rows)
            return


def _amount(text: str, mark: str) -> float:
    digits = re.sub(rf"[^\d{mark}eE+-]", "", re.sub("[(\u2212]", "-", text)).replace(",", ".")
    try:
        return float(digits)
    except ValueError:  # an accountant's dash, or the wrong mark
        return 0.0


def _problem(setup: dict[str, Any]) -> dict[str, Any]:
    kept = ["budget", "noise", "drifting", "max_step", "tol", "method", "maximize", "total"]
    options = {name: setup[name] for name in [*kept, "limits", "outcomes"]}
    names = [variable["name"] for variable in setup["variables"]]
    options["x0"] = setup["current"] and dict(zip(names, setup["current"], strict=True))
    if setup["opening"] == "model" and setup["budget"] > 200:
        options["method"] = "model"  # a default budget was larger, and did not call for local rules
    return {name: setup[name] for name in ("variables", "constraints", "candidates")} | {
        "options": options,
        "retired": {"variables": [], "held": {}},
        "entropy": int(np.random.Generator(np.random.PCG64(setup["seed"])).integers(2**62)),
    }


def _record(
    variables: list[Any], value: Any, details: Any, wave: Any, cells: Any, where: str, *slot: Any
) -> str:
    details = json.loads(details or "{}")
    names = [variable["name"] for variable in variables]
    made = details.get("made")
    record = {
        "asked": cells and dict(zip(names, json.loads(cells), strict=True)),
        "made": made and {x["name"]: whole_if_counted(x, made[x["name"]]) for x in variables},
        "outcomes": ({} if value is None else {"value": value}) | details.get("outcomes", {}),
        "batch": cells and wave,
        "date": None,
        "slot": None if slot[0] is None else slot,
        "where": json.loads(where),
    }
    return json.dumps(record)
