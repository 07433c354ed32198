"""The bound on the regret so far, against the regret that the comparator finds."""

from pathlib import Path

import numpy as np
import pytest
from catalogue import LEARNERS, SETS, build

import banditfw as bfw
from banditfw.research.problems import BUILT_IN


@pytest.mark.parametrize(
    ("name", "set_name"),
    [*((name, "capped") for name in LEARNERS), ("adaptive", "nuclear"), ("adaptive", "box")],
)
def test_with_gradients_it_is_exact_on_linear_losses_and_a_bound_on_curved_ones(name, set_name):
    domain = SETS[set_name][0]
    rows = np.random.default_rng(0).normal(0.2, 1, (30, *domain.shape))
    linear, curved = (build(name, domain, 30, feedback=bfw.Gradient()) for _ in range(2))
    assert linear.certificate() == 0
    regret = bfw.simulate(linear, bfw.LinearLosses(rows)).regret
    assert linear.certificate() == pytest.approx(regret)
    assert bfw.simulate(curved, bfw.QuadraticLosses(rows)).regret < curved.certificate()


def regrets_and_bounds(horizon, seeds, level=0.95):
    for seed in range(seeds):
        problem = BUILT_IN["linear"](horizon, np.random.default_rng(seed))
        learner = bfw.AdaptiveFrankWolfe(problem.domain, seed=seed)
        yield bfw.simulate(learner, problem.losses).regret, learner.certificate(level)


@pytest.mark.parametrize("horizon", [1, 5, 40, 5000])
def test_from_values_it_covers_and_in_the_long_run_is_tight(horizon):
    regrets, bounds = np.transpose(list(regrets_and_bounds(horizon, 40)))
    assert np.mean(regrets <= bounds) >= 0.9
    assert horizon < 5000 or np.median(bounds) < 4 * np.median(regrets)


def test_a_wrong_reading_does_not_spoil_it():
    def bound(wrong):
        learner = bfw.AdaptiveFrankWolfe(bfw.Simplex(3), seed=0)
        for t, cost in enumerate(np.random.default_rng(0).normal([5, 6, 7], 1, (200, 3))):
            query = learner.ask()
            learner.tell(query, query.points @ cost * [t != wrong, 1])
        return learner.certificate()

    assert bound(wrong=100) < 2 * bound(wrong=None)


def test_a_higher_level_gives_a_higher_bound():
    ((_, likely),), ((_, surer),) = (regrets_and_bounds(40, 1, x) for x in (0.9, 0.999))
    assert likely < surer


def test_it_takes_one_oracle_call_and_survives_a_save():
    learner = bfw.AdaptiveFrankWolfe(ball := bfw.LpBall(3), seed=0)
    bfw.simulate(learner, bfw.LinearLosses(np.eye(3)[[0, 1] * 20]))
    before, bound = ball._n_calls, learner.certificate()
    assert ball._n_calls == before + 1
    bfw.save(learner, "learner.bfw")
    assert bfw.load("learner.bfw").certificate() == bound


def test_it_is_refused_with_the_reason():
    old = bfw.load(Path(__file__).parents[1] / "stored/checkpoint-5/adaptive.bfw")
    factored = bfw.AdaptiveFrankWolfe(bfw.NuclearBall((3, 3), factored=True))
    for learner, level, reason in [
        (old, 0.9, "0.2"),
        (factored, 0.9, "factored"),
        (old, 95, "level"),
    ]:
        with pytest.raises(ValueError, match=reason):
            learner.certificate(level)
