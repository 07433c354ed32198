"""Every set, feedback and learner, for the contract tests. cvxpy describes each set afresh."""

import itertools

import cvxpy as cp
import numpy as np

import banditfw as bfw
from banditfw import baselines

CAPS = np.array([0.9, 3.0, 0.5, 0.4, 1.1])
FLOORS = np.array([0.1, -0.2, 0.0, 0.4, 0.3])


def rows(x, p):
    return cp.hstack([cp.pnorm(x[i], p) for i in range(x.shape[0])])


def cube(direction):
    return np.where(direction < 0, 3.0, 1.0)


def two_cheapest(direction):
    return np.argsort(np.argsort(direction)) < 2


ROADS = [("a", "b"), ("a", "b"), ("b", "d"), ("a", "c"), ("c", "d"), ("b", "c"), ("c", "off")]
LINKS = [(0, 1), (1, 2), (2, 0), (2, 3), (3, 0), (1, 0), (3, 4), (4, 4)]
CUTS = np.array([[1, 2, 0, 0], [-1, 0, 3, 1], [1, 1, 1, 1], [-1, -1, -1, -1]])


def flow(x):
    net = {n: sum(x[e] * ((u == n) - (v == n)) for e, (u, v) in enumerate(ROADS)) for n in "abcd"}
    return [x >= 0, net["a"] == 1, net["b"] == 0, net["c"] == 0, net["d"] == -1]


def trees(x):
    groups = [set(group) for n in range(1, 6) for group in itertools.combinations(range(5), n)]
    inside = np.array([[set(link) <= group for link in LINKS] for group in groups], float)
    return [x >= 0, cp.sum(x) == 4, inside @ x <= [len(group) - 1 for group in groups]]


SETS = {
    "simplex": (bfw.Simplex(4), lambda x: [x >= 0, cp.sum(x) == 1]),
    "capped": (
        bfw.Simplex(5, total=2, lower=FLOORS, upper=CAPS),
        lambda x: [x >= FLOORS, x <= CAPS, cp.sum(x) == 2],
    ),
    "point": (bfw.Simplex(1), lambda x: [x == 1]),
    "box": (bfw.Box([0, 2, -5], [1, 2, 9]), lambda x: [x >= [0, 2, -5], x <= [1, 2, 9]]),
    "l1": (bfw.LpBall(4, p=1, radius=2), lambda x: [cp.norm1(x) <= 2]),
    "l1.5": (bfw.LpBall(4, p=1.5), lambda x: [cp.pnorm(x, 1.5) <= 1]),
    "small l2": (bfw.LpBall(2, radius=0.1), lambda x: [cp.norm2(x) <= 0.1]),
    "l4": (bfw.LpBall(3, p=4), lambda x: [cp.pnorm(x, 4) <= 1]),
    "cube": (bfw.LpBall(3, p=np.inf), lambda x: [cp.norm_inf(x) <= 1]),
    "lasso": (bfw.GroupBall((3, 2)), lambda x: [cp.sum(rows(x, 2)) <= 1]),
    "group": (
        bfw.GroupBall((2, 3), within=1.5, across=2, radius=3),
        lambda x: [cp.sum(cp.square(rows(x, 1.5))) <= 9],
    ),
    "frobenius": (bfw.SchattenBall((2, 3), p=2), lambda x: [cp.norm(x, "fro") <= 1]),
    "spectral": (bfw.SchattenBall((3, 2), p=np.inf), lambda x: [cp.sigma_max(x) <= 1]),
    "nuclear": (bfw.NuclearBall((3, 4), radius=2), lambda x: [cp.normNuc(x) <= 2]),
    "spectrahedron": (
        bfw.Spectrahedron(3, trace=2),
        lambda x: [x == x.T, x >> 0, cp.trace(x) == 2],
    ),
    "declared oracle": (
        bfw.OracleSet(cube, 3, center=[2, 2, 2], inner_radius=1),
        lambda x: [x >= 1, x <= 3],
    ),
    "polytope": (
        bfw.Polytope(A_ub=CUTS, b_ub=[3, 4, 2, -2], bounds=(-1, None)),
        lambda x: [CUTS @ x <= [3, 4, 2, -2], x >= -1],
    ),
    "birkhoff": (bfw.Birkhoff(3), lambda x: [x >= 0, cp.sum(x, 0) == 1, cp.sum(x, 1) == 1]),
    "paths": (bfw.PathPolytope(ROADS, source="a", target="d"), flow),
    "trees": (bfw.SpanningTreePolytope(LINKS), trees),
    "bare oracle": (bfw.OracleSet(two_cheapest, 4), lambda x: [x >= 0, x <= 1, cp.sum(x) == 2]),
}

FEEDBACK = {
    "gradient": bfw.Gradient(),
    "one point": bfw.OnePoint(),
    "two points": bfw.TwoPoint(),
    "noisy pairs": bfw.TwoPoint(directions=2, noisy=True),
    "forward": bfw.ForwardDifference(),
}

LEARNERS = {
    "adaptive": (bfw.AdaptiveFrankWolfe, {}),
    "algorithm 1": (bfw.OnlineFrankWolfe, {"lipschitz": 0.3}),
    "algorithm 2": (bfw.StronglyConvexFrankWolfe, {"strong_convexity": 1.0}),
    "algorithm 3": (bfw.PerturbedLeader, {"lipschitz": 0.3}),
    "scheduled": (baselines.ScheduledFrankWolfe, {"lipschitz": 1.0, "loss_bound": 1.0}),
    "blocked": (baselines.BlockedFrankWolfe, {"loss_bound": 0.01}),
    "projected": (baselines.ProjectedGradient, {}),
}


def build(name, domain, horizon, seed=0, **arguments):
    cls, constants = LEARNERS[name]
    if constants:
        arguments = {"horizon": horizon, **constants, **arguments}
    return cls(domain, seed=seed, **arguments)


def answer(learner, query, target):
    """Return what a learner is told about half the squared distance to the target."""
    if isinstance(learner._settings.get("feedback"), bfw.Gradient):
        return query.points[0] - target
    return [0.5 * np.sum((point - target) ** 2) for point in query.points]


def play(learner, targets):
    """Ask and tell once for each target, and return all the points played."""
    played = []
    for target in targets:
        query = learner.ask()
        learner.tell(query, answer(learner, query, target))
        played.append(query.points)
    return np.array(played)


def violation(name, points):
    """Return the most by which any point breaks one of cvxpy's constraints."""
    domain, describe = SETS[name]
    x = cp.Variable(domain.shape)
    constraints, worst = describe(x), 0.0
    for point in np.reshape(points, (-1, *domain.shape)):
        x.value = point
        worst = max(worst, *(np.max(constraint.violation()) for constraint in constraints))
    return worst


def feasible(name, points):
    domain = SETS[name][0]
    if isinstance(domain, bfw.OracleSet | bfw.SpanningTreePolytope):
        return violation(name, points) < 1e-9
    return all(map(domain.contains, np.reshape(points, (-1, *domain.shape))))
