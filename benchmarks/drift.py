"""The default learner where the optimum moves, and where it does not."""

import numpy as np

import banditfw as bfw
from banditfw.baselines import ProjectedGradient
from banditfw.research.problems import BUILT_IN
from benchmarks.measure import of_the_release, print_for_the_release, row, table

T, SEEDS = 10_000, range(10)
PHASE = np.arange(T)[:, None] / T


def signs(rng, dim):
    return rng.choice([-1, 1], (T, dim)) / dim**0.5


def units(rng, n, dim):
    vectors = rng.normal(size=(n, dim))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def held(rows):
    return np.repeat(rows, T // len(rows), axis=0)


def every(rounds):
    return range(rounds, T, rounds)


def built_in(name, breaks=()):
    def pose(rng):
        problem = BUILT_IN[name](T, rng)
        return problem.domain, problem.losses, breaks

    return pose


def jumps(rng):
    costs = 0.5 * held(units(rng, 10, 10)) + 0.5 * signs(rng, 10)
    return bfw.LpBall(10), bfw.LinearLosses(costs), every(1000)


def simplex_segments(rng):
    targets = held(rng.dirichlet(np.full(10, 0.3), 10)) * 1.3 + 0.3 * signs(rng, 10)
    return bfw.Simplex(10), bfw.QuadraticLosses(targets), every(1000)


def rotating(rng):
    first, second = np.linalg.qr(rng.normal(size=(10, 2)))[0].T
    turn = np.cos(6 * np.pi * PHASE) * first + np.sin(6 * np.pi * PHASE) * second
    return bfw.LpBall(10), bfw.LinearLosses(0.5 * turn + 0.5 * signs(rng, 10)), every(100)


def wandering(rng):
    targets = 0.5 + rng.normal(0, 0.01, (T, 8)).cumsum(axis=0) + 0.3 * signs(rng, 8)
    return bfw.Box(np.zeros(8), 1), bfw.QuadraticLosses(targets), every(100)


def changing_support(rng):
    sparse = np.array([rng.permutation([0.7, -0.5, 0.3] + [0] * 17) for _ in range(5)])
    targets = held(sparse) + 0.3 * signs(rng, 20)
    return bfw.LpBall(20, p=1), bfw.QuadraticLosses(targets), every(2000)


def seasons(rng):
    demand = 1 + 0.8 * np.sin(2 * np.pi * (4 * PHASE + rng.random(6))) + 0.5 * signs(rng, 6)
    return bfw.Simplex(6, upper=0.4), bfw.LinearLosses(-demand), every(100)


def market_regimes(rng):
    relatives = np.exp(held(rng.normal(0, 0.01, (4, 5))) + rng.normal(0, 0.02, (T, 5)))
    return bfw.Simplex(5), bfw.PortfolioLosses(relatives), every(2500)


def moving_low_rank(rng):
    planted = np.einsum("ki,kj->kij", units(rng, 4, 4), units(rng, 4, 4))
    targets = 1.2 * held(planted) + rng.normal(0, 0.05, (T, 4, 4))
    return bfw.NuclearBall((4, 4)), bfw.QuadraticLosses(targets), every(2500)


DRIFTING = {
    "one reversal, l1.5 ball": built_in("shift", [T // 4]),
    "10 jumps, l2 ball": jumps,
    "10 segments, simplex": simplex_segments,
    "a rotating optimum": rotating,
    "a random walk, box": wandering,
    "a changing support, l1 ball": changing_support,
    "seasons, capped simplex": seasons,
    "market regimes": market_regimes,
    "a moving rank-1 matrix": moving_low_rank,
}
STATIONARY = {name: built_in(name) for name in ("linear", "quadratic", "simplex", "digits")}


def regrets(pose, learners):
    def one(seed):
        domain, losses, breaks = pose(np.random.default_rng(seed))
        traces = [bfw.simulate(make(domain, seed=seed), losses) for make in learners]
        least = traces[0].losses.sum() - traces[0].dynamic_regret(breaks)
        return [trace.losses.sum() - least for trace in traces]

    return np.median([one(seed) for seed in SEEDS], axis=0)


def own_ball():
    def lmo(direction):
        return -direction / np.linalg.norm(direction)

    radii = {"center": np.zeros(10), "inner_radius": 1, "outer_radius": 1}
    balls = bfw.LpBall(10), bfw.OracleSet(lmo, 10, **radii), bfw.OracleSet(lmo, 10)
    makers = [lambda _, seed, x=x: bfw.AdaptiveFrankWolfe(x, seed=seed) for x in balls]
    table("Regret on", "`LpBall`", "`OracleSet` with its radii", "Without")
    for name in ("linear", "quadratic"):
        row(name, *regrets(lambda rng, x=name: (balls[0], *STATIONARY[x](rng)[1:]), makers))


def measure():
    streams = DRIFTING | STATIONARY
    learners = bfw.AdaptiveFrankWolfe, ProjectedGradient
    return {name: regrets(pose, learners).tolist() for name, pose in streams.items()}


def main():
    ours, theirs = measure(), of_the_release("drift")
    for heading, streams in (("Dynamic regret", DRIFTING), ("Regret", STATIONARY)):
        table(heading, "The default", "Projected gradient", "The release", "To the release")
        for name in streams:
            medians = *ours[name], theirs[name][0]
            row(name, *(f"{x:.4g}" for x in medians), medians[0] / medians[2])
    own_ball()


if __name__ == "__main__":
    print_for_the_release(measure())
