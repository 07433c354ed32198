"""The study's file. Each command is one transaction, so it happens whole or not at all."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from banditfw._core.files import newer_format, replacing
from banditfw._core.messages import warn
from banditfw.storage.study.migrations import migrate
from banditfw.storage.study.schema import SETUP, TABLES, VERSION, write_setup

APPLICATION_ID = int.from_bytes(b"bfwS")
_PATIENCE = 600  # seconds to wait for another command on the same study
_QUIET = 2  # the seconds of that wait which pass without a message
_ONE_WAIT = 0.25


@contextmanager
def creating(path: Path, setup: dict[str, Any]) -> Iterator[sqlite3.Connection]:
    """Yield a new study to fill. It appears under its name only when it is complete."""
    refuse_existing(path)
    kind = setup["kind"]
    with (
        _explained(path),
        replacing(path, new=True) as draft,
        closing(sqlite3.connect(draft)) as db,
    ):
        db.executescript(
            f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; {TABLES[kind]}"
            f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {VERSION};"
        )
        write_setup(db, {name: setup[name] for name in ("kind", *SETUP[kind])})
        yield db
        db.commit()


def refuse_existing(path: Path) -> None:
    # SQLite would play the journal of an earlier study back into the new one.
    for taken in (path, path.with_name(f"{path.name}-journal")):
        if taken.exists():
            raise ValueError(f"{taken} exists already, and a new study never overwrites a file")


@contextmanager
def transaction(path: Path, *, writing: bool, copy: bool = False) -> Iterator[sqlite3.Connection]:
    """Yield the study. A writer takes the lock at once, so commands run one after another.

    It also migrates an older file. A reader migrates a copy, and leaves the file as it is.
    A slow reader asks for a `copy` too, so that writers need not wait for it.
    """
    if not path.is_file():
        raise ValueError(f"there is no study {path}")
    with (
        _explained(path),
        closing(sqlite3.connect(path.resolve(), timeout=_ONE_WAIT, isolation_level=None)) as db,
    ):
        begin = "BEGIN IMMEDIATE" if writing else "BEGIN"
        _patiently(path, db, "PRAGMA synchronous = EXTRA", begin, "PRAGMA schema_version")
        version = _check_format(path, db)
        if not writing and (copy or version < VERSION):
            with closing(sqlite3.connect(":memory:", isolation_level=None)) as private:
                db.backup(private)
                db.execute("COMMIT")
                migrate(private, version)
                yield private
            return
        migrate(db, version)
        yield db
        _patiently(path, db, "COMMIT")  # closing without this rolls back


def _patiently(path: Path, db: sqlite3.Connection, *statements: str) -> None:
    """Wait for a lock in short turns, since SQLite's own waiting is silent and deaf to Ctrl-C."""
    began, said = time.monotonic(), False
    for statement in statements:
        while True:
            try:
                db.execute(statement).fetchall()
                break
            except sqlite3.OperationalError as error:
                waited = time.monotonic() - began
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or waited > _PATIENCE:
                    raise
            if waited > _QUIET and not said:
                said = True
                warn(f"waiting for another program that is using {path}; Ctrl-C gives up")


def _check_format(path: Path, db: sqlite3.Connection) -> int:
    """Return the version."""
    names = "application_id", "user_version", "page_count", "page_size"
    application, version, pages, page_size = (
        db.execute(f"PRAGMA {x}").fetchone()[0] for x in names
    )
    if application != APPLICATION_ID:
        raise ValueError(f"{path} is not a banditfw study")
    if version > VERSION:
        raise newer_format(path, version, VERSION)
    if path.stat().st_size < pages * page_size:
        raise ValueError(f"{path} is cut off: restore it from a copy")
    return version


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    causes = {
        sqlite3.SQLITE_NOTADB: "is not a banditfw study",
        sqlite3.SQLITE_CORRUPT: "is cut off or damaged: restore it from a copy",
        sqlite3.SQLITE_READONLY: "or its folder is read-only, so nothing was changed",
        sqlite3.SQLITE_CANTOPEN: "cannot be opened: check the permissions of it and its folder",
        sqlite3.SQLITE_FULL: "cannot grow because the disk is full, so nothing was changed",
        sqlite3.SQLITE_IOERR: "met a disk error, so nothing was changed: is the disk full?",
        sqlite3.SQLITE_BUSY: "is locked by another program, so nothing was changed",
    }
    try:
        yield
    except sqlite3.DatabaseError as error:
        cause = causes.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, f"is unusable: {error}")
        raise ValueError(f"{path} {cause}") from None
