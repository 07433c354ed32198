"""Switch each rule of the search off in turn, on the generated jobs that it is meant for.

To test another, add a line to `RULES`.
"""

import contextlib
import functools
import itertools
import math
import warnings
from unittest import mock

import numpy as np
import pandas as pd

from banditfw.search import tuning
from banditfw.search.gp import baseline
from benchmarks import jobs, lab_jobs, lab_peers, peers, search_jobs
from benchmarks.ablation import changed
from benchmarks.measure import data_folder, in_parallel, row, table
from benchmarks.searches import played

N_JOBS, LAB_SEEDS = 60, range(3)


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
    "wandering": (search_jobs.wide, lambda job: job.batch > 1 and is_wandering(job)),
    "past data": (search_jobs.wide, lambda job: job.feature == "past data" and job.batch > 1),
    "weeks": (search_jobs.wide, lambda job: job.feature == "dated history"),
    "carry-over": (search_jobs.wide, lambda job: job.feature == "carry-over"),
}


def tuned(name, **values):
    return lambda: changed(tuning, name, values)


def replaced(name, value):
    return lambda: mock.patch(f"banditfw.search.{name}", return_value=value)


def without_term(name):
    never = baseline.TERMS[name]._replace(applies=lambda times: False)
    return lambda: mock.patch.dict(baseline.TERMS, {name: never})


def without_average(name):
    return lambda: mock.patch.object(baseline, name, lambda days, *_: np.empty((days.size, 0)))


RULES = {
    "a sparse prior": (tuned("GP", sparsity=(4, 0.01)), ["plain"]),
    "the inflated standard deviation": (tuned("BATCH", exploration=1), ["plain", "lab"]),
    "the prior on the optimum": (tuned("BATCH", locality=0), ["needles", "lab"]),
    "running hits again": (replaced("acquisition.rules._hits", np.arange(0)), ["needles", "lab"]),
    "recommending a new setting": (tuned("INFERENCE", negligible_noise=math.inf), ["plain", "lab"]),
    "controls": (replaced("acquisition.rules._is_control_due", False), ["drift"]),
    "collapses": (replaced("gp.collapses._chance_of_collapses", 0), ["collapses"]),
    "shifts between batches": (without_term("shift"), ["days"]),
    "the trend": (without_term("trend"), ["drift"]),
    "wandering": (without_term("wander"), ["wandering"]),
    "the level of past data": (without_term("era"), ["past data"]),
    "weekdays": (without_term("weekday"), ["weeks"]),
    "the yearly wave": (without_term("wave"), ["weeks"]),
    "choices by time of year": (without_average("_yearly"), ["weeks"]),
    "choices on neighbouring dates": (without_average("_running"), ["weeks"]),
    "special occasions": (without_average("_occasions"), ["weeks"]),
    "carry-over": (tuned("GP", carry_over=0), ["carry-over"]),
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
    switch = RULES[rule][0] if rule else contextlib.nullcontext
    with switch(), warnings.catch_warnings(action="ignore"):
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
