"""The contract that every learner keeps, on every set and with every feedback."""

import copy
import pickle

import numpy as np
import pytest
from catalogue import FEEDBACK, LEARNERS, SETS, answer, build, feasible, play
from numpy.testing import assert_allclose, assert_array_equal

import banditfw as bfw

every_learner = pytest.mark.parametrize("name", LEARNERS)
TARGETS = np.random.default_rng(0).normal(0.3, 0.5, (300, 4))


@every_learner
@pytest.mark.parametrize("set_name", SETS)
def test_every_point_played_is_feasible(name, set_name):
    domain = SETS[set_name][0]
    targets = np.random.default_rng(0).normal(0, 9, (18, *domain.shape))
    for feedback in FEEDBACK.values():
        if name == "projected" and domain._projector is None:
            mismatch = "needs a projection"
        elif name.startswith("algorithm") and feedback._noisy:
            mismatch = "noisy feedback"
        else:
            for horizon, x0 in ((18, None), (5, domain.lmo(targets[0]))):
                learner = build(name, domain, horizon, feedback=feedback, x0=x0)
                assert feasible(set_name, play(learner, targets[:horizon]))
                assert feasible(set_name, learner.x)
            continue
        with pytest.raises(ValueError, match=mismatch):
            build(name, domain, 18, feedback=feedback)


@pytest.mark.parametrize(
    ("name", "set_name", "feedback"),
    [
        ("adaptive", "capped", "two points"),
        ("adaptive", "nuclear", "gradient"),
        ("algorithm 1", "l1.5", "two points"),
        ("algorithm 2", "l1.5", "two points"),
        ("algorithm 3", "simplex", "forward"),
        ("scheduled", "lasso", "noisy pairs"),
        ("blocked", "spectrahedron", "one point"),
        ("projected", "box", "two points"),
    ],
)
def test_the_compiled_loop_agrees_with_ask_and_tell(name, set_name, feedback):
    domain = SETS[set_name][0]
    targets = np.random.default_rng(0).normal(0.1, 0.3, (300, *domain.shape))
    by_hand, looped = (build(name, domain, 300, feedback=FEEDBACK[feedback]) for _ in range(2))
    points = play(by_hand, targets)
    trace = bfw.simulate(looped, bfw.QuadraticLosses(targets))
    errors = (points - targets[:, None]).reshape(300, -1)
    assert_allclose(trace.losses, (errors**2).sum(axis=1) / (2 * points.shape[1]), atol=1e-6)
    assert_allclose(looped.x, by_hand.x, atol=1e-6)


@every_learner
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_with_open_tickets_carries_on_alike(name, clone):
    learner = build(name, bfw.Simplex(4), 100)
    play(learner, TARGETS[:20])
    query = learner.ask()
    twin = clone(learner)
    assert twin.pending == [query]
    for one in (learner, twin):
        one.tell(query, answer(one, query, TARGETS[0]))
    assert_array_equal(play(learner, TARGETS[:50]), play(twin, TARGETS[:50]))


@every_learner
def test_a_refused_tell_changes_nothing(name):
    learner = build(name, bfw.Simplex(4), 100)
    told, query = learner.ask(), learner.ask()
    learner.tell(told, answer(learner, told, TARGETS[0]))
    untouched, good = copy.deepcopy(learner), answer(learner, query, TARGETS[1])
    stranger = build(name, bfw.Simplex(4, total=2), 100)
    stranger.ask()
    for ticket, value, error, cause in [
        (query, [np.nan, *good[1:]], ValueError, "finite"),
        (query, [*good[1:], np.inf], ValueError, "finite"),
        (query, [*good, 1.0], ValueError, "length"),
        (query, np.ma.masked_all(len(good)), ValueError, "finite"),
        (query, None, TypeError, "None"),
        (query, ["1.5"] * len(good), TypeError, "numeric"),
        (told, good, ValueError, "already told"),
        (99, good, ValueError, "never asked"),
        (stranger.ask(), good, ValueError, "another run"),
        ("2", good, TypeError, "Query"),
    ]:
        with pytest.raises(error, match=cause):
            learner.tell(ticket, value)
    for one in (learner, untouched):
        one.tell(query.id, good)
    assert_array_equal(play(learner, TARGETS[:30]), play(untouched, TARGETS[:30]))


@every_learner
def test_late_reordered_and_discarded_tickets(name):
    learner = build(name, bfw.Simplex(4), 40)
    for target in TARGETS[:10]:
        lost, *wave = (learner.ask() for _ in range(4))
        learner.discard(lost)
        assert learner.pending == wave
        for query in reversed(wave):
            assert feasible("simplex", query.points)
            learner.tell(query, answer(learner, query, target))
    assert feasible("simplex", play(learner, TARGETS[:10]))  # discarded tickets used no horizon


def test_algorithm_2_averages_the_points_of_the_told_tickets():
    learner = build("algorithm 2", bfw.Box([-9], [9]), 9, feedback=bfw.Gradient())
    first, second = learner.ask(), learner.ask()
    learner.tell(second, [-4.0])
    learner.tell(first, [-2.0])
    assert learner.x == pytest.approx(0 + 6 / 2)


def test_asking_past_the_horizon_raises():
    learner = build("algorithm 1", bfw.Simplex(4), 1)
    query = learner.ask()
    with pytest.raises(bfw.Waiting):
        learner.ask()
    learner.tell(query, [1, 2])
    with pytest.raises(bfw.Finished, match="horizon"):
        learner.ask()


@every_learner
def test_a_zero_loss_never_gives_nan(name):
    learner = build(name, bfw.Simplex(4), 30, x0=[1, 0, 0, 0])
    trace = bfw.simulate(learner, bfw.LinearLosses(np.zeros((30, 4))))
    assert trace.regret == 0
    assert feasible("simplex", learner.x)


def test_changing_what_was_handed_out_changes_nothing():
    learner, reference = (build("adaptive", bfw.Simplex(4), 50) for _ in range(2))
    kept = []
    for target in TARGETS[:50]:
        query = learner.ask()
        kept.append(query.points)
        query.points[:] = learner.x[:] = np.nan
        learner.tell(query, answer(learner, query, target))
    assert_array_equal(kept, play(reference, TARGETS[:50]))


@every_learner
def test_equal_seeds_give_equal_paths_and_leave_global_state_alone(name):
    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    first, second, other = (build(name, bfw.Simplex(4), 50, seed) for seed in (0, 0, 1))
    paths = np.array([[play(one, [z]) for one in (first, second, other)] for z in TARGETS[:50]])
    assert_array_equal(paths[:, 0], paths[:, 1])
    assert not np.array_equal(paths[:, 0], paths[:, 2])
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002


@every_learner
def test_no_look_ahead(name):
    changed = TARGETS[:9].copy()
    changed[3] += [5, 0, -5, 0]
    first, second = (play(build(name, bfw.Simplex(4), 9), z) for z in (TARGETS[:9], changed))
    assert_array_equal(first[:4], second[:4])


def test_x0_is_checked():
    with pytest.raises(ValueError, match=r"x\[0\] = 10 is above its upper bound 1"):
        bfw.AdaptiveFrankWolfe(bfw.Box([0], [1]), x0=[10])
    with pytest.raises(ValueError, match="equality"):
        bfw.AdaptiveFrankWolfe(SETS["bare oracle"][0], x0=[1, 1, 1, 0])
    assert bfw.AdaptiveFrankWolfe(bfw.Box([0], [1]), x0=[1]).x == 1


def test_an_oracle_that_fails_leaves_the_learner_as_it_was():
    broken = []

    def lmo(direction):
        return np.nan * direction if broken else -direction / np.linalg.norm(direction)

    learner, twin = (build("algorithm 1", bfw.OracleSet(lmo, 4), 50) for _ in range(2))
    for one in (learner, twin):
        one.tell(one.ask(), [1, 1])  # a zero direction, which this oracle cannot take
        one.ask()
    broken.append(True)
    with pytest.raises(ValueError, match="point from lmo"):
        learner.tell(2, [1, 2])
    broken.clear()
    assert_array_equal(play(learner, TARGETS[:9]), play(twin, TARGETS[:9]))


def test_pinned_coordinates_are_not_probed():
    points = play(build("adaptive", bfw.Box([0, 2], [1, 2]), 9), TARGETS[:9, :2])
    assert (points[..., 1] == 2).all()
    assert np.ptp(points[..., 0]) > 0.1


def test_coordinates_of_very_different_ranges_are_both_learnt():
    width, best = np.array([1e-3, 1e3]), np.array([0.2, 0.7])
    learner = bfw.AdaptiveFrankWolfe(bfw.Box([0, 0], width), seed=0)
    bfw.simulate(
        learner, bfw.FunctionLosses(lambda t, x: sum((x / width - best) ** 2), horizon=3000)
    )
    assert_allclose(learner.x / width, best, atol=0.01)


@pytest.mark.parametrize("scale", [2.0**-700, 2.0**700])
def test_the_default_ignores_the_scale_of_the_loss(scale):
    learners = [bfw.AdaptiveFrankWolfe(bfw.Simplex(4), seed=0) for _ in range(2)]
    for learner, factor in zip(learners, (1, scale), strict=True):
        bfw.simulate(learner, bfw.LinearLosses(factor * TARGETS[:100]))
    assert_allclose(learners[0].x, learners[1].x, atol=1e-9)


def test_one_point_feedback_learns_despite_a_large_offset():
    def regret(seed):
        learner = bfw.AdaptiveFrankWolfe(bfw.Simplex(4), feedback=bfw.OnePoint(), seed=seed)
        losses = bfw.FunctionLosses(lambda t, x: 1000 - x[0], horizon=365)
        return np.sum(bfw.simulate(learner, losses).losses - 999)

    assert np.median([regret(seed) for seed in range(5)]) < 0.6 * 365 * 0.75
