"""`LinearBandit` on grids and on the roads of Sioux Falls."""

import itertools
import time
from functools import partial

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import dijkstra

import banditfw as bfw
from benchmarks.measure import data_folder, duration, row, side_by_side, table

T = 10_000


class RouteUCB:
    """Auer's UCB1 with each route as an arm, and the true standard deviation of a route's cost."""

    def __init__(self, routes, sd):
        self.routes, self.sd = routes, sd
        self.counts, self.sums = np.zeros((2, len(routes)))

    def ask(self):
        counts = np.maximum(self.counts, 1e-9)
        width = self.sd * np.sqrt(2 * np.log(max(counts.sum(), 2)) / counts)
        self.arm = (self.sums / counts - width).argmin()
        return self.routes[self.arm]

    def tell(self, route, cost):
        self.counts[self.arm] += 1
        self.sums[self.arm] += cost


def streets(n, two_way=False):
    nodes = itertools.product(range(n), repeat=2)
    edges = [(a, b) for a in nodes for b in ((a[0] + 1, a[1]), (a[0], a[1] + 1)) if max(b) < n]
    return edges + [(b, a) for a, b in edges if two_way]


def grid(n, two_way=False):
    return bfw.PathPolytope(streets(n, two_way), source=(0, 0), target=(n - 1, n - 1))


def sioux_falls(folder):
    """Return all 76 roads, and their times at the published flows."""
    tails, heads, _, times = np.loadtxt(folder / "SiouxFalls_flow.tntp", skiprows=1).T
    return bfw.PathPolytope(np.column_stack([tails, heads]).astype(int), source=1, target=20), times


def all_routes(roads, tries=20_000):
    directions = np.random.default_rng(0).normal(size=(tries, *roads.shape))
    return np.unique([roads.lmo(direction) for direction in directions], axis=0)


def excess(learner, roads, means, costs):
    """Return each round's expected cost over that of the best route."""
    trace = bfw.simulate(learner, bfw.LinearLosses(costs), keep_points=True, domain=roads)
    return (trace.points - roads.lmo(means)) @ means


def against_ucb(name, roads, draw):
    routes, regrets = all_routes(roads), []
    for seed in range(10):
        means, costs = draw(np.random.default_rng(seed))
        sd = (costs @ routes.T).std(axis=0).max()
        learners = bfw.LinearBandit(roads, seed=seed), RouteUCB(routes, sd)
        regrets.append([excess(x, roads, means, costs).sum() for x in learners])
        regrets[-1].append(T * (routes.mean(axis=0) - roads.lmo(means)) @ means)
    row(name, len(routes), *(f"{x:,.0f}" for x in np.median(regrets, axis=0)))


def gaussian(size, sd):
    def draw(rng):
        means = rng.random(size)
        return means, rng.normal(means, sd, (T, size))

    return draw


def jams(rng):
    chances = rng.uniform(0.05, 0.6, 24)
    return chances, rng.random((T, 24)) < chances


def drive(learner, costs, with_parts):
    """Yield each day's route."""
    for today in costs:
        route = (query := learner.ask()).points[0]
        learner.tell(query, route @ today, parts=today if with_parts else None)
        yield route


def _outlier_fourth(rng, means, costs):
    costs[3] = 9999.9  # on each of a trip's ten streets


def _changed(rng, means, costs):
    half = len(means) // 2
    means[half:] = rng.uniform(2, 9, means.shape[1])
    costs[half:] = rng.gamma(50, means[half:] / 50)


def _pareto_delays(rng, means, costs):
    costs[:] = means + rng.pareto(1.5, means.shape)


def _pareto_factors(rng, means, costs):
    costs[:] = means * (1 + rng.pareto(1.5, means.shape)) / 3


MESSES = {
    "clean": lambda rng, means, costs: None,
    "99999 for the fourth trip": _outlier_fourth,
    "costs that change once": _changed,
    "Pareto(1.5) delays on each street": _pareto_delays,
    "each street's time is Pareto(1.5)": _pareto_factors,
}


def regrets_in_a_mess(mess, with_parts, seed, horizon=2000, roads=None, usual=None):
    """Return the expected cost over that of each day's best route. By default it is the guide's."""
    roads, rng = roads or grid(6), np.random.default_rng(seed)
    means = np.tile(rng.uniform(2, 9, roads.shape) if usual is None else usual, (horizon, 1))
    costs = rng.gamma(50, means / 50)
    mess(rng, means, costs)
    routes = list(drive(bfw.LinearBandit(roads, seed=seed), costs, with_parts))
    return np.sum((np.array(routes) - [roads.lmo(today) for today in means]) * means)


def messes():
    cases = {f"6 x 6 grid, {name}": (mess, {}) for name, mess in MESSES.items()}
    cases["6 x 6 grid of two-way streets"] = MESSES["clean"], {"roads": grid(6, two_way=True)}
    if folder := data_folder():
        roads, times = sioux_falls(folder / "network")
        cases["Sioux Falls, from node 1 to 20"] = MESSES["clean"], {"roads": roads, "usual": times}
    table("Regret at T = 2,000", "From totals", "From each street's cost")
    for name, (mess, town) in cases.items():
        runs = [[regrets_in_a_mess(mess, x, s, **town) for s in range(9)] for x in (False, True)]
        row(name, *(f"{x:,.0f}" for x in np.median(runs, axis=1)))


def large_graphs():
    table("100,000 edges", "SciPy's Dijkstra", "Set and learner, over that", "A round, over that")
    for name, side, two_way in (("one-way grid", 225, False), ("two-way grid", 159, True)):
        edges = (np.array(streets(side, two_way)) @ [side, 1]).tolist()
        rng = np.random.default_rng(0)
        costs = rng.gamma(50, rng.uniform(2, 9, len(edges)) / 50, (50, len(edges)))
        matrix = scipy.sparse.csr_array((costs[0], np.transpose(edges)), shape=(side**2,) * 2)

        def build(edges=edges, side=side):
            return bfw.LinearBandit(bfw.PathPolytope(edges, source=0, target=side**2 - 1), seed=0)

        theirs, built, rounds = side_by_side(
            partial(dijkstra, matrix, indices=0, return_predecessors=True),
            build,
            partial(lambda learner, costs: list(drive(learner, costs, True)), build(), costs),
        )
        row(name, duration(theirs), built / theirs, rounds / len(costs) / theirs)


def main():
    table("Regret at T = 10,000", "Routes", "`LinearBandit`", "UCB over routes", "Random routes")
    for sd in (0.1, 0.3):
        against_ucb(f"4 x 4 grid, each edge's sd {sd}", grid(4), gaussian(24, sd))
    against_ucb("4 x 4 grid, edges that cost 0 or 1", grid(4), jams)
    messes()
    large_graphs()

    roads, (means, costs) = grid(12), gaussian(264, 0.1)(np.random.default_rng(0))
    excess(bfw.LinearBandit(roads, seed=1), roads, means, costs)
    began, learner = time.perf_counter(), bfw.LinearBandit(roads, seed=0)
    quarters = excess(learner, roads, means, costs).reshape(4, -1).sum(axis=1)
    speed = T / (time.perf_counter() - began)
    (oracle,) = side_by_side(lambda: [roads.lmo(cost) for cost in costs])
    table("Grid", "Rounds a second", "The oracle", "Regret in each quarter of the run")
    row("12 x 12", f"{speed:,.0f}", duration(oracle / T), ", ".join(f"{x:,.0f}" for x in quarters))
