"""The factored default learner on large matrices: its rounds, its time and its memory."""

import time

import numpy as np
import scipy.sparse

import banditfw as bfw
from benchmarks.matrix_peers import SGD, SGD_SETTINGS
from benchmarks.measure import duration, in_a_fresh_process, peak_megabytes, row, table

GOAL, MAX_ENTRIES = 1e-3, 2e8
JOBS = (1000, 20, 10**4), (10**4, 5, 10**5), (10**5, 5, 10**4), (10**5, 5, 10**6)


def ours(n, rank):
    ball = bfw.NuclearBall((n, n), radius=3 * n * rank**0.5, factored=True)
    learner = bfw.AdaptiveFrankWolfe(ball, feedback=bfw.Gradient(), seed=0)

    def learn(rows, columns, values):
        query = learner.ask()
        errors = query.points[0][rows, columns] - values
        learner.tell(query, scipy.sparse.coo_array((errors, (rows, columns)), shape=(n, n)))

    return learn, lambda *pair: learner.x[pair]


def sgd(n, rank, setting):
    model = SGD((n, n), rank, **setting)
    return model.learn, model.predict


def race(n, rank, n_seen, learn, predict, max_seconds=np.inf):
    """Return the seconds and the rounds until the error on fresh entries is under the goal."""
    rng = np.random.default_rng(100_000)
    left, right = rng.normal(size=(2, n, rank))
    truth, seconds = bfw.LowRank(left, np.full(rank, rank**-0.5), right), 0.0
    for rounds in range(int(MAX_ENTRIES / n_seen)):
        rows, columns = rng.integers(n, size=(2, n_seen))
        values, some = truth[rows, columns], slice(5000)
        if np.mean((predict(rows[some], columns[some]) - values[some]) ** 2) < GOAL:
            return seconds, rounds
        began = time.perf_counter()
        learn(rows, columns, values)
        if (seconds := seconds + time.perf_counter() - began) > max_seconds:
            break
    return np.inf, 0


def _ours(n, rank, n_seen):
    race(2000, 9, 10**5, *ours(2000, 9))  # compiles
    return *race(n, rank, n_seen, *ours(n, rank)), peak_megabytes()


def main():
    table("n", "Rank", "Entries a round", "Ours", "Its rounds", "Its memory", "SGD", "Its rounds")
    race(100, 1, 100, *sgd(100, 1, {}))
    for n, rank, n_seen in JOBS:
        seconds, rounds, memory = in_a_fresh_process(_ours, n, rank, n_seen)
        best = np.inf, 0
        for setting in SGD_SETTINGS:
            best = min(best, race(n, rank, n_seen, *sgd(n, rank, setting), best[0]))
        own = duration(seconds), rounds, f"{memory:.0f} MB"
        row(f"{n:,}", rank, f"{n_seen:,}", *own, duration(best[0]), best[1])
