"""Several goals beside peers, a target beside its distance, a batch's time, and what is claimed.

Each search has 48 runs in batches of 6. With BoTorch it takes over an hour.
"""

import sys
import time
import warnings

import numpy as np
import pandas as pd

import banditfw as bfw
from benchmarks import goal_jobs, goal_peers
from benchmarks.lab import mean_score
from benchmarks.lab_peers import BATCH, BUDGET
from benchmarks.measure import data_folder, duration, row, side_by_side, table

SEEDS, OUR_SEEDS = 64, 8
PEERS = {
    "Random": (goal_peers.random_search, 200),
    "TPE": (goal_peers.optuna_tpe, SEEDS),
    "BoTorch": (goal_peers.botorch, 4),
}


def timed(optimiser, job, seed):
    began = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        return optimiser(job, seed), time.process_time() - began


def of_peer(optimiser, seeds, job):
    """Return each seed's score and processor time."""
    runs = (timed(optimiser, job, seed) for seed in range(seeds))
    return np.array([(job.score(points), seconds) for points, seconds in runs])


def of_ours(job, seeds=OUR_SEEDS):
    """Return the same for the runs that were made, and for `front()`."""
    runs, names = [timed(goal_peers.searched, job, s) for s in range(seeds)], list(job.variables)
    return [
        np.array([(job.score(points(optimizer)[names]), seconds) for optimizer, seconds in runs])
        for points in (bfw.Optimizer.history, bfw.Optimizer.front)
    ]


def fronts(title, jobs, peers):
    found = {}
    for name, make in jobs.items():
        job = make()
        found[name] = {peer: of_peer(*entry, job) for peer, entry in peers.items()}
        found[name]["Ours"], found[name]["`front()`"] = of_ours(job)
        print(name, {k: x[:, 0].mean().round(3) for k, x in found[name].items()}, file=sys.stderr)
    entrants = [*peers, "Ours", "`front()`"]
    clocked = [entrant for entrant in ("Ours", "BoTorch") if entrant in entrants]
    table(title, *entrants, *(f"{entrant}: time" for entrant in clocked))
    for names in (*([name] for name in jobs), jobs):
        scores = (mean_score([found[name][entrant] for name in names]) for entrant in entrants)
        times = (np.mean([found[name][x][:, 1].mean() for name in names]) for x in clocked)
        row("**mean**" if names is jobs else names[0], *scores, *map(duration, times))


def miss(job, seed, *, as_target):
    """Return how far the recommendation's true first outcome is from a target, in its spreads."""
    rng = np.random.default_rng([seed, 2])
    target = np.quantile(job.outcomes(job.sample(500, rng))[:, 0], rng.uniform(0.1, 0.9))
    goals = [f"value near {target}"] if as_target else []
    optimizer = bfw.Optimizer(goal_peers.space_of(job), goals=goals, budget=BUDGET, seed=seed)
    while trials := optimizer.ask_many(BATCH):
        readings = job.observe(pd.DataFrame([dict(trial.x) for trial in trials]), rng)[:, 0]
        for trial, reading in zip(trials, readings, strict=True):
            optimizer.tell(trial, reading if as_target else abs(reading - target))
    found = job.outcomes(pd.DataFrame([dict(optimizer.recommend())]))[0, 0]
    return abs(found - target) / job.spread[0]


def targets(jobs, seeds=OUR_SEEDS):
    table("Job", "A target", "Its distance as the value", "Ratio")
    found = {}
    for name, make in jobs.items():
        if (job := make()).noise:
            misses = [[miss(job, s, as_target=x) for x in (True, False)] for s in range(seeds)]
            found[name] = np.mean(misses, axis=0)
    for name, (near, plain) in (found | {"**mean**": np.mean([*found.values()], axis=0)}).items():
        row(name, f"{near:.3f}", f"{plain:.3f}", f"{plain / near:.1f}x")


def batch_times():
    table("`ask_many(6)`, 200 rows of 10 variables", "1 goal", "3 goals", "Ratio")
    for name, job in {"box": goal_jobs.sphere(10, 3), "blend": goal_jobs.blend(10, 3, 0)}.items():
        rng, space = np.random.default_rng(0), goal_peers.space_of(job)
        points = job.sample(200, rng)
        readings = pd.DataFrame(job.observe(points, rng), columns=["a", "b", "c"])

        def ask(names, points=points, readings=readings, space=space):
            optimizer = bfw.Optimizer(space, goals=[f"minimize {x}" for x in names], seed=0)
            optimizer.add(points, readings[list(names)].set_axis(points.index))
            optimizer.ask_many(BATCH)

        *singles, three = side_by_side(*(lambda x=x: ask(x) for x in ("a", "b", "c", "abc")))
        row(name, duration(np.mean(singles)), duration(three), f"{three / np.mean(singles):.1f}")


def main():
    if not data_folder():
        return
    fronts("Job", goal_jobs.JOBS, PEERS)
    fronts("Further job", goal_jobs.FURTHER, {x: PEERS[x] for x in ("Random", "TPE")})
    targets(goal_jobs.JOBS)
    batch_times()
