"""The process that the library runs in: its output, its settings and its limits."""

import re
import sqlite3
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import matplotlib
import pytest
from studying import Desk

import banditfw as bfw
from banditfw._core import checks
from banditfw.cli.app import app

NOISY_SOLVER = """
import os, banditfw.cli.app, banditfw.search.campaign as c
ask = c.Campaign.ask
c.Campaign.ask = lambda *given: os.write(1, b"HighsMipSolverData\\n") and ask(*given)
banditfw.cli.app.main()
"""


def test_what_a_solver_prints_from_c_stays_off_the_sheet(cli):
    Desk(cli).recipe()
    command = [sys.executable, "-c", NOISY_SOLVER, "ask", "study"]
    header, _ = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    assert header.startswith("ticket,water")


def test_sqlite_gets_its_options_by_keyword_as_python_3_15_demands(cli, monkeypatch):
    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", lambda path, **options: connect(path, **options))
    assert Desk(cli).sample().report()["told"] == 0


def test_reports_from_threads_neither_read_nor_change_global_settings(cli):
    desk = Desk(cli).sample()
    desk.tell(desk.filled(12))
    study = bfw.Study.open("study")
    study.write_report("plain.html")
    with matplotlib.rc_context({"text.usetex": True, "font.size": 40}):
        before = dict(matplotlib.rcParams), list(warnings.filters)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(study.write_report, [f"{k}.html" for k in range(4)]))
        assert (dict(matplotlib.rcParams), warnings.filters) == before
    assert {Path(f"{k}.html").read_text() for k in range(4)} == {Path("plain.html").read_text()}


@pytest.mark.parametrize("name", ["memory.max", "memory.limit_in_bytes"])
def test_a_containers_memory_limit_is_seen(monkeypatch, name):
    def read_text(path):
        if path.name != name:
            raise FileNotFoundError(path)
        return "500000000\n"

    with monkeypatch.context() as patch:
        patch.setattr(Path, "read_text", read_text)
        assert checks.available_bytes() <= 5e8


def test_the_makefile_finds_a_windows_environments_scripts():
    command = ["make", "--dry-run", "--always-make", "OS=Windows_NT", "demo", "test"]
    recipe = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True).stdout
    assert b".venv/Scripts/pytest" in recipe
    assert b"/bin/" not in recipe


def test_help_has_every_command_under_its_job_and_new_first(cli):
    listed = re.findall(r"^  ([a-z]+)  ", cli("--help")[1], re.MULTILINE)
    assert listed[0] == "new"
    assert set(listed[1:]) == {command.callback.__name__ for command in app.registered_commands}


def test_the_shell_calls_the_current_setting_as_its_file_does(cli, refused):
    Path("v.csv").write_text("name,lower,upper,current\na,0,9,5\nb,0,9,6\n")
    said = cli("new", "optimize", "s", "--variables", "v.csv", "--constraint", "a + b <= 9")[2]
    assert "the current setting lies outside" in said
    Path("v.csv").write_text("name,lower,upper\na,0,9\n")
    cli("new", "optimize", "t", "--variables", "v.csv")
    assert "the column current" in refused("ask", "t", "--confirm")
