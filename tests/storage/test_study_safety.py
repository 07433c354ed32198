"""Crashes, crowds, full disks and damaged files."""

import contextlib
import os
import shutil
import signal
import sqlite3
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
from studying import Desk, write

from banditfw.cli.app import run
from benchmarks import stress

resource = pytest.importorskip("resource", reason="Windows has no forks and no such limits")
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork")


@pytest.fixture
def desk(cli):
    desk = Desk(cli).sample()
    desk.tell(desk.filled(10))  # so that all is imported and compiled before a fork
    return desk


def fork(work):
    if child := os.fork():
        return child
    status = 70
    try:
        status = work() or 0
    finally:
        os._exit(status)


def status_of(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def query(sql):
    with contextlib.closing(sqlite3.connect("study")) as db:
        return db.execute(sql).fetchall()


def test_a_kill_at_any_moment_loses_nothing(desk):
    rng, journal, kills, inside = np.random.default_rng(0), Path("study-journal"), 0, 0
    write("wave.csv", desk.filled(150))
    shutil.copy("study", "before")
    commands = [["tell", "study", "wave.csv"], ["ask", "study", "-n", "150"]]
    states, seconds = [], []
    for command in commands:
        began = time.perf_counter()
        assert status_of(fork(lambda command=command: run(command))) == 0
        seconds.append(time.perf_counter() - began)
        states.append(state())
        shutil.copy("before", "study")
    untouched = state()

    while kills < 100 or inside < 30:
        assert kills < 1000
        which = kills % 2
        child = fork(lambda which=which: run(commands[which]))
        if kills % 4 < 2:
            time.sleep(rng.uniform(0, 1.2) * seconds[which])
        else:  # aim at the transaction, which has a journal
            deadline = time.perf_counter() + 3 * seconds[which]
            while not journal.exists() and time.perf_counter() < deadline:
                time.sleep(1e-4)
            time.sleep(rng.exponential(2e-3))
        os.kill(child, signal.SIGKILL)
        acknowledged = status_of(child) == 0
        kills, inside = kills + 1, inside + journal.exists()
        desk("pending")
        assert query("PRAGMA integrity_check") == [("ok",)]
        assert state() in ([states[which]] if acknowledged else [states[which], untouched])
        journal.unlink(missing_ok=True)
        shutil.copy("before", "study")


@pytest.mark.skipif(not Path("/proc/locks").exists(), reason="it reads Linux's table of locks")
def test_a_split_test_survives_the_stress_suites_kills():
    _, acknowledged, stored = stress.survive(stress.Split, n_writers=3, n_kills=40)
    assert stored >= acknowledged > 20


def state():
    tables = ("ticket, status, value, place FROM tickets", "ticket, typed FROM entries")
    return [query(f"SELECT {what}") for what in (*tables, "* FROM urn", "* FROM rule")]


def test_eight_processes_share_a_study(desk):
    def work(name):
        for _ in range(5):
            assert run(["ask", "study", "-n", "7", "--out", name]) == 0
            Path(name).write_text(Path(name).read_text().replace(",,", f",{name[0]},"))
            assert run(["tell", "study", name]) == 0

    children = [fork(lambda k=k: work(f"{k}.csv")) for k in range(8)]
    assert [status_of(child) for child in children] == [0] * 8
    results = desk.rows("export")[11:]
    assert len({row[0] for row in results}) == len({row[1] for row in results}) == 280
    assert np.bincount([int(float(row[4])) for row in results]).tolist() == [35] * 8


def complaint_under(limit, *command):
    """Run a command in a process that is limited first, and return what it complains of."""
    reading, writing = os.pipe()

    def work():
        limit()
        with os.fdopen(writing, "w") as pipe, contextlib.redirect_stderr(pipe):
            return run(list(command))

    assert status_of(fork(work)) == 1
    os.close(writing)
    with os.fdopen(reading) as pipe:
        return pipe.read()


def test_a_full_disk_changes_nothing(desk):
    write("wave.csv", desk.filled(900))
    before, size = state(), Path("study").stat().st_size

    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    assert "disk full" in complaint_under(fill, "tell", "study", "wave.csv")
    assert "disk full" in complaint_under(fill, "ask", "study", "-n", "900", "--out", "next.csv")
    assert state() == before
    assert not Path("next.csv").exists()


def test_a_read_only_study_can_be_read_but_not_changed(desk):
    with tempfile.TemporaryDirectory() as folder:
        study = shutil.copy("study", folder)
        Path(folder).chmod(0o777), Path(study).chmod(0o444)

        def lose_privileges():
            if os.geteuid() == 0:  # root may write to any file
                os.seteuid(65534)
            assert run(["pending", study]) == 0

        assert "read-only" in complaint_under(lose_privileges, "ask", study)


def test_a_file_that_is_no_sound_study_is_named(desk, refused):
    whole = Path("study").read_bytes()
    for size in (len(whole) // 2, len(whole) - 1):
        Path("cut").write_bytes(whole[:size])
        assert "cut is cut off" in refused("report", "cut")
    assert "frame.csv is not a banditfw study" in refused("ask", "frame.csv")
    assert "no study absent" in refused("ask", "absent")
    query("PRAGMA user_version = 99")
    assert "format version 99" in refused("report", "study")
