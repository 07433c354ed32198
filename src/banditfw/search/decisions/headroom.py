"""How much a search may still gain."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from banditfw._core.types import Array
from banditfw.search import tuning
from banditfw.search.acquisition.score import Score, WeightedSum, rank_points
from banditfw.search.model.posterior import Posterior
from banditfw.search.model.prediction import value_draws
from banditfw.search.model.scales import scale_of
from banditfw.search.problem.goals import Goal
from banditfw.search.space.region import Region

_N_CONTENDERS = 48  # for each degree of optimism
_OPTIMISM = 1.0, 3.0  # in standard deviations
_AGAINST_LIMITS = 3.0  # the weight of a bound, so that a doubtful limit keeps no contender out
_N_DRAWS, _N_SAMPLES = 960, 24


@dataclass(frozen=True)
class Headroom:
    """By how much the best feasible setting may beat the recommendation, in the outcome's units.

    Attributes:
        mean: The estimate, which is 0 or more.
        high: The upper end of its interval. It is infinite while all results are equal.

    Examples:
        >>> space = bfw.Space({"salt": bfw.Range(0, 4, step=1)})
        >>> optimizer = bfw.Optimizer(space, maximize=True)
        >>> optimizer.add({"salt": [0, 1, 2, 3, 4] * 2}, [2, 4, 6, 9, 7, 1, 4, 7, 8, 7])
        >>> optimizer.headroom().high < 1
        True
    """

    mean: float
    high: float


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
    rng = np.random.default_rng(0)
    points = np.vstack([best, _contenders(posterior, region, best, rng)])
    gains = np.array([_gains(posterior, goal, points, rng) for goal in posterior.known_goals])
    for feasibility in posterior.feasibilities:
        chances = feasibility.probability(posterior.scaler.transform(points))
        gains *= rng.random((_N_DRAWS, 1)) < chances
    whole, free = gains.max(axis=2), (gains * (gains >= 0).all(axis=0)).max(axis=2)
    found = {}
    for goal, *draws in zip(posterior.known_goals, whole, free, strict=True):
        ends = np.quantile(draws, [0.5, (1 + level) / 2], axis=1).T
        spread, negligible = scale_of(posterior, goal)
        ends = np.where(ends > negligible / 10, ends, 0.0)
        if not (spread or posterior.is_deterministic(goal.outcome) or is_exhausted(posterior)):
            ends[:] = 0, np.inf  # equal results give the model no scale
        found[goal] = Headroom(*ends[0].tolist()), Headroom(*ends[1].tolist())
    return found


def is_exhausted(posterior: Posterior) -> bool:
    """Tell whether every feasible setting has been run."""
    region, every = posterior.layout.whole, np.ones(len(posterior.rows), bool)
    is_short = region.listed and len(region.pool) <= every.size
    return is_short and bool(posterior.count_at(region.pool, every).all())


def _gains(posterior: Posterior, goal: Goal, points: Array, rng: Generator) -> Array:
    """Draw each point's gain over the first. Shuffling makes the draws of two goals independent."""
    draws = rng.permutation(value_draws(posterior, goal.outcome, points, _N_DRAWS, _N_SAMPLES))
    known = posterior.exact_values(points, goal.outcome)
    losses = goal.losses(np.where(np.isnan(known), draws, known))
    return np.nan_to_num(losses[:, :1] - losses)


def _contenders(posterior: Posterior, region: Region, best: Array, rng: Generator) -> Array:
    """Return settings whose optimistic bounds are best, in each goal alone and in all together."""
    if region.listed and len(region.pool) <= len(_OPTIMISM) * _N_CONTENDERS:
        return region.pool
    n, found = tuning.BATCH.n_samples, []
    models = posterior.goal_models().at_mean_baseline().thinned(n)
    limits = [replace(x, model=x.model.thinned(n)) for x in posterior.feasibilities]
    alone = np.eye(len(models.goals))
    aims = [(alone.mean(axis=0), _OPTIMISM[0]), *((x, _OPTIMISM[1]) for x in alone)]
    n_each = len(_OPTIMISM) * _N_CONTENDERS // len(aims)
    for weights, n_sds in aims:
        bound = WeightedSum(models, _AGAINST_LIMITS * weights[:, None], n_sds)
        score = Score([bound, *limits], posterior.scaler)
        ranked = rank_points(score, region, region.pool, best[None], rng, is_rough=True)
        # The very best lie close together, so later ranks are taken ever more thinly.
        ranks = np.geomspace(1, len(ranked), n_each) - 1
        ranks = np.maximum(ranks.astype(int), np.arange(n_each))
        found.append(ranked[ranks[ranks < len(ranked)]])
    return np.unique(np.vstack(found), axis=0)
