"""`MatrixCompleter` beside Surprise and copt."""

import time

import numpy as np
import pandas as pd

import banditfw as bfw
from benchmarks import ratings
from benchmarks.measure import (
    data_folder,
    duration,
    in_a_fresh_process,
    peak_megabytes,
    row,
    speed_row,
    speed_table,
    table,
)
from benchmarks.ratings import rmse, split, streamed

SMALL, LARGE = ((6000, 4000), 10**6), ((60_000, 40_000), 10**7)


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


def our_steps(pairs, values, radius):
    """Return the time of a whole fit over its 100 steps, so with the offsets and the set-up."""
    bfw.MatrixCompleter(radius=1).fit(pairs[:99], values[:99])
    began = time.process_time()
    bfw.MatrixCompleter(radius=radius).fit(pairs, values)
    return (time.process_time() - began) / 100


def copt_steps(pairs, values, radius, n_steps=5):
    import copt

    shape = tuple(pairs.max(axis=0) + 1)
    seen = np.ravel_multi_index(pairs.T, shape)

    def loss_and_gradient(x):
        gradient = np.zeros(x.size)
        gradient[seen] = errors = x[seen] - values
        return errors @ errors / 2, gradient

    lmo, began = copt.constraint.TraceBall(radius, shape).lmo, time.process_time()
    options = {"jac": True, "max_iter": n_steps, "lipschitz": 1.0, "step": "DR", "tol": 0}
    copt.minimize_frank_wolfe(loss_and_gradient, np.zeros(np.prod(shape)), lmo, **options)
    return (time.process_time() - began) / n_steps


def _measured(steps, size):
    pairs, values = ratings.planted(*size)
    seconds = steps(pairs, values, 8 * np.linalg.norm(values))
    return seconds, f"{peak_megabytes():.0f} MB"


def main():
    accuracy()
    recommendations()
    runs = (our_steps, SMALL), (copt_steps, SMALL), (our_steps, LARGE)
    ours, theirs, large = (in_a_fresh_process(_measured, *run) for run in runs)
    speed_table()
    speed_row("a step at 6,000 x 4,000, 1e6 ratings", "copt", ours[0], theirs[0])
    table("Run", "A step, for each rating", "Peak memory of the process")
    row("ours, 1e6 ratings", duration(ours[0] / 1e6), ours[1])
    row("copt, 1e6 ratings", duration(theirs[0] / 1e6), theirs[1])
    row("ours, 60,000 x 40,000, 1e7 ratings", duration(large[0] / 1e7), large[1])
