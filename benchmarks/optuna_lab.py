"""The laboratory jobs through Optuna: our sampler beside TPE, and beside `Optimizer` itself."""

import numpy as np

from benchmarks import lab_jobs, lab_peers
from benchmarks.measure import data_folder, row, table

SEEDS = 16


def scores(job, seed):
    points = (
        lab_peers.ours(job, seed),
        *lab_peers.ours_in_optuna(job, seed),
        lab_peers.optuna_tpe(job, seed),
    )
    return [job.score(point) for point in points]


def main():
    if not data_folder():
        return
    table("Laboratory job", "`Optimizer`", "Sampler, `best_params`", "Sampler, `recommend`", "TPE")
    means = []
    for name, make in lab_jobs.JOBS.items():
        job = make()
        means.append(np.mean([scores(job, seed) for seed in range(SEEDS)], axis=0))
        row(name, *(f"{x:.3f}" for x in means[-1]))
    row("**mean**", *(f"{x:.3f}" for x in np.mean(means, axis=0)))
