"""64 writers share a study through 2,000 kills. Nothing that was acknowledged may be lost."""

import contextlib
import os
import signal
import sqlite3
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import banditfw as bfw
from benchmarks.measure import duration, row, table

WRITERS, KILLS, WAVE, UNITS = 64, 2000, 5, 200_000


def wave(study, receipts):
    sheet = study.ask(WAVE)
    study.tell(sheet.assign(value=sheet["id"] % 97))
    os.write(receipts, f"{sheet['ticket'][0]}\n".encode())


def start_writer(study, receipts):
    if not (child := os.fork()):
        try:
            while True:
                wave(study, receipts)
        finally:
            os._exit(1)  # only an error leads here
    return child


def lock_holder(path):
    """Return the process that is writing, from Linux's table of file locks."""
    inode = f":{path.stat().st_ino} "
    locks = [line.split() for line in Path("/proc/locks").read_text().splitlines() if inode in line]
    return next((int(lock[-4]) for lock in locks if "WRITE" in lock and "->" not in lock), None)


def kill(child):
    os.kill(child, signal.SIGKILL)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL


def check(path, acknowledged):
    with contextlib.closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        waves = db.execute("SELECT count(*), count(DISTINCT status) FROM tickets GROUP BY wave")
        assert set(waves) == {(WAVE, 1)}
    study = bfw.Study.open(path)
    told, pending = study.history(), study.pending()
    assert {first + k for first in acknowledged for k in range(WAVE)} <= set(told["ticket"])
    assert (told["value"] == told["id"] % 97).all()
    assert len(study.history(entries=True)) == len(told)
    assert sorted([*told["id"], *pending["id"], *study.ask(UNITS)["id"]]) == list(range(UNITS))
    return len(told)


def main():
    warnings.simplefilter("ignore")  # of waiting, and of forks
    rng, began, n_journals = np.random.default_rng(0), time.perf_counter(), 0
    with tempfile.TemporaryDirectory() as folder:
        path, log = Path(folder, "study"), Path(folder, "receipts")
        frame = pd.DataFrame({"id": range(UNITS), "group": np.arange(UNITS) % 7})
        study = bfw.Study.sample(path, frame, id="id", strata="group", seed=0)
        receipts = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        for _ in range(20):  # so that the writers start with everything loaded
            wave(study, receipts)
        writers, n_kills = {start_writer(study, receipts) for _ in range(WRITERS)}, 0
        try:
            while n_kills < KILLS:
                time.sleep(rng.exponential(0.02))
                if (victim := lock_holder(path)) in writers:
                    n_journals += Path(f"{path}-journal").exists()
                    writers.remove(victim)
                    kill(victim)
                    writers.add(start_writer(study, receipts))
                    n_kills += 1
        finally:
            for writer in writers:
                kill(writer)
        acknowledged = [int(line) for line in log.read_text().split()]
        n_told = check(path, acknowledged)
    table(
        "Writers",
        "Killed with the write lock",
        "With a journal",
        "Results acknowledged",
        "Stored",
        "Time",
    )
    row(
        WRITERS,
        n_kills,
        n_journals,
        WAVE * len(acknowledged),
        n_told,
        duration(time.perf_counter() - began),
    )
