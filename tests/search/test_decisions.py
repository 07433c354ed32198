"""What matters, which variables move, and how much is left to gain."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import banditfw as bfw
from banditfw.search.gp.kernel import RATE
from benchmarks import lab_jobs, lab_peers

NAMES = list("abcdefgh")
BOX = bfw.Space(dict.fromkeys(NAMES, bfw.Range(0, 1)))
CURRENT = dict.fromkeys(NAMES, 0.2)


def three_of_eight(x):
    return 10 * x["a"] - 24 * (x["b"] - 0.5) ** 2 + 4 * x["c"]


def given(truth, n=40, noise=0.1, space=BOX):
    """Return a search with random past results."""
    rng = np.random.default_rng(0)
    points = pd.DataFrame(rng.random((n, len(space.names))), columns=space.names)
    optimizer = bfw.Optimizer(space, x0=[0.2] * len(space.names), maximize=True, seed=0)
    optimizer.add(points, truth(points) + rng.normal(0, noise, n))
    return optimizer


@pytest.fixture(scope="module")
def sparse():
    return given(three_of_eight)


def test_sizes_are_the_true_ranges(sparse):
    effects = sparse.effects()
    assert effects.index.tolist() == NAMES
    assert_allclose(effects["size"], [10, 6, 4, 0, 0, 0, 0, 0], atol=0.6)
    assert effects["matters"].tolist() == ["yes"] * 3 + ["no"] * 5
    assert (effects["low"] <= effects["size"]).all()
    assert (effects["size"] <= effects["high"]).all()
    assert sparse.effects(level=0.5)["high"]["a"] < effects["high"]["a"]


def test_variables_that_do_not_matter_stay_as_they_are(sparse):
    best = sparse.recommend()
    assert [name for name in NAMES if best[name] != CURRENT[name]] == ["a", "b", "c"]
    assert sparse.gain().setting == best


def test_the_headroom_holds_what_past_results_leave(sparse):
    left, found = 14 - three_of_eight(sparse.recommend()), sparse.headroom()
    assert left > 0.2
    assert found.mean == pytest.approx(left, abs=0.6)
    assert left < found.high < left + 2
    assert sparse.headroom(where=["a <= 0.5"]).high < 1.5


def test_an_effect_that_depends_on_another_variable_counts():
    space = bfw.Space(dict.fromkeys("abc", bfw.Range(0, 1)))
    optimizer = given(lambda x: -10 * x["a"] * x["b"], 30, 0.02, space)
    assert optimizer.effects()["matters"].tolist() == ["yes", "yes", "no"]


def test_an_effect_counts_though_most_of_the_range_was_never_run():
    rng, space = np.random.default_rng(0), {"dose": bfw.Range(0, 100), "heat": bfw.Range(0, 1)}
    optimizer, dose = bfw.Optimizer(bfw.Space(space), maximize=True, seed=0), rng.uniform(0, 12, 24)
    optimizer.add({"dose": dose, "heat": rng.random(24)}, rng.normal(np.sqrt(dose), 0.05))
    assert optimizer.effects().loc["dose", "matters"] == "yes"


def test_a_current_setting_that_stays_may_still_have_headroom():
    space = bfw.Space({"a": bfw.Range(0, 1)})
    optimizer = bfw.Optimizer(space, x0={"a": 0.3}, maximize=True, seed=0)
    optimizer.add({"a": [0, 0.1, 0.2, 0.3] * 2}, [0, 0.7, 1.4, 2.1, 0.1, 0.8, 1.3, 2])
    assert optimizer.gain().high == 0
    assert optimizer.headroom().high > 2


def test_the_headroom_keeps_within_a_limit():
    space, rng = bfw.Space({"a": bfw.Range(0, 10)}), np.random.default_rng(0)
    a, found = np.linspace(0, 10, 21), []
    for limits in (["heat <= 4.2"], []):
        optimizer = bfw.Optimizer(space, maximize=True, limits=limits, seed=0)
        kept = a if limits else a[a <= 4.2]
        told = {name: rng.normal(kept, 0.02) for name in ("value", "heat")}
        optimizer.add({"a": kept}, told)
        found.append(optimizer.headroom().high)
    assert found[0] < 0.5 < 3 < found[1]


def test_nothing_is_left_once_every_exact_value_is_known():
    optimizer = bfw.Optimizer(bfw.Space({"a": bfw.Choice(["x", "y", "z"])}), noise="exact")
    optimizer.add({"a": ["x", "y", "z"]}, [3, 1, 2])
    assert optimizer.headroom() == bfw.Headroom(0, 0)


def test_yields_near_zero_do_not_make_the_headroom_explode():
    """A logarithm fits them, and would put some untried option far above the best."""
    rng, options = np.random.default_rng(0), [f"L{k}" for k in range(50)]
    optimizer = bfw.Optimizer(bfw.Space({"ligand": bfw.Choice(options)}), maximize=True, seed=0)
    yields = np.tile(np.geomspace(0.05, 90, 12), 2) * rng.lognormal(0, 0.1, 24)
    optimizer.add({"ligand": options[:12] * 2}, yields)
    assert 0 < optimizer.headroom().high < 2 * yields.max()


def test_equal_results_decide_nothing():
    optimizer = given(lambda x: 0 * x["a"], 14, 0)
    assert set(optimizer.effects()["matters"]) == {"undecided"}
    assert optimizer.headroom().high == np.inf


def test_much_noise_is_not_taken_for_a_rough_outcome():
    optimizer = given(lambda x: 0 * x["a"], 300, 1)
    model = optimizer._campaign.posterior().model("value")
    assert model.noise_near(np.zeros(())) > 0.75
    assert np.median(model.surrogate.parts[0].kernels[:, RATE]) < 8
    assert (optimizer.effects()["matters"] == "yes").sum() < 2


def test_a_formula_has_exact_effects():
    optimizer = bfw.Optimizer(BOX, formulas={"cost": "3 * a - 0.2 * b"})
    effects = optimizer.effects(outcome="cost")
    assert_allclose(
        effects[["size", "low", "high"]].T, [[3, 0.2, 0, 0, 0, 0, 0, 0]] * 3, atol=1e-12
    )
    assert effects["matters"].tolist() == ["yes"] + ["no"] * 7


def test_unanswerable_questions_name_their_cause(sparse):
    with pytest.raises(ValueError, match="did you mean 'value'"):
        sparse.effects(outcome="valeu")
    with pytest.raises(ValueError, match="level"):
        sparse.headroom(level=95)
    optimizer = given(three_of_eight, 2)
    for question in (optimizer.effects, optimizer.headroom):
        with pytest.raises(ValueError, match="at least 3 results"):
            question()


def test_in_a_blend_one_idle_ingredient_makes_way_for_the_rest():
    rng, names = np.random.default_rng(0), NAMES[:5]
    space = bfw.Space(dict.fromkeys(names, bfw.Range(0, 100, step=1)))
    current = dict(zip(names, [10, 20, 20, 25, 25], strict=True))
    optimizer = bfw.Optimizer(space, total=100, x0=current, seed=0)
    past = pd.DataFrame(rng.multinomial(100, rng.dirichlet([3] * 5, 40)), columns=names)
    optimizer.add(past, rng.normal((past["a"] - 22) ** 2, 1))
    best = optimizer.recommend()
    assert sum(best.values()) == 100
    assert best["a"] == pytest.approx(22, abs=2)
    assert sum(best[name] != current[name] for name in names) <= 3


def test_a_variable_does_not_go_back_if_that_breaks_a_limit():
    rng, space = np.random.default_rng(0), bfw.Space(dict.fromkeys("abc", bfw.Range(0, 1)))
    optimizer = bfw.Optimizer(space, x0=[0.2] * 3, maximize=True, limits="heat <= 0.3", seed=0)
    past = pd.DataFrame(rng.random((30, 3)), columns=list("abc"))
    told = {"value": past["a"], "heat": past["a"] - past["b"]}
    optimizer.add(past, pd.DataFrame(told) + rng.normal(0, 0.01, (30, 2)))
    best = optimizer.recommend()
    assert best["a"] > 0.7
    assert best["a"] - best["b"] <= 0.3


def test_a_sure_gain_is_kept_however_widely_the_poor_results_vary():
    rng, space = np.random.default_rng(0), bfw.Space(dict.fromkeys("ab", bfw.Range(0, 1)))
    optimizer = bfw.Optimizer(space, x0={"a": 0.15, "b": 0.5}, seed=0)
    past = pd.DataFrame({"a": np.linspace(0, 1, 30), "b": rng.random(30)})
    optimizer.add(past, rng.lognormal(12 * past["a"], 0.05))
    assert optimizer.recommend()["a"] < 0.05
    assert optimizer.gain().verdict == "better"


@pytest.mark.parametrize("seed", [6, 13])
def test_a_good_run_does_not_give_way_to_an_untried_combination(data, seed):
    """Real yields can fall by half with one reagent, where the model expects no change."""
    job, rng = lab_jobs.JOBS["reaction choices"](), np.random.default_rng([seed, 1])
    space, current = lab_peers.space_of(job), job.sample(1, rng)[0].astype(int).tolist()
    optimizer = bfw.Optimizer(space, x0=current, budget=48, seed=seed)
    while trials := optimizer.ask_many(6):
        for trial in trials:
            optimizer.tell(trial, job.observe(lab_peers.as_array(trial.x), rng))
    assert job.score(lab_peers.as_array(optimizer.recommend())) < 0.45


def test_two_peaks_are_not_averaged_into_the_valley_between_them():
    rng, space = np.random.default_rng(0), bfw.Space({"a": bfw.Range(0, 1)})
    optimizer = bfw.Optimizer(space, x0=[0], maximize=True, seed=0)
    for a, trial in zip(np.linspace(0, 1, 33), optimizer.ask_many(33), strict=True):
        optimizer.tell(trial, rng.normal(np.sin(2 * np.pi * a) ** 2, 0.05), x={"a": a})
    assert np.sin(2 * np.pi * optimizer.recommend()["a"]) ** 2 > 0.85


def paints(goal):
    """None of these has the right viscosity, which a cheap thickener sets."""
    rng = np.random.default_rng(0)
    space = bfw.Space({"resin": bfw.Range(20, 70), "thickener": bfw.Range(0, 3)})
    optimizer = bfw.Optimizer(
        space,
        goals=["maximize gloss", "minimize cost", goal],
        formulas={"cost": "resin + 2 * thickener"},
        x0={"resin": 20, "thickener": 0},
        seed=0,
    )
    rows = itertools.product([20, 32, 45, 58, 70], [0, 1, 2, 3])
    past = pd.DataFrame(rows, columns=list(space.names))
    past["thickener"] = (past["thickener"] + rng.uniform(-0.15, 0.15, 20)).clip(0, 3)
    told = {"gloss": past["resin"], "viscosity": 1000 + 1000 * past["thickener"]}
    optimizer.add(past, pd.DataFrame(told) + rng.normal(0, [0.3, 10], (20, 2)))
    return optimizer


def test_a_missed_target_is_mended_by_a_setting_that_was_not_run():
    optimizer = paints("viscosity near 2500")
    best = optimizer.recommend()
    assert best["thickener"] == pytest.approx(1.5, abs=0.05)
    assert 30 < best["resin"] < 60
    assert dict(best) in optimizer.front()[list(best)].to_dict("records")


@pytest.mark.parametrize("within", ["300", "12%"])
def test_all_within_a_tolerance_is_equally_good(within):
    optimizer = paints(f"viscosity near 2500 within {within}")
    assert 1.2 <= optimizer.recommend()["thickener"] <= 1.8
    assert optimizer.gain(outcome="viscosity").mean == pytest.approx(1200, abs=40)
    assert optimizer.headroom(outcome="viscosity").mean == 0


@pytest.mark.parametrize("within", ["-1", "wide", "1,000", "inf"])
def test_a_bad_tolerance_is_named(within):
    with pytest.raises(ValueError, match=f"tolerance.*'{within}'"):
        bfw.Optimizer(BOX, goals=[f"viscosity near 2500 within {within}"])
