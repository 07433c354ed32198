import pickle
import subprocess
import sys

import numpy as np
import optuna
import pytest
from optuna.distributions import FloatDistribution
from optuna.trial import TrialState
from river import bandit

import banditfw as bfw
from banditfw.integration import OptunaSampler, RiverPolicy

optuna.logging.set_verbosity(optuna.logging.ERROR)
MIX = ["a + b + c == 1"]

if tuple(map(int, optuna.__version__.split(".")[:2])) >= (4, 8):  # from which its checks are public
    from optuna.testing import pytest_samplers as own

    class TestOptunasOwnChecks(
        own.BasicSamplerTestCase, own.RelativeSamplerTestCase, own.MultiObjectiveSamplerTestCase
    ):
        @pytest.fixture
        def sampler(self):
            return OptunaSampler


def mix(trial):
    shares = np.array([trial.suggest_float(name, 0, 1) for name in "abc"])
    assert shares.sum() == pytest.approx(1, abs=1e-9)
    return np.sum((shares - [0.6, 0.3, 0.1]) ** 2)


@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
def test_every_kind_of_parameter_is_learnt(direction, sign):
    def objective(trial):
        rate, depth = (
            trial.suggest_float("value", 1e-6, 1, log=True),
            trial.suggest_int("n", 1, 99, log=True),
        )
        step, kind = (
            trial.suggest_float("s", 0, 2, step=0.25),
            trial.suggest_categorical("k", [None, "b", 3]),
        )
        return sign * (
            (np.log10(rate) + 4) ** 2 / 4
            + np.log(depth / 7) ** 2
            + (step - 1.5) ** 2
            + (kind is not None)
        )

    study = optuna.create_study(direction=direction, sampler=OptunaSampler(seed=0))
    study.optimize(objective, n_trials=35)
    assert sign * study.best_value < 0.05
    assert study.sampler.recommend(study)["k"] is None


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_a_mix_is_feasible_from_the_first_trial_on(n_jobs):
    study = optuna.create_study(sampler=OptunaSampler(constraints=MIX, seed=0))
    study.optimize(mix, n_trials=24, n_jobs=n_jobs)
    assert study.best_value < 1e-3
    assert len({tuple(trial.params.values()) for trial in study.trials}) >= 20


@pytest.mark.parametrize("declared", [False, True])
def test_unlike_ranges_never_reach_the_objective_infeasible(declared):
    ends = {"water": (40, 80), "oil": (0, 40), "soap A": (0, 6), "soap B": (0, 6)}
    rules = [
        "water + oil + `soap A` + `soap B` == 100",
        "nonzero(`soap A`, `soap B`) <= 1",
        "mixer != rotor",
    ]
    ranges = {name: FloatDistribution(*x, step=0.5) for name, x in ends.items()}

    def objective(trial):
        x = [trial.suggest_float(name, *ends[name], step=0.5) for name in ends]
        assert trial.suggest_categorical("mixer", ["rotor", "paddle", "whisk"]) != "rotor"
        assert (sum(x), x[2] * x[3]) == (100, 0)
        return x[1]

    study = optuna.create_study(
        sampler=OptunaSampler(constraints=rules, search_space=ranges if declared else None)
    )
    study.optimize(objective, n_trials=12)
    assert len(study.get_trials(states=[TrialState.PRUNED])) <= (0 if declared else 2)


def test_a_resumed_study_goes_on_as_if_unbroken():
    def run(name, *counts):
        for n in counts:
            sampler = pickle.loads(pickle.dumps(OptunaSampler(constraints=MIX, seed=1)))
            study = optuna.create_study(
                study_name=name, storage="sqlite:///o.db", sampler=sampler, load_if_exists=True
            )
            study.optimize(mix, n_trials=n)
        return [trial.params for trial in study.trials]

    assert run("whole", 16) == run("broken", 9, 7)


@pytest.mark.parametrize("error", [optuna.TrialPruned, ZeroDivisionError])
def test_failed_and_pruned_places_are_avoided(error):
    def objective(trial):
        if (x := trial.suggest_float("x", 0, 1)) > 0.6:
            raise error
        return trial.suggest_float("later", 0, 1) / 100 - x

    study = optuna.create_study(sampler=OptunaSampler(seed=0))
    study.optimize(objective, n_trials=30, catch=ZeroDivisionError)
    assert study.best_value < -0.55
    # A few late trials still explore, and how many is chance. Most keep to the edge of failure.
    late = [trial.params["x"] for trial in study.trials[14:]]
    assert np.median(late) == pytest.approx(0.6, abs=0.1)


def test_an_enqueued_share_leaves_the_rest_to_the_others():
    study = optuna.create_study(sampler=OptunaSampler(constraints=MIX))
    for _ in range(2):
        study.enqueue_trial({"b": 0.9})
        study.optimize(mix, n_trials=1)
    assert [trial.params["b"] for trial in study.trials] == [0.9, 0.9]


def test_a_recommendation_has_its_conditional_parameters():
    def objective(trial):
        return (
            trial.suggest_float("C", 0, 1)
            if trial.suggest_categorical("k", ["svm", "rf"]) == "svm"
            else 5
        )

    study = optuna.create_study(sampler=OptunaSampler(seed=0))
    study.optimize(objective, n_trials=12)
    assert study.sampler.recommend(study) == study.best_params


def test_a_misspelt_name_is_not_passed_over():
    study = optuna.create_study(sampler=OptunaSampler(constraints=["oil + waxx == 1"]))
    with pytest.raises(ValueError, match="did you mean 'wax'"):
        study.optimize(lambda t: t.suggest_float("oil", 0, 1) + t.suggest_float("wax", 0, 1), 2)


def test_the_policy_pulls_as_rivers_ucb_does_in_its_own_evaluation():
    import gymnasium

    policies = [RiverPolicy(), bandit.UCB(delta=1, seed=0), bandit.RandomPolicy(seed=0)]
    env, totals = (
        gymnasium.make("river_bandits/KArmedTestbed-v0", max_episode_steps=400),
        np.zeros(3),
    )
    for step in bandit.evaluate(policies, env, n_episodes=3, seed=0):
        totals[step["policy_idx"]] += step["reward"]
    assert totals[0] - totals[2] == pytest.approx(totals[1] - totals[2], rel=0.15)


@pytest.mark.parametrize("objective", [None, bfw.objectives.CobbDouglas(3)])
def test_the_policy_is_the_allocator(objective):
    policy = RiverPolicy(objective, noise_scale=0.3).clone()
    twin, rng = (
        bfw.UCBFrankWolfe(objective or bfw.objectives.Linear(3), noise_scale=0.3),
        np.random.default_rng(0),
    )
    for _ in range(200):
        draw = twin.ask()
        assert policy.pull("xyz") == "xyz"[draw.arm]
        reward = rng.normal([0.5, 0.3, 0.2][draw.arm], 0.3)
        policy.update("xyz"[draw.arm], reward)
        twin.tell(draw, reward if objective else -reward)
    assert policy.pull("yz") in "yz"


@pytest.mark.parametrize(("extra", "name"), [("optuna", "OptunaSampler"), ("river", "RiverPolicy")])
def test_a_missing_extra_names_its_install_command(extra, name):
    code = f"import sys; sys.modules['{extra}'] = None; from banditfw.integration import {name}"
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert ran.stderr.splitlines()[-1].endswith(f"pip install 'banditfw[{extra}]'")
