"""How often the intervals cover, and their width and error beside those of the latest release."""

import os
import warnings
from functools import cache
from pathlib import Path

import numpy as np
from scipy import stats

from benchmarks import sample_jobs
from benchmarks.measure import (
    data_folder,
    in_parallel,
    of_the_release,
    print_for_the_release,
    row,
    table,
)

REPEATS = 1000


@cache
def jobs():
    folder = os.environ.get("BANDITFW_DATA")
    return sample_jobs.all_jobs(folder and Path(folder))


def run(name):
    with warnings.catch_warnings(action="ignore"):
        return jobs()[name].run(REPEATS)


def run_all(names):
    return dict(zip(names, in_parallel(run, names), strict=True))


def beside_its_labels(name):
    """Return a sub-group's mean width over that of SciPy's Clopper-Pearson on the same labels."""
    job, rng, widths = jobs()[name], np.random.default_rng(0), []
    with warnings.catch_warnings(action="ignore"):
        for _ in range(REPEATS // 2):
            sampler = [*job.waves_of(rng)][-1]
            rows = sampler.to_frame()
            labels = rows[job.outcomes[0]][job.question["where"][rows.index]]
            exact = stats.binomtest(int(labels.sum()), labels.size).proportion_ci()
            widths.append([np.ptp(job.answer(sampler)[1:]), np.ptp(exact)])
    return np.divide(*np.mean(widths, axis=0))


def main():
    data_folder()
    ours, theirs = run_all(list(jobs())), of_the_release("coverage")
    for kind in sample_jobs.KINDS:
        is_new = kind == sample_jobs.NEW
        table(
            kind,
            "Covers",
            *["The release", "Width over its", "Squared error over its"] * (not is_new),
        )
        for name in (name for name, job in jobs().items() if job.kind == kind):
            cells = [] if is_new else [f"{theirs[name][0]:.1%}"]
            cells += [] if is_new else np.divide(ours[name], theirs[name])[1:].round(2).tolist()
            row(name, f"{ours[name][0]:.1%}", *cells)
    table("Sub-group", "Width over Clopper and Pearson's")
    topics = [name for name in jobs() if "topic" in name or "maths" in name]
    for name, ratio in zip(topics, in_parallel(beside_its_labels, topics), strict=True):
        row(name, f"{ratio:.2f}")


if __name__ == "__main__":
    known = [name for name, job in jobs().items() if job.kind != sample_jobs.NEW]
    print_for_the_release(run_all(known))
