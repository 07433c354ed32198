"""A search whose problem changes, and results that are corrected or dated."""

import datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import banditfw as bfw
from banditfw import Choice, Range, Space

VARIABLES = {"water": Range(40, 100), "oil": Range(0, 30), "mixer": Choice(["paddle", "rotor"])}
WITH_WAX = VARIABLES | {"wax": Range(0, 10)}
CURRENT = {"water": 80, "oil": 20, "mixer": "paddle"}


def gloss(x):
    return 5 - ((x["oil"] - 42) / 15) ** 2 + 0.1 * x.get("wax", 0) + (x["mixer"] == "rotor")


def run(optimizer, n_batches, truth=gloss):
    for _ in range(n_batches):
        for trial in optimizer.ask_many(4):
            optimizer.tell(trial, truth(trial.x))
    return optimizer


def under_way(**options):
    space = Space(VARIABLES, constraints=["water + oil == 100"])
    optimizer = bfw.Optimizer(space, x0=CURRENT, budget=16, maximize=True, seed=0, **options)
    return run(optimizer, 3), optimizer.ask_many(2)


def test_a_wider_space_is_searched_with_all_results_and_open_trials():
    optimizer, waiting = under_way()
    before = optimizer.history()
    optimizer.amend(
        domain=WITH_WAX | {"oil": Range(0, 55)},
        constraints=["water + oil + wax == 100"],
        fill={"wax": 0},
        budget=34,
    )
    pd.testing.assert_frame_equal(optimizer.history().drop(columns="wax"), before)
    assert [trial.x["wax"] for trial in optimizer.pending] == [0, 0]
    for trial in waiting:
        optimizer.tell(trial, gloss(trial.x))
    best = run(optimizer, 5).recommend()
    assert optimizer.done
    assert gloss(best) == pytest.approx(gloss({"oil": 42, "wax": 10, "mixer": "rotor"}), abs=0.1)


def test_a_retired_option_informs_the_model_and_is_never_asked_or_recommended():
    optimizer = bfw.Optimizer(Space(VARIABLES), maximize=True, budget=40, seed=0)
    oils = np.linspace(0, 30, 12)
    past = [{"water": 70, "oil": oil, "mixer": "rotor"} for oil in oils]
    past += [{"water": 70, "oil": oil, "mixer": "paddle"} for oil in oils[:3]]
    optimizer.add(past, [gloss(x) for x in past])
    optimizer.amend(domain=VARIABLES | {"mixer": Choice(["blade", "paddle"])})
    assert optimizer.history()["mixer"].tolist() == [x["mixer"] for x in past]
    best = optimizer.recommend()
    assert best["mixer"] != "rotor"
    assert optimizer.predict(past[-1] | {"oil": 30})["mean"].item() > gloss(past[-1]) + 1
    assert "rotor" not in {trial.x["mixer"] for trial in optimizer.ask_many(12)}


def test_a_narrower_range_recommends_its_edge_where_the_best_result_lay_beyond():
    optimizer = bfw.Optimizer(Space({"a": Range(0, 10)}), maximize=True, seed=0)
    optimizer.add([[a] for a in (0, 1, 2, 8, 9, 10)], [0, 1, 2, 8, 9, 10])
    optimizer.amend(domain={"a": Range(0, 6)})
    assert optimizer.recommend()["a"] == pytest.approx(6, abs=0.5)


def test_what_a_dropped_variable_did_is_not_credited_to_the_others():
    rng = np.random.default_rng(0)
    past = pd.DataFrame({"a": rng.uniform(0, 10, 60)})
    past["booster"] = (past.a + rng.normal(0, 2, 60)).clip(0, 10)
    space = Space({"a": Range(0, 10), "booster": Range(0, 10)})
    optimizer = bfw.Optimizer(space, maximize=True, seed=0)
    optimizer.add(past, 3 * past.booster - past.a + rng.normal(0, 0.1, 60))
    optimizer.amend(domain={"a": Range(0, 10)}, fill={"booster": 4})
    assert_allclose(optimizer.predict([[2], [6]])["mean"], [10, 6], atol=0.5)
    assert optimizer.recommend()["a"] < 1
    optimizer.add([{"a": 1, "booster": 9}], [26])
    assert optimizer.history()["booster"].iloc[-1] == 9


def test_a_renamed_variable_keeps_all_that_was_learnt():
    (optimizer, waiting), (twin, _) = under_way(), under_way()
    with pytest.raises(ValueError, match=r"if it is 'oil', pass rename=\{'oil': 'base oil'\}"):
        optimizer.amend(domain={k.replace("oil", "base oil"): x for k, x in VARIABLES.items()})
    for search in (optimizer, twin):
        search.amend(add_constraints="mixer != paddle")
    assert optimizer.amend(rename={"oil": "base oil"}) == ["Renamed 'oil' to 'base oil'."]
    optimizer.amend(rename={"mixer": "paddle"})
    for search in (optimizer, twin):
        search.tell(waiting[0], 5)
        search.ask()
    assert optimizer.history().set_axis(twin.history().columns, axis=1).equals(twin.history())
    with pytest.raises(ValueError, match="'base oil' was there from the start"):
        optimizer.amend(fill={"base oil": 1})


def test_a_fill_can_be_corrected():
    optimizer, _ = under_way()
    optimizer.amend(domain=WITH_WAX, fill={"wax": 50}, budget=20)
    optimizer.add([CURRENT | {"wax": 50}], [1])
    assert optimizer.amend(fill={"wax": 5}) == [
        "Before it was added, 'wax' was 5.0, not 50.0.",
        "The current setting now has 'wax' at 5.",
    ]
    assert optimizer.history()["wax"].tolist() == [5] * 14 + [50]
    optimizer.amend(domain=VARIABLES, fill={"wax": 1})
    assert optimizer.amend(fill={"wax": 2}) == ["Since it was dropped, 'wax' is 2, not 1."]


@pytest.mark.parametrize(("constraint", "held"), [("a + b <= 9", 0), ("a + 2*b <= 9", 5)])
def test_a_dropped_ingredient_is_left_out_and_a_dropped_setting_stays(constraint, held):
    space = Space({"a": Range(0, 9), "b": Range(0, 9)}, constraints=[constraint])
    optimizer = bfw.Optimizer(space, x0={"a": 5, "b": 1})
    said = optimizer.amend(domain={"b": Range(0, 9)}, constraints=[])
    assert said[0] == f"Dropped 'a', which is taken to stay at {held}."


def test_a_limit_that_no_result_meets_leaves_a_setting_that_the_model_vouches_for():
    optimizer = bfw.Optimizer(Space({"a": Range(0, 10)}), maximize=True, seed=0)
    amounts = [0, 1, 2, 3, 7, 8, 9, 10]
    optimizer.add([[a] for a in amounts], {"value": amounts, "weight": np.add(amounts, 0.1)})
    optimizer.amend(limits="4 <= weight <= 6.5")
    assert 4 <= optimizer.recommend()["a"] + 0.1 <= 6.5


def test_a_misspelt_outcome_can_be_dropped_until_it_is_told():
    optimizer, waiting = under_way(outcomes=["cots", "cost"])
    optimizer.tell(waiting[0], {"value": 1, "cost": 2})
    optimizer.amend(drop="cots")
    assert "cots" not in optimizer.history()
    with pytest.raises(ValueError, match="'cost' is no constraint, limit, goal, formula or untold"):
        optimizer.amend(drop="cost")


def test_a_variable_that_returns_was_where_it_was_held():
    optimizer = bfw.Optimizer(Space(WITH_WAX), seed=0)
    first = optimizer.ask()
    optimizer.amend(domain=VARIABLES, fill={"wax": 2})
    second = optimizer.ask()
    optimizer.amend(domain=WITH_WAX)
    assert "wax" not in second.x
    assert [trial.x["wax"] for trial in optimizer.pending] == [first.x["wax"], 2]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"domain": WITH_WAX}, r"'wax' is new.*fill=\{'wax': 0\}"),
        ({"domain": WITH_WAX, "fill": {"wux": 0}}, "did you mean 'wax'"),
        ({"domain": WITH_WAX, "fill": {"wax": np.nan}}, "'wax' must be"),
        ({"fill": {"oil": 3}}, "'oil' was there from the start"),
        ({"add_constraints": "value <= 3"}, "is on an outcome"),
        ({"drop": "oil"}, "'oil' is a variable: leave it out of domain"),
        ({"rename": {"oil": "water"}}, "which is taken"),
        ({"rename": {"oyl": "fat"}}, "did you mean 'oil'"),
        ({"maximize": "False"}, "must be True or False"),
        ({"budget": 13}, "below what is spent: 12 trials run and 2 pending"),
        ({"add_constraints": "oil >= 31"}, "no setting meets 'oil >= 31'"),
        ({"domain": VARIABLES | {"water": Range(0, 50)}}, "no setting meets"),
        ({"domain": {"water": Range(0, 100)}}, "names what the variables no longer have"),
        ({"domain": VARIABLES | {"mixer": Range(0, 1)}}, "'mixer' was a choice"),
        ({"drop": "water + oil == 90"}, "did you mean 'water . oil == 100'"),
        ({"limits": "oil <= 3"}, "'oil' is a variable"),
        ({"domain": bfw.Simplex(3)}, "must be a Space"),
        ({"method": "local"}, "the local method"),
        ({"bugdet": 30}, "did you mean 'budget'"),
    ],
)
def test_a_senseless_amendment_names_its_cause_and_changes_nothing(changes, cause):
    (optimizer, _), (twin, _) = under_way(), under_way()
    with pytest.raises((ValueError, TypeError), match=cause):
        optimizer.amend(**changes)
    assert repr(optimizer) == repr(twin)
    assert optimizer.ask_many(9) == twin.ask_many(9)
    assert optimizer.history().equals(twin.history())


def test_what_is_not_mentioned_stays():
    optimizer, _ = under_way(limits="value <= 99", max_step=0.9)
    before = repr(optimizer)
    assert optimizer.amend(budget=16, domain=VARIABLES) == optimizer.amend() == []
    assert optimizer.amend(budget=20) == ["The budget is now 20; it was 16."]
    assert repr(optimizer) == before.replace("budget=16", "budget=20")
    assert optimizer.amend(drop=["value<=99", "max_step"]) == [
        "Dropped the max_step of 0.9.",
        "Dropped the limit 'value <= 99'.",
    ]


def test_the_slips_of_an_amendment_are_pointed_out():
    def told(**changes):
        return " ".join(under_way(limits="value <= 9")[0].amend(**changes))

    wax = {"domain": WITH_WAX, "fill": {"wax": 0}}
    assert "'wax' is no part of 'water + oil == 100'" in told(**wax)
    assert "hold 'wax' at 0" in told(**wax, add_constraints="water + oil + wax == 100")
    assert "tighter limit than 'value <= 12' still holds" in told(add_limits="value <= 12")
    assert "current setting is outside" in told(add_constraints="oil <= 10")


def test_a_new_space_replaces_only_the_constraints_and_candidates_that_it_has():
    optimizer, _ = under_way()
    wider = VARIABLES | {"oil": Range(0, 55)}
    optimizer.amend(domain=Space(wider), budget=30)
    assert_allclose([x["water"] + x["oil"] for x in (t.x for t in optimizer.ask_many(4))], 100)
    optimizer.amend(domain=Space(wider, constraints=["water + oil == 90"]))
    assert_allclose([x["water"] + x["oil"] for x in (t.x for t in optimizer.ask_many(4))], 90)
    assert optimizer.amend(constraints=[]) == ["Dropped the constraint 'water + oil == 90'."]

    optimizer = bfw.Optimizer(Space.from_table(pd.DataFrame({"dose": [1, 4]})), seed=0)
    optimizer.amend(domain=Space({"dose": Range(0, 9)}))
    assert {trial.x["dose"] for trial in optimizer.ask_many(2)} == {1, 4}


def test_a_current_setting_that_is_no_longer_allowed_is_never_asked():
    optimizer = bfw.Optimizer(Space(VARIABLES), x0=CURRENT, seed=0)
    optimizer.amend(add_constraints="oil <= 10")
    assert optimizer.recommend()["oil"] <= 10
    assert max(trial.x["oil"] for trial in optimizer.ask_many(12)) <= 10


def test_a_new_limit_is_not_asked_of_the_trials_before_it():
    optimizer, waiting = under_way()
    optimizer.amend(limits="cost <= 9")
    optimizer.tell(waiting[0], 1)
    with pytest.raises(ValueError, match="lacks 'cost'"):
        optimizer.tell(optimizer.ask(), 1)


def test_candidates_lose_a_retired_option_and_need_a_new_variable():
    stock = pd.DataFrame({"dose": [1, 2, 3, 4], "kind": list("abab")})
    optimizer = bfw.Optimizer(Space.from_table(stock), seed=0)
    variables = {"dose": Range(1, 4, step=1), "kind": Choice(["b"])}
    with pytest.raises(ValueError, match="the candidates have no 'wax'"):
        optimizer.amend(domain=variables | {"wax": Range(0, 1)})
    optimizer.amend(domain=variables)
    assert {trial.x["dose"] for trial in optimizer.ask_many(9)} == {2, 4}


def distance(x):
    return np.sum((x - [1.5, 0.3]) ** 2)


def test_the_local_rules_go_on_with_a_larger_budget_and_the_model_with_another_set():
    optimizer = bfw.Optimizer(bfw.Box([0, 0], [1, 1]), noise="exact", budget=30, seed=0)
    run(optimizer, 2, distance).amend(budget=90, domain=bfw.Box([0, 0], [1, 1]))
    while not optimizer.done:
        run(optimizer, 1, distance)
    assert optimizer.result().method == "local"
    assert_allclose(optimizer.recommend(), [1, 0.3], atol=1e-4)
    optimizer.amend(domain=bfw.Box([0, 0], [2, 1]), budget=optimizer.result().nfev + 24)
    bfw.save(optimizer, "saved")
    assert distance(run(bfw.load("saved"), 6, distance).recommend()) < 0.01
    with pytest.raises(ValueError, match="only a Space can gain or lose variables"):
        optimizer.amend(domain=bfw.Simplex(3))


@pytest.mark.parametrize("options", [{}, {"noise": "exact", "method": "local"}], ids=str)
def test_a_corrected_search_is_the_one_that_was_told_right(options):
    space = Space({"a": Range(0, 2), "b": Range(0, 1)})
    right, wrong = (bfw.Optimizer(space, budget=60, seed=0, **options) for _ in range(2))
    for trial in (trials := wrong.ask_many(5)):
        wrong.tell(trial, 542)
    wrong.recommend()
    for trial in right.ask_many(5):
        right.tell(trial, trial.x["a"] ** 2)
    for trial in trials:
        wrong.correct(trial, trial.x["a"] ** 2)
    assert wrong.history().equals(right.history())
    assert wrong.ask_many(3) == right.ask_many(3)


def test_a_correction_keeps_what_it_does_not_give():
    optimizer = bfw.Optimizer(Space(VARIABLES), limits="cost <= 9", seed=0)
    first, second, third = optimizer.ask_many(3)
    optimizer.tell(first, {"value": 1, "cost": 2}, x={"oil": 7}, date="2026-03-02")
    optimizer.correct(first.id, {"cost": 3}, x={"water": 93})
    row = optimizer.history().iloc[0]
    assert row[["value", "cost", "oil", "water"]].tolist() == [1, 3, 7, 93]
    assert row["date"] == pd.Timestamp("2026-03-02")
    optimizer.correct(first, np.nan)
    optimizer.correct(second, {"value": 4, "cost": 5})
    optimizer.discard(third)
    assert optimizer.history()["status"].tolist() == ["failed", "told", "discarded"]
    assert not optimizer.pending
    stranger = bfw.Optimizer(Space(VARIABLES), x0=CURRENT).ask()
    for ticket, cause in ((third, "was discarded"), (9, "is unknown"), (stranger, "is unknown")):
        with pytest.raises(ValueError, match=cause):
            optimizer.correct(ticket, 1)


def test_batches_are_calls_labels_or_dates():
    optimizer = bfw.Optimizer(Space({"a": Range(0, 9)}), seed=0)
    past = pd.DataFrame({"a": [1, 2, 3], "value": [4, 5, 6], "lot": ["x", None, 2.0]})
    optimizer.add(past, past.value, batch=past.lot[::-1])
    day = datetime.datetime(2026, 3, 2)
    days = [day.date(), np.datetime64(day), "2026-03-02", pd.Timestamp(day, tz="Asia/Tokyo")]
    optimizer.add([[1]] * 4, [1] * 4, batch=days)
    optimizer.ask_many(2), optimizer.ask()
    history = optimizer.history()
    assert history["batch"].tolist() == ["x", None, 2, *[None] * 4, 1, 1, 3]
    assert history["date"].dropna().to_dict() == dict.fromkeys(range(3, 7), day)
    for batch, cause in (([1, 2], "batch has 2 entries"), ("2026-02-30", "not a date")):
        with pytest.raises(ValueError, match=cause):
            optimizer.add([[1]], [1], batch=batch)
    assert optimizer.history().equals(history)


def test_a_resumed_optimizer_finds_what_only_its_earlier_results_point_to():
    """Four more trials cannot find the optimum of four variables by themselves."""
    best = np.array([0.2, 0.7, 0.4, 0.9])

    def loss(x):
        return np.sum((np.array(list(x.values())) - best) ** 2)

    space = Space({name: Range(0, 1) for name in "abcd"})
    optimizer = run(bfw.Optimizer(space, budget=48, seed=0), 11, loss)
    bfw.save(optimizer, "saved")
    resumed = run(bfw.load("saved"), 1, loss)
    assert resumed.done
    assert loss(resumed.recommend()) < 0.01
    assert resumed.predict([best * 0.9])["mean"].item() == pytest.approx(0.015, abs=0.03)
