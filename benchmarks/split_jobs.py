"""Split tests drawn at random, each with a known truth. Arm 0 is the control, and more is better.

A visitor's outcome is a conversion or a revenue. With a window, a day's outcomes are all in only
that many days later.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

DAYS = 28


@dataclass
class Job:
    lifts: np.ndarray  # each arm's mean over the control's, less 1
    rates: np.ndarray  # the control's chance to convert, by day
    visitors: np.ndarray  # by day
    drift: str
    spread: float  # the log standard deviation of an order; 0 for plain conversions
    window: int

    def means(self, day):
        return np.minimum(self.rates[day] * (1 + self.lifts), 1)

    def observe(self, day, shares, rng):
        """Return the day's table by arm, as a log of its visitors would add up."""
        n = rng.multinomial(self.visitors[day], shares)
        arms = np.repeat(np.arange(n.size), rng.binomial(n, self.means(day)))
        orders = rng.lognormal(-(self.spread**2) / 2, self.spread, arms.size)
        mean = np.bincount(arms, orders, n.size) / np.maximum(n, 1)
        squares = np.maximum(np.bincount(arms, orders**2, n.size) - n * mean**2, 0)
        sd = np.sqrt(squares / np.maximum(n - 1, 1))
        return pd.DataFrame({"visitors": n, "mean": mean, "sd": sd})


def draw(seed, days=DAYS, traffic=1.0):
    """More `days` spread the same lead over a longer test. `traffic` scales the visitors."""
    rng, day = np.random.default_rng([seed, 5]), np.arange(days)
    k, base = int(rng.choice([2, 2, 3, 4, 6, 10])), np.exp(rng.uniform(np.log(0.02), np.log(0.25)))
    drift = str(rng.choice(["none", "weekends", "growth", "a sale", "wanders"]))
    level = {
        "none": np.ones(days),
        "weekends": 1 + 0.4 * ((day + rng.integers(7)) % 7 < 2),
        "growth": np.exp(rng.choice([-0.02, 0.02]) * day * DAYS / days),
        "a sale": 1 + (abs(day - rng.integers(days)) <= 1),
        "wanders": np.exp(np.cumsum(rng.normal(0, 0.08, days)).clip(-0.7, 0.7)),
    }[drift]
    spread = float(rng.choice([0, 0, 1.0, 1.5]))
    visitors = rng.poisson(traffic * np.exp(rng.uniform(np.log(1000), np.log(10_000))), days)
    # The best arm leads by 3 to 8 standard errors of an even split over the whole test.
    error = np.sqrt(2 * k * (np.exp(spread**2) - base) / (base * visitors.sum()))
    lead, lifts = min(rng.uniform(3, 8) * error, 0.6), np.zeros(k)
    if rng.random() < 0.6:
        lifts[1:] = -lead * rng.uniform(0, 1, k - 1)
        lifts[rng.integers(1, k)] = lead
    window = int(rng.choice([0, 0, 1, 3]))
    if lifts.any() and rng.random() < 0.3:  # every variant is worse
        lifts[1:] = -lead * rng.uniform(1, 1.5, k - 1)
    return Job(lifts, base * level, visitors, drift, spread, window)
