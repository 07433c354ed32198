"""Readings that misbehave: what is claimed of them, and what they cost the search."""

import numpy as np

from benchmarks import lab_jobs, lab_peers
from benchmarks.measure import data_folder, row, table
from benchmarks.verdict_jobs import GAIN, NO_GAIN, judged


def main():
    claims()
    if data_folder():
        messy_searches()


def messy_searches(seeds=16):
    def score(job, seed, mess):
        return job.score(lab_peers.as_array(lab_peers.searched(job, seed, mess).recommend()))

    table("The laboratory jobs with", "Mean score")
    jobs = [make() for make in lab_jobs.JOBS.values()]
    messes = {"days that differ": lab_peers.days_differ, "outliers": lab_peers.outliers}
    for name, mess in messes.items():
        row(name, np.mean([score(job, seed, mess) for job in jobs for seed in range(seeds)]))


def claims(seeds=200):
    for title, jobs in (("Nothing is better", NO_GAIN), ("Something is better", GAIN)):
        table(title, "Says “better”", "The interval covers", "True gain")
        found = []
        for name, job in jobs.items():
            found.append(np.mean([judged(job, seed) for seed in range(seeds)], axis=0))
            row(name, *cells(*found[-1]))
        row("**mean**", *cells(*np.mean(found, axis=0)))


def cells(claimed, covered, gained):
    return f"{claimed:.1%}", f"{covered:.1%}", f"{gained:.2f}"
