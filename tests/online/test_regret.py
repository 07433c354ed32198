"""Figures from independent implementations, and the theorems."""

import numpy as np
import pandas as pd
import pytest
from catalogue import SETS
from numpy.testing import assert_allclose
from scipy import stats

import banditfw as bfw
from banditfw.research.problems import BUILT_IN, enter

T = 10_000
DISC = bfw.LpBall(2)
EXACT = {"feedback": bfw.Gradient()}


@pytest.mark.parametrize(
    ("learner", "total", "last"),
    [
        (
            bfw.OnlineFrankWolfe(DISC, horizon=6, lipschitz=1, step_size=0.5, **EXACT),
            14.4802920751,
            (0.8716236508, -0.0875755014),
        ),
        (
            bfw.StronglyConvexFrankWolfe(DISC, horizon=6, strong_convexity=1, **EXACT),
            16.2789771226,
            (0.8926900203, -0.0987481888),
        ),
    ],
)
def test_exact_traces(learner, total, last):
    t = np.arange(1, 7)
    trace = bfw.simulate(learner, bfw.QuadraticLosses(np.c_[1 + 2 * np.cos(t), 2 * np.sin(t)]))
    assert trace.losses.sum() == pytest.approx(total, abs=1e-9)
    assert_allclose(learner.x, last, rtol=0, atol=1e-9)


def test_a_block_of_one_with_a_tiny_perturbation_follows_the_leader():
    costs = np.random.default_rng(0).normal(size=(30, 2))
    learner = bfw.PerturbedLeader(
        DISC, horizon=30, lipschitz=1, block=1, perturbation=1e-9, **EXACT
    )
    points = bfw.simulate(learner, bfw.LinearLosses(costs), keep_points=True).points
    assert_allclose(points[1:], [DISC.lmo(total) for total in costs.cumsum(axis=0)[:-1]], atol=1e-7)


def test_a_declared_ball_is_played_and_bounded_like_the_built_in_one():
    twin = bfw.OracleSet(
        lambda d: -d / np.linalg.norm(d),
        2,
        center=[0, 0],
        inner_radius=1,
        outer_radius=1,
        strong_convexity=1,
        project=lambda x: x / max(np.linalg.norm(x), 1),
    )
    losses = bfw.QuadraticLosses(np.random.default_rng(0).normal(1, 1, (99, 2)))
    for cls in (bfw.AdaptiveFrankWolfe, bfw.baselines.ProjectedGradient):
        assert_allclose(*(bfw.simulate(cls(x, seed=0), losses).losses for x in (twin, DISC)), 1e-6)
    assert bfw.regret_bound(first(twin)) == pytest.approx(bfw.regret_bound(first()))


@pytest.mark.parametrize("ball", [bfw.LpBall(8, radius=2), bfw.LpBall(8, p=1, radius=3)], ids=repr)
def test_the_comparator_of_a_hinge_loss_is_certified_in_few_passes(ball):
    import cvxpy as cp

    rows, calls = np.random.default_rng(0).normal(0.4, 1, (60, 8)), []

    def gradient(t, x):
        calls.append(t)
        return -rows[t] * (rows[t] @ x < 1)

    losses = bfw.FunctionLosses(lambda t, x: max(0, 1 - rows[t] @ x), horizon=60, gradient=gradient)
    trace, x = bfw.simulate(bfw.AdaptiveFrankWolfe(ball, seed=0), losses), cp.Variable(8)
    inside = cp.norm(x, ball._p) <= ball._radius
    least = cp.Problem(cp.Minimize(cp.sum(cp.pos(1 - rows @ x))), [inside]).solve(cp.CLARABEL)
    assert -1e-6 < trace.losses.sum() - trace.regret - least < trace.gap + 1e-6 < 1e-3
    assert len(calls) < 60 * 1500


def test_a_steep_centre_does_not_end_the_comparators_search():
    best = np.array([0.8, -0.3])
    losses = bfw.FunctionLosses(
        lambda t, x: np.cosh(40 * (x - best)).sum(),
        horizon=9,
        gradient=lambda t, x: 40 * np.sinh(40 * (x - best)),
    )
    trace = bfw.simulate(bfw.AdaptiveFrankWolfe(bfw.Box([-1, -1], 1), x0=best, **EXACT), losses)
    assert_allclose(trace.best_point, best, atol=1e-5)


def about(value):
    return tuple(sorted((0.75 * value, 1.25 * value)))


BANDS = {
    "algorithm1": [(3500, 3800), (425, 485), (1400, 1610), about(1110)],
    "algorithm2": [None, (0, 25), None, None],
    "algorithm3": [(600, 670), about(195), about(450), (300, 375)],
    "adaptive": [(15, 45), (3, 10), about(-1700), (3, 10)],
    "adaptive, forgetting": [None, None, about(-1700), None],
    "adaptive, noisy": [about(560), (100, 230), None, (500, 1300)],
    "projected": [about(59), about(25), about(-1530), about(25)],
}


def regrets(entry, problem_name, seeds=10):
    name, _, variant = entry.partition(", ")
    feedback, noise = (bfw.TwoPoint(noisy=True), 0.1) if variant == "noisy" else (None, 0.0)
    for seed in range(seeds):
        problem = BUILT_IN[problem_name](T, np.random.default_rng(seed))
        learner = enter(name, problem, feedback, seed)
        if variant == "forgetting":
            learner = bfw.AdaptiveFrankWolfe(problem.domain, half_life=200, seed=seed)
        yield bfw.simulate(learner, problem.losses, noise=noise, seed=seed).regret


@pytest.mark.parametrize(
    ("entry", "problem", "band"),
    [
        (entry, problem, band)
        for entry, bands in BANDS.items()
        for problem, band in zip(["linear", "quadratic", "shift", "simplex"], bands, strict=True)
        if band
    ],
)
def test_median_regret_lies_in_its_band(entry, problem, band):
    seeds = 60 if entry.startswith("adaptive") else 10  # whose runs scatter far more
    assert band[0] <= np.median(list(regrets(entry, problem, seeds))) <= band[1]


def test_algorithm_2_on_the_simplex_has_a_median_regret_of_about_5():
    """The median of 1,000 runs is 5.9, too near the band's end for a sample's median to stay in.

    So a sign test asks whether most runs lie beyond either end. Only 43% lie above, so it fails
    by chance far less often than its level.
    """
    found, (low, high) = np.array(list(regrets("algorithm2", "simplex", 150))), about(5)
    for beyond in (found < low, found > high):
        assert stats.binomtest(beyond.sum(), found.size, alternative="greater").pvalue > 1e-4


@pytest.mark.parametrize(
    ("name", "problem_name", "constants", "published"),
    [
        ("algorithm1", "linear", {}, 44_518),
        ("algorithm2", "quadratic", {"lipschitz": 1.7}, None),
        ("algorithm3", "linear", {"smoothness": 0}, 1_470),
        ("algorithm3", "simplex", {"smoothness": 1}, None),
    ],
)
def test_regret_is_under_the_bounds(name, problem_name, constants, published):
    learner = enter(name, BUILT_IN[problem_name](T, np.random.default_rng(0)), None, 0)
    bound, measured = bfw.regret_bound(learner, **constants), list(regrets(name, problem_name))
    assert np.mean(measured) < bound
    assert published in (None, round(bound))
    if not constants.get("smoothness"):
        likely, surer = (bfw.regret_bound(learner, confidence=c, **constants) for c in (0.9, 0.99))
        assert max(*measured, bound) < likely < surer


def first(domain=DISC, **arguments):
    return bfw.OnlineFrankWolfe(domain, horizon=99, lipschitz=1, **arguments)


@pytest.mark.parametrize(
    ("learner", "constants", "assumption"),
    [
        (bfw.AdaptiveFrankWolfe(DISC), {}, "no regret bound"),
        (first(bfw.NuclearBall((2, 2))), {}, "strongly convex set"),
        (first(bfw.LpBall(2, p=3)), {}, "strongly convex set"),
        (first(step_size=0.1), {}, "step size"),
        (first(**EXACT), {}, "feedback"),
        (first(feedback=bfw.TwoPoint(probe_radius=0.1)), {}, "probe radius"),
        (first(), {"lipschitz": 2}, "larger"),
        (first(), {"confidence": 95}, "between 0 and 1"),
        (bfw.StronglyConvexFrankWolfe(DISC, horizon=9, strong_convexity=1), {}, "lipschitz="),
        (bfw.PerturbedLeader(DISC, horizon=9, lipschitz=1), {}, "smoothness="),
        (bfw.PerturbedLeader(DISC, horizon=9, lipschitz=1, block=2), {}, "own block"),
        (
            bfw.PerturbedLeader(DISC, horizon=9, lipschitz=1),
            {"smoothness": 1, "confidence": 0.95},
            "Theorem 6 .* below the bound on the mean",
        ),
    ],
)
def test_a_bound_is_refused_with_the_failing_assumption(learner, constants, assumption):
    with pytest.raises(ValueError, match=assumption):
        bfw.regret_bound(learner, **constants)


@pytest.mark.parametrize("name", SETS)
def test_the_comparator_agrees_with_cvxpy_within_its_gap(name):
    import cvxpy as cp

    domain, describe = SETS[name]
    targets = np.random.default_rng(0).normal(0.5, 1, (6, *domain.shape))
    trace = bfw.simulate(bfw.AdaptiveFrankWolfe(domain, seed=0), bfw.QuadraticLosses(targets))
    x = cp.Variable(domain.shape)
    total = sum(cp.sum_squares(x - target) for target in targets) / 2
    least = cp.Problem(cp.Minimize(total), describe(x)).solve(cp.CLARABEL)
    assert trace.gap < 1e-3
    assert trace.regret == pytest.approx(trace.losses.sum() - least, abs=trace.gap + 1e-5)


@pytest.mark.parametrize(("name", "wealth"), [("msci", 1.5057), ("nyse_o", 250.597)])
def test_best_constant_portfolio(data, name, wealth):
    """MSCI's figure is from the OLPS toolbox's manual (Li, Sahoo and Hoi)."""
    relatives = pd.read_csv(data / f"portfolio/{name}_relatives.csv")
    learner = bfw.AdaptiveFrankWolfe(bfw.Simplex(relatives.shape[1]), seed=0)
    trace = bfw.simulate(learner, bfw.PortfolioLosses(relatives))
    assert np.exp(trace.regret - trace.losses.sum()) == pytest.approx(wealth, rel=3e-5)
    assert trace.gap < 1e-8
