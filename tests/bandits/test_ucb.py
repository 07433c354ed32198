import copy
import itertools
import json
import math
import pickle
from functools import partial

import cvxpy as cp
import numpy as np
import pytest
from chance import assert_rate
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.stats import norm

import banditfw as bfw
from banditfw import objectives
from banditfw.bandits.three_phase import ThreePhaseAllocator
from banditfw.research.reproduce.slides import INSTANCES, errors_by_seed
from banditfw.research.simulate import fitted_slope
from benchmarks import looks, robustness

COVARIANCE = np.array([[1.0, 0.3, 0.0], [0.3, 2.0, -0.4], [0.0, -0.4, 1.5]])
MEANS = np.array([0.5, 0.3, 0.2])
SOURCES = [norm(mean, sd) for mean, sd in zip(MEANS, (0.1, 0.2, 0.4), strict=True)]


def slope(theta, p):
    return p - theta


def half_square(theta, p):
    return (p - theta) ** 2 / 2


OBJECTIVES = [
    (objectives.Linear(3), lambda p: MEANS @ p),
    (objectives.CobbDouglas(3), lambda p: -MEANS @ cp.log(p)),
    (objectives.SquaredDistance(3), lambda p: cp.sum_squares(p - MEANS) / 2),
    (
        objectives.EstimationError(3, weights=[3, 2, 1]),
        lambda p: [0.09, 0.16, 0.16] @ cp.inv_pos(p),
    ),
    (
        objectives.MeanVariance(COVARIANCE, risk_tolerance=2),
        lambda p: cp.quad_form(p, COVARIANCE) - 2 * MEANS @ p,
    ),
    (
        objectives.OptimalDesign(COVARIANCE[:, :2]),
        lambda p: -cp.log_det(COVARIANCE[:2] @ cp.diag(p) @ COVARIANCE[:, :2]),
    ),
    (objectives.Separable(3, slope, value=half_square), lambda p: cp.sum_squares(p - MEANS) / 2),
    (objectives.Custom(3, slope, value=half_square), lambda p: cp.sum_squares(p - MEANS) / 2),
]
ASKERS = [
    *(lambda objective=objective: bfw.UCBFrankWolfe(objective) for objective, _ in OBJECTIVES),
    lambda: ThreePhaseAllocator(3, horizon=400),
    lambda: bfw.StratifiedSampler([5, 3, 2], seed=0),
    lambda: bfw.StratifiedSampler.from_labels(np.arange(900) % 3, seed=0),
    lambda: bfw.StratifiedSampler([5, 3, 2], bounds=(-9, 9), half_width=0.1, seed=0),
]


def run(asker, waves, size=1):
    drawn = []
    for _ in range(waves):
        for draw in reversed(asker.ask_many(size)):
            asker.tell(draw, math.sin(draw.id) * (1 + draw.arm))
            drawn.append(draw)
    return drawn


@pytest.mark.parametrize("make", ASKERS)
def test_tickets_keep_the_contract(make):
    asker = make()
    told = run(asker, 4, size=9)[0]
    lost, waiting = asker.ask_many(2)
    asker.discard(lost.id)
    twins = [copy.deepcopy(asker), pickle.loads(pickle.dumps(asker))]
    for ticket, value, error in [
        (waiting, np.nan, ValueError),
        (waiting, np.inf, ValueError),
        (waiting, [1, 2], ValueError),
        (waiting, None, TypeError),
        (waiting, "1", TypeError),
        (told, 1, ValueError),
        (lost, 1, ValueError),
        (bfw.Draw(waiting.id, 7), 1, ValueError),
    ]:
        with pytest.raises(error):
            asker.tell(ticket, value)
    assert asker.pending == [waiting]
    for one in (asker, *twins):
        one.tell(waiting, np.float32(0.5))
    assert run(asker, 20, size=5) == run(twins[0], 20, size=5) == run(twins[1], 20, size=5)


@pytest.mark.parametrize("kind", ["gaussian", "zero-one"])
def test_the_linear_objective_is_ucb1(kind):
    rng, means = np.random.default_rng(0), np.array([0.5, 0.45, 0.6, 0.45, 0.9])
    table = rng.normal(means, 1, (3000, 5)) if kind == "gaussian" else rng.random((3000, 5)) < means
    allocator = bfw.UCBFrankWolfe(objectives.Linear(5), noise_scale=1)
    rewards, pulls = np.zeros((2, 5))
    for t, losses in enumerate(table.astype(float)):
        arm = t if t < 5 else np.argmax(rewards / pulls + np.sqrt(2 * np.log(t) / pulls))
        rewards[arm] -= losses[arm]
        pulls[arm] += 1
        draw = allocator.ask()
        assert draw.arm == arm
        allocator.tell(draw, losses[arm])


@pytest.mark.parametrize(("objective", "loss"), OBJECTIVES, ids=lambda x: type(x).__name__)
def test_errors_are_measured_from_cvxpys_optimum(objective, loss):
    trace = bfw.simulate_allocation(
        bfw.UCBFrankWolfe(objective, noise_scale=0.3), SOURCES, horizon=5000, seed=0
    )
    p = cp.Variable(3, nonneg=True)
    least = cp.Problem(cp.Minimize(loss(p)), [cp.sum(p) == 1]).solve(cp.CLARABEL)
    for n in (40, 5000):
        p.value = np.bincount(trace.arms[:n], minlength=3) / n
        assert trace.errors[n - 1] == pytest.approx(loss(p).value - least, abs=1e-6)
    assert trace.errors[-1] < 0.01


def test_the_loop_agrees_with_ask_and_tell():
    by_hand, looped = (bfw.UCBFrankWolfe(objectives.CobbDouglas(3)) for _ in range(2))
    for arm in bfw.simulate_allocation(looped, MEANS[:, None], horizon=2000).arms:
        draw = by_hand.ask()
        assert draw.arm == arm
        by_hand.tell(draw, MEANS[arm])
    assert looped.ask() == by_hand.ask()


@pytest.mark.parametrize(
    ("name", "band", "published_slope"),
    [
        ("linear", (1.5e-3, 2.3e-3), -0.85),
        ("linear, close arms", (1.35e-2, 1.85e-2), -0.38),
        ("Cobb-Douglas", (1.5e-3, 4e-3), -0.71),
        ("interior optimum", (2e-5, 4e-4), -0.86),
        ("boundary optimum", None, -0.51),
        ("estimation error", (5e-4, 2e-2), -0.85),
    ],
)
def test_error_bands_and_slopes(name, band, published_slope):
    draws = np.array([1e3, 3e3, 1e4, 3e4, 1e5, 3e5, 1e6], int)
    objective, sources = INSTANCES[name]()
    make = partial(bfw.UCBFrankWolfe, objective, noise_scale=1)
    errors = errors_by_seed(make, sources, draws, seeds=50).mean(0)
    assert band is None or band[0] < errors[3] < band[1]
    assert fitted_slope(draws, errors) == pytest.approx(published_slope, abs=0.12)


def test_a_wave_counts_its_own_open_draws():
    allocator = bfw.UCBFrankWolfe(objectives.CobbDouglas(3), noise_scale=0)
    first = allocator.ask_many(7)
    assert [draw.arm for draw in first] == [0, 1, 2, 0, 1, 2, 0]
    for draw in first:
        allocator.tell(draw, MEANS[draw.arm])
    allocator.discard(allocator.ask_many(994)[-1])
    assert_allclose(allocator.counts, 1000 * MEANS, atol=1)


def test_costs_and_ties_in_the_first_values():
    allocator = bfw.UCBFrankWolfe(objectives.EstimationError(2, costs=[1, 16]))
    rare = np.r_[np.zeros(49), 1.0]
    bfw.simulate_allocation(allocator, [rare, rare], horizon=200_000, seed=0)
    assert_allclose(allocator.proportions, [0.8, 0.2], atol=0.02)


def test_three_phases():
    allocator = ThreePhaseAllocator(3, horizon=30_000)
    sources = [norm(0, 1), norm(0, 9), [5.0]]
    arms = bfw.simulate_allocation(allocator, sources, horizon=30_000, seed=0).arms
    first_phase = 3 * allocator._rule.values_needed
    assert 300 < first_phase < 1000
    assert_array_equal(arms[:first_phase], np.arange(first_phase) % 3)
    assert 2 not in arms[first_phase:10_000]
    assert_allclose(allocator.proportions, [0.1, 0.9, 0], atol=0.07)
    with pytest.raises(bfw.Finished):
        allocator.ask()


def test_published_designs(data):
    grid = np.array(list(itertools.product([-1, 0, 1], repeat=2)))
    models = {
        "cubic_1d_D": np.vander([-1, -0.447, 0.447, 1], 4),
        "cubic_grid21_A": np.vander(np.linspace(-1, 1, 21), 4),
        "quadratic_3x3": np.c_[np.ones(9), grid, grid**2, grid.prod(axis=1)],
    }
    for case in json.loads((data / "reference/optimal_design.json").read_text()):
        model = models[case["id"]]
        allocator = bfw.UCBFrankWolfe(objectives.OptimalDesign(model, criterion=case["criterion"]))
        trace = bfw.simulate_allocation(allocator, [[0]] * len(model), horizon=10_000)
        ours, best = (
            model.T * p @ model for p in (allocator.proportions, case["recomputed_weights"])
        )
        if case["criterion"] == "D":
            efficiency = (np.linalg.det(ours) / np.linalg.det(best)) ** (1 / len(best))
        else:
            efficiency = np.linalg.inv(best).trace() / np.linalg.inv(ours).trace()
        assert 0.999 < efficiency < 1.00001
        assert -1e-9 < trace.errors[-1] < 0.01


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: objectives.OptimalDesign([[1, 2], [2, 4]]), "span only 1"),
        (lambda: objectives.OptimalDesign(np.eye(2), criterion="E"), "'D' or 'A'"),
        (lambda: objectives.MeanVariance([[1, 2], [2, 1]]), "semidefinite"),
        (lambda: objectives.EstimationError(2, costs=[1, 0]), r"costs\[1\] is 0"),
        (lambda: bfw.simulate_allocation(ASKERS[0](), SOURCES[:2], horizon=9), "2 sources"),
        (
            lambda: (
                bfw.simulate_allocation(
                    bfw.UCBFrankWolfe(objectives.Custom(3, slope)), SOURCES, horizon=9
                ).errors
            ),
            "value=",
        ),
    ],
)
def test_bad_input_is_refused_with_the_cause(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()


@pytest.mark.parametrize("name", ["normal, all equal", "clicks at 1 to 3%"])
def test_the_arms_intervals_hold_at_every_look(name):
    assert_rate([looks.arms_covered(name, seed)[0] for seed in range(150)], 0.95)


def test_early_intervals_allow_for_a_long_tail_that_few_values_hide():
    law, rng, n_missed = stats.lognorm(1.5), np.random.default_rng(0), 0
    for values in law.rvs((2000, 32), random_state=rng):
        allocator = bfw.UCBFrankWolfe(bfw.objectives.Linear(3), noise_scale=8)
        for value in values:
            allocator.tell(allocator.ask(), value)
        n_missed += (allocator.estimate().high < law.mean()).any()
    assert n_missed < 18, n_missed


def test_an_allocator_rules_out_the_arms_that_are_clearly_worse():
    allocator = bfw.UCBFrankWolfe(bfw.objectives.Linear(3), noise_scale=3)
    assert allocator.estimate().could_be_best.all()
    bfw.simulate_allocation(allocator, [stats.norm(x) for x in (1, 0, 0)], horizon=20_000, seed=0)
    arms = allocator.estimate(0.9999)
    assert arms.could_be_best.tolist() == [False, True, True]
    assert ((arms.low < [1, 0, 0]) & (arms.high > [1, 0, 0])).all()


def test_arms_whose_values_never_vary_are_not_certain():
    allocator = bfw.UCBFrankWolfe(bfw.objectives.Linear(2))
    for draw in allocator.ask_many(200):
        allocator.tell(draw, 0)
    assert allocator.estimate().high.tolist() == [np.inf, np.inf]
    allocator.tell(allocator.ask(), 1)
    assert (allocator.estimate().high > stats.binomtest(0, 100).proportion_ci().high).all()


def test_bounds_allow_for_large_values_that_no_arm_has_shown():
    allocator = bfw.UCBFrankWolfe(bfw.objectives.Linear(2), noise_scale=1000)
    for draw in allocator.ask_many(200):
        allocator.tell(draw, 100 + 30 * draw.arm + np.sin(draw.id))
    assert allocator.estimate().could_be_best.tolist() == [True, False]
    assert allocator.estimate(bounds=(0, 3000)).could_be_best.all()
    with pytest.raises(ValueError, match=r"arm 1 has a mean of .*, outside"):
        allocator.estimate(bounds=(0, 110))


def test_the_third_moment_is_scipys():
    allocator, values = bfw.UCBFrankWolfe(bfw.objectives.Linear(1)), np.exp(np.sin(np.arange(50)))
    for value in values:
        allocator.tell(allocator.ask(), 1e4 + value)
    assert allocator._rule.evidence.cubes[0] == pytest.approx(50 * stats.moment(values, 3))


@pytest.mark.parametrize(
    ("case", "share"), [("revenues", 0.95), ("clicks", 0.68), ("rare large orders", 0.5)]
)
def test_the_default_takes_its_scale_from_the_data(case, share):
    shares = robustness.best_arms_shares(case, seeds=60)
    assert shares.mean() > share
    assert np.quantile(shares, 0.02, method="higher") > 0.05


def test_the_default_is_the_same_in_any_unit():
    def arms(unit):
        sources = [unit * np.random.default_rng(k).normal(k / 2, 1, 99) for k in range(3)]
        allocator = bfw.UCBFrankWolfe(objectives.Linear(3))
        return bfw.simulate_allocation(allocator, sources, horizon=500, seed=0).arms.tolist()

    assert arms(2.0**-40) == arms(1) == arms(2.0**40)
