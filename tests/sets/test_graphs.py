"""Routes through large graphs, and through graphs with cycles."""

import cvxpy as cp
import numpy as np
import pytest

import banditfw as bfw
from benchmarks.routes import grid


def balance(town, x):
    edges, source, target = (town._settings[name] for name in ("edges", "source", "target"))
    return [
        np.array([(u == node) - (v == node) for u, v in edges]) @ x
        == (node == source) - (node == target)
        for node in {node for edge in edges for node in edge}
    ]


def test_the_oracle_on_a_graph_with_cycles_agrees_with_a_linear_programme():
    rng = np.random.default_rng(0)
    for _ in range(10):  # with loops, parallel edges and edges that cost nothing
        edges = [*rng.integers(8, size=(25, 2)).tolist(), (0, 3), (3, 0), (3, 7)]
        town, costs = bfw.PathPolytope(edges, source=0, target=7), rng.integers(5, size=28) / 2
        x, route = cp.Variable(28), town.lmo(costs)
        least = cp.Problem(cp.Minimize(costs @ x), [x >= 0, *balance(town, x)]).solve()
        assert route @ costs == pytest.approx(least, abs=1e-6)
        assert town.contains(route)


def test_an_equilibrium_among_two_way_streets_agrees_with_cvxpy():
    town = grid(3, two_way=True)
    slopes, x = np.random.default_rng(0).uniform(1, 5, town.shape), cp.Variable(town.shape)
    least = cp.Problem(cp.Minimize(slopes @ (x + x**2)), [x >= 0, *balance(town, x)]).solve()
    found = bfw.minimize(lambda x: slopes @ (x + x**2), town, jac=lambda x: slopes * (1 + 2 * x))
    assert found.fun == pytest.approx(least, rel=1e-5)
    routes, shares = town.decompose(found.x)
    assert np.allclose(shares @ routes, found.x)


def test_a_learner_that_needs_negative_costs_names_one_that_does_not():
    with pytest.raises(ValueError, match=r"cycles.*LinearBandit"):
        bfw.AdaptiveFrankWolfe(grid(3, two_way=True))


@pytest.mark.parametrize("side", [17, 72])
def test_probes_stay_within_a_large_graphs_flows(side):
    town = grid(side)
    learner, costs = bfw.AdaptiveFrankWolfe(town, seed=0), np.sin(np.arange(town.shape[0]))
    for _ in range(5):
        query = learner.ask()
        assert all(map(town.contains, query.points))
        learner.tell(query, query.points @ costs)
    assert not np.allclose(learner.x, town.center)
