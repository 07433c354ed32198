"""The online defaults under outliers and unknown scales, and what that costs on clean data."""

import time
from functools import partial

import numpy as np
from scipy import stats

import banditfw as bfw
from banditfw.research.problems import BUILT_IN
from benchmarks.measure import of_the_release, print_for_the_release, row, table

# Whether one reading of a round is logged as 0.
OUTLIERS = {
    "clean": lambda t: False,
    "a 0 in round 500": lambda t: t == 500,
    "a 0 in the first round": lambda t: t == 0,
    "a 0 in three of the first eight rounds": lambda t: t in (1, 3, 6),
    "a 0 in every 100th round": lambda t: t % 100 == 37,
    "a 0 in ten rounds in a row": lambda t: 100 <= t < 110,
}
ARMS = {
    "revenues": [stats.norm(-mean, 50) for mean in (100, 110, 120)],
    "rare large orders": [
        -size * (np.arange(100) < percent) for size, percent in ((10.0, 30), (10.0, 20), (400.0, 2))
    ],
    "clicks": [-1.0 * (np.arange(1000) < clicks) for clicks in (10, 15, 20)],
}


def budget_regret(is_outlier, seed):
    """Play the manual's budget for 3,000 rounds, with the demand reversed after 1,000."""
    rng, regret = np.random.default_rng(seed), 0.0
    learner = bfw.AdaptiveFrankWolfe(bfw.Simplex(3, total=100, lower=10, upper=60), seed=seed)
    for t in range(3000):
        usual = np.array([5, 3, 2] if t < 1000 else [2, 3, 5])
        demand, query = rng.uniform(0.5, 1.5, 3) * usual, learner.ask()
        values = -np.log(query.points) @ demand
        regret += values.mean() + demand @ np.log(10 * usual)
        values[0] *= not is_outlier(t)
        learner.tell(query, values)
    return regret


def allocated(sources, seed):
    allocator = bfw.UCBFrankWolfe(bfw.objectives.Linear(3))
    return bfw.simulate_allocation(allocator, sources, horizon=20_000, seed=seed).counts


def best_arms_shares(case, seeds):
    return np.array([allocated(ARMS[case], seed)[-1] / 20_000 for seed in range(seeds)])


def clean_stream(name, seed):
    problem = BUILT_IN[name](20_000, np.random.default_rng(seed))
    return partial(bfw.simulate, bfw.AdaptiveFrankWolfe(problem.domain, seed=seed), problem.losses)


def seconds(make):
    def once(job):
        began = time.perf_counter()
        job()
        return time.perf_counter() - began

    return min(once(make()) for _ in range(30))


def microseconds(dim, by_hand):
    costs = np.random.default_rng(0).normal(0.5, 1, (2_000_000 // (dim + 20), dim)) / dim**0.5
    costs, best = costs[:2000] if by_hand else costs, np.inf
    for _ in range(15):
        learner, losses = bfw.AdaptiveFrankWolfe(bfw.LpBall(dim), seed=0), bfw.LinearLosses(costs)
        began = time.perf_counter()
        for cost in costs if by_hand else ():
            query = learner.ask()
            learner.tell(query, query.points @ cost)
        if not by_hand:
            bfw.simulate(learner, losses)
        best = min(best, time.perf_counter() - began)
    return 1e6 * best / len(costs)


def measure():
    found = {
        f"Regret on the budget, {name}": np.median(
            [budget_regret(is_outlier, s) for s in range(10)]
        )
        for name, is_outlier in OUTLIERS.items()
    }
    for name in ("linear", "quadratic", "simplex", "digits"):
        regrets = [clean_stream(name, seed)().regret for seed in range(5)]
        found[f"Regret on the clean stream `{name}`"] = np.mean(regrets)
    for dim in (10, 100, 1000):
        for way, by_hand in (("`simulate`", False), ("ask and tell", True)):
            found[f"Microseconds a round of {way}, d = {dim:,}"] = microseconds(dim, by_hand)
    for case in ARMS:
        shares = best_arms_shares(case, 100)
        found[f"UCB on {case}: percent of draws on the best arm"] = 100 * shares.mean()
        found[f"UCB on {case}: the same in the worst run"] = 100 * shares.min()
    unit = [stats.norm(mean) for mean in (0, 0.5, 1)]
    regrets = [allocated(unit, seed) @ [0, 0.5, 1] for seed in range(200)]
    found["UCB's regret where the noise has an sd of 1"] = np.mean(regrets)
    found["Microseconds a draw there"] = 50 * seconds(lambda: partial(allocated, unit, 0))
    return found


def main():
    ours, theirs = measure(), of_the_release("robustness")
    table("Default settings", "Now", "The release")
    for name, figure in ours.items():
        row(name, *(f"{x:,.0f}" if x > 100 else x for x in (figure, theirs[name])))


if __name__ == "__main__":
    print_for_the_release(measure())
