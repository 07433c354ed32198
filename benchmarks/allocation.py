"""The speed of the allocator and the sampler."""

from functools import partial

import numpy as np
import pandas as pd
from river import bandit
from scipy.stats import norm

import banditfw as bfw
from benchmarks.measure import duration, row, side_by_side, speed_row, speed_table, table


def ask_and_tell(n_arms, rounds=1000):
    losses, arms = np.random.default_rng(0).random(rounds + n_arms).tolist(), list(range(n_arms))
    allocator, policy = bfw.UCBFrankWolfe(bfw.objectives.Linear(n_arms)), bandit.UCB(delta=1)

    def ours():
        for loss in losses:
            allocator.tell(allocator.ask(), loss)

    def theirs():
        for loss in losses:
            policy.update(policy.pull(arms), -loss)

    times = np.divide(side_by_side(ours, theirs, repeats=3), len(losses))
    speed_row(f"ask and tell, {n_arms} arms", "river's UCB", *times)


def simulation(horizon=200_000):
    means = np.linspace(0, 1, 10)
    sources = [norm(mean) for mean in means]

    def ours():
        allocator = bfw.UCBFrankWolfe(bfw.objectives.Linear(10))
        bfw.simulate_allocation(allocator, sources, horizon=horizon, seed=0)

    def theirs():
        sums, counts = np.zeros(10), np.zeros(10)
        for t, noise in enumerate(np.random.default_rng(0).standard_normal(horizon)):
            arm = t if t < 10 else np.argmin(sums / counts - np.sqrt(2 * np.log(t) / counts))
            sums[arm] += means[arm] + noise
            counts[arm] += 1

    times = np.divide(side_by_side(ours, theirs, repeats=3), horizon)
    speed_row("a draw of `simulate_allocation`, 10 arms", "a NumPy loop", *times)


def wave(sampler):
    for draw in sampler.ask_many(2000):
        sampler.tell(draw, draw.unit % 7)


def frames():
    table("Frame of 1,000 strata", "Set-up", "To `pandas.factorize`", "A draw, told")
    for rows in (10**5, 10**7):
        numbers = np.random.default_rng(0).integers(1000, size=rows)
        text = pd.Series(np.array([f"stratum {k}" for k in range(1000)], object)[numbers])
        for kind, labels in (("integer", numbers), ("text", text)):
            set_up = partial(bfw.StratifiedSampler.from_labels, labels)
            ours, theirs = side_by_side(set_up, partial(pd.factorize, labels), repeats=3)
            (seconds,) = side_by_side(partial(wave, set_up()))
            name = f"{rows:,} rows, {kind} labels"
            row(name, duration(ours), f"{ours / theirs:.1f}x", duration(seconds / 2000))


def main():
    speed_table()
    ask_and_tell(10)
    ask_and_tell(1000)
    simulation()
    frames()
