"""The settings from which a recommendation is made."""

import math
from collections import Counter

import moocore
import numpy as np

from banditfw._core.types import Array, Indices, Mask
from banditfw.search.model import descent
from banditfw.search.model.acquisition import Bound, Hurdle, Score
from banditfw.search.model.beliefs import Beliefs
from banditfw.search.model.front import spread_out
from banditfw.search.model.prospect import Prospect
from banditfw.search.problem import Problem
from banditfw.search.space.regions.region import Region

CONFIDENCE = 0.9  # that a recommendation meets the limits, and that it beats the setting it ousts
CAUTION = 1.0  # standard deviations that are added to the predicted loss
_SHORTLIST = 200  # unmeasured points that the whole ensemble judges
_N_STRAYS = 3  # for each goal, of the best rows outside the region: their nearest points compete
_N_ADDED = 4  # for each goal, unmeasured points that are added to a front one after another


def candidates(problem: Problem, beliefs: Beliefs, region: Region, *, is_round: bool) -> Array:
    """Return the measured points, and others where those may all be beside the point.

    That is so under a round's constraints, in a context, and where an amendment has shut out the
    best row or left none within the limits. Other good rows that are infeasible are moved in.
    """
    inside, limited = beliefs.told_within(region), [x.outcome for x in problem.outcomes.limits]
    is_doubtful = beliefs.suspect(*beliefs.judged, *limited)
    for hurdle in beliefs.obtainable:
        is_doubtful |= beliefs.incomplete & (hurdle.chance(beliefs.units.of(beliefs.points)) < 0.5)
    points = beliefs.points[inside & ~is_doubtful]
    points = points[seldom_failed(beliefs, points)]
    others = _intended(problem, beliefs, region, beliefs.told & ~inside)
    strays = _better_strays(beliefs, inside & beliefs.as_held)
    others = np.vstack([others, anchors := _moved_in(region, beliefs.points[strays])])
    is_new_question = (
        is_round or problem.context_variables or beliefs.before_amendment[strays].any()
    )
    if is_new_question or not len(points) or _none_is_safe(beliefs, points):
        others = np.vstack([others, _unmeasured(problem, beliefs, region, anchors)])
    return np.vstack([points, others[seldom_failed(beliefs, others)]])


def chance_within_limits(beliefs: Beliefs, points: Array) -> Array:
    """Exact readings vouch for where they were taken, and too few readings for nothing else."""
    chance, limits = np.ones(len(points)), beliefs.outcomes.limits
    if not limits:
        return chance
    for hurdle in beliefs.limits:
        chance *= hurdle.chance(beliefs.units.of(points))
    measured = count_among(points, beliefs.points[_measured_within_limits(beliefs)]) > 0
    if not all(beliefs.can_predict(limit.outcome) for limit in limits):
        chance *= measured
    return np.where(np.isnan(beliefs.exact_values(points, beliefs.outcomes.lead)), chance, measured)


def seldom_failed(beliefs: Beliefs, points: Array) -> Mask:
    told, failed = (count_among(points, beliefs.points[x]) for x in (beliefs.told, ~beliefs.told))
    return (failed == 0) | (failed < told)


def count_among(points: Array, others: Array) -> Array:
    counts = Counter(point.tobytes() for point in others + 0.0)
    return np.array([counts[point.tobytes()] for point in points + 0.0], float)


def _moved_in(region: Region, strays: Array) -> Array:
    settled = [point for x in strays if (point := region.settle(x)) is not None]
    points = np.reshape(settled, (-1, strays.shape[1]))
    return points[region.contains(points)]


def _unmeasured(problem: Problem, beliefs: Beliefs, region: Region, anchors: Array) -> Array:
    rng = np.random.default_rng(problem.entropy)
    if problem.outcomes.has_plain_goal:
        score = _caution(beliefs, *beliefs.hurdles)
        return _usable(
            beliefs, descent.ranked(score, region, region.pool, anchors, rng), _SHORTLIST
        )
    prospect = Prospect(beliefs, beliefs.goal_models(), region, beliefs.points[:0], rng)
    n, found, added = _N_ADDED * len(problem.outcomes.goals), [], list[Array]()
    for _ in range(n):
        found.append(_usable(beliefs, prospect.ranked(added), _SHORTLIST // n))
        added.append(found[-1][0])
    return np.vstack(found)


def _usable(beliefs: Beliefs, ranked: Array, n: int) -> Array:
    """Return the first n points that are likely to succeed and to meet the limits, if any are."""
    for hurdle in beliefs.success:
        likely = hurdle.chance(beliefs.units.of(ranked)) >= 0.5
        ranked = ranked[likely] if likely.any() else ranked
    safe = chance_within_limits(beliefs, ranked) >= CONFIDENCE
    return (ranked[safe] if safe.any() else ranked)[:n]


def _caution(beliefs: Beliefs, *hurdles: Hurdle) -> Score:
    bound = Bound(beliefs.model(beliefs.outcomes.lead).likeliest.at_mean_baseline(), CAUTION)
    return Score([bound, *hurdles], beliefs.units)


def _better_strays(beliefs: Beliefs, inside: Mask) -> Indices:
    """Return the best rows that are infeasible, and that no feasible one beats."""
    if not (outside := np.flatnonzero(beliefs.told & ~inside)).size:
        return outside
    if beliefs.outcomes.has_plain_goal:
        loss = _caution(beliefs)(beliefs.points)
        better = outside[loss[outside] < loss[inside].min(initial=math.inf)]
        return better[np.argsort(loss[better])][:_N_STRAYS]
    losses = beliefs.goal_models().at_mean_baseline().losses(beliefs.units.of(beliefs.points))
    on_front = moocore.is_nondominated(np.vstack([losses[inside], losses[outside]]))
    better = outside[on_front[inside.sum() :]]
    return better[spread_out(losses[better], _N_STRAYS * losses.shape[1])]


def _none_is_safe(beliefs: Beliefs, points: Array) -> bool:
    """The trials from before an amendment were not aimed at its limits."""
    is_amended = bool(beliefs.before_amendment.any())
    return is_amended and chance_within_limits(beliefs, points).max() < CONFIDENCE


def _intended(problem: Problem, beliefs: Beliefs, region: Region, strayed: Mask) -> Array:
    """Return what was asked of trials that were made otherwise, often only as weighed."""
    rows = [k for k in np.flatnonzero(strayed).tolist() if beliefs.rows[k].asked is not None]
    points = np.array([problem.layout.encode(beliefs.rows[k].asked) for k in rows])
    points = points.reshape(-1, beliefs.points.shape[1])
    return points[region.contains(points, ~beliefs.before_amendment[rows])]


def _measured_within_limits(beliefs: Beliefs) -> Mask:
    within = beliefs.told & beliefs.as_held
    for limit in beliefs.outcomes.limits:
        readings = beliefs.readings(limit.outcome)
        within &= (readings >= limit.least) & (readings <= limit.most)
    return within
