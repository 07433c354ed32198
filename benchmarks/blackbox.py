"""`minimize` beside other optimisers. It takes an hour; `accuracy` runs ours alone."""

import itertools
import os
from functools import cache, partial

import numpy as np

from benchmarks import jobs, peers
from benchmarks.measure import duration, row, table

PEER_SECONDS = float(os.environ.get("PEER_SECONDS", 30))

JOBS = {
    "budget": jobs.budget,
    "logistic": jobs.logistic,
    "low rank": jobs.low_rank,
    "budget, noise 0.01": partial(jobs.budget, noise=0.01),
    "the same, tight caps": partial(jobs.budget, noise=0.01, headroom=1.7),
    "budget, noise 0.1": partial(jobs.budget, noise=0.1),
    "6 channels, noise 0.05": partial(jobs.budget, noise=0.05, dim=6),
    "logistic, noise 0.01": partial(jobs.logistic, noise=0.01),
    "drifting budget": jobs.drifting_budget,
    "drifting, tight caps": partial(jobs.drifting_budget, headroom=1.7),
}


@cache
def job(name, seed):
    return JOBS[name](seed)


def runs(optimiser, name, per_dim, seeds, seconds=np.inf):
    """Return a row of figures for each seed."""
    instances = [(job(name, seed), seed) for seed in range(seeds)]
    meters = (peers.Meter(one, per_dim * one.dim, seed, seconds) for one, seed in instances)
    return np.array([meter.run(optimiser) for meter in meters])


def tuned(peer, name, per_dim, **grid):
    """Tune on the first of the seeds that are scored, which flatters the peer."""
    settings = (dict(zip(grid, x, strict=True)) for x in itertools.product(*grid.values()))
    variants = [partial(peer, **setting) for setting in settings]
    return min(
        variants, key=lambda variant: runs(variant, name, per_dim, 1, PEER_SECONDS / 4)[0, 0]
    )


def entrants(name, per_dim):
    is_exact = job(name, 0).noise == 0 and "drift" not in name
    return (
        peers.cobyqa,
        peers.slsqp if is_exact else tuned(peers.slsqp, name, per_dim, step=(0.03, 0.3, 1, 3)),
        tuned(peers.pycma, name, per_dim, popsize_factor=(1, 2, 4)),
        peers.optuna_tpe,
        tuned(peers.spsa, name, per_dim, gain=(0.1, 0.3, 1, 3), width=(0.03, 0.2, 0.6)),
    )


def cell(figures):
    return f"{np.median(figures[:, 0]):.2g}" + "*" * bool(figures[:, 3].any())


def cost(figures):
    return f"{figures[:, 1].mean():.0%}, {duration(np.median(figures[:, 2]))}"


def main(budgets=(20, 200)):
    """A run that was cut off would be cut off at the same point under a larger budget."""
    names, cut_off = ("Ours", "COBYQA", "SLSQP", "pycma", "Optuna", "SPSA"), {}
    for per_dim in budgets:
        table(f"Score at {per_dim}d", *names)
        costs = {}
        for name in JOBS:
            results = costs[name] = [runs(peers.ours, name, per_dim, 10)]
            for peer in entrants(name, per_dim):
                figures = cut_off.get((name, peer))
                results.append(
                    runs(peer, name, per_dim, 3, PEER_SECONDS) if figures is None else figures
                )
                if results[-1][:, 3].all() and "drift" not in name:
                    cut_off[name, peer] = results[-1]
            row(name, *map(cell, results))
        print(f"\n\\* cut off after {PEER_SECONDS:g} s")
        table("Infeasible points, and own time a point", *names)
        for name, results in costs.items():
            row(name, *map(cost, results))
