import os
import signal
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose

import banditfw as bfw

RNG = np.random.default_rng(0)
TABLE, MASKS = RNG.uniform(0.8, 1.25, (40, 3)), RNG.random((40, 3)) < 0.5
STREAMS = {
    "linear": (bfw.LinearLosses(TABLE), lambda t, x: TABLE[t] @ x),
    "quadratic": (bfw.QuadraticLosses(TABLE), lambda t, x: sum((x - TABLE[t]) ** 2) / 2),
    "portfolio": (bfw.PortfolioLosses(TABLE), lambda t, x: -np.log(TABLE[t] @ x)),
    "completion": (
        bfw.MatrixCompletionLosses(np.where(MASKS, TABLE, np.nan), MASKS),
        lambda t, x: sum(MASKS[t] * (x - TABLE[t]) ** 2) / 2,
    ),
}


def learner(**arguments):
    return bfw.AdaptiveFrankWolfe(bfw.Simplex(3), seed=0, **arguments)


@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_matches_its_formula_and_its_numerical_gradient(name):
    stream, value = STREAMS[name]

    def gradient(t, x):
        return [(value(t, x + h) - value(t, x - h)) / 2e-6 for h in 1e-6 * np.eye(3)]

    by_formula = bfw.FunctionLosses(value, horizon=40, gradient=gradient)
    ours, theirs = (bfw.simulate(learner(feedback=bfw.Gradient()), s) for s in (stream, by_formula))
    assert_allclose(ours.losses, theirs.losses, atol=1e-6)
    assert_allclose(ours.regret_curve, theirs.regret_curve, atol=1e-5)


def test_regret_is_found_without_gradients_but_not_certified():
    stream, value = STREAMS["portfolio"]
    traces = [bfw.simulate(learner(), s) for s in (stream, bfw.FunctionLosses(value, horizon=40))]
    assert traces[1].regret == pytest.approx(traces[0].regret, abs=1e-7)
    assert traces[1].gap is None


def test_noise_reaches_the_learner_but_not_the_trace():
    costs = np.ones((300, 3))
    compiled, by_hand = (learner(feedback=bfw.TwoPoint(noisy=True)) for _ in range(2))
    trace = bfw.simulate(compiled, bfw.LinearLosses(costs), noise=0.5, seed=1)
    bfw.simulate(by_hand, bfw.FunctionLosses(lambda t, x: sum(x), horizon=300), noise=0.5, seed=1)
    assert_allclose(trace.losses, 1)
    assert_allclose(compiled.x, by_hand.x, atol=1e-6)
    assert abs(compiled.x - 1 / 3).max() > 0.01


def test_prices_are_refused_or_converted():
    relatives = np.exp(np.random.default_rng(0).normal(0, 0.01, (99, 3)))
    rebased = np.vstack([np.ones(3), relatives.cumprod(axis=0)])
    for prices in (rebased, 40 * rebased[:2], rebased[:6] * [1.08, 1.27, 0.66]):
        with pytest.raises(ValueError, match="prices=True"):
            bfw.PortfolioLosses(prices)
    streams = bfw.PortfolioLosses(rebased, prices=True), bfw.PortfolioLosses(relatives)
    assert_allclose(*(bfw.simulate(learner(), stream).losses for stream in streams), atol=1e-9)


def test_a_stream_that_does_not_fit_is_refused_before_any_round():
    short = bfw.OnlineFrankWolfe(bfw.Simplex(3), horizon=39, lipschitz=1)
    with pytest.raises(ValueError, match="horizon leaves 39"):
        bfw.simulate(short, STREAMS["linear"][0])
    with pytest.raises(ValueError, match=r"shape \(2,\).*shape \(3,\)"):
        bfw.simulate(short, bfw.LinearLosses(np.ones((5, 2))))
    assert short.ask().id == 1


@pytest.mark.parametrize("rounds", [9, 300])
def test_an_infinite_loss_names_its_round(rounds):
    relatives, player = np.ones((rounds, 3)), learner()
    relatives[7] = 0
    with pytest.raises(ValueError, match="round 7"):
        bfw.simulate(player, bfw.PortfolioLosses(relatives))
    assert player.pending == []
    assert player._player.rounds == 7


def test_ctrl_c_stops_a_long_run_and_leaves_the_learner_usable():
    def slow():
        feedback = bfw.TwoPoint(directions=150, noisy=True)
        return bfw.AdaptiveFrankWolfe(bfw.LpBall(150), feedback=feedback)

    costs, player = np.ones((100_000, 150)), slow()
    bfw.simulate(slow(), bfw.LinearLosses(costs[:300]))
    losses = bfw.LinearLosses(costs)
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            bfw.simulate(player, losses)
    finally:
        signal.signal(signal.SIGINT, inherited)
    assert 0 < player._player.rounds == player.ask().id - 1 < 100_000
