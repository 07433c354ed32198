"""Searches in which runs fail, with and without the rule that keeps to reliable settings."""

import itertools
import warnings

import numpy as np
from scipy.special import expit

import banditfw as bfw
from banditfw.search import tuning
from benchmarks.ablation import changed
from benchmarks.measure import in_parallel, row, table

SEEDS = range(100_100, 100_130)

# A run's probability of failing, by how far it lies past an edge that is short of the optimum.
KINDS = {
    "80% past an edge": lambda past: 0.8 * (past > 0),
    "rising smoothly to 85%": lambda past: 0.85 * expit(past / 0.05),
    "all past an edge": lambda past: 1.0 * (past > 0),
    "80% far from the optimum": lambda past: 0.8 * (past < -0.1),
    "20% everywhere": lambda past: 0.2,
    "60% everywhere": lambda past: 0.6,
}


def searched(kind, seed):
    """Return the recommendation's true value, of at most 10, and its probability of failing."""
    rng = np.random.default_rng([seed, 1])
    d, batch = rng.choice([1, 2, 4, 6]), rng.choice([1, 4])
    best, normal = rng.uniform(0.5, 0.95, d), rng.dirichlet(np.ones(d))
    edge = normal @ best - rng.uniform(0.05, 0.25)

    def truth(setting):
        x = np.array([*setting.values()])
        return 10 - 30 * np.mean((x - best) ** 2), KINDS[kind](normal @ x - edge)

    space = bfw.Space({f"x{j}": bfw.Range(0, 1) for j in range(d)})
    optimizer = bfw.Optimizer(space, budget=40, maximize=True, seed=seed)
    while trials := optimizer.ask_many(batch):
        for trial in trials:
            value, risk = truth(trial.x)
            optimizer.tell(trial, np.nan if rng.random() < risk else rng.normal(value, 0.2))
    return truth(optimizer.recommend())


def both_ways(case):
    with warnings.catch_warnings(action="ignore"):
        with changed(tuning, "INFERENCE", {"min_reliability": 0.0}):
            without = searched(*case)
        return searched(*case), without


def main():
    table("Runs that fail", "Fails more often than not", "Without", "Expected value", "Without")
    for kind in KINDS:
        values, risks = np.transpose(in_parallel(both_ways, itertools.product([kind], SEEDS)))
        shares = (f"{x:.0%}" for x in (risks > 0.5).mean(axis=1))
        row(kind, *shares, *(f"{x:.2f}" for x in (values * (1 - risks)).mean(axis=1)))
