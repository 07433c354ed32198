"""`LinearBandit` on grids and on the roads of Sioux Falls."""

import itertools
import time

import numpy as np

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


def grid(n):
    nodes = list(itertools.product(range(n), repeat=2))
    edges = [(a, b) for a in nodes for b in ((a[0] + 1, a[1]), (a[0], a[1] + 1)) if max(b) < n]
    return bfw.PathPolytope(edges, source=nodes[0], target=nodes[-1])


def sioux_falls(folder):
    """Return the roads that lead to a higher node, and their times at the published flows."""
    tails, heads, _, times = np.loadtxt(folder / "SiouxFalls_flow.tntp", skiprows=1).T
    onward = tails < heads
    edges = np.column_stack([tails, heads]).astype(int)[onward]
    return bfw.PathPolytope(edges, source=1, target=24), times[onward]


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


def main():
    table("Regret at T = 10,000", "Routes", "`LinearBandit`", "UCB over routes", "Random routes")
    for sd in (0.1, 0.3):
        against_ucb(f"4 x 4 grid, each edge's sd {sd}", grid(4), gaussian(24, sd))
    against_ucb("4 x 4 grid, edges that cost 0 or 1", grid(4), jams)
    if folder := data_folder():
        roads, times = sioux_falls(folder / "network")
        delays = lambda rng: (times, times * rng.gamma(9, 1 / 9, (T, times.size)))  # noqa: E731
        against_ucb("Sioux Falls, from node 1 to 24", roads, delays)

    roads, (means, costs) = grid(12), gaussian(264, 0.1)(np.random.default_rng(0))
    excess(bfw.LinearBandit(roads, seed=1), roads, means, costs)
    began, learner = time.perf_counter(), bfw.LinearBandit(roads, seed=0)
    quarters = excess(learner, roads, means, costs).reshape(4, -1).sum(axis=1)
    speed = T / (time.perf_counter() - began)
    (oracle,) = side_by_side(lambda: [roads.lmo(cost) for cost in costs])
    table("Grid", "Rounds a second", "The oracle", "Regret in each quarter of the run")
    row("12 x 12", f"{speed:,.0f}", duration(oracle / T), ", ".join(f"{x:,.0f}" for x in quarters))
