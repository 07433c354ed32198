"""How much a search may still gain."""

from dataclasses import dataclass, replace

import numpy as np

from banditfw._core.types import Array, Mask
from banditfw.search import tuning
from banditfw.search.acquisition.score import Score, rank_points
from banditfw.search.model.outputs import GoalModels, Term
from banditfw.search.model.posterior import Posterior
from banditfw.search.model.prediction import value_draws
from banditfw.search.problem.goals import Goal
from banditfw.search.space.region import Region

_N_CONTENDERS = 48  # for each degree of optimism
_OPTIMISM = 1.0, 3.0  # in standard deviations
_N_DRAWS, _N_SAMPLES = 2048, 32


@dataclass(frozen=True)
class Headroom:
    """By how much the best feasible setting may beat the recommendation, in the outcome's units.

    Attributes:
        mean: What is expected. It is 0 or more.
        high: What it is under, with the probability that was asked for.

    Examples:
        >>> space = bfw.Space({"salt": bfw.Range(0, 4, step=1)})
        >>> optimizer = bfw.Optimizer(space, maximize=True)
        >>> optimizer.add({"salt": [0, 1, 2, 3, 4] * 2}, [2, 4, 6, 9, 7, 1, 4, 7, 8, 7])
        >>> optimizer.headroom().high < 1
        True
    """

    mean: float
    high: float

    @classmethod
    def _of(cls, draws: Array, level: float) -> "Headroom":
        """The mean leaves out what lies beyond `high`, where a warp's tail can be endless."""
        high = float(np.quantile(draws, level)) + 0.0
        return cls(float(np.minimum(draws, high).mean()), high)


def headroom(
    posterior: Posterior, region: Region, best: Array, goal: Goal, level: float
) -> Headroom:
    posterior.require_rows(goal.outcome)
    return headrooms(posterior, region, best, level)[goal][0]


def headrooms(
    posterior: Posterior, region: Region, best: Array, level: float
) -> dict[Goal, tuple[Headroom, Headroom]]:
    """Return each goal's headroom, and the part of it that takes no loss in the other goals.

    Each draw of the truth has its own best setting, among those that may well be the best.
    """
    points = np.vstack([best, _contenders(posterior, region, best)])
    gains = np.array([_gains(posterior, goal, points) for goal in posterior.known_goals])
    gains *= _within_limits(posterior, points)
    whole, free = gains.max(axis=2), (gains * (gains >= 0).all(axis=0)).max(axis=2)
    return {
        goal: (Headroom._of(whole[k], level), Headroom._of(free[k], level))
        for k, goal in enumerate(posterior.known_goals)
    }


def _values(posterior: Posterior, outcome: str, points: Array) -> Array:
    """Return so many draws. Those of two outcomes come in different orders, to be independent."""
    draws = value_draws(posterior, outcome, points, _N_DRAWS, _N_SAMPLES)
    rng = np.random.default_rng(posterior.predictable.index(outcome))
    known = posterior.exact_values(points, outcome)
    return np.where(np.isnan(known), draws[rng.permutation(_N_DRAWS) % len(draws)], known)


def _gains(posterior: Posterior, goal: Goal, points: Array) -> Array:
    losses = goal.losses(_values(posterior, goal.outcome, points))
    return np.nan_to_num(losses[:, :1] - losses)


def _within_limits(posterior: Posterior, points: Array) -> Mask:
    """Mark in each draw the points that meet the limits, and succeed more often than not."""
    is_within = np.ones((_N_DRAWS, len(points)), bool)
    for _, outcome, least, most in posterior.outcomes.limits:
        if posterior.can_predict(outcome):
            values = _values(posterior, outcome, points)
            is_within &= (least <= values) & (values <= most)
    ranks = np.random.default_rng(0).random((_N_DRAWS, 1))
    for feasibility in posterior.succeeding:
        is_within &= ranks < feasibility.probability(posterior.scaler.transform(points))
    return is_within


@dataclass
class _OptimisticBound(Term):
    """A goal's loss, less so many standard deviations."""

    model: GoalModels
    weights: Array  # a column, with one for each goal
    n_sds: float

    def cost(self, mean: Array, sd: Array) -> tuple[Array, Array, Array]:
        pairs = list(zip(self.model.goals, mean, strict=True))
        losses, slopes = [x.losses(y) for x, y in pairs], [x.slopes(y) for x, y in pairs]
        bounds = self.weights * (losses - self.n_sds * sd)
        return bounds.sum(axis=0), self.weights * slopes, -self.n_sds * self.weights + 0 * sd


def _contenders(posterior: Posterior, region: Region, best: Array) -> Array:
    """Return settings whose optimistic bounds are best, in each goal alone and in all together."""
    if region.listed and len(region.pool) <= len(_OPTIMISM) * _N_CONTENDERS:
        return region.pool
    n, rng, found = tuning.BATCH.n_samples, np.random.default_rng(0), []
    models = posterior.goal_models().at_mean_baseline().thinned(n)
    limits = [replace(x, model=x.model.thinned(n)) for x in posterior.feasibilities]
    alone = np.eye(len(models.goals))
    aims = [(alone.mean(axis=0), _OPTIMISM[0]), *((x, _OPTIMISM[1]) for x in alone)]
    n_each = len(_OPTIMISM) * _N_CONTENDERS // len(aims)
    for weights, n_sds in aims:
        score = Score(
            [_OptimisticBound(models, weights[:, None], n_sds), *limits], posterior.scaler
        )
        ranked = rank_points(score, region, region.pool, best[None], rng)
        # The very best lie close together, so later ranks are taken ever more thinly.
        ranks = np.geomspace(1, len(ranked), n_each) - 1
        ranks = np.maximum(ranks.astype(int), np.arange(n_each))
        found.append(ranked[ranks[ranks < len(ranked)]])
    return np.unique(np.vstack(found), axis=0)
