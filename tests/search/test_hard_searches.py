"""Searches that once misled the model: idle variables, collapses, rare hits and carry-over."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from chance import assert_rate

import banditfw as bfw
from benchmarks import search_jobs, searches

SQUARE = bfw.Space({"a": bfw.Range(0, 1), "b": bfw.Range(0, 1)})


def test_idle_variables_do_not_soak_up_the_noise():
    """Three of twelve variables matter, and the current setting is already the best."""
    claims = []
    for seed in range(100):
        peak = np.random.default_rng(seed).uniform(0.2, 0.8, 12)
        surface = search_jobs.Surface(np.arange(3), "bowl", peak, np.eye(3))
        job = search_jobs.Search(12, False, surface, "none", 0.25, 12, 36, "best", seed)
        claims.append(job.run().gain().verdict == "better")
    assert_rate(np.logical_not(claims), 0.975)


@pytest.mark.parametrize("seed", range(len(search_jobs.FEATURES)))
def test_every_kind_of_generated_job_runs(seed):
    for found in searches.played((search_jobs.wide, seed)):
        assert found["feature"] == search_jobs.FEATURES[seed].feature
        assert not found["shortfall"] < -0.1


def two_recipes(values):
    space = bfw.Space({"recipe": bfw.Choice(["old", "new"])})
    rows = pd.DataFrame({"recipe": ["old", "new"] * 20, "value": values})
    return bfw.Study.optimize("study", space, data=rows, x0={"recipe": "old"}, maximize=True)


def test_collapses_that_recur_belong_in_the_mean():
    values = np.random.default_rng(0).normal([70, 73] * 20, 1)
    values[[3, 13, 23, 33]] -= 30
    report = two_recipes(values).report()
    assert (report["suspects"], report["collapses"]) == ([], {"value": [4, 14, 24, 34]})
    assert report["gain_interval"][0] <= 0


def test_a_few_clean_pairs_do_not_confirm_a_recipe_that_is_known_to_collapse():
    values = (rng := np.random.default_rng(0)).normal([70, 73] * 20, 0.3)
    values[[3, 13, 23, 33]] -= 30
    study = two_recipes(values)
    sheet = study.ask(8, confirm=True)
    study.tell(sheet.assign(value=rng.normal(70 + 3 * (sheet.recipe == "new"), 0.3)))
    confirmed = study.report()["confirmed"]
    assert (confirmed["interval"][0] > 0, confirmed["verdict"]) == (True, "undecided")


def test_one_such_reading_is_a_typo():
    values = np.random.default_rng(0).normal([70, 73] * 20, 1)
    values[13] -= 30
    report = two_recipes(values).report()
    assert (report["suspects"], report["collapses"]) == ([14], {})
    assert report["gain_interval"][0] > 1


def test_the_report_says_that_a_typo_among_confirmation_runs_counts(tmp_path):
    study = two_recipes(np.random.default_rng(0).normal([70, 73] * 20, 1))
    sheet = study.ask(8, confirm=True)
    values = np.random.default_rng(1).normal(70 + 3 * (sheet.recipe == "new"), 1)
    study.tell(sheet.assign(value=values * [10, *[1] * 7]))
    study.write_report(page := tmp_path / "report.html")
    assert study.report()["confirmed"]["verdict"] == "undecided"
    assert "it counts until it is corrected" in page.read_text(encoding="utf-8")


def test_past_results_at_another_level_are_not_just_called_a_drift(tmp_path):
    study = bfw.Study.optimize("study", SQUARE, data=sloping_rows(), maximize=True, seed=0)
    sheet = study.ask(12)
    study.tell(sheet.assign(value=np.random.default_rng(1).normal(5 * sheet.a + 8, 1)))
    study.write_report(page := tmp_path / "report.html")
    assert "a shift since the past results" in page.read_text(encoding="utf-8")


def test_collapses_count_against_a_limit_from_below():
    rng, space = np.random.default_rng(0), bfw.Space({"recipe": bfw.Choice(["old", "new"])})
    optimizer = bfw.Optimizer(space, limits=["gloss >= 78"], maximize=True, seed=0)
    gloss = rng.normal(81, 0.5, 60) - 40 * (np.arange(60) % 8 == 1)
    results = {"value": rng.normal([70, 73] * 30, 1), "gloss": gloss}
    optimizer.add({"recipe": ["old", "new"] * 30}, results)
    assert optimizer.predict([{"recipe": "new"}], outcome="gloss")["mean"][0] < 78


def test_a_typo_among_yields_that_are_mostly_zero_is_suspect():
    is_suspect = []
    for seed in range(15):
        rng = np.random.default_rng(seed)
        rows = pd.DataFrame(rng.random((40, 2)), columns=["a", "b"])
        heights = 1 - np.hypot(rows.a - 0.6, rows.b - 0.5) / 0.33
        rows["value"] = np.where(heights > 0, abs(rng.normal(90 * heights, 2)), 0)
        typo = rows["value"].nlargest(5).index[-1]
        rows.loc[typo, "value"] *= 10
        study = bfw.Study.optimize(f"study {seed}", SQUARE, data=rows, maximize=True)
        is_suspect.append(typo + 1 in study.report()["suspects"])
    assert sum(is_suspect) >= 13


def sloping_rows():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.random((30, 2)), columns=["a", "b"])
    return rows.assign(value=rng.normal(5 * rows.a, 1))


@pytest.mark.parametrize("typo", [70, -7])
def test_a_setting_far_outside_the_space_is_left_out_and_named(typo, tmp_path):
    rows, options = sloping_rows(), {"x0": {"a": 0.5, "b": 0.5}, "maximize": True, "seed": 0}
    clean = bfw.Study.optimize("clean", SQUARE, data=rows[:-1], **options).report()
    rows.loc[29, "a"] = typo
    with pytest.warns(UserWarning, match="leaves out ticket 30"):
        study = bfw.Study.optimize("study", SQUARE, data=rows, **options)
    report = study.report()
    assert (report["far_outside"], report["gain_interval"]) == ([30], clean["gain_interval"])
    study.write_report(page := tmp_path / "report.html")
    assert "Ticket 30 is far outside the space" in page.read_text(encoding="utf-8")


def test_a_wide_history_informs_a_narrow_space():
    narrow = bfw.Space(dict.fromkeys("ab", bfw.Range(0.45, 0.55)))
    study = bfw.Study.optimize("study", narrow, data=sloping_rows(), maximize=True)
    assert study.report()["far_outside"] == []


@pytest.mark.parametrize("seed", range(5))
def test_every_hit_is_run_again_before_it_is_explained_away(seed):
    rng, variables = np.random.default_rng(seed), dict.fromkeys("abcd", bfw.Range(0, 1))
    space = bfw.Space(variables, context={"campaign": bfw.Choice(["earlier", "now"])})
    rows = pd.DataFrame(rng.random((40, 4)), columns=[*"abcd"])
    values = np.r_[rng.normal(15, 4, 38), 70, 65]
    optimizer = bfw.Optimizer(space, maximize=True, seed=seed)
    optimizer.add(rows.assign(campaign=["earlier"] * 28 + ["now"] * 12), values)
    asked = [trial.x["a"] for trial in optimizer.ask_many(6, context={"campaign": "now"})]
    assert set(rows.a[-2:]) <= set(asked)


def weekly_budget(seed, kept, delay=0):
    """TV is the best channel in the long run, but brings only part of that at once."""
    rng = np.random.default_rng(seed)
    season = np.cos(2 * np.pi * np.arange(104) / 52.18)
    weeks = pd.DataFrame({"tv": rng.normal(45 + 10 * season, 7).round()})
    weeks["search"] = ((100 - weeks.tv) * rng.uniform(0.3, 0.7, 104)).round()
    weeks["social"] = 100 - weeks.tv - weeks.search
    stock = weeks.tv.ewm(alpha=1 - kept, adjust=False).mean().shift(delay).bfill()
    weeks["value"] = rng.normal(500 + 60 * season + long_run(weeks.assign(tv=stock)), 5)
    weeks["date"] = pd.date_range("2025-01-06", periods=104, freq="7D")
    space = bfw.Space(dict.fromkeys(["tv", "search", "social"], bfw.Range(5, 80, step=1)))
    options = {"total": 100, "x0": {"tv": 50, "search": 25, "social": 25}, "maximize": True}
    return bfw.Study.optimize("study", space, data=weeks, seed=seed, **options)


def long_run(spend):
    return 4 * spend["tv"] + 22 * np.sqrt(spend["search"]) + 8 * np.sqrt(spend["social"])


@pytest.mark.parametrize(("seed", "kept", "delay"), [(0, 0.8, 0), (1, 0.5, 0), (2, 0.6, 2)])
def test_carry_over_is_found_and_a_gain_is_for_the_long_run(seed, kept, delay):
    report = weekly_budget(seed, kept, delay).report(level=0.999)
    true_gain = long_run(report["recommended"]) - long_run(report["start"])
    assert report["carry_over"] == ["tv"]
    assert report["gain_interval"][0] <= true_gain <= report["gain_interval"][1]
    assert true_gain > -10


def test_no_carry_over_is_found_where_there_is_none():
    assert weekly_budget(0, 0).report()["carry_over"] == []


def test_runs_that_alternate_confirm_nothing_under_carry_over():
    study = weekly_budget(0, 0.8)
    with pytest.warns(UserWarning, match="'tv' carries over"):
        weeks = study.ask(8, confirm=True)
    dates = pd.date_range("2027-01-04", periods=8, freq="7D")
    study.tell(weeks.assign(value=560 + long_run(weeks.assign(tv=52)), date=dates))
    confirmed = study.report()["confirmed"]
    assert (confirmed["verdict"], confirmed["interval"]) == ("undecided", None)
    assert confirmed["carry_over"] == ["tv"]


def test_a_variable_that_is_seldom_on_is_no_special_occasion():
    rng = np.random.default_rng(0)
    optimizer = bfw.Optimizer(SQUARE, x0={"a": 0, "b": 0.5}, maximize=True, seed=0)
    points = np.column_stack([rng.random(104) < 0.35, rng.random(104)])
    dates = list(pd.date_range("2025-01-06", periods=104, freq="7D"))
    optimizer.add(points, rng.normal(3 * points[:, 0], 1), batch=dates)
    assert optimizer.gain().verdict == "better"


def test_thousands_of_rows_show_an_effect_that_a_few_hundred_cannot():
    rng, space = np.random.default_rng(0), bfw.Space({"m": bfw.Choice(["old", "new"])})
    optimizer, is_new = bfw.Optimizer(space, x0={"m": "old"}, maximize=True), rng.random(4000) < 0.5
    optimizer.add({"m": np.where(is_new, "new", "old")}, rng.normal(0.25 * is_new, 1))
    gain = optimizer.gain()
    assert gain.verdict == "better"
    assert gain.mean == pytest.approx(0.25, abs=0.14)


@pytest.mark.parametrize("seed", range(4))
def test_the_noise_is_found_from_more_rows_than_the_chain_sees(seed):
    rng, space = np.random.default_rng(seed), bfw.Space(dict.fromkeys("abcdef", bfw.Range(0, 1)))
    optimizer, points = bfw.Optimizer(space, seed=0), rng.random((900, 6))
    optimizer.add(points, rng.normal(points[:, 0], 1))
    assert optimizer.result().noise == pytest.approx(1, abs=0.3)


def test_fine_steps_go_with_a_count_of_ingredients():
    variables = dict.fromkeys("abcd", bfw.Range(0, 1e7, step=0.01))
    space = bfw.Space(variables, constraints=["c + d >= 1", "nonzero(a, b, c, d) <= 2"])
    assert all(space.contains(trial.x) for trial in bfw.Optimizer(space, seed=0).ask_many(4))


@pytest.mark.parametrize("step", [np.float32(0.1), float(np.float32(0.1))])
def test_a_step_in_single_precision_stays_within_the_bounds(step):
    optimizer = bfw.Optimizer(bfw.Space({"a": bfw.Range(0, 1, step=step)}), seed=0)
    largest = max(trial.x["a"] for trial in optimizer.ask_many(11))
    assert largest == (1 if isinstance(step, np.float32) else 9 * step)


def test_large_programmes_are_not_stacked():
    names, rng = [f"x{j}" for j in range(20)], np.random.default_rng(0)
    sums = (
        " + ".join(f"{w:.3f} * {x}" for w, x in zip(row, names, strict=True))
        for row in rng.random((300, 20))
    )
    space = bfw.Space(
        dict.fromkeys(names, bfw.Range(0, 1)), constraints=[f"{x} <= 5" for x in sums]
    )
    tracemalloc.start()
    trial = bfw.Optimizer(space, seed=0).ask()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert space.contains(trial.x)
    assert peak < 50e6  # all of them at once take over 100 MB
