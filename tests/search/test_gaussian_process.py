"""The Gaussian process and its scores, against scikit-learn, differences and quadrature."""

import numpy as np
import pytest
import scipy.stats
from scipy.optimize import approx_fprime
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as sk

from banditfw.search.gaussian_process.evidence import JITTER, Posterior
from banditfw.search.gaussian_process.matern import Matern
from banditfw.search.gaussian_process.process import Process
from banditfw.search.gaussian_process.surrogate import Coordinates, Surrogate
from banditfw.search.model.acquisition import EXPLORATION, Hurdle, Improvement

RNG = np.random.default_rng(0)
POINTS, OTHERS = RNG.random((25, 3)), 3 * RNG.random((7, 3)) - 1
VALUES = np.sin(4 * POINTS[:, 0]) + POINTS[:, 1] * POINTS[:, 2] + 0.05 * RNG.normal(size=25)
NONE, LAST = np.zeros(3, bool), np.arange(3) == 2


def test_the_posterior_is_scikit_learns():
    lengths, additive = np.array([0.3, 1, 2]), np.array([0.2, 0.5, 0.1])
    kernel = 1.0 + 0.7 * sk.Matern(lengths, nu=2.5)
    for j, variance in enumerate(additive):
        kernel += variance * sk.Matern(np.where(np.arange(3) == j, 0.4, 1e12), nu=2.5)
    theirs = GaussianProcessRegressor(kernel, alpha=0.01 + JITTER, optimizer=None)
    mean, covariance = theirs.fit(POINTS, VALUES).predict(OTHERS, return_cov=True)
    ours = Process.given(
        Matern(NONE, 5**0.5 / lengths, 0.7, 5**0.5 / 0.4, additive),
        POINTS,
        VALUES,
        np.full(25, 0.01),
    )
    assert np.allclose(ours.predict(OTHERS), [mean, covariance.diagonal() ** 0.5])
    assert np.allclose(ours.jointly(OTHERS)[1], covariance)

    theirs.alpha = np.repeat([0.01 + JITTER, JITTER], [25, 2])
    theirs.fit(np.vstack([POINTS, OTHERS[:2]]), np.append(VALUES, mean[:2]))
    after = ours.expecting(OTHERS[:2]).predict(OTHERS[2:])
    assert np.allclose(after, theirs.predict(OTHERS[2:], return_std=True), atol=1e-5)


@pytest.mark.parametrize("unordered", [NONE, LAST])
def test_the_evidence_has_the_gradient_of_its_differences(unordered):
    posterior = Posterior(
        np.where(unordered, (3 * POINTS).round() / 3, POINTS), VALUES, unordered, None
    )
    at = 0.5 * np.random.default_rng(1).normal(size=posterior.size)
    differences = approx_fprime(at, lambda x: posterior.surprise(x)[0], 1e-6)
    assert posterior.surprise(at)[1] == pytest.approx(differences, abs=1e-3)


@pytest.fixture(scope="module")
def model():
    return Surrogate.fitted(
        POINTS, np.log(POINTS[:, 0] + 0.02) + VALUES / 9, Coordinates(NONE, ~LAST), None
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda m: Improvement(m, -0.5),
        lambda m: Hurdle(m, -1, 0.3),
        lambda m: Hurdle(m, -np.inf, -9),
    ],
)
def test_a_score_has_the_gradient_of_its_differences(model, make):
    term, points = make(model), abs(OTHERS)
    mean, sd, chain = model.differentiate(points)
    # Central differences err by about (step / length)^2 and by rounding / step. The variance is a
    # small difference of large terms, so a cost is good to 1e-10 only, and lengths go down to 0.01.
    # This step balances the two errors, at under 1e-4.
    step = 3e-5
    up, down = (
        np.transpose([term.cost(*model.predict(points + move))[0] for move in side * np.eye(3)])
        for side in (step, -step)
    )
    gradients = chain(*term.cost(mean, sd)[1:])
    assert gradients == pytest.approx((up - down) / (2 * step), rel=5e-4, abs=3e-4)


@pytest.mark.parametrize("mean", [-40, -3, 0, 2, 6])
def test_the_expected_improvement_is_its_integral(model, mean):
    wanted = scipy.stats.norm(mean, 1.5).expect(
        lambda y: 0.5 - y, lb=mean - 30, ub=min(0.5, mean + 30)
    )
    cost = Improvement(model, 0.5).cost(np.array([mean], float), np.array([1.5 / EXPLORATION]))[0]
    assert np.exp(-cost[0]) == pytest.approx(wanted, rel=1e-6)
