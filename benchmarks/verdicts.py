"""How often a gain is claimed, and how often its interval holds the truth."""

import numpy as np

from benchmarks.measure import row, table
from benchmarks.verdict_jobs import GAIN, NO_GAIN, judged


def main(seeds=200):
    for title, jobs in (("Nothing is better", NO_GAIN), ("Something is better", GAIN)):
        table(title, "Says “better”", "The interval covers", "True gain")
        found = []
        for name, job in jobs.items():
            found.append(np.mean([judged(job, seed) for seed in range(seeds)], axis=0))
            row(name, *cells(*found[-1]))
        row("**mean**", *cells(*np.mean(found, axis=0)))


def cells(claimed, covered, gained):
    return f"{claimed:.1%}", f"{covered:.1%}", f"{gained:.2f}"
