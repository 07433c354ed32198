"""The model's own time and memory, and how often its intervals hold the truth."""

import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

import banditfw as bfw
from banditfw.search.model.prediction import Prediction, gains
from benchmarks import lab_jobs, lab_peers
from benchmarks.measure import data_folder, duration, peak_megabytes, row, table

NAMES = [f"x{j}" for j in range(10)]
TOTAL = f"{' + '.join(NAMES)} == 1"
SPACES = {
    "a box": (None, []),
    "a total": (None, [TOTAL]),
    "a total and two more constraints": (None, [TOTAL, "x0 + 2*x1 <= 0.5", "x2 >= x3"]),
    "steps, a total and at most 4 nonzero": (0.01, [TOTAL, f"nonzero({', '.join(NAMES)}) <= 4"]),
}


def batch_cost(space, n_rows):
    """Return the seconds of a first `ask_many(6)`, and this process's peak megabytes."""
    step, constraints = SPACES[space]
    rng, variables = np.random.default_rng(0), dict.fromkeys(NAMES, bfw.Range(0, 1, step=step))
    for n in (20, n_rows):  # the first round loads the kernels
        x = rng.dirichlet(np.ones(10), n) if constraints else rng.random((n, 10))
        optimizer = bfw.Optimizer(bfw.Space(variables, constraints=constraints), seed=0)
        optimizer.add(x, np.sin(5 * x).sum(axis=1) + x[:, 0] * x[:, 1] + 0.1 * rng.normal(size=n))
        began = time.perf_counter()
        optimizer.ask_many(6)
    return time.perf_counter() - began, peak_megabytes()


def coverage(job, seed):
    """Return the shares covered: at random points, the next trials, the best, and of its gain.

    Last comes the width at the best, in the units of the score.
    """
    optimizer = lab_peers.searched(job, seed)
    space, best = lab_peers.space_of(job), lab_peers.as_array(optimizer.recommend())
    further = bfw.Optimizer(space, seed=seed)
    further.add(optimizer.history(), optimizer.history().value)
    trials = np.array([lab_peers.as_array(trial.x) for trial in further.ask_many(6)])
    anywhere, shares = job.sample(200, np.random.default_rng([seed, 2])), []
    for points in (anywhere, trials, best[None]):
        found, truth = optimizer.predict(points), job.loss(points)
        shares.append(np.mean((found.low <= truth) & (truth <= found.high)))
    posterior = optimizer._campaign.posterior()
    drawn = gains(posterior, posterior.outcomes.goals[0], anywhere[0], best)
    _, low, high = Prediction.of_draws(drawn, 0.95)
    shares.append(low <= np.subtract(*job.loss(np.array([anywhere[0], best]))) <= high)
    return [*shares, (found.high - found.low)[0] / (job.typical - job.best)]


def cells(figures):
    return *(f"{share:.1%}" for share in figures[:-1]), f"{figures[-1]:.3f}"


def main(seeds=32):
    table("`ask_many(6)` on 10 variables with", "200 rows", "2,000 rows", "Peak memory")
    for space in SPACES:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            (few, _), (many, peak) = fresh.map(batch_cost, [space] * 2, [200, 2000])
        row(space, duration(few), duration(many), f"{peak:.0f} MB")
    if data_folder():
        places = "Random settings", "The next batch", "The best", "Its gain"
        table("95% intervals cover", *places, "Width at the best")
        shares = {}
        for name, make in lab_jobs.JOBS.items():
            job = make()
            shares[name] = np.mean([coverage(job, seed) for seed in range(seeds)], axis=0)
            row(name, *cells(shares[name]))
        row("**mean**", *cells(np.mean(list(shares.values()), axis=0)))
