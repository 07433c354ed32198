"""`compare` with one worker and with two."""

import time

import numpy as np

import banditfw as bfw
from benchmarks.measure import duration, row, speed_row, speed_table, table

SEEDS = 16


def main():
    losses = bfw.LinearLosses(np.random.default_rng(0).normal(0.1, 1, (100_000, 50)))
    ball, feedback = bfw.LpBall(50, p=1.5), bfw.ForwardDifference()
    learners = {"default": lambda seed: bfw.AdaptiveFrankWolfe(ball, feedback=feedback, seed=seed)}

    def timed(workers):
        """Return the time in all, and the part that each worker spent on playing."""
        began = time.perf_counter()
        race = bfw.compare(learners, losses, seeds=SEEDS, workers=workers)
        return time.perf_counter() - began, sum(race.attrs["seconds"]["default"]) / workers

    two, one = map(min, zip(*[(timed(2), timed(1)) for _ in range(5)], strict=True))
    speed_table()
    speed_row(f"{SEEDS} runs of 1e5 rounds, two workers", "one worker", two[0], one[0])
    # Cores that slow each other down lower the ratio, but not the share.
    table("Workers", "One run", "Share of the time spent in runs")
    for workers, (whole, playing) in ((1, one), (2, two)):
        row(workers, duration(playing * workers / SEEDS), f"{playing / whole:.0%}")
