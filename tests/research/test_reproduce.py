"""`compare`, the plots and `reproduce`."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import banditfw as bfw
from banditfw.research.reproduce.experiment import are_tied
from banditfw.research.reproduce.run import EXPERIMENTS

LOSSES = bfw.LinearLosses(np.random.default_rng(0).normal(0.1, 1, (3000, 60)))  # over 1 MB
LEARNERS = {
    "default": lambda seed: bfw.AdaptiveFrankWolfe(bfw.LpBall(60), seed=seed),
    "larger": lambda seed: bfw.AdaptiveFrankWolfe(bfw.LpBall(60, radius=2), seed=seed),
}


@pytest.fixture
def race():
    """Made for each test, because a wider scope would be set up before the seeds are shifted."""
    return bfw.compare(LEARNERS, LOSSES, seeds=[4, 7], workers=1)


def are_alike(one, other):
    return one.drop(columns="seconds").equals(other.drop(columns="seconds"))


def test_a_race_counts_seconds_and_oracle_calls_and_plots_against_them():
    asked = []

    def oracle(direction):
        asked.append(direction)
        return -direction / np.linalg.norm(direction)

    ball = bfw.OracleSet(oracle, 60, center=np.zeros(60), inner_radius=1, outer_radius=1)
    losses = bfw.LinearLosses(np.random.default_rng(0).normal(1, 1, (40, 60)))
    learners = {
        "default": lambda seed: bfw.AdaptiveFrankWolfe(ball, feedback=bfw.Gradient()),
        "blocks": lambda seed: bfw.PerturbedLeader(ball, horizon=40, lipschitz=1, seed=seed),
    }
    race = bfw.compare(learners, losses, seeds=3, workers=1)
    for name, build in learners.items():
        learner, rows = build(0), race[(race["learner"] == name) & (race["seed"] == 0)]
        asked.clear()
        bfw.simulate(learner, losses)
        assert rows["oracle_calls"].iloc[-1] == len(asked) > 0
        assert (np.diff(rows["seconds"], prepend=0) > 0).all()
    line = bfw.plot_comparison(race, x="seconds", y="loss").lines[0]
    medians = race[race["learner"] == "default"].groupby("round")[["seconds", "loss"]].median()
    assert np.allclose(line.get_xydata(), medians)


def test_a_difference_within_the_seeds_spread_is_a_tie():
    assert are_tied([1, 2, 3], [2, 3, 4])
    assert not are_tied([1, 2, 3], [5])


def test_each_run_is_that_of_simulate(race):
    for (name, seed), rows in race.groupby(["learner", "seed"]):
        trace = bfw.simulate(LEARNERS[name](seed), LOSSES)
        assert np.allclose(rows["regret"], trace.regret_curve[rows["round"] - 1])
        assert rows["round"].iloc[-1] == 3000


@pytest.mark.fixed_seeds
def test_processes_give_identical_numbers(race):
    assert are_alike(bfw.compare(LEARNERS, LOSSES, seeds=[4, 7], workers=2), race)


@pytest.mark.fixed_seeds
def test_a_dask_cluster_gives_identical_numbers(race, cli):
    from distributed import LocalCluster

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster:
        address = cluster.scheduler_address
        assert are_alike(bfw.compare(LEARNERS, LOSSES, seeds=[4, 7], scheduler=address), race)
        command = "compare --problem linear --horizon 50 --learner adaptive --scheduler"
        assert cli(*command.split(), address)[0] == 0


@pytest.mark.parametrize(
    ("fail", "workers"),
    [(lambda: 1 / 0, 1), pytest.param(lambda: os._exit(1), 2, marks=pytest.mark.fixed_seeds)],
)
def test_a_run_that_fails_is_named_and_the_rest_are_kept(race, fail, workers):
    default = LEARNERS["default"]
    learners = {"default": default, "shaky": lambda seed: fail() if seed == 7 else default(seed)}
    with pytest.warns(UserWarning, match="shaky, seed 7 failed"):
        partial = bfw.compare(learners, LOSSES, seeds=[4, 7], workers=workers)
    assert are_alike(partial[:400], race[:400])
    assert set(partial[400:]["seed"]) == {4}
    assert [failure["learner"] for failure in partial.attrs["failures"]] == ["shaky"]


def test_oracles_with_the_same_ranges_keep_their_own_best_point():
    def on(p):
        ball = bfw.OracleSet(bfw.LpBall(3, p=p).lmo, 3, center=[0, 0, 0], inner_radius=0.5)
        return lambda seed: bfw.AdaptiveFrankWolfe(ball, seed=seed)

    losses, learners = bfw.LinearLosses(np.ones((50, 3))), {("p", p): on(p) for p in (1, np.inf)}
    last = bfw.compare(learners, losses, seeds=1, workers=1).query("round == 50")
    assert np.allclose(last["loss"] - last["regret"], [-50, -150])


def test_a_race_without_a_result_raises():
    with pytest.raises(ValueError, match=r"small, seed 0: .*shape"):
        bfw.compare({"small": lambda s: bfw.AdaptiveFrankWolfe(bfw.LpBall(2))}, LOSSES, seeds=1)


def test_plots_draw_on_the_given_axes(race):
    traces = [bfw.simulate(LEARNERS["default"](seed), LOSSES) for seed in range(3)]
    result = bfw.minimize(lambda x: np.nan if x[0] < 0.2 else x[0], bfw.Simplex(2), budget=40)
    allocators = (bfw.UCBFrankWolfe(bfw.objectives.Linear(2)) for _ in range(3))
    draws = [bfw.simulate_allocation(one, [[0, 1], [0, 2]], horizon=50) for one in allocators]
    drawn = {}
    for plot, what in [
        (bfw.plot_trace, traces),
        (bfw.plot_comparison, race.replace("larger", r"_$\oops$")),
        (bfw.plot_optimization, result),
        (bfw.plot_allocation, draws),
    ]:
        ax = Figure().subplots()
        assert plot(what, ax) is ax
        assert all((ax.get_xlabel(), ax.get_ylabel()))
        ax.figure.savefig("plot.png")
        drawn[plot] = ax
    median = np.median([trace.regret for trace in traces])
    assert drawn[bfw.plot_trace].lines[0].get_ydata()[-1] == pytest.approx(median)
    assert len(drawn[bfw.plot_comparison].collections) == 2  # the bands


def test_reproduce_writes_everything_and_agrees_with_independent_figures(cli, refused):
    assert "choose from" in refused("reproduce", "figure2")
    assert cli("reproduce", "--quick", "--workers", 1)[0] == 0
    written = {f"{name}.{kind}" for name in EXPERIMENTS for kind in ("png", "csv")}
    assert {path.name for path in Path("results").iterdir()} == written | {"summary.md"}
    table = pd.read_csv("results/figure1-regret.csv").query("panel == 'nuclear ball'")
    found = table[table["round"] == 1000].groupby("learner")["regret a round"].median()
    expected = {"never move": 162, "Algorithm 1": 161, "PFBCO": 162, "Algorithm 3": 129}
    expected |= {"OSPF": 129, "default, two points": 90, "OFW": 25, "default, gradients": 9}
    assert found.to_dict() == pytest.approx(expected, rel=0.25)
    lines = Path("results/summary.md").read_text().splitlines()
    assert "not reproduced" in next(line for line in lines if "Algorithm 1 overlaps OFW" in line)
    assert [line.endswith("| reproduced |") for line in lines if "| Theorem" in line] == [True] * 6
