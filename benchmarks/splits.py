"""`SplitTest` on generated tests, looking every day, beside other rules for the shares."""

import dataclasses
import warnings
from functools import partial
from unittest import mock

import numpy as np
import pandas as pd

import banditfw as bfw
from banditfw.bandits import tuning
from benchmarks.measure import in_parallel
from benchmarks.split_jobs import draw

SEEDS = range(100_000, 104_000)


def ours(job):
    return bfw.SplitTest(range(job.lifts.size), visitors=job.visitors.sum(), seed=0)


def unplanned(job):
    return bfw.SplitTest(range(job.lifts.size), seed=0)


def even(job):
    k = job.lifts.size
    return bfw.SplitTest(range(k), visitors=job.visitors.sum(), lower=1 / k, seed=0)


class FrankWolfeShares(bfw.SplitTest):
    """The same test, with shares from upper-confidence Frank-Wolfe steps.

    Its loss is the value lost, plus the variance of the comparisons with the leader, each weighted
    by how open it is. The gaps in its gradient are lowered by `optimism` margins.
    """

    price, optimism, decay = 1.0, 0.0, 1.0

    def _next_shares(self):
        standing, (lower, upper) = self._standing, self._arms.bounds()
        left = standing.could_be_best
        if not self._told or left.sum() == 1:
            return super()._next_shares()
        leader = np.where(left, (standing._leads[0] * left).max(axis=1), np.inf).argmin()
        growth = np.sqrt(1 + len(self.pending) / len(self._told))
        behind = np.clip(-standing.against(leader).lead * growth, 0, 1)
        is_rival = left & (np.arange(left.size) != leader)
        worth = is_rival * np.exp(-2 * self.decay * behind)
        worth[leader] = worth.sum()
        cost = self.price * np.maximum(behind - self.optimism, 0)
        counts, oracle = left * 1.0, bfw.Simplex(left.size, lower=lower, upper=upper * left)
        for _ in range(200):
            p = np.maximum(counts / counts.sum(), 1e-9)
            counts += oracle.lmo(cost - worth / p**2 / np.sqrt(worth).sum() ** 2)
        return counts / counts.sum()


def frank_wolfe(job):
    return FrankWolfeShares(range(job.lifts.size), visitors=job.visitors.sum(), seed=0)


class Thompson:
    """Thompson sampling on pooled means, which names an arm that is best with a chance of 99%."""

    mismatch = None

    def __init__(self, job):
        self.sums, self.rng = np.zeros((3, job.lifts.size)), np.random.default_rng(0)
        self.chances, self.winner = np.full(job.lifts.size, 1 / job.lifts.size), None

    def ask(self):
        return mock.Mock(shares=self.chances)

    def tell(self, wave, day):
        n, mean, sd = day.to_numpy().T
        self.sums += n, n * mean, np.maximum(n - 1, 0) * sd**2 + n * mean**2
        n, (mean, second) = self.sums[0], self.sums[1:] / np.maximum(self.sums[0], 1)
        error = np.sqrt(np.maximum(second - mean**2, 1e-6) / np.maximum(n, 1))
        best = self.rng.normal(mean, error, (2000, n.size)).argmax(axis=1)
        self.chances = np.bincount(best, minlength=n.size) / best.size
        self.winner = self.chances.argmax() if self.chances.max() >= 0.99 else None


def run(make, seed, **size):
    """Play one test. A day is the first on which a winner was named, or the one after the last."""
    job, rng = draw(seed, **size), np.random.default_rng([seed, 6])
    test, waiting, n_days = make(job), [], job.visitors.size
    found = {"day": n_days + 1, "winner": None, "covered": True, "alarm": False, "withdrawn": False}
    lost = even_lost = 0.0
    for day in range(n_days):
        wave, means = test.ask(), job.means(day)
        shares = np.asarray(wave.shares)
        waiting.append((wave, job.observe(day, shares, rng)))
        lost += job.visitors[day] * (means.max() - shares @ means)
        even_lost += job.visitors[day] * (means.max() - means.mean())
        if len(waiting) <= job.window:
            continue
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            test.tell(*waiting.pop(0))
            if hasattr(test, "estimate"):
                low, high = test.estimate()[["low", "high"]].to_numpy().T
                found["covered"] &= bool(((low <= job.lifts) & (job.lifts <= high)).all())
        found["alarm"] |= test.mismatch is not None
        found["withdrawn"] |= found["winner"] not in (None, test.winner)
        if found["winner"] is None and test.winner is not None:
            found |= {"winner": test.winner, "day": day + 1}
    kinds = {"arms": job.lifts.size, "drift": job.drift, "window": job.window, "spread": job.spread}
    verdict = {"named": found["winner"] is not None, "right": found["winner"] == job.lifts.argmax()}
    return found | kinds | verdict | {"tie": not job.lifts.any(), "lost": lost, "even": even_lost}


def runs(make, seeds=SEEDS, **size):
    return pd.DataFrame(in_parallel(partial(run, make, **size), seeds))


HEADER = (
    "A winner among equal arms",
    "All intervals cover",
    "The best is named",
    "Mean day",
    "Loss over an even split's, in all",
    "Its mean by test",
)


def figures(found):
    ties, rest = found[found.tie], found[~found.tie]
    shares = ties.named.mean(), found.covered.mean(), rest.right.mean()
    losses = rest.lost.sum() / rest.even.sum(), (rest.lost / rest.even).mean()
    return *(f"{x:.1%}" for x in shares), f"{rest.day.mean():.1f}", *(f"{x:.3f}" for x in losses)


def tuned(seeds=SEEDS, **values):
    """Run with other values of `SplitTuning` or `ComparisonTuning`. Workers inherit them."""
    name = "SPLIT" if hasattr(tuning.SPLIT, next(iter(values))) else "COMPARISON"
    with mock.patch.object(tuning, name, dataclasses.replace(getattr(tuning, name), **values)):
        return runs(ours, seeds)
