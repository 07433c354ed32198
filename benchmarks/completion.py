"""`MatrixCompleter` beside Surprise, SGD and ALS."""

import itertools
import time

import numpy as np
import pandas as pd

import banditfw as bfw
from benchmarks import ratings
from benchmarks.matrix_peers import ALS, sgd_with_offsets
from benchmarks.measure import (
    data_folder,
    duration,
    in_a_fresh_process,
    peak_megabytes,
    row,
    table,
)
from benchmarks.ratings import rmse, split, streamed

SMALL, LARGE = ((6000, 4000), 10**6), ((60_000, 40_000), 10**7)
RIDGES, SWEEPS = (0.3, 3.0, 10.0), 10


def surprise_rmse(train, held):
    import surprise

    reader = surprise.Reader(rating_scale=(train[1].min(), train[1].max()))
    frame = pd.DataFrame(train[0]).assign(rating=train[1])
    model = surprise.SVD(random_state=0)
    model.fit(surprise.Dataset.load_from_df(frame, reader).build_full_trainset())
    predictions = [model.predict(user, item).est for user, item in held[0]]
    return np.sqrt(np.mean((predictions - held[1]) ** 2))


def accuracy():
    sets = {"planted rank 3": ratings.planted(), "offsets and noise": ratings.pure_noise()}
    if folder := data_folder():
        real = {"MovieLens small": ratings.movielens, "FilmTrust": ratings.filmtrust}
        sets = {name: load(folder) for name, load in real.items()} | sets
    table("RMSE", "Offsets", "Surprise's SVD", "`fit`", "To offsets", "One pass", "Its offsets")
    for name, data in sets.items():
        train, held = split(*data)
        models = [bfw.MatrixCompleter(radius=r, seed=0).fit(*train) for r in (0, None)]
        models += [streamed(*train, radius=r) for r in (None, 0)]
        offsets, ours, *online = (rmse(model, *held) for model in models)
        figures = offsets, surprise_rmse(train, held), ours, ours / offsets, *online
        row(name, *(f"{x:.3f}" for x in figures))


def recommendations():
    if folder := data_folder():
        table("Precision at 10", "`recommend`", "Rank-20 SVD", "Most popular")
        real = ("MovieLens small", ratings.movielens, 4), ("FilmTrust", ratings.filmtrust, 3.5)
        for name, load, liked in real:
            row(name, *ratings.precisions(*load(folder), liked).values())


def in_time_order():
    if not (folder := data_folder()):
        return
    pairs, values = ratings.movielens_in_time_order(folder)
    users, items = (pd.factorize(column)[0] for column in pairs.T)
    grid = itertools.product((2, 10), (0.01, 0.03), (0.03, 0.05, 0.08, 0.12), (0.0, 0.03, 0.1, 0.3))
    found = (sgd_with_offsets(users, items, values, *x).clip(0.5, 5) for x in grid)
    theirs = min(np.sqrt(np.mean((x - values) ** 2)) for x in found)
    table("MovieLens in time order", "RMSE", "A call of `partial_fit`")
    row("SGD with offsets, the best of 64 settings", f"{theirs:.3f}", "")
    for size in (1, 10, 100):
        error, starts = ratings.predicted_in_turn(pairs, values, size), range(0, len(values), size)
        model, began = bfw.MatrixCompleter(), time.perf_counter()
        for start in starts:
            model.partial_fit(pairs[start : start + size], values[start : start + size])
        seconds = (time.perf_counter() - began) / len(starts)
        row(f"ours, {size} at a time", f"{error:.3f}", duration(seconds))


def _large_table(shape, n):
    pairs, values = ratings.planted(shape, n + 100_000, seed=100_000)
    return (pairs[:n], values[:n]), (pairs[n:], values[n:])


def _our_fit(size):
    train, held = _large_table(*size)
    times = []
    for _ in range(4):
        began = time.perf_counter()
        model = bfw.MatrixCompleter().fit(*train)
        times.append(time.perf_counter() - began)
    return min(times), rmse(model, *held), peak_megabytes()


def _als_fit(size, ours):
    """Return its least time to come within 1% of our error, or else to its own least, and that."""
    ((pairs, values), (held, held_values)), curves = _large_table(*size), []
    for ridge in (RIDGES[0], *RIDGES, *RIDGES):  # the first run compiles
        als, began = ALS(size[0], 3, ridge), time.perf_counter()
        als.take(*pairs.T, values)
        seconds = time.perf_counter() - began
        for _ in range(SWEEPS):
            began = time.perf_counter()
            als.sweep()
            seconds += time.perf_counter() - began
            curves.append((seconds, np.sqrt(np.mean((als.predict(*held.T) - held_values) ** 2))))
    least = min(error for _, error in curves)
    return min(t for t, error in curves if error <= max(1.01 * ours, least)), least


def against_als():
    table("Planted rank 3", "`fit`", "Its RMSE", "Its memory", "ALS", "Its least RMSE", "Ratio")
    for size in (SMALL, LARGE):
        ours, error, memory = in_a_fresh_process(_our_fit, size)
        theirs, least = in_a_fresh_process(_als_fit, size, error)
        name = "{:,} x {:,}, {:,} ratings".format(*size[0], size[1])
        cells = duration(ours), f"{error:.4f}", f"{memory:.0f} MB", duration(theirs), f"{least:.4f}"
        row(name, *cells, f"{ours / theirs:.2f}")


def main():
    accuracy()
    recommendations()
    in_time_order()
    against_als()
