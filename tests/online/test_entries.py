"""The factored default learner on streams of entries, of the kinds that it was not tuned on."""

import dataclasses

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

import banditfw as bfw
from banditfw._core.jit import tiers
from banditfw._core.low_rank import zero
from banditfw._core.randomness import make_stream
from banditfw.online.factored import kalman
from banditfw.online.factored.filter import FactorFilter
from benchmarks import streams
from benchmarks.matrix_streams import Stream, draw

PLAIN = Stream(
    (200, 200), 3, 1, zipf=0, noise=0.1, drift=0, slack=3, batch=1000, rounds=300, seed=0
)


def play(slopes=lambda errors, t: errors, *, delay=0, changes=None, settings=None, **traits):
    """Return the true squared error of each round, and the learner."""
    stream = dataclasses.replace(PLAIN, **traits)
    ball = bfw.NuclearBall(stream.shape, radius=stream.radius, factored=True)
    learner = bfw.AdaptiveFrankWolfe(ball, feedback=bfw.Gradient(), seed=0, **settings or {})
    rng, played = np.random.default_rng(0), []
    for t in range(stream.rounds):
        stream = dataclasses.replace(stream, seed=1) if t == changes else stream
        while len(learner.pending) <= delay:
            learner.ask()
        query, (*seen, values) = learner.pending[0], stream.entries(t, stream.batch, rng)
        assert t % 20 or ball.contains(query.points[0])
        played.append(np.mean((errors := query.points[0][*seen] - values) ** 2))
        told = slopes(rng.normal(errors, stream.noise), t)
        learner.tell(query, scipy.sparse.coo_array((told, seen), shape=stream.shape))
    return np.array(played), learner


@pytest.mark.parametrize("method", streams.OURS)
@pytest.mark.parametrize("seed", [2, 8, 9, 12, 18, 19])
def test_generated_streams_end_near_the_best_sgd_or_below_it(method, seed):
    stream = draw(seed)
    batches = list(stream)
    best = max(streams.sgd(stream, batches)[0], streams.EXACT)
    assert streams.METHODS[method](stream, batches)[0] < 1.5 * best


@pytest.mark.parametrize(("slack", "noise"), [(3, 0.5), (1.1, 0.1)])
def test_a_thousand_noisy_rounds_end_near_what_the_noise_allows(slack, noise):
    job = {"shape": (500, 500), "rank": 5, "batch": 10_000, "rounds": 1000}
    played, learner = play(slack=slack, noise=noise, **job)
    assert played[-20:].mean() < 2 * noise**2 * 5 * 1000 / 1e7
    assert learner.x.truncated(5).values.sum() > 0.999 * learner.x.values.sum()


@pytest.mark.parametrize(
    ("job", "limit"),
    [
        ({"zipf": 1, "noise": 0, "rounds": 600}, 3e-4),
        ({"noise": 3}, 0.1),
        ({"slack": 1e5}, 2e-4),
        ({"rank": 20, "batch": 5000}, 5e-4),
        ({"delay": 10}, 3e-4),
        ({"changes": 150}, 1e-3),
        ({"changes": 1000, "noise": 0, "rounds": 1300}, 1e-3),
        ({"drift": 1.5}, 0.01),
        ({"shape": (30, 30), "batch": 1, "rounds": 8000}, 5e-3),
        ({"slopes": lambda e, t: np.sign(e)}, 3e-3),
        ({"slopes": lambda e, t: e.clip(-0.2, 0.2)}, 5e-4),
        ({"slopes": lambda e, t: e + 999 * (np.arange(e.size) == 0) * (t % 10 == 5)}, 5e-4),
        ({"slopes": lambda e, t: e * (1000 if t in (0, 100) else 1)}, 5e-4),
    ],
    ids=[
        "skewed rows",
        "much noise",
        "a huge radius",
        "a high rank",
        "late gradients",
        "a sudden change",
        "a change after it has converged to rounding",
        "drift",
        "one entry a round",
        "absolute loss",
        "Huber's loss",
        "outlying entries",
        "outlying rounds",
    ],
)
def test_it_learns_without_being_told_anything(job, limit):
    played, _ = play(**job)
    assert played[-len(played) // 20 :].mean() < limit


@pytest.mark.parametrize("unit", [2.0**-200, 1e-3, 2, 30, 2.0**200])
def test_the_loss_may_have_any_unit(unit):
    played, _ = play(lambda errors, t: unit * errors, slack=100)
    assert played[-20:].mean() < 2e-4


def test_a_good_start_is_kept():
    start = play()[1].x
    played, _ = play(settings={"x0": start}, rounds=100)
    assert played.max() < 0.15
    assert played.mean() < 0.01


def test_a_half_life_forgets():
    sure, forgetful = (play(settings={"half_life": x})[0][-50:].mean() for x in (None, 10))
    assert 2 * sure < forgetful < 2e-3


LOSSES = {  # the slopes at x of a draw from the truth
    "logistic": lambda x, truth, rng: expit(x) - (rng.random(x.size) < expit(truth)),
    "Poisson": lambda x, truth, rng: np.exp(x) - rng.poisson(np.exp(truth)),
    "absolute": lambda x, truth, rng: np.sign(x - rng.normal(truth, 0.1)),
}


@pytest.mark.parametrize(
    ("loss", "mean", "limit"),
    [("logistic", 0, 0.05), ("logistic", -4, 0.2), ("Poisson", 2, 0.01), ("absolute", 10, 0.01)],
)
def test_other_losses_find_their_optimum(loss, mean, limit):
    rng, ball = np.random.default_rng(0), bfw.NuclearBall((100, 100), radius=5000, factored=True)
    truth = mean + rng.uniform(-1, 1, (100, 2)) @ rng.uniform(-1, 1, (2, 100))
    learner = bfw.AdaptiveFrankWolfe(ball, feedback=bfw.Gradient(), seed=0)
    for _ in range(500):
        query, seen = learner.ask(), tuple(rng.integers(100, size=(2, 2000)))
        slopes = LOSSES[loss](query.points[0][seen], truth[seen], rng)
        learner.tell(query, scipy.sparse.coo_array((slopes, seen), shape=(100, 100)))
    assert np.mean((learner.x - truth) ** 2) < limit


def test_one_pass_row_by_row_learns_the_matrix():
    rng, ball = np.random.default_rng(0), bfw.NuclearBall((400, 300), radius=5000, factored=True)
    truth = rng.normal(size=(400, 2)) @ rng.normal(size=(2, 300))
    learner = bfw.AdaptiveFrankWolfe(ball, feedback=bfw.Gradient(), seed=0)
    for row in range(400):
        query, seen = learner.ask(), (np.full(150, row), rng.permutation(300)[:150])
        errors = query.points[0][seen] - truth[seen]
        learner.tell(query, scipy.sparse.coo_array((errors, seen), shape=(400, 300)))
    assert np.mean((learner.x - truth) ** 2) < 0.1


@pytest.mark.parametrize("symmetric", [False, True])
def test_where_the_radius_binds_it_settles_at_cvxpys_optimum(symmetric):
    n, rng = 12, np.random.default_rng(0)
    factor, shares = rng.normal(size=(n, 3)), 1 / np.arange(1, n + 1)
    truth, shares = factor @ factor.T, shares / shares.sum()
    size, x = truth.trace() / 3, cp.Variable((n, n), PSD=symmetric)
    inside = cp.trace(x) == size if symmetric else cp.normNuc(x) <= size
    loss = cp.sum(cp.multiply(np.outer(shares, shares), cp.square(x - truth)))
    least = cp.Problem(cp.Minimize(loss), [inside]).solve(solver="CLARABEL")
    ball = bfw.NuclearBall((n, n), radius=size, factored=True)
    domain = bfw.Spectrahedron(n, trace=size, factored=True) if symmetric else ball
    learner = bfw.AdaptiveFrankWolfe(domain, feedback=bfw.Gradient(), seed=0)
    for _ in range(1500):
        query, seen = learner.ask(), tuple(rng.choice(n, (2, 100), p=shares))
        errors = query.points[0][seen] - truth[seen]
        learner.tell(query, scipy.sparse.coo_array((errors, seen), shape=(n, n)))
    assert domain.contains(learner.x)
    assert shares @ (np.asarray(learner.x) - truth) ** 2 @ shares < 1.1 * least


def test_a_small_round_on_a_large_matrix_copies_no_factors():
    n, rng = 100_000, np.random.default_rng(0)
    ball = bfw.NuclearBall((n, n), radius=n, factored=True)
    learner, points = bfw.AdaptiveFrankWolfe(ball, feedback=bfw.Gradient(), seed=0), []
    for _ in range(100):
        seen = tuple(rng.integers(n, size=(2, 10)))
        learner.tell(learner.ask(), scipy.sparse.coo_array((np.ones(10), seen), shape=(n, n)))
        points.append(learner.x)
    assert 2 <= len(set(map(id, points))) <= 6


def test_one_step_is_the_textbooks_kalman_update():
    rng, model = np.random.default_rng(0), FactorFilter(zero((1, 1)), make_stream(0), 9)
    means, variances = rng.normal(size=16), rng.random(16)
    for side, half in zip(model.sides, (slice(8), slice(8, None)), strict=True):
        side.means[0], side.variances[0], side.counts[0] = means[half], variances[half], 1
    model.relearn(np.zeros(1, "i4"), np.zeros(1, "i4"), np.array([0.5]), noise=0.7)
    jacobian, covariance = np.roll(means, 8), np.diag(variances)
    spread = jacobian @ covariance @ jacobian + variances[:8] @ variances[8:] + 0.7
    gain = covariance @ jacobian / spread
    found = np.hstack([side.rows[0] for side in model.sides])
    assert_allclose(found[0], means + gain * (0.5 - means[:8] @ means[8:]))
    assert_allclose(found[1], np.diag(covariance - np.outer(gain, jacobian) @ covariance))


def test_python_and_machine_code_give_the_same_bits(monkeypatch):
    rows, columns, values = PLAIN.entries(0, 600, np.random.default_rng(0))
    entries = rows.astype("i4") % 9, columns.astype("i4") % 9, values
    monkeypatch.setattr(tiers, "_LARGE", 0)
    compiled, plain = (FactorFilter(zero((9, 9)), make_stream(0), 9, offsets=True) for _ in "ab")
    compiled.learn(*entries)
    monkeypatch.setattr(kalman, "update", kalman.update.function)
    plain._learn.call = lambda *given: kalman.learn(plain.state, *given)
    with tiers.interpreting():
        plain.learn(*entries)
    assert_array_equal(plain.state.left.rows, compiled.state.left.rows)
