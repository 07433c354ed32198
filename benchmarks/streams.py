"""The factored default learner and `partial_fit` on generated streams, beside SGD and ALS."""

import dataclasses
import time

import numpy as np
import pandas as pd
import scipy.sparse

import banditfw as bfw
from benchmarks.matrix_peers import ALS, SGD, SGD_SETTINGS
from benchmarks.matrix_streams import draw
from benchmarks.measure import duration, row, table

SEEDS, LONG_SEEDS = range(100_000, 100_120), range(100_120, 100_140)
EXACT = 1e-6  # a smaller squared error counts as this
OURS = "`partial_fit`", "the learner"
TRAITS = {
    "all": "rank > 0",
    "no noise": "noise == 0",
    "noise of sd 0.3 or more": "noise >= 0.3",
    "skewed rows": "zipf >= 0.8",
    "drift": "drift > 0",
    "rank 1": "rank == 1",
    "rank 8 or more": "rank >= 8",
    "a radius 100 times too large": "slack == 100",
}


def timed(learn, batches):
    began = time.perf_counter()
    for batch in batches:
        learn(*batch)
    return time.perf_counter() - began


def sgd(stream, batches):
    """Return the least error of the six settings, and the median time of one."""
    models = [SGD(stream.shape, stream.rank, **setting) for setting in SGD_SETTINGS]
    times = [timed(model.learn, batches) for model in models]
    return min(stream.error(model.predict) for model in models), np.median(times)


def als(stream, batches):
    """Eight sweeps over all the entries, once, with the best of three ridges."""
    entries, results = [np.concatenate(x) for x in zip(*batches, strict=True)], []
    for ridge in (0.03, 0.3, 3.0):
        model = ALS(stream.shape, stream.rank, ridge)
        seconds = timed(model.take, [entries]) + timed(model.sweep, [()] * 8)
        results.append((stream.error(model.predict), seconds))
    return min(results)


def completer(stream, batches):
    model = bfw.MatrixCompleter()
    seconds = timed(model.partial_fit, [(np.column_stack(x[:2]), x[2]) for x in batches])
    return stream.error(lambda *pair: model.predict(np.column_stack(pair))), seconds


def learner(stream, batches):
    ball = bfw.NuclearBall(stream.shape, radius=stream.radius, factored=True)
    model = bfw.AdaptiveFrankWolfe(ball, feedback=bfw.Gradient(), seed=0)

    def learn(rows, columns, values):
        query = model.ask()
        errors = query.points[0][rows, columns] - values
        model.tell(query, scipy.sparse.coo_array((errors, (rows, columns)), shape=stream.shape))

    seconds = timed(learn, batches)
    assert ball.contains(model.x)
    return stream.error(lambda *pair: model.x[pair]), seconds


METHODS = {OURS[0]: completer, OURS[1]: learner, "ALS at the end": als}


def race(streams, methods):
    records = []
    for stream in streams:
        batches, traits = list(stream), dataclasses.asdict(stream)
        best, seconds = sgd(stream, batches)
        for name in methods:
            error, own = METHODS[name](stream, batches)
            ratios = {"ratio": max(error, EXACT) / max(best, EXACT), "slowness": own / seconds}
            entry = {"error": error, "each": own / (stream.batch * stream.rounds)}
            records.append(traits | ratios | entry | {"method": name, "sgd": best})
    return pd.DataFrame(records)


def summarise(title, results):
    errors = "Error over SGD's", "95% of streams", "Worst", "Largest error"
    table(title, *errors, "SGD wins", "Time over SGD's", "An entry")
    for name, own in results.groupby("method", sort=False):
        ratios = own.ratio.median(), own.ratio.quantile(0.95), own.ratio.max(), own.error.max()
        times = own.slowness.median(), duration(own.each.median())
        row(name, *(f"{x:.2g}" for x in ratios), f"{(own.ratio > 1).mean():.0%}", *times)


def main():
    race(map(draw, range(8)), METHODS)  # compiles
    results = race(map(draw, SEEDS), METHODS)
    summarise(f"{len(SEEDS)} streams", results)
    table("Streams with", "Number", "SGD", *METHODS)
    for trait, query in TRAITS.items():
        some = results.query(query)
        errors = some.groupby("method", sort=False).error.median()
        medians = (f"{max(x, EXACT):.2g}" for x in (some.sgd.median(), *errors))
        row(trait, some.seed.nunique(), *medians)
    longer = (dataclasses.replace(x, rounds=10 * x.rounds) for x in map(draw, LONG_SEEDS))
    summarise(f"{len(LONG_SEEDS)} streams, ten times as long", race(longer, OURS))
    table("The worst for", "Seed", "Error", "SGD's", "Rank", "Skew", "Noise", "Drift")
    for name in OURS:
        x = results.loc[results[results.method == name].ratio.idxmax()]
        row(name, x.seed, x.error, x.sgd, x["rank"], x.zipf, x.noise, x.drift)
