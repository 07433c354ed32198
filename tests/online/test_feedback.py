import warnings

import numpy as np
import pytest
from catalogue import SETS
from numpy.testing import assert_allclose
from scipy import stats

import banditfw as bfw
from banditfw._core.randomness import make_stream


def test_the_stream_is_gaussian_in_its_body_and_its_tails():
    # At a level of 1e-6, these draws detect what two million would at a level of 0.01.
    draws = np.empty(5_000_000)
    make_stream(0).fill_normal(draws)
    edges = np.r_[-np.inf, np.linspace(-4.2, 4.2, 300), np.inf]
    expected = draws.size * np.diff(stats.norm.cdf(edges))
    assert stats.chisquare(np.histogram(draws, edges)[0], expected).pvalue > 1e-6
    assert abs(np.corrcoef(draws[1:], draws[:-1])[0, 1]) < stats.norm.isf(5e-7) / draws.size**0.5


@pytest.mark.parametrize("name", ["capped", "box", "l1.5", "spectrahedron", "bare oracle"])
@pytest.mark.parametrize(
    ("feedback", "draws", "tolerance"),
    [
        (bfw.OnePoint(), 8000, 0.08),
        (bfw.TwoPoint(), 8000, 0.08),
        (bfw.TwoPoint(directions=2), 4000, 0.08),
        (bfw.ForwardDifference(), 1, 1e-9),
    ],
    ids=repr,
)
def test_the_mean_estimate_is_the_tangent_part_of_the_gradient(name, feedback, draws, tolerance):
    domain, rng = SETS[name][0], np.random.default_rng(0)
    learner = bfw.baselines.ScheduledFrankWolfe(
        domain, horizon=10**12, loss_bound=1, feedback=feedback, seed=0
    )
    prober, chart = learner._player.prober, learner._geometry.chart
    slope = rng.standard_normal(chart.center.size)
    total = np.zeros(slope.size)
    for _ in range(draws):
        query = learner.ask()
        readings = (query.points.reshape(-1, slope.size) - chart.center) @ slope
        learner._player._read(*learner._player._probes[query.id], readings)
        total += learner._player.estimate
    spanning = [chart.coordinates(domain._flat_lmo(d)) for d in rng.normal(size=(99, slope.size))]
    expected = np.linalg.pinv(spanning, 1e-9) @ spanning @ (chart.unit * slope)
    assert prober.geometry.dim > 1
    assert_allclose(total / draws, expected, atol=tolerance * np.linalg.norm(expected))


def test_too_many_directions_are_refused():
    with pytest.raises(ValueError, match="3 directions, but the set has only 2"):
        bfw.AdaptiveFrankWolfe(bfw.Simplex(3), feedback=bfw.TwoPoint(directions=3))


def test_probe_radius_keeps_noisy_probes_near_the_start():
    feedback = bfw.TwoPoint(noisy=True, probe_radius=0.01)
    learner = bfw.AdaptiveFrankWolfe(bfw.LpBall(2), feedback=feedback, x0=[0.9, 0])
    points = learner.ask().points
    assert_allclose(points.mean(axis=0), [0.99 * 0.9, 0])
    assert np.linalg.norm(points[0] - points[1]) == pytest.approx(0.02)


def complaints(learner, loss, rounds):
    with warnings.catch_warnings(record=True, action="always") as caught:
        bfw.simulate(learner, bfw.FunctionLosses(loss, horizon=rounds))
    return [str(warning.message) for warning in caught]


def test_unannounced_noise_warns_once_and_names_the_flag():
    rng = np.random.default_rng(0)
    learner = bfw.AdaptiveFrankWolfe(bfw.LpBall(3), seed=0)
    (message,) = complaints(learner, lambda t, x: sum((x - 0.3) ** 2) + 1e-3 * rng.normal(), 1100)
    assert "noisy=True" in message


def test_float32_readings_that_tie_warn():
    learner = bfw.AdaptiveFrankWolfe(bfw.LpBall(3), seed=0)
    (message,) = complaints(learner, lambda t, x: np.float32(100 + sum((x - 0.3) ** 2)), 4100)
    assert "vanish" in message


@pytest.mark.parametrize("loss", [lambda t, x: 3.0, lambda t, x: x @ x, lambda t, x: max(x[0], 0)])
def test_honest_ties_do_not_warn(loss):
    assert complaints(bfw.AdaptiveFrankWolfe(bfw.LpBall(3), seed=0), loss, 1100) == []
