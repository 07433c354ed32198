"""What a search claims on readings that misbehave, and how confirmation runs test the claim.

Rates are held loosely here, on few seeds. The suite `searches` measures them.
"""

import datetime
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from chance import assert_rate

import banditfw as bfw
from banditfw.search.recommend.gain import Confirmation, roles_to_confirm
from banditfw.search.strategy import Suggestion
from benchmarks import verdict_jobs

SQUARE = bfw.Space({"a": bfw.Range(0, 1), "b": bfw.Range(0, 1)})
MIDDLE = {"a": 0.5, "b": 0.5}


def finish(optimizer, fun, n=6):
    while trials := optimizer.ask_many(n):
        for trial in trials:
            optimizer.tell(trial, fun(trial.x))
    return optimizer


def slope(rng, sd=0.1):
    return lambda x: rng.normal(x["a"], sd)


def verdicts(jobs, repeats):
    """Each run has a seed of its own, since runs with one seed share their luck."""
    return np.array([verdict_jobs.judged(job, k) for k, job in enumerate([*jobs] * repeats)])


def test_no_gain_is_claimed_where_there_is_none():
    is_claimed, covers, _ = verdicts(verdict_jobs.NO_GAIN.values(), 8).T
    assert_rate(1 - is_claimed, 0.975)
    assert_rate(covers, 0.95)


def test_a_true_gain_is_found_and_covered():
    is_claimed, covers, _ = verdicts(verdict_jobs.GAIN.values(), 15).T
    assert_rate(is_claimed, 0.95)
    assert_rate(covers, 0.95)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_positive_gain_is_better_whatever_the_goal(sign):
    optimizer = bfw.Optimizer(SQUARE, budget=18, x0=MIDDLE, maximize=sign > 0, seed=0)
    gain = finish(optimizer, slope(np.random.default_rng(0), 0.02)).gain()
    assert gain.verdict == "better"
    assert gain.confirmed is None
    assert gain.setting == optimizer.recommend()
    assert gain.mean == pytest.approx(sign * (gain.setting["a"] - 0.5), abs=0.06)
    narrow = optimizer.gain(level=0.5)
    assert gain.low < narrow.low < narrow.high < gain.high


def test_a_gain_takes_a_current_setting_and_results():
    with pytest.raises(ValueError, match="no current setting"):
        bfw.Optimizer(SQUARE).gain()
    with pytest.raises(ValueError, match="at least 3 results"):
        bfw.Optimizer(SQUARE, x0=MIDDLE).gain()


def test_a_current_setting_that_breaks_a_constraint_is_only_compared_with():
    space = bfw.Space({"a": bfw.Range(0, 1), "b": bfw.Range(0, 1)}, constraints=["a <= 0.3"])
    with pytest.warns(UserWarning, match="a <= 0.3.*never asked"):
        optimizer = bfw.Optimizer(space, budget=18, x0={"a": 0.9, "b": 0.5}, maximize=True, seed=0)
    optimizer.add([[0.9, 0.5], [0.9, 0.5], [0.2, 0.5]], [0.89, 0.91, 0.2])
    finish(optimizer, slope(np.random.default_rng(0), 0.02))
    assert optimizer.history()["a"][3:].max() <= 0.3
    assert optimizer.recommend()["a"] <= 0.3
    assert optimizer.gain().verdict == "worse"
    with pytest.raises(ValueError, match="not allowed"):
        optimizer.ask(confirm=True)


def test_confirmation_runs_come_in_pairs_past_the_budget_and_give_students_interval():
    rng = np.random.default_rng(0)
    optimizer = bfw.Optimizer(SQUARE, budget=18, x0=MIDDLE, maximize=True, seed=0)
    best, differences, firsts = finish(optimizer, slope(rng)).recommend(), [], set()
    sheet = optimizer.ask_many(24, confirm=True)
    for day, pair in enumerate(zip(sheet[::2], sheet[1::2], strict=True)):
        values = {trial.x == MIDDLE: rng.normal(trial.x["a"] + day % 3, 0.1) for trial in pair}
        for trial in pair:
            optimizer.tell(trial, values[trial.x == MIDDLE], date=datetime.date(2026, 1, 1 + day))
        assert best in [trial.x for trial in pair]
        differences.append(values[False] - values[True])
        firsts.add(pair[0].x == MIDDLE)
    confirmed, theirs = optimizer.gain().confirmed, scipy.stats.ttest_1samp(differences, 0)
    wanted = theirs.confidence_interval(1 - 0.85 * 0.05)
    assert [confirmed.low, confirmed.high] == pytest.approx(wanted)
    assert confirmed.verdict == "better"
    assert confirmed.setting == best
    assert len(firsts) == 2


@pytest.mark.parametrize(("size", "looks_after"), [(6, 6), (2, 2), (4, 2)])
def test_confirmation_runs_hold_however_often_one_looks(size, looks_after):
    """The risk is high, so that a few hundred runs can tell it from twice as much."""
    rng, space, decided = np.random.default_rng(0), bfw.Space({"m": bfw.Choice(["old", "new"])}), []
    for seed in range(300):
        optimizer = bfw.Optimizer(space, x0={"m": "old"}, seed=seed)
        optimizer.add({"m": ["old", "new"] * 2}, [1, 0, 1.1, 0.1])
        campaign, lows = optimizer._campaign, []
        for _ in range(6):
            roles = roles_to_confirm(campaign.problem, campaign.trials, size, apart=False)
            with mock.patch.object(
                campaign, "_confirmations", lambda *_, roles=roles: as_runs(roles)
            ):
                sheet = optimizer.ask_many(size, confirm=True)
            for k, trial in enumerate(sheet, 1):
                optimizer.tell(trial, rng.normal())
                if k % looks_after == 0:
                    goal, posterior = campaign.problem.outcomes.goals[0], campaign.posterior()
                    runs = Confirmation.of(campaign.problem, campaign.trials, posterior, (), goal)
                    mean, low, _ = runs.interval(0.7)
                    lows.append(abs(mean) - (mean - low))
        decided.append(max(lows) > 0)
    assert_rate(np.logical_not(decided), 0.7)


def as_runs(roles):
    """Stand in for the choice of a candidate, which would fit a model for every sheet."""
    return [Suggestion(np.array([float(role == "candidate")]), role=role) for role in roles]


def test_one_pair_confirms_nothing():
    optimizer = bfw.Optimizer(SQUARE, budget=12, x0=MIDDLE, maximize=True, seed=0)
    finish(optimizer, fun := slope(np.random.default_rng(0), 0.01))
    for trial in optimizer.ask_many(2, confirm=True):
        optimizer.tell(trial, fun(trial.x))
    assert optimizer.gain().confirmed.verdict == "undecided"


def with_a_typo():
    rng = np.random.default_rng(0)
    optimizer = bfw.Optimizer(SQUARE, x0=MIDDLE, maximize=True, seed=0)
    points = rng.random((25, 2))
    optimizer.add(points, [*rng.normal(70, 1, 24), 542])
    return optimizer, dict(zip("ab", points[-1], strict=True))


def test_a_typo_is_asked_again_and_nothing_is_claimed_from_it():
    optimizer, mistyped = with_a_typo()
    assert optimizer.recommend() != mistyped
    assert optimizer.gain().high < 4
    assert optimizer.predict([mistyped])["high"][0] < 75
    assert [trial.x for trial in optimizer.ask_many(6)].count(mistyped) >= 1


@pytest.mark.parametrize(("again", "is_peak"), [(54.2, False), (541, True)])
def test_a_second_run_tells_a_typo_from_a_narrow_peak(again, is_peak):
    optimizer, eligible = with_a_typo()
    for trial in optimizer.ask_many(6):
        optimizer.tell(trial, again if trial.x == eligible else 70 + trial.id % 3 / 2)
    assert (optimizer.predict([eligible])["mean"][0] > 90) == is_peak
    assert is_peak or optimizer.recommend() != eligible


def test_rare_successes_are_not_outliers():
    points = np.random.default_rng(0).random((30, 2))
    optimizer = bfw.Optimizer(SQUARE, maximize=True, seed=0)
    optimizer.add(points, 80 * (np.arange(30) == 7))
    assert list(optimizer.recommend().values()) == points[7].tolist()


def seasonal_weeks(rng):
    """A unit of TV is worth 0.6, and it was bought for the high season."""
    season = np.sin(2 * np.pi * np.arange(104) / 52.18)
    tv = np.clip(30 + 15 * season + rng.normal(0, 4, 104), 0, 60)
    weeks = pd.DataFrame({"tv": tv, "web": rng.uniform(10, 50, 104)})
    weeks["value"] = 500 + 0.6 * tv + weeks["web"] + 80 * season + rng.normal(0, 5, 104)
    return weeks.assign(date=pd.date_range("2024-01-01", periods=104, freq="7D"))


def test_a_season_is_not_credited_to_spend_in_whatever_order_the_rows_come():
    weeks, gains = seasonal_weeks(np.random.default_rng(0)), []
    space = bfw.Space({"tv": bfw.Range(0, 60), "web": bfw.Range(10, 50)})
    for rows in (weeks, weeks[::-1]):
        optimizer = bfw.Optimizer(space, x0={"tv": 20, "web": 30}, maximize=True, seed=0)
        optimizer.add(rows[["tv", "web"]], rows["value"], batch=rows["date"])
        gains.append(optimizer.gain(where=["tv == 40", "web == 30"], level=0.999))
    assert gains[0] == gains[1]
    assert gains[0].low < 20 * 0.6 < gains[0].high < 20 * 4  # the season would make it over 100


def test_undated_rows_that_are_sorted_by_result_show_no_drift():
    rng = np.random.default_rng(0)
    points = rng.random((30, 2))
    values = rng.normal(points[:, 0], 0.05)
    optimizer = bfw.Optimizer(SQUARE, x0=MIDDLE, maximize=True, seed=0)
    optimizer.add(points[np.argsort(values)], np.sort(values))
    assert optimizer.gain().low > 0.2


def test_a_setting_that_is_the_same_all_day_is_confounded_with_the_day():
    rng, days = np.random.default_rng(0), np.repeat(np.arange(6), 8)
    points = np.column_stack([days / 5, rng.random(48)])
    values = np.array([0, 3, -2, 1, -3, 2.5])[days] + rng.normal(0, 0.1, 48)
    optimizer = bfw.Optimizer(SQUARE, x0={"a": 0.8, "b": 0.5}, maximize=True, seed=0)
    optimizer.add(points, values, batch=[f"day {day}" for day in days])
    assert optimizer.gain(where=["a == 0.2"]).low < 3


def test_a_prediction_is_for_the_baseline_as_it_now_stands():
    rng, days = np.random.default_rng(0), np.arange(40)
    dates = [datetime.date(2026, 1, 1) + datetime.timedelta(int(day)) for day in days]
    optimizer = bfw.Optimizer(SQUARE, seed=0)
    optimizer.add(rng.random((40, 2)), rng.normal(days / 2, 0.3), batch=dates)
    assert optimizer.predict([MIDDLE])["mean"][0] == pytest.approx(19.5, abs=1)


ROOM = bfw.Space({"a": bfw.Range(0, 1)}, context={"humidity": bfw.Range(20, 80)})


def dried(x, rng):
    """The best setting follows the humidity, which also lifts every result."""
    return rng.normal(x["humidity"] / 10 - 20 * (x["a"] - x["humidity"] / 100) ** 2, 0.1)


def test_results_from_one_context_inform_another():
    rng = np.random.default_rng(0)
    optimizer = bfw.Optimizer(ROOM, x0={"a": 0.5}, maximize=True, seed=0)
    for humidity in (25, 75, 40, 60, 30, 80):
        for trial in optimizer.ask_many(6, context={"humidity": humidity}):
            assert trial.x["humidity"] == humidity
            optimizer.tell(trial, dried(trial.x, rng))
    assert optimizer.recommend()["a"] == pytest.approx(0.8, abs=0.08)
    assert optimizer.recommend(context={"humidity": 33})["a"] == pytest.approx(0.33, abs=0.08)
    assert optimizer.gain(context={"humidity": 70}).mean == pytest.approx(0.8, abs=0.4)
    assert optimizer.gain(context={"humidity": 50}).high < 0.5


def test_the_context_is_recorded_as_it_turned_out():
    optimizer = bfw.Optimizer(ROOM, seed=0)
    trial = optimizer.ask()
    with pytest.raises(ValueError, match="lacks the context 'humidity'"):
        optimizer.tell(trial, 1.0)
    optimizer.tell(trial, 1.0, x={"humidity": 44})
    assert optimizer.ask().x["humidity"] == 44 == optimizer.history()["humidity"][0]
    bfw.save(optimizer, "room.bfw")
    pd.testing.assert_frame_equal(bfw.load("room.bfw").history(), optimizer.history())


@pytest.mark.parametrize(
    ("context", "cause"),
    [({"humidty": 40}, "humidity"), ({"a": 0.3}, "it is chosen"), ({"humidity": 400}, "20 to 80")],
)
def test_a_wrong_context_is_refused(context, cause):
    optimizer = bfw.Optimizer(ROOM, seed=0)
    with pytest.raises(ValueError, match=cause):
        optimizer.ask(context=context)
    assert not optimizer.pending


def test_a_prediction_allows_for_a_total_that_no_result_had():
    rng, space = np.random.default_rng(0), bfw.Space(dict.fromkeys("ab", bfw.Range(0, 100)))
    optimizer, a = bfw.Optimizer(space, total=100, seed=0), rng.uniform(0, 100, 30)
    optimizer.add(np.column_stack([a, 100 - a]), rng.normal(3 * a + 3.2 * (100 - a), 0.5))
    found = optimizer.predict([[50, 50], [60, 60]])
    assert found["high"][0] - found["low"][0] < 3
    assert found["low"][1] < 6.2 * 60 < found["high"][1]


@pytest.mark.parametrize(
    ("n", "good_weeks"),
    [(156, [6, 15, 26, 35, 46, 50]), (65, range(46, 51)), (52, range(30, 52)), (52, [9, 26, 40])],
)
def test_good_weeks_that_were_foreseen_are_not_credited_to_spend(n, good_weeks):
    rng, is_good = np.random.default_rng(0), np.isin(np.arange(n) % 52, good_weeks)
    points = np.column_stack([rng.normal(0.4 + 0.3 * is_good, 0.05), rng.random(n)])
    optimizer = bfw.Optimizer(SQUARE, x0={"a": 0.4, "b": 0.5}, maximize=True, seed=0)
    dates = list(pd.date_range("2025-01-06", periods=n, freq="7D"))
    optimizer.add(points, rng.normal(100 * is_good, 8), batch=dates)
    assert optimizer.gain(where=["a == 0.7"]).mean < 40


def test_the_current_mix_at_another_total_is_rounded_to_the_steps():
    space = bfw.Space(dict.fromkeys("abc", bfw.Range(0, 80, step=1)))
    optimizer = bfw.Optimizer(space, total=100, x0={"a": 50, "b": 25, "c": 25}, seed=0)
    rng = np.random.default_rng(0)
    optimizer.add(rng.multinomial(100, [0.4, 0.3, 0.3], 30), rng.normal(size=30))
    pair = optimizer.ask_many(2, where=["a + b + c == 115"], confirm=True)
    assert {"a": 57, "b": 29, "c": 29} in [trial.x for trial in pair]


def confirming(n):
    optimizer = bfw.Optimizer(SQUARE, budget=18, x0=MIDDLE, maximize=True, seed=0)
    finish(optimizer, fun := slope(np.random.default_rng(0), 0.02))
    trials = optimizer.ask_many(n, confirm=True)
    return optimizer, fun, sorted(trials, key=lambda trial: trial.x == MIDDLE)


@pytest.mark.parametrize(("value", "made"), [(-1e30, None), (0, {"a": 0})])
def test_a_pair_with_a_failure_or_another_setting_is_left_out(value, made):
    optimizer, fun, (*others, control) = confirming(10)
    optimizer.tell(control, value, x=made)
    for trial in others:
        optimizer.tell(trial, fun(trial.x))
    confirmed = optimizer.gain().confirmed
    assert confirmed.mean == pytest.approx(confirmed.setting["a"] - 0.5, abs=0.06)


def test_a_confirmation_counts_every_pair_until_it_is_corrected():
    optimizer, fun, (collapsed, *others) = confirming(10)
    optimizer.tell(collapsed, -30)
    for trial in others:
        optimizer.tell(trial, fun(trial.x))
    assert optimizer.gain().confirmed.mean < -5
    optimizer.correct(collapsed, fun(collapsed.x))
    assert optimizer.gain().confirmed.verdict == "better"


def test_a_setting_that_fails_more_often_is_not_confirmed():
    optimizer, fun, trials = confirming(12)
    for k, trial in enumerate(trials):
        optimizer.tell(trial, np.nan if k < 2 else fun(trial.x))
    confirmed = optimizer.gain().confirmed
    assert (confirmed.low > 0, confirmed.verdict) == (True, "undecided")


def test_confirmation_runs_speak_only_for_their_own_context():
    rng, optimizer = (
        np.random.default_rng(0),
        bfw.Optimizer(ROOM, x0={"a": 0.5}, maximize=True, seed=0),
    )
    for confirm in (False, False, True):
        for trial in optimizer.ask_many(8, context={"humidity": 75}, confirm=confirm):
            optimizer.tell(trial, dried(trial.x, rng))
    assert optimizer.gain(context={"humidity": 70}).confirmed.verdict == "better"
    assert optimizer.gain(context={"humidity": 30}).confirmed is None
