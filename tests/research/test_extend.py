"""The public checks pass on every part of the library, and catch each way of breaking a rule."""

import pickle
import sys

import cloudpickle
import numpy as np
import pytest
from catalogue import LEARNERS, SETS
from numpy.testing import assert_allclose

import banditfw as bfw
from banditfw import extend

TARGETS = np.random.default_rng(0).normal(1, 1, (60, 3))


class Ball(extend.Domain):
    shape, inner_radius, outer_radius, strong_convexity = (3,), 1, 1, 1

    def __init__(self):
        self.center = np.zeros(3)

    def lmo(self, direction):
        return -direction / np.linalg.norm(direction)

    def contains(self, x):
        return np.linalg.norm(x) <= 1 + 1e-9

    def project(self, x):
        return x / max(np.linalg.norm(x), 1)


class Averaging(extend.Learner):
    def __init__(self, domain, *, rate=2, **others):
        super().__init__(domain, **others)
        self.rate = rate

    def start(self, x0):
        self.x, self.total, self.t = x0, 0 * self.rate * x0, 1
        return x0

    def update(self, gradient):
        self.total, self.t = self.total + gradient, self.t + 1
        self.x = self.x + self.rate / (self.t + 1) * (self.domain.lmo(self.total + 1e-30) - self.x)
        return self.x


class Distances(extend.Losses):
    horizon, shape = 60, (3,)

    def value(self, t, x):
        return np.sum((x - TARGETS[t]) ** 2) / 2

    def gradient(self, t, x):
        return x - TARGETS[t]


def broken(cls, **members):
    return type("Broken", (cls,), members)


@pytest.mark.parametrize("name", SETS)
def test_every_set_keeps_the_contract(name):
    extend.check_domain(SETS[name][0])


@pytest.mark.parametrize("name", [name for name in LEARNERS if name != "blocked"])
def test_every_learner_keeps_the_contract(name):
    cls, constants = LEARNERS[name]
    extend.check_learner(cls, **constants | {"horizon": 300} if constants else {})


def test_the_other_parts_keep_theirs():
    extend.check_learner(bfw.LinearBandit)
    extend.check_learner(Averaging, rate=1)
    extend.check_learner(Averaging, domain=Ball())
    extend.check_domain(Ball())
    for stream in (
        Distances(),
        bfw.LinearLosses(TARGETS),
        bfw.PortfolioLosses(np.exp(TARGETS / 99)),
    ):
        extend.check_losses(stream)


@pytest.mark.parametrize(
    ("members", "rule"),
    [
        ({"lmo": lambda self, d: d / np.linalg.norm(d)}, "must minimise"),
        ({"lmo": lambda self, d: -np.sign(d) * (abs(d) == abs(d).min())}, "must minimise"),
        (
            {"lmo": lambda self, d: -d / (np.linalg.norm(d) + 1e-3)},
            "length of the direction|must minimise",
        ),
        ({"lmo": lambda self, d: np.divide(d, -np.linalg.norm(d), out=d)}, "change its argument"),
        ({"lmo": lambda self, d: -d[:2]}, "shape"),
        ({"contains": lambda self, x: np.linalg.norm(x) < 0.9}, "refuses"),
        ({"contains": lambda self, x: True}, "beyond"),
        (
            {"lmo": lambda self, d: bfw.LpBall(3, p=1).lmo(d), "inner_radius": 0.5},
            "beyond|misses|too large",
        ),
        ({"inner_radius": 1.1}, "inner_radius"),
        ({"outer_radius": 0.9}, "outer_radius"),
        ({"strong_convexity": 1.5}, "strong_convexity"),
        ({"project": lambda self, x: x.clip(-0.5, 0.5)}, "nearest"),
    ],
)
def test_a_broken_set_is_caught(members, rule):
    with pytest.raises(AssertionError, match=rule):
        extend.check_domain(broken(Ball, **members)())


def test_without_contains_the_oracle_refuses_a_decision():
    ball = bfw.OracleSet(Ball().lmo, 3, center=np.zeros(3), inner_radius=1)
    with pytest.raises(AssertionError, match="beyond"):
        extend.check_learner(broken(Averaging, update=lambda self, g: -np.sign(g)), domain=ball)


def test_an_inner_radius_that_fits_the_axes_alone_is_caught():
    diamond = bfw.OracleSet(bfw.LpBall(4, p=1).lmo, 4, center=np.zeros(4), inner_radius=0.6)
    with pytest.raises(AssertionError, match="inner_radius"):
        extend.check_domain(diamond)


@pytest.mark.parametrize(
    ("update", "rule"),
    [
        (lambda self, g: self.domain.center - 9 * g, "outside"),
        (lambda self, g: self.domain.lmo(-g), "sign"),
        (lambda self, g: self.domain.center, "no better"),
        (lambda self, g: self.domain.lmo(g) + (0 if g.any() else np.nan), "finite"),
        (lambda self, g: self.domain.lmo(np.random.default_rng().normal(g)), "seed"),
        (lambda self, g: None, "numeric"),
    ],
)
def test_a_broken_rule_is_caught(update, rule):
    with pytest.raises(AssertionError, match=rule):
        extend.check_learner(broken(Averaging, update=update))


@pytest.mark.parametrize(
    ("members", "rule"),
    [
        ({"gradient": lambda self, t, x: 1.01 * (x - TARGETS[t])}, "slope"),
        ({"value": lambda self, t, x: -x @ x}, "not convex"),
        ({"value": lambda self, t, x: np.random.default_rng().random()}, "same each time"),
        ({"value": lambda self, t, x: np.inf}, "not finite"),
    ],
)
def test_a_broken_stream_is_caught(members, rule):
    with pytest.raises(AssertionError, match=rule):
        extend.check_losses(broken(Distances, **members)())


def test_own_parts_give_what_built_in_ones_give():
    ours, theirs = (
        bfw.simulate(bfw.AdaptiveFrankWolfe(ball, seed=0), losses)
        for ball, losses in ((bfw.LpBall(3), bfw.QuadraticLosses(TARGETS)), (Ball(), Distances()))
    )
    assert_allclose(theirs.regret_curve, ours.regret_curve, atol=1e-6)
    for options in ({}, {"jac": lambda x: 2 * (x - [3, 4, 0])}):
        found = bfw.minimize(lambda x: np.sum((x - [3, 4, 0]) ** 2), Ball(), seed=0, **options)
        assert_allclose(found.x, [0.6, 0.8, 0], atol=1e-4)


@pytest.mark.fixed_seeds
def test_own_parts_cross_processes_and_files():
    cloudpickle.register_pickle_by_value(sys.modules[__name__])  # as for a script's classes
    racers = {"mine": lambda seed: Averaging(Ball(), seed=seed)}
    here, there = (bfw.compare(racers, Distances(), seeds=2, workers=n) for n in (1, 2))
    assert here.drop(columns="seconds").equals(there.drop(columns="seconds"))
    assert here["oracle_calls"].equals(here["round"])
    learner, mine = bfw.AdaptiveFrankWolfe(Ball(), seed=0), racers["mine"](0)
    bfw.save(learner, "a.bfw")
    assert bfw.load("a.bfw", domain=Ball()).ask() == learner.ask()
    assert pickle.loads(pickle.dumps(mine)).ask() == mine.ask()
    with pytest.raises(TypeError, match="cannot be saved"):
        bfw.save(mine, "b.bfw")


def test_a_rule_sees_the_values_of_probes_of_its_own():
    class Compass(extend.Learner):
        def start(self, x0):
            self.best = x0
            return x0

        def choose_probes(self):
            return [self.best, (self.best + self.rng.normal(0, 0.1, 2)).clip(0, 1)]

        def observe_values(self, points, values):
            self.best = points[values.argmin()]

        def update(self, gradient):
            assert gradient is None
            return self.best

    rule = Compass(bfw.Box([0, 0], [1, 1]), seed=0)
    bfw.simulate(rule, bfw.QuadraticLosses([[0.9, 0.2]] * 300))
    assert np.allclose(rule.x, [0.9, 0.2], atol=0.03)
    rule.choose_probes = lambda: [[2, 0]]
    with pytest.raises(ValueError, match=r"choose_probes.*outside"):
        rule.ask()
    assert rule.pending == []


def test_a_rule_on_a_nuclear_ball_meets_no_svd_that_it_did_not_ask_for(monkeypatch):
    class Scaled(extend.Learner):
        def start(self, x0):
            return x0

        def update(self, gradient):
            return gradient[0, 0] * self.domain.lmo(gradient)

    for name in ("numpy.linalg.svd", "numpy.linalg._linalg.svd", "numpy.linalg.svdvals"):
        monkeypatch.setattr(name, None)
    rule = Scaled(bfw.NuclearBall((60, 50)), feedback=bfw.Gradient())
    rule.tell(rule.ask(), np.ones((60, 50)))
    with pytest.raises(ValueError, match="outside"):
        rule.tell(rule.ask(), np.full((60, 50), 1.01))


@pytest.mark.parametrize("factored", [False, True])
def test_a_rule_may_ask_for_several_gradients_in_a_round(factored):
    class AtTwoPoints(extend.Learner):
        def start(self, x0):
            self.points, self.told = [x0, self.domain.lmo(np.eye(2))], []
            return x0

        def choose_probes(self):
            return self.points

        def update(self, gradient):
            self.told.append(np.array(gradient))
            return self.points[0]

    rule = AtTwoPoints(bfw.NuclearBall((2, 2), factored=factored), feedback=bfw.Gradient())
    targets = np.random.default_rng(0).normal(size=(3, 2, 2))
    trace = bfw.simulate(rule, bfw.QuadraticLosses(targets))
    np.testing.assert_allclose(
        rule.told, np.array([*map(np.asarray, rule.points)]) - targets[:, None]
    )
    assert factored or rule.certificate() >= trace.regret
    with pytest.raises(ValueError, match="2 points, but value has 3 gradients"):
        rule.tell(rule.ask(), targets)
