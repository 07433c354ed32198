"""The model's own time and memory."""

import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

import banditfw as bfw
from benchmarks.measure import duration, peak_megabytes, row, table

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


def main():
    table("`ask_many(6)` on 10 variables with", "200 rows", "5,000 rows", "Peak memory")
    for space in SPACES:
        with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
            (few, _), (many, peak) = fresh.map(batch_cost, [space] * 2, [200, 4990])
        row(space, duration(few), duration(many), f"{peak:.0f} MB")
