"""Switch each rule of the search and of the intervals off in turn, and show what it was worth.

A rule is a field of a class in a package's `tuning.py`. To test another, add a line below.
"""

import dataclasses
import itertools
import math
import warnings
from unittest import mock

import numpy as np

from banditfw.sampling import tuning as sampling
from banditfw.search import tuning as search
from benchmarks import lab_jobs, lab_peers, sample_jobs
from benchmarks.measure import in_parallel, row, table

SEEDS, REPEATS = range(100_000, 100_008), 200

SEARCH_RULES = {
    "none": ("BATCH", {}),
    "reruns of promising outliers": ("BATCH", {"reruns": False}),
    "space filling while the model is uninformative": ("BATCH", {"max_unexplained": math.inf}),
    "sampled hyperparameters": ("BATCH", {"n_sampled_models": 0}),
    "the inflated standard deviation": ("BATCH", {"exploration": 1.0}),
    "the baseline": ("GP", {"baseline": {}}),
}
INTERVAL_RULES = {
    "none": ("INTERVALS", {}),
    "the correction for skewness": ("INTERVALS", {"skew_correction": False}),
    "the allowance for heavy tails": ("INTERVALS", {"heavy_tails": False}),
    "Clopper and Pearson's interval": ("INTERVALS", {"clopper_pearson": False}),
    "the allowance for rare values": ("INTERVALS", {"rare_values": False}),
}


def changed(tuning, name, values):
    """Return a context in which a package reads other values from one of its tuning objects."""
    return mock.patch.object(tuning, name, dataclasses.replace(getattr(tuning, name), **values))


def search_score(case):
    rule, name, seed = case
    job = lab_jobs.FURTHER[name]()
    with changed(search, *SEARCH_RULES[rule]), warnings.catch_warnings(action="ignore"):
        return job.score(lab_peers.ours(job, seed))


def coverage_and_width(case):
    rule, name = case
    with changed(sampling, *INTERVAL_RULES[rule]), warnings.catch_warnings(action="ignore"):
        return sample_jobs.all_jobs(None)[name].run(REPEATS, SEEDS[0])[:2]


def main():
    table("Rule switched off", "Score", "Change, with its standard error")
    cases = itertools.product(SEARCH_RULES, lab_jobs.FURTHER, SEEDS)
    scores = np.reshape(in_parallel(search_score, cases), (len(SEARCH_RULES), -1))
    for rule, own in zip(SEARCH_RULES, scores, strict=True):
        change = own - scores[0]
        error = change.std(ddof=1) / math.sqrt(change.size)
        row(rule, own.mean(), f"{change.mean():+.3f} ± {error:.3f}")

    table("Rule switched off", "Mean coverage", "Lowest coverage", "Median width over today's")
    cases = itertools.product(INTERVAL_RULES, sample_jobs.all_jobs(None))
    found = np.reshape(in_parallel(coverage_and_width, cases), (len(INTERVAL_RULES), -1, 2))
    for rule, own in zip(INTERVAL_RULES, found, strict=True):
        covers, widths = own[:, 0], own[:, 1] / found[0, :, 1]
        row(rule, f"{covers.mean():.1%}", f"{covers.min():.1%}", np.nanmedian(widths))
