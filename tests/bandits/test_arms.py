"""`UCBFrankWolfe`'s verdict on its arms, and its shares under bounds."""

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats

import banditfw as bfw
from banditfw import objectives
from benchmarks import arms


@pytest.mark.parametrize(
    "job",
    [
        {"swing": 0.7},
        {"swing": 0.7, "is_single": True},
        {"window": 1},
        {"window": 7, "is_single": True},
    ],
    ids=str,
)
def test_days_that_differ_and_late_values_rule_out_no_equal_arm(job):
    """Each run errs in under 3% of cases. Plain means would err in most."""
    found = np.array([arms.conversions(seed, size=500, **job) for seed in range(12)])
    assert found[:, :2].any(axis=1).sum() <= 3
    assert "swing" in job or found[:, 2].sum() >= 9


def test_with_a_floor_a_better_arm_is_found_although_days_differ():
    assert arms.conversions(0, lift=0.6, swing=0.3, size=1500, lower=0.2)[:2] == (True, False)


def test_a_payout_that_one_arm_has_shown_is_allowed_for_in_the_other():
    assert sum(map(arms.rare_payouts, range(20))) <= 2


def test_a_wave_has_a_random_order_and_the_arms_of_single_draws():
    waved, single = (bfw.UCBFrankWolfe(objectives.Linear(2), noise_scale=1) for _ in range(2))
    for allocator in (waved, single):
        bfw.simulate_allocation(allocator, [[0.0], [0.02]], horizon=9, seed=0)
    wave, chosen = [x.arm for x in waved.ask_many(4000)], [single.ask().arm for _ in range(4000)]
    assert sorted(wave) == sorted(chosen)
    assert [x.arm for x in waved.pending] == wave
    changes = np.count_nonzero(np.diff(wave))
    assert changes / 4000 == pytest.approx(2 * np.var(wave), abs=0.04)


def test_a_wave_counts_once_its_last_draw_is_closed():
    allocator = bfw.UCBFrankWolfe(objectives.Linear(2, maximize=True))
    *draws, last = allocator.ask_many(400)
    for draw in draws:
        allocator.tell(draw, draw.arm + np.sin(draw.id))
    assert allocator.estimate().could_be_best.all()
    assert allocator.estimate()["mean"].tolist() == pytest.approx([0, 1], abs=0.3)
    allocator.discard(last)
    bfw.save(allocator, "saved.bfw")
    assert bfw.load("saved.bfw").estimate().could_be_best.tolist() == [False, True]


def test_the_loop_compares_arms_as_ask_and_tell_does():
    by_hand, looped = (bfw.UCBFrankWolfe(objectives.Linear(3), noise_scale=1) for _ in range(2))
    for horizon in (700, 300):
        for arm in bfw.simulate_allocation(looped, [[0.1], [0.3], [0.2]], horizon=horizon).arms:
            by_hand.tell(by_hand.ask(), [0.1, 0.3, 0.2][arm])
    np.testing.assert_allclose(
        *(x._waves.snapshot()["cells"] for x in (by_hand, looped)), atol=1e-9
    )
    assert_frame_equal(by_hand.estimate(bounds=(0, 1)), looped.estimate(bounds=(0, 1)))


def test_only_a_linear_loss_has_a_best_arm():
    assert list(bfw.UCBFrankWolfe(objectives.CobbDouglas(2)).estimate()) == ["mean", "low", "high"]


@pytest.mark.parametrize("name", [name for name, _ in arms.losses(np.random.default_rng(0), 3)])
def test_bounded_shares_reach_cvxpys_optimum_and_never_leave_the_set(name):
    error, beyond = arms.bounded(
        name, 0, is_polytope=name in ("Linear", "the same with costs"), horizon=4000
    )
    assert error < 0.06
    assert beyond < 2


def test_bounds_hold_in_a_first_wave_and_after_discards():
    shares = bfw.Simplex(3, lower=[0.7, 0, 0], upper=[1, 1, 0.01])
    allocator = bfw.UCBFrankWolfe(objectives.Linear(3), shares=shares)
    for draw in allocator.ask_many(1000)[:300]:
        allocator.discard(draw)
    allocator.ask_many(300)
    np.testing.assert_allclose(allocator.counts, [700, 290, 10], atol=2)


def test_a_trace_measures_its_errors_from_the_bounded_optimum():
    allocator = bfw.UCBFrankWolfe(objectives.Linear(2), shares=bfw.Simplex(2, lower=0.25))
    trace = bfw.simulate_allocation(allocator, [stats.norm(0), stats.norm(4)], horizon=900, seed=0)
    assert trace.errors[-1] == pytest.approx(4 * (allocator.proportions[1] - 0.25), abs=1e-9)


@pytest.mark.parametrize(
    ("shares", "cause"),
    [
        (bfw.Simplex(2), "2 coordinates, but there are 3 arms"),
        (bfw.Simplex(3, total=100), "allows 100"),
        (bfw.Simplex(3, lower=-1), "negative share"),
        (bfw.Simplex(3, upper=[1, 0, 1]), "leaves arm 1 no share"),
        (bfw.Polytope(A_ub=[[1, 1, 1]], b_ub=[1]), "must add up to 1"),
    ],
)
def test_a_set_that_holds_no_shares_is_refused(shares, cause):
    with pytest.raises(ValueError, match=cause):
        bfw.UCBFrankWolfe(objectives.Linear(3), shares=shares)
