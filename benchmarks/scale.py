"""Online completion of large matrices, beside projected gradient on thin factors."""

import math
import time

import numpy as np
import scipy.sparse

import banditfw as bfw
from benchmarks.measure import duration, in_a_fresh_process, peak_megabytes, row, table

GOAL, MAX_ROUNDS = 1e-3, 3000


class Ours:
    def __init__(self, n, radius, rank, factored=True):
        ball = bfw.NuclearBall((n, n), radius=radius, factored=factored)
        self.learner = bfw.AdaptiveFrankWolfe(ball, feedback=bfw.Gradient(), seed=0)

    def step(self, rows, columns, values):
        query = self.learner.ask()
        errors = query.points[0][rows, columns] - values
        self.learner.tell(query, sparse(errors, rows, columns, self.learner.domain.shape[0]))
        return errors


class FactoredProjection:
    """Steps of 0.5 R / sqrt(sum |g|^2), two passes of subspace iteration, and twice the rank."""

    def __init__(self, n, radius, rank):
        self.u, self.v = np.linalg.qr(np.random.default_rng(0).normal(size=(2, n, 2 * rank)))[0]
        self.s, self.radius, self.squares = np.zeros(2 * rank), radius, 0.0

    def step(self, rows, columns, values):
        left, v = self.u * self.s, self.v
        errors = np.einsum("ij,ij->i", left.take(rows, axis=0), v.take(columns, axis=0)) - values
        self.squares += errors @ errors
        move = sparse(-0.5 * self.radius / math.sqrt(self.squares) * errors, rows, columns, len(v))
        for _ in range(2):
            u = np.linalg.qr(left @ (self.v.T @ v) + move @ v)[0]
            v, core = np.linalg.qr(self.v @ (left.T @ u) + move.T @ u)
        p, s, q = np.linalg.svd(core.T)
        level = max(((s.cumsum() - self.radius) / np.arange(1, s.size + 1)).max(), 0)
        self.u, self.s, self.v = u @ p, (s - level).clip(0), v @ q.T
        return errors


def sparse(values, rows, columns, n):
    return scipy.sparse.coo_array((values, (rows, columns)), shape=(n, n))


def race(make, n, rank, n_seen, max_rounds=MAX_ROUNDS, **options):
    """Return the learner's seconds and rounds to the goal, and its last error on fresh entries."""
    rng = np.random.default_rng(1)
    left, right = rng.normal(size=(2, n, rank))
    truth = bfw.LowRank(left, np.ones(rank), right)
    radius = np.linalg.norm(np.linalg.qr(left).R @ np.linalg.qr(right).R.T, "nuc")
    learner, seconds, rounds, error = make(n, radius, rank, **options), 0.0, 0, 1.0
    while error > GOAL and rounds < max_rounds:
        rows, columns = rng.integers(n, size=(2, n_seen))
        values, began = truth[rows, columns], time.perf_counter()
        errors = learner.step(rows, columns, values)
        seconds, rounds = seconds + time.perf_counter() - began, rounds + 1
        error = (errors @ errors) / (values @ values)
    return seconds, rounds, error


def _huge(n, n_seen):
    seconds, rounds, error = race(Ours, n, 5, n_seen, 60)
    return duration(seconds / rounds), rounds, error, f"{peak_megabytes():.0f} MB"


def main():
    table("n", "Rank", "Ours", "Its rounds", "Projection on factors", "Its rounds", "Ratio")
    times = {}
    for n in (1000, 5000):
        for rank in (2, 5, 10, 20):
            ours, theirs = (
                min(race(make, n, rank, n * n // 100) for _ in range(3 if n == 1000 else 1))
                for make in (Ours, FactoredProjection)
            )
            times[n, rank] = ours[0]
            cells = duration(ours[0]), ours[1], duration(theirs[0]), theirs[1]
            row(n, rank, *cells, f"{theirs[0] / ours[0]:.1f}x")

    table("The dense default at n = 1000", "Time", "Rounds", "Error by then", "Over the factored")
    race(Ours, 1000, 2, 10_000, 2, factored=False)
    for rank in (2, 5, 20):
        seconds, rounds, error = race(Ours, 1000, rank, 10_000, 500, factored=False)
        row(f"rank {rank}", duration(seconds), rounds, error, f"{seconds / times[1000, rank]:.0f}x")

    table("n, at rank 5", "Entries a round", "A round", "Rounds", "Error by then", "Peak memory")
    for n, n_seen in ((10**4, 10**5), (10**4, 10**6), (10**5, 10**6)):
        row(f"{n:,}", f"{n_seen:,}", *in_a_fresh_process(_huge, n, n_seen))
