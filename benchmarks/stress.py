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


class Sample:
    def __init__(self, path):
        frame = pd.DataFrame({"id": range(UNITS), "group": np.arange(UNITS) % 7})
        self.study = bfw.Study.sample(path, frame, id="id", strata="group", seed=0)

    def filled(self):
        sheet = self.study.ask(WAVE)
        return sheet.assign(value=sheet["id"] % 97)

    def check(self, db, told):
        waves = db.execute("SELECT count(*), count(DISTINCT status) FROM tickets GROUP BY wave")
        assert set(waves) == {(WAVE, 1)}
        assert (told["value"] == told["id"] % 97).all()
        rest = [*self.study.pending()["id"], *self.study.ask(UNITS)["id"]]
        assert sorted([*told["id"], *rest]) == list(range(UNITS))


class Split:
    def __init__(self, path):
        self.study = bfw.Study.split(path, ["a", "b", "c"], lower=1 / 3, seed=0)

    def filled(self):
        sheet = self.study.ask()
        return sheet.assign(visitors=1000, conversions=sheet["ticket"] % 97)

    def check(self, db, told):
        assert (told["conversions"] == told["ticket"] % 97).all()
        tickets = [*told["ticket"], *self.study.pending()["ticket"]]
        assert sorted(tickets) == [*np.repeat(range(1, max(tickets) + 1), 3)]
        assert self.study.report()["visitors"] == 1000 * len(told)


def wave(job, receipts):
    job.study.tell(sheet := job.filled())
    os.write(receipts, "".join(f"{x}\n" for x in sheet["ticket"].unique()).encode())


def start_writer(job, receipts):
    if not (child := os.fork()):
        try:
            while True:
                wave(job, receipts)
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


def check(job, path, acknowledged):
    told = job.study.history()
    assert set(acknowledged) <= set(told["ticket"])
    assert len(job.study.history(entries=True)) == told["ticket"].nunique()
    with contextlib.closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        job.check(db, told)
    return told["ticket"].nunique()


def survive(kind, n_writers=WRITERS, n_kills=KILLS):
    """Return the kills that left a journal, and the results that were acknowledged and stored."""
    rng, n_journals = np.random.default_rng(0), 0
    # The warnings are of waiting, and of forks.
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        path, log = Path(folder, "study"), Path(folder, "receipts")
        job, receipts = kind(path), os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        for _ in range(20):  # so that the writers start with everything loaded
            wave(job, receipts)
        writers = {start_writer(job, receipts) for _ in range(n_writers)}
        try:
            while n_kills:
                time.sleep(rng.exponential(0.02))
                if (victim := lock_holder(path)) in writers:
                    n_journals += Path(f"{path}-journal").exists()
                    writers.remove(victim)
                    kill(victim)
                    writers.add(start_writer(job, receipts))
                    n_kills -= 1
        finally:
            for writer in writers:
                kill(writer)
            os.close(receipts)
        acknowledged = [int(line) for line in log.read_text().split()]
        return n_journals, len(acknowledged), check(job, path, acknowledged)


def main():
    table("Study", "Kills with a journal", "Results acknowledged", "Stored", "Time")
    for kind in (Sample, Split):
        began = time.perf_counter()
        row(kind.__name__, *survive(kind), duration(time.perf_counter() - began))
