import copy
import math
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from chance import assert_rate
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import integrate, optimize, stats

import banditfw as bfw
from banditfw.bandits.comparison import (
    Cells,
    Values,
    WaveComparison,
    confidence_sequence,
    wave_terms,
)
from banditfw.bandits.splits.standing import within_bounds
from benchmarks import splits

ARMS = ["old", "new", "other"]


def table(visitors, conversions, arms=ARMS):
    return pd.DataFrame(
        {"visitors": visitors, "conversions": conversions}, arms[: len(conversions)]
    )


def tell_exactly(test, rates, n=6000):
    """Tell a wave whose counts are just what its shares and these rates would give."""
    wave = test.ask()
    visitors = (n * wave.shares).round()
    test.tell(wave, table(visitors.array, (visitors * rates).round().array, list(visitors.index)))
    return wave


def comparison_of(cells, prior=100.0):
    """Compare arm 1 with arm 0, over waves in rows."""
    sums = wave_terms(cells.at(np.s_[:, 1:]), cells.at(np.s_[:, :1])).sum(axis=1)
    return WaveComparison(
        sums, Values(cells.squares.sum() / (cells.n - 1).sum(), False, False), 0.05, prior
    )


def test_the_lift_is_mantel_and_haenszels_risk_ratio():
    """Rothman and Greenland's formula, on strata in which the pooled rates point the other way."""
    (n_old, k_old), (n_new, k_new) = np.array([[[900, 100], [180, 5]], [[100, 900], [24, 63]]])
    test = bfw.SplitTest(ARMS[:2])
    for n, k in zip(np.c_[n_old, n_new], np.c_[k_old, k_new], strict=True):
        test.tell(test.ask(), table(n, k), shares=n / n.sum())
    ratio = (k_new * n_old / (n_old + n_new)).sum() / (k_old * n_new / (n_old + n_new)).sum()
    assert k_new.sum() < k_old.sum()
    assert ratio > 1
    assert test.estimate().lift["new"] == pytest.approx(ratio - 1)


def test_in_one_wave_the_error_is_welchs_and_the_lift_is_where_a_t_test_turns():
    old, new = (
        np.random.default_rng(0).normal(5, 1, 900),
        np.random.default_rng(1).normal(6, 4, 200),
    )
    cells = Cells(
        *np.array([[[x.size, x.mean(), x.size * x.var()] for x in (old, new)]]).transpose(2, 0, 1)
    )
    found = comparison_of(cells)
    welch = stats.ttest_ind(new, old, equal_var=False).statistic
    assert found.difference / found.error == pytest.approx(welch)
    _, low, high = found.lifts()
    for end, side in ((low, 1), (high, -1)):
        t = stats.ttest_ind(new, (1 + end) * old, equal_var=False).statistic
        assert t == pytest.approx(side * found.margin / found.error)


def test_gaussian_walks_cross_the_bound_nearly_as_often_as_it_allows():
    """Too seldom would mean that the correction for looks between waves gives nothing back."""
    rng, n, n_waves = np.random.default_rng(0), 1e4, 60
    means = rng.normal(0, n**-0.5, (2, n_waves, 6000))
    cells = [Cells(np.full_like(x, n), x, np.full_like(x, n - 1)) for x in means]
    found = WaveComparison(
        wave_terms(*cells).cumsum(axis=1), Values(1.0, False, False), 0.05, 2 * n, moment=True
    )
    assert 0.024 < (abs(found.lead) > 1).any(axis=0).mean() < 0.05


@pytest.mark.parametrize("moment", [False, True])
@pytest.mark.parametrize(("u", "risk"), [(0.01, 0.5), (4, 0.05), (900, 1e-4)])
def test_at_the_bound_the_mixtures_likelihood_ratio_is_one_over_the_risk(u, risk, moment):
    total = math.sqrt(u * confidence_sequence(u, risk, moment=moment))

    def mixed(x):
        return (x * x) ** moment * stats.norm.pdf(x) * math.exp(x * total - u * x * x / 2)

    assert integrate.quad(mixed, -30, 30, points=[0, total / (1 + u)])[0] == pytest.approx(
        1 / risk, 1e-4
    )


def test_generated_tests_are_valid_decide_and_lose_little():
    found = pd.DataFrame([splits.run(splits.ours, seed) for seed in range(130)])
    rest = found[~found.tie]
    assert_rate(found.covered, 0.95)
    assert_rate(~found.named | (found.right & ~found.tie), 0.97)
    assert rest.right.mean() > 0.72
    assert rest.lost.sum() < 0.33 * rest.even.sum()


def test_an_arm_that_has_missed_its_rare_orders_is_not_ruled_out():
    """Forty visitors at 3% buy nothing in three cases of ten."""
    test = bfw.SplitTest(ARMS[:2], visitors=20_000)
    test.tell(test.ask(), table([20_000, 100], [600, 0]), shares=[0.995, 0.005])
    assert test.winner is None
    assert test.estimate().high["new"] > 0


@pytest.mark.parametrize(
    ("n", "n_sales", "winner"), [(300, 0, None), (1000, 1, None), (2500, 0, "old")]
)
def test_an_arm_may_sell_seldom_at_a_higher_price(n, n_sales, winner):
    """At 100 from 0.5% it would equal the control, which has 10 from 5%."""
    test = bfw.SplitTest(ARMS[:2], visitors=20_000)
    values = np.r_[10 * (np.arange(n) < n / 20), 100 * (np.arange(n) < n_sales)]
    test.tell(test.ask(), np.repeat(ARMS[:2], n), values)
    assert test.winner == winner


def test_a_control_without_conversions_gives_a_lower_end():
    test = bfw.SplitTest(ARMS)
    test.tell(test.ask(), table(5000, [0, 250, 0]))
    assert 1 < test.estimate().low["new"] < test.estimate().lift["new"] == math.inf


def test_a_small_arm_that_varies_more_has_its_own_variance():
    test = bfw.SplitTest(ARMS[:2], visitors=10_000)
    day = pd.DataFrame({"visitors": [9500, 500], "mean": [10, 11], "sd": [1, 10]}, ARMS[:2])
    test.tell(test.ask(), day, shares=[0.95, 0.05])
    assert test.winner is None


@pytest.mark.parametrize(("maximize", "winner"), [(True, "new"), (False, "other")])
def test_visitors_move_to_the_winner(maximize, winner):
    test = bfw.SplitTest(ARMS, visitors=100_000, maximize=maximize)
    assert test.visitors_needed == math.inf
    shares = [tell_exactly(test, [0.1, 0.115, 0.085]).shares[winner] for _ in range(14)]
    assert shares[0] == pytest.approx(1 / 3)
    assert shares == sorted(shares)
    assert shares[-1] == 1
    assert (test.winner, test.visitors_needed) == (winner, 0)
    lifts = test.estimate()
    assert_allclose(lifts.lift, [0, 0.15, -0.15], atol=0.01)
    assert lifts.could_be_best.tolist() == [arm == winner for arm in ARMS]
    assert lifts.low[winner] * lifts.high[winner] > 0
    assert test.estimate(1 - 1e-9).could_be_best.all()


def test_the_visitors_needed_are_those_that_a_decision_then_takes():
    test = bfw.SplitTest(ARMS[:2], visitors=100_000, lower=0.5)
    tell_exactly(test, [0.1, 0.108])
    needed, taken = test.visitors_needed, 0
    while test.winner is None:
        tell_exactly(test, [0.1, 0.108])
        taken += 6000
    assert taken - 6000 <= needed <= taken


def test_the_control_stays_until_there_is_a_winner_and_open_waves_count():
    test = bfw.SplitTest(ARMS, visitors=30_000)
    tell_exactly(test, [0.05, 0.1, 0.105])
    first, second = test.ask().shares, test.ask().shares
    assert not test.estimate().could_be_best["old"]
    assert first["old"] == pytest.approx(first["other"] / 7)
    assert second["new"] < first["new"] < first["other"]


def test_a_verdict_outlasts_a_wobble_but_not_a_reversal():
    test = bfw.SplitTest(ARMS[:2], visitors=60_000, lower=0.5)
    tell_exactly(test, [0.1, 0.13])
    first = test.estimate().low["new"]
    tell_exactly(test, [0.105, 0.1])
    assert test.winner == "new"
    assert 0 < test.estimate().low["new"] <= first
    tell_exactly(test, [0.12, 0.1])
    assert test.winner is None
    assert test.estimate().low["new"] < 0


@given(st.lists(st.tuples(*[st.floats(0.01, 1)] * 3), min_size=2, max_size=6))
def test_bounded_shares_are_the_nearest_in_relative_entropy(rows):
    weights, below, above = np.array(rows).T
    lower, upper = below / len(rows), np.minimum(1 / len(rows) + above, 1)
    shares = within_bounds(weights, lower, upper)
    assert shares.sum() == pytest.approx(1)
    assert ((lower <= shares) & (shares <= upper)).all()
    gradient = -weights / shares
    least = optimize.linprog(
        gradient, A_eq=[np.ones(len(rows))], b_eq=[1], bounds=np.c_[lower, upper]
    )
    assert gradient @ shares == pytest.approx(least.fun, rel=1e-6)


def test_bounds_hold_after_a_winner_too():
    test = bfw.SplitTest(ARMS, lower={"old": 0.2}, upper=0.7)
    for _ in range(4):
        shares = tell_exactly(test, [0.05, 0.2, 0.1]).shares
    assert test.winner == "new"
    assert shares["new"] == 0.7
    assert shares.sum() == pytest.approx(1)
    assert shares["old"] >= 0.2


def test_arms_come_and_go():
    test = bfw.SplitTest(ARMS[:2])
    tell_exactly(test, [0.05, 0.1])
    early = test.ask()
    assert test.amend(add="other") == ["Added the arm 'other'."]
    assert test.winner is None
    with pytest.raises(ValueError, match="'other' is no arm of this wave"):
        test.tell(early, ["other"], [1])
    tell_exactly(test, [0.2, 0.4, 0.3], n=30_000)
    assert test.estimate().lift["other"] == pytest.approx(0.5, abs=0.01)
    assert test.winner == "new"
    test.amend(retire="new")
    assert test.ask().shares["new"] == 0
    assert test.winner == "other"
    test.amend(retire="other")
    assert test.winner is None
    test.amend(add="new")
    assert test.winner == "new"


def test_every_form_of_results_gives_the_same_answer():
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"arm": rng.choice(ARMS, 3000), "value": rng.random(3000) < 0.1})
    log.index += 100
    sums = log.groupby("arm").value.agg(visitors="size", conversions="sum", mean="mean", sd="std")
    found = []
    for results in (
        (log.arm, log.value),
        (log.arm, log.value.sample(frac=1, random_state=0)),
        (np.array(log.arm, str), log.value.tolist()),
        (log,),
        (sums[["visitors", "conversions"]],),
        (sums[["sd", "visitors", "mean"]].reset_index().rename(columns=str.upper),),
    ):
        test = bfw.SplitTest(ARMS)
        test.tell(wave := test.ask(), *results)
        test.tell(wave.id, log)  # the same figures again
        found.append(test.estimate())
        assert_frame_equal(found[-1], found[0])


@pytest.mark.parametrize("unit", [1e-60, 1e60])
def test_the_unit_does_not_matter(unit):
    def lifts(unit):
        test = bfw.SplitTest(ARMS, seed=0)
        arms = test.ask().assign(900)
        test.tell(1, arms, unit * (2 + np.sin(np.arange(900)) + (arms == "new")))
        return test.estimate()

    assert_frame_equal(lifts(unit), lifts(1))


@pytest.mark.parametrize(
    ("conversions", "winner", "low", "high"),
    [
        ([0, 0], None, False, False),
        ([500, 500], None, False, False),
        ([0, 500], "new", True, False),
    ],
)
def test_an_end_that_the_data_do_not_give_is_infinite(conversions, winner, low, high):
    test = bfw.SplitTest(ARMS[:2])
    test.tell(test.ask(), table(500, conversions))
    assert test.winner == winner
    assert np.isfinite(test.estimate().loc["new", ["low", "high"]].tolist()).tolist() == [low, high]


def test_values_that_differ_only_by_rounding_name_no_winner():
    test = bfw.SplitTest(ARMS, seed=0)
    for _ in range(5):
        test.tell(wave := test.ask(), wave.assign(5000), np.full(5000, 0.1))
    assert test.estimate().could_be_best.all()


def test_a_negative_control_has_differences_but_no_lifts():
    test = bfw.SplitTest(ARMS[:2])
    test.tell(test.ask(), pd.DataFrame({"visitors": 900, "mean": [-2, -1], "sd": 1}, ARMS[:2]))
    assert math.isnan(test.estimate().lift["new"])
    assert test.estimate().low["new"] == -math.inf
    new = test.estimate(relative=False).loc["new"]
    assert test.winner == "new"
    assert 0.8 < new.low < new.lift == 1 < new.high < 1.2


def test_a_broken_wave_names_no_winner_until_it_is_corrected():
    test = bfw.SplitTest(ARMS[:2])
    broken = table([6000, 4000], [300, 600])
    with pytest.warns(UserWarning, match="in wave 1, 'new' had 4,000 .* about 5,000"):
        test.tell(test.ask(), broken)
    with pytest.warns(UserWarning, match="do not fit the shares"):
        assert test.estimate().could_be_best.all()
    assert test.winner is None
    assert test.ask().shares.tolist() == [0.5, 0.5]
    test.correct(1, broken, shares={"old": 0.6, "new": 0.4})
    assert (test.winner, test.mismatch) == ("new", None)
    test.correct(1, [], [])
    assert test.estimate().visitors.sum() == 0


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_small_loss_in_every_wave_is_found_and_a_stray_visitor_is_not():
    test = bfw.SplitTest(ARMS[:2], lower=0.5)
    for _ in range(28):
        test.tell(test.ask(), table([2500, 2375], [250, 250]))
    assert test.mismatch.startswith("over all waves, 'new' had 66,500")
    test.tell(test.ask(), table([2500, 2000], [250, 250]))
    assert test.mismatch.startswith("over all waves")
    test = bfw.SplitTest(ARMS[:2])
    tell_exactly(test, [0.05, 0.2])
    test.tell(test.ask(), table([3, 6000], [0, 1200]))
    assert (test.winner, test.mismatch) == ("new", None)


def test_assign_follows_the_shares_and_draws_anew():
    wave = bfw.SplitTest([7, 8], upper={7: 0.2}, seed=0).ask()
    twin = copy.deepcopy(wave)
    arms = np.concatenate([wave.assign(1) for _ in range(50)] + [wave.assign(9950)])
    assert stats.binomtest((arms == 7).sum(), 10_000, 0.2).pvalue > 1e-4
    assert arms.dtype.kind == "i"
    assert (arms == twin.assign(10_000)).all()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda t: t.tell(2, ["old", "nwe"], [0, 1]), "'nwe' is no arm.*did you mean 'new'"),
        (lambda t: t.tell(2, np.array(["old", "zoo"]), [0, 1]), "'zoo' is no arm"),
        (lambda t: t.tell(2, ["old", None], [0, 1]), "arm in row 1 is missing"),
        (lambda t: t.tell(2, ["old", "new"], [0, np.nan]), r"values\[1\] is nan"),
        (lambda t: t.tell(2, ["old", "new"], [0]), "2 arms, but"),
        (lambda t: t.tell(2, table([9, 9], [10, 1])), "'old': .* more conversions"),
        (lambda t: t.tell(2, table([9, 9], [0.1, 1])), "conversions must be a whole number"),
        (lambda t: t.tell(2, table([9, -9], [1, 1])), "visitors must be a whole number"),
        (lambda t: t.tell(2, table(9, [1, 1]).assign(mean=1, sd=1)), "not both"),
        (lambda t: t.tell(2, table(9, [1, 1])[["visitors"]].assign(mean=1)), "both mean and sd"),
        (lambda t: t.tell(2, table(9, [1, 1], ["old", "old"])), "two rows for 'old'"),
        (lambda t: t.tell(2, table(9, [1, 1]), shares=[0.5, 0.4, 0]), "add up to 0.9"),
        (lambda t: t.tell(2, table(2e9, [1, 1])), "up to 2,147,483,647"),
        (lambda t: t.tell(1, table(9, [1, 1])), "wave 1 was told with other figures"),
        (lambda t: t.tell(3, table(9, [1, 1])), "never asked"),
        (lambda t: t.tell(bfw.SplitTest(ARMS).ask(), table(9, [1, 1])), "another test"),
        (lambda t: t.tell(2, table([900, 1, 1], [1, 1, 1])), "do not fit the shares"),
        (lambda t: t.correct(2, table(9, [1, 1])), "has not been told"),
        (lambda t: t.discard(1), "already told"),
        (lambda t: t.amend(add="new"), "arm 'new' already"),
        (lambda t: t.amend(retire="old"), "control cannot be retired"),
        (lambda t: t.amend(add="more", lower=0.3), "lower ones add up to 1.2"),
        (lambda t: t.amend(retire="new", upper=0.4), "upper ones add up to 0.8"),
        (lambda t: t.amend(lower={"new": 0.3}, upper={"new": 0.2}), "no share for 'new'"),
        (lambda t: t.amend(lower={"wen": 0.3}), "names 'wen', which is no arm"),
        (lambda t: t.amend(lower=5), "from 0 to 1"),
        (lambda t: bfw.SplitTest(["a"]), "from 2 to 100 arms"),
        (lambda t: bfw.SplitTest(range(10**9)), "from 2 to 100 arms"),
    ],
)
def test_bad_input_is_refused_with_its_cause_and_changes_nothing(call, cause):
    test = bfw.SplitTest(ARMS, seed=0)
    tell_exactly(test, [0.1, 0.11, 0.1])
    test.ask()
    before = pickle.dumps(test._snapshot())
    with (
        warnings.catch_warnings(action="error"),
        pytest.raises((ValueError, UserWarning), match=cause),
    ):
        call(test)
    assert pickle.dumps(test._snapshot()) == before
