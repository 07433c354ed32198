"""Where the model gives way to the noisy local rule: both, on either side of the line."""

from functools import partial

from benchmarks import jobs, peers
from benchmarks.blackbox import JOBS, cell, runs
from benchmarks.measure import row, table

JOBS["20 channels, noise 0.01"] = partial(jobs.budget, noise=0.01, dim=20)
JOBS["20 channels, noise 0.1"] = partial(jobs.budget, noise=0.1, dim=20)
JOBS["lasso in 15, noise 0.01"] = partial(jobs.lasso, noise=0.01)
JOBS["4 x 4 low rank, noise 0.01"] = partial(jobs.low_rank, noise=0.01, n=4)

EVALUATIONS_PER_COORDINATE = {
    "6 channels, noise 0.05": (8, 14, 20),
    "20 channels, noise 0.01": (3, 8),
    "20 channels, noise 0.1": (3, 7),
    "budget, noise 0.1": (3,),
    "4 x 4 low rank, noise 0.01": (3, 20),
    "lasso in 15, noise 0.01": (20,),
    "logistic, noise 0.01": (5, 20),
}


def main(seeds=10):
    table("Job", "Budget", "Model", "Local")
    for name, budgets in EVALUATIONS_PER_COORDINATE.items():
        for per_dim in budgets:
            ways = (partial(peers.ours, method=method) for method in ("model", "local"))
            row(name, f"{per_dim}d", *(cell(runs(way, name, per_dim, seeds)) for way in ways))
    table("Logistic, noise 0.01, at 20d", "Score")
    for label, way in (("auto", peers.ours_auto), ("pycma", peers.pycma)):
        row(label, cell(runs(way, "logistic, noise 0.01", 20, seeds)))
