"""The online learners and the nuclear oracle."""

import pickle
from functools import partial

import nevergrad as ng
import numpy as np
from scipy.sparse.linalg import svds

import banditfw as bfw
from benchmarks.measure import duration, row, side_by_side, speed_row, speed_table, table

SIZES = (10, 100_000), (100, 50_000), (1000, 20_000)


def linear_costs(horizon, dim):
    return (0.5 + 0.5 * np.random.default_rng(0).choice([-1, 1], (horizon, dim))) / dim**0.5


def algorithm_1(losses, dim):
    learner = bfw.OnlineFrankWolfe(bfw.LpBall(dim), horizon=losses.horizon, lipschitz=1, seed=0)
    return bfw.simulate(learner, losses).losses.sum(), learner


def numpy_algorithm_1(costs):
    (horizon, dim), rng = costs.shape, np.random.default_rng(0)
    delta, eta = 1 / horizon, 1 / (dim * (horizon + 2) ** (2 / 3))
    x, gradient_sum, total = np.zeros(dim), np.zeros(dim), 0.0
    for cost in costs:
        u = rng.standard_normal(dim)
        u /= np.linalg.norm(u)
        up, down = cost @ (x + delta * u), cost @ (x - delta * u)
        total += (up + down) / 2
        gradient_sum += dim / (2 * delta) * (up - down) * u
        direction = x + eta / 2 * gradient_sum
        edge = (delta - 1) / np.linalg.norm(direction) * direction - x
        x = x + min(max(-(direction @ edge) / (edge @ edge), 0.0), 1.0) * edge
    return total


def simulation():
    for dim, horizon in SIZES:
        costs = linear_costs(horizon, dim)
        jobs = partial(algorithm_1, bfw.LinearLosses(costs), dim), partial(numpy_algorithm_1, costs)
        np.testing.assert_allclose(jobs[0]()[0], jobs[1](), rtol=0.05)
        ours, theirs = np.divide(side_by_side(*jobs, repeats=3), horizon)
        speed_row(f"a round of `simulate`, d = {dim}", "a NumPy loop", ours, theirs)


def ask_and_tell(points=6000):
    def ours():
        learner = bfw.AdaptiveFrankWolfe(bfw.LpBall(10), seed=0)
        for _ in range(points // 2):
            query = learner.ask()
            learner.tell(query, [point[0] for point in query.points])

    def theirs(name):
        optimiser = ng.optimizers.registry[name](10, budget=points)
        for _ in range(points):
            candidate = optimiser.ask()
            optimiser.tell(candidate, abs(candidate.value[0] - 0.5))

    for name in ("SPSA", "OnePlusOne"):
        times = np.divide(side_by_side(ours, partial(theirs, name)), points)
        speed_row("ask and tell, a point, d = 10", f"nevergrad's {name}", *times)


def real_directions(n, rank, rounds=40):
    """Record what Algorithm 1 asks its oracle while it sees half of a Gram matrix each round.

    With a rank the matrix is fixed. Without one it is drawn afresh, as in the paper's Figure 1.
    """
    ball, rng, asked = bfw.NuclearBall((n, n), radius=0.9 * n), np.random.default_rng(0), []
    learner = bfw.OnlineFrankWolfe(ball, horizon=1000, lipschitz=n**1.63, feedback=bfw.Gradient())
    fixed = rng.standard_normal((rank or 1, n))
    for _ in range(rounds):
        factor, query = fixed if rank else rng.standard_normal((int(0.9 * n), n)), learner.ask()
        learner.tell(query, (rng.random((n, n)) < 0.5) * (query.points[0] - factor.T @ factor))
        asked.append(learner._player.region.direction.reshape(n, n).copy())
    return ball, asked[4::5]


def svds_vertex(direction):
    left, _, right = svds(direction, k=1, tol=1e-6)
    return np.outer(-left, right)


def on_each(function, directions):
    for direction in directions:
        function(direction)


def nuclear_oracle(rank):
    for n in (20, 200, 1000):
        ball, directions = real_directions(n, rank)
        for direction in directions:
            value = np.vdot(ball.lmo(direction), direction)
            np.testing.assert_allclose(value, -0.9 * n * np.linalg.norm(direction, 2), rtol=1e-6)
        if n == 20:  # a small oracle is compiled only once it is much used
            on_each(ball.lmo, directions * 400)
        peers = [("`svds` and an outer product", svds_vertex)]
        for name, peer in peers + [("a full SVD", np.linalg.svd)] * (n == 1000):
            jobs = (partial(on_each, function, directions) for function in (ball.lmo, peer))
            times = np.divide(side_by_side(*jobs, repeats=max(2, 2000 // n)), len(directions))
            speed_row(
                f"`NuclearBall.lmo`, {'rank 2' if rank else 'full rank'}, n = {n}",
                name,
                *times,
            )


def scaling():
    table("Horizon", "A round", "The learner, pickled")
    for horizon in (10**5, 10**6):
        job = partial(algorithm_1, bfw.LinearLosses(linear_costs(horizon, 10)), 10)
        (seconds,) = side_by_side(job)
        row(f"{horizon:,}", duration(seconds / horizon), f"{len(pickle.dumps(job()[1]))} bytes")


def main():
    speed_table()
    simulation()
    ask_and_tell()
    nuclear_oracle(rank=2)
    nuclear_oracle(rank=None)
    scaling()
