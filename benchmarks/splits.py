"""`SplitTest` on generated tests, looking every day, beside other rules for the shares."""

import dataclasses
import tempfile
import warnings
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

import banditfw as bfw
from banditfw.bandits import tuning
from benchmarks.measure import duration, in_parallel, row, side_by_side, table
from benchmarks.split_jobs import draw

SEEDS = range(100_000, 102_400)
FORECAST_DAY = 7  # on which `visitors_needed` is noted, to compare with what a decision then took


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

    price, optimism, decay = 5.0, 0.1, 1.0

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
    found |= {"dropped": False, "overstated": np.nan}
    lost, even_lost, needed = 0.0, 0.0, np.nan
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
                _, lift, low, high, is_left = test.estimate().to_numpy().T
                found["dropped"] |= not is_left[job.lifts.argmax()]
                if (best := job.lifts.argmax()) and test.winner == best:
                    found["overstated"] = lift[best] / job.lifts[best]
                found["covered"] &= bool(((low <= job.lifts) & (job.lifts <= high)).all())
        found["alarm"] |= test.mismatch is not None
        found["withdrawn"] |= found["winner"] not in (None, test.winner)
        if found["winner"] is None and test.winner is not None:
            found |= {"winner": test.winner, "day": day + 1}
        if day == FORECAST_DAY - 1 and found["winner"] is None and make is ours:
            needed = test.visitors_needed
    taken = job.visitors[FORECAST_DAY : found["day"]].sum()
    found["forecast"] = needed / taken if found["winner"] is not None and taken else np.nan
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


def tuned(**values):
    """Return a context with other values of `SplitTuning` or `ComparisonTuning`."""
    name = "SPLIT" if hasattr(tuning.SPLIT, next(iter(values))) else "COMPARISON"
    return mock.patch.object(tuning, name, dataclasses.replace(getattr(tuning, name), **values))


def deciles(ratios):
    return ratios.quantile([0.1, 0.5, 0.9]).round(2).tolist()


def rules():
    table("Shares and test", *HEADER)
    for name, make in {
        "`SplitTest`": ours,
        "the same without `visitors`": unplanned,
        "an even split, with the same test": even,
        "upper-confidence Frank-Wolfe, with the same test": frank_wolfe,
        "Thompson sampling on pooled means": Thompson,
    }.items():
        found = runs(make)
        row(name, *figures(found))
        if make is ours:
            own = found
    print(f"\nFalse alarms: {own.alarm.sum()}. Winners withdrawn: {own.withdrawn.sum()}.")
    print(
        f"The best arm, or of equal ones the control, is ever ruled out: {own.dropped.mean():.1%}"
    )
    print(f"A winner's lift over the truth: {deciles(own.overstated)}")
    print(f"Visitors needed over those taken: {deciles(own.forecast)}")
    table("Kind of test", *HEADER)
    for kind in ("arms", "drift", "window", "spread"):
        for value, group in own.groupby(kind):
            row(f"{kind}: {value}", *figures(group))


def sizes():
    table("Size", *HEADER)
    for name, n_seeds, size in (
        ("280 days", 300, {"days": 280}),
        ("a hundred times the visitors", 300, {"traffic": 100}),
        ("a fiftieth of the visitors", 1000, {"traffic": 0.02}),
    ):
        row(name, *figures(runs(ours, SEEDS[:n_seeds], **size)))


def rare_sales(price, size, seed):
    """The control earns 10 from 5% of its visitors, and the variant as much, at another price."""
    rng, test = np.random.default_rng(seed), bfw.SplitTest([0, 1], visitors=28 * size, seed=seed)
    for _ in range(28):
        arms = (wave := test.ask()).assign(size)
        prices = np.array([10, price])[arms]
        test.tell(wave, arms, prices * (rng.random(size) < 0.5 / prices))
        if test.winner is not None:
            return True
    return False


def prices():
    table("The variant's price", "A winner, with 300 visitors a day", "With 1,000", "With 3,000")

    def winners(price):
        jobs = (partial(rare_sales, price, size) for size in (300, 1000, 3000))
        return [f"{np.mean(in_parallel(job, SEEDS[:300])):.1%}" for job in jobs]

    for price in (20, 50, 100, 250):
        row(price, *winners(price))
    with tuned(pooling=1e-9):
        row("100, without the variances at equal means", *winners(100))
    with tuned(constant_values=0):
        row("100, without waiting for an arm to vary", *winners(100))


def ablation():
    table("Switched off", *HEADER, "Winners withdrawn")
    for name, values in {
        "nothing": {"anticipates": True},
        "the correction for looks between waves": {"overshoot": 0},
        "the moment prior": {"moment_prior": False, "prior_share": 1 / 40},
        "counting open waves": {"anticipates": False},
        "keeping a verdict": {"release": 1},
        "keeping the control": {"keeps_control": False},
    }.items():
        with tuned(**values):
            found = runs(ours, SEEDS[:1200])
        row(name, *figures(found), found.withdrawn.sum())


def speed(n=1_000_000):
    """A log also has the visitors' ids, as a real one does."""
    rng, arms = np.random.default_rng(0), ["control", "short form", "video"]
    table("A wave of a million visitors", "Ours", "pandas", "Ratio")
    labels = np.array(arms, object)[rng.permutation(n) % 3]  # even, since it is told many times
    log = pd.DataFrame({"id": range(n), "arm": labels, "value": rng.lognormal(3, 1, n).round(2)})
    log["value"] *= rng.random(n) < 0.1
    coded = log.assign(arm=pd.Categorical(log.arm))

    def grouped(log):
        return log.groupby("arm", observed=True).value.agg(["size", "mean", "std"])

    def told(*results):
        test = bfw.SplitTest(arms)
        test.tell(test.ask(), *results)

    with tempfile.TemporaryDirectory() as folder:
        study, file = (
            bfw.Study.split(Path(folder, "study"), arms, lower=1 / 3),
            Path(folder, "log.csv"),
        )
        log.to_csv(file, index=False)

        def stored(given):
            study.tell(given, ticket=tickets.pop())

        tickets = list(set(study.ask(20).ticket))
        for name, own, theirs in (
            ("arrays", partial(told, labels, log.value.to_numpy()), partial(grouped, log)),
            ("columns", partial(told, log.arm, log.value), partial(grouped, log)),
            ("categorical arms", partial(told, coded.arm, log.value), partial(grouped, coded)),
            ("a study, from a DataFrame", partial(stored, log), partial(grouped, log)),
            ("a study, from a CSV file", partial(stored, file), lambda: grouped(pd.read_csv(file))),
        ):
            seconds = side_by_side(own, theirs)
            row(name, *map(duration, seconds), f"{seconds[0] / seconds[1]:.1f}")
        table("Visitors in each of 28 waves", "The study's bytes")
        for size in (99, n):
            study = bfw.Study.split(path := Path(folder, str(size)), arms, lower=1 / 3)
            for ticket in set(study.ask(28).ticket):
                study.tell(log[:size].assign(arm=np.resize(arms, size)), ticket=ticket)
            row(f"{size:,}", f"{path.stat().st_size:,}")


def main():
    speed()
    rules()
    sizes()
    prices()
    ablation()
