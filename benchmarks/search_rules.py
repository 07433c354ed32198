"""Switch each rule of the search off in turn, on the generated jobs that it is meant for.

A rule is a field of a class in `search/tuning.py`. To test another, add a line below.
"""

import functools
import itertools
import math
import warnings

import numpy as np
import pandas as pd

from banditfw.search import tuning
from benchmarks import jobs, lab_jobs, lab_peers, peers, search_jobs
from benchmarks.ablation import changed
from benchmarks.measure import data_folder, in_parallel, row, table
from benchmarks.searches import played

N_JOBS, LAB_SEEDS = 60, range(3)
NONE = "GP", {}


def can_gain(job):
    return job.surface.active.size and job.current_is != "best"


def is_quick(job):
    return job.batch > 1 and job.feature in ("none", "near 0 but for one region")


def is_wandering(job):
    return job.trouble in ("wandering", "settling") and type(job) is search_jobs.Search


GROUPS = {
    "plain": (search_jobs.plain, lambda job: is_quick(job) and can_gain(job)),
    "needles": (
        search_jobs.wide,
        lambda job: isinstance(job, search_jobs.Needle) and can_gain(job),
    ),
    "collapses": (search_jobs.plain, lambda job: is_quick(job) and job.trouble == "collapses"),
    "days": (search_jobs.plain, lambda job: is_quick(job) and job.trouble == "days"),
    "drift": (search_jobs.plain, lambda job: is_quick(job) and job.trouble == "drift"),
    "wandering": (search_jobs.wide, lambda job: job.batch == 1 and is_wandering(job)),
    "past data": (search_jobs.wide, lambda job: job.feature == "past data" and job.batch > 1),
    "weeks": (search_jobs.wide, lambda job: job.feature == "dated history"),
    "carry-over": (search_jobs.wide, lambda job: job.feature == "carry-over"),
}
RULES = {
    "a sparse prior": ("GP", {"sparsity": (4, 0.01)}, ["plain", "lab"]),
    "the inflated standard deviation": ("BATCH", {"exploration": 1}, ["plain", "lab"]),
    "the prior on the optimum": ("BATCH", {"locality": 0}, ["needles", "lab"]),
    "running hits again": ("BATCH", {"surprise": math.inf}, ["needles", "lab"]),
    "filling the space": ("BATCH", {"max_unexplained": math.inf}, ["needles", "lab"]),
    "recommending a new setting": ("INFERENCE", {"negligible_noise": math.inf}, ["plain", "lab"]),
    "controls": ("BATCH", {"control_every": 10**6}, ["drift"]),
    "collapses": ("GP", {"collapse_rate": (1e-12, 1)}, ["collapses"]),
    "shifts between batches": ("GP", {"without": ("shift",)}, ["days"]),
    "the trend": ("GP", {"without": ("trend",)}, ["drift"]),
    "wandering": ("GP", {"without": ("wander",)}, ["wandering"]),
    "the level of past data": ("GP", {"without": ("era",)}, ["past data"]),
    "weekdays": ("GP", {"without": ("weekday",)}, ["weeks"]),
    "the yearly wave": ("GP", {"without": ("wave",)}, ["weeks"]),
    "choices by time of year": ("GP", {"without": ("yearly",)}, ["weeks"]),
    "choices on neighbouring dates": ("GP", {"without": ("running",)}, ["weeks"]),
    "special occasions": ("GP", {"without": ("occasions",)}, ["weeks"]),
    "carry-over": ("GP", {"carry_over": 0}, ["carry-over"]),
}


@functools.cache
def cases_of(group):
    if group == "lab":
        return list(itertools.product(lab_jobs.JOBS | lab_jobs.FURTHER, LAB_SEEDS))
    draw, is_wanted = GROUPS[group]
    seeds = (seed for seed in itertools.count() if is_wanted(draw(seed)))
    return [(draw, seed) for seed in itertools.islice(seeds, N_JOBS)]


@functools.cache
def lab_job(name):
    return (lab_jobs.JOBS | lab_jobs.FURTHER)[name]()


def figures(task):
    """Return the shortfall, and whether the gain's and `predict`'s intervals missed."""
    rule, (source, seed) = task
    with changed(tuning, *RULES.get(rule, NONE)[:2]), warnings.catch_warnings(action="ignore"):
        if isinstance(source, str):
            job = lab_job(source)
            return job.score(lab_peers.ours(job, seed)), math.nan, math.nan
        (found,) = played((source, seed))
    return found["shortfall"], found["covers"] == 0, 1 - found["predict covers"]


@functools.cache
def runs(rule, group):
    tasks = ((rule, case) for case in cases_of(group))
    return pd.DataFrame(in_parallel(figures, tasks), dtype=float)


def other_method(seed):
    """Return the log ratios of the other method's excess loss, on either side of the line."""
    rng = np.random.default_rng(seed)
    job = jobs.budget(seed, noise=10 ** rng.uniform(-2, -1), dim=int(rng.integers(4, 11)))
    logs = [
        np.log(
            peers.Meter(job, budget, seed, np.inf).run(functools.partial(peers.ours, method=x))[0]
        )
        for budget in (60 + 4 * job.dim, 3 * (60 + 4 * job.dim))
        for x in ("model", "local")
    ]
    return logs[1] - logs[0], logs[2] - logs[3]


def main():
    table("Rule switched off", "Jobs", "Shortfall", "Gains missed", "Predictions missed")
    has_data = data_folder()
    for rule, (*_, groups) in RULES.items():
        for group in (x for x in groups if has_data or x != "lab"):
            change = runs(rule, group) - runs(None, group)
            cells = zip(change.mean(), change.sem(), strict=True)
            row(rule, group, *(f"{x:+.3f} ± {e:.3f}" * (not math.isnan(x)) for x, e in cells))
    table("The other method", "Log of the excess loss")
    logs = pd.DataFrame(in_parallel(other_method, range(8)))
    names = "the local rules, at the line", "the model, at three times that budget"
    for name, mean, error in zip(names, logs.mean(), logs.sem(), strict=True):
        row(name, f"{mean:+.2f} ± {error:.2f}")
