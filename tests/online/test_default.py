"""The default learner's remembered gradient and its step size, on generated losses."""

import dataclasses

import numpy as np
import pytest
from catalogue import SETS
from numpy.testing import assert_allclose
from scipy.linalg import hadamard

import banditfw as bfw
from banditfw.online.remembering import _hadamard_row
from benchmarks.loss_streams import draw

JOBS = [dataclasses.replace(draw(seed), kind="l2", d=12, horizon=3000) for seed in range(16)]


def regrets(learner=bfw.AdaptiveFrankWolfe, after=0, feedback=None, **changes):
    jobs = (dataclasses.replace(job, **{"slack": 1.0} | changes) for job in JOBS)
    runs = (x.regrets(learner(x.domain, feedback=feedback, seed=x.seed)) for x in jobs)
    return np.array([run[after:].sum() for run in runs])


def mean(ratios):
    return np.exp(np.log(ratios).mean())


@pytest.mark.parametrize(("on_boundary", "most"), [(True, 0.4), (False, 0.85)])
def test_it_beats_projected_gradient(on_boundary, most):
    peer = regrets(bfw.baselines.ProjectedGradient, on_boundary=on_boundary)
    assert mean(regrets(on_boundary=on_boundary) / peer) < most


def test_a_set_that_is_far_too_large_costs_little():
    assert mean(regrets(on_boundary=False, slack=30.0) / regrets(on_boundary=False)) < 2


def test_rounds_in_another_unit_are_forgotten():
    moving = {"stretches": 3, "horizon": 6000, "after": 2000}
    assert mean(regrets(in_cents=range(200, 220), **moving) / regrets(**moving)) < 2


@pytest.mark.parametrize("feedback", [bfw.TwoPoint(), bfw.Gradient()], ids=repr)
def test_late_results_do_not_make_it_swing(feedback):
    job = dataclasses.replace(
        JOBS[0], on_boundary=False, slack=1.0, scatter=0, stretches=1, smooth=True, horizon=2000
    )
    job.regret_with_delay(bfw.AdaptiveFrankWolfe(job.domain, feedback=feedback, seed=0), 30)
    assert job.rounds.expected[-300:].mean() < 0.05 * job.rounds.expected[0]


def test_the_rows_are_those_of_hadamards_matrix():
    signs, rows = np.array([1, -1, -1, 1, 1, -1], np.int8), np.empty((8, 6))
    for k, row in enumerate(rows):
        _hadamard_row(k, signs, row)
    assert_allclose(rows, hadamard(8)[:, :6] * signs)


@pytest.mark.parametrize("name", ["capped", "box", "spectrahedron", "bare oracle"])
@pytest.mark.parametrize("directions", [1, 2])
def test_the_estimates_error_vanishes_under_a_steady_gradient(name, directions):
    domain, rng = SETS[name][0], np.random.default_rng(0)
    learner = bfw.AdaptiveFrankWolfe(domain, feedback=bfw.TwoPoint(directions), seed=0)
    chart, slope = learner._geometry.chart, rng.standard_normal(domain.center.size)
    for _ in range(500):
        query = learner.ask()
        learner.tell(query, query.points.reshape(-1, slope.size) @ slope)
    spanning = [chart.coordinates(domain._flat_lmo(d)) for d in rng.normal(size=(99, slope.size))]
    expected = np.linalg.pinv(spanning, 1e-9) @ spanning @ (chart.unit * slope)
    assert_allclose(learner._player.estimate, expected, atol=0.05 * np.linalg.norm(expected))


def test_float32_values_get_probes_that_they_can_resolve():
    best = np.linspace(-0.3, 0.3, 5)
    learner = bfw.AdaptiveFrankWolfe(bfw.LpBall(5), seed=0)
    for _ in range(1000):
        query = learner.ask()
        learner.tell(query, np.float32(1 + ((query.points - best) ** 2).sum(axis=1)))
    assert np.linalg.norm(np.subtract(*learner.ask().points)) == pytest.approx(2e-3)
    assert_allclose(learner.x, best, atol=1e-3)
