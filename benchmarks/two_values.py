"""The default learner on generated losses: its regret, its rules and its certificate."""

import dataclasses
import itertools
from functools import partial
from unittest import mock

import numpy as np

import banditfw as bfw
from banditfw.baselines import ProjectedGradient
from banditfw.online import tuning
from banditfw.research.problems import BUILT_IN, enter, from_costs
from benchmarks.loss_streams import draw
from benchmarks.measure import in_parallel, row, table

SEEDS = range(100_000, 100_600)
FEW = SEEDS[:120]
# With each, the noise of a reading and the tickets that are asked before one is told.
FEEDBACK = {
    "two values": (bfw.TwoPoint(), 0, 0),
    "gradients": (bfw.Gradient(), 0, 0),
    "two values with noise of 0.01": (bfw.TwoPoint(noisy=True), 0.01, 0),
    "two values with noise of 0.1": (bfw.TwoPoint(noisy=True), 0.1, 0),
    "one value": (bfw.OnePoint(), 0, 0),
    "two values, 50 rounds late": (bfw.TwoPoint(), 0, 50),
    "gradients, 20 rounds late": (bfw.Gradient(), 0, 20),
}
RULES = {
    "the remembered gradient": ("ADAPTIVE", {"remembers": False}),
    "the line search, after the first": ("STEP", {"search_step": 0.0}),
    "the quick follow-up of a slope downhill": ("STEP", {"downhill_urgency": 1.0}),
    "the target's leeway": ("STEP", {"leeway": 0.03}),
    "the second Frank-Wolfe step": ("STEP", {"inner_steps": 1}),
    "the longest step": ("STEP", {"longest_step": 1e9}),
    "narrow probes": ("ADAPTIVE", {"widest_probe": 0.5, "probe_narrowing": 0.5}),
}


def regret(job, learner=bfw.AdaptiveFrankWolfe, feedback="two values"):
    kind, noise, delay = FEEDBACK[feedback]
    own = learner(job.domain, feedback=kind, seed=job.seed)
    return job.regret_with_delay(own, delay) if delay else job.regrets(own, noise).sum()


def of_seed(seed, learner=bfw.AdaptiveFrankWolfe, feedback="two values", **changes):
    return regret(dataclasses.replace(draw(seed), **changes), learner, feedback)


def regrets(seeds, **arguments):
    return np.array(in_parallel(partial(of_seed, **arguments), seeds))


def after_cents(seed):
    """Return the regret after the optimum moves at round 2,000, over that of the clean run."""
    clean = dataclasses.replace(draw(seed), stretches=3, slack=1.0)
    first, second = (
        job.regrets(bfw.AdaptiveFrankWolfe(job.domain, seed=seed))[2000:].sum()
        for job in (dataclasses.replace(clean, in_cents=range(200, 220)), clean)
    )
    return first / second


def mean(ratios):
    return float(np.exp(np.log(ratios).mean()))


def places(seeds):
    jobs = [draw(seed) for seed in seeds]
    return {
        "on the boundary": np.array([job.on_boundary for job in jobs]),
        "inside": np.array([not job.on_boundary and job.slack == 1 for job in jobs]),
        "deep inside": np.array([job.slack > 1 for job in jobs]),
    }


def against_projected_gradient(name, seeds, **changes):
    run = partial(regrets, seeds, **changes)
    ratios = run() / run(learner=ProjectedGradient)
    means = (mean(ratios[where]) for where in places(seeds).values())
    row(name, len(seeds), *means, ratios.max(), (ratios > 2).sum())


def scales():
    seeds = SEEDS[:300]
    is_smooth = np.array([draw(seed).smooth for seed in seeds])
    found = {x: regrets(seeds, slack=float(x), on_boundary=False) for x in (1, 30, 1000)}
    table("Over the plain job", "Regret", "Worst")
    for slack, smooth in itertools.product((30, 1000), (True, False)):
        ratios = (found[slack] / found[1])[is_smooth == smooth]
        name = f"a set {slack:,} times too large, {'smooth' if smooth else 'with kinks'}"
        row(name, mean(ratios), ratios.max())
    ratios = np.array(in_parallel(after_cents, seeds))
    row("after 20 rounds in cents", mean(ratios), ratios.max())


def without(rule, seed):
    name, values = RULES[rule]
    own = getattr(tuning, name)
    other = own._replace(**values) if name == "STEP" else dataclasses.replace(own, **values)
    with mock.patch.object(tuning, name, other):
        return of_seed(seed)


def certified(stream, entrant, horizon, seed):
    rng = np.random.default_rng(seed)
    if stream in BUILT_IN:
        problem = BUILT_IN[stream](horizon, rng)
    else:
        problem = from_costs(bfw.Simplex(10), rng.normal(rng.normal(size=10), 1, (horizon, 10)))
    learner = enter(entrant, problem, None, seed)
    return bfw.simulate(learner, problem.losses).regret, learner.certificate()


def certificates():
    table("Stream", "Rounds", "Covered", "Median regret", "Median certificate")
    streams = [*BUILT_IN, "costs on the simplex"]
    for stream, horizon in itertools.product(streams, (100, 10_000)):
        horizon, seeds = (horizon // 10, FEW[:20]) if stream == "completion" else (horizon, FEW)
        found = np.array(
            [
                in_parallel(partial(certified, stream, entrant, horizon), seeds)
                for entrant in ("adaptive", "algorithm1")
            ]
        )
        covered = (found[..., 0] <= found[..., 1]).mean(axis=1).min()
        row(stream, horizon, f"{covered:.0%}", *(f"{x:,.1f}" for x in np.median(found[0], axis=0)))


def main():
    table("Over projected gradient", "Jobs", *places(FEW), "Worst", "Over 2")
    against_projected_gradient("two values", SEEDS)
    against_projected_gradient("ten times as long", FEW, horizon=60_000)
    for name in list(FEEDBACK)[1:]:
        against_projected_gradient(name, FEW, feedback=name, kind="l2")
    scales()
    ours, where = regrets(SEEDS), places(SEEDS)
    table("Regret without", *where, "Worst")
    for rule in RULES:
        ratios = in_parallel(partial(without, rule), SEEDS) / ours
        row(rule, *(mean(ratios[x]) for x in where.values()), ratios.max())
    certificates()
