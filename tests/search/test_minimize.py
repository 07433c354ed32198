"""`minimize` on whole problems: published optima, the benchmark's jobs and awkward losses."""

import itertools

import cvxpy as cp
import numpy as np
import pytest
import scipy.optimize
import scipy.sparse.csgraph
from catalogue import SETS, feasible

import banditfw as bfw
from benchmarks import jobs, peers


class Recorded:
    def __init__(self, loss):
        self.loss, self.points = loss, []

    def __call__(self, x):
        self.points.append(x.copy())
        return self.loss(x)


def distance_to(target, noise=0.0, seed=0):
    rng = np.random.default_rng(seed)
    return Recorded(lambda x: np.sum((x - target) ** 2) + noise * rng.normal())


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize("name", SETS)
def test_every_set_is_minimised_from_inside_and_within_budget(name, noise):
    domain, describe = SETS[name]
    x, aim = cp.Variable(domain.shape), cp.Parameter(domain.shape)
    nearest = cp.Problem(cp.Minimize(cp.sum_squares(x - aim)), describe(x))

    def is_solved(seed):
        aim.value = target = np.random.default_rng([1, seed]).normal(size=domain.shape)
        least = nearest.solve()
        excess = np.sum((domain.center - target) ** 2) - least
        loss = distance_to(target, noise * excess, seed)
        result = bfw.minimize(loss, domain, budget=250, seed=seed)
        assert result.nfev == len(loss.points) <= 250
        assert feasible(name, [*loss.points, result.x])
        return np.sum((result.x - target) ** 2) - least <= (0.1 if noise else 1e-5) * excess + 1e-7

    # Wald's sequential test that most targets are solved, which usually ends after two. No set
    # has more than about one in 10 missed, and then misses lead by 5 once in 9^5.
    lead = 0
    for seed in itertools.count():
        lead += 1 if is_solved(seed) else -1
        if lead in (2, -5):
            break
    assert lead == 2


def test_a_coordinate_that_is_far_flatter_than_another_is_still_moved_under_noise():
    left = []
    for seed in range(9):
        loss = distance_to([0.9, 2], 0.001, seed)  # all of the centre's loss is in the narrow range
        found = bfw.minimize(loss, bfw.Box([0, -5], [1, 9]), budget=250, seed=seed)
        left.append(np.sum((found.x - [0.9, 2]) ** 2) / 0.4**2)
    assert np.median(left) < 0.1


@pytest.mark.parametrize(
    ("make", "per_dim", "limit"),
    [
        (jobs.budget, 20, 1e-4),
        (jobs.logistic, 200, 1e-9),
        (lambda seed: jobs.low_rank(seed, n=8), 200, 1e-9),
        (lambda seed: jobs.budget(seed, noise=0.01), 20, 0.0102),
        (lambda seed: jobs.budget(seed, noise=0.05, dim=6), 20, 0.03),
        (jobs.drifting_budget, 20, 0.48),
    ],
)
def test_the_benchmark_jobs_are_solved(make, per_dim, limit):
    instances = [make(seed) for seed in range(3)]
    runs = [peers.Meter(job, per_dim * job.dim, 0).run(peers.ours) for job in instances]
    assert np.median([run[0] for run in runs]) < limit
    assert not any(run[1] for run in runs)


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize(("scale", "unit"), [(1e-6, 1), (1e6, 1), (1, 1e3)])
def test_units_do_not_matter(noise, scale, unit):
    def score(scale, unit):
        scaler, target = np.array([unit, 1, 1, 1]), np.array([0.2, 0.7, 1.3, 0.4])

        def run(seed):
            loss = distance_to(target, noise, seed)
            box = bfw.Box(0 * scaler, scaler)
            found = bfw.minimize(lambda x: scale * loss(x / scaler), box, budget=200, seed=seed)
            return np.sum((found.x / scaler - target) ** 2) - 0.09

        return np.median([run(seed) for seed in range(5)])

    assert score(scale, unit) < max(2 * score(1, 1), 1e-9)


def test_the_best_constant_portfolio_is_found_from_values(data):
    relatives = np.genfromtxt(data / "portfolio/msci_relatives.csv", delimiter=",")
    relatives = relatives[np.isfinite(relatives).all(axis=1)]
    found = bfw.minimize(lambda x: -np.log(relatives @ x).sum(), bfw.Simplex(24), seed=0)
    assert np.exp(-found.fun) == pytest.approx(1.5057, abs=1e-4)


@pytest.mark.parametrize(
    ("loss", "jac", "best"),
    [
        (
            lambda x: np.exp(40 * x[0]) - 80 * x[0],
            lambda x: 40 * np.exp(40 * x[0]) - 80,
            np.log(2) / 40,
        ),
        (lambda x: 1e12 * x[0] ** 2, lambda x: 2e12 * x[0], 0),
        (lambda x: 1e9 * (x[0] - 0.7) ** 2, lambda x: 2e9 * (x[0] - 0.7), 0.7),
    ],
)
def test_a_steep_start_does_not_end_a_descent(loss, jac, best):
    found = bfw.minimize(
        lambda x: loss(x) + (x[1] - 0.3) ** 2,
        bfw.Box([-1, -1], 1),
        jac=lambda x: [jac(x), 2 * (x[1] - 0.3)],
        x0=[1, 1],
    )
    assert found.success
    assert found.x == pytest.approx([best, 0.3], abs=1e-5)


def entropy(x):
    return x @ np.log(x) - x @ [1, 0, 2] if x.min() > 0 else np.nan


SOFTMAX = np.exp([1, 0, 2]) / np.exp([1, 0, 2]).sum()


@pytest.mark.parametrize(
    ("loss", "domain", "best", "within"),
    [
        (lambda x: x @ [3, 1, 2], bfw.Simplex(3), [0, 1, 0], 1e-6),
        (lambda x: round(np.sum((x - SOFTMAX) ** 2), 3), bfw.Simplex(3), SOFTMAX, 0.03),
        (lambda x: np.float32(1 + np.sum((x - SOFTMAX) ** 2)), bfw.Simplex(3), SOFTMAX, 2e-3),
        (entropy, bfw.Simplex(3), SOFTMAX, 1e-5),
        (lambda x: np.cosh(x[7] - 0.3), bfw.LpBall(9, p=1), 0.3 * np.eye(9)[7], 1e-5),
        (lambda x: (x[0] - 0.3) ** 2, bfw.Box([0], [1]), [0.3], 1e-6),
        (lambda x: (x[0] - 0.3) ** 2, bfw.Simplex(2), [0.3, 0.7], 1e-6),
        (lambda x: np.sum((x / [1e-3, 1e3] - 0.2) ** 2), bfw.Box([0, 0], [1e-3, 1e3]), None, 0),
    ],
)
def test_awkward_losses(loss, domain, best, within):
    found = bfw.minimize(loss, domain, seed=0)
    assert found.success
    assert found.fun < 1e-9 if best is None else np.allclose(found.x, best, atol=within, rtol=0)


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize("seed", range(4))
def test_a_point_that_failed_is_never_recommended(noise, seed):
    loss = distance_to([0.9, 0.5, 0.5], noise, seed)
    box = bfw.Box([0] * 3, [1] * 3)
    found = bfw.minimize(lambda x: np.inf if x[0] > 0.7 else loss(x), box, budget=300, seed=seed)
    assert 0.5 <= found.x[0] <= 0.7
    assert found.nfail > 0


@pytest.mark.parametrize(
    ("loss", "domain", "x0"),
    [
        (lambda x: np.sum(np.cosh(x - [1, 2, 3]) - 1), bfw.Box([-50] * 3, [50] * 3), [30, 0, 0]),
        (lambda x: SOFTMAX @ np.log(SOFTMAX / np.maximum(x, 1e-300)), bfw.Simplex(3), [1, 0, 0]),
    ],
)
def test_a_steep_start_does_not_end_the_search_early(loss, domain, x0):
    assert bfw.minimize(loss, domain, x0=x0, seed=0).fun < 1e-7


@pytest.mark.parametrize("bounds", [None, [(0, 1e6), (0, 1e-3)], (0, 1e20)])
def test_a_polytope_in_mixed_units(bounds):
    scaler, loss = np.array([1e-6, 1e3]), distance_to([1, 1])
    domain = bfw.Polytope(A_ub=[scaler], b_ub=[1], bounds=bounds)
    assert bfw.minimize(lambda x: loss(x * scaler), domain, seed=0).fun == pytest.approx(0.5)
    assert np.sum(loss.points, axis=1).max() <= 1 + 1e-12
    assert not domain.contains(0.6 / scaler)


def test_a_start_that_beats_the_oracle_is_refused():
    domain = SETS["bare oracle"][0]
    with pytest.raises(ValueError, match="outside the set"):
        bfw.minimize(sum, bfw.OracleSet(domain.lmo, 4), jac=np.ones_like, x0=np.zeros(4))


def test_a_loss_that_always_fails_is_reported():
    found = bfw.minimize(lambda x: np.nan, bfw.Simplex(3), budget=40)
    assert (found.success, found.nfail, found.message) == (False, 40, "every trial failed")


@pytest.mark.parametrize(
    "options", [{}, {"noise": 0.1, "budget": 300}, {"method": "model", "budget": 15}]
)
def test_a_loss_that_never_responds_is_no_success(options):
    found = bfw.minimize(lambda x: 3.0, bfw.Simplex(4), seed=0, **options)
    assert not found.success
    assert "did not respond" in found.message


def test_a_descent_that_runs_out_of_budget_is_no_success():
    found = bfw.minimize(scipy.optimize.rosen, bfw.Box([-2] * 4, 2), budget=60, noise="exact")
    assert not found.success
    assert "budget" in found.message


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("loss", "domain"),
    [
        (lambda x: (round(x[0], 1) - 40.3) ** 2 + (x[1] - 12.1) ** 2, bfw.Box([0, 0], 50)),
        (lambda x: (int(x[0]) - 9) ** 2 / 10 + (x[1] - 0.3) ** 2, bfw.Box([2, 0], [11, 1])),
        (
            lambda x: (x[0] // 5 - 3) ** 2 + (x[1] - x[0] // 5 / 3) ** 2 + abs(round(x[2]) - 7),
            bfw.Box([0] * 3, 99),
        ),
        (lambda x: (round(x[0]) - 61) ** 2 + (x[1] - 30) ** 2, bfw.Simplex(3, total=100)),
        (
            lambda x: np.sum((np.append(round(x[0]), x[1:]) - [61, 30, 9]) ** 2),
            bfw.Simplex(3, total=100),
        ),
        (lambda x: (round(x[0], 1) - 0.6) ** 2 + (x[1] + 0.3) ** 2, bfw.LpBall(2)),
    ],
)
def test_a_flat_probe_is_widened_before_it_is_believed(loss, domain, seed):
    recorded = Recorded(loss)
    found = bfw.minimize(recorded, domain, seed=seed)
    assert found.fun < 1e-5
    assert found.success
    assert all(map(domain.contains, recorded.points))


@pytest.mark.parametrize(
    ("loss", "upper", "least"),
    [
        (lambda x: -min(x), 1, -1),
        (lambda x: max(abs(x - [0.9, 0.1])), 1, 0),
        (lambda x: (x[0] - 2000) ** 2 + (x[1] - 0.9) ** 2, [1e4, 1], 0),
        (lambda x: (int(x[0]) - 17) ** 2 + 1e-3 * x[0] + (x[1] - 3) ** 2, 20, 0.017),
        (lambda x: -x[0] - x[1] + 1e6 * (x[0] + 2 * x[1] > 1.6), 1, -1.3),
    ],
)
def test_kinks_cliffs_and_weak_slopes_are_solved_or_no_success(loss, upper, least):
    found = bfw.minimize(loss, bfw.Box([0, 0], upper), budget=1000, seed=0)
    assert found.fun < least + (2e-3 if found.success else 0.25)


def test_a_coordinate_without_effect_is_named():
    found = bfw.minimize(lambda x: (x[0] - 0.3) ** 2, bfw.Box([0, 0], 1), seed=0)
    assert found.success
    assert "did not respond along the coordinates 1" in found.message


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("penalty", "x0"), [(1e6, None), (1e3, [0.1, 0.9]), (1e9, [0.9, 0.5])])
def test_a_penalty_cliff_does_not_blind_the_noisy_rule(penalty, x0, seed):
    loss = distance_to([0.6, 0.2], 0.002, seed)
    found = bfw.minimize(
        lambda x: loss(x) + penalty * (x[0] > 0.7), bfw.Box([0, 0], 1), budget=200, x0=x0, seed=seed
    )
    assert np.linalg.norm(found.x - [0.6, 0.2]) < (0.15 if x0 == [0.9, 0.5] else 0.03)


@pytest.mark.parametrize("method", ["auto", "local"])
def test_a_failed_trial_does_not_cut_the_budget_short(method):
    optimizer = bfw.Optimizer(bfw.Simplex(6), budget=48, noise=0.01, method=method, seed=0)
    loss = distance_to(np.eye(6)[0], 0.01)
    while not optimizer.done:
        trial = optimizer.ask()
        optimizer.tell(trial, np.nan if trial.id == 2 else loss(trial.x))
    assert optimizer.result().nfev == 48


def test_a_point_that_was_changed_in_place_draws_a_warning(recwarn):
    def spoiling(x):
        x -= 0.3
        return x @ x

    assert bfw.minimize(spoiling, bfw.Box([0, 0], 1), seed=0).x == pytest.approx(0.3, abs=1e-6)
    assert not recwarn
    optimizer = bfw.Optimizer(bfw.Box([0, 0], 1))
    trial = optimizer.ask()
    trial.x[:] = 0.1
    with pytest.warns(UserWarning, match="x="):
        optimizer.tell(trial, sum(sum(trial.x) for _ in range(9)))


@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_the_end_of_a_descent_does_not_depend_on_the_units_of_the_loss(scale):
    weights = scale * np.arange(1, 6)
    with np.errstate(divide="ignore"):
        found = bfw.minimize(
            lambda x: np.sum(weights / x),
            bfw.Simplex(5),
            jac=lambda x: -weights / x**2,
            x0=[1 - 4e-9] + [1e-9] * 4,
        )
    assert found.success
    assert found.fun == pytest.approx(np.sqrt(weights).sum() ** 2, rel=1e-7, abs=0)


@pytest.mark.parametrize("seed", range(8))
def test_a_gradient_is_never_taken_past_a_bound(seed):
    c = np.random.default_rng(seed).uniform(0, 1.5, 8)
    jac = Recorded(lambda x: 1.5 * np.sqrt(x) + c)
    assert bfw.minimize(lambda x: (x**1.5).sum() + c @ x, bfw.Simplex(8), jac=jac).success
    assert np.min(jac.points) >= 0


def test_a_gradient_of_the_wrong_sign_is_no_success():
    found = bfw.minimize(distance_to(0.2), bfw.Box([0], [1]), jac=lambda x: 0.2 - x)
    assert not found.success
    assert "jac" in found.message


def test_an_exception_comes_through_unchanged():
    mine = KeyError("mine")

    def loss(x):
        raise mine

    with pytest.raises(KeyError) as raised:
        bfw.minimize(loss, bfw.Simplex(3))
    assert raised.value is mine


def test_a_callback_stops_the_run():
    found = bfw.minimize(entropy, bfw.Simplex(3), callback=lambda result: result.nfev > 10)
    assert 10 < found.nfev < 20
    assert not found.success


def test_workers_give_the_same_result():
    def loss(x):
        return ((x - 0.4) ** 2) @ [1, 2, 3]

    one, two = (bfw.minimize(loss, bfw.Simplex(3), seed=0, workers=n) for n in (None, 2))
    assert np.array_equal(one.readings, two.readings)


def test_the_gap_bounds_the_error_on_a_nuclear_ball():
    job = jobs.low_rank(n=6)
    basis = 1e-4 * np.eye(36)

    def gradient(x):  # central differences are exact for a quadratic
        up, down = (job.loss(x.ravel() + side * basis, 0) for side in (1, -1))
        return (up - down).reshape(6, 6) / 2e-4

    found = bfw.minimize(
        lambda x: job.loss(x.ravel(), 0), job.domain.ours, jac=gradient, budget=300
    )
    assert found.njev < 300
    assert -1e-9 <= found.fun - job.optimum(0) <= found.gap < 1e-2


@pytest.mark.parametrize(
    "constraints",
    [
        (),
        scipy.optimize.LinearConstraint([1, 1, 1], 1, 1),
        [scipy.optimize.LinearConstraint([[1, 2, 0], [0, 1, 1]], [0.2, -np.inf], [1, 0.8])],
    ],
)
def test_scipy_method_agrees_with_slsqp(constraints):
    ours, theirs = (
        scipy.optimize.minimize(
            lambda x, target: np.sum((x - target) ** 2),
            [0.4, 0.3, 0.3],
            args=([0.9, 0.5, 1.4],),
            method=method,
            tol=1e-12,
            bounds=[(0, 1)] * 3,
            constraints=constraints,
        )
        for method in (bfw.scipy_method, "SLSQP")
    )
    assert np.allclose(ours.x, theirs.x, atol=1e-4)


def through_scipy(loss=None, **arguments):
    options = {"seed": 0} | arguments.pop("options", {})
    arguments = {
        "bounds": [(0, None)] * 3,
        "constraints": {"type": "eq", "fun": lambda x: sum(x) - 1},
    } | arguments
    loss = loss or distance_to(SOFTMAX)
    return scipy.optimize.minimize(
        loss, [0.2, 0.3, 0.5], method=bfw.scipy_method, options=options, **arguments
    )


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"hess": lambda x: np.eye(3), "callback": lambda x: True},
        {
            "constraints": [
                {"type": "ineq", "fun": lambda x, most: most - x @ [1, 2, 1], "args": (2,)}
            ]
        },
        {"bounds": [(None, 1)] * 3, "constraints": scipy.optimize.LinearConstraint([1, 1, 1], 0.5)},
        {"bounds": None, "constraints": {"type": "ineq", "fun": lambda x: [*x, 1.5 - sum(x)]}},
    ],
)
def test_scipy_method_keeps_scipys_protocol(arguments):
    found = through_scipy(**arguments)
    assert found.success
    assert found.x == pytest.approx(SOFTMAX, abs=1e-5)


def test_scipy_method_ignores_other_options_as_scipys_own_do():
    with pytest.warns(scipy.optimize.OptimizeWarning, match="maxiter"):
        assert through_scipy(options={"maxiter": 50}).x == pytest.approx(SOFTMAX, abs=1e-5)


def test_scipy_method_counts_truly_and_stops_with_status_99():
    loss, seen = Recorded(lambda x: (np.sum((x - SOFTMAX) ** 4), 4 * (x - SOFTMAX) ** 3)), []

    def callback(intermediate_result):
        seen.append(intermediate_result)
        if len(seen) == 2:
            raise StopIteration

    found = through_scipy(loss, jac=True, callback=callback)
    assert (found.status, found.success) == (99, False)
    assert found.nfev - 3 <= len(loss.points) <= found.nfev  # SciPy remembers the last point
    assert [step.fun for step in seen] == [np.sum((step.x - SOFTMAX) ** 4) for step in seen]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"constraints": scipy.optimize.NonlinearConstraint(np.prod, 0, 1)}, "NonlinearConstraint"),
        ({"constraints": {"type": "eq", "fun": lambda x: abs(x).sum() - 1}}, "dict"),
        ({"constraints": {"type": "ineq", "fun": lambda x: 900 - abs(x - 500)}}, "not linear"),
        ({}, "unbounded"),
        ({"bounds": [(0, 0.1)] * 2}, "x0 lies outside"),
    ],
)
def test_scipy_method_refuses_by_name(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        scipy.optimize.minimize(sum, [0.5, 0.5], method=bfw.scipy_method, **arguments)


@pytest.mark.parametrize("total", [1e-3, 100, 1e6])
def test_a_gap_that_is_all_rounding_ends_the_run(total):
    def gradients_spent(total):
        wanted = total * np.array([0.3, 0.25, 0.2, 0.15, 0.1, 0])
        found = bfw.minimize(
            lambda x: np.sum((x - wanted) ** 2),
            bfw.Simplex(6, total=total),
            jac=lambda x: 2 * (x - wanted),
        )
        assert found.success
        assert found.nit <= 10  # one step for each of five vertices, and a few to see the end
        assert np.allclose(found.x, wanted, rtol=0, atol=1e-12 * total)
        return found.njev

    # The last line searches see only rounding, so their cost turns on the last bits of the total.
    assert max(gradients_spent(total * (1 + k * 1e-15)) for k in range(15)) < 500
