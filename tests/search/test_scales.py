"""Variables and outcomes that span decades, results that are mostly alike, and awkward tables."""

import numpy as np
import pytest

import banditfw as bfw


def searched(space, fun, budget, seed, n=6, **options):
    rng, optimizer = (
        np.random.default_rng([seed, 1]),
        bfw.Optimizer(space, budget=budget, seed=seed, **options),
    )
    while trials := optimizer.ask_many(n):
        for trial in trials:
            optimizer.tell(trial, fun(trial.x, rng))
    return optimizer


def peak_in_decades(x, rng):
    return rng.normal(np.exp(-(((np.log10(x["c"]) + 3) / 0.25) ** 2) / 2), 0.05)


@pytest.mark.parametrize("log", [None, True])
def test_a_range_of_decades_is_searched_in_the_logarithm(log):
    space = bfw.Space({"c": bfw.Range(1e-4, 1e-1, log=log)})
    found = [searched(space, peak_in_decades, 24, seed, maximize=True) for seed in range(4)]
    assert np.log10([x.recommend()["c"] for x in found]) == pytest.approx(-3, abs=0.15)


def test_a_wide_range_stays_linear_where_the_results_are():
    space = bfw.Space({"c": bfw.Range(1, 1000)})
    optimizer = searched(space, lambda x, rng: rng.normal(abs(x["c"] - 800), 5), 24, 0)
    assert optimizer.recommend()["c"] == pytest.approx(800, abs=30)


def test_a_log_scale_takes_a_positive_range():
    with pytest.raises(ValueError, match="above 0"):
        bfw.Range(0, 1, log=True)


def count(x, rng):
    return 10 ** (1 + 7 * ((x["a"] - 0.3) ** 2 + (x["b"] - 0.3) ** 2)) * rng.lognormal(0, 0.1)


@pytest.mark.parametrize("seed", range(5))
def test_a_count_that_spans_decades_is_modelled_by_its_logarithm(seed):
    space = bfw.Space({"a": bfw.Range(0, 1), "b": bfw.Range(0, 1)})
    optimizer = searched(space, count, 30, seed)
    assert np.allclose(list(optimizer.recommend().values()), 0.3, atol=0.1)
    assert (optimizer.predict(np.random.default_rng(0).random((50, 2)))["low"] > 0).all()


@pytest.mark.parametrize("penalty", [-1e30, -99999])
def test_a_penalty_value_for_a_bad_run_counts_as_a_failure(penalty):
    def history(bad):
        def made(x, rng):
            return rng.normal(x["T"], 0.5) if x["T"] <= 90 else bad

        return searched(bfw.Space({"T": bfw.Range(20, 120)}), made, 30, 0, maximize=True)

    best = history(penalty).recommend()["T"]
    assert best == pytest.approx(history(np.nan).recommend()["T"], abs=1)
    assert 85 < best <= 90


def ellipse(x, rng):
    distance = ((x["T"] - 70) / 12.4) ** 2 + ((x["pH"] - 7) / 1.24) ** 2
    return rng.normal(80 * (1 - distance / 2), 2) if distance < 1 else 0.0


def test_the_space_is_filled_while_all_results_are_equal():
    space = bfw.Space({"T": bfw.Range(20, 120), "pH": bfw.Range(2, 12)})
    found = [searched(space, ellipse, 48, seed, maximize=True) for seed in range(6)]
    assert sum(x.result().fun > 60 for x in found) >= 5


@pytest.mark.parametrize("step", [None, 0.1, 1])
def test_good_rows_that_just_miss_the_total_lead_to_a_feasible_setting_near_them(step):
    rng = np.random.default_rng(0)
    space = bfw.Space(dict.fromkeys("abc", bfw.Range(0, 100, step=step)))
    optimizer = bfw.Optimizer(space, total=100, maximize=True, seed=0)
    edges = [[100, 0, 0], [0, 100, 0], [0, 0, 100], [50, 50, 0], [50, 0, 50], [0, 50, 50]]
    optimizer.add([*edges, *[[33.3] * 3] * 3], [*rng.uniform(4, 5.2, 6), 9, 9.1, 8.9])
    best = list(optimizer.recommend().values())
    assert sum(best) == pytest.approx(100, abs=1e-9)
    assert best == pytest.approx([33.3] * 3, abs=5)


def test_most_of_a_large_batch_goes_to_the_best_of_a_few_settings():
    def converts(x, rng):
        return float(rng.random() < (0.6 if x["page"] == "D" else 0.05))

    space = bfw.Space({"page": bfw.Choice(list("ABCD"))})
    optimizer = searched(space, converts, 500, 0, n=100, maximize=True)
    shares = optimizer.history()["page"][-100:].value_counts()
    assert shares["D"] > 80
    assert len(shares) == 4
    assert optimizer.recommend()["page"] == "D"


def test_the_best_exact_result_is_kept_however_old(monkeypatch):
    monkeypatch.setattr("banditfw.search.model.rows.MAX_ROWS", 300)
    space = bfw.Space({"k": bfw.Range(0, 999, step=1)})
    optimizer = bfw.Optimizer(space, noise="exact", seed=0)
    optimizer.add(np.arange(400)[:, None], [-1, *np.random.default_rng(0).random(399)])
    assert optimizer.recommend()["k"] == 0


def test_max_step_counts_from_the_setting_in_force():
    space = bfw.Space({"a": bfw.Range(0, 100)})
    optimizer = bfw.Optimizer(space, x0={"a": 50}, max_step=0.1, maximize=True, seed=0)
    for _ in range(4):
        optimizer.tell(trial := optimizer.ask(), -abs(trial.x["a"] - 50))
    optimizer.add([[80]], [-30])
    assert 70 <= optimizer.ask().x["a"] <= 90


def test_small_amounts_count_as_ingredients_in_wide_ranges():
    constraints = ["a + b - c - d == 37", "c + d >= 1", "nonzero(a, b, c, d) <= 2"]
    space = bfw.Space(dict.fromkeys("abcd", bfw.Range(0, 1e6)), constraints=constraints)
    for trial in bfw.Optimizer(space, seed=0).ask_many(6):
        a, b, c, d = trial.x.values()
        assert a + b - c - d == pytest.approx(37, abs=1e-4)
        assert c + d >= 1 - 1e-9
        assert np.count_nonzero([a, b, c, d]) == 2


def test_a_typo_does_not_hide_the_scale():
    rng = np.random.default_rng(0)
    logs = rng.uniform(-4, 0, 30)
    values = rng.normal(70 - 3 * (logs + 2.5) ** 2, 1) * np.where(np.arange(30) == 4, 10, 1)
    optimizer = bfw.Optimizer(bfw.Space({"c": bfw.Range(1e-4, 1)}), maximize=True, seed=0)
    optimizer.add(10 ** logs[:, None], values)
    found = optimizer.predict([[10**-3.5], [10**-2.5]])["mean"]
    assert found.tolist() == pytest.approx([67, 70], abs=1.4)


def test_values_that_repeat_exactly_are_ranked_as_they_were_read():
    rng = np.random.default_rng(0)
    points, values = rng.random((40, 1)), rng.normal(size=40)
    optimizer = bfw.Optimizer(bfw.Space({"a": bfw.Range(0, 1)}), seed=0)
    values[5] = values.min() - 0.01
    optimizer.add([*points, points[0]], [*values, values[0]])
    assert optimizer.recommend()["a"] == points[5, 0]
