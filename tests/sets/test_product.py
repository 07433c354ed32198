import itertools
import os
import pickle

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from catalogue import LEARNERS, ROADS, SETS, build, cube, play
from numpy.testing import assert_allclose, assert_array_equal

import banditfw as bfw
from banditfw._core.jit.marks import is_numeric
from banditfw._core.jit.tiers import interpreting, plain_types
from banditfw.research.compare import _fingerprint

NAMES = ["capped", "l1", "box", "point", "spectrahedron", "lasso", "simplex", "nuclear", "spectral"]
UNPROJECTED = [*NAMES, "paths", "birkhoff", "bare oracle"]


@pytest.fixture(autouse=True)
def _uncompiled(request):
    """Each mix of classes would be compiled anew."""
    if "compiled" in request.node.name:
        yield
    else:
        with interpreting():
            yield


def described(names):
    product = bfw.ProductSet([SETS[name][0] for name in names])
    pieces = [cp.Variable(SETS[name][0].shape) for name in names]
    constraints = [c for name, x in zip(names, pieces, strict=True) for c in SETS[name][1](x)]
    return product, cp.hstack([cp.vec(x, order="C") for x in pieces]), constraints


def normals(domain, *lead):
    return np.random.default_rng(0).standard_normal((*lead, *domain.shape))


def nested():
    inner = bfw.ProductSet([bfw.LpBall(2, center=[5, -5]), bfw.Simplex(2)])
    return bfw.ProductSet(
        {"budget": bfw.Simplex(3, total=2), "more": inner, 7: bfw.Box(0, [[1, 2]])}
    )


def test_oracle_and_projection_agree_with_cvxpy():
    product, x, constraints = described(UNPROJECTED)
    direction = normals(product)
    best = cp.Problem(cp.Minimize(direction @ x), constraints).solve(cp.CLARABEL)
    assert direction @ product.lmo(direction) == pytest.approx(best, abs=1e-6)
    assert product._projector is None
    product, x, constraints = described(NAMES)
    point = 2 * normals(product)
    cp.Problem(cp.Minimize(cp.sum_squares(x - point)), constraints).solve(cp.CLARABEL)
    product._projector.project(point)
    assert_allclose(point, x.value, atol=1e-3)
    assert product.contains(point)


def test_oracle_agrees_with_brute_force():
    product = bfw.ProductSet([bfw.Simplex(3), bfw.Box(-1, 2), bfw.Simplex(2, total=5)])
    corners = np.array([*map(np.hstack, itertools.product(np.eye(3), [-1, 2], 5 * np.eye(2)))])
    for direction in normals(product, 20):
        assert_array_equal(product.lmo(direction), corners[(corners @ direction).argmin()])


def test_a_tiny_piece_of_the_direction_still_counts():
    ball = bfw.NuclearBall((3, 3))
    product, direction = bfw.ProductSet([ball, ball]), normals(ball)
    for piece in product.split(product.lmo(product.join([direction, 1e-200 * direction]))):
        assert_allclose(piece, ball.lmo(direction), atol=1e-6)


@pytest.mark.parametrize("units", ["_euclidean", "_rescaled"])
def test_the_geometry_is_certified(units):
    product = described(UNPROJECTED)[0]
    chart, hull, dim, inner, outer = getattr(product, units)
    basis = hull.basis()
    assert_allclose(basis @ basis.T, np.eye(dim), atol=1e-12)
    for u in normals(product, 3):
        assert np.linalg.norm(chart.coordinates(product.lmo(u))) <= outer
        expected = basis.T @ basis @ u
        hull.tangent(u)
        assert_allclose(u, expected, atol=1e-12)
    for u in basis:
        assert product._violation(chart.center - chart.unit * inner * u, 1e-9) is None


def test_hundreds_of_parts_share_the_compiled_code_of_a_few():
    def parts(n):
        kinds = bfw.Simplex, lambda dim: bfw.LpBall(dim, center=dim)
        return [kinds[k % 2](2 + k % 5) for k in range(n)]

    few, many = bfw.ProductSet(parts(2)[::-1]), bfw.ProductSet(parts(300))
    assert is_numeric((many._oracle, many._projector, many._rescaled))
    assert plain_types((few._oracle, few._rescaled)) == plain_types((many._oracle, many._rescaled))


def test_compiled_stacks_give_the_same_bits():
    routes = [bfw.PathPolytope(ROADS[k:], source="a", target="d") for k in range(2)]
    product = bfw.ProductSet([bfw.Simplex(2), *routes, bfw.Simplex(3), bfw.OracleSet(cube, 1)])
    hull, vectors = product._rescaled.hull, normals(product, 2)
    vectors[1] = vectors[0]
    with interpreting():
        hull.tangent(vectors[0])
    hull.stack.kernel.expect(1.0, 1e-9)
    hull.tangent(vectors[1])
    assert hull.stack.kernel._routine.machine_code or os.environ.get("NUMBA_DISABLE_JIT")
    assert_array_equal(*vectors)


@pytest.mark.parametrize("name", LEARNERS)
def test_every_learner_plays_inside_and_resumes(name):
    product = nested()
    learner, targets = build(name, product, 40), normals(product, 12)
    played = play(learner, targets)
    assert all(map(product.contains, played.reshape(-1, *product.shape)))
    bfw.save(learner, "saved")
    twins = bfw.load("saved"), pickle.loads(pickle.dumps(learner))
    onward = play(learner, targets)
    for twin in twins:
        assert repr(twin.domain) == repr(product)
        assert_array_equal(play(twin, targets), onward)


def test_each_part_is_learnt_in_its_own_units():
    product = bfw.ProductSet([bfw.LpBall(2, radius=1000), bfw.Box(0, [1e-3, 1e-3])])
    units, best = np.array([1000, 1000, 1e-3, 1e-3]), np.array([0.5, -0.3, 0.2, 0.9])

    def loss(x):
        return np.sum((x / units - best) ** 2)

    learner = bfw.AdaptiveFrankWolfe(product, seed=0)
    for _ in range(400):
        query = learner.ask()
        learner.tell(query, [*map(loss, query.points)])
    assert_allclose(learner.x / units, best, atol=0.05)
    assert_allclose(bfw.minimize(loss, product, seed=0).x / units, best, atol=1e-3)


def test_minimize_with_a_gradient_agrees_with_cvxpy():
    product, x, constraints = described(["capped", "l1", "small l2"])
    target = normals(product)
    best = cp.Problem(cp.Minimize(cp.sum_squares(x - target)), constraints).solve(cp.CLARABEL)
    found = bfw.minimize(lambda x: (np.sum((x - target) ** 2), 2 * (x - target)), product, jac=True)
    assert found.fun == pytest.approx(best, abs=1e-6)


def test_a_search_keeps_the_constraints_of_the_parts():
    product = bfw.ProductSet([bfw.Simplex(3), bfw.Box(0, 5)])
    search = bfw.Optimizer(product, budget=30, method="model", seed=0)
    assert product._constraints.A_eq.tolist() == [[1, 1, 1, 0]]
    assert all(product.contains(search.ask().x) for _ in range(3))


def test_a_point_is_a_mixture_of_vertices():
    product = described(["simplex", "paths", "birkhoff", "bare oracle"])[0]
    x = np.mean([product.lmo(direction) for direction in normals(product, 7)], axis=0)
    vertices, weights = product.decompose(x)
    assert_allclose(weights @ vertices, x, atol=1e-9)
    assert weights.min() > 0
    assert len(weights) <= x.size + 1
    assert set(vertices.ravel()) == {0, 1}


def test_join_undoes_split():
    product = nested()
    for x in (normals(product), normals(product, 4)):
        pieces = product.split(x)
        assert pieces[7].shape == (*x.shape[:-1], 1, 2)
        assert_array_equal(product.join(dict(reversed(pieces.items()))), x)
        assert not np.shares_memory(pieces["budget"], x)
    assert bfw.ProductSet([bfw.Box(0, 1)]).split([0.5]) == ([0.5],)


def test_labels_are_matched():
    region = bfw.Simplex(2, upper={"tv": 0.9, "web": 0.8})
    product = bfw.ProductSet({"north": region, "south": region})
    pieces = {
        "south": pd.Series({"web": 0.7, "tv": 0.3}),
        "north": pd.Series({"tv": 0.6, "web": 0.4}),
    }
    assert_array_equal(product.join(pieces), [0.6, 0.4, 0.3, 0.7])
    learner = bfw.AdaptiveFrankWolfe(product, x0=pd.concat(pieces))
    assert_allclose(learner.x, [0.6, 0.4, 0.3, 0.7])
    distinct = bfw.ProductSet([region, bfw.Box({"price": 1}, 2)])
    assert distinct.contains({"price": 1.5, "web": 0.7, "tv": 0.3})


def test_a_part_of_ones_own_is_searched_and_must_come_back():
    def make():
        thin = bfw.OracleSet(
            lambda d: bfw.LpBall(3, p=1).lmo(d), 3, center=[0, 0, 0], inner_radius=0.5
        )
        return bfw.ProductSet([bfw.Simplex(2), bfw.ProductSet([thin])])

    product = make()
    assert product.contains([1, 0, 0.8, 0.1, 0.1])
    assert not product.contains([1, 0, 0.8, 0.15, 0.1])
    assert _fingerprint(product) == _fingerprint(make())
    bfw.save(bfw.LinearBandit(product), "saved")
    with pytest.raises(ValueError, match="pass domain="):
        bfw.load("saved")
    assert product.contains(bfw.load("saved", domain=make()).ask().points[0])


def test_a_rounded_start_is_moved_in():
    product = bfw.ProductSet([bfw.Birkhoff(3), bfw.LpBall(1, radius=1e6)])
    assert product.contains(bfw.AdaptiveFrankWolfe(product, x0=[0.3333] * 9 + [5]).x)


TOWN = bfw.PathPolytope([(0, 1), (1, 0)], source=0, target=1)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: bfw.ProductSet([]), "at least one part"),
        (lambda: bfw.ProductSet(bfw.Simplex(2)), "list or a dict"),
        (lambda: bfw.ProductSet({"a": (0, 1)}), "part 'a' must be a set"),
        (lambda: bfw.ProductSet([bfw.Spectrahedron(2, factored=True)]), "part 0 is factored"),
        (lambda: bfw.ProductSet([bfw.Simplex(2), TOWN]), "part 1 is a graph with cycles"),
        (lambda: bfw.AdaptiveFrankWolfe(bfw.ProductSet([TOWN, TOWN])), "negative costs"),
        (lambda: nested().split([1, 2]), "9 coordinates"),
        (lambda: nested().join({"budget": [1, 1, 0]}), "lacks the label 'more'"),
        (lambda: nested().join([[1, 1, 0]]), "needs 3 pieces"),
        (lambda: nested().join([[1, 1], [0] * 4, [[0, 0]]]), r"'budget' must have shape \(3,\)"),
        (lambda: nested().decompose(np.zeros(9)), "in the part 'budget'"),
        (lambda: bfw.AdaptiveFrankWolfe(nested(), x0=np.zeros(9)), "in the part 'budget'"),
    ],
)
def test_bad_input_is_refused_with_the_cause(make, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        make()
