"""Costly experiments: the model-based rule behind `Optimizer` and `minimize`."""

import copy
import os
import pickle
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from catalogue import SETS, feasible
from chance import RISK
from scipy import stats

import banditfw as bfw
from benchmarks import lab_jobs, lab_peers

SQUARE = bfw.Space({"a": bfw.Range(0, 1), "b": bfw.Range(0, 1)})
GRID = bfw.Space({"a": bfw.Range(0, 3, step=1), "kind": bfw.Choice(["x", "y"])})
BLEND = bfw.Space(
    {name: bfw.Range(0, 80, step=0.1) for name in "abcd"} | {"kind": bfw.Choice(["x", "y"])},
    constraints=["a + b + c + d == 100", "nonzero(a, b, c, d) <= 3"],
)


def bowl(x):
    return (x["a"] - 0.7) ** 2 + (x["b"] - 0.6) ** 2


def blend_loss(x):
    return (x["a"] - 50) ** 2 + (x["b"] - 30) ** 2 + 20 * x["c"] + 500 * (x["kind"] == "x")


def finish(optimizer, fun, n=6, **options):
    while trials := optimizer.pending or optimizer.ask_many(n, **options):
        for trial in trials:
            optimizer.tell(trial, fun(trial.x))
    return optimizer


def noisy(fun, sd, seed=0):
    rng = np.random.default_rng(seed)
    return lambda x: fun(x) + sd * rng.normal()


def past(n, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).random((n, 2)), columns=["a", "b"])


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lab_jobs.hartmann, 0.1),
        (lambda: lab_jobs.peak(4, 100), 0.1),
        (lambda: lab_jobs.channels(10, 2.5, 0.1), 0.25),
    ],
)
def test_48_runs_get_most_of_the_way(make, limit):
    job = make()
    assert np.median([job.score(lab_peers.ours(job, seed)) for seed in range(9)]) < limit


@pytest.mark.parametrize("name", [name for name in SETS if name != "point"])
def test_the_model_works_on_every_set(name):
    domain = SETS[name][0]
    target = domain.lmo(np.random.default_rng(1).normal(size=domain.shape))
    points = []

    def loss(x):
        points.append(x)
        return np.sum((x - target) ** 2)

    optimizer = finish(bfw.Optimizer(domain, budget=36, method="model", seed=0), loss)
    assert loss(optimizer.recommend()) <= 0.3 * loss(domain.center) + 1e-12

    side = float(domain.center.ravel()[0])
    narrowed = bfw.Optimizer(domain, budget=36, seed=0)
    outside = target + 3 * (target - domain.center) + 1
    narrowed.add([*points[:12], outside], [*map(loss, points[:12]), -1])
    cut = [
        t.x for t in narrowed.ask_many(2, where=[f"{narrowed.history().columns[1]} == {side!r}"])
    ]
    assert [x.ravel()[0] for x in cut] == pytest.approx([side, side], abs=1e-7)
    assert feasible(name, [*points, *cut, narrowed.recommend()])


def test_a_blend_with_steps_a_choice_and_few_ingredients():
    best = finish(bfw.Optimizer(BLEND, budget=48, seed=0), blend_loss).recommend()
    assert (best["c"], best["kind"]) == (0, "y")
    assert blend_loss(best) < 20


@pytest.mark.parametrize("domain", [BLEND, SQUARE, bfw.Simplex(6)])
def test_batches_are_full_and_distinct_and_the_order_of_telling_is_nothing(domain):
    def run(order):
        optimizer, seen = bfw.Optimizer(domain, budget=36, seed=1), []
        for _ in range(3):
            trials = optimizer.ask_many(6) + optimizer.ask_many(6)
            assert len(trials) == 12
            assert len({str(trial.x) for trial in trials}) >= 11  # a set's start is read twice
            for trial in order(trials):
                optimizer.tell(trial.id, np.nan if trial.id == 7 else np.sin(trial.id))
            seen += trials
        assert optimizer.done
        return seen

    assert run(list) == run(reversed)


def test_a_discarded_trial_is_not_offered_again():
    for space, fun in ((GRID, lambda x: x["a"]), (SQUARE, lambda x: x["a"] + x["b"])):
        optimizer = bfw.Optimizer(space, budget=18, noise="noisy", seed=0)
        given_up = []
        while trials := optimizer.ask_many(3):
            assert not [trial for trial in trials if trial.x in given_up]
            if len(given_up) < 5 and trials[0].x not in [trial.x for trial in trials[1:]]:
                given_up.append(trials[0].x)
                optimizer.discard(trials.pop(0))
            for trial in trials:
                optimizer.tell(trial, fun(trial.x))
        assert optimizer.result().nfev == 18


def test_an_exact_discrete_point_is_asked_once():
    optimizer = finish(
        bfw.Optimizer(GRID, noise="exact", seed=0),
        lambda x: abs(x["a"] - 2) + (x["kind"] == "x"),
        3,
    )
    result = optimizer.result()
    assert len(optimizer.history().drop_duplicates(["a", "kind"])) == result.nfev == 8
    assert (result.x, result.fun, result.success) == ({"a": 2, "kind": "y"}, 0, True)
    with pytest.raises(bfw.Finished, match="every setting"):
        optimizer.ask()


def test_only_candidates_are_tried():
    table = past(300).assign(kind=["x", "y", "z"] * 100)
    space = bfw.Space.from_table(table)
    optimizer = bfw.Optimizer(space, budget=24, noise="exact", seed=0)
    optimizer.add([{"a": 0.7, "b": 0.6, "kind": "x"}], [0.0])
    finish(optimizer, bowl, where=["kind != z"])
    tried = optimizer.history()[1:].merge(table)
    assert (len(tried), set(tried.kind)) == (24, {"x", "y"})
    assert bowl(optimizer.recommend()) == bowl(table[table.kind != "z"]).min()


def test_past_results_guide_the_first_trial_and_cost_nothing():
    optimizer, known = bfw.Optimizer(SQUARE, budget=2, maximize=True, seed=0), past(30)
    optimizer.add(known[["b", "a"]], -bowl(known)[::-1])
    optimizer.add([{"a": 1.5, "b": 0.6}], [0.05])
    finish(optimizer, lambda x: -bowl(x))
    assert optimizer.result().nfev == 2
    assert bowl(optimizer.recommend()) < 0.003
    assert optimizer.result().fun == -bowl(optimizer.recommend())


def test_what_was_made_is_learnt_from_and_kept_beside_what_was_asked():
    optimizer = bfw.Optimizer(SQUARE, budget=14, seed=0)
    trials, made = optimizer.ask_many(14), past(14)
    for trial, a in zip(trials, made.a, strict=True):
        optimizer.tell(trial, 10 * a, x={"a": a})
    history = optimizer.history()
    assert history.a.tolist() == made.a.tolist()
    assert history["asked a"].tolist() == [trial.x["a"] for trial in trials]
    assert optimizer.predict({"a": 0.5, "b": 0.5})["mean"][0] == pytest.approx(5, abs=0.2)


@pytest.mark.parametrize("noise", ["auto", "exact"])
def test_the_recommendation_meets_a_limit_that_binds(noise):
    found = bfw.minimize(
        lambda x: {"value": bowl(x), "yield": 100 - 50 * (x["a"] + x["b"])},
        SQUARE,
        budget=30,
        noise=noise,
        limits=["yield > 60"],
        seed=0,
    )
    assert found.x["a"] + found.x["b"] <= 0.8
    assert found.fun < 0.125 + 0.02


def test_a_limit_that_nothing_meets_is_named():
    optimizer = bfw.Optimizer(SQUARE, budget=12, limits=["cost <= 1"], seed=0)
    finish(optimizer, lambda x: {"value": bowl(x), "cost": 5 + x["a"]})
    with pytest.raises(ValueError, match="90% chance to meet 'cost <= 1'"):
        optimizer.recommend()
    assert not optimizer.result().success


def test_the_search_follows_the_edge_of_failure():
    def loss(x):
        return np.nan if x["a"] + x["b"] > 1 else bowl(x)

    found = [bfw.minimize(loss, SQUARE, budget=48, method="model", seed=s) for s in range(3)]
    assert all(loss(result.x) < 0.045 + 0.015 for result in found)
    assert max(result.nfail for result in found) < 30


def test_where_holds_for_one_call_and_replaces_the_total():
    optimizer = finish(bfw.Optimizer(BLEND, budget=18, seed=0), blend_loss)
    fresh = bfw.Optimizer(BLEND, seed=0)
    fresh.add(optimizer.history(), optimizer.history().value)
    where = ["d + c + b + a = 150", "kind == x"]
    for x in [*(trial.x for trial in fresh.ask_many(3, where=where)), fresh.recommend(where=where)]:
        assert (sum(x[name] for name in "abcd"), x["kind"]) == (pytest.approx(150), "x")
    for trial in fresh.pending:
        fresh.tell(trial, -1e4)
    assert BLEND.contains(fresh.ask().x)
    assert BLEND.contains(fresh.recommend())
    shares = bfw.Optimizer(bfw.Simplex(3), seed=0).ask_many(12, where="x[0] + x[1] + x[2] == 5")
    assert [trial.x.sum() for trial in shares] == pytest.approx([5] * 12)
    assert max(trial.x.max() for trial in shares) > 3


def test_a_ratio_for_one_round_leaves_the_total_in_place():
    space = bfw.Space(dict.fromkeys("ab", bfw.Range(0, 100)), constraints=["a + b == 100"])
    assert bfw.Optimizer(space).ask(where="a == 3*b").x == pytest.approx({"a": 75, "b": 25})


def test_a_trial_that_was_weighed_a_little_off_can_still_be_recommended():
    optimizer = bfw.Optimizer(bfw.Space({"a": bfw.Range(0, 100, step=1)}), budget=24, seed=0)
    while trials := optimizer.ask_many(6):
        for trial in trials:
            made = trial.x["a"] + 0.02 * (trial.id > 2)
            optimizer.tell(trial, (made - 37) ** 2, x={"a": made})
    assert optimizer.recommend() == {"a": 37}


def test_a_rare_crash_or_a_discarded_repeat_bans_no_setting():
    optimizer = bfw.Optimizer(bfw.Space({"m": bfw.Choice(list("abc"))}), noise="noisy", seed=0)
    optimizer.add({"m": [*"abc" * 4, "a"]}, [1, 5, 9] * 4 + [np.nan])
    for trial in optimizer.ask_many(6):
        optimizer.discard(trial)
    assert (optimizer.recommend(), optimizer.done) == ({"m": "a"}, False)


@pytest.mark.parametrize("noise", ["auto", "exact"])
@pytest.mark.parametrize(
    ("limit", "readings", "best"),
    [
        ("n <= 0", [0, 0, 0, 0, 0], 4),
        ("n < 3", [0, 1, 2, 3, 4], 2),
        ("n <= 5000", [1000, None, None, None, None], 0),
    ],
)
def test_limits_on_counts_and_on_what_was_seldom_measured(noise, limit, readings, best):
    space = bfw.Space({"a": bfw.Range(0, 4)})
    optimizer = bfw.Optimizer(space, limits=[limit], noise=noise, maximize=True)
    optimizer.add({"a": [*range(5)] * 2}, {"value": [*range(5)] * 2, "n": readings * 2})
    assert optimizer.recommend() == {"a": best}


def test_a_fractional_limit_on_a_count_is_on_its_mean():
    space = bfw.Space({"m": bfw.Choice(["safe", "risky"])})
    optimizer = bfw.Optimizer(space, limits=["broke <= 0.15"], maximize=True)
    results = {"value": [1, 2] * 100, "broke": [0, 0, 0, 0, 0, 1] * 33 + [0, 0]}
    optimizer.add({"m": ["safe", "risky"] * 100}, results)
    assert optimizer.recommend() == {"m": "safe"}


def test_a_huge_request_on_a_set_still_leaves_rounds_to_learn_in():
    assert 2 <= len(bfw.Optimizer(bfw.Simplex(3), budget=60, noise=0.01).ask_many(1000)) <= 10


def test_no_trial_is_beyond_max_step():
    optimizer = bfw.Optimizer(SQUARE, budget=40, x0={"a": 0.1, "b": 0.2}, max_step=0.1, seed=0)
    while not optimizer.done:
        current = optimizer.recommend()
        for trial in optimizer.ask_many(4):
            assert max(abs(trial.x[name] - current[name]) for name in "ab") <= 0.1
            optimizer.tell(trial, bowl(trial.x))
    assert bowl(optimizer.recommend()) < 0.02


def test_under_drift_the_model_follows_the_latest_results():
    known, best = past(80), np.linspace(0.1, 0.9, 80)
    found = {}
    for drifting in (False, True):
        optimizer = bfw.Optimizer(SQUARE, drifting=drifting)
        optimizer.add(known, 1 + (known.a - best) ** 2)
        found[drifting] = optimizer.recommend()["a"]
    assert found[True] > 0.75 > found[False]


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (-1e-9, 0), (1e6, 1e12)])
def test_intervals_cover_the_truth_in_any_units(scale, offset):
    covered, widths, unseen = [], [], past(200, 99)
    for seed in range(30):
        optimizer, known = bfw.Optimizer(SQUARE, maximize=scale < 0), past(40, seed)
        noise = 0.03 * np.random.default_rng(seed).normal(size=40)
        optimizer.add(known, offset + scale * (bowl(known) + noise))
        found, truth = optimizer.predict(unseen), offset + scale * bowl(unseen)
        covered.append(truth.between(found.low, found.high).mean())
        widths.append((found.high - found.low).median() / abs(scale))
    assert stats.ttest_1samp(covered, 0.95, alternative="less").pvalue > RISK
    assert stats.sem(covered) < 0.025  # or that test could not fail
    assert np.mean(widths) < 0.12  # one reading's own interval


@pytest.mark.parametrize(
    "values", [[3.0] * 6, [0.0] * 6, [1, 2, 1e308, 1e308, 1e308, 1e308], [np.nan] * 5 + [1]]
)
def test_awkward_values_still_give_a_batch(values):
    optimizer = bfw.Optimizer(SQUARE, budget=9, seed=0)
    optimizer.add(past(6), values)
    assert all(SQUARE.contains(trial.x) for trial in optimizer.ask_many(6))
    assert len(optimizer.pending) == 6
    assert optimizer.result().fun in values[:2] + values[-1:] * (values[-1] < 9)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda o: o.tell(1, 2.0), "lacks 'cost', which has a limit"),
        (lambda o: o.tell(1, {"cost": 1, "score": 2}), "lacks 'value'"),
        (lambda o: o.tell(1, {"value": 1, "cost": "high"}), "cost must be numeric"),
        (lambda o: o.tell(1, {"value": 1, "cost": 1}, x={"kinds": "x"}), "did you mean 'kind'"),
        (lambda o: o.tell(1, {"value": 1, "cost": 1}, x={"kind": "X"}), "did you mean 'x'"),
        (lambda o: o.add([{"a": 1}], [{"value": 1, "cost": 1}]), "lacks the variable 'kind'"),
        (lambda o: o.add([[1, "x"], [np.nan, "x"]], [1, 2]), "row 1: 'a' must be finite"),
        (lambda o: o.add([[1, "x"], [2, "x"]], [{"value": 1, "cost": 1}, 2]), "lacks 'cost'"),
        (lambda o: o.add([[1, "x"]], [1, 2]), "1 points, but y has 2"),
        (lambda o: o.add([[1, "x"]] * 5001, [1] * 5001), "up to 5000 rows"),
        (lambda o: o.ask_many(2, where=["a >= 7"]), "no setting meets 'a >= 7'"),
        (lambda o: o.predict([[1, "x"]]), "no 'value' has been told"),
        (lambda o: bfw.Optimizer(GRID, limits=["a <= 1"]), "is a variable"),
        (lambda o: bfw.Optimizer(GRID, method="local"), "takes no steps"),
        (lambda o: bfw.Optimizer(SQUARE, method="local").add(past(1), [1]), "no past results"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(call, cause):
    optimizer = bfw.Optimizer(GRID, limits=["cost <= 3"], seed=0)
    trial, before = optimizer.ask(), optimizer.history()
    with pytest.raises((ValueError, TypeError), match=cause):
        call(optimizer)
    assert optimizer.history().equals(before)
    assert (optimizer.pending, optimizer.ask().id) == ([trial], 2)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_carries_on_alike(duplicate):
    optimizer = bfw.Optimizer(BLEND, budget=24, seed=0)
    for trial in optimizer.ask_many(16)[:13]:
        optimizer.tell(trial, blend_loss(trial.x))
    twin = duplicate(optimizer)
    assert finish(twin, blend_loss).history().equals(finish(optimizer, blend_loss).history())


@pytest.mark.parametrize(
    ("domain", "options", "noise", "method"),
    [
        (bfw.Simplex(3), {"budget": 48}, 0, "local"),
        (bfw.Simplex(3), {"budget": 48}, 0.01, "model"),
        (bfw.Simplex(3), {"budget": 10}, 0, "model"),
        (bfw.Simplex(3), {"budget": 400}, 0.01, "local"),
        (SQUARE, {"budget": 48}, 0, "local"),
        (GRID, {"budget": 48, "noise": "exact"}, 0, "model"),
    ],
)
def test_auto_picks_the_rule(domain, options, noise, method):
    loss = noisy(lambda x: (x[0 if isinstance(x, np.ndarray) else "a"] - 0.3) ** 2, noise)
    assert bfw.minimize(loss, domain, seed=0, **options).method == method


@pytest.mark.parametrize("n", [1, 6, 1000])
def test_exact_values_keep_their_precision_however_many_are_asked_at_once(n):
    optimizer = bfw.Optimizer(bfw.Simplex(3), budget=45, seed=0)
    finish(optimizer, lambda x: np.sum((x - [0.5, 0.3, 0.2]) ** 2), n)
    assert optimizer.recommend() == pytest.approx([0.5, 0.3, 0.2], abs=1e-5)
    assert optimizer.result().nfev <= 45


def test_a_slow_trial_holds_up_no_other_worker(tmp_path):
    def loss(x):
        try:
            (tmp_path / "slow").touch(exist_ok=False)
        except FileExistsError:
            Path(tmp_path, f"quick {os.getpid()} {time.monotonic_ns()}").touch()
            return x["a"]
        for _ in range(1200):  # ends only once all the others have
            if len(list(tmp_path.glob("quick*"))) == 7:
                return x["a"]
            time.sleep(0.05)
        return float("nan")

    found = bfw.minimize(loss, SQUARE, budget=8, workers=2, seed=0)
    assert (found.nfev, found.nfail) == (8, 0)


def test_maximize_keeps_the_sign_under_every_rule():
    def height(x):
        return 5 - np.sum((x - [0.5, 0.3, 0.2]) ** 2)

    for options in (
        {},
        {"jac": lambda x: -2 * (x - [0.5, 0.3, 0.2])},
        {"method": "model", "budget": 30},
    ):
        found = bfw.minimize(height, bfw.Simplex(3), maximize=True, seed=0, **options)
        assert found.fun == pytest.approx(5, abs=1e-3)


@pytest.mark.parametrize("has_choice", [False, True])
def test_a_lucky_success_among_failures_is_not_recommended(has_choice):
    a = np.linspace(0, 1, 40)
    fails = (a > 0.6) & (np.arange(40) % 5 != 2)
    variables, known = {"a": bfw.Range(0, 1)}, pd.DataFrame({"a": a})
    if has_choice:
        variables["kind"], known["kind"] = bfw.Choice(["x", "y", "z"]), ["x", "y"] * 20
    optimizer = bfw.Optimizer(bfw.Space(variables), maximize=True, seed=0)
    optimizer.add(known, np.where(fails, np.nan, a + 0.01 * np.cos(99 * a)))
    assert 0.4 < optimizer.recommend()["a"] < 0.6
