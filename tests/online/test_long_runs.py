"""Thousands of noisy rounds, in which rounding errors and slow instabilities have time to show."""

import numpy as np
import pytest
import scipy.sparse
from catalogue import LEARNERS, SETS, answer, build, feasible

import banditfw as bfw

ROUNDS = 2000
DENSE = [
    (name, rule)
    for name, (domain, _) in SETS.items()
    for rule in LEARNERS
    if rule != "projected" or domain._projector is not None
]
FACTORED = {
    "nuclear": lambda n, norm: bfw.NuclearBall((n, n), radius=3 * norm, factored=True, max_rank=20),
    "tight nuclear": lambda n, norm: bfw.NuclearBall((n, n), radius=1.1 * norm, factored=True),
    "spectrahedron": lambda n, norm: bfw.Spectrahedron(n, trace=1.5 * norm, factored=True),
}


def assert_no_worse(errors):
    """The last quarter is no worse than the second, but for noise."""
    _, second, _, last = np.mean(np.array_split(errors, 4), axis=1)
    assert last <= 1.5 * second + 0.02 * errors[0] + 1e-12


@pytest.mark.parametrize(("name", "rule"), DENSE)
def test_a_dense_learner_lasts(name, rule):
    domain, rng = SETS[name][0], np.random.default_rng(0)
    best = 0.7 * domain.lmo(rng.normal(size=domain.shape)) + 0.3 * domain.center
    targets = rng.normal(best, 0.3, (ROUNDS, *domain.shape))
    true_bound = {"loss_bound": 10.0} if rule == "blocked" else {}
    learner = build(rule, domain, ROUNDS, **true_bound)
    trace = bfw.simulate(learner, bfw.QuadraticLosses(targets), keep_points=True)
    assert feasible(name, trace.points[::30])
    assert_no_worse(((trace.points - best).reshape(ROUNDS, -1) ** 2).sum(axis=1))


@pytest.mark.parametrize("name", FACTORED)
def test_the_default_lasts_on_factors(name):
    n, rng = 60, np.random.default_rng(0)
    factor = rng.normal(size=(n, 3))
    truth = factor @ factor.T
    domain = FACTORED[name](n, truth.trace())
    learner, errors = bfw.AdaptiveFrankWolfe(domain, feedback=bfw.Gradient(), seed=0), []
    for t in range(ROUNDS):
        query, seen = learner.ask(), tuple(rng.integers(n, size=(2, 300)))
        (x,) = query.points
        assert t % 10 or domain.contains(x)
        errors.append(np.mean((misses := x[seen] - truth[seen]) ** 2))
        learner.tell(query, scipy.sparse.coo_array((rng.normal(misses, 0.5), seen), shape=(n, n)))
    assert_no_worse(errors)
    assert np.mean(errors[-100:]) < 0.05 * np.mean(truth**2)


@pytest.mark.parametrize("name", FACTORED)
@pytest.mark.parametrize("rule", ["adaptive", "algorithm 1", "algorithm 2"])
@pytest.mark.parametrize("feedback", [bfw.Gradient(), bfw.TwoPoint()], ids=repr)
def test_a_factored_learner_lasts_on_whole_gradients(name, rule, feedback):
    rng, domain = np.random.default_rng(0), FACTORED[name](4, 1.0)
    best = np.asarray(0.7 * domain.lmo(rng.normal(size=(4, 4))) + 0.3 * domain.center)
    learner, errors = build(rule, domain, ROUNDS, feedback=feedback), []
    for t, target in enumerate(rng.normal(best, 0.1, (ROUNDS, 4, 4))):
        query = learner.ask()
        assert t % 50 or all(map(domain.contains, query.points))
        errors.append(np.sum((np.asarray(learner.x) - best) ** 2))
        learner.tell(query, answer(learner, query, target))
    assert_no_worse(errors)
