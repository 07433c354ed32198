"""Verdicts under repeated looks: differences, rankings, audits and an allocator's arms."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

import banditfw as bfw
from benchmarks.guided import judged
from benchmarks.measure import in_parallel, row, table

REPEATS, DRAWS, LOOKS = 1000, 300, 12


def models(gain=0.0, disagreement=0.2, n_models=2, n=20_000):
    """Models of exactly equal accuracy, but that the first is ahead by `gain`."""
    rng, frame = np.random.default_rng(0), judged(n)[["new", "chance"]]
    right, wrong = (np.flatnonzero(frame.new == x) for x in (1, 0))
    for k in range(1, n_models):
        frame[f"model {k}"] = other = frame.new.to_numpy().copy()
        other[rng.choice(right, round(n * (disagreement + gain) / 2), replace=False)] = 0
        other[rng.choice(wrong, round(n * (disagreement - gain) / 2), replace=False)] = 1
        frame[f"model {k}"] = other
    return frame


def scores(gain=0.0, n=20_000):
    noise = np.random.default_rng(0).normal(size=n)
    return pd.DataFrame({"new": noise - noise.mean() + gain, "model 1": 0.0})


def looked(frame, design, seed, budget=DRAWS):
    """Look 12 times, double the budget, and look 12 times more.

    Return for each half whether there was a verdict so far, one at its end, and a difference by
    SciPy's paired t test or, with predictions, by the ordinary interval at its end.
    """
    names = [name for name in frame if name != "chance"]
    sampler = bfw.StratifiedSampler.from_frame(
        frame[[*design.values()]], budget=budget, seed=seed, **design
    )
    values, units, ever, found = frame[names].to_numpy(), [], False, []
    for half in (1, 2):
        sampler.amend(budget=budget and half * budget)
        for _ in range(LOOKS):
            for draw in sampler.ask_many(DRAWS // LOOKS):
                sampler.tell(draw, dict(zip(names, values[draw.unit], strict=True)))
                units.append(draw.unit)
            if len(names) > 2:
                now = not sampler.rank().could_be_best.all()
            else:
                estimate = sampler.estimate(difference=names)
                now = estimate.verdict != "undecided"
            ever |= now
        once = stats.ttest_rel(*values[units, :2].T).pvalue < 0.05
        found += [ever, now, np.prod(estimate.interval) > 0 if design else once]
    return found


def always_covered(frame, question, seed, **design):
    rows = frame[question.get("where", slice(None))]
    sampler = bfw.StratifiedSampler.from_frame(frame, seed=seed, **design)
    values, covered = frame.new.to_numpy(), True
    for _ in range(LOOKS):
        for draw in sampler.ask_many(50):
            sampler.tell(draw, values[draw.unit])
        low, high = sampler.estimate(anytime=True, **question).interval
        covered &= low <= rows.new.mean() <= high
    return covered, (high - low) / np.ptp(sampler.estimate(**question).interval)


def ledger(share, taint, n=20_000):
    """Return book values, and overstatements that add up to just over this share of them."""
    rng = np.random.default_rng(0)
    books = rng.lognormal(6, 1.2, n).round(2)
    errors = books * (rng.random(n) if taint is None else taint)
    return books, errors * (errors.cumsum() - errors <= share * books.sum())


def passed(books, errors, tolerable, expected, seed):
    """Return whether it passed at one of 12 looks, and whether it did once extended to double."""
    budget = bfw.audit_size(tolerable, expected=expected)
    sampler, ever, found = bfw.MonetaryUnitSampler(books, budget=budget, seed=seed), False, []
    for stage in (1, 2):
        sampler.amend(budget=stage * budget)
        while not ever and (wave := sampler.ask_many(-(-budget // LOOKS))):
            for draws in (
                [x for x in wave if not errors[x.unit]],
                [x for x in wave if errors[x.unit]],
            ):
                for draw in draws:  # the clean items come back first
                    sampler.tell(draw, errors[draw.unit])
                ever |= sampler.upper_bound() <= tolerable * books.sum()
        found.append(ever)
    return found


ARMS = {
    "normal": ([stats.norm(x) for x in (0, 0.2, 1)], 1.0),
    "normal, all equal": ([stats.norm()] * 5, 1.0),
    "clicks at 1 to 3%": ([stats.bernoulli(x) for x in (0.01, 0.02, 0.03)], 0.1),
    "lognormal, log sd 1.5": ([stats.lognorm(1.5, scale=x) for x in (1, 1.2, 2)], 8.0),
}


def arms_covered(name, seed):
    """Return whether all intervals held at every look, and how many arms could still be best."""
    (sources, scale), covered = ARMS[name], True
    allocator = bfw.UCBFrankWolfe(bfw.objectives.Linear(len(sources)), noise_scale=scale)
    rng, means = np.random.default_rng(seed), [source.mean() for source in sources]
    values = [iter(source.rvs(6000, random_state=rng)) for source in sources]
    for n in np.diff(np.geomspace(10, 6000, LOOKS).astype(int), prepend=0):
        for _ in range(n):
            allocator.tell(draw := allocator.ask(), next(values[draw.arm]))
        arms = allocator.estimate()
        covered &= ((arms.low <= means) & (means <= arms.high)).all()
    return covered, arms.could_be_best.sum()


def quietly(run, seed):
    with warnings.catch_warnings(action="ignore"):
        return run(seed)


def main(repeats=REPEATS):
    def mean(run, *arguments, times=1, **keywords):
        job = partial(quietly, partial(run, *arguments, **keywords))
        return np.mean(in_parallel(job, range(times * repeats)), axis=0)

    judge = {"predict": "chance"}
    table("No true difference", "A verdict in 12 looks", "In 24, the budget doubled")
    for name, frame, design, budget in (
        ("normal scores", scores(), {}, DRAWS),
        ("the same, without a budget", scores(), {}, None),
        ("two models", models(), {}, DRAWS),
        ("two models, with a judge", models(), judge, DRAWS),
        ("a ranking of three", models(n_models=3), {}, DRAWS),
    ):
        row(name, *(f"{x:.1%}" for x in mean(looked, frame, design, budget=budget)[::3]))
    header = "One look at the end", "Our verdict there", "At any look"
    table("A true difference", *header, *(f"{x}, doubled" for x in header))
    for name, frame, design in (
        ("normal scores, 0.115 apart", scores(0.115), {}),
        ("normal scores, 0.16 apart", scores(0.16), {}),
        ("two models, 7 points apart", models(0.07), {}),
        ("10 points apart, with a judge", models(0.1), judge),
    ):
        found = mean(looked, frame, design).reshape(2, 3)[:, ::-1]
        row(name, *(f"{x:.1%}" for x in found.ravel()))

    table("`anytime=True`", "Covers at all 12 looks", "Last width over the ordinary one")
    frame = judged()
    for name, question, design in (
        ("with a judge and a budget", {}, judge | {"budget": 600}),
        ("with a judge alone", {}, judge),
        ("a topic, with both", {"where": frame.topic < 3}, judge | {"budget": 600}),
    ):
        covered, width = mean(always_covered, frame, question, **design)
        row(name, f"{covered:.1%}", f"{width:.2f}")

    table("Ledger just past the tolerable", "Passes at some look", "With a second stage")
    for tolerable, expected, taint in (
        (0.05, 0, 1),
        (0.05, 0.01, 1),
        (0.03, 0.01, 1),
        (0.03, 0.01, None),
    ):
        name = f"{tolerable:.0%}, {expected:.0%} expected, {'whole' if taint else 'partial'} errors"
        row(
            name,
            *(
                f"{x:.1%}"
                for x in mean(passed, *ledger(tolerable, taint), tolerable, expected, times=4)
            ),
        )

    table("Arms", "All cover at all 12 looks", "Could be best after 6,000 draws")
    for name in ARMS:
        covered, n_best = mean(arms_covered, name)
        row(name, f"{covered:.1%}", f"{n_best:.1f}")
