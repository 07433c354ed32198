"""The Gaussian process and its scores, against scikit-learn, differences and quadrature."""

import dataclasses
import itertools

import numpy as np
import pytest
import scipy.stats
from chance import RISK, assert_rate
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process import kernels as sk

from banditfw.search import tuning
from banditfw.search.acquisition.score import LogImprovement
from banditfw.search.gp import kernel
from banditfw.search.gp.baseline import Baseline, Times
from banditfw.search.gp.chain import Coordinates, Observations
from banditfw.search.gp.ensemble import Ensemble
from banditfw.search.gp.likelihood import JITTER, N_TERMS
from banditfw.search.gp.outliers import log_prior, outlier_variances, sample_outliers
from banditfw.search.gp.prior import kernel_priors
from banditfw.search.gp.process import Process, conditioned
from banditfw.search.gp.warps import OutputWarp
from banditfw.search.model.outputs import Feasibility

RNG = np.random.default_rng(0)
POINTS, OTHERS = RNG.random((25, 3)), 3 * RNG.random((7, 3)) - 1
VALUES = np.sin(4 * POINTS[:, 0]) + POINTS[:, 1] * POINTS[:, 2] + 0.05 * RNG.normal(size=25)
NONE, LAST = np.zeros(3, bool), np.arange(3) == 2
SHARES = np.array([0.6, 0.3, 0.1])
DAYS = np.sort(RNG.choice([0.0, 2, 45, 120, 121, 200, 290, 366, 368, 410, 486, 570], 25))
TIMES = Times.of(DAYS, DAYS, DAYS, 1.0 * (DAYS < 500))


def by_the_manual(sizes, shares, x, y, unordered=False):
    """The kernel, as docs/search/reference/methods.md has it."""
    squares = np.where(unordered, 2.0 * (x[:, None] != y), (x[:, None] - y) ** 2)
    products = np.where(unordered, x[:, None] == y, x[:, None] * y)
    qx, qy = (np.where(unordered, 1, z**2) @ shares - 1 for z in (x, y))
    s = sizes["rate"] * np.sqrt(squares @ shares) / 4
    terms = {
        "joint": (1 + s**2) ** -2,
        "rough": (4 + 2 * np.sqrt(squares @ shares)) ** -2,
        "additive": 1 / (1 + sizes["additive_rate"] ** 2 * squares) @ shares,
        "linear": products @ shares,
        "curvature": 6 * np.outer(qx, qy),
    }
    return sum(sizes[name] * term for name, term in terms.items())


@pytest.mark.parametrize("unordered", [NONE, LAST])
def test_the_kernel_is_the_manuals(unordered):
    sizes = dict(zip(kernel.NAMES, RNG.uniform(0.3, 2, len(kernel.NAMES)), strict=True))
    ours, points = (
        np.r_[[*sizes.values()], SHARES][None],
        np.where(unordered, POINTS.round(), POINTS),
    )
    wanted = by_the_manual(sizes, SHARES, points, points, unordered)
    assert np.allclose(kernel.covariances(ours, unordered, points, points.T[None].copy()), wanted)
    assert np.allclose(kernel.variances(ours, unordered, points)[0], wanted.diagonal())


def given(points, values, n_inducing=None):
    """A process with a joint and a linear term, which scikit-learn has too."""
    sizes = {"joint": 0.7, "linear": 0.2, "rate": 6}
    one = np.r_[[sizes.get(name, 0) for name in kernel.NAMES], SHARES][None]
    matrix = kernel.covariances(one, NONE, points, points.T[None].copy())[0] + 1
    fit = conditioned(matrix[:n_inducing], matrix.diagonal(), values, np.full(len(points), 0.01))
    columns, level = points[:n_inducing].T[None].copy(), np.ones((1, fit.alpha.size + 1))
    return Process(one, NONE, columns, fit.whitener[None], fit.alpha[None], level, level), fit


def test_the_posterior_is_scikit_learns():
    terms = 1.0 + 0.7 * sk.RationalQuadratic(1 / 3, alpha=2) + 0.2 * sk.DotProduct(0, "fixed")
    theirs = GaussianProcessRegressor(terms, alpha=0.01 + JITTER, optimizer=None)
    points, others = POINTS * SHARES**0.5, OTHERS * SHARES**0.5
    mean, covariance = theirs.fit(points, VALUES).predict(others, return_cov=True)
    ours = given(POINTS, VALUES)[0]
    assert np.allclose(ours.moments(OTHERS)[:2], [[mean], [covariance.diagonal()]])
    assert np.allclose(ours.jointly(OTHERS)[1], covariance)

    theirs.fit(np.vstack([points, others[:2]]), np.append(VALUES, [3, -1]))
    mean, sd = theirs.predict(others[2:], return_std=True)
    after = ours.given(OTHERS[:2], np.array([3, -1]), 0.01).moments(OTHERS[2:])
    assert np.allclose(after[:2], [[mean], [sd**2]], atol=1e-5)


@pytest.mark.parametrize("n_inducing", [None, 15])
def test_leaving_one_out_is_refitting_without_it(n_inducing):
    fit = given(POINTS, VALUES, n_inducing)[1]
    mean, variance, _ = given(POINTS[:-1], VALUES[:-1], n_inducing)[0].moments(POINTS[-1:])
    wanted = [mean.item(), variance.item() + 0.01]
    assert [VALUES[-1] - fit.errors[-1], fit.variances[-1]] == pytest.approx(wanted, rel=1e-4)


def test_inducing_rows_stand_for_all():
    points = np.random.default_rng(1).random((600, 3))
    values = np.sin(4 * points[:, 0]) + np.random.default_rng(2).normal(0, 0.1, 600)
    exact, sparse, few = (
        np.array(given(points[:n], values[:n], m)[0].moments(POINTS)[:2])
        for n, m in ((600, None), (600, 150), (150, None))
    )
    assert abs(sparse - exact).mean(axis=2) == pytest.approx(0, abs=0.1 * abs(few - exact).mean())


def test_every_part_of_the_baseline_is_a_covariance():
    baseline = Baseline(TIMES, np.sort(POINTS, axis=0))
    assert baseline.applies.tolist() == [True] * N_TERMS
    assert np.allclose(baseline.matrices, baseline.matrices.transpose(0, 2, 1))
    assert np.linalg.eigvalsh(baseline.matrices).min() > -1e-9


def observed(points, values, offsets=0.0, times=None):
    (n, d), none = points.shape, np.zeros(points.shape[1])
    coordinates = Coordinates(none > 0, np.array([none + offsets] * 2), np.arange(d), points)
    times = times or Times.unknown(n)
    return Observations(points[None], values, times, np.zeros(n, bool), coordinates, None)


def from_the_prior(rng, n=18, d=4):
    """Draw hyperparameters, a truth and readings in batches, without the sampler's own code."""
    gp, points = tuning.GP, rng.random((n, d))

    def drawn(prior):
        return (rng.random() < prior.chance) * prior.median * rng.lognormal(0, prior.sd)

    relevances = np.maximum(rng.normal(rng.normal(*gp.sparsity), 1, d), 0) ** 2
    sizes = {name: drawn(prior) for name, prior in kernel_priors().items()}
    x = (points - points.mean(axis=0)) / points.std(axis=0)
    signal = (
        by_the_manual(sizes, relevances / (relevances.sum() or 1), x, x)
        * relevances.any()
        * drawn(gp.signal)
    )
    truth = rng.multivariate_normal(np.zeros(n), signal + 1, method="eigh")
    batches, unknown = np.arange(n) // 6 * 1.0, np.full(n, np.nan)
    shifts = rng.normal(0, drawn(gp.baseline) ** 0.5, n)[batches.astype(int)]
    noise = drawn(gp.noise) + drawn(gp.nugget)
    values = rng.normal(truth + shifts, noise**0.5)
    readings = observed(points, values, times=Times.of(batches, unknown, unknown, unknown))
    return readings, truth, noise, relevances[0] > 0


def test_the_posterior_is_calibrated_on_truths_from_its_prior(monkeypatch):
    """This is simulation-based calibration: a truth's rank among posterior draws is uniform."""
    monkeypatch.setattr(tuning, "GP", dataclasses.replace(tuning.GP, degrees=1e9))
    identity = [OutputWarp.linear(0, 1)], 0
    monkeypatch.setattr("banditfw.search.gp.chain.output_warps", lambda *_: identity)
    rng, ranks, beliefs = np.random.default_rng(0), [], []
    for seed in range(400):
        monkeypatch.setattr("banditfw.search.gp.chain._SEED", seed)  # or all share their luck
        readings, truth, noise, matters = from_the_prior(rng)
        model = Ensemble(readings, tuning.GP.n_samples, {})
        luckiest = [readings.values.argmin(), 0 if readings.values.argmin() else 1]
        gains = np.diff(model.draws(readings.points[luckiest])) - np.diff(truth[luckiest])
        gains[abs(gains) < 1e-4] = 0  # where nothing matters, the rank is drawn among the ties
        thinned = model.surrogate.noise[31::32]  # a rank is uniform only among independent draws
        ties = rng.random() * np.mean(gains == 0)
        ranks.append([np.mean(gains < 0) + ties, (np.sum(thinned < noise) + rng.random()) / 4])
        beliefs.append([np.mean(model.surrogate.parts[0].kernels[:, kernel.SHARES] > 0), matters])
    for own in np.transpose(ranks):
        assert scipy.stats.kstest(own, "uniform").pvalue > RISK
        assert_rate(abs(own - 0.5) < 0.45, 0.9)
    chances, mattered = np.transpose(beliefs)
    assert scipy.stats.ttest_1samp(mattered - chances, 0).pvalue > RISK
    assert np.corrcoef(chances, mattered)[0, 1] > 0.5


def test_outliers_are_drawn_as_often_as_all_cases_say():
    values, tame = np.array([0.1, -0.3, 1.9, 0.2, -1.5]), 0.3 * np.eye(5) + 0.5

    def covariance(outliers):
        return tame + np.diag(outliers * outlier_variances(values))

    cases = np.array(list(itertools.product([False, True], repeat=5)))
    density = scipy.stats.multivariate_normal.logpdf
    weights = np.exp([density(values, cov=covariance(x)) + log_prior(x) for x in cases])
    rng, drawn = np.random.default_rng(0), [cases[0]]
    for _ in range(4000):
        precision = np.linalg.inv(covariance(drawn[-1]))
        drawn.append(sample_outliers(precision, values, drawn[-1], cases[-1], rng))
    assert np.mean(drawn, axis=0) == pytest.approx(weights @ cases / weights.sum(), abs=0.04)


@pytest.fixture(scope="module")
def model():
    values = np.log(POINTS[:, 0] + 0.02) + VALUES / 9
    return Ensemble(observed(POINTS, values, 0.05 * ~LAST), 8, {}).surrogate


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
