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


@pytest.mark.parametrize("name", [*STREAMS, "function"])
def test_each_measure_matches_a_search_over_a_grid(name):
    stream, value = STREAMS.get(name, STREAMS["quadratic"])
    if name == "function":
        stream = bfw.FunctionLosses(value, horizon=40, gradient=lambda t, x: x - TABLE[t])
    trace = bfw.simulate(learner(feedback=bfw.Gradient()), stream, keep_points=True)
    assert_allclose(trace.losses, [value(t, x) for t, x in enumerate(trace.points)], atol=1e-12)
    grid = np.array([(i, j, 40 - i - j) for i in range(41) for j in range(41 - i)]) / 40
    excess = trace.losses[:, None] - [[value(t, x) for x in grid] for t in range(40)]
    best = {ends: excess[slice(*ends)].sum(axis=0).max() for ends in ((0, 7), (7, 30), (30, 40))}
    assert 1e-2 > trace.interval_regret(7, 30) - best[7, 30] > -1e-9
    assert 2e-2 > trace.dynamic_regret([7, 30]) - sum(best.values()) > -1e-9
    assert trace.dynamic_regret([]) == pytest.approx(trace.regret)
    assert trace.regret_against(grid[99]) == pytest.approx(excess[:, 99].sum())
    assert trace.regret_against(trace.points) == pytest.approx(0, abs=1e-9)
    for breaks in ([9, 9], [40], [30, 7]):
        with pytest.raises(ValueError, match="must increase"):
            trace.dynamic_regret(breaks)


class Stubborn:
    def __init__(self, point):
        self.point, self.told = point, []

    def ask(self):
        return self.point

    def tell(self, point, value):
        self.told.append(value)


def test_any_object_that_asks_and_is_told_can_race():
    stranger = Stubborn([1, 0, 0])
    trace = bfw.simulate(stranger, STREAMS["linear"][0], domain=bfw.Simplex(3))
    assert stranger.told == trace.losses.tolist() == TABLE[:, 0].tolist()
    with pytest.raises(ValueError, match="domain="):
        bfw.simulate(stranger, STREAMS["linear"][0])
    with pytest.warns(UserWarning, match="outside the set"):
        bfw.simulate(Stubborn([0, 0, 0]), STREAMS["linear"][0], domain=bfw.Simplex(3))

    def costs(seed):
        return np.random.default_rng(seed).random((999, 3))

    racers = {"ours": lambda seed: learner(), "theirs": lambda seed: Stubborn([1, 0, 0])}
    race = bfw.compare(
        racers, lambda s: bfw.LinearLosses(costs(s)), seeds=3, workers=1, rounds="log"
    )
    last = race.query("learner == 'theirs' and round == 999")
    assert_allclose(
        last.regret,
        [costs(s)[:, 0].sum() - costs(s).sum(axis=0).min() for s in range(3)],
        atol=1e-9,
    )
    assert (last.evaluations == 999).all()
    assert race["round"].median() < 150
    ax = bfw.plot_comparison(race, band="se")
    assert ax.lines[1].get_ydata()[-1] == pytest.approx(last.regret.mean())
    corners = ax.collections[1].get_paths()[0].vertices
    assert corners[corners[:, 0] == 999, 1].max() == pytest.approx(
        last.regret.mean() + last.regret.sem()
    )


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
    inherited = signal.signal(
        signal.SIGINT, signal.default_int_handler
    )  # background jobs ignore it
    threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            bfw.simulate(player, losses)
    finally:
        signal.signal(signal.SIGINT, inherited)
    assert 0 < player._player.rounds == player.ask().id - 1 < 100_000
