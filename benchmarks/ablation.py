"""Switch each rule of the intervals off in turn, and show what it was worth.

A rule is a field of a class in a package's `tuning.py`. To test another, add a line below.
"""

import dataclasses
import itertools
import warnings
from unittest import mock

import numpy as np

from banditfw.sampling import tuning as sampling
from benchmarks import sample_jobs
from benchmarks.measure import in_parallel, row, table

SEEDS, REPEATS = range(100_000, 100_008), 200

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


def coverage_and_width(case):
    rule, name = case
    with changed(sampling, *INTERVAL_RULES[rule]), warnings.catch_warnings(action="ignore"):
        return sample_jobs.all_jobs(None)[name].run(REPEATS, SEEDS[0])[:2]


def main():
    table("Rule switched off", "Mean coverage", "Lowest coverage", "Median width over today's")
    cases = itertools.product(INTERVAL_RULES, sample_jobs.all_jobs(None))
    found = np.reshape(in_parallel(coverage_and_width, cases), (len(INTERVAL_RULES), -1, 2))
    for rule, own in zip(INTERVAL_RULES, found, strict=True):
        covers, widths = own[:, 0], own[:, 1] / found[0, :, 1]
        row(rule, f"{covers.mean():.1%}", f"{covers.min():.1%}", np.nanmedian(widths))
