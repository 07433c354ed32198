"""Experiments whose readings misbehave, to test what is claimed of them. Every job maximises.

Unless it says otherwise, a job has four variables from 0 to 1, a current setting in the middle, and
36 runs in batches of 6. A batch is a day.
"""

import datetime
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import banditfw as bfw

NAMES = ["a", "b", "c", "d"]
MONDAY = datetime.date(2024, 1, 1)


def flat(x):
    return np.zeros(len(x))


def bowl(top, depth):
    return lambda x: -depth * ((x - top) ** 2).sum(axis=1)


def normal(rng, n, day):
    return rng.normal(0, 1, n)


def daily(rng, n, day):
    return rng.normal(rng.normal(0, 2), 1, n)


def rising(slope):
    return lambda rng, n, day: rng.normal(slope * day, 1, n)


def settling(rng, n, day):
    return rng.normal(-6 * np.exp(-day / 1.5), 1, n)


def outliers(rng, n, day):
    """One reading in twelve is off by about fifteen standard deviations, either way."""
    return rng.normal(0, np.where(rng.random(n) < 1 / 12, 15, 1))


def heavy_tailed(rng, n, day):
    return rng.standard_t(2.5, n)


def rows_of(points):
    return np.array([[x[name] for name in NAMES] for x in points])


class Experiment(NamedTuple):
    truth: Callable  # of rows of settings
    errors: Callable  # of n readings on a day, from 0
    batch: int = 6
    is_blend: bool = False

    def run(self, seed):
        """Return the optimiser once its budget is spent, and the current setting."""
        current = dict.fromkeys(NAMES, 0.25 if self.is_blend else 0.5)
        total = ["a + b + c + d == 1"] * self.is_blend
        space = bfw.Space(dict.fromkeys(NAMES, bfw.Range(0, 1)), constraints=total)
        optimizer = bfw.Optimizer(space, budget=36, x0=current, maximize=True, seed=seed)
        rng, day = np.random.default_rng([seed, 1]), 0
        while trials := optimizer.ask_many(self.batch):
            values = self.truth(rows_of(t.x for t in trials)) + self.errors(rng, len(trials), day)
            for trial, value in zip(trials, values, strict=True):
                optimizer.tell(trial, value)
            day += 1
        return optimizer, current


def wave(week):
    return np.sin(2 * np.pi * week / 52.18)


def high_season(week):
    return np.where(week % 52 >= 38, 1.0, -0.4)


def promotions(week):
    return np.where(np.isin(week % 52, [5, 14, 27, 36, 47, 48]), 1.5, -0.2)


class Weeks(NamedTuple):
    """Two years of a budget of 1, in which more of `a` was bought for the high season."""

    truth: Callable
    season: Callable

    def run(self, seed):
        rng, weeks = np.random.default_rng([seed, 1]), np.arange(104)
        season = self.season(weeks)
        shares = np.exp(np.outer(season, [0.7, 0, 0, 0]) + rng.normal(0, 0.3, (104, 4)))
        shares /= shares.sum(axis=1, keepdims=True)
        values = 100 + self.truth(shares) + 8 * season + weeks / 30 + rng.normal(0, 1, 104)
        space = bfw.Space(dict.fromkeys(NAMES, bfw.Range(0, 1)), constraints=["a+b+c+d == 1"])
        current = dict.fromkeys(NAMES, 0.25)
        optimizer = bfw.Optimizer(space, x0=current, maximize=True, seed=seed)
        dates = [MONDAY + datetime.timedelta(weeks=int(week)) for week in weeks]
        optimizer.add(shares.tolist(), values, batch=dates)
        return optimizer, current


ELSEWHERE = bowl([0.85, 0.2, 0.75, 0.5], 20)  # its top is 5.5 above the current setting
OTHER_BLEND = bowl([0.55, 0.05, 0.3, 0.1], 35)  # and this one's is 5.4 above it

# Nothing beats the current setting in these, so every claim of a gain is false.
NO_GAIN = {
    "flat": Experiment(flat, normal),
    "flat, days differ": Experiment(flat, daily),
    "flat, a rising baseline": Experiment(flat, rising(1)),
    "flat, outliers": Experiment(flat, outliers),
    "already best": Experiment(bowl([0.5] * 4, 7), normal),
    "flat blend, days differ": Experiment(flat, daily, is_blend=True),
    "flat, days of 2 differ": Experiment(flat, daily, batch=2),
    "flat, rising, one at a time": Experiment(flat, rising(1 / 6), batch=1),
    "flat, a baseline that settles": Experiment(flat, settling),
    "flat, heavy tails": Experiment(flat, heavy_tailed),
    "flat, seasonal weeks": Weeks(flat, wave),
    "flat, weeks with a high season": Weeks(flat, high_season),
    "flat, weeks with promotions": Weeks(flat, promotions),
}
GAIN = {
    "a gain": Experiment(ELSEWHERE, normal),
    "a gain, days differ": Experiment(ELSEWHERE, daily),
    "a gain, outliers": Experiment(ELSEWHERE, outliers),
    "a gain in a blend, days differ": Experiment(OTHER_BLEND, daily, is_blend=True),
    "a gain, days of 2 differ": Experiment(ELSEWHERE, daily, batch=2),
    "a gain, a baseline that settles": Experiment(ELSEWHERE, settling),
    "a gain, seasonal weeks": Weeks(lambda x: 20 * x[:, 1], wave),
}


def judged(job, seed):
    """Return whether a gain is claimed, whether its interval holds the true one, and that."""
    optimizer, current = job.run(seed)
    gain = optimizer.gain()
    true = np.subtract(*job.truth(rows_of([optimizer.recommend(), current])))
    return gain.verdict == "better", gain.low <= true <= gain.high, true
