import itertools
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


def test_no_trial_on_the_front_beats_another_in_its_values():
    def objective(trial):
        a = trial.suggest_int("a", 1, 8)
        b, kind = trial.suggest_int("b", a, 8), trial.suggest_categorical("kind", ["x", "y", "z"])
        return a + (kind == "x"), -((b - 5) ** 2) - 8 / a

    sampler = OptunaSampler(seed=0)
    study = optuna.create_study(directions=["minimize", "maximize"], sampler=sampler)
    study.optimize(objective, n_trials=24)
    front = sampler.front(study)
    assert len(front) > 2
    for one, other in itertools.permutations(front, 2):
        assert one.values[0] < other.values[0] or one.values[1] > other.values[1]
    assert sampler.recommend(study) in [trial.params for trial in front]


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


def repeats(study):
    return len(study.trials) - len({str(sorted(x.params.items())) for x in study.trials})


def bowl(trial):
    return sum((trial.suggest_float(name, 0, 1) - 0.3) ** 2 for name in "abc")


def test_two_objectives_give_a_front_and_a_weighted_choice():
    def objective(trial):
        a, b = trial.suggest_float("a", 0, 1), trial.suggest_float("b", 0, 1)
        return a + 3 * (b - 0.3) ** 2, a**0.5 - 3 * (b - 0.3) ** 2

    sampler = OptunaSampler(seed=0)
    study = optuna.create_study(directions=["minimize", "maximize"], sampler=sampler)
    study.optimize(objective, n_trials=30)
    front = np.array([[x.params["a"], x.params["b"]] for x in sampler.front(study)])
    assert np.diff([0, *np.sort(front[:, 0]), 1]).max() < 0.25
    assert np.median(front[:, 1]) == pytest.approx(0.3, abs=0.05)
    low, even, high = (sampler.recommend(study, weights=x)["a"] for x in ([9, 1], None, [1, 9]))
    assert low < even < high


@pytest.mark.parametrize("floor", [-np.inf, 0], ids=["signed", "only the violation"])
def test_a_constraint_that_trials_set_is_learnt(floor):
    def objective(trial):
        dose = trial.suggest_float("dose", 0, 10)
        trial.set_constraint("effect", max(3 - dose, floor))
        return dose

    study = optuna.create_study(sampler=OptunaSampler(seed=0))
    study.optimize(objective, n_trials=30)
    assert 3 <= study.sampler.recommend(study)["dose"] < 3.2


@pytest.mark.parametrize("seed", range(3))
def test_under_noise_the_recommendation_is_still_a_trial(seed):
    rng, sampler = np.random.default_rng(seed), OptunaSampler(seed=seed)
    study = optuna.create_study(sampler=sampler)
    study.optimize(lambda trial: rng.normal(bowl(trial), 0.05), n_trials=14)
    assert sampler.recommend(study) in [x.params for x in study.trials]


@pytest.mark.parametrize("pruner", ["HyperbandPruner", "SuccessiveHalvingPruner", "MedianPruner"])
def test_pruned_trials_are_learnt_from_and_not_repeated(pruner):
    def objective(trial):
        loss = bowl(trial)
        for step in range(16):
            trial.report(-100 * loss - 50 / (step + 1), step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return -loss

    sampler, pruner = OptunaSampler(seed=0), getattr(optuna.pruners, pruner)()
    study = optuna.create_study(
        direction="maximize", sampler=sampler, pruner=pruner, study_name="s"
    )
    study.optimize(objective, n_trials=36)
    assert len(study.get_trials(states=[TrialState.PRUNED])) >= 5
    assert (repeats(study), study.best_value > -0.01) == (0, True)
    assert sampler.recommend(study) in [
        x.params for x in study.get_trials(states=[TrialState.COMPLETE])
    ]


def test_a_trial_that_another_process_is_planning_keeps_its_choice(monkeypatch):
    """Neither sees the other's plan, as when both read the storage at one moment."""
    study = optuna.create_study(sampler=OptunaSampler(seed=0))
    monkeypatch.setattr("banditfw.integration.optuna_sampler._note", lambda *note: None)
    for round in range(9):
        trials = [study.ask(), study.ask()]
        plans = [dict(trial.relative_params) for trial in trials]
        assert (plans[0] != plans[1]) == (round > 0)  # no parameter is known at first
        for trial in trials:
            study.tell(trial, bowl(trial))
    assert repeats(study) == 0


def model_choice(trial):
    if trial.suggest_categorical("kind", ["forest", "kernel"]) == "forest":
        return 0.2 + trial.suggest_float("depth", 0, 1) / 10
    widths = [trial.suggest_float(f"width {k}", 0, 1) for k in range(trial.suggest_int("n", 1, 2))]
    return np.sum((np.array(widths) - 0.8) ** 2) + 0.1 * (len(widths) == 1)


def test_conditional_parameters_are_tuned_and_resuming_repeats_nothing():
    storage = optuna.storages.InMemoryStorage()
    for _ in range(32):
        how = {"sampler": OptunaSampler(seed=0), "storage": storage, "load_if_exists": True}
        study = optuna.create_study(study_name="s", **how)
        study.optimize(model_choice, n_trials=1)
    assert (repeats(study), study.best_value < 0.003) == (0, True)


def test_a_range_that_follows_another_parameter():
    def objective(trial):
        x = trial.suggest_float("x", 0, 2)
        return (x - 1.4) ** 2 + (trial.suggest_float("y", 0, x) - 1) ** 2

    study = optuna.create_study(sampler=OptunaSampler(seed=0))
    study.optimize(objective, n_trials=30)
    assert study.sampler.recommend(study) == pytest.approx({"x": 1.4, "y": 1}, abs=0.05)


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
@pytest.mark.parametrize("name", ["a", "c"])
def test_the_other_shares_make_up_for_one_that_is_fixed(name):
    sampler = optuna.samplers.PartialFixedSampler({name: 0.25}, OptunaSampler(constraints=MIX))
    study = optuna.create_study(sampler=sampler)
    study.optimize(mix, n_trials=8)
    assert [trial.params[name] for trial in study.trials] == [0.25] * 8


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


def pulls(policy, arms, means, n, **weight):
    rng, pulled = np.random.default_rng(0), []
    for _ in range(n):
        pulled.append(arm := policy.pull(arms))
        policy.update(arm, rng.normal(*means[arm]), **weight)
    return pulled


def test_a_clone_with_its_attributes_goes_on_as_the_policy_does():
    policy, means = RiverPolicy(noise_scale=0.3), [(0, 0.3), (1, 0.3), (0.5, 0.3)]
    pulls(policy, [0, 1, 2], means, 30)
    clone = policy.clone(include_attributes=True)
    assert pulls(clone, [0, 1, 2], means[::-1], 99) == pulls(policy, [0, 1, 2], means[::-1], 99)


def test_an_arm_that_is_never_offered_holds_nothing_up():
    policy = RiverPolicy(bfw.objectives.EstimationError(3))
    assert 0.7 < np.mean(pulls(policy, [0, 1], [(5, 1), (5, 4)], 2000)) < 0.87


def test_a_weight_counts_as_in_rivers_ucb():
    for policy in (RiverPolicy(noise_scale=1), bandit.UCB(delta=1)):
        for arm, reward, weight in [("a", 0, 1), ("a", 9, 9), ("b", 6, 1), ("b", 6, 1)]:
            policy.update(arm, reward, weight)
        assert policy.pull(["b", "a"]) == "a"


@pytest.mark.parametrize(("extra", "name"), [("optuna", "OptunaSampler"), ("river", "RiverPolicy")])
def test_a_missing_extra_names_its_install_command(extra, name):
    code = f"import sys; sys.modules['{extra}'] = None; from banditfw.integration import {name}"
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert ran.stderr.splitlines()[-1].endswith(f"pip install 'banditfw[{extra}]'")
