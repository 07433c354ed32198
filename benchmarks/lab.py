"""Costly experiments beside peers: 48 runs in batches of 6. BoTorch makes it take two hours."""

import sys
import time
import warnings

import numpy as np

from benchmarks import lab_jobs, lab_peers
from benchmarks.measure import data_folder, duration, row, table

FIRST_SEED = 100_000


def is_box(job):
    return not (job.total or job.choices)


ENTRANTS = {
    "Ours": (lab_peers.ours, lambda job: 24),
    "BoTorch": (lab_peers.botorch, lambda job: 12),
    "Ax": (lab_peers.ax, lambda job: 4 * is_box(job)),
    "TPE": (lab_peers.optuna_tpe, lambda job: 16),
    "Random": (lab_peers.random_search, lambda job: 200),
}


def runs(optimiser, job, seeds):
    """Return each seed's score and processor time."""
    figures = np.empty((seeds, 2))
    for seed in range(seeds):
        began = time.process_time()
        with warnings.catch_warnings(action="ignore"):
            found = optimiser(job, FIRST_SEED + seed)
        figures[seed] = job.score(found), time.process_time() - began
    return figures


def mean_score(by_job):
    """Return the mean over jobs, and its standard error."""
    if not all(map(len, by_job)):
        return ""
    mean = np.mean([figures[:, 0].mean() for figures in by_job])
    variance = sum(figures[:, 0].var(ddof=1) / len(figures) for figures in by_job)
    return f"{mean:.3f} ± {np.sqrt(variance) / len(by_job):.3f}"


def main():
    groups = {"Laboratory job": lab_jobs.JOBS} if data_folder() else {}
    groups["Further job"] = lab_jobs.FURTHER
    jobs = {name: make() for group in groups.values() for name, make in group.items()}
    found = {}
    for entrant, (optimiser, seeds) in ENTRANTS.items():
        for name, job in jobs.items():
            figures = found[entrant, name] = runs(optimiser, job, seeds(job))
            print(entrant, name, figures.round(3).T.tolist(), sep="\t", file=sys.stderr)
    for title, group in groups.items():
        table(title, *ENTRANTS, "Our time", "BoTorch's", "Ratio")
        for names in (*([name] for name in group), group):
            scores = (mean_score([found[entrant, name] for name in names]) for entrant in ENTRANTS)
            ours, theirs = (
                np.mean([np.median(found[entrant, name][:, 1]) for name in names])
                for entrant in ("Ours", "BoTorch")
            )
            label = "**mean**" if names is group else names[0]
            row(label, *scores, duration(ours), duration(theirs), f"{theirs / ours:.0f}x")
