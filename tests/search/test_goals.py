"""Several goals, targets, formulas and settings that a batch shares."""

import math

import moocore
import numpy as np
import pandas as pd
import pytest
import scipy.stats
from numpy.testing import assert_allclose

import banditfw as bfw
from banditfw.search.acquisition.hypervolume import Hypervolume
from banditfw.search.acquisition.score import Score

VARIABLES = {
    "resin": bfw.Range(20, 70, step=0.5),
    "pigment": bfw.Range(5, 30, step=0.5),
    "solvent": bfw.Range(10, 70, step=0.5),
    "oven": bfw.Range(60, 140, per_batch=True),
    "supplier": bfw.Choice(["north", "south"]),
}
RULES = ["resin + pigment + solvent == 100", "if supplier == south then pigment <= 20"]
PAINT = bfw.Space(VARIABLES, constraints=RULES)
GOALS = ["maximize gloss", "minimize cost", "viscosity near 2500"]
COST = {"cost": "(3.1 * resin + 9 * pigment + 0.8 * solvent) / 100"}
CURRENT = {"resin": 50, "pigment": 20, "solvent": 30, "oven": 80, "supplier": "north"}
SQUARE = bfw.Space({"a": bfw.Range(0, 1), "b": bfw.Range(0, 1)})
BOTH = ["minimize y", "maximize z"]


def paint(x):
    gloss = 40 + 0.6 * x["resin"] + 0.5 * x["pigment"] - (x["oven"] - 110) ** 2 / 200
    return {"gloss": gloss, "viscosity": 300 * np.exp(0.03 * x["resin"] + 0.05 * x["pigment"])}


def price(x):
    return (3.1 * x["resin"] + 9 * x["pigment"] + 0.8 * x["solvent"]) / 100


def square(x):
    """The front is the line b = 0.3."""
    off = 3 * (x["b"] - 0.3) ** 2
    return {"y": x["a"] + off, "z": np.sqrt(x["a"]) - off}


def run(optimizer, truth, noise=0.0, n=6, seed=0):
    """The noise is a standard deviation for all outcomes, or one for each."""
    rng = np.random.default_rng(seed)
    while trials := optimizer.ask_many(n):
        for trial in trials:
            told = truth(trial.x)
            optimizer.tell(trial, dict(zip(told, rng.normal([*told.values()], noise), strict=True)))
    return optimizer


@pytest.fixture(scope="module")
def painted():
    optimizer = bfw.Optimizer(PAINT, budget=36, goals=GOALS, formulas=COST, x0=CURRENT, seed=0)
    return run(optimizer, paint, [1, 60])


def test_the_front_is_unbeaten_and_its_intervals_hold_the_truth(painted):
    front = painted.front()
    assert list(front)[:8] == [*VARIABLES, "gloss", "gloss low", "gloss high"]
    assert moocore.is_nondominated(
        np.c_[-front.gloss, front.cost, abs(front.viscosity - 2500)]
    ).all()
    assert_allclose(front[["cost", "cost low", "cost high"]].T, [price(front)] * 3)
    for name, truth in paint(front).items():
        # One front's errors go together, so their coverage is tested on `predict`, over many fits.
        ends = front[[f"{name} low", f"{name} high"]]
        assert_allclose(ends, painted.predict(front[[*VARIABLES]], outcome=name)[["low", "high"]])
        assert (abs(truth - front[name]) < np.ptp(ends.to_numpy(), axis=1)).all()
    assert front.gloss.is_monotonic_decreasing
    assert paint(front)["gloss"].max() > 83
    assert front.cost.min() < 2.1
    assert abs(paint(front)["viscosity"] - 2500).min() < 60


def test_the_recommendation_is_the_front_s_least_worst_shortfall(painted):
    """A miss of the target counts besides. A new setting is chosen by more cautious figures."""
    for weights in ([1, 1, 1], [5, 1, 1], [0, 1, 0]):
        named = dict(zip(["gloss", "cost", "viscosity"], weights, strict=True))
        found, front = painted.recommend(weights=named), painted.front(weights=named)
        losses = np.c_[-front.gloss, front.cost, abs(front.viscosity - 2500)]
        short = (losses - losses.min(axis=0)) / np.ptp(losses, axis=0) * weights / max(weights)
        (row,) = np.flatnonzero((front[list(found)] == pd.Series(found)).all(axis=1))
        worst = short.max(axis=1) + short[:, 2]
        assert worst[row] == pytest.approx(worst.min(), abs=0.05)


def test_each_goal_has_its_own_gain(painted):
    best = painted.recommend()
    cheaper = painted.gain(outcome="cost")
    assert cheaper.low == cheaper.high == pytest.approx(price(CURRENT) - price(best))
    closer = np.subtract(*(abs(paint(x)["viscosity"] - 2500) for x in (CURRENT, best)))
    assert painted.gain(outcome="viscosity").mean == pytest.approx(closer, abs=200)
    assert painted.gain().mean == pytest.approx(
        paint(best)["gloss"] - paint(CURRENT)["gloss"], abs=3
    )


def test_a_batch_shares_the_oven_and_the_search_finds_its_best(painted):
    ovens = painted.history().groupby("batch").oven
    assert (ovens.nunique() == 1).all()
    assert ovens.first().nunique() >= 4
    assert painted.recommend()["oven"] == pytest.approx(110, abs=20)


def test_a_round_may_bound_a_formula(painted):
    front = painted.front(where=["cost <= 2.4", "oven == 100"])
    assert price(front).between(1.7, 2.4 + 1e-9).all()
    assert np.ptp(front.cost) > 0.3
    assert set(front.oven) == {100}


# With five goals, the search's own sample of columns misses a small gain by a third on some seeds.
@pytest.mark.parametrize(
    ("n_goals", "columns"),
    [(1, 0), (2, 0), (3, 0), pytest.param(5, 0, marks=pytest.mark.fixed_seeds), (5, 2**16)],
)
def test_the_expected_hypervolume_is_that_of_moocore_over_random_outcomes(
    n_goals, columns, monkeypatch
):
    if columns:
        monkeypatch.setattr("banditfw.search.acquisition.hypervolume._N_COLUMNS", columns)
    rng, names = np.random.default_rng(n_goals), list("vwxyz")[:n_goals]
    goals = [
        f"{names[0]} near 0.3 within {0.2 * (n_goals % 2)}",
        *(f"minimize {name}" for name in names[1:]),
    ]
    optimizer, points = bfw.Optimizer(SQUARE, goals=goals), rng.random((14, 2))
    waves = np.sin(points @ rng.normal(0, 2, (2, n_goals))) + rng.normal(0, 0.2, (14, n_goals))
    optimizer.add(points, pd.DataFrame(waves, columns=names))
    posterior = optimizer._campaign.posterior()
    models = posterior.goal_models()
    known, new = models.losses(points), rng.random((4, 2))
    reference = known.max(axis=0) + 0.1
    even = np.array([known.min(axis=0), reference])
    monkeypatch.setattr("banditfw.search.acquisition.hypervolume._stretch", lambda *x: x[2] ** 0)
    term = Hypervolume(models, known, even, 1)
    volume = moocore.Hypervolume(reference)
    for point, mean, sd in zip(new, *np.transpose(models.predict(new), (0, 2, 1)), strict=True):
        drawn = rng.normal(mean, sd, (3000, n_goals))
        drawn[:, 0] = models.goals[0].losses(drawn[:, 0])
        added = np.array([volume(np.vstack([known, x])) for x in drawn]) - volume(known)
        cost = Score([term], posterior.scaler)(point[None])
        assert math.exp(-cost[0]) == pytest.approx(
            added.mean(), rel=0.25, abs=0.08 * added.std() + 1e-4
        )
        score = Score([Hypervolume(models, known, even, 0.7)], posterior.scaler)
        gradient = score.with_gradients(point[None])[1]
        nudged = score(point + 1e-6 * np.eye(2)) - score(point - 1e-6 * np.eye(2))
        assert_allclose(gradient[0], nudged / 2e-6, rtol=1e-3, atol=1e-3)


def test_the_search_spreads_along_the_whole_front_and_ignores_lucky_readings():
    optimizer = run(bfw.Optimizer(SQUARE, goals=BOTH, budget=36, seed=0), square, 0.05)
    front = optimizer.front()
    assert np.diff([0, *np.sort(front.a), 1]).max() < 0.3
    assert np.mean(abs(front.b - 0.3)) < 0.08
    read = front.merge(optimizer.history(), on=["a", "b"], suffixes=("", " read"))
    assert abs(read.y - square(read)["y"]).mean() < abs(read["y read"] - square(read)["y"]).mean()


def test_a_target_is_met_more_closely_than_one_reading_can_show():
    misses = []
    for seed in range(4):
        optimizer = bfw.Optimizer(SQUARE, goals="y near 0.6", budget=30, seed=seed)
        best = run(optimizer, square, 0.05, seed=seed).recommend()
        misses.append(abs(square(best)["y"] - 0.6))
        assert optimizer.front()[["a", "b"]].to_dict("records") == [best]
    assert np.mean(misses) < 0.03


def test_the_cheapest_recipe_that_is_good_enough():
    options = {"goals": ["minimize cost"], "formulas": {"cost": "2*a + b"}, "limits": ["y >= 1"]}
    optimizer = bfw.Optimizer(SQUARE, budget=30, seed=0, **options)
    best = run(optimizer, lambda x: {"y": np.sqrt(x["a"]) + np.sqrt(x["b"])}, 0.01).recommend()
    assert np.sqrt([*best.values()]).sum() > 0.99
    assert 2 * best["a"] + best["b"] < 0.75  # the least is 2/3


def test_one_goal_under_another_name_is_searched_as_the_value_is():
    named = bfw.Optimizer(SQUARE, goals=["Maximise crop yield (t/ha)"], budget=18, seed=0)
    plain = bfw.Optimizer(SQUARE, maximize=True, budget=18, seed=0)
    for optimizer in (named, plain):
        while trials := optimizer.ask_many(6):
            for trial in trials:
                optimizer.tell(trial, square(trial.x)["z"])
    assert named.history()["crop yield (t/ha)"].tolist() == plain.history()["value"].tolist()


def test_a_formula_of_measured_outcomes_is_a_goal_like_any_other():
    formulas = {"profit": "takings - 0.5 * abs(y)", "takings": "z^1 * max(1, -a)"}
    optimizer = bfw.Optimizer(SQUARE, goals=["max profit"], formulas=formulas, budget=24, seed=0)
    history = run(optimizer, square, 0.01).history()
    assert_allclose(history.profit, history.z - abs(history.y) / 2)
    assert optimizer.recommend()["a"] > 0.6
    assert optimizer.recommend()["b"] == pytest.approx(0.3, abs=0.1)


@pytest.mark.parametrize(
    ("text", "python"),
    [
        ("-resin ^ 2 / 4 - 2 ** -1", "-resin**2 / 4 - 0.5"),
        ("resin / pigment / 2 - (1 - `oven`)", "resin / pigment / 2 - (1 - oven)"),
        (
            "log(sqrt(resin)) + min(oven, 70, solvent)",
            "math.log(resin) / 2 + min(oven, 70, solvent)",
        ),
        ("2 * (supplier == north) + 5 * (supplier != 'north')", "2"),
    ],
)
def test_a_formula_means_what_python_would(text, python):
    optimizer = bfw.Optimizer(PAINT, formulas={"f": text})
    expected = eval(python, {"math": math, **CURRENT})
    assert optimizer.predict(CURRENT, outcome="f").iloc[0].tolist() == pytest.approx([expected] * 3)


def test_rows_that_lack_an_outcome_still_teach_the_others():
    optimizer, rng = bfw.Optimizer(SQUARE, goals=BOTH, seed=0), np.random.default_rng(0)
    past = pd.DataFrame(rng.random((40, 2)), columns=["a", "b"])
    results = pd.DataFrame(square(past))
    results.loc[::2, "y"], results.loc[1::2, "z"] = np.nan, np.nan
    optimizer.add(past, results)
    first, second, third = optimizer.ask_many(3)
    optimizer.tell(first, {"z": square(first.x)["z"]})
    optimizer.tell(second, {"y": None, "z": math.nan})
    optimizer.tell(third, math.nan)
    assert optimizer.history().status.tolist() == ["told"] * 41 + ["failed"] * 2
    front = optimizer.front()
    assert_allclose(front[["y", "z"]], pd.DataFrame(square(front)), atol=0.15)
    optimizer.correct(first, {"y": 0.25})
    assert optimizer.history().loc[40, ["y", "z"]].tolist() == [0.25, square(first.x)["z"]]


def test_a_typo_in_one_goal_is_not_put_on_the_front():
    optimizer, rng = bfw.Optimizer(SQUARE, goals=BOTH), np.random.default_rng(0)
    past = pd.DataFrame(rng.random((30, 2)), columns=["a", "b"])
    results = pd.DataFrame(square(past)) + rng.normal(0, 0.02, (30, 2))
    results.loc[past.b.idxmax(), "z"] = 40
    optimizer.add(past, results)
    assert optimizer.front().z.max() < 1.2
    assert dict(optimizer.ask().x) == past.loc[past.b.idxmax()].to_dict()


def test_limits_and_a_context_hold_along_the_front():
    space = bfw.Space({"a": bfw.Range(0, 1), "b": bfw.Range(0, 1)}, context={"c": bfw.Range(0, 1)})
    optimizer, rng = bfw.Optimizer(space, goals=BOTH, limits=["w <= 0.6"]), np.random.default_rng(0)
    past = pd.DataFrame(rng.random((70, 3)), columns=["a", "b", "c"])
    results = pd.DataFrame(square(past.assign(b=past.b - past.c / 2))).assign(w=past.a)
    optimizer.add(past, results + rng.normal(0, 0.01, (70, 3)))
    for context in (0, 1):
        front = optimizer.front(context={"c": context})
        assert 0.45 < front.a.max() <= 0.61
        assert front.b.median() == pytest.approx(0.3 + context / 2, abs=0.1)


def test_goals_come_and_go_by_amendment():
    optimizer = bfw.Optimizer(SQUARE, budget=18, outcomes=["z"], seed=0)
    run(optimizer, lambda x: {"value": square(x)["y"], "z": square(x)["z"]})
    assert optimizer.amend(add_goals=["maximize z"], budget=24) == [
        "The budget is now 24; it was 18.",
        "Added the goal 'maximize z'.",
    ]
    assert np.ptp(optimizer.front().a) > 0.2
    optimizer.amend(formulas={"cost": "4 * a"}, add_limits=["cost <= 2"], rename={"b": "b 2"})
    optimizer.amend(rename={"a": "wax A"}, drop=["Minimise value"])
    run(optimizer, lambda x: {"z": square({"a": x["wax A"], "b": x["b 2"]})["z"]}, n=2)
    assert optimizer.history()["wax A"][18:].max() <= 0.5
    assert optimizer.recommend()["wax A"] == pytest.approx(0.5, abs=0.05)
    with pytest.raises(ValueError, match="needs a goal"):
        optimizer.amend(drop=["maximize z"])
    with pytest.raises(ValueError, match="'z' has been measured"):
        optimizer.amend(formulas={"z": "1"})
    with pytest.raises(ValueError, match="'wax A', which is no longer a variable"):
        optimizer.amend(domain={"b 2": bfw.Range(0, 1)})


def test_where_there_is_nothing_to_find_no_goal_gains():
    verdicts, moved = [], 0
    for seed in range(12):
        goals, rng = [*BOTH, "w near 0.5"], np.random.default_rng(seed)
        optimizer = bfw.Optimizer(SQUARE, goals=goals, x0=[0.5, 0.5], budget=24, seed=seed)
        while trials := optimizer.ask_many(6):
            day = rng.normal(0, 2, 3)
            for trial in trials:
                optimizer.tell(trial, dict(zip("yzw", rng.normal(day), strict=True)))
        verdicts += [optimizer.gain(outcome=name).verdict for name in "yzw"]
        moved += optimizer.recommend() != {"a": 0.5, "b": 0.5}
    assert verdicts.count("better") <= 3
    assert moved <= 4


def test_nothing_is_given_up_for_a_goal_that_no_variable_moves():
    costs = []
    for seed in range(10):
        options = {"formulas": {"y": "3 * a + b"}, "x0": [0.2, 0.2], "budget": 24, "seed": seed}
        optimizer = run(
            bfw.Optimizer(SQUARE, goals=BOTH, **options), lambda x: {"z": 0}, 1, 6, seed
        )
        costs.append(3 * optimizer.recommend()["a"] + optimizer.recommend()["b"])
    assert np.sum(np.array(costs) < 0.4) >= 7


def test_a_balance_that_beats_the_current_setting_in_no_goal_does_not_oust_it():
    optimizer = bfw.Optimizer(SQUARE, goals=BOTH, x0=[0.6, 0.5], seed=0)
    a, b = np.tile([[0, 0.1, 0.6, 0.6, 0.9, 1], [0.5, 0.5, 0.9, 0.5, 0.5, 0.5]], 4)
    values, errors = a - 0.01 * (b == 0.9), np.repeat([-0.1, 0.1], 12)
    optimizer.add(np.c_[a, b], {"y": values + errors, "z": values - errors})
    assert optimizer.recommend() == {"a": 0.6, "b": 0.5}
    assert {0, 0.6, 1} <= {*optimizer.front().a}


@pytest.mark.parametrize("n", [1, 6])
def test_the_search_leaves_settings_at_which_one_goal_cannot_be_measured(n):
    def truth(x):
        return {"y": -x["a"] - x["b"], "z": np.nan if x["a"] > 0.6 else x["a"] - x["b"]}

    optimizer = run(bfw.Optimizer(SQUARE, goals=BOTH, budget=36, seed=0), truth, 0.03, n)
    assert (optimizer.history().a[18:] > 0.75).sum() <= 8
    assert 0.4 < optimizer.front().a.max() < 0.7


def test_a_goal_that_is_measured_on_few_runs_bars_no_setting():
    rng = np.random.default_rng(1)

    def truth(x):
        return square(x) if rng.random() < 0.4 else {"y": square(x)["y"]}

    optimizers = (bfw.Optimizer(SQUARE, goals=BOTH, budget=42, seed=seed) for seed in range(3))
    assert np.median([np.ptp(run(x, truth, 0.02).front().a) for x in optimizers]) > 0.6


def test_a_pole_is_found_despite_a_condition_and_not_between_steps():
    space = bfw.Space(VARIABLES, constraints=RULES)
    with pytest.raises(ValueError, match=r"divides by zero near oven=93\.3"):
        bfw.Optimizer(space, formulas={"f": "1 / (oven - 93.3)"})
    assert bfw.Optimizer(space, formulas={"f": "1 / (pigment - 10.25)"}).ask()


def test_a_shared_setting_is_not_credited_with_what_its_batch_did():
    space, verdicts = bfw.Space({"oven": bfw.Range(0, 1, per_batch=True), "a": bfw.Range(0, 1)}), []
    for seed in range(12):
        optimizer, rng = (
            bfw.Optimizer(space, x0=[0.5, 0.5], budget=36, seed=seed),
            np.random.default_rng(seed),
        )
        while trials := optimizer.ask_many(6):
            day = rng.normal(0, 3)
            for trial in trials:
                optimizer.tell(trial, rng.normal(day))
        verdicts.append(optimizer.gain().verdict)
    assert verdicts.count("better") <= 2


def test_settings_that_cannot_share_a_batch_are_confirmed_by_whole_batches():
    space = bfw.Space({"oven": bfw.Choice(["old", "new"], per_batch=True)})
    optimizer = bfw.Optimizer(space, x0={"oven": "old"}, maximize=True, seed=0)
    optimizer.add({"oven": ["old", "new"] * 4}, [0, 9, 1, 10, 0, 10, 1, 9])
    means = {"old": [1, 0, 2], "new": [9, 11, 10]}
    with pytest.warns(UserWarning, match="'oven'.*at least 4 sheets"):
        first = optimizer.ask_many(2, confirm=True)
    for sheet in range(6):
        trials = optimizer.ask_many(2, confirm=True) if sheet else first
        (oven,) = {trial.x["oven"] for trial in trials}
        for trial, value in zip(trials, means[oven].pop(0) + np.array([-0.1, 0.1]), strict=True):
            optimizer.tell(trial, value)
            assert optimizer.gain().verdict == "better"  # with half of a batch told, too
    found = optimizer.gain().confirmed  # from the three differences 8, 11 and 8
    assert (found.mean, found.high - found.mean) == pytest.approx((9, found.mean - found.low))
    assert found.high - found.mean > scipy.stats.t.ppf(0.975, 2)  # it is a second look
    assert math.isfinite(found.high)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"goals": ["maximize gloss", "gloss near 5"]}, "'gloss' is a goal twice"),
        ({"goals": ["gloss"]}, "write it as 'maximize gloss'"),
        ({"goals": ["gloss >= 80"]}, "a bound goes in limits"),
        ({"goals": ["viscosity near 2,500"]}, "plain number"),
        ({"goals": ["maximize resin / pigment"]}, "name in formulas"),
        ({"goals": ["maximize resin - pigment"]}, "name in formulas"),
        ({"goals": ["max gloss", "max gloss low"]}, "ends of an interval"),
        ({"goals": ["maximize supplier"]}, "is a variable"),
        ({"goals": [f"min y{k}" for k in range(7)]}, "up to 6 goals"),
        ({"goals": GOALS, "maximize": True}, "its own direction"),
        ({"goals": GOALS, "noise": 2}, "noise of several"),
        ({"goals": GOALS[1], "formulas": COST}, "known without a trial"),
        ({"formulas": {"f": "g + 1", "g": "2 * f"}}, "circular: '[fg]' needs '[fg]' needs"),
        ({"formulas": {"f": "resin / 0"}}, "'f' divides by zero"),
        ({"formulas": {"f": "value / (pigment - 5)"}}, "divides by zero at pigment=5"),
        ({"formulas": {"f": "log(pigment - 6)"}}, "no finite value at pigment="),
        ({"formulas": {"f": "3 * resn"}}, "is that 'resin'"),
        ({"formulas": {"f": "__import__('os')"}}, "no function '__import__'"),
        ({"formulas": {"f": "2 * supplier"}}, "is a choice"),
        ({"formulas": {"resin": "1"}}, "is a variable"),
        ({"formulas": COST, "limits": ["cost <= 1"]}, "no setting meets .*'cost <= 1'"),
        ({"formulas": {"f": "resin * oven"}, "limits": ["f <= 9"]}, "no setting meets 'f <= 9'"),
    ],
)
def test_a_bad_problem_is_refused_in_one_line(options, cause):
    with pytest.raises(ValueError, match=cause) as raised:
        bfw.Optimizer(PAINT, **options)
    assert len(str(raised.value)) < 200


def test_a_bad_result_or_question_is_refused_and_changes_nothing():
    optimizer = bfw.Optimizer(PAINT, goals=GOALS, formulas=COST, seed=0)
    trials = optimizer.ask_many(12)
    for result, cause in (
        (80, "give 'gloss' and 'viscosity' by name"),
        ({"value": 80}, "lacks 'gloss' and 'viscosity'"),
        ({"gloss": 80, "viscosty": 1}, "lacks 'viscosity'; it has 'gloss', 'viscosty'"),
        ({"gloss": 80, "cost": 99}, "'cost' is 99, but its formula gives"),
    ):
        with pytest.raises(ValueError, match=cause):
            optimizer.tell(trials[0], result)
    for trial in trials:
        optimizer.tell(trial, {"gloss": paint(trial.x)["gloss"], "cost": round(price(trial.x), 2)})
    for question in (optimizer.front, optimizer.recommend):
        with pytest.raises(ValueError, match="'viscosity' is a goal, but was never told"):
            question()
    with pytest.warns(UserWarning, match="'viscosity' is a goal, but was never told"):
        optimizer.ask()
    for weights, cause in (
        ({"glos": 2}, "did you mean 'gloss'"),
        ({"cost": -1}, "weight of 'cost'"),
    ):
        with pytest.raises(ValueError, match=cause):
            optimizer.recommend(weights=weights)


def test_a_reading_of_zero_under_a_division_is_kept():
    optimizer = bfw.Optimizer(SQUARE, goals=["max ratio"], formulas={"ratio": "y / z"})
    with pytest.warns(UserWarning, match="'ratio' divides by zero"):
        optimizer.tell(optimizer.ask(), {"y": 1, "z": 0})
    assert optimizer.history()[["y", "z", "ratio"]].fillna(-1).values.tolist() == [[1, 0, -1]]


def test_a_told_value_of_a_formula_is_checked_fairly_and_never_dropped_in_silence():
    space = bfw.Space({"x": bfw.Range(0, 1)})
    optimizer = bfw.Optimizer(space, formulas={"d": "a + b - c"}, seed=0)
    optimizer.tell(optimizer.ask(), {"value": 1, "a": 0.1, "b": 0.2, "c": 0.3, "d": 0})
    with pytest.raises(ValueError, match="'d' is 0, but its formula gives"):
        optimizer.tell(trial := optimizer.ask(), {"value": 1, "a": 0.1, "b": 0.2, "c": 0.2, "d": 0})
    with pytest.warns(UserWarning, match="'d' is a formula, so its told value is not kept"):
        optimizer.tell(trial, {"value": 1, "d": 7})


def test_a_negative_power_divides():
    space = bfw.Space({"x": bfw.Range(-1, 1)})
    bfw.Optimizer(space, formulas={"y": "(x - 3)^-1 + x^2"})
    with pytest.raises(ValueError, match=r"divides by zero near x=0\.3"):
        bfw.Optimizer(space, formulas={"y": "(x - 0.3)^-1"})
