"""Scores of a point, such as log expected improvement, and their minimisation over a region."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import erfcx

from banditfw._core.types import Array
from banditfw.search import tuning
from banditfw.search.gp.process import Pullback
from banditfw.search.gp.warps import InputWarp
from banditfw.search.model.inputs import InputScaler
from banditfw.search.model.outputs import LOG_ROOT_TAU, GoalModels, Term
from banditfw.search.space.region import Region


@dataclass
class LogImprovement(Term):
    """Minus the log of the expected improvement on `best`, with an inflated posterior sd."""

    model: Any
    best: float

    def cost(self, mean: Array, sd: Array) -> tuple[Array, Array, Array]:
        # It is sd pdf(z) (1 + z cdf(z)/pdf(z)), whose log cannot underflow. Past 8 it is sd z.
        sd = tuning.BATCH.exploration * sd
        z = np.maximum((self.best - mean) / sd, -1e4)
        near = np.minimum(z, 8)
        ratio = math.sqrt(math.pi / 2) * erfcx(-near / math.sqrt(2))
        scaled = sd * (1 + z * ratio)
        cost = near**2 / 2 + LOG_ROOT_TAU - np.log(scaled)
        return cost, ratio / scaled, -tuning.BATCH.exploration / scaled


@dataclass
class ConfidenceBound(Term):
    """The mean plus one standard deviation."""

    model: Any

    def cost(self, mean: Array, sd: Array) -> tuple[Array, Array, Array]:
        return mean + sd, np.ones(mean.size), np.ones(mean.size)


@dataclass
class WeightedSum(Term):
    """A weighted sum of the goals' losses, each less so many standard deviations."""

    model: GoalModels
    weights: Array  # a column
    optimism: float = 0.0

    def cost(self, mean: Array, sd: Array) -> tuple[Array, Array, Array]:
        pairs = list(zip(self.model.goals, mean, strict=True))
        losses, slopes = [x.losses(y) for x, y in pairs], [x.slopes(y) for x, y in pairs]
        total = (self.weights * (losses - self.optimism * sd)).sum(axis=0)
        return total, self.weights * slopes, 0 * sd - self.optimism * self.weights


class LocationPrior(ConfidenceBound):
    """The weighted squared distance from a point. It is its own model, which has no doubt."""

    def __init__(self, centre: Array, warp: InputWarp, weights: Array) -> None:
        self.model, self._centre, self._warp, self._weights = self, warp(centre), warp, weights

    def predict(self, points: Array) -> tuple[Array, Array]:
        return self.differentiate(points)[:2]

    def differentiate(self, points: Array) -> tuple[Array, Array, Pullback]:
        gaps = self._warp(points) - self._centre
        slopes = 2 * gaps * self._weights * self._warp.slopes(points)
        return gaps**2 @ self._weights, 0 * gaps[:, 0], lambda by, _: by[:, None] * slopes


class Score(NamedTuple):
    """The sum of some terms' costs, on points in the user's units."""

    terms: list[Term]
    scaler: InputScaler

    def __call__(self, points: Array) -> Array:
        scaled = self.scaler.transform(points)
        return np.sum([term(*term.model.predict(scaled)) for term in self.terms], axis=0)

    def with_gradients(self, points: Array) -> tuple[Array, Array]:
        scaled = self.scaler.transform(points)
        total = gradients = np.zeros(1)
        for term in self.terms:
            mean, sd, chain = term.model.differentiate(scaled)
            cost, by_mean, by_sd = term.cost(mean, sd)
            total, gradients = total + cost, gradients + chain(by_mean, by_sd)
        return total, self.scaler.per_variable(gradients)


def rank_points(
    score: Score,
    region: Region,
    pool: Array,
    anchors: Array,
    rng: Generator,
    *,
    is_rough: bool = False,
) -> Array:
    """Return feasible points, the lowest score first.

    Random points from all over the region and from near the anchors are screened, and the best of
    them start a local descent. Where that must be rounded, local moves follow, unless `is_rough`.
    """
    if region.listed:
        return pool[np.argsort(score(pool), kind="stable")]
    n, half = tuning.BATCH.n_screened, tuning.BATCH.n_starts // 2
    far = pool[rng.integers(len(pool), size=n)]
    anchors = anchors if len(anchors) else far
    near = region.neighbours(anchors[np.arange(n) % len(anchors)], rng)
    points = np.vstack([far, near])
    values = score(points)
    order = np.argsort(values)
    is_far = order < n
    starts = points[np.append(order[is_far][:half], order[~is_far][:half])]
    found = _frank_wolfe(score, region, starts) if region.can_step else starts
    if not region.convex:
        settled = region.repair(found[0])
        found = starts if settled is None else np.vstack([settled, starts])
        found = found if is_rough else local_moves(score.__call__, region, found, rng)
    return np.vstack([found, points])[np.argsort(np.append(score(found), values), kind="stable")]


def _frank_wolfe(score: Score, region: Region, points: Array) -> Array:
    """Step towards vertices in a trust region, which grows along a direction that is kept."""
    values, gradients = score.with_gradients(points)
    reach = np.full(points.shape, 1 / tuning.BATCH.n_steps)
    last = np.zeros(points.shape)
    for _ in range(tuning.BATCH.n_steps):
        tried = region.step(points, gradients, reach)
        new_values, new_gradients = score.with_gradients(tried)
        better = (new_values < values)[:, None]
        move = tried - points
        turn = move * last
        reach = np.minimum(reach * np.where(better, 1 + 0.5 * np.sign(turn), 0.4), 1)
        points, last = np.where(better, tried, points), move * better
        gradients = np.where(better, new_gradients, gradients)
        values = np.minimum(values, new_values)
    return points[np.argsort(values)]


def local_moves(
    score: Callable[[Array], Array], region: Region, points: Array, rng: Generator
) -> Array:
    """Try neighbours of the best few, and return the best of all that were tried."""
    values = score(points)
    for _ in range(tuning.BATCH.n_steps // 2):
        best = np.unique(values, return_index=True)[1][:3]
        moved = region.neighbours(points[best[np.arange(tuning.BATCH.n_screened) % best.size]], rng)
        points = np.vstack([points, moved])
        values = np.append(values, score(moved))
    return points[np.argsort(values)[: tuning.BATCH.n_screened]]
