import copy

import numpy as np
import pytest
from catalogue import SETS, violation
from numpy.testing import assert_allclose, assert_array_equal

import banditfw as bfw
from banditfw.online.linear.regression import BayesianRegression
from benchmarks.routes import (
    MESSES,
    RouteUCB,
    all_routes,
    excess,
    grid,
    regrets_in_a_mess,
    sioux_falls,
)


def played(domain, costs, change=lambda cost: cost, seed=0):
    losses = bfw.FunctionLosses(lambda t, x: change(np.vdot(costs[t], x)), horizon=len(costs))
    return bfw.simulate(bfw.LinearBandit(domain, seed=seed), losses, keep_points=True).points


@pytest.mark.parametrize("name", SETS)
def test_it_settles_on_the_best_vertex_of_every_set(name):
    domain, rng = SETS[name][0], np.random.default_rng(0)
    excesses = []
    for seed in range(5):  # about one run in 500 is on another vertex at the end
        means = rng.normal(size=domain.shape)
        points = played(domain, rng.normal(means, 0.05, (150, *domain.shape)), seed=seed)
        assert violation(name, points[seed:20:5]) < 1e-9
        if name in ("birkhoff", "paths", "trees", "bare oracle"):
            assert set(points.ravel()) == {0, 1}
        late, best = np.vdot(points[100:].mean(axis=0), means), np.vdot(domain.lmo(means), means)
        excesses.append(late - best - 0.05 * (np.vdot(domain.center, means) - best))
    assert np.median(excesses) <= 1e-12


@pytest.mark.fixed_seeds
def test_a_low_cost_after_a_few_alike_is_not_taken_for_an_outlier():
    """With this seed the first four costs nearly agree, and the best vertex comes after them."""
    rng, learner = np.random.default_rng(748), bfw.LinearBandit(bfw.Simplex(4), seed=748)
    means = rng.normal(size=4)
    for costs in rng.normal(means, 0.05, (300, 4)):
        query = learner.ask()
        learner.tell(query, costs @ query.points[0])
    assert learner.x.argmax() == means.argmin()


@pytest.mark.parametrize("change", [lambda c: 1e200 * c, lambda c: 1e-200 * c, lambda c: c - 1e6])
def test_the_scale_and_the_offset_of_the_costs_do_not_matter(change):
    costs = np.random.default_rng(0).random((200, 12)) + np.sin(np.arange(12))
    assert_array_equal(played(grid(3), costs, change), played(grid(3), costs))


def test_it_beats_ucb_over_the_listed_routes():
    roads, rng, ratios = grid(4), np.random.default_rng(0), []
    routes = all_routes(roads, 2000)
    assert len(routes) == 20
    for seed in range(7):
        means = rng.random(24)
        costs = rng.normal(means, 0.2, (3000, 24))
        learners = bfw.LinearBandit(roads, seed=seed), RouteUCB(routes, 0.2 * 6**0.5)
        ours, theirs = (excess(learner, roads, means, costs).sum() for learner in learners)
        ratios.append(ours / theirs)
    assert np.median(ratios) < 1


def test_one_outlier_does_no_lasting_harm():
    roads, rng = grid(4), np.random.default_rng(0)
    means = rng.uniform(2, 9, 24)
    costs = rng.normal(means, 1, (1500, 24))
    costs[20] += 9999
    assert excess(bfw.LinearBandit(roads, seed=0), roads, means, costs).sum() < 1000


def test_it_finds_the_quickest_way_through_sioux_falls(data):
    roads, times = sioux_falls(data / "network")
    driver = bfw.LinearBandit(roads, seed=0)
    delays = np.random.default_rng(0).gamma(9, 1 / 9, (1000, times.size))
    bfw.simulate(driver, bfw.LinearLosses(times * delays))
    assert_array_equal(driver.x, roads.lmo(times))


def test_rank_one_updates_give_the_ridge_posterior():
    rng, model = np.random.default_rng(0), BayesianRegression(3)
    rows = np.c_[np.ones(47), rng.normal(size=(47, 3))]
    values = rows @ [5, 1, -2, 0.5] + rng.normal(size=47)
    for row, value in zip(rows, values, strict=True):
        model.learn(row[1:], value)
    root, (origin, unit) = (model.arrays()[name] for name in ("root", "units"))
    precision = np.linalg.inv(root @ root.T)
    ridge = precision - rows.T @ rows
    assert_allclose(ridge, np.diag([0, 1, 1, 1]) * ridge[1, 1], atol=1e-9)
    mean = model.coefficients(with_excess=True)
    assert_allclose(precision @ mean, rows.T @ (values - origin) / unit)
    assert model.arrays()["fit"][0] * unit == pytest.approx(1, rel=0.3)


def test_the_conversation():
    learner = bfw.LinearBandit(grid(3), seed=0)
    first, second, lost, last = (learner.ask() for _ in range(4))
    learner.discard(lost)
    learner.tell(second.id, 3)
    learner.tell(first, [4])
    twin = copy.deepcopy(learner)
    for value, error in (
        (np.nan, ValueError),
        ([1, 2], ValueError),
        (1e300, ValueError),
        ("1", TypeError),
    ):
        with pytest.raises(error):
            learner.tell(last, value)
    for one in (learner, twin):
        assert one.pending == [last]
        one.tell(last, 1)
    assert learner.ask() == twin.ask()


@pytest.mark.parametrize("with_parts", [False, True])
@pytest.mark.parametrize(
    ("mess", "limit"), [("99999 for the fourth trip", 2), ("costs that change once", 5)]
)
def test_a_mess_costs_little_more_than_clean_trips(mess, limit, with_parts):
    clean, messy = (
        np.median([regrets_in_a_mess(MESSES[name], with_parts, seed, 800) for seed in range(5)])
        for name in ("clean", mess)
    )
    assert messy < limit * clean


def test_parts_teach_faster_than_totals():
    totals, parts = (
        np.median([regrets_in_a_mess(MESSES["clean"], x, seed, 400) for seed in range(7)])
        for x in (False, True)
    )
    assert parts < 0.85 * totals


@pytest.mark.parametrize("with_parts", [False, True])
def test_it_finds_a_quick_route_among_two_way_streets(with_parts):
    town, rng, excesses = grid(4, two_way=True), np.random.default_rng(0), []
    for seed in range(3):
        means, learner = rng.uniform(2, 9, town.shape), bfw.LinearBandit(town, seed=seed)
        for costs in rng.gamma(50, means / 50, (400, means.size)):
            route = (query := learner.ask()).points[0]
            parts = np.where(route, costs, np.nan) if with_parts else None
            learner.tell(query, route @ costs, parts=parts)
        assert town.contains(learner.x)
        excesses.append(learner.x @ means / (town.lmo(means) @ means))
    assert np.median(excesses) < 1.02


@pytest.mark.parametrize("parts", [np.ones(11), np.full(12, np.nan), np.full(12, np.inf)])
def test_bad_parts_change_nothing(parts):
    learner = bfw.LinearBandit(grid(3), seed=0)
    query, twin = learner.ask(), copy.deepcopy(learner)
    with pytest.raises(ValueError, match="parts"):
        learner.tell(query, 4, parts=parts)
    assert learner.pending == [query]
    assert learner.ask() == twin.ask()
