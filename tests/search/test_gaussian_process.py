"""The Gaussian process and its scores, against scikit-learn, differences and quadrature."""

import itertools

import numpy as np
import pytest
import scipy.stats
from scipy.optimize import approx_fprime
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as sk

from banditfw.search import tuning
from banditfw.search.acquisition.score import LogImprovement
from banditfw.search.gp.baseline import TERMS, Baseline, Times
from banditfw.search.gp.ensemble import Ensemble
from banditfw.search.gp.fit import Coordinates, Observations, best_fit, sample_hyperparameters
from banditfw.search.gp.hyperparameters import JITTER, Hyperparameters, Hyperposterior
from banditfw.search.gp.kernel import Matern
from banditfw.search.gp.outliers import classify_outliers, log_prior, with_outliers
from banditfw.search.gp.process import Process
from banditfw.search.model.outputs import Feasibility

RNG = np.random.default_rng(0)
POINTS, OTHERS = RNG.random((25, 3)), 3 * RNG.random((7, 3)) - 1
VALUES = np.sin(4 * POINTS[:, 0]) + POINTS[:, 1] * POINTS[:, 2] + 0.05 * RNG.normal(size=25)
NONE, LAST = np.zeros(3, bool), np.arange(3) == 2
LENGTHS, ADDITIVE = np.array([0.3, 1, 2]), np.array([0.2, 0.5, 0.1])
COVARIANCE = Hyperparameters(
    Matern(NONE, 5**0.5 / LENGTHS, 0.7, 0.2, 5**0.5 / 0.4, ADDITIVE), 0.01, {}
)
DAYS = np.sort(RNG.choice([0.0, 2, 45, 120, 121, 200, 290, 366, 368, 410, 486, 570], 25))
TIMES = Times.of(DAYS, DAYS, DAYS, 1.0 * (DAYS < 500))


def given(points, values):
    baseline = Baseline(Times.unknown(len(points)), points)
    return Process.given(COVARIANCE, baseline, points, values, np.zeros(len(points)))


def test_the_posterior_is_scikit_learns():
    kernel = 1.0 + 0.7 * sk.Matern(LENGTHS, nu=2.5) + 0.2 * sk.Matern(LENGTHS / 5**0.5, nu=0.5)
    for j, variance in enumerate(ADDITIVE):
        kernel += variance * sk.Matern(np.where(np.arange(3) == j, 0.4, 1e12), nu=2.5)
    theirs = GaussianProcessRegressor(kernel, alpha=0.01 + JITTER, optimizer=None)
    mean, covariance = theirs.fit(POINTS, VALUES).predict(OTHERS, return_cov=True)
    ours = given(POINTS, VALUES)
    assert np.allclose(ours.predict(OTHERS), [mean, covariance.diagonal() ** 0.5])
    assert np.allclose(ours.jointly(OTHERS)[1], covariance)

    theirs.alpha = np.repeat([0.01 + JITTER, JITTER], [25, 2])
    theirs.fit(np.vstack([POINTS, OTHERS[:2]]), np.append(VALUES, mean[:2]))
    after = ours.fantasize(OTHERS[:2]).predict(OTHERS[2:])
    assert np.allclose(after, theirs.predict(OTHERS[2:], return_std=True), atol=1e-5)


def test_leaving_one_out_is_refitting_without_it():
    errors, sd = given(POINTS, VALUES).left_out()
    mean, doubt = given(POINTS[1:], VALUES[1:]).predict(POINTS[:1])
    wanted = [mean[0], np.hypot(doubt[0], 0.1)]
    assert [VALUES[0] - errors[0], sd[0]] == pytest.approx(wanted, rel=1e-4)


def test_every_part_of_the_baseline_is_a_covariance():
    baseline = Baseline(TIMES, np.sort(POINTS, axis=0))
    assert list(baseline.terms) == list(TERMS)
    assert np.allclose(baseline.matrices, baseline.matrices.transpose(0, 2, 1))
    assert np.linalg.eigvalsh(baseline.matrices).min() > -1e-9


@pytest.mark.parametrize("unordered", [NONE, LAST])
@pytest.mark.parametrize("signal", [-0.8, 0.5])
def test_the_evidence_has_the_gradient_of_its_differences(unordered, signal):
    points = np.where(unordered, (3 * POINTS).round() / 3, POINTS)
    hyperposterior = Hyperposterior(points, unordered, Baseline(TIMES, points), declared=False)
    hyperposterior.values, hyperposterior.noise = VALUES, np.full(25, 0.01)
    at = np.append(signal, np.random.default_rng(1).uniform(-0.6, 0.6, hyperposterior.size - 1))
    differences = approx_fprime(at, lambda x: hyperposterior.negative_log_density(x)[0], 1e-6)
    assert hyperposterior.negative_log_density(at)[1] == pytest.approx(
        differences, rel=1e-3, abs=1e-3
    )


def observed(points, values, offsets=0.0):
    none, n = np.zeros(points.shape[1]), len(points)
    coordinates = Coordinates(none > 0, none + offsets, np.empty((0, none.size)))
    return Observations(points, values, Times.unknown(n), np.zeros(n, bool), coordinates, None)


def test_the_chain_agrees_with_importance_sampling_from_the_prior():
    few = observed(POINTS[:8, :1], VALUES[:8])
    fit = best_fit(few, [0.0])
    prior = np.random.default_rng(0).normal(size=(20_000, fit.mode.size))
    weights = np.exp([at @ at / 2 - fit.hyperposterior.negative_log_density(at)[0] for at in prior])
    logs = np.log([fit.hyperposterior.hyperparameters(at).nugget for at in prior])
    drawn = np.log([x.nugget for x, _ in itertools.islice(sample_hyperparameters(few, fit), 3000)])
    assert drawn.mean() == pytest.approx(mean := np.average(logs, weights=weights), abs=0.25)
    assert drawn.var() == pytest.approx(np.average((logs - mean) ** 2, weights=weights), rel=0.3)


def test_outliers_are_drawn_as_often_as_all_cases_say():
    values, tame = np.array([0.1, -0.3, 1.9, 0.2, -1.5]), 0.3 * np.eye(5) + 0.5

    def covariance(outliers):
        return tame + np.diag(with_outliers(values, outliers)[1])

    cases = np.array(list(itertools.product([False, True], repeat=5)))
    density = scipy.stats.multivariate_normal.logpdf
    weights = np.exp([density(values, cov=covariance(x)) + log_prior(values, x) for x in cases])
    rng, drawn = np.random.default_rng(0), [cases[0]]
    for _ in range(4000):
        precision = np.linalg.inv(covariance(drawn[-1]))
        drawn.append(classify_outliers(precision, values, drawn[-1], cases[-1], rng))
    assert np.mean(drawn, axis=0) == pytest.approx(weights @ cases / weights.sum(), abs=0.04)


@pytest.fixture(scope="module")
def model():
    values = np.log(POINTS[:, 0] + 0.02) + VALUES / 9
    return Ensemble(observed(POINTS, values, 0.05 * ~LAST)).most_probable


@pytest.mark.parametrize(
    "make",
    [
        lambda m: LogImprovement(m, -0.5),
        lambda m: Feasibility(m, -1, 0.3),
        lambda m: Feasibility(m, -np.inf, -9),
    ],
)
def test_a_score_has_the_gradient_of_its_differences(model, make):
    term, points = make(model), abs(OTHERS)
    mean, sd, gradients_of = model.differentiate(points)
    # Central differences err by about (step / length)^2 and by rounding / step. The variance is a
    # small difference of large terms, so a cost is good to 1e-10 only, and lengths go down to 0.01.
    # This step balances the two errors, at under 1e-4.
    step = 3e-5
    up, down = (
        np.transpose([term.cost(*model.predict(points + move))[0] for move in side * np.eye(3)])
        for side in (step, -step)
    )
    gradients = gradients_of(*term.cost(mean, sd)[1:])
    assert gradients == pytest.approx((up - down) / (2 * step), rel=5e-4, abs=3e-4)


@pytest.mark.parametrize("mean", [-40, -3, 0, 2, 6])
def test_the_expected_improvement_is_its_integral(model, mean):
    wanted = scipy.stats.norm(mean, 1.5).expect(
        lambda y: 0.5 - y, lb=mean - 30, ub=min(0.5, mean + 30)
    )
    cost = LogImprovement(model, 0.5).cost(
        np.array([mean], float), np.array([1.5 / tuning.BATCH.exploration])
    )[0]
    assert np.exp(-cost[0]) == pytest.approx(wanted, rel=1e-6)
