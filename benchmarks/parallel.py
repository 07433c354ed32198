"""`compare` with one worker and with two."""

from functools import partial

import numpy as np

import banditfw as bfw
from benchmarks.measure import side_by_side, speed_row, speed_table


def main():
    losses = bfw.LinearLosses(np.random.default_rng(0).normal(0.1, 1, (100_000, 50)))
    ball, feedback = bfw.LpBall(50, p=1.5), bfw.ForwardDifference()
    learners = {"default": lambda seed: bfw.AdaptiveFrankWolfe(ball, feedback=feedback, seed=seed)}
    race = partial(bfw.compare, learners, losses, seeds=16)
    two, one = side_by_side(partial(race, workers=2), partial(race, workers=1), repeats=2)
    speed_table()
    speed_row("16 runs of 1e5 rounds, two workers", "one worker", two, one, 1.6)
