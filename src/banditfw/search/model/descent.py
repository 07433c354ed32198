"""Minimise a score over a region: screen many points, and descend from the best few."""

import numpy as np
from numpy.random import Generator

from banditfw._core.types import Array
from banditfw.search.model.acquisition import Score
from banditfw.search.space.regions.region import Region

N_SCREENED = 200  # this many points come from all over the region, and as many from near anchors
N_STARTS = 6
N_STEPS = 12
FIRST_REACH = 0.12
_N_MOVES = 200
_MOVE_ROUNDS = 6


def ranked(score: Score, region: Region, pool: Array, anchors: Array, rng: Generator) -> Array:
    """Return feasible points, the best first."""
    if region.listed:
        return pool[np.argsort(score(pool), kind="stable")]
    far = pool[rng.integers(len(pool), size=N_SCREENED)]
    anchors = anchors if len(anchors) else far
    near = region.neighbours(anchors[np.arange(N_SCREENED) % len(anchors)], rng)
    points = np.vstack([far, near])
    values = score(points)
    order = np.argsort(values)
    is_far = order < N_SCREENED
    starts = points[np.append(order[is_far][: N_STARTS // 2], order[~is_far][: N_STARTS // 2])]
    found = _frank_wolfe(score, region, starts) if region.slides else starts
    if not region.convex:
        settled = region.settle(found[0])
        found = starts if settled is None else np.vstack([settled, starts])
        found = _local_moves(score, region, found, rng)
    return np.vstack([found, points])[np.argsort(np.append(score(found), values), kind="stable")]


def _frank_wolfe(score: Score, region: Region, points: Array) -> Array:
    """Step towards vertices. A coordinate's reach grows while it keeps its direction."""
    values, gradients = score.with_gradients(points)
    reach, last = np.full(points.shape, FIRST_REACH), np.zeros(points.shape)
    for _ in range(N_STEPS):
        tried = region.step(points, gradients, np.minimum(reach / score.widening(points), 1))
        new_values, new_gradients = score.with_gradients(tried)
        better = (new_values < values)[:, None]
        move = tried - points
        turn = move * last
        reach = np.minimum(reach * np.where(better, 1 + 0.5 * np.sign(turn), 0.4), 1)
        points, last = np.where(better, tried, points), move * better
        gradients = np.where(better, new_gradients, gradients)
        values = np.minimum(values, new_values)
    return points[np.argsort(values)]


def _local_moves(score: Score, region: Region, points: Array, rng: Generator) -> Array:
    """Try neighbours of the best few, and return all that were tried."""
    values = score(points)
    for _ in range(_MOVE_ROUNDS):
        best = np.unique(values, return_index=True)[1][:3]
        moved = region.neighbours(points[best[np.arange(_N_MOVES) % best.size]], rng)
        points, values = np.vstack([points, moved]), np.append(values, score(moved))
    return points[np.argsort(values)[:_N_MOVES]]
