import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from catalogue import SETS, cube, violation
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal

import banditfw as bfw
from benchmarks.routes import grid

every_set = pytest.mark.parametrize("name", SETS)
CURVED = ("l1.5", "small l2", "l4", "lasso", "group", "frobenius", "spectral", "nuclear")


def directions(domain, n):
    return np.random.default_rng(0).standard_normal((n, *domain.shape))


@every_set
def test_oracle_agrees_with_cvxpy(name):
    domain, describe = SETS[name]
    x = cp.Variable(domain.shape)
    for direction in directions(domain, 4):
        best = cp.Problem(cp.Minimize(cp.sum(cp.multiply(direction, x))), describe(x))
        vertex = domain.lmo(direction)
        assert np.vdot(direction, vertex) == pytest.approx(best.solve(cp.CLARABEL), abs=1e-6)
        assert violation(name, vertex) < 1e-9


@every_set
def test_zero_direction_gives_a_fixed_feasible_point(name):
    domain = SETS[name][0]
    vertex = domain.lmo(np.zeros(domain.shape))
    assert violation(name, vertex) < 1e-9
    assert_array_equal(vertex, domain.lmo(np.zeros(domain.shape)))


@every_set
@pytest.mark.parametrize("scale", [1e-200, 1e-12, 1e12, 1e200])
def test_oracle_ignores_the_length_of_the_direction(name, scale):
    domain = SETS[name][0]
    (direction,) = directions(domain, 1)
    assert_allclose(domain.lmo(scale * direction), domain.lmo(direction), atol=1e-6)


@every_set
@pytest.mark.parametrize("units", ["_euclidean", "_rescaled"])
def test_radii_are_certified(name, units):
    domain = SETS[name][0]
    chart, hull, dim, inner, outer = getattr(domain, units)
    basis = hull.basis()
    assert_allclose(basis @ basis.T, np.eye(dim), atol=1e-12)
    vertices = np.array([chart.coordinates(domain.lmo(d).ravel()) for d in directions(domain, 200)])
    assert np.linalg.norm(vertices, axis=1).max() <= outer * (1 + 1e-9)
    assert np.linalg.matrix_rank(vertices, tol=1e-8) == dim
    for u in [*np.eye(basis.shape[1]), *-np.eye(basis.shape[1]), *vertices[:30], *-vertices[:30]]:
        tangent = u.copy()
        hull.tangent(tangent)
        assert_allclose(tangent, basis.T @ basis @ u, atol=1e-12)
        if np.linalg.norm(tangent) > 1e-9:  # the chart's clipping is left out on purpose
            edge = chart.center + chart.unit * inner * tangent / np.linalg.norm(tangent)
            assert violation(name, edge) < 1e-9


@pytest.mark.parametrize("name", [name for name in SETS if "oracle" not in name])
def test_contains_agrees_with_cvxpy(name):
    domain = SETS[name][0]
    for direction in directions(domain, 10):
        beyond = domain.center + 1.001 * (domain.lmo(direction) - domain.center)
        for point in (domain.lmo(direction), beyond, domain.center + 1e-3 * direction):
            assert domain.contains(point) == (violation(name, point) < 1e-9)


@pytest.mark.parametrize("name", [name for name in SETS if SETS[name][0]._projector])
def test_projection_agrees_with_cvxpy(name):
    domain, describe = SETS[name]
    x = cp.Variable(domain.shape)
    for point in 2 * directions(domain, 3):
        if name == "spectrahedron":
            point = point + point.T
        cp.Problem(cp.Minimize(cp.sum_squares(x - point)), describe(x)).solve(cp.CLARABEL)
        domain._projector.project(point.ravel())
        assert_allclose(point, x.value, atol=1e-3)
        assert domain.contains(point)


@given(arrays(float, array_shapes(min_dims=2, max_dims=2, max_side=12), elements=st.floats(-9, 9)))
def test_matrix_oracles_agree_with_lapack(matrix):
    size = np.linalg.norm(matrix, 2)
    vertex = bfw.NuclearBall(matrix.shape).lmo(matrix)
    assert np.vdot(vertex, matrix) == pytest.approx(-size, rel=1e-6, abs=1e-300)
    n = min(matrix.shape)
    square = matrix[:n, :n]
    least = np.linalg.eigvalsh(square + square.T)[0] / 2
    value = np.vdot(bfw.Spectrahedron(n).lmo(square), square)
    assert value == pytest.approx(least, abs=1e-6 * size + 1e-300)


@pytest.mark.parametrize("gap", [0, 1e-9, 1e-5, 1e-3])
@pytest.mark.parametrize("n", [23, 150])
def test_lanczos_separates_close_leading_values(gap, n):
    rng = np.random.default_rng(1)
    values = np.r_[1, 1 - gap, np.linspace(0.98, 0, n - 2)]
    ball, found = bfw.NuclearBall((n, n)), []
    for _ in range(7):
        left, right = np.linalg.qr(rng.standard_normal((2, n, n)))[0]
        matrix = left * values @ right
        vertex = ball.lmo(matrix)
        found.append(np.vdot(vertex, matrix))
        # The stop promises a residual of 1e-6, to which single precision adds its rounding.
        vector = vertex[0] / np.linalg.norm(vertex[0])
        image = matrix @ vector @ matrix
        assert np.linalg.norm(image - (vector @ image) * vector) < 1.2e-6
    # The second vector meets that stop too if the start is nearly orthogonal to the first one,
    # as one start in 70 is at a gap of 1e-5.
    assert np.median(found) == pytest.approx(-1, rel=1e-6)


@pytest.mark.parametrize(
    "matrix",
    [[[3, 0, 4]], [[3], [0], [4]], [[-2]], [[1, -1, 0], [1, -1, 0], [2, -2, 0]], np.eye(4)],
)
def test_nuclear_oracle_on_degenerate_matrices(matrix):
    ball = bfw.NuclearBall(np.shape(matrix))
    assert np.vdot(ball.lmo(matrix), matrix) == pytest.approx(-np.linalg.norm(matrix, 2))
    assert_array_equal(ball.lmo(matrix), ball.lmo(matrix))


@pytest.mark.parametrize("shape", [(101, 120), (2, 6000)])
@pytest.mark.parametrize("scale", [0, 1e-25, 1e25])
def test_single_precision_still_finds_the_value_to_double(shape, scale):
    ball, matrix = bfw.NuclearBall(shape), scale * np.random.default_rng(0).normal(size=shape)
    assert np.vdot(ball.lmo(matrix), matrix) == pytest.approx(
        -np.linalg.norm(matrix, 2), rel=1e-9, abs=0
    )
    assert ball.contains(ball.lmo(matrix))


@every_set
def test_a_point_is_a_mixture_of_the_oracles_points(name):
    domain, rng = SETS[name][0], np.random.default_rng(1)
    corners = np.array([domain.lmo(direction) for direction in directions(domain, 9)])
    flat = name not in (*CURVED, "spectrahedron")
    for x in [domain.center, np.tensordot(rng.dirichlet(np.ones(9)), corners, 1)] + flat * [
        corners[0],
        (corners[0] + corners[1]) / 2,
    ]:
        vertices, weights = domain.decompose(x)
        assert_allclose(np.tensordot(weights, vertices, 1), x, atol=1e-7)
        assert weights.min() > 0
        assert weights.sum() == pytest.approx(1)
        assert len(weights) <= x.size + 1
        assert violation(name, vertices) < 1e-9
        if name in ("birkhoff", "paths", "trees", "bare oracle"):
            assert set(vertices.ravel()) <= {0, 1}
    with pytest.raises(ValueError, match="outside"):
        domain.decompose(corners[0] - 0.01 * directions(domain, 1)[0])


@pytest.mark.parametrize("domain", [bfw.Birkhoff(25), bfw.Simplex(500, upper=0.01), grid(9)])
def test_large_polytopes_decompose(domain):
    x = np.mean([domain.lmo(direction) for direction in directions(domain, 300)], axis=0)
    vertices, weights = domain.decompose(x)
    assert_allclose(np.tensordot(weights, vertices, 1), x, atol=1e-8)


@pytest.mark.parametrize(
    "domain", [bfw.NuclearBall((4, 4), radius=2), bfw.Spectrahedron(4, trace=2)]
)
def test_tied_values_do_not_hide_from_the_oracle(domain):
    target, x0 = np.eye(4) / 2, domain.lmo(-np.eye(4))
    found = bfw.minimize(
        lambda x: np.sum((x - target) ** 2), domain, jac=lambda x: 2 * (x - target), x0=x0
    )
    assert found.fun < 1e-6


def test_schatten_oracle_attains_the_dual_norm():
    ball = bfw.SchattenBall((3, 5), p=1.5, radius=2)
    for direction in directions(ball, 5):
        vertex = ball.lmo(direction)
        assert np.linalg.norm(np.linalg.svdvals(vertex), 1.5) == pytest.approx(2)
        dual = np.linalg.norm(np.linalg.svdvals(direction), 3)
        assert np.vdot(vertex, direction) == pytest.approx(-2 * dual)


@pytest.mark.parametrize(
    "ball",
    [
        bfw.LpBall(3, radius=4),
        bfw.LpBall(3, p=1.3, radius=0.2),
        bfw.SchattenBall((2, 3), p=1.5),
        bfw.GroupBall((2, 2), within=1.5, across=1.8, radius=2),
    ],
    ids=repr,
)
def test_no_search_finds_the_strong_convexity_too_large(ball):
    rng = np.random.default_rng(0)
    assert ball._strong_convexity > 0
    for direction in directions(ball, 1500):
        x = ball.lmo(direction)
        y = ball.lmo(direction + rng.choice([0.05, 1, 9]) * rng.standard_normal(ball.shape))
        outward = -direction / np.linalg.norm(direction)
        depth = ball._strong_convexity / 8 * np.sum((x - y) ** 2)
        assert ball.contains((x + y) / 2 + depth * outward)


def test_every_kind_of_array_gives_the_same_vertex():
    ball, plain = bfw.LpBall(3, p=1.5), np.array([3.0, -1.0, 2.0])
    frozen = plain.copy()
    frozen.flags.writeable = False
    strided = np.repeat(plain, 2)[::2]
    series = pd.Series([3, -1, 2], dtype="Int64")
    for form in (
        plain.astype(int),
        plain.astype("f4"),
        plain.astype(">f8"),
        frozen,
        strided,
        series,
    ):
        assert_array_equal(ball.lmo(form), ball.lmo(plain.tolist()))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: bfw.Box([0, 3], [1, 2]), r"empty: lower\[1\] = 3"),
        (lambda: bfw.Box([0], [np.inf]), "upper must be finite"),
        (lambda: bfw.Simplex(3, lower=0.4), "lower bounds add up to 1.2"),
        (lambda: bfw.Simplex(3, upper=0.3), "upper bounds add up to 0.9"),
        (lambda: bfw.Simplex(3, upper=[1, 1]), "3 numbers"),
        (lambda: bfw.Polytope(A_ub=[[1, -1]], b_ub=[1]), "unbounded"),
        (lambda: bfw.Polytope(A_eq=[[1, 1]], b_eq=[1], bounds=(None, None)), "unbounded"),
        (lambda: bfw.Polytope(A_ub=[[1, 1]], b_ub=[-1]), "empty"),
        (lambda: bfw.Polytope(A_ub=[[1, 1]]), "together"),
        (lambda: bfw.PathPolytope([(0, 1), (1, 0)], source=0, target=1).lmo([1, -2]), "cycle"),
        (lambda: bfw.PathPolytope([(0, 1)], source=1, target=0), "no route"),
        (lambda: bfw.SpanningTreePolytope([(0, 1), (2, 3)]), "not connected"),
        (lambda: bfw.Simplex(0), "at least 1"),
        (lambda: bfw.LpBall(3, p=0.5), "not convex"),
        (lambda: bfw.NuclearBall((2, 2), radius=0), "radius must be positive"),
        (lambda: bfw.NuclearBall((2, 2)).lmo([[1, np.nan], [0, 0]]), r"direction\[0, 1\] is nan"),
        (lambda: bfw.Simplex(3).lmo([1, 2]), r"shape \(3,\)"),
        (lambda: bfw.OracleSet(cube, 2, inner_radius=1), "give center="),
        (lambda: bfw.OracleSet(lambda d: cube(-d), 2).center, "maximises"),
        (lambda: bfw.OracleSet(lambda d: [1], 2).center, "point from lmo must have shape"),
        (lambda: bfw.OracleSet(cube, 2, center=[2, 2], inner_radius=3)._euclidean, "does not fit"),
        (lambda: bfw.OracleSet(cube, 2, center=[2, 2], outer_radius=1.2)._euclidean, "not hold"),
    ],
)
def test_bad_sets_are_refused_with_the_cause(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()


def test_bounds_that_meet_the_total_up_to_rounding_leave_one_point():
    for simplex in (bfw.Simplex(10, lower=0.1), bfw.Simplex(10, upper=0.1)):
        assert_allclose(simplex.lmo(np.arange(10)), 0.1)
        assert simplex._euclidean.dim == 0


@pytest.mark.parametrize("n", [3, 4, 20])
def test_a_curved_set_within_a_plane_is_measured_within_it(n):
    def lmo(direction):
        centred = direction - direction.mean()
        return -centred / (np.linalg.norm(centred) or 1)

    assert bfw.OracleSet(lmo, n)._euclidean.dim == n - 1


def test_bounds_come_as_linprog_takes_them():
    assert_array_equal(bfw.Polytope(bounds=zip([0, 1], [2, 3], strict=True)).lmo([1, -1]), [0, 3])
    assert_array_equal(bfw.Polytope(A_ub=[[1, 1]], b_ub=[1], bounds=[]).lmo([1, -1]), [0, 1])
