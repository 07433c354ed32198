import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import banditfw as bfw

RELATIVES = np.exp(np.random.default_rng(0).normal(0, 0.02, (60, 3)))


@pytest.fixture(autouse=True)
def _files():
    prices = 50 * np.vstack([np.ones(3), RELATIVES.cumprod(axis=0)])
    pd.DataFrame(RELATIVES, columns=list("abc")).to_csv("relatives.csv", index=False)
    dates = pd.date_range("2024-01-01", periods=61)
    pd.DataFrame(prices, dates, list("abc"))[::-1].to_csv("[red]$prices$.csv", sep=";", decimal=",")


@pytest.mark.fixed_seeds
@pytest.mark.parametrize(
    ("arguments", "losses"),
    [
        (["relatives.csv"], bfw.PortfolioLosses(RELATIVES)),
        (["[red]$prices$.csv", "--prices"], bfw.PortfolioLosses(RELATIVES)),
        (["relatives.csv", "--costs"], bfw.LinearLosses(RELATIVES)),
        (["relatives.csv", "--targets", "--domain", "simplex"], bfw.QuadraticLosses(RELATIVES)),
    ],
)
def test_compare_reports_what_the_library_computes(cli, arguments, losses):
    status, out, _ = cli("compare", *arguments, "--seeds", 1, "--out", "here")
    trace = bfw.simulate(bfw.AdaptiveFrankWolfe(bfw.Simplex(3), seed=0), losses)
    assert status == 0
    assert arguments[0] in out
    assert f"{trace.regret:.6g}" in out
    written = pd.read_csv("here/regret.csv").query("learner == 'adaptive'")
    assert_allclose(written.regret, trace.regret_curve, atol=1e-8)
    assert Path("here/regret.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("problem", ["digits", "completion"])
def test_built_in_problems(cli, problem):
    arguments = "--horizon", 20, "--seeds", 2, "--learner", "blocked,Projected"
    assert cli("compare", "--problem", problem, *arguments)[0] == 0
    assert set(pd.read_csv("results/regret.csv").learner) == {"blocked", "projected"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "FILE or --problem"),
        (["nothing.csv"], "nothing.csv: No such file"),
        (["."], "Is a directory"),
        (["[red]$prices$.csv"], "--prices"),
        (["relatives.csv", "--prices", "--costs"], "exclude each other"),
        (["relatives.csv", "--learner", "best"], "no learner 'best'"),
        (["relatives.csv", "--learner", "algorithm2"], "strongly convex"),
        (["relatives.csv", "--feedback", "one-point"], "noisy feedback"),
        (["relatives.csv", "--seeds", "0"], "--seeds"),
        (["relatives.csv", "--sedes", "3"], "--sedes"),
        (["relatives.csv", "--out", "relatives.csv"], "File exists"),
        (["--problem", "hard"], "no problem 'hard'"),
    ],
)
def test_a_bad_file_or_flag_gives_one_line(refused, arguments, cause):
    assert cause in refused("compare", *arguments)
    assert not Path("results").exists()


def test_help_loads_no_numerical_library():
    command = [sys.executable, "-X", "importtime", "-m", "banditfw", "compare", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--prices" in done.stdout
    assert "numpy" not in done.stderr
