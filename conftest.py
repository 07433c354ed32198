"""Set-up for the tests and for the examples in docstrings."""

import importlib.util
import os
import sys
from pathlib import Path

import hypothesis
import matplotlib
import numpy as np
import pytest

import banditfw as bfw

matplotlib.use("Agg")
hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None
)
hypothesis.settings.load_profile("seeded")

if importlib.util.find_spec("torch") is None:
    collect_ignore = ["src/banditfw/integration/torch_optimizer.py"]

# Sets and spaces draw their landmarks from fixed seeds, and stored files rely on those.
_FIXED_SEEDS = ("banditfw.sets", "banditfw.search.space")


def pytest_addoption(parser):
    parser.addoption(
        "--shift-seeds",
        type=int,
        default=0,
        metavar="N",
        help="add N to every seed, to find the tests that pass only by luck",
    )


@pytest.fixture(autouse=True)
def _shifted_seeds(request, monkeypatch):
    shift, default_rng = request.config.getoption("--shift-seeds"), np.random.default_rng

    def shifted(seed=None):
        is_fixed = sys._getframe(1).f_globals["__name__"].startswith(_FIXED_SEEDS)
        if isinstance(seed, int | np.integer) and not is_fixed:
            return default_rng(int(seed) + shift)
        if isinstance(seed, list | tuple) and not is_fixed:
            return default_rng([*seed, shift])
        return default_rng(seed)

    if shift and not request.node.get_closest_marker("fixed_seeds"):
        monkeypatch.setattr(np.random, "default_rng", shifted)


@pytest.fixture(autouse=True)
def _names_and_folder(doctest_namespace, tmp_path, monkeypatch):
    doctest_namespace.update(np=np, bfw=bfw)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def data():
    if "BANDITFW_DATA" not in os.environ:
        pytest.skip("BANDITFW_DATA does not name the folder of published data")
    return Path(os.environ["BANDITFW_DATA"])


@pytest.fixture
def cli(capsys):
    """Run a command in this process; return its status, output and error output."""
    from banditfw.cli.app import run

    def call(*arguments):
        status = run([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return call


@pytest.fixture
def refused(cli):
    """Run a command that must fail, and return its one line of complaint."""

    def call(*arguments):
        status, _, complaint = cli(*arguments)
        assert status != 0
        (line,) = complaint.strip().splitlines()
        return line

    return call
