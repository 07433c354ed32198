"""`minimize` with `jac`: losses that fail on the boundary, many coordinates, and traffic."""

import numpy as np
import pytest
from scipy.special import softmax

import banditfw as bfw
from banditfw.solvers.projections import quick_projection
from benchmarks import offline


def design(points, criterion, is_guarded):
    def loss(p):
        information = points.T @ (p[:, None] * points)
        sign, log_det = np.linalg.slogdet(information)
        if is_guarded and sign <= 0:
            return np.inf, 0 * p
        inverse = np.linalg.inv(information)
        if criterion == "D":
            return -log_det, -(points @ inverse * points).sum(axis=1)
        return np.trace(inverse), -((points @ inverse) ** 2).sum(axis=1)

    return loss


def solve(loss, domain, *, apart=False, by_oracle=False, **options):
    if by_oracle:
        domain = bfw.OracleSet(domain.lmo, domain.shape, center=domain.center)
    with np.errstate(all="ignore"):
        if apart:
            return bfw.minimize(lambda x: loss(x)[0], domain, jac=lambda x: loss(x)[1], **options)
        return bfw.minimize(loss, domain, jac=True, **options)


@pytest.mark.parametrize("by_oracle", [False, True])
@pytest.mark.parametrize("apart", [False, True])
@pytest.mark.parametrize("is_guarded", [False, True])
@pytest.mark.parametrize("criterion", ["D", "A"])
def test_a_design_meets_the_equivalence_theorem(criterion, is_guarded, apart, by_oracle):
    random = np.random.default_rng(0).normal(size=(20, 4))
    for points in (random, np.vander(np.linspace(-1, 1, 21), 4)):
        loss = design(points, criterion, is_guarded)
        found = solve(loss, bfw.Simplex(len(points)), apart=apart, by_oracle=by_oracle)
        value, gradient = loss(found.x)
        assert found.success
        assert found.fun == value
        assert -gradient.min() == pytest.approx(4 if criterion == "D" else value, rel=1e-6)


@pytest.mark.parametrize("by_oracle", [False, True])
@pytest.mark.parametrize("budget", range(3, 12))
def test_a_small_budget_ends_at_a_finite_point(budget, by_oracle):
    loss, shares = design(np.vander(np.linspace(-1, 1, 7), 4), "D", True), bfw.Simplex(7)
    found = solve(loss, shares, apart=True, by_oracle=by_oracle, budget=budget)
    assert found.nfev + found.njev <= budget
    assert found.fun == loss(found.x)[0] <= loss(shares.center)[0]


def test_a_start_that_is_the_optimum_is_a_success():
    found = solve(design(np.vander(np.linspace(-1, 1, 5)), "D", False), bfw.Simplex(5))
    assert found.success
    assert found.njev == 1


def test_a_start_where_the_loss_fails_is_refused():
    loss = design(np.eye(2), "D", True)
    with pytest.raises(ValueError, match="not finite at the starting point"):
        solve(loss, bfw.Simplex(2), x0=[1, 0])
    with pytest.raises(np.linalg.LinAlgError):
        solve(design(np.eye(2), "D", False), bfw.Simplex(2), x0=[1, 0])


@pytest.mark.parametrize("by_oracle", [False, True])
@pytest.mark.parametrize("apart", [False, True])
def test_a_finite_gradient_does_not_hide_a_failed_loss(apart, by_oracle):
    """With too much leverage the wealth is negative. Kelly's bet is 0.6 - 0.4."""

    def loss(x):
        wealth = np.array([1 + x[0], 1 - x[0]])
        return -np.log(wealth) @ [0.6, 0.4], [-(1 / wealth) @ [0.6, -0.4]]

    found = solve(loss, bfw.Box([-50], [50]), apart=apart, by_oracle=by_oracle)
    assert found.success
    assert found.x == pytest.approx(0.2)


def test_shares_that_span_many_powers_of_ten():
    costs = 4 * np.random.default_rng(0).normal(size=1000)
    best = softmax(-costs)
    for loss in (
        lambda x: (x @ (np.log(x) + costs), np.log(x) + 1 + costs),
        lambda x: (-best @ np.log(x), -best / x),
    ):
        found = solve(loss, bfw.Simplex(1000), budget=300)
        assert found.success
        assert found.x == pytest.approx(best, rel=1e-3)


@pytest.mark.parametrize("columns", offline.COLUMNS)
def test_the_lasso_takes_few_gradients(columns):
    job = offline.lasso(100, 400, columns, 0.6, 0)
    found = job.ours(budget=2000)
    assert found.success
    assert found.fun == pytest.approx(job.theirs(solver="SCS", eps=1e-7), rel=1e-5)


@pytest.mark.parametrize(
    "domain",
    [
        bfw.Simplex(40, total=5, lower=-0.1, upper=np.linspace(0.1, 1, 40)),
        bfw.Simplex(40),
        bfw.LpBall(40, p=1, radius=3),
        bfw.LpBall(40, p=np.inf),
        bfw.Box([0] * 40, 1),
    ],
)
def test_a_projection_is_the_nearest_point_and_stays_inside_from_afar(domain):
    rng, project = np.random.default_rng(0), quick_projection(domain)
    x, scale = 2 * rng.normal(size=40), rng.lognormal(size=40)
    nearest = project(x, scale)
    slope = (nearest - x) / scale
    assert slope @ (nearest - domain.lmo(slope)) < 1e-10
    for point in (x, x + 1e9, 1e30 * x):
        assert domain.contains(project(point, scale**10), tol=1e-13)


def test_the_guide_reaches_the_published_equilibrium_of_sioux_falls(data):
    found = offline.sioux_falls(data).ours()
    assert found.success
    assert found.fun == pytest.approx(4_231_335.2871, abs=0.01)
    published = np.loadtxt(data / "network/SiouxFalls_flow.tntp", skiprows=1)[:, 2]
    assert found.x == pytest.approx(published, rel=1e-4)


def test_the_guide_sends_no_route_through_a_zone():
    guide = offline.traffic_guide()
    links = guide.pd.DataFrame({"tail": [0, 1, 0, 3], "head": [1, 2, 3, 2]}, dtype="int32")
    trips, times = np.array([[9, 1, 5], [0, 0, 0], [0, 0, 0]]), np.array([1.0, 1, 4, 4])
    assert guide.all_or_nothing(links, trips)(times).tolist() == [6, 5, 0, 0]
    assert guide.all_or_nothing(links, trips, 3)(times).tolist() == [1, 0, 5, 5]
    with pytest.raises(ValueError, match="no route"):
        guide.all_or_nothing(links, trips.T)(times)
