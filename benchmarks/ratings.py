"""Tables of ratings, real and made up, and how to score a model on them."""

import numpy as np
import pandas as pd
import scipy.sparse.linalg

import banditfw as bfw


def movielens(folder):
    table = pd.read_csv(folder / "ratings/ml-latest-small/ratings.csv").to_numpy()
    return table[:, :2].astype(int), table[:, 2]


def movielens_in_time_order(folder):
    table = pd.read_csv(folder / "ratings/ml-latest-small/ratings.csv")
    table = table.sort_values("timestamp", kind="stable")
    return table[["userId", "movieId"]].to_numpy(), table["rating"].to_numpy()


def predicted_in_turn(pairs, values, size):
    """Return the RMSE where each batch is predicted before it is learnt. The first counts too."""
    model, found = bfw.MatrixCompleter(), np.full(len(values), 3.0)
    for start in range(0, len(values), size):
        batch = slice(start, start + size)
        if start:
            found[batch] = model.predict(pairs[batch])
        model.partial_fit(pairs[batch], values[batch])
    return float(np.sqrt(np.mean((found - values) ** 2)))


def filmtrust(folder):
    table = np.loadtxt(folder / "ratings/filmtrust_ratings.txt")
    return table[:, :2].astype(int), table[:, 2]


def planted(shape=(600, 400), n=48_000, rank=3, noise=0.3, offsets=0.0, seed=0):
    rng = np.random.default_rng(seed)
    cells = shape[0] * shape[1]
    if cells < 10**6:
        places = rng.choice(cells, n, replace=False)
    else:  # that would list every cell, and hide the memory that a fit takes
        places = rng.permutation(np.unique(rng.integers(cells, size=int(1.05 * n))))[:n]
    users, items = np.divmod(places, shape[1])
    left, right = (rng.standard_normal((size, rank + 1)) for size in shape)
    values = offsets * (left[users, 0] + right[items, 0]) + noise * rng.standard_normal(n)
    for k in range(1, rank + 1):
        values += left[users, k] * right[items, k]
    return np.column_stack([users, items]), values


def pure_noise(seed=0):
    return planted(rank=0, noise=0.8, offsets=0.4, seed=seed)


def split(pairs, values, seed=0):
    """Return the shuffled training part, and a random fifth that is held out."""
    held, train = np.split(np.random.default_rng(seed).permutation(len(values)), [len(values) // 5])
    return (pairs[train], values[train]), (pairs[held], values[held])


def streamed(pairs, values, **settings):
    model = bfw.MatrixCompleter(**settings)
    for start in range(0, len(values), 1000):
        model.partial_fit(pairs[start : start + 1000], values[start : start + 1000])
    return model


def rmse(model, pairs, values):
    return float(np.sqrt(np.mean((model.predict(pairs) - values) ** 2)))


def precisions(pairs, values, liked):
    """Return the share of each user's ten recommendations that they liked in the held-out fifth."""
    (pairs, values), (held, held_values) = split(pairs, values)
    model = bfw.MatrixCompleter(seed=0).fit(pairs, values)
    shape = np.vstack([pairs, held]).max(axis=0) + 1
    table = scipy.sparse.csr_array((values, pairs.T), shape=shape)
    left, sizes, right = scipy.sparse.linalg.svds(table, 20, random_state=0)
    counts = np.bincount(pairs[:, 1], minlength=shape[1])

    def top(scores, user):
        return np.argpartition(np.where(table[[user]].toarray()[0], np.inf, -scores), 10)[:10]

    rankers = {
        "ours": model.recommend,
        "rank-20 SVD": lambda user: top(left[user] * sizes @ right, user),
        "most popular": lambda user: top(counts, user),
    }
    likes = pd.DataFrame(held[held_values >= liked]).groupby(0)[1]
    return {
        name: np.mean([np.isin(ranker(user), items).mean() for user, items in likes])
        for name, ranker in rankers.items()
    }
