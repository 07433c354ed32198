"""The default learner on generated losses: its regret, its rules, its certificate and its time."""

import dataclasses
import itertools
import time
from functools import partial
from unittest import mock

import numpy as np

import banditfw as bfw
from banditfw.baselines import ProjectedGradient
from banditfw.online import tuning
from banditfw.research.problems import BUILT_IN, enter, from_costs
from benchmarks.loss_streams import draw
from benchmarks.measure import in_parallel, of_the_release, print_for_the_release, row, table

SEEDS = range(100_000, 100_600)
FEW = SEEDS[:120]
# With each, the noise of a reading and the tickets that are asked before one is told.
FEEDBACK = {
    "two values": (bfw.TwoPoint(), 0, 0),
    "four directions": (bfw.TwoPoint(4), 0, 0),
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


def microseconds(dim, by_hand):
    costs = np.random.default_rng(0).normal(0.5, 1, (2_000_000 // (dim + 20), dim)) / dim**0.5
    costs, best = costs[:2000] if by_hand else costs, np.inf
    for _ in range(15):
        learner, losses = bfw.AdaptiveFrankWolfe(bfw.LpBall(dim), seed=0), bfw.LinearLosses(costs)
        began = time.perf_counter()
        for cost in costs if by_hand else ():
            query = learner.ask()
            learner.tell(query, query.points @ cost)
        if not by_hand:
            bfw.simulate(learner, losses)
        best = min(best, time.perf_counter() - began)
    return 1e6 * best / len(costs)


def measure():
    """This part runs on the release too."""
    inside = {"on_boundary": False}
    sizes = list(itertools.product((10, 100, 1000), (False, True)))
    found = {
        "times": [microseconds(*size) for size in sizes],
        "all": regrets(SEEDS),
        "long": regrets(FEW, horizon=60_000),
        "cents": in_parallel(after_cents, FEW),
        **{f"slack {x}": regrets(SEEDS[:300], slack=float(x), **inside) for x in (1, 30, 1000)},
        **{name: regrets(FEW, feedback=name) for name in FEEDBACK},
    }
    return {name: np.asarray(x).tolist() for name, x in found.items()}


def mean(ratios):
    return float(np.exp(np.log(ratios).mean()))


def places(seeds):
    jobs = [draw(seed) for seed in seeds]
    return {
        "on the boundary": np.array([job.on_boundary for job in jobs]),
        "inside": np.array([not job.on_boundary and job.slack == 1 for job in jobs]),
        "deep inside": np.array([job.slack > 1 for job in jobs]),
    }


def against_projected_gradient(ours, theirs):
    table("The best point lies", "Jobs", "Ours", "Worst", "Over 2", "The release", "Worst")
    for key, seeds, horizon in (("all", SEEDS, 6000), ("long", FEW, 60_000)):
        peer = regrets(seeds, learner=ProjectedGradient, horizon=horizon)
        for place, where in places(seeds).items():
            now, then = ((x[key] / peer)[where] for x in (ours, theirs))
            figures = mean(now), now.max(), (now > 2).sum(), mean(then), then.max()
            row(f"{place}, {horizon:,} rounds", where.sum(), *figures)


def scales(ours, theirs):
    is_smooth = np.array([draw(seed).smooth for seed in SEEDS[:300]])
    table("Regret over that of the plain job", "Ours", "Worst", "The release")
    for slack, smooth in itertools.product((30, 1000), (True, False)):
        now, then = (
            (x[f"slack {slack}"] / x["slack 1"])[is_smooth == smooth] for x in (ours, theirs)
        )
        name = f"a set {slack:,} times too large, {'smooth' if smooth else 'with kinks'}"
        row(name, mean(now), now.max(), mean(then))
    row("after 20 rounds in cents", mean(ours["cents"]), ours["cents"].max(), mean(theirs["cents"]))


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
    table("Stream", "Rounds", "Covered, any learner", "Median regret", "Median certificate")
    streams = [*BUILT_IN, "costs on the simplex"]
    for stream, horizon in itertools.product(streams, (100, 10_000)):
        horizon, seeds = (horizon // 10, FEW[:20]) if stream == "completion" else (horizon, FEW)
        found = np.array(
            [
                in_parallel(partial(certified, stream, entrant, horizon), seeds)
                for entrant in ("adaptive", "algorithm1", "algorithm3", "projected")
            ]
        )
        covered = (found[..., 0] <= found[..., 1]).mean(axis=1).min()
        row(stream, horizon, f"{covered:.0%}", *(f"{x:,.1f}" for x in np.median(found[0], axis=0)))


def main():
    ours, theirs = (
        {k: np.array(x) for k, x in found.items()}
        for found in (measure(), of_the_release("two_values"))
    )
    against_projected_gradient(ours, theirs)
    scales(ours, theirs)
    where = places(FEW)
    table("Regret over the release's", *where, "Worst")
    for name in FEEDBACK:
        ratios = ours[name] / theirs[name]
        row(name, *(mean(ratios[x]) for x in where.values()), ratios.max())
    where = places(SEEDS)
    table("Regret without", *where, "Worst")
    for rule in RULES:
        ratios = in_parallel(partial(without, rule), SEEDS) / ours["all"]
        row(rule, *(mean(ratios[x]) for x in where.values()), ratios.max())
    certificates()
    table("Microseconds a round", "Ours", "The release", "Ratio")
    ways = itertools.product((10, 100, 1000), ("`simulate`", "ask and tell"))
    for (dim, way), now, then in zip(ways, ours["times"], theirs["times"], strict=True):
        row(f"{way}, d = {dim:,}", now, then, now / then)


if __name__ == "__main__":
    print_for_the_release(measure())
